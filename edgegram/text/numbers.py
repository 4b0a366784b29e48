"""The numbers in a text, read as people write them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

from edgegram.text.languages import DECIMAL_COMMA, language_of
from edgegram.text.number_words import SCALES, in_words
from edgegram.text.source import Span

_MOST_DIGITS = 30
# A fraction with no last digit is written to this many places.
_PLACES = 3
# Other pairs, such as 4/5 and 8/10, are more often a score than an amount.
_KITCHEN_DENOMINATORS = (2, 3, 4, 6, 8, 16, 32, 64)
_SUFFIXES = {
    **SCALES,
    **dict.fromkeys(("k", "千", "천"), 10**3),
    **dict.fromkeys(("万", "萬", "만"), 10**4),
    **dict.fromkeys(("m", "mn", "mio", "millions", "millionen", "millones", "milioni"), 10**6),
    **dict.fromkeys(("億", "亿", "억"), 10**8),
    **dict.fromkeys(("b", "bn", "mrd", "milliard", "milliards", "milliarden"), 10**9),
}
_CURRENCY = r"(?:[$€£¥₹₽]|\b(?:USD|EUR|GBP|CHF|SEK|NOK|DKK|PLN|CZK|kr|zł|Kč|euros?)\b)"
_DIGITS = re.compile(r"(?:(?<![\w.])\.)?\d+(?:[.,'’]\d+)*")
_SPACED = re.compile(r"(?<![\d.,:/-])[1-9]\d{0,2}(?: \d{3})+(?:[.,]\d+)?(?![\d/]|[.,]\d)")
_FRACTION = re.compile(
    r"(?<![\d.,/⁄])(?:(\d{1,9})(?:[ -]|(?=\D)))?(?:(\d\d?)[/⁄](\d\d?)(?![\d/]|[.,]\d)|([¼-¾⅐-⅞]))"
)
_HALF = re.compile(r"\b(?:a )?half\b(?! past)", re.IGNORECASE)
_AND_A_HALF = re.compile(r" and a half\b", re.IGNORECASE)
_SUFFIX = re.compile(rf" ?({'|'.join(_SUFFIXES)})(?![a-z\d])|e([-+]?\d\d?)\b", re.IGNORECASE)
_SIGN = re.compile(r"(?<![\w)%])[-−–]([^\w.]?)$")
_OPENING, _CLOSING = re.compile(r"\(([$€£¥₹] ?)?$"), re.compile(r" ?[$€£]?\)")
_CODE = re.compile(
    r"(?<![\d.])(?!\d{1,3}(?:\.\d{3})+(?![\d.]))\d+\.\d+(?:(?:\.\d+)+|[-+~]\d+(?!\d|\.\d))(?:[-+~]\d+)*"
)
_ONLY_A_POINT = re.compile(r"\d+([.,])(?:\d\d?|\d{4,})|\d+(?:[.,]\d{3})+(?<=[.,]\d{3})([.,])\d\d?")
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
    better: "Number | None" = None
    """What the text means here, if this is only a piece of it or a misreading: 2.5 in `2.5k`."""
    is_rounded: bool = False

    @property
    def best(self) -> "Number":
        return self.better.best if self.better else self

    def spellings(self) -> list[str]:
        """As JSON: with the decimals that the text has, without trailing zeros, and with two."""
        written = f"{self.value:f}"
        shortest = written.rstrip("0").rstrip(".") if "." in written else written
        cents = [f"{self.value:.2f}"] * (self.is_rounded or len(shortest.partition(".")[2]) <= 2)
        return list(dict.fromkeys([written, shortest, *cents]))


def find_numbers(text: str) -> list[Number]:
    """Every reading of every number, in the order of the text. `1,234` has two."""
    wholes = [*_fractions(text), *_spaced(text)]
    firm = {at: whole for whole, is_firm in wholes if is_firm for at in range(*whole.span)}
    found = [each for whole, _ in wholes for each in _with_surroundings(whole, text)]
    matches = list(_DIGITS.finditer(text))
    has_comma = _has_decimal_comma(text, matches)
    for match in matches:
        for number in _in_digits(match, has_comma):
            if whole := firm.get(number.span[0]):
                found.append(number._replace(better=_with_surroundings(whole, text)[0].best))
            elif number.better:
                found.append(number._replace(better=_with_surroundings(number.best, text)[0].best))
            else:
                found += _with_surroundings(number, text)
    # The word in "2 million" is no number by itself.
    ends = {number.span[1] for number in found}
    for value, span in in_words(text):
        found += [] if span[1] in ends else _with_surroundings(Number(value, span), text)
    ends = {number.span[1] for number in found}
    found += [Number(Decimal("0.5"), m.span()) for m in _HALF.finditer(text) if m.end() not in ends]
    return sorted(dict.fromkeys(found), key=lambda number: number.span[0])


def find_codes(text: str) -> list[Span]:
    """Runs of digits that are no list of numbers, such as versions and IP addresses."""
    return [found.span() for found in _CODE.finditer(text)]


def _has_decimal_comma(text: str, matches: list[re.Match[str]]) -> bool | None:
    """By the numbers that can be read in one way only. None if just the language has one."""
    plain = (_ONLY_A_POINT.fullmatch(match[0]) for match in matches)
    points = Counter(found[1] or found[2] for found in plain if found)
    if points[","] != points["."]:
        return points[","] > points["."]
    is_in_doubt = any(re.fullmatch(r"\d+[.,]\d{3}", match[0]) for match in matches)
    return None if is_in_doubt and language_of(text) in DECIMAL_COMMA else False


def _in_digits(match: re.Match[str], has_comma: bool | None = False) -> Iterator[Number]:
    written = "".join(str(unicodedata.decimal(char, char)) for char in match[0])
    styled = [found for style in _STYLES if (found := style.fullmatch(written))]
    values = [
        Decimal(re.sub(r"\D", "", found["whole"]) + (f".{found[2]}" if found[2] else ""))
        for found in (styled if len(written) <= _MOST_DIGITS else ())
    ]
    if len(set(values)) > 1:
        # Three places are rare: only other numbers, and not the language, make `1,234` a fraction.
        is_grouped = has_comma is not True if "," in written else has_comma is not False
        likelier, other = sorted(set(values), reverse=is_grouped)
        yield (number := Number(likelier, match.span()))
        yield Number(other, match.span(), number)
    elif values:
        yield Number(values[0], match.span())
    elif not styled:
        # A list or a date, such as 1,2,3 or 1.5,2.5 or 24.12.2020.
        for part in re.finditer(r"(?<![\d.])\d+\.\d+(?![\d.])|\d+", written):
            if len(part[0]) <= _MOST_DIGITS:
                start = match.start()
                yield Number(Decimal(part[0]), (start + part.start(), start + part.end()))


def _spaced(text: str) -> Iterator[tuple[Number, bool]]:
    """Each with whether it is surely one number: `200 512` may be a status and a size."""
    for match in _SPACED.finditer(text):
        is_money = re.match(rf" ?{_CURRENCY}(?! ?\d)", text[match.end() : match.end() + 9])
        is_money = is_money or re.search(
            rf"{_CURRENCY} ?$", text[max(0, match.start() - 5) : match.start()]
        )
        is_firm = bool(is_money or re.search(r",| 0", match[0]))
        yield from ((number, is_firm) for number in _in_digits(match) if not number.better)


def _fractions(text: str) -> Iterator[tuple[Number, bool]]:
    for match in _FRACTION.finditer(text):
        if match[4]:
            part, is_firm = Fraction(unicodedata.numeric(match[4])).limit_denominator(10), True
        elif 0 < int(match[2]) < int(match[3]):
            part = Fraction(int(match[2]), int(match[3]))
            is_firm = int(match[3]) in _KITCHEN_DENOMINATORS and match[2][0] != "0"
        else:
            continue
        exact = int(match[1] or 0) + part
        value = Decimal(exact.numerator) / exact.denominator
        is_rounded = Fraction(value) != exact
        value = round(value, _PLACES) if is_rounded else value
        yield Number(value, match.span(), None, is_rounded), is_firm


def _with_surroundings(number: Number, text: str) -> list[Number]:
    """The number with any scale and sign. A dash, brackets or an `m` may mean something else."""
    start, end = number.span
    readings = [number]
    if half := _AND_A_HALF.match(text, end):
        more = Number(number.value + Decimal("0.5"), (start, half.end()))
        readings = [number._replace(better=more), more]
    elif suffix := _SUFFIX.match(text, end):
        scale = _SUFFIXES[suffix[1].lower()] if suffix[1] else Decimal(10) ** int(suffix[2])
        scaled = Number(Decimal(f"{(number.value * scale).normalize():f}"), (start, suffix.end()))
        is_money = text[max(0, start - 1) : start] in tuple("$€£¥₹")
        is_firm = is_money or suffix[1] not in ("m", "b", "B", "K")
        readings = [number._replace(better=scaled if is_firm else None), scaled]
    start, end, is_firm = _negative_span(text, start, readings[-1].span[1])
    if not number.value or start == number.span[0]:
        return readings
    negatives: dict[Span, Number] = {}
    for each in reversed(readings):
        better = each.better and negatives[each.better.span]
        span = start, end if each is readings[-1] else each.span[1]
        negatives[each.span] = Number(each.value.copy_negate(), span, better, each.is_rounded)
    if is_firm:
        readings = [each._replace(better=negatives[each.span]) for each in readings]
    return [*reversed(negatives.values()), *readings]


def _negative_span(text: str, start: int, end: int) -> tuple[int, int, bool]:
    """The span with its minus or an accountant's brackets, and whether they surely are one."""
    if sign := _SIGN.search(text, max(0, start - 2), start):
        # A dash that opens the text or stands apart may be a bullet.
        return sign.start(), end, sign[1] != " " and sign.start() > 0
    opening, closing = _OPENING.search(text, max(0, start - 3), start), _CLOSING.match(text, end)
    if opening and closing and re.search(r"[.,]\d\d$|,\d{3}$", text[start:end]):
        is_price = opening[1] and re.fullmatch(
            r"[^\W\d] ", text[opening.start() - 2 : opening.start()]
        )
        return opening.start(), closing.end(), not is_price
    return start, end, False
