"""`unevaluatedProperties` and `unevaluatedItems`, rewritten with the other keywords.

Each subschema that applies to the same value marks some keys or items as evaluated, on the
condition that it passes. Marking more only ever allows more. So a value is valid if some set of
marks, whose conditions all hold, leaves nothing that fails; no condition needs negating.
"""

from __future__ import annotations

from collections.abc import Iterator, Set
from itertools import combinations
from typing import TypeAlias

from edgegram.errors import GrammarError
from edgegram.grammar.lengths import text_accepts
from edgegram.grammar.schema import drafts
from edgegram.grammar.schema.formula import UNKNOWN, Atom
from edgegram.grammar.schema.keywords import tuple_keywords
from edgegram.grammar.schema.limits import MAX_ALTERNATIVES, MAX_SUBSCHEMAS
from edgegram.grammar.schema.nodes import ANYTHING, NO_VALUE, Node
from edgegram.grammar.schema.references import Place
from edgegram.grammar.schema.roles import SchemaReader
from edgegram.grammar.schema.shapes import (
    STRING,
    ArrayShape,
    KeyRule,
    ObjectShape,
    Strings,
    constraining,
)

Mark: TypeAlias = str | int | Node
"""A property's name, the length of a prefix, or the keys or items that satisfy a node."""


def read_unevaluated(reader: SchemaReader, place: Place, keywords: Set[str]) -> list[Node]:
    nodes = []
    for keyword, find_marks, rewrite in (
        ("unevaluatedProperties", _key_marks, _for_keys),
        ("unevaluatedItems", _item_marks, _for_items),
    ):
        if keyword not in keywords:
            continue
        child = reader.child(place, keyword)
        value = reader.read(child)
        if value is ANYTHING:
            continue
        found: dict[Mark, list[Node]] = {}
        for count, (inner, condition) in enumerate(_applied(reader, place, ANYTHING, ())):
            if count > MAX_SUBSCHEMAS:
                raise GrammarError(f"{child.pointer} depends on too many subschemas")
            has_own = inner is not place and keyword in reader.keywords(inner)
            for mark in [ANYTHING] if has_own else find_marks(reader, inner):
                found.setdefault(mark, []).append(condition)
        marks = {mark: reader.formulas.any_of(when, child.pointer) for mark, when in found.items()}
        if marks.get(ANYTHING) is not ANYTHING:
            nodes += rewrite(reader, marks, value, child.pointer)
    return nodes


def _applied(
    reader: SchemaReader, place: Place, condition: Node, path: tuple[str, ...]
) -> Iterator[tuple[Place, Node]]:
    """Each subschema that applies to the same value as `place`, and when its marks count."""
    if not isinstance(place.schema, dict) or place.pointer in path:
        return  # the reader refuses such a cycle
    yield place, condition
    formulas, keywords = reader.formulas, reader.keywords(place)
    inner: list[tuple[Place, Node]] = []
    for keyword in place.schema:
        if keyword not in keywords:
            continue
        if keyword in drafts.REFERENCES:
            inner.append((reader.follow(place, keyword), ANYTHING))
        elif keyword == "allOf":
            inner += [(branch, ANYTHING) for branch in reader.branches(place, keyword)]
        elif keyword in ("anyOf", "oneOf"):
            inner += [(branch, reader.read(branch)) for branch in reader.branches(place, keyword)]
        elif keyword in ("dependentSchemas", "dependencies"):
            for name, child in reader.named(place, keyword):
                inner.append((child, reader.objects(ObjectShape(required=(name,)), child.pointer)))
        elif keyword == "if":
            test = reader.read(reader.child(place, "if"))
            for name, when in (("if", test), ("then", test), ("else", formulas.negate(test))):
                if name in keywords:
                    inner.append((reader.child(place, name), when))
    for child, when in inner:
        yield from _applied(reader, child, formulas.both(condition, when), (*path, place.pointer))


