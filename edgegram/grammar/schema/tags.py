"""Tells the branches of a `oneOf` apart cheaply, where they list values or have a discriminator."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from edgegram.grammar.schema.containers import value_of
from edgegram.grammar.schema.roles import ShapeSolver
from edgegram.grammar.schema.scalars import are_points
from edgegram.grammar.schema.shapes import Constants, Numbers, ObjectShape, Shape

Tag = frozenset[Hashable] | None


def branch_tags(solver: ShapeSolver, branches: Sequence[Sequence[Shape]]) -> list[Tag]:
    """A tag for each branch. Two branches whose tags are disjoint sets have no value in common."""
    first = branches[0][0] if branches else None
    if not isinstance(first, ObjectShape):
        return [_listed(shapes) for shapes in branches]
    candidates = [
        [_discriminator(solver, shapes, name) for shapes in branches]
        for name in first.required
        if _discriminator(solver, branches[0], name)
    ]
    return max(candidates, key=lambda tags: len(set(tags)), default=[None] * len(branches))


def _discriminator(solver: ShapeSolver, shapes: Sequence[Shape], name: str) -> Tag:
    values: list[Shape] = []
    for shape in shapes:
        if not isinstance(shape, ObjectShape) or name not in shape.required:
            return None
        found = solver.peek(value_of(solver, shape, name))
        if found is None:
            return None
        values += found
    return _listed(values)


def _listed(shapes: Sequence[Shape]) -> Tag:
    values: list[Hashable] = []
    for shape in shapes:
        if isinstance(shape, Constants):
            values += shape.values
        elif isinstance(shape, Numbers) and are_points(shape):
            values += (point.low for point in shape.sets)
        else:
            return None
    return frozenset(values)
