"""Intersection, complement and inclusion of the shapes of arrays and objects."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TypeVar

from edgegram.grammar.schema.formula import Formulas
from edgegram.grammar.schema.nodes import ANYTHING, NO_VALUE, Node
from edgegram.grammar.schema.roles import ShapeSolver
from edgegram.grammar.schema.shapes import (
    CLOSED,
    STRING,
    ArrayShape,
    Constants,
    Count,
    Need,
    ObjectShape,
    lower,
    only,
)

_Item = TypeVar("_Item")


def _joined(first: tuple[_Item, ...], second: tuple[_Item, ...]) -> tuple[_Item, ...]:
    return tuple(dict.fromkeys(first + second)) if first and second else first or second


def intersect_arrays(
    solver: ShapeSolver, first: ArrayShape, second: ArrayShape
) -> list[ArrayShape]:
    both = solver.formulas.both
    least, most = max(first.least, second.least), lower(first.most, second.most)
    length = max(len(first.prefix), len(second.prefix))
    solver.work += length
    prefix = tuple(both(first.item(index), second.item(index)) for index in range(length))
    rest = both(first.rest, second.rest)
    if most is not None and least > most:
        return []
    if any(map(solver.surely_empty, (*prefix, rest)[:least])):
        return []
    unique, repeats = first.unique or second.unique, first.repeats or second.repeats
    if unique and repeats:
        return []
    counts = _joined(first.counts, second.counts)
    for count in counts:
        if count.least and count.start >= length and solver.surely_empty(both(rest, count.item)):
            return []
    return [ArrayShape(prefix, rest, least, most, counts, unique, repeats)]


def complement_array(formulas: Formulas, shape: ArrayShape) -> Iterator[ArrayShape]:
    """`shape` is an atom's, so it has no `repeats`."""
    if shape.least:
        yield ArrayShape(most=shape.least - 1)
    if shape.most is not None:
        yield ArrayShape(least=shape.most + 1)
    for index, item in enumerate(shape.prefix):
        if item is not ANYTHING:
            yield ArrayShape((*[ANYTHING] * index, formulas.negate(item)), least=index + 1)
    start = len(shape.prefix)
    if shape.rest is NO_VALUE:
        yield ArrayShape(least=start + 1)
    elif shape.rest is not ANYTHING:
        failing = Count(formulas.negate(shape.rest), start, 1, None)
        yield ArrayShape(least=start + 1, counts=(failing,))
    for count in shape.counts:
        if count.least == 1:
            yield ArrayShape(rest=formulas.negate(count.item))
        elif count.least:
            yield ArrayShape(counts=(count._replace(least=0, most=count.least - 1),))
        if count.most is not None:
            yield ArrayShape(counts=(count._replace(least=count.most + 1, most=None),))
    if shape.unique:
        yield ArrayShape(least=2, repeats=shape.unique)


def _within(narrow: ArrayShape | ObjectShape, wide: ArrayShape | ObjectShape) -> bool:
    return narrow.least >= wide.least and lower(narrow.most, wide.most) == narrow.most


def array_includes(solver: ShapeSolver, wide: ArrayShape, narrow: ArrayShape) -> bool:
    length = max(len(wide.prefix), len(narrow.prefix))
    return (
        _within(narrow, wide)
        and (not wide.unique or bool(narrow.unique))
        and (not wide.repeats or bool(narrow.repeats))
        and all(count in narrow.counts for count in wide.counts)
        and all(solver.implies(narrow.item(index), wide.item(index)) for index in range(length + 1))
    )


def value_of(solver: ShapeSolver, shape: ObjectShape, name: str) -> Node:
    """What the value of the key `name` must satisfy."""
    value = shape.properties.get(name)
    if value is None:
        value = ANYTHING
        for rule in shape.rules:
            if not solver.admits(rule.exempt, name):
                value = solver.formulas.both(value, rule.value)
    return value


