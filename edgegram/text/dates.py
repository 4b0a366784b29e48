"""The days that a text names. Each pattern reads the text's gloss."""

import re
from bisect import bisect_left, insort
from calendar import monthrange
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, timedelta
from enum import Enum

from edgegram.text.gloss import MONTHS, WEEKDAYS, Gloss
from edgegram.text.languages import ENGLISH, YEAR_FIRST
from edgegram.text.source import Span

Found = re.Match[str]

ORDERS = ("DMY", "MDY", "YMD")
# A year of two digits is at most this many years ahead.
_YEARS_AHEAD = 15
# A day with no year is in today's, unless that of another is at most this many days away.
_DAYS_AHEAD, _DAYS_BEHIND = 92, 14
_RANGE_GAP = 12  # characters

# Not inside a run of digits and marks, unless a year and a dash end the date before.
_START = r"(?<![a-z\d])(?:(?<!\d[-/.:,])|(?<=[\ /.]\d{4}-))"
_END = r"(?!\d|[-/.,]\d)"
_MONTH = rf"(?P<month>{'|'.join([*MONTHS, 'sept', *(name[:3] for name in MONTHS)])})(?![a-z])"
_NTH = r"(?:st|nd|rd|th|er|\.?[º°])"
_DAY = rf"(?P<day>\d\d?){_NTH}?"
_TO = r"\ ?(?:-|to|until|till|through|and)\ ?(?:the\ )?"
_OF = r"(?:of\ |del?\ |[ie]n\ )"
_LONG_YEAR = r"(?P<year>(?:1[0-9]|2[01])\d\d)(?!\d|[.,]\d\d\b)"
_WEEKDAY = "|".join([*WEEKDAYS, "tues", "thurs", "thur", *(name[:3] for name in WEEKDAYS)])
_COUNT = r"(?P<count>\d{1,4}|an?)\ ?(?P<unit>day|week|fortnight|month|year)s?"
_DAYS_FROM_TODAY = {
    **{"day after tomorrow": 2, "day before yesterday": -2, "last night": -1},
    **{"tomorrow": 1, "yesterday": -1, "today": 0, "tonight": 0},
    **{f"this {part}": 0 for part in ("morning", "afternoon", "evening")},
}
# Where two overlap, the earlier one here stands. They compile on first use, to spare start-up.
_SPELLINGS = (
    # 2025-03-14
    rf"(?<![\d.])(?P<year>\d{{4}})(?P<mark>[-/.]|\.\ )(?P<month>\d\d?)(?P=mark){_DAY}(?!\d)",
    # 2025年3月14日
    r"(?:(?P<year>\d{4})\ ?[年년]\ ?)?(?P<month>\d\d?)\ ?[月월]\ ?(?P<day>\d\d?)\ ?[日号일]?",
    # 14/03/25, 03/14/2025
    rf"""{_START}(?P<first>\d\d?)(?P<mark>[-/.]|\.\ )(?P<second>\d\d?)(?P=mark)
        (?P<third>\d{{4}}|\d\d)(?!\d|(?P=mark)\d)""",
    # Mar 14 10:01:22 2025
    rf"{_START}{_MONTH}\ (?P<day>\d\d?)(?=\ \d\d:\d\d:\d\d(?:\ \w{{3,4}})?\ {_LONG_YEAR})",
    # Mar 14 10:01:22
    rf"{_START}(?P<stamp>){_MONTH}\ (?P<day>\d\d?)(?=\ \d\d:\d\d:\d\d)",
    # 14 March 2025, 12 to 14 March 2025
    rf"""{_START}(?:(?P<other>\d\d?){_NTH}?\.?{_TO})?{_DAY}[-/.\ ]{{0,2}}(?:day\ )?{_OF}?
        {_MONTH}[-/.,\ ]{{0,3}}{_OF}?{_LONG_YEAR}""",
    # March 14, 2025; March 12-14, 2025
    rf"""{_START}{_MONTH}[-/.\ ]{{0,2}}(?:the\ )?{_DAY}(?:{_TO}(?P<other>\d\d?){_NTH}?)?
        [-/,\ ]{{1,2}}{_OF}?{_LONG_YEAR}""",
    # 14-Mar-25
    rf"""{_START}{_DAY}(?:(?P<mark>[-/])|\.?\ )?{_MONTH}(?:(?P=mark)|\ ?'|\ (?=\d\d(?!\ ?\w)))?
        (?P<year>\d\d)(?![a-z\d]|[:.]\d)""",
    # 2025 March 14
    rf"{_START}{_LONG_YEAR}[-/.\ ]{{1,2}}{_MONTH}[-/.\ ]{_DAY}(?![\d:])",
    # 14 March
    rf"""{_START}(?:(?P<other>\d\d?){_NTH}?\.?{_TO})?{_DAY}[-/.\ ]{{0,2}}{_OF}?{_MONTH}
        (?!(?<=\d\ may)\ (?:be|have|not)\b|\ \d\d?{_NTH})""",
    # March 14
    rf"""{_START}{_MONTH}\.?\ ?(?:the\ )?{_DAY}(?![\d:])
        (?:{_TO}(?P<other>\d\d?){_NTH}?(?![\d:]|\ ?[ap]m|\ (?:people|guests)))?""",
    # March 2025
    rf"{_START}(?<!\b\d\d\ ){_MONTH}\.?,?\ {_OF}?{_LONG_YEAR}",
    # 14.3. at 9
    r"(?<![\d.])(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?=\ (?:at|to)\b|,)",
    # due 3/14
    rf"""(?:(?<=\bon\ )|(?<=\bby\ )|(?<=\bdue\ )|(?<=\buntil\ )|(?<=\b[le][el]\ )|(?<=date:\ ))
        (?P<first>\d\d?)(?P<mark>/)(?P<second>\d\d?){_END}""",
    # 20250314
    r"(?<![\w-])(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)(?=t\d{4}|(?![\w-]))",
)
_PHRASES = (
    # the 14th of next month
    r"\b(?:the\ )?(?P<day>\d\d?)[a-z]{2}\ (?:of\ )?(?P<step>this|next|last|the)\ month",
    # next Friday, Friday next week
    rf"""\b(?:(?P<step>next|this|last|coming)\ (?P<week>week,?\ (?:on\ )?)?)?
        (?P<weekday>{"|".join(WEEKDAYS)}|(?(step)(?:{_WEEKDAY})|(?!)))\b
        (?:\ (?:of\ )?(?P<after>next|this|last)(?P<its_week>\ week)?
        (?(its_week)|(?!\ \w{{3}})))?""",
    # 3 days ago
    rf"\b{_COUNT}\ +(?P<way>ago|later|from\ (?:now|today))\b",
    # in 3 days
    rf"\b(?P<way>in|within|ago)\ {_COUNT}\b",
    # tomorrow
    rf"\b(?:the\ )?(?P<word>{'|'.join(map(re.escape, _DAYS_FROM_TODAY))})\b",
    # next week
    r"\b(?P<step>next|last)\ (?P<unit>week|month)\b",
    # the 14th, but not the 14th floor
    r"""\b(?:the\ |(?<=\bon\ ))(?P<day>\d\d?)(?:st|nd|rd|th)\b
        (?![-\ ](?!(?:at|and|or|to|for|from|in|until|till|please|with|around|i|if)\b)[a-z])""",
)
_WEEKDAY_BEFORE = re.compile(rf"\b(?:{_WEEKDAY})\.?,? (?:the |den |le |el )?$")
_WEEKDAY_AFTER = re.compile(rf",? *\(?(?:{'|'.join(WEEKDAYS)})\b\)?(?![ ,]+(?:the )?\d+[a-z ])")
_STATES_TODAY = re.compile(r"\b(?:today|today's date|current date)(?: is|:|,)? $")


