"""The times of day that a text names. Each pattern reads the text's gloss."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import time, timedelta, timezone

from edgegram.text.languages import ENGLISH
from edgegram.text.source import Span

# RFC 2822's zones, and others that have one meaning. In hours east of Greenwich.
_ZONES = {
    **{"z": 0, "utc": 0, "gmt": 0, "est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7},
    **{"mdt": -6, "pst": -8, "pdt": -7, "bst": 1, "cet": 1, "cest": 2, "mez": 1, "mesz": 2},
    **{"eet": 2, "eest": 3, "msk": 3, "jst": 9, "kst": 9, "aest": 10, "aedt": 11},
}
# An earlier hour with no am or pm is more often in the afternoon.
_FIRST_MORNING_HOUR = 8
_PART = r"morning|afternoon|evening|night"
_HALF = rf"(?:\ ?[ap](?:m\b|\.m\b\.?)|\ (?:in\ the|at|this)\ (?:{_PART})\b|\ tonight\b)"
_START = r"(?<![\d.])(?<!\d:)(?<![a-su-z:$€£])"
_HOUR, _MINUTE = r"(?P<hour>[012]?\d)", r"(?P<minute>[0-5]\d)"
_NO_UNIT = r"""(?![\d%$€£]|[.,:/]\d|\ ?(?:%|[a-z](?<!\ a)(?<!\ i)\b)
    |\ (?!(?:on|in|to|and|or|for|with|at|i|the|next|this|today|tomorrow|tonight|sharp|please
    |until|am|el|le|il|op|den|[a-z]+day)\b)[a-z])"""
# Where two overlap, the earlier one here stands. They compile on first use, to spare start-up.
_SPELLINGS = (
    # T100122, after a date
    r"(?<=\#t)(?P<hour>\d\d)(?P<minute>\d\d)(?P<second>\d\d)(?!\d)",
    # 10:01, 10:01:22.5
    rf"""{_START}{_HOUR}:{_MINUTE}(?::(?P<second>[0-5]\d)(?:[.,](?P<fraction>\d{{1,9}}))?)?
        (?!\d|:[\da-f])(?:\ o'clock)?""",
    # half past 2, 10 minutes to 3
    rf"""\b(?P<offset>half|quarter|[1-5]?\d)(?:\ minutes?)?\ (?P<way>past|after|to|before)
        \ {_HOUR}(?![\d:])(?:\ o'clock)?(?<![\d]\ to\ \d)(?<![\d]\ to\ \d\d)""",
    # 2 o'clock
    rf"{_START}{_HOUR}(?:[.\ ]{_MINUTE})?\ ?o['\"]?\ ?clock(?:\ (?P<late>[0-5]\d)\b)?",
    # 2 pm, 2.30 in the afternoon
    rf"{_START}{_HOUR}(?:[.\ ]?{_MINUTE})?(?:\ hour)?(?={_HALF})",
    # 14h30
    rf"{_START}{_HOUR}\ ?h\ ?{_MINUTE}(?!\d|\ ?m(?:in\w*)?\b)",
    # 3時30分
    rf"{_HOUR}\ ?[時时点시](?:\ ?(?P<minute>[0-5]?\d)\ ?[分분]|\ ?(?P<thirty>[半반]))?",
    # noon
    r"\b(?:12\ )?(?P<word>noon|midday|midnight)\b",
    # at 7, but not at 7 dollars
    rf"(?<=\bat\ ){_HOUR}(?:[.\ ]{_MINUTE})?(?:\ ?(?:h|hour)\b|{_NO_UNIT})",
)
# In English, "14h" is a length of time.
_FOREIGN = rf"{_START}{_HOUR}\ ?h\b"
_RANGE_START = re.compile(rf"{_START}{_HOUR}(?:[:.]{_MINUTE})?(?= ?(?:-|to|until|till|and) ?$)")
_PART_BEFORE = re.compile(rf"({_PART})\b,? *(?:(?:at|around|about|by|from) )?$")
_PART_AFTER = re.compile(rf"(?: on)? [# ]*({_PART})\b")
_ZONE = re.compile(
    rf"""(?:\ ?\(?(?P<name>{"|".join(_ZONES)})\b\)?)?
    (?:\ ?(?P<sign>[-+])(?P<hours>[01]?\d)(?::?(?P<minutes>[0134][05]))?(?![\d:]))?""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Clock:
    value: time
    span: Span
    """In the gloss."""


def find_clocks(text: str, language: str | None) -> list[Clock]:
    """`text` has `#` in place of its dates. "At 7" has two readings, the likelier one first."""
    is_english = language in (None, ENGLISH)
    is_free = bytearray(b"\1" * len(text))
    clocks: dict[Span, list[Clock]] = {}
    for pattern in _SPELLINGS if is_english else [*_SPELLINGS, _FOREIGN]:
        for found in re.finditer(rf"(?:{pattern})(?P<half>{_HALF})?", text, re.VERBOSE):
            if all(is_free[found.start() : found.end()]):
                with suppress(ValueError):
                    readings = list(_read(found, is_english))
                    start, end = span = readings[0].span
                    clocks[span], is_free[start:end] = readings, bytes(end - start)
    for readings in list(clocks.values()):
        first = _range_start(text, readings[0]) if len(readings) == 1 else None
        if first and (len(clocks.get(first.span, ())) > 1 or all(is_free[slice(*first.span)])):
            clocks[first.span] = [first]
    return [clock for span in sorted(clocks) for clock in clocks[span]]


def _read(found: re.Match[str], is_english: bool) -> Iterator[Clock]:
    parts, text = found.groupdict(), found.string
    word, way = parts.get("word"), parts.get("way")
    hour = int(parts["hour"]) if not word else 0 if word == "midnight" else 12
    minute = 30 if parts.get("thirty") else int(parts.get("minute") or parts.get("late") or 0)
    if way:
        minute = {"half": 30, "quarter": 15}.get(parts["offset"]) or int(parts["offset"])
        minute *= -1 if way in ("to", "before") else 1
    start, (zone, end) = found.start(), _zone(found)
    half = parts["half"] or ""
    nearby = _PART_BEFORE.search(text, max(0, start - 20), start) or _PART_AFTER.match(text, end)
    half = half or (nearby[1] if nearby else "")
    hours = [hour]
    if half and 1 <= hour <= 12 and not word:
        is_early = "morning" in half or bool(re.match(r" ?a\.?m", half))
        is_early |= "night" in half and hour % 12 < 5
        hours = [hour % 12 + 12 * (not is_early)]
    elif is_english and 1 <= hour < 12 and parts["hour"][0] != "0" and not parts.get("second"):
        hours = sorted([hour, hour + 12], reverse=hour < _FIRST_MORNING_HOUR)
    micro = int((parts.get("fraction") or "").ljust(6, "0")[:6])
    if hour > 24 or (hour == 24 and minute):
        raise ValueError("no such hour")
    for each in hours:
        hour, rest = divmod((60 * each + minute) % (24 * 60), 60)
        yield Clock(time(hour, rest, int(parts.get("second") or 0), micro, zone), (start, end))


def _zone(found: re.Match[str]) -> tuple[timezone | None, int]:
    """The zone that follows a time, and where that ends."""
    zone = _ZONE.match(found.string, found.end())
    assert zone is not None
    # After a time with no seconds, "-12:00" is the end of a range.
    is_exact = found.groupdict().get("second") or found.string.endswith("#t", 0, found.start())
    is_offset = zone["name"] or (zone["minutes"] and (is_exact or zone["sign"] == "+"))
    if zone["sign"] and is_offset and int(zone["hours"]) <= 14:
        offset = timedelta(hours=int(zone["hours"]), minutes=int(zone["minutes"] or 0))
        return timezone(-offset if zone["sign"] == "-" else offset), zone.end()
    if zone["name"]:
        return timezone(timedelta(hours=_ZONES[zone["name"]])), zone.end("name")
    return None, found.end()


def _range_start(text: str, last: Clock) -> Clock | None:
    """In "2 to 4 pm", the first hour is the last such one before the second."""
    found = _RANGE_START.search(text, max(0, last.span[0] - 14), last.span[0])
    if not found or int(found["hour"]) > 23:
        return None
    hour, minute = int(found["hour"]), int(found["minute"] or 0)
    is_12_hour = re.search(r"[ap]\.?m|in the", text[slice(*last.span)])
    if is_12_hour and (hour + 12, minute) <= (last.value.hour, last.value.minute):
        hour += 12
    return Clock(time(hour, minute, tzinfo=last.value.tzinfo), found.span())
