"""Kinds of value that show in their spelling, and that a field's name may call for.

Models rewrite these (a date as ISO 8601, a phone number with dashes), and under the grounding mask
that wish leads them to the wrong span. So where the text has some, the choice is among those.
"""

import re

_MONTH = (
    r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:[a-z]*(?:ry|ch|il|ust|ber)|[eyt])?\b\.?"
)
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_DATE = re.compile(
    rf"""\b(?:\d{{4}}([-/.])\d\d?\1\d\d? | \d\d?([-/.])\d\d?\2(?:\d\d){{1,2}}
    | {_DAY}(?:\ of)?[-/.\ ]+{_MONTH}(?:,?[-/\ ]+(?:\d\d){{1,2}}(?![:\d]))?
    | {_MONTH}\ {_DAY}(?:,?\ \d{{4}})?)(?!\d)""",
    re.IGNORECASE | re.VERBOSE,
)
_EMAIL = re.compile(r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)*")
_URL = re.compile(r"\b(?:https?://|www\.)\S*[\w/]", re.IGNORECASE)
_PHONE = re.compile(
    r"(?<![\w+])(?!\d{4}-\d\d-\d\d)(?=(?:[-+(). ]{0,2}\d){7})[+(]?\d(?:[-(). ]{0,2}\d){6,14}\b"
)
_FIGURE = r"\d+(?:[.,']\d{3})*"
_AMOUNT = re.compile(
    rf"""(?<![\w.,])(?:(?:[$€£¥₹]|[A-Z]{{1,3}})?{_FIGURE}[.,]\d\d | [$€£¥₹]{_FIGURE})
    (?![.,]?\d|\s?%)""",
    re.VERBOSE,
)
# A text with fewer is no bill, and its total may be any number.
_FEWEST_AMOUNTS = 3

_BY_WORD = {
    **dict.fromkeys(("total", "subtotal", "amount"), _AMOUNT),
    **dict.fromkeys(("date", "dob", "birthday", "birthdate"), _DATE),
    "email": _EMAIL,
    **dict.fromkeys(("url", "website"), _URL),
    **dict.fromkeys(("phone", "telephone", "tel", "mobile", "fax"), _PHONE),
}


def find_kind(kind: re.Pattern[str], text: str) -> list[tuple[int, int]]:
    spans = [found.span() for found in kind.finditer(text)]
    return [] if kind is _AMOUNT and len(spans) < _FEWEST_AMOUNTS else spans


def is_unmistakable(kind: re.Pattern[str] | None) -> bool:
    """Whether a text with no span of this kind has no such value, as it may a date: "tomorrow"."""
    return kind is _EMAIL


def kind_named(words: list[str]) -> re.Pattern[str] | None:
    """The kind that a name ends in, as `due_date`, `date_of_birth` and `phone_number` do."""
    heads = words[: words.index("of")] if "of" in words else words
    if heads[-2:] == ["e", "mail"]:
        return _EMAIL
    if heads[-1:] in (["number"], ["address"], ["due"], ["paid"]):
        heads = heads[:-1]
    return _BY_WORD.get(heads[-1]) if heads else None