class Doubt(Enum):
    ORDER = "the day and the month could be either way round"
    VAGUE = "it names no one day"


@dataclass(frozen=True)
class Calendar:
    """What the user knows of a text's dates. Without `today`, it is the day of the reading."""

    today: date | None = None
    order: str | None = None


@dataclass(frozen=True)
class Day:
    value: date
    span: Span
    """In the gloss."""
    doubt: Doubt | None = None
    is_relative: bool = False


class Dates:
    def __init__(self, gloss: Gloss, calendar: Calendar) -> None:
        self._gloss, self._text = gloss, gloss.text
        self._is_free = bytearray(b"\1" * len(self._text))
        self.today, self.is_dated = calendar.today or date.today(), calendar.today is not None
        spelt = [found for pattern in _SPELLINGS for found in self._claim(pattern, _could_be)]
        spelt.sort(key=re.Match.start)
        self._has_european_money = bool(re.search("[£€]", self._text))
        self._order = calendar.order or self._order_shown(spelt)
        self._whole = [day for found in spelt if _has_year(found) for day in self._read(found)]
        stated = [(span, day.value) for day in self._whole if (span := self._as_today(day))]
        self.statements = [span for span, _ in stated]
        """Where the text says what day it is."""
        self.stated_today = stated[0][1] if stated else None
        if self.stated_today and not self.is_dated:
            self.today, self.is_dated = self.stated_today, True
        yearless = [day for found in spelt if not _has_year(found) for day in self._read(found)]
        self.days = sorted(map(self._with_weekday, (*self._whole, *yearless)), key=_start)
        phrases = [found for pattern in _PHRASES for found in self._claim(pattern, bool)]
        for found in sorted(phrases, key=re.Match.start):
            with suppress(ValueError, OverflowError):
                insort(self.days, self._read_phrase(found), key=_start)

    def _claim(self, source: str, is_sound: Callable[[Found], bool]) -> list[Found]:
        pattern, claimed, position = re.compile(source, re.VERBOSE), [], 0
        while found := pattern.search(self._text, position):
            position = found.start() + 1
            if all(self._is_free[found.start() : found.end()]) and is_sound(found):
                self._is_free[found.start() : found.end()] = bytes(len(found[0]))
                claimed.append(found)
                position = found.end()
        return claimed

    def _order_shown(self, spelt: list[Found]) -> str | None:
        """By the record's dates in digits, else by its language, else by its dates in words."""
        language = self._gloss.language
        numeric = [_readings(found) for found in spelt if _part(found, "first")]
        shown = {order for each in numeric if len(each) == 1 for order in each}
        if not shown and language not in (None, ENGLISH):
            return "YMD" if language in YEAR_FIRST else "DMY"
        worded = (found for found in spelt if re.fullmatch(r"[^/:]*[a-z]{3}[^/:]*", found[0]))
        shown = shown or {
            "DMY" if found.start("day") < found.start("month") else "MDY"
            for found in worded
            if _part(found, "day") and "stamp" not in found.re.groupindex
        }
        return shown.pop() if len(shown) == 1 else None

    def _read(self, found: Found) -> Iterator[Day]:
        year, doubt = _part(found, "year") or _part(found, "third"), None
        if _part(found, "first"):
            readings = _readings(found, with_year_first=self._order == "YMD")
            is_dotted = "." in found["mark"]
            order = self._order or ("DMY" if is_dotted else None)
            if order not in readings:
                order = "DMY" if is_dotted or self._has_european_money else "MDY"
                doubt = Doubt.ORDER if len(set(readings.values())) > 1 else None
            year, month, number = readings.get(order) or next(iter(readings.values()))
            days = [(number, found.span())]
        else:
            month, days = _month(found["month"]), _days(found)
            doubt = None if _part(found, "day") else Doubt.VAGUE
        for number, span in days:
            with suppress(ValueError):
                if year:
                    yield Day(date(self._long_year(year), month, number), span, doubt)
                else:
                    yield Day(self._in_its_year(month, number, found), span, doubt)

    def _long_year(self, digits: str) -> int:
        latest = self.today.year + _YEARS_AHEAD
        return int(digits) if len(digits) > 2 else latest - (latest - int(digits)) % 100

    def _in_its_year(self, month: int, number: int, found: Found) -> date:
        def around(year: int) -> list[date]:
            years = range(year - 1, year + 2)
            return [date(y, month, number) for y in years if number <= monthrange(y, month)[1]]

        today, index = self.today, bisect_left(self._whole, found.start(), key=_start)
        whole = self._whole[max(0, index - 1) : index + 1]
        ends = [day.value for day in whole if 0 <= day.span[0] - found.end() <= _RANGE_GAP]
        if ends or "stamp" in found.re.groupindex:
            # A range starts before it ends. A log is not ahead of us, but its zone may be.
            latest = ends[0] if ends else today + timedelta(1)
            return max(day for day in around(latest.year) if day <= latest)
        if whole and not self.is_dated:
            today = min(whole, key=lambda day: abs(day.span[0] - found.start())).value
        near = [d for d in around(today.year) if -_DAYS_BEHIND <= (d - today).days <= _DAYS_AHEAD]
        return near[0] if near else date(today.year, month, number)

    def _read_phrase(self, found: Found) -> Day:
        today, doubt = self.today, None
        step = {"next": 1, "last": -1}.get(_part(found, "step") or _part(found, "after"), 0)
        if word := _part(found, "word"):
            value = today + timedelta(_DAYS_FROM_TODAY[word])
        elif name := _part(found, "weekday"):
            ahead = [each[:3] for each in WEEKDAYS].index(name[:3]) - today.weekday()
            if found["week"] or found["its_week"]:
                value = today + timedelta(ahead + 7 * step)
            else:
                value = today + timedelta(-(-ahead % 7 or 7) if step < 0 else ahead % 7 or 7 * step)
        elif count := _part(found, "count"):
            sign = -1 if found["way"] == "ago" else 1
            value = _moved(today, sign * (int(count) if count.isdigit() else 1), found["unit"])
        elif unit := _part(found, "unit"):
            value, doubt = _moved(today, step, unit), Doubt.VAGUE
        elif _part(found, "step"):
            value = _moved(today, step, "month").replace(day=int(found["day"]))
        else:
            # "The 14th" is the first such day from the last date named, or else from today.
            index = bisect_left(self.days, found.start(), key=_start)
            since = self.days[index - 1].value if index else today
            number = int(found["day"])
            value = _moved(since, number < since.day, "month").replace(day=number)
        return Day(value, found.span(), doubt, is_relative=True)

    def _with_weekday(self, day: Day) -> Day:
        """A weekday beside a date is a part of it, and no date of its own."""
        start, end = day.span
        if before := _WEEKDAY_BEFORE.search(self._text, max(0, start - 16), start):
            start = before.start()
        elif after := _WEEKDAY_AFTER.match(self._text, end):
            end = after.end()
        self._is_free[start:end] = bytes(end - start)
        return replace(day, span=(start, end))

    def _as_today(self, day: Day) -> Span | None:
        start, end = self._with_weekday(day).span
        words = _STATES_TODAY.search(self._text, max(0, start - 20), start)
        return (words.start(), end) if words else None


