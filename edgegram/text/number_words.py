"""English numbers that are written in words."""

import re
from collections.abc import Iterator
from decimal import Decimal

from edgegram.text.source import Span

_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
    fifteen sixteen seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_PLACES = """first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth
    thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth"""
_UNITS = {word: value for value, word in enumerate(_SMALL.split())} | {
    word: 10 * value for value, word in enumerate(_TENS.split(), 2)
}
_ORDINALS = {word: value for value, word in enumerate(_PLACES.split(), 1)} | {"thirtieth": 30}
SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}

_WORD = f"(?:{'|'.join([*_UNITS, *SCALES])})\\b"
_WORDS = re.compile(rf"\b{_WORD}(?:(?: and |[ -]){_WORD})*", re.IGNORECASE | re.ASCII)
_LAST_DIGIT = "|".join([*_SMALL.split()[1:10], *_PLACES.split()[:9]])
_UNDER_100 = re.compile(
    rf"\b(?:({_TENS.replace(' ', '|')})[ -]({_LAST_DIGIT})|({'|'.join([*_UNITS, *_ORDINALS])}))\b"
)


def in_words(text: str) -> Iterator[tuple[Decimal, Span]]:
    for phrase in _WORDS.finditer(text):
        total = group = 0
        start = end = phrase.start()
        for word in re.compile(r"\b(?!and )\w+", re.IGNORECASE).finditer(text, *phrase.span()):
            name = word[0].lower()
            if name in _UNITS and end > start and not _goes_on(total, group, _UNITS[name]):
                yield Decimal(total + group), (start, end)
                total, group, start = 0, 0, word.start()
            if name in _UNITS:
                group += _UNITS[name]
            elif SCALES[name] < 1000:
                group = (group or 1) * SCALES[name]
            else:
                total, group = total + (group or 1) * SCALES[name], 0
            end = word.end()
        yield Decimal(total + group), (start, end)


def small_numbers(text: str) -> Iterator[tuple[Span, str]]:
    """Each number under 100 in lower-case text, in digits. All ordinals end in "th"."""
    for found in _UNDER_100.finditer(text):
        last = found[2] or found[3]
        before, after = (
            text[max(0, found.start() - 4) : found.start()],
            text[found.end() : found.end() + 4],
        )
        if found[3] != "second" or before == "the " or after == " of ":
            value = _UNITS.get(found[1], 0) + (_UNITS | _ORDINALS)[last]
            yield found.span(), f"{value}th" if last in _ORDINALS else str(value)


def _goes_on(total: int, group: int, unit: int) -> bool:
    """Whether `unit` belongs to the number so far, as in "twenty one" but not in "one two"."""
    rest = group % 100
    return (
        total + group > 0 and unit > 0 and (rest == 0 or (rest >= 20 > 2 * unit and not rest % 10))
    )