def _key_marks(reader: SchemaReader, place: Place) -> list[Mark]:
    keywords = reader.keywords(place)
    if "additionalProperties" in keywords:
        return [ANYTHING]
    marks: list[Mark] = []
    if "properties" in keywords:
        marks += [name for name, _ in reader.named(place, "properties")]
    if "patternProperties" in keywords:
        patterns = reader.named(place, "patternProperties")
        marks += [reader.keys_matching(pattern, child.pointer) for pattern, child in patterns]
    return marks


def _item_marks(reader: SchemaReader, place: Place) -> list[Mark]:
    keywords = reader.keywords(place)
    first, rest = tuple_keywords(place)
    if rest in keywords:
        return [ANYTHING]
    marks: list[Mark] = []
    if first and first in keywords:
        marks.append(len(reader.branches(place, first)))
    if "contains" in keywords and place.context.draft >= drafts.DRAFT_2020:
        marks.append(reader.read(reader.child(place, "contains")))
    return marks


def _for_keys(
    reader: SchemaReader, marks: dict[Mark, Node], value: Node, pointer: str
) -> list[Node]:
    """Names are settled one by one, so that only patterns multiply the cases."""
    formulas = reader.formulas
    names = {mark: when for mark, when in marks.items() if isinstance(mark, str)}
    sets = {mark: when for mark, when in marks.items() if mark not in names}
    declared = dict.fromkeys(names, ANYTHING)
    invited = () if value is NO_VALUE else (ANYTHING,)
    options = []
    for chosen, condition in _cases(reader, sets, pointer):
        exempt = formulas.any_of(mark for mark in chosen if isinstance(mark, Node))
        rest = ObjectShape(declared, rules=(KeyRule(exempt, value),), invited=invited)
        options.append(formulas.both(condition, reader.objects(rest, pointer)))
    nodes = [formulas.any_of(options, pointer)]
    for name, when in names.items():
        excuses = [when]
        for keys, condition in sets.items():
            if keys is UNKNOWN:
                excuses.append(formulas.both(condition, UNKNOWN))
            elif keys is ANYTHING or (isinstance(keys, Atom) and _matches(keys, name)):
                excuses.append(condition)
        passes = reader.objects(ObjectShape({name: value}), pointer)
        nodes.append(formulas.any_of([*excuses, passes], pointer))
    return nodes


def _matches(pattern: Atom, name: str) -> bool:
    strings = pattern.shapes[STRING]
    return isinstance(strings, Strings) and text_accepts(strings.text, name)


def _for_items(
    reader: SchemaReader, marks: dict[Mark, Node], value: Node, pointer: str
) -> list[Node]:
    formulas = reader.formulas
    options = []
    for chosen, condition in _cases(reader, marks, pointer):
        length = max((mark for mark in chosen if isinstance(mark, int)), default=0)
        rest = formulas.any_of([*(mark for mark in chosen if isinstance(mark, Node)), value])
        atom = formulas.atom(constraining(ArrayShape((ANYTHING,) * length, rest)), pointer)
        options.append(formulas.both(condition, atom))
    return [formulas.any_of(options, pointer)]


def _cases(
    reader: SchemaReader, marks: dict[Mark, Node], pointer: str
) -> list[tuple[list[Mark], Node]]:
    """Each set of marks that may be in force together, and the condition for that."""
    always = [mark for mark, when in marks.items() if when is ANYTHING]
    sometimes = [mark for mark, when in marks.items() if when is not ANYTHING]
    if 2 ** len(sometimes) > MAX_ALTERNATIVES:
        reader.gaps.leave(pointer, "depends on too many branches", "close each branch by itself")
        return [([ANYTHING], UNKNOWN)]
    return [
        ([*always, *chosen], reader.formulas.all_of((marks[mark] for mark in chosen), pointer))
        for size in range(len(sometimes) + 1)
        for chosen in combinations(sometimes, size)
    ]
