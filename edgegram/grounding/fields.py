"""Decides for each field whether its value is copied from the record or written by the model."""

import math
import re
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from itertools import islice, permutations
from typing import Any

from edgegram.grammar.schema.backtracking import PatternError, search
from edgegram.grammar.schema.outline import Outline
from edgegram.grounding.habits import Habit, Habits
from edgegram.grounding.layouts import Layouts, layouts_of
from edgegram.grounding.naming import (
    Origin,
    asks_to_write,
    is_surely_a_detail,
    name_words,
    origin_by_name,
    word_set,
)
from edgegram.grounding.values import Path, column, comparable, is_number, leaves
from edgegram.text import addresses, times
from edgegram.text.durations import SECONDS_IN
from edgegram.text.kinds import kind_named
from edgegram.text.mentions import Mentions, stems, topic
from edgegram.text.moments import stated_today
from edgegram.text.numbers import find_numbers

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
_MOST_CLASSES = 256
_MOST_REMEMBERED = 4096
_MOST_ASKED = 64
# On the survey's scale.
_COMMENT, _SURELY_COMMENT = 0.6, 0.85
# Shares of the examples' values that are in their texts. A rating can be there by chance.
_HALF, _MOST, _NEARLY_ALL = 0.5, 0.75, 0.9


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
        is_either = outline.types == {"number", "string"} and _is_plain(outline)
        return is_either and has_fractions and self.reads_numbers

    @cached_property
    def may_be_worked_out(self) -> bool:
        """Whether a number here may be a rating or a count that the text does not state."""
        words = " ".join([*name_words(self.path), self.outline.description.lower()])
        is_a_count = self.numbers is Origin.FREE and bool(_COUNTS.search(words))
        return is_a_count or self.numbers in (Origin.WRITTEN, Origin.EITHER)

    @property
    def is_listed_number(self) -> bool:
        """Whether it is an item of a list that holds numbers of the text."""
        is_item = bool(self.path) and isinstance(self.path[-1], int)
        is_number = self.outline.types == {"number"} or self.is_decimal
        return is_item and is_number and self.reads_numbers and not self.may_be_worked_out

    @cached_property
    def names_a_scale(self) -> bool:
        words = " ".join([*name_words(self.path), self.outline.description.lower()])
        return bool(_SCALES.search(words))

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
        is_few = len(self.outline.options or ()) <= _MOST_CLASSES
        return self.has_worded_options and is_few and 0 in self.column[:-1]


