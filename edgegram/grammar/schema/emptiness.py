"""Decides exactly which formulas have a value, so that no mask leads into a dead end."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from edgegram.errors import GrammarError
from edgegram.grammar.schema.arrays import ArrayPlanner, ItemGraph
from edgegram.grammar.schema.nodes import Node
from edgegram.grammar.schema.objects import ObjectPlan, ObjectPlanner
from edgegram.grammar.schema.shapes import ARRAY, ArrayShape, ObjectShape, Shape
from edgegram.grammar.schema.solver import Solver

ArrayPlan = ArrayShape | ItemGraph | list[ObjectPlan]
"""A plain shape, a graph, or unique strings as keys."""


class Emptiness:
    """A least fixpoint: values are finite, so a shape cannot owe its value to itself.

    Objects are judged as `view` shows them. Whatever no plan can enforce is left to `Gaps`.
    """

    def __init__(
        self, solver: Solver, view: Callable[[ObjectShape], ObjectShape] | None = None
    ) -> None:
        self._solver = solver
        self._view = view
        self._objects = ObjectPlanner(solver, self.possible)
        self.arrays = ArrayPlanner(solver, self.possible)
        self._settled: dict[Shape, bool] = {}
        self._unproven: set[Shape] | None = None  # taken as empty during this round
        self._doubted: set[Shape] = set()  # those of them that another answer relied on

    def possible(self, node: Node) -> bool:
        shapes = self._solver.shapes(node)
        if shapes and shapes[0].kind < ARRAY:
            return True
        return any(self.has_value(shape, node.pointer) for shape in shapes)

    def has_value(self, shape: Shape, pointer: str) -> bool:
        if not isinstance(shape, ArrayShape | ObjectShape):
            return True
        if shape in self._settled:
            return self._settled[shape]
        if self._unproven is not None:
            return self._try(shape, pointer, self._unproven)
        while shape not in self._settled:
            unproven = self._unproven = set()
            self._doubted.clear()
            try:
                self._try(shape, pointer, unproven)
            finally:
                self._unproven = None
            if self._doubted <= unproven:  # every assumption of this round held
                self._settled.update(dict.fromkeys(unproven, False))
        return self._settled[shape]

    def _try(self, shape: ArrayShape | ObjectShape, pointer: str, unproven: set[Shape]) -> bool:
        if shape in unproven:
            self._doubted.add(shape)
            return False
        unproven.add(shape)
        if isinstance(shape, ArrayShape):
            found = self._array_has_value(shape, pointer)
        else:
            found = self._object_has_value(self._view(shape) if self._view else shape, pointer)
        if found:
            unproven.remove(shape)
            self._settled[shape] = True
        return found

    def _object_has_value(self, shape: ObjectShape, pointer: str) -> bool:
        if shape.needs or shape.least > len(shape.required):
            return bool(self.object_plans(shape, pointer))
        return self._objects.required_fit(shape)

    def _array_has_value(self, shape: ArrayShape, pointer: str) -> bool:
        if not self.arrays.items_fit(shape):
            return False
        if not shape.counts and not shape.repeats and (shape.least < 2 or not shape.unique):
            return True
        plan = self.array_plan(shape, pointer)
        return bool(plan.accepting if isinstance(plan, ItemGraph) else plan)

    def object_plans(self, shape: ObjectShape, pointer: str) -> list[ObjectPlan]:
        try:
            return list(self._objects.plans(shape))
        except GrammarError as error:
            self._solver.gaps.leave_for(pointer, error)
        looser = replace(shape, needs=()) if shape.needs else replace(shape, rules=())
        return self.object_plans(self._solver.formulas.intern(looser), pointer)

    def array_plan(self, shape: ArrayShape, pointer: str) -> ArrayPlan:
        if self.arrays.is_plain(shape):
            return shape
        culprit = shape.unique or shape.repeats
        if keys := self.arrays.as_keys(shape):
            return self.object_plans(keys, culprit or pointer)
        try:
            return self.arrays.graph(shape)
        except GrammarError as error:
            self._solver.gaps.leave_for(culprit or pointer, error)
        looser = replace(shape, unique=None, repeats=None) if culprit else replace(shape, counts=())
        return self.array_plan(looser, pointer)
