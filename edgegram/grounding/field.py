"""One place in a schema, and what its name, type and examples say of its value."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cached_property

from edgegram.grammar.schema.backtracking import PatternError, search
from edgegram.grammar.schema.outline import Outline
from edgegram.grounding.habits import Habit
from edgegram.grounding.layouts import Layouts
from edgegram.grounding.naming import (
    Origin,
    name_words,
    word_set,
)
from edgegram.grounding.values import Path, column
from edgegram.text import addresses, times
from edgegram.text.durations import SECONDS_IN
from edgegram.text.mentions import stems, topic

_WHOLES = word_set(
    "address email url link path message text line quote title subject body sentence"
)
_NAME_PARTS = word_set("name surname full first middle last given family")
_OFFER = re.compile(r"\b(?:such as|e\.g\.|for example|for instance|like)", re.IGNORECASE)
_LIST = re.compile(r"\w+(?:, \w+)*,? or \w+")
_VAGUE = frozenset(stems("a an the or and of in is"))
_COUNTS = re.compile(r"\b(?:count|num|n|number of|how many)\b")
_SCALES = re.compile(r"\b(?:thousands?|[mb]illions?|k|km)\b")
_TIME_UNITS = {
    **{f"{unit}s": unit for unit in SECONDS_IN},
    **{"secs": "second", "sec": "second", "mins": "minute", "hrs": "hour"},
}
_ONLY_FIRST = [True, False, False, False]
# Each option of a class is read once about an empty text, so more would take too long.
MOST_CLASSES = 256


@dataclass(frozen=True, eq=False)
class Field:
    path: Path
    outline: Outline
    mark: bool | None
    """Its own `x-grounded`, or that of the nearest value around it."""
    strings: Origin
    numbers: Origin
    lengths: tuple[int, float] | None
    """The bounds on a string's length, if nothing else constrains it."""
    is_spelt_out: bool
    """Whether the examples show that a text which has this field also has its words."""
    kind: re.Pattern[str] | None
    """How its values are spelt, if its name says and no example disagrees."""
    habit: Habit
    layouts: Layouts | None
    """How it spells a date, a time or a duration, if it holds one that is read from the text."""
    today: date | None
    """The day that its description or the instruction calls today."""

    @cached_property
    def label(self) -> frozenset[str]:
        """The stems of its name, with which a text may introduce its value."""
        return frozenset(stems(" ".join(name_words(self.path)))) - _VAGUE

    @cached_property
    def topic(self) -> frozenset[str]:
        """The stems of its name and description, but not of the values that it offers."""
        described = _OFFER.split(self.outline.description)[0]
        return topic(" ".join([*name_words(self.path), described]))

    @cached_property
    def offered(self) -> frozenset[str]:
        """The stems of the values that its description lists, alone or after "such as"."""
        text = self.outline.description
        is_a_list = _LIST.fullmatch(text) and self.label.isdisjoint(stems(text))
        return frozenset(stems(text if is_a_list else " ".join(_OFFER.split(text)[1:]))) - _VAGUE

    @cached_property
    def column(self) -> Path:
        return column(self.path)

    @property
    def is_item(self) -> bool:
        return bool(self.path) and isinstance(self.path[-1], int)

    @cached_property
    def head(self) -> str:
        """The last word of its name, which says what sort of thing it is."""
        return "".join(name_words(self.path)[-1:])

    @cached_property
    def is_postal(self) -> bool:
        return addresses.is_called_for(name_words(self.path), self.outline.description)

    @cached_property
    def is_temporal(self) -> bool:
        return times.is_called_for(name_words(self.path), self.outline.description)

    @property
    def is_whole(self) -> bool:
        """Whether other fields are often parts of it, as a city is of an address."""
        return self.head in _WHOLES or self.strings is Origin.EITHER

    @cached_property
    def is_name_part(self) -> bool:
        return self.head in ("name", "surname") and _NAME_PARTS.issuperset(name_words(self.path))

    @property
    def is_judged(self) -> bool:
        """Whether the model may have an answer that the text does not state."""
        origin = self.numbers if self.outline.types == {"number"} else self.strings
        return origin in (Origin.WRITTEN, Origin.EITHER)

    @property
    def grounds_strings(self) -> bool:
        return self.strings not in (Origin.FREE, Origin.WRITTEN)

    @property
    def grounds_numbers(self) -> bool:
        return self.numbers is Origin.COPIED

    @cached_property
    def reads_numbers(self) -> bool:
        """Whether a number here is looked for in the text. A constant needs no reading."""
        outline = self.outline
        is_listed = outline.has("enum", "const") and len(outline.options or ()) < 2
        return self.mark is not False and not is_listed

    @cached_property
    def is_decimal(self) -> bool:
        """Whether its strings only spell numbers, as those of pydantic's Decimal do."""
        types, pattern = self.outline.types, self.outline.first("pattern")
        if not (self.reads_numbers and isinstance(pattern, str) and types <= {"string", "number"}):
            return False
        if "number" not in types and self.grounds_strings:
            return False
        with suppress(PatternError):
            return [search(pattern, each) for each in ("1.50", "1.5.0", "a", "1a")] == _ONLY_FIRST
        return False

    @cached_property
    def is_number_or_string(self) -> bool:
        """As a Decimal may be. An integer or a string is more often an id."""
        outline = self.outline
        has_fractions = any("number" in str(part.get("type")) for part in outline.parts)
        is_either = outline.types == {"number", "string"} and is_plain(outline)
        return is_either and has_fractions and self.reads_numbers

    @property
    def is_named_a_count(self) -> bool:
        return bool(_COUNTS.search(" ".join(name_words(self.path))))

    @cached_property
    def may_be_worked_out(self) -> bool:
        """Whether a number here may be a rating or a count that the text does not state."""
        is_a_count = self.numbers is Origin.FREE and bool(_COUNTS.search(self._wording))
        return is_a_count or self.numbers in (Origin.WRITTEN, Origin.EITHER)

    @property
    def is_listed_number(self) -> bool:
        """Whether it is an item of a list that holds numbers of the text."""
        is_number = self.outline.types == {"number"} or self.is_decimal
        return self.is_item and is_number and self.reads_numbers and not self.may_be_worked_out

    @cached_property
    def names_a_scale(self) -> bool:
        return bool(_SCALES.search(self._wording))

    @cached_property
    def _wording(self) -> str:
        return " ".join([*name_words(self.path), self.outline.description.lower()])

    @cached_property
    def time_unit(self) -> str | None:
        """The unit that its name ends in, as `timeout_seconds` does."""
        return _TIME_UNITS.get(self.head)

    @cached_property
    def has_worded_options(self) -> bool:
        options = self.outline.options or []
        is_worded = all(isinstance(option, str) for option in options)
        return is_worded and len(options) > 1 and not self.grounds_strings

    @property
    def is_class_of_an_item(self) -> bool:
        is_few = len(self.outline.options or ()) <= MOST_CLASSES
        return self.has_worded_options and is_few and 0 in self.column[:-1]


def is_plain(outline: Outline) -> bool:
    return not outline.has("enum", "const", "pattern", "format")
