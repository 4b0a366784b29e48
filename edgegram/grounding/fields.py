"""Decides for each field whether its value is copied from the record or written by the model."""

import math
from collections import defaultdict, deque
from collections.abc import Iterator
from functools import cached_property
from itertools import islice, permutations
from typing import Any

from edgegram.grammar.schema.outline import Outline
from edgegram.grounding.field import MOST_CLASSES, Field, is_plain
from edgegram.grounding.habits import Habits
from edgegram.grounding.layouts import layouts_of
from edgegram.grounding.naming import (
    Origin,
    asks_to_write,
    is_surely_a_detail,
    name_words,
    origin_by_name,
)
from edgegram.grounding.values import Path, column, comparable, is_number, leaves
from edgegram.text.kinds import kind_named
from edgegram.text.mentions import Mentions, topic
from edgegram.text.moments import stated_today
from edgegram.text.numbers import find_numbers

_MOST_REMEMBERED = 4096
_MOST_ASKED = 64
# On the survey's scale.
_COMMENT, _SURELY_COMMENT = 0.6, 0.85
# Shares of the examples' values that are in their texts. A rating can be there by chance.
_HALF, _MOST, _NEARLY_ALL = 0.5, 0.75, 0.9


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
            if len(each.outline.options or ()) <= MOST_CLASSES and not self.needs_evidence(each)
        ][:_MOST_ASKED]

    def load(self) -> None:
        """Walk the schema now, so that no record waits for that."""
        _ = self.classes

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
        is_bare = outline.types == {"string"} and is_plain(outline) and not field.layouts
        return (is_bare or field.has_worded_options) and field.mark is None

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
        is_bare = is_plain(outline)
        named = self._origin_by_name(path, outline)
        ungrounded = Origin.WRITTEN if named in (Origin.WRITTEN, Origin.EITHER) else Origin.FREE
        spelt = self._share_in_text(path, of_numbers=False)
        if mark is not None:
            strings = numbers = Origin.COPIED if mark else Origin.WRITTEN
        else:
            strings = ungrounded
            if is_bare and "string" in outline.types:
                strings = self._origin_of_strings(path, named)
            elif spelt is not None:
                strings = Origin.WRITTEN if spelt < _HALF and outline.options else Origin.FREE
            numbers = self._origin_of_numbers(path) or ungrounded
        lengths = _lengths(outline) if is_bare else None
        kind = kind_named(name_words(path)) if lengths == (0, math.inf) else None
        habit = self.habits.of(path)
        if kind and not all(map(kind.fullmatch, habit.values)):
            kind = None
        is_spelt_out, layouts, today = (spelt or 0) >= _MOST, None, None
        # A plain string that is copied stays as it is written, even if it is a date.
        if mark is not False and not (is_bare and strings is Origin.COPIED and not self._ground):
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


def _lengths(outline: Outline) -> tuple[int, float] | None:
    bounded = [part for part in outline.parts if "minLength" in part or "maxLength" in part]
    if outline.is_entangled or len(bounded) > 1:
        return None
    least, most = outline.first("minLength"), outline.first("maxLength")
    return int(least or 0), math.inf if most is None else most