class Fields:
    """`ground` is True for all plain strings, False for none, and None to decide for each."""

    def __init__(
        self,
        schema: Any,
        ground: bool | None,
        examples: list[dict[str, Any]],
        instruction: str,
        is_call: bool = False,
    ) -> None:
        """In a call, an optional argument needs evidence, and is left out rather than null."""
        self._root, self._ground = Outline.of(schema), ground
        self.examples, self.instruction, self.is_call = examples, instruction, is_call
        self._today = stated_today(instruction)
        self._is_told_to_write = asks_to_write(instruction)
        self._known: dict[Path, Field] = {}
        self._labels: dict[Path, frozenset[str]] = {}
        self._in_text: defaultdict[tuple[Path, bool], list[bool]] = defaultdict(list)
        self._sharing: set[tuple[Path, Path]] = set()
        self.habits = Habits(examples)
        self.priors: dict[object, list[float]] = {}
        """What the model gives the options of a class when there is no text."""
        self._nulls: set[Path] = set()
        self._likeness_to_comments: dict[Path, float] = {}
        for example in examples:
            self._learn(example["input"], example["output"])

    def at(self, path: Path) -> Field:
        if path not in self._known:
            if len(self._known) >= _MOST_REMEMBERED:
                self._known.clear()
                self._labels.clear()
            self._known[path] = self._decide(path)
        return self._known[path]

    @cached_property
    def offered(self) -> frozenset[str]:
        return frozenset().union(*(self.at((key,)).offered for key in self._root.keys))

    @cached_property
    def only_classifies(self) -> bool:
        """With only options to choose, the text is being classified, and need not name them."""
        return not self.is_call and all(self.at((key,)).outline.options for key in self._root.keys)

    @cached_property
    def classes(self) -> list[Field]:
        """The fields outside lists that get one of their options, whatever the text's words."""
        found = (each for each in self._walk() if each.has_worded_options and 0 not in each.path)
        return [
            each
            for each in found
            if len(each.outline.options or ()) <= _MOST_CLASSES and not self.needs_evidence(each)
        ][:_MOST_ASKED]

    def needs_evidence(self, field: Field) -> bool:
        """Whether an option is null unless the text speaks of it."""
        is_required = not field.path or field.path[-1] in self.at(field.path[:-1]).outline.required
        if is_required and not field.outline.is_nullable:
            return False
        is_judged = field.is_judged and (is_required or not self.is_call)
        return not (is_judged or (self.only_classifies and len(field.path) == 1))

    def is_one_of_many(self, path: Path) -> bool:
        """Whether it lies in an array's item, or under a key that the schema does not name."""
        return any(step not in self.at(path[:at]).outline.keys for at, step in enumerate(path))

    def label_alone(self, path: Path) -> frozenset[str]:
        """The stems of a field's name that none beside it has: "due" of `due_date`."""
        keys = self.at(path[:-1]).outline.keys if path and isinstance(path[-1], str) else []
        if (key := column(path)) not in self._labels:
            others = (self.at((*path[:-1], other)).label for other in keys if other != path[-1])
            self._labels[key] = self.at(path).label.difference(*others)
        return self._labels[key]

    def has_other_time_unit(self, field: Field) -> bool:
        siblings = (self.at((*field.path[:-1], k)) for k in self.at(field.path[:-1]).outline.keys)
        return any(other.time_unit not in (None, field.time_unit) for other in siblings)

    def undecided(self) -> dict[Path, str]:
        """The strings that only a guess from their names has placed, with their descriptions."""
        if self._ground or self.habits.has_examples:
            return {}
        found = (each for each in self._walk() if self._is_open(each) and name_words(each.path))
        described = {
            each.path: self._description(each.path, each.outline)
            for each in islice(found, _MOST_ASKED)
        }
        return {
            path: text
            for path, text in described.items()
            if origin_by_name(path, text) is Origin.PRESUMED and not is_surely_a_detail(path, text)
        }

    def take_survey(self, likeness_to_comments: dict[Path, float]) -> None:
        """Learn how much, from 0 to 1, the model takes each field for a comment on the text."""
        self._likeness_to_comments = likeness_to_comments
        self._known.clear()
        vars(self).pop("classes", None)

    def has_null(self, path: Path) -> bool:
        """Whether an example has null here."""
        return column(path) in self._nulls

    def may_be_absent(self, key: str) -> bool:
        """Whether the schema seems to let a property of the root be null or left out."""
        return key not in self._root.required or self.at((key,)).outline.is_nullable

    def may_be_equal(self, first: Path, second: Path) -> bool:
        """Whether two fields may have the very same span."""
        one, other = self.at(first), self.at(second)
        are_of_a_name = one.is_name_part and other.is_name_part
        return are_of_a_name or (one.column, other.column) in self._sharing

    def may_share(self, first: Path, second: Path) -> bool:
        """Whether two fields may have overlapping spans."""
        one, other = self.at(first), self.at(second)
        if self.may_be_equal(first, second):
            return True
        if one.kind and other.kind:
            return False
        return (one.is_whole or other.is_whole) and one.head != other.head

    def _learn(self, text: str, output: Any) -> None:
        letters, numbers = comparable(text), [float(n.value) for n in find_numbers(text)]
        strings = []
        for path, value in leaves(output):
            if value is None:
                self._nulls.add(column(path))
            elif is_number(value):
                self._in_text[column(path), True].append(
                    any(abs(float(value) - n) < 0.01 for n in numbers)
                )
            elif isinstance(value, bool):
                is_named = bool(Mentions(text).of_any(topic_of(path, self._root.at(path))))
                self._in_text[column(path), False].append(is_named)
            elif isinstance(value, str) and (spelt := comparable(value)):
                self._in_text[column(path), False].append(spelt in letters)
                strings.append((column(path), spelt))
        for (outer, whole), (inner, part) in permutations(strings, 2):
            if part in whole and letters.count(part) == 1:
                self._sharing |= {(outer, inner), (inner, outer)}

    def _is_open(self, field: Field) -> bool:
        outline = field.outline
        is_plain = outline.types == {"string"} and _is_plain(outline) and not field.layouts
        return (is_plain or field.has_worded_options) and field.mark is None

    def _walk(self) -> Iterator[Field]:
        """Breadth first. What several places refer to is entered once, so a walk stays short."""
        pending: deque[Path] = deque([()])
        entered = set()
        while pending:
            found = self.at(path := pending.popleft())
            outline = found.outline
            yield found
            inner = outline.first("items" if outline.types == {"array"} else "properties")
            if inner is not None and id(inner) not in entered:
                entered.add(id(inner))
                steps = [0] if outline.types == {"array"} else outline.keys
                pending += [(*path, step) for step in steps]

    def _description(self, path: Path, outline: Outline) -> str:
        """An item also has that of its array."""
        is_item = bool(path) and isinstance(path[-1], int)
        around = self.at(path[:-1]).outline.description if is_item else ""
        return f"{outline.description} {around}".strip()

    def _origin_by_name(self, path: Path, outline: Outline) -> Origin:
        origin = origin_by_name(path, self._description(path, outline))
        likeness = self._likeness_to_comments.get(column(path), math.nan)
        if origin is Origin.PRESUMED and likeness > _COMMENT:
            return Origin.WRITTEN if likeness > _SURELY_COMMENT else Origin.EITHER
        is_unseen = self.has_null(path) and not self.habits.of(path).values
        return Origin.PRESUMED if origin is Origin.EITHER and is_unseen else origin

    def _decide(self, path: Path) -> Field:
        parent = self.at(path[:-1]) if path else None
        outline = parent.outline.child(path[-1]) if parent else self._root
        mark = outline.first("x-grounded")
        if not isinstance(mark, bool):
            mark = parent.mark if parent else None
        is_plain = _is_plain(outline)
        named = self._origin_by_name(path, outline)
        ungrounded = Origin.WRITTEN if named in (Origin.WRITTEN, Origin.EITHER) else Origin.FREE
        spelt = self._share_in_text(path, of_numbers=False)
        if mark is not None:
            strings = numbers = Origin.COPIED if mark else Origin.WRITTEN
        else:
            strings = ungrounded
            if is_plain and "string" in outline.types:
                strings = self._origin_of_strings(path, named)
            elif spelt is not None:
                strings = Origin.WRITTEN if spelt < _HALF and outline.options else Origin.FREE
            numbers = self._origin_of_numbers(path) or ungrounded
        lengths = _lengths(outline) if is_plain else None
        kind = kind_named(name_words(path)) if lengths == (0, math.inf) else None
        habit = self.habits.of(path)
        if kind and not all(map(kind.fullmatch, habit.values)):
            kind = None
        is_spelt_out, layouts, today = (spelt or 0) >= _MOST, None, None
        # A plain string that is copied stays as it is written, even if it is a date.
        if mark is not False and not (is_plain and strings is Origin.COPIED and not self._ground):
            layouts = layouts_of(outline, name_words(path), () if is_spelt_out else habit.values)
        if layouts:
            strings = Origin.COPIED if mark else Origin.FREE
            today = stated_today(self._description(path, outline)) or self._today
        parts = lengths, is_spelt_out, kind, habit, layouts, today
        return Field(path, outline, mark, strings, numbers, *parts)

    def _origin_of_strings(self, path: Path, named: Origin) -> Origin:
        if self._ground:
            return Origin.COPIED
        origin = named
        if (share := self._share_in_text(path, of_numbers=False)) is not None:
            origin = Origin.WRITTEN if share < _HALF else Origin.EITHER
            if share >= _MOST and named is not Origin.WRITTEN:
                origin = Origin.COPIED
        elif named is Origin.PRESUMED and self._is_told_to_write:
            origin = Origin.EITHER
        if self._ground is None:
            return origin
        return Origin.WRITTEN if origin in (Origin.WRITTEN, Origin.EITHER) else Origin.FREE

    def _origin_of_numbers(self, path: Path) -> Origin | None:
        share = self._share_in_text(path, of_numbers=True)
        if share is None:
            return None
        if share >= _NEARLY_ALL and self._ground is not False:
            return Origin.COPIED
        return Origin.WRITTEN if share < _HALF else Origin.FREE

    def _share_in_text(self, path: Path, of_numbers: bool) -> float | None:
        found = self._in_text.get((column(path), of_numbers))
        return sum(found) / len(found) if found else None


