"""The numbers in a text, read as people write them."""

import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

from edgegram.text.source import Span

_MOST_DIGITS = 30
_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
    fifteen sixteen seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_UNITS = {word: value for value, word in enumerate(_SMALL.split())} | {
    word: 10 * value for value, word in enumerate(_TENS.split(), 2)
}
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_SUFFIXES = {**_SCALES, "k": 10**3, "m": 10**6, "bn": 10**9}

_WORD = f"(?:{'|'.join([*_UNITS, *_SCALES])})\\b"
_WORDS = re.compile(rf"\b{_WORD}(?:(?: and |[ -]){_WORD})*", re.IGNORECASE | re.ASCII)
_DIGITS = re.compile(r"(?:(?<![\w.])\.)?\d+(?:[.,'’]\d+)*")
_SPACED = re.compile(r"(?<![\d.,])\d{1,3}(?: \d{3})+(?:[.,]\d+)?(?!\d)")
_SUFFIX = re.compile(rf" ?({'|'.join(_SUFFIXES)})\b|e([-+]?\d\d?)\b", re.IGNORECASE | re.ASCII)
_SIGN = re.compile(r"(?<!\w)[-−]\W?$")
# Each way to write a number: what stands between thousands, and before the fraction.
_STYLES = [
    re.compile(
        rf"(?P<whole>\d*|[1-9]\d{{0,2}}(?:{group}\d{{2,3}})*{group}\d{{3}})(?:{point}(\d+))?"
    )
    for group, point in ((",", r"\."), (r"\.", ","), ("['’ ]", "[.,]"))
]


class Number(NamedTuple):
    value: Decimal
    span: Span

    def spellings(self) -> list[str]:
        """As JSON: with the decimals that the text has, and without trailing zeros."""
        written = f"{self.value:f}"
        shortest = written.rstrip("0").rstrip(".") if "." in written else written
        return list(dict.fromkeys([written, shortest]))


def find_numbers(text: str) -> list[Number]:
    """Every reading of every number, in the order of the text. `1,234` has two."""
    found: list[Number] = []
    for match in [*_DIGITS.finditer(text), *_SPACED.finditer(text)]:
        for number in _in_digits(match):
            found += _with_surroundings(number, text)
    # The word in "2 million" is no number by itself.
    ends = {number.span[1] for number in found}
    found += [number for number in _in_words(text) if number.span[1] not in ends]
    return sorted(dict.fromkeys(found), key=lambda number: number.span[0])


def _in_digits(match: re.Match[str]) -> Iterator[Number]:
    written = "".join(str(unicodedata.decimal(char, char)) for char in match[0])
    styled = [found for style in _STYLES if (found := style.fullmatch(written))]
    for found in styled if len(written) <= _MOST_DIGITS else ():
        whole = re.sub(r"\D", "", found["whole"]) or "0"
        yield Number(Decimal(f"{whole}.{found[2]}" if found[2] else whole), match.span())
    if not styled:
        # A list or a date, such as 1,2,3 or 1.5,2.5 or 24.12.2020.
        for part in re.finditer(r"(?<![\d.])\d+\.\d+(?![\d.])|\d+", written):
            if len(part[0]) <= _MOST_DIGITS:
                start = match.start()
                yield Number(Decimal(part[0]), (start + part.start(), start + part.end()))


def _with_surroundings(number: Number, text: str) -> list[Number]:
    """The number with any sign and scale. A dash or an `m` may mean something else."""
    start, end = number.span
    readings = [number]
    if suffix := _SUFFIX.match(text, end):
        scale = _SUFFIXES[suffix[1].lower()] if suffix[1] else Decimal(10) ** int(suffix[2])
        readings.append(Number((number.value * scale).normalize(), (start, suffix.end())))
    if number.value and (sign := _SIGN.search(text, max(0, start - 2), start)):
        negatives = [
            Number(value.copy_negate(), (sign.start(), span[1])) for value, span in readings
        ]
        readings = negatives + readings
    return readings


def _in_words(text: str) -> Iterator[Number]:
    for phrase in _WORDS.finditer(text):
        total = group = 0
        start = end = phrase.start()
        for word in re.compile(r"\b(?!and )\w+", re.IGNORECASE).finditer(text, *phrase.span()):
            name = word[0].lower()
            if name in _UNITS and end > start and not _goes_on(total, group, _UNITS[name]):
                yield Number(Decimal(total + group), (start, end))
                total, group, start = 0, 0, word.start()
            if name in _UNITS:
                group += _UNITS[name]
            elif _SCALES[name] < 1000:
                group = (group or 1) * _SCALES[name]
            else:
                total, group = total + (group or 1) * _SCALES[name], 0
            end = word.end()
        yield Number(Decimal(total + group), (start, end))


def _goes_on(total: int, group: int, unit: int) -> bool:
    """Whether `unit` belongs to the number so far, as in "twenty one" but not in "one two"."""
    rest = group % 100
    return (
        total + group > 0 and unit > 0 and (rest == 0 or (rest >= 20 > 2 * unit and not rest % 10))
    )
