"""Lists the values of a formula that has few."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from itertools import product
from typing import Any

from edgegram.grammar.lengths import list_texts
from edgegram.grammar.schema.limits import MAX_LISTED
from edgegram.grammar.schema.nodes import Node
from edgegram.grammar.schema.shapes import (
    CLOSED,
    ArrayShape,
    Constants,
    Numbers,
    Shape,
    Strings,
)
from edgegram.grammar.schema.solver import Solver

_MAX_DEPTH = 4
_ABSENT = object()


class _TooMany(Exception):
    pass


def finite_values(solver: Solver, node: Node) -> dict[Hashable, Any] | None:
    """All values of `node`, and maybe a few more, by a key that is equal for equal JSON."""
    try:
        return {_identity(value): value for value in _values(solver, node, 0)}
    except _TooMany:
        return None


def _values(solver: Solver, node: Node, depth: int) -> list[Any]:
    values = []
    for shape in solver.shapes(node):
        for value in _values_of_shape(solver, shape, depth + 1):
            values.append(value)
            if len(values) > MAX_LISTED:
                raise _TooMany
    return values


def _values_of_shape(solver: Solver, shape: Shape, depth: int) -> Iterator[Any]:
    if isinstance(shape, Constants):
        yield from shape.values
    elif isinstance(shape, Strings):
        yield from list_texts(shape.text, MAX_LISTED + 1)
    elif isinstance(shape, Numbers):
        for numbers in shape.sets:
            members = numbers.values(MAX_LISTED)
            if members is None:
                raise _TooMany
            yield from members
    elif depth > _MAX_DEPTH:
        raise _TooMany
    elif isinstance(shape, ArrayShape):
        items: list[list[Any]] = []
        while len(items) <= MAX_LISTED:
            if len(items) >= shape.least:
                yield from map(list, product(*items))
            if len(items) == shape.most:
                return
            items.append(_values(solver, shape.item(len(items)), depth))
            if not items[-1]:
                return
        raise _TooMany
    elif CLOSED in shape.rules:
        members_by_name = [
            _values(solver, node, depth) + ([] if name in shape.required else [_ABSENT])
            for name, node in shape.properties.items()
        ]
        for chosen in product(*members_by_name):
            pairs = zip(shape.properties, chosen, strict=True)
            yield {name: value for name, value in pairs if value is not _ABSENT}
    else:
        raise _TooMany


def _identity(value: Any) -> Hashable:
    if isinstance(value, dict):
        return frozenset((name, _identity(member)) for name, member in value.items())
    if isinstance(value, list):
        return tuple(map(_identity, value))
    return isinstance(value, bool), value  # Python holds True equal to 1
