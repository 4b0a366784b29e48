"""A record's dates, times and durations, each with its place in the record."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from enum import Enum
from functools import cached_property

from edgegram.text.clocks import Clock, find_clocks
from edgegram.text.dates import Calendar, Dates, Day, Doubt
from edgegram.text.durations import Duration, find_durations
from edgegram.text.gloss import Gloss
from edgegram.text.source import Span, overlap

# What may stand between a date and its time: punctuation, and two short words at most.
_JOINT = re.compile(r"\W{0,4}(?:[^\W\d]{1,9}\W{0,2}){0,2}")
_AHEAD, _AGO = re.compile(r"\bin $"), re.compile(r" (ago|later|from now)\b")


class Kind(Enum):
    """The values are JSON Schema's names for the formats."""

    DATE = "date"
    TIME = "time"
    DATE_TIME = "date-time"
    DURATION = "duration"


@dataclass(frozen=True)
class Moment:
    value: datetime | Duration
    """A date alone is at midnight, and a time alone is today."""
    span: Span
    doubt: Doubt | None = None
    is_relative: bool = False


class Moments:
    def __init__(self, text: str, calendar: Calendar) -> None:
        self._gloss = Gloss(text)
        self._dates = Dates(self._gloss, calendar)
        self._found: dict[Kind, list[Moment]] = {}

    def of(self, kind: Kind) -> list[Moment]:
        """In the order of the text. Moments that have one span are its readings."""
        if kind not in self._found:
            self._found[kind] = self._find(kind)
        return self._found[kind]

    def says_what_day_it_is(self, moment: Moment) -> bool:
        """Whether it is a part of a sentence such as "Today is 3 March 2025"."""
        return any(overlap(moment.span, self._place(span)) for span in self._dates.statements)

    def _find(self, kind: Kind) -> list[Moment]:
        today, place = self._dates.today, self._place
        if kind is Kind.DURATION:
            return [Moment(each, place(each.span)) for each in self._durations]
        if kind is Kind.DATE:
            return [self._at(day, time(), day.span) for day in self._dates.days]
        if kind is Kind.TIME:
            found = [Moment(datetime.combine(today, c.value), place(c.span)) for c in self._clocks]
        else:
            found = list(self._joined())
        return sorted([*found, *self._from_now()], key=lambda moment: moment.span)

    @cached_property
    def _undated(self) -> str:
        """The gloss with `#` for each date in digits or words, so that its digits are no time."""
        letters = list(self._gloss.text)
        for day in self._dates.days:
            start, end = day.span
            if not day.is_relative:
                letters[start:end] = "#" * (end - start)
                # Web servers join a date and its time with a colon.
                letters[end : end + 1] = "".join(letters[end : end + 1]).replace(":", " ")
        return "".join(letters)

    @cached_property
    def _clocks(self) -> list[Clock]:
        return find_clocks(self._undated, self._gloss.language)

    @cached_property
    def _durations(self) -> list[Duration]:
        return find_durations(self._undated)

    def _joined(self) -> Iterator[Moment]:
        """A time is on the day beside it, or else on the last one before it, or the first after."""
        days, timed = self._dates.days, set()
        today = Day(self._dates.today, (0, 0), is_relative=True)
        for clock in self._clocks:
            index = bisect_left(days, clock.span, key=lambda day: day.span)
            around = days[max(0, index - 1) : index + 1]
            beside = [day for day in around if self._are_joined(day.span, clock.span)]
            day = min(beside, key=lambda day: _gap(day.span, clock.span), default=None)
            span = clock.span
            if day is not None:
                span = min(day.span[0], span[0]), max(day.span[1], span[1])
            day = day or next(iter(around), today)
            timed.add(day)
            yield self._at(day, clock.value, span)
        yield from (self._at(day, time(), day.span) for day in days if day not in timed)

    def _from_now(self) -> Iterator[Moment]:
        """A time such as "in two hours" has a meaning only on the day of the reading."""
        text, now = self._undated, datetime.now().astimezone().replace(microsecond=0)
        for each in self._durations if self._dates.today == now.date() else ():
            (start, end), seconds = each.span, each.seconds()
            before, after = _AHEAD.search(text, max(0, start - 4), start), _AGO.match(text, end)
            if (before or after) and seconds and seconds < timedelta(1).total_seconds():
                sign = -1 if after and after[1] == "ago" else 1
                span = before.start() if before else start, after.end() if after else end
                value = now + timedelta(seconds=sign * round(seconds))
                yield Moment(value, self._place(span), is_relative=True)

    def _are_joined(self, first: Span, second: Span) -> bool:
        start = min(first[1], second[1])
        between = self._gloss.text[start : start + min(_gap(first, second), 40)]
        return bool(_JOINT.fullmatch(between)) and not re.search(r"\. |\b(?:to|until)\b", between)

    def _at(self, day: Day, clock: time, span: Span) -> Moment:
        value = datetime.combine(day.value, clock)
        return Moment(value, self._place(span), day.doubt, day.is_relative)

    def _place(self, span: Span) -> Span:
        return self._gloss.span(*span)


def stated_today(text: str) -> date | None:
    """The day that an instruction such as "Today is 3 March 2025" names."""
    is_worth_reading = re.search("today|current date", text, re.IGNORECASE)
    return Dates(Gloss(text), Calendar()).stated_today if is_worth_reading else None


def _gap(first: Span, second: Span) -> int:
    return max(0, first[0] - second[1], second[0] - first[1])
