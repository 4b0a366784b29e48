"""English phrases for a time. A model wants ISO 8601, which leads it to copy only their digits."""

import re

from edgegram.text.source import Span

_ASKING = frozenset({"time", "date", "datetime", "when", "deadline", "duration", "period"})
_NOT_ASKING = frozenset({"zone", "format", "stamp", "id"})
_NUMBER = r"""(?:one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve
    |(?:thir|four|fif|six|seven|eigh|nine)teen(?:th)?|(?:twen|thir|for|fif|six|seven|eigh|nine)t(?:y|ieth)
    |hundred|first|second|third|(?:four|fif|six|seven|eigh|nin|ten|eleven|twelf)th)"""
_COUNT = rf"(?:\d+(?:st|nd|rd|th)?|{_NUMBER}(?:[ -]{_NUMBER}){{0,4}})"
_MONTH = r"""(?:(?:jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec)\b\.?|january|february|march|april
    |may|june|july|august|september|october|november|december)"""
_UNIT = r"(?:(?:second|minute|min|hour|day|night|week|weekend|fortnight|month|year)s?)"
_PART = r"(?:morning|afternoon|evening|night|spring|summer|autumn|fall|winter)"
_WEEKDAY = r"(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day)"
_DAY = rf"(?:{_MONTH}\ (?:the\ )?{_COUNT}|{_COUNT}(?:\ of)?\ {_MONTH})"
_LENGTH = rf"(?:(?:{_COUNT}|half\ an|an?)\ {_UNIT}(?:\ and\ a\ half)?)"
_LENGTHS = rf"(?:{_LENGTH}(?:(?:,|\ and)?\ {_LENGTH}){{0,4}})"
_PHRASE = re.compile(
    rf"""\b(?:{_LENGTHS}\ (?:from\ now|ago) | (?P<ahead>in\ (?!{_LENGTHS}\ from))?{_LENGTHS}
    | the\ day\ (?:after\ tomorrow|before\ yesterday)
    | (?:{_WEEKDAY},?\ )?{_DAY}(?:,?\ \d{{4}})?
    | (?:\d\d?(?::\d\d){{1,2}}|{_COUNT})\ ?(?:[ap]m|[ap]\.m\.|o['’]clock)
    | \d\d?(?::\d\d){{1,2}} | \d{{1,4}}[-/]\d\d?[-/]\d{{1,4}}
    | (?:next|this|last)\ (?:{_UNIT}|{_PART}|{_WEEKDAY})
    | (?:{_WEEKDAY}|today|tomorrow|yesterday)(?:\ {_PART})?
    | tonight | noon | midnight | now)(?!\w)""",
    re.IGNORECASE | re.VERBOSE,
)


def is_called_for(name: list[str], description: str) -> bool:
    words = [*name, *re.findall(r"\w+", description.lower())[:1]]
    return not _ASKING.isdisjoint(words) and _NOT_ASKING.isdisjoint(name)


def find(text: str, name: list[str]) -> list[Span]:
    """The phrases for a field of this name. A moment is "in two days", and a duration is not."""
    is_a_length = "duration" in name
    return [
        (found.end("ahead") if found["ahead"] and is_a_length else found.start(), found.end())
        for found in _PHRASE.finditer(text)
    ]