def _start(day: Day) -> int:
    return day.span[0]


def _part(found: Found, name: str) -> str:
    return found.groupdict().get(name) or ""


def _has_year(found: Found) -> bool:
    return bool(_part(found, "year") or _part(found, "third"))


def _month(name: str) -> int:
    return int(name) if name.isdigit() else [each[:3] for each in MONTHS].index(name[:3]) + 1


def _days(found: Found) -> list[tuple[int, Span]]:
    """The two ends of "12 to 15 June" share its month."""
    day = int(_part(found, "day") or 1)
    if not _part(found, "other"):
        return [(day, found.span())]
    if found.start("other") < found.start("day"):
        return [
            (int(found["other"]), found.span("other")),
            (day, (found.start("day"), found.end())),
        ]
    return [
        (day, (found.start(), found.end("day"))),
        (int(found["other"]), (found.start("other"), found.end())),
    ]


def _readings(found: Found, with_year_first: bool = False) -> dict[str, tuple[str, int, int]]:
    """For each order that gives a real day: its year as written, its month and its day."""
    first, second, third = int(found["first"]), int(found["second"]), _part(found, "third")
    readings = {"DMY": (third, second, first), "MDY": (third, first, second)}
    if with_year_first and len(third) == 2:
        readings["YMD"] = found["first"], second, int(third)
    return {order: each for order, each in readings.items() if _exists(*each[1:])}


def _could_be(found: Found) -> bool:
    if not _part(found, "first"):
        days = [number for number, _ in _days(found)]
        return days == sorted(days) and all(_exists(_month(found["month"]), day) for day in days)
    # 1.2.10 is a version.
    is_version = found["mark"] == "." and len(found[0]) < len("dd.mm.yy") and found["third"] < "70"
    return not (is_version and len(found["third"]) == 2) and bool(_readings(found, True))


def _exists(month: int, day: int) -> bool:
    return 1 <= month <= 12 and 1 <= day <= monthrange(2000, month)[1]


def _moved(day: date, count: int, unit: str) -> date:
    if unit not in ("month", "year"):
        return day + timedelta(count * {"day": 1, "week": 7, "fortnight": 14}[unit])
    year, month = divmod(12 * day.year + day.month - 1 + count * (1 if unit == "month" else 12), 12)
    return date(year, month + 1, min(day.day, monthrange(year, month + 1)[1]))
