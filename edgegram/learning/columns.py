"""A place in the schema that is learned, and how its values stand in a text."""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import cached_property
from typing import Any, Literal

from edgegram.files import exact_json
from edgegram.grounding.layouts import Layouts
from edgegram.grounding.values import Path, comparable, is_number
from edgegram.text.dates import Calendar
from edgegram.text.moments import Moment, Moments
from edgegram.text.numbers import Number, find_numbers
from edgegram.text.source import Source, Span, overlap

Reading = Literal["text", "option", "digits", "number", "moment", "class"]

# A rounded fraction, as people label it: 0.66 or 0.67 for two thirds.
_ROUNDING = Decimal("0.01")
_MOST_DIGITS = 18


class Text:
    """A record, with the numbers and dates in it once a column asks for them."""

    def __init__(self, text: str, calendar: Calendar) -> None:
        self.text, self.calendar = text, calendar

    @cached_property
    def source(self) -> Source:
        return Source(self.text)

    @cached_property
    def numbers(self) -> list[tuple[Span, Number]]:
        return [(self.source.span(*x.span), x) for x in find_numbers(self.source.text)]

    def moments(self, layouts: Layouts, today: date | None) -> list[tuple[Span, Moment]]:
        calendar = Calendar(self.calendar.today or today, self.calendar.order)
        found = Moments(self.source.text, calendar).of(layouts.kind)
        return [(self.source.span(*each.span), each) for each in found]


@dataclass(frozen=True, eq=False)
class Column:
    path: Path
    """With 0 for any item of a list."""
    reading: Reading
    """A class is chosen for the record or the item. The others are read from a span."""
    values: tuple[Any, ...] = ()
    """The options or the classes."""
    layouts: Layouts | None = None
    today: date | None = None
    track: int = 0
    """Columns whose spans may overlap are tagged on different tracks."""

    @cached_property
    def list_path(self) -> Path | None:
        return self.path[: self.path.index(0)] if 0 in self.path else None

    @cached_property
    def scope(self) -> Path | None:
        """The list for each of whose objects a class is chosen, or None for the record."""
        return None if self.path[-1:] == (0,) else self.list_path

    def places(self, text: Text, value: Any) -> list[Span]:
        """Where the text states a labelled value."""
        if self.layouts:
            order, moments = text.calendar.order, text.moments(self.layouts, self.today)
            return [at for at, x in moments if value in self.layouts.spellings(x.value, order)]
        if is_number(value):
            exact = Decimal(str(value))
            close = [
                x for x in text.numbers if abs(x[1].value - exact) <= _ROUNDING * x[1].is_rounded
            ]
            return [at for at, number in close if not number.better] or [at for at, _ in close]
        found = text.source.find(value) if isinstance(value, str) else ()
        return [text.source.span(*span) for span in found]

    def read(self, text: Text, start: int, end: int) -> tuple[Any, Span] | None:
        """The value that a tagged span gives, and the span that states it."""
        spelt = text.text[start:end]
        if self.reading == "text":
            return " ".join(spelt.split()), (start, end)
        if self.reading == "option":
            option = self._options.get(comparable(spelt))
            return None if option is None else (option, (start, end))
        if self.reading == "digits" and _is_whole(text.text, start, end):
            return int(spelt), (start, end)
        if self.layouts:
            moments = _nearest(text.moments(self.layouts, self.today), (start, end))
            spellings = (self.layouts.spellings(x.value, text.calendar.order) for _, x in moments)
            return next(((each[0], moments[0][0]) for each in spellings), None)
        for _, number in _nearest(text.numbers, (start, end)):
            best = number.best
            shortest = min(best.spellings()[:2], key=len)
            return exact_json.loads(shortest), text.source.span(*best.span)
        return None

    @cached_property
    def _options(self) -> dict[str, Any]:
        return {comparable(value): value for value in self.values}


def _is_whole(text: str, start: int, end: int) -> bool:
    """Whether a span is a number by itself, so that the slower reader can be spared."""
    if end - start > _MOST_DIGITS or not text[start:end].isdecimal():
        return False
    before, after = text[max(0, start - 1) : start], text[end : end + 2]
    goes_on = after[:1].isalpha() or (after[:1] in ".,/" and after[1:].isdigit())
    return not (goes_on or (before and before in "-−.,"))


def _nearest(found: list[tuple[Span, Any]], span: Span) -> list[tuple[Span, Any]]:
    """Those that overlap the span, the most alike first."""
    touching = [each for each in found if overlap(each[0], span)]
    return sorted(touching, key=lambda x: abs(x[0][0] - span[0]) + abs(x[0][1] - span[1]))
