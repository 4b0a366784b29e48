"""Decides from the labels how each field is learned: from spans, as a class, or not at all."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from edgegram.grammar.schema.outline import Outline
from edgegram.grounding.layouts import layouts_of
from edgegram.grounding.values import Path, column, is_number, leaves, name_words, spell
from edgegram.learning.columns import Column, Reading, Text
from edgegram.text.moments import stated_today
from edgegram.text.source import Span

# A column is tagged if the texts state this share of its values. Options can be classes instead.
_MOSTLY, _NEARLY_ALL = 0.6, 0.9
# Other values are classes if each recurs this often, on average.
_USES_OF_A_CLASS = 4
_MOST_CLASSES = 256


@dataclass(frozen=True, eq=False)
class Row:
    text: Text
    value: Any
    unknown: frozenset[Path] = frozenset()
    """The columns whose labels are not to be trusted."""
    confidences: dict[Path, float] = field(default_factory=dict)
    """By column, if the labels are the model's."""


class Label(NamedTuple):
    row: int
    path: Path
    value: Any
    places: list[Span]


class Plan(NamedTuple):
    columns: list[Column]
    labels: list[list[Label]]
    """Those of each column."""
    unlearned: dict[Path, str]
    """The fields that are left to the model, with the reasons."""


def plan_for(root: Outline, rows: list[Row], instruction: str) -> Plan:
    """The model writes whole keys of the root, so all under such a key is left to it."""
    labels: defaultdict[Path, list[Label]] = defaultdict(list)
    for number, row in enumerate(rows):
        for path, value in leaves(row.value):
            if value is not None and column(path) not in row.unknown:
                labels[column(path)].append(Label(number, path, value, []))
    planned, unlearned = [], {}
    for path in sorted(labels, key=lambda path: _order(root, path)):
        if reason := _obstacle(root, path):
            unlearned[path[:1]] = reason
        elif found := list(_columns(root.at(path), path, labels[path], rows, instruction)):
            planned += found
        else:
            unlearned[path] = "its values are neither in the texts nor a few classes"
    tagged = {each.list_path for each, _ in planned if each.reading != "class"}
    for each, _ in planned:
        if each.scope is not None and each.scope not in tagged:
            unlearned[each.path] = "no value of its items is in the texts"
    lost = {path[:1] for path in unlearned}
    planned = [each for each in planned if each[0].path[:1] not in lost]
    return Plan([each for each, _ in planned], [each for _, each in planned], unlearned)


def _order(root: Outline, path: Path) -> list[int]:
    keys = (root.at(path[:depth]).keys for depth in range(len(path)))
    return [each.index(x) if x in each else 0 for x, each in zip(path, keys, strict=True)]


def _obstacle(root: Outline, path: Path) -> str | None:
    if path.count(0) > 1:
        return "it has lists inside a list"
    for depth, step in enumerate(path):
        outline = root.at(path[:depth])
        if outline.branches or outline.types != {"array" if step == 0 else "object"}:
            return "it has several shapes"
        if outline.has("prefixItems") or isinstance(outline.first("items"), list):
            return "it is a tuple"
        if step != 0 and step not in outline.keys:
            return "its keys are not declared"
    return "it has several shapes" if root.at(path).types in ({"array"}, {"object"}) else None


def _columns(
    outline: Outline, path: Path, labels: list[Label], rows: list[Row], instruction: str
) -> Iterator[tuple[Column, list[Label]]]:
    for each in _ways_to_read(outline, path, [label.value for label in labels], instruction):
        placed = [x._replace(places=each.places(rows[x.row].text, x.value)) for x in labels]
        share = sum(bool(label.places) for label in placed) / len(placed)
        if share >= (_NEARLY_ALL if outline.options else _MOSTLY):
            spelt = (rows[x.row].text.text[slice(*x.places[0])] for x in placed if x.places)
            is_plain = each.reading == "number" and all(map(str.isdecimal, spelt))
            yield replace(each, reading="digits") if is_plain else each, placed
            return
    classes = [value for _, value in sorted({spell(x.value): x.value for x in labels}.items())]
    is_few = len(classes) <= min(_MOST_CLASSES, len(labels) / _USES_OF_A_CLASS)
    if not (outline.options or is_few):
        return
    # Each option of a list is a choice by itself.
    for values in [[each] for each in classes] if path[-1:] == (0,) else [classes]:
        own = [label for label in labels if values is classes or label.value == values[0]]
        yield Column(path, "class", (None, *values)), own


def _ways_to_read(
    outline: Outline, path: Path, values: list[Any], instruction: str
) -> Iterator[Column]:
    strings = [value for value in values if isinstance(value, str)]
    if 2 * len(strings) <= len(values):
        yield from [Column(path, "number")] * any(map(is_number, values))
        return
    stated = layouts_of(outline, name_words(path), ())
    today = stated_today(outline.description) or stated_today(instruction)
    # A date whose spelling the schema asks for is read, even if these texts all spell it so.
    if stated and not stated.is_guessed:
        yield Column(path, "moment", layouts=stated, today=today)
    reading: Reading = "option" if outline.options else "text"
    yield Column(path, reading, tuple(outline.options or ()))
    if shown := layouts_of(outline, name_words(path), strings):
        yield Column(path, "moment", layouts=shown, today=today)
