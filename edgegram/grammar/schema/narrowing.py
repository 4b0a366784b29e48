"""What generation leaves out of the language, without ever leaving nothing."""

from dataclasses import replace

from edgegram.errors import GrammarError
from edgegram.grammar.formats import generated_format
from edgegram.grammar.schema.containers import value_of
from edgegram.grammar.schema.emptiness import Emptiness
from edgegram.grammar.schema.nodes import ANYTHING, NO_VALUE
from edgegram.grammar.schema.scalars import intersect_strings
from edgegram.grammar.schema.shapes import (
    ARRAY,
    CLOSED,
    OBJECT,
    UNCONSTRAINED,
    KeyRule,
    ObjectShape,
    Shape,
    Strings,
)
from edgegram.grammar.schema.solver import Solver


class Narrowing:
    def __init__(self, solver: Solver) -> None:
        self._solver = solver
        # An object that needs more than its required keys may be closed only if it has a value
        # when all such objects are: it could otherwise be left to hold itself for ever.
        self._all_closed = Emptiness(solver, self._closed)

    def object(self, shape: ObjectShape, pointer: str) -> ObjectShape:
        needs_more = shape.needs or shape.least > len(shape.required)
        if needs_more and not self._all_closed.has_value(shape, pointer):
            return shape
        return self._closed(shape)

    def _closed(self, shape: ObjectShape) -> ObjectShape:
        """`shape` without the undeclared keys that the schema does not ask for."""
        if CLOSED in shape.rules or ANYTHING in shape.invited:
            return shape
        names = [*shape.properties, *shape.required]
        values = {name: value_of(self._solver, shape, name) for name in names}
        values.update(dict.fromkeys(shape.incidental.difference(shape.required), NO_VALUE))
        if all(value is NO_VALUE for value in values.values()):
            return shape
        formulas = self._solver.formulas
        closure = KeyRule(formulas.any_of(shape.invited), NO_VALUE)
        closed = replace(
            shape,
            properties=values,
            rules=(*shape.rules, closure) if shape.invited else (CLOSED,),
        )
        return formulas.intern(closed)

    def strings(self, shape: Strings) -> Strings:
        for name in shape.formats:
            text = generated_format(name)
            try:
                shape = (text and intersect_strings(shape, Strings(text))) or shape
            except GrammarError:
                continue  # too large a product; the whole format is just as valid
        return shape

    def root(self, shapes: list[Shape]) -> list[Shape]:
        """A schema that describes an object or array but omits `type` still means one."""
        described = [shape for shape in shapes if shape != UNCONSTRAINED[shape.kind]]
        kinds = {shape.kind for shape in described}
        others_are_free = len(shapes) - len(described) == len(UNCONSTRAINED) - 1
        return described if others_are_free and kinds in ({ARRAY}, {OBJECT}) else shapes