def is_form(fields: Fields) -> bool:
    """Whether the schema is an object whose properties are valid or not each by itself."""
    root = fields.at(()).outline
    has_others = isinstance(root.first("additionalProperties"), dict)
    is_simple = not (root.is_entangled or root.has("enum", "const", "anyOf") or has_others)
    return is_simple and root.types == {"object"} and bool(root.keys)


def shown_in_example(fields: Fields, text: str, output: Any) -> Any:
    """An example's output as the model will be asked: what may be absent, in the text's order."""
    if not is_form(fields):
        return output

    def place(key: str) -> int:
        is_movable = not fields.at((key,)).is_judged and fields.may_be_absent(key)
        values = [value for _, value in leaves(output[key])] if is_movable else []
        return text.lower().find(str(values[0]).lower()) % (len(text) + 1) if values else -1

    keys = [key for key in fields.at(()).outline.keys if key in output]
    shown = (key for key in keys if output[key] is not None or fields.at((key,)).is_judged)
    return {key: output[key] for key in sorted(shown, key=place)}


def topic_of(path: Path, outline: Outline) -> frozenset[str]:
    return topic(" ".join([*name_words(path), outline.description]))


def _is_plain(outline: Outline) -> bool:
    return not outline.has("enum", "const", "pattern", "format")


def _lengths(outline: Outline) -> tuple[int, float] | None:
    bounded = [part for part in outline.parts if "minLength" in part or "maxLength" in part]
    if outline.is_entangled or len(bounded) > 1:
        return None
    least, most = outline.first("minLength"), outline.first("maxLength")
    return int(least or 0), math.inf if most is None else most
