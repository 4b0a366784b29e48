"""One place in a schema, and what its name, type and examples say of its value."""

import math
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cached_property

from edgegram.grammar.schema.backtracking import PatternError, search
from edgegram.grammar.schema.outline import Outline
from edgegram.grounding.examples import FieldStats
from edgegram.grounding.layouts import Layouts
from edgegram.grounding.values import Path, name_words
from edgegram.text import english
from edgegram.text.durations import SECONDS_IN
from edgegram.text.mentions import topic

_TIME_UNITS = {**{f"{unit}s": unit for unit in SECONDS_IN}, **english.SHORT_TIME_UNITS}
_ONLY_FIRST = [True, False, False, False]


@dataclass(frozen=True, eq=False)
class Field:
    path: Path
    column: Path
    """The path that it shares with the other items of its lists and maps."""
    outline: Outline
    description: str
    stats: FieldStats
    mark: bool | None
    """Its own `x-grounded`, or that of the nearest value around it."""
    is_judged: bool
    """Whether its value is the model's own words or judgement, which the text need not state."""
    is_copied: bool
    """Whether its strings are spans of the text."""
    is_strict: bool
    """Whether nothing but what the text states may stand in it."""
    may_be_written: bool
    """Whether, though copied, it may take the model's words rather than be absent."""
    layouts: Layouts | None
    """How it spells a date, a time or a duration, if it holds one that is read from the text."""
    today: date | None
    """The day that its description or the instruction calls today."""

    @cached_property
    def words(self) -> list[str]:
        return name_words(self.path)

    @cached_property
    def label(self) -> frozenset[str]:
        """The stems of its name, with which a text may introduce its value."""
        return topic(" ".join(self.words))

    @cached_property
    def topic(self) -> frozenset[str]:
        """The stems of its name and description, but not of the examples that this gives."""
        return self.label | topic(english.SUCH_AS.split(self.description)[0])

    @cached_property
    def shared_by_options(self) -> frozenset[str]:
        """The stems that several of its options have."""
        counts = Counter(stem for each in self.outline.options or () for stem in topic(str(each)))
        return frozenset(stem for stem, count in counts.items() if count > 1)

    @cached_property
    def lengths(self) -> tuple[int, float] | None:
        """The bounds on a string's length, if nothing else constrains it."""
        outline = self.outline
        bounded = [part for part in outline.parts if "minLength" in part or "maxLength" in part]
        if outline.is_entangled or len(bounded) > 1 or not is_plain(outline):
            return None
        least, most = outline.first("minLength"), outline.first("maxLength")
        return int(least or 0), math.inf if most is None else most

    @property
    def is_item(self) -> bool:
        return bool(self.path) and isinstance(self.path[-1], int)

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
        if "number" not in types and self.is_copied:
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

    @cached_property
    def names_a_scale(self) -> bool:
        return bool(english.NAMES_A_SCALE.search(" ".join([*self.words, self.description.lower()])))

    @cached_property
    def time_unit(self) -> str | None:
        """The unit that its name ends in, as `timeout_seconds` does."""
        return _TIME_UNITS.get("".join(self.words[-1:]))

    @cached_property
    def has_worded_options(self) -> bool:
        options = self.outline.options or []
        is_worded = all(isinstance(option, str) for option in options)
        return is_worded and len(options) > 1 and not self.is_copied


def is_plain(outline: Outline) -> bool:
    return not outline.has("enum", "const", "pattern", "format")