def intersect_objects(
    solver: ShapeSolver, first: ObjectShape, second: ObjectShape
) -> list[ObjectShape]:
    both = solver.formulas.both
    required = _joined(first.required, second.required)
    least, most = max(first.least, second.least), lower(first.most, second.most)
    if most is not None and max(least, len(required)) > most:
        return []
    for name in required:  # first, as it settles most pairs of branches
        if solver.surely_empty(both(value_of(solver, first, name), value_of(solver, second, name))):
            return []
    properties = dict(first.properties)
    for name in properties if second.rules else ():
        if name not in second.properties:
            properties[name] = both(properties[name], value_of(solver, second, name))
    for name, value in second.properties.items():
        properties[name] = both(value_of(solver, first, name), value)
    solver.work += len(properties) // 8 + len(second.properties) // 2
    rules = _joined(first.rules, second.rules)
    merged = ObjectShape(
        properties,
        required,
        (CLOSED,) if CLOSED in rules else rules,
        _joined(first.needs, second.needs),
        least,
        most,
        _joined(first.invited, second.invited),
        _still_incidental(first, second) | _still_incidental(second, first),
    )
    return _settle_needs(solver, merged) if merged.needs else [solver.formulas.intern(merged)]


def _still_incidental(shape: ObjectShape, other: ObjectShape) -> frozenset[str]:
    return frozenset(
        name
        for name in shape.incidental
        if name in other.incidental or name not in other.properties
    )


def _settle_needs(solver: ShapeSolver, shape: ObjectShape) -> list[ObjectShape]:
    """Drop the needs that a required key meets, and spell out those of a closed object."""
    needs = tuple(
        need
        for need in shape.needs
        if not any(
            solver.implies(value_of(solver, shape, name), need.value)
            and solver.admits(need.keys, name)
            for name in shape.required
        )
    )
    shape = solver.formulas.intern(replace(shape, needs=needs))
    if needs and CLOSED in shape.rules:
        return meet_by_name(solver, shape, needs[0], list(shape.properties))
    return [shape]


def meet_by_name(
    solver: ShapeSolver, shape: ObjectShape, need: Need, names: list[str]
) -> list[ObjectShape]:
    """The values of `shape` in which one of `names` meets `need`."""
    others = replace(shape, needs=tuple(each for each in shape.needs if each != need))
    options: dict[ObjectShape, None] = {}
    for name in names:
        if solver.admits(need.keys, name):
            solver.spend(1)
            witness = ObjectShape({name: need.value}, (name,))
            options.update(dict.fromkeys(intersect_objects(solver, others, witness)))
    return list(options)


def complement_object(formulas: Formulas, shape: ObjectShape) -> Iterator[ObjectShape]:
    """`shape` is an atom's, so it has no needs."""
    for name in shape.required:
        # Absent or wrong, as one shape: a `oneOf` multiplies these by each other.
        wrong = formulas.negate(shape.properties.get(name, ANYTHING))
        yield ObjectShape({name: wrong}, incidental=frozenset({name}))
    required = set(shape.required)
    for name, value in shape.properties.items():
        if value is not ANYTHING and name not in required:
            yield ObjectShape({name: formulas.negate(value)}, (name,))
    if shape.least:
        yield ObjectShape(most=shape.least - 1)
    if shape.most is not None:
        yield ObjectShape(least=shape.most + 1)
    for rule in shape.rules:
        keys = formulas.negate(rule.exempt)
        if shape.properties:
            declared = formulas.atom(only(Constants(STRING, tuple(shape.properties))), "#")
            keys = formulas.both(keys, formulas.negate(declared))
        if rule.value is not ANYTHING:
            yield ObjectShape(needs=(Need(keys, formulas.negate(rule.value)),))


def object_includes(solver: ShapeSolver, wide: ObjectShape, narrow: ObjectShape) -> bool:
    """Also False if `narrow` declares a key that `wide` does not: generation would lose it."""
    if not (
        all(name in narrow.required for name in wide.required)
        and _within(narrow, wide)
        and all(need in narrow.needs for need in wide.needs)
        and (CLOSED in narrow.rules or all(rule in narrow.rules for rule in wide.rules))
    ):
        return False
    # Branches add their keys last, so that is where shapes differ.
    for name in reversed(list(wide.properties)):
        if not solver.implies(value_of(solver, narrow, name), wide.properties[name]):
            return False
    return all(
        name in wide.properties
        or value is NO_VALUE
        or (name in narrow.incidental and solver.implies(value, value_of(solver, wide, name)))
        for name, value in narrow.properties.items()
    )
