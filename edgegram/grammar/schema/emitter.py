"""Writes shapes as grammar rules, one for each distinct value."""

from __future__ import annotations

import json
from collections.abc import Sequence as Series

from edgegram.errors import GrammarError
from edgegram.grammar import dfa
from edgegram.grammar.ir import (
    ANY_TEXT,
    EMPTY,
    ROOT,
    Chars,
    Choice,
    Expr,
    Graph,
    JsonString,
    Literal,
    Member,
    Members,
    Ref,
    Repeat,
    Sequence,
    Tail,
)
from edgegram.grammar.lengths import bounded_text
from edgegram.grammar.number_syntax import number_expr
from edgegram.grammar.schema.arrays import ItemGraph
from edgegram.grammar.schema.emptiness import Emptiness
from edgegram.grammar.schema.formula import unlink
from edgegram.grammar.schema.keywords import DRAFT_4_INTEGER, INTEGER
from edgegram.grammar.schema.limits import MAX_ALTERNATIVES
from edgegram.grammar.schema.narrowing import Narrowing
from edgegram.grammar.schema.nodes import ANYTHING, Node
from edgegram.grammar.schema.objects import ObjectPlan, Option
from edgegram.grammar.schema.scalars import are_points
from edgegram.grammar.schema.shapes import (
    STRING,
    UNCONSTRAINED,
    ArrayShape,
    Constants,
    Numbers,
    ObjectShape,
    Shape,
    Strings,
)
from edgegram.grammar.schema.solver import Solver

_SPACE = Repeat(Chars(((0x09, 0x0A), (0x0D, 0x0D), (0x20, 0x20))))
_TYPE_NAMES = ("null", "boolean", "number", "string", "array", "object")
_COMMON_NAMES: dict[Shape, str] = {
    **dict(zip(UNCONSTRAINED, _TYPE_NAMES, strict=True)),
    INTEGER: "integer",
    DRAFT_4_INTEGER: "integer",
}


class Emitter:
    """In the wide form white space follows each token but the last, so it is never ambiguous."""

    def __init__(self, solver: Solver, emptiness: Emptiness, narrow: bool, spaced: bool) -> None:
        self._solver = solver
        self._emptiness = emptiness
        self._narrowing = Narrowing(solver) if narrow else None
        self._narrow = narrow
        self._rules: dict[str, Expr] = {ROOT: EMPTY}
        self._name_counts: dict[str, int] = {}
        self._values: dict[Node, Ref] = {}
        self._refs: dict[tuple[Shape, ...], Ref] = {}
        self._tails: dict[tuple[Option, ...], tuple[Tail, ...]] = {}
        self._unwritten: list[tuple[str, Shape, str]] = []
        self._space: tuple[Expr, ...] = ()
        if not narrow:  # One rule, so that its masks are worked out once.
            self._rules["space"], self._space = _SPACE, (Ref("space"),)
        gap = " " if narrow and spaced else ""
        self._comma = self._token("," + gap)
        self._colon = (*self._space, Literal(":" + gap), *self._space)

    def emit(self, root: Node) -> dict[str, Expr]:
        shapes = self._live_shapes(root)
        if self._narrowing:
            shapes = self._narrowing.root(shapes)
        self._rules[ROOT] = Sequence((*self._space, self._union(shapes, "#"), *self._space))
        for name, shape, pointer in self._unwritten:  # grows as it is read
            self._rules[name] = self._expression(shape, pointer)
        return self._rules

    def _token(self, text: str) -> Expr:
        return Sequence((Literal(text), *self._space)) if self._space else Literal(text)

    def _live_shapes(self, node: Node) -> list[Shape]:
        has_value = self._emptiness.has_value
        return [shape for shape in self._solver.shapes(node) if has_value(shape, node.pointer)]

    def _value(self, node: Node) -> Ref:
        if node not in self._values:
            pointer = "value" if unlink(node) is ANYTHING else node.pointer
            self._values[node] = self._union(self._live_shapes(node), pointer)
        return self._values[node]

    def _union(self, shapes: Series[Shape], pointer: str) -> Ref:
        key = tuple(shapes)
        ref = self._refs.get(key)
        if ref is None:
            if len(shapes) == 1:
                ref = self._new_rule(_COMMON_NAMES.get(shapes[0], pointer))
                self._unwritten.append((ref.name, shapes[0], pointer))
            else:
                ref = self._new_rule(pointer)
                options = tuple(self._union((shape,), pointer) for shape in shapes)
                self._rules[ref.name] = Choice(options)
            self._refs[key] = ref
        return ref

    def _new_rule(self, name: str) -> Ref:
        unique = name
        while unique in self._rules:
            self._name_counts[name] = self._name_counts.get(name, 1) + 1
            unique = f"{name} ({self._name_counts[name]})"
        self._rules[unique] = EMPTY
        return Ref(unique)

    def _expression(self, shape: Shape, pointer: str) -> Expr:
        if isinstance(shape, ObjectShape):
            if self._narrowing:
                shape = self._narrowing.object(shape, pointer)
            return _choice([*map(self._object, self._emptiness.object_plans(shape, pointer))])
        if isinstance(shape, ArrayShape):
            return self._array(shape, pointer)
        if isinstance(shape, Constants):
            if shape.kind == STRING:
                return JsonString(shape.values, canonical=self._narrow)
            return _choice([Literal(json.dumps(value)) for value in shape.values])
        try:
            return self._scalar(shape)
        except GrammarError as error:
            self._solver.gaps.leave_for(pointer, error)
            return self._union((UNCONSTRAINED[shape.kind],), pointer)

    def _scalar(self, shape: Numbers | Strings) -> Expr:
        if isinstance(shape, Numbers):
            return self._numbers(shape)
        if self._narrowing:
            shape = self._narrowing.strings(shape)
        text = shape.text
        canonical = self._narrow and text.dfa is not ANY_TEXT
        if not shape.excluded:
            return JsonString(others=text, canonical=canonical)
        left = dfa.difference(text.dfa, dfa.from_literals(shape.excluded))
        others = bounded_text(left, text.min_length, text.max_length)
        return JsonString(others=others, canonical=canonical)

    def _numbers(self, shape: Numbers) -> Expr:
        if shape in _COMMON_NAMES:
            return number_expr(shape.sets, self._narrow)
        if len(shape.sets) > MAX_ALTERNATIVES and not are_points(shape):
            raise GrammarError(f"its numbers fall into more than {MAX_ALTERNATIVES} ranges")
        self._solver.gaps.count_states(0)
        expression = number_expr(shape.sets, self._narrow)
        self._solver.gaps.count_states(_states(expression))
        return expression

    def _object(self, plan: ObjectPlan, is_array: bool = False) -> Members:
        """With `is_array`, the keys are an array's unique strings."""
        shape = plan.shape
        tails = self._no_values if is_array else self._member_values
        required = set(shape.required)
        return Members(
            opening=self._token("[" if is_array else "{"),
            separator=self._comma,
            closing=Literal("]" if is_array else "}"),
            declared=tuple(
                Member(name, tails(options), name in required)
                for name, options in plan.declared.items()
                if options or plan.others
            ),
            others=plan.others,
            other_tails=tuple(map(tails, plan.other_options)),
            min_count=shape.least,
            max_count=shape.most,
            needs=(1 << len(shape.needs)) - 1,
            ordered=self._narrow and not is_array,
            canonical=self._narrow,
            has_values=not is_array,
        )

    def _member_values(self, options: list[Option]) -> tuple[Tail, ...]:
        key = tuple(options)
        if key not in self._tails:
            self._tails[key] = tuple(
                Tail(Sequence((*self._colon, self._value(value), *self._space)), meets)
                for value, meets in options
            )
        return self._tails[key]

    def _no_values(self, options: list[Option]) -> tuple[Tail, ...]:
        return tuple(Tail(Sequence(self._space), option.meets) for option in options)

    def _array(self, shape: ArrayShape, pointer: str) -> Expr:
        plan = self._emptiness.array_plan(shape, pointer)
        if isinstance(plan, list):
            return _choice([self._object(each, is_array=True) for each in plan])
        items = self._item_graph(plan) if isinstance(plan, ItemGraph) else self._plain_items(plan)
        return Sequence((self._token("["), items, Literal("]")))

    def _item(self, node: Node, is_first: bool) -> Expr:
        parts = (self._value(node), *self._space)
        return Sequence(parts if is_first else (self._comma, *parts))

    def _item_graph(self, graph: ItemGraph) -> Graph:
        steps = dict.fromkeys((item, source == 0) for source, item, _ in graph.edges)
        items = {step: self._item(*step) for step in steps}
        edges = tuple((source, items[item, source == 0], to) for source, item, to in graph.edges)
        return Graph(edges, frozenset(graph.accepting))

    def _plain_items(self, shape: ArrayShape) -> Expr:
        most = self._emptiness.arrays.longest(shape)
        if most == 0:
            return EMPTY
        # The first item has no comma, so it stands apart even when it is like the rest.
        length = max(len(shape.prefix), 1)
        items = [self._item(shape.item(index), index == 0) for index in range(length)[:most]]
        if most is None or most > length:
            left = None if most is None else most - length
            rest = Repeat(self._item(shape.rest, False), max(shape.least - length, 0), left)
            items[-1] = Sequence((items[-1], rest))
        if shape.least >= len(items):
            return Sequence(tuple(items))
        if len(items) == 1:
            return Repeat(items[0], 0, 1)
        edges = tuple((index, item, index + 1) for index, item in enumerate(items))
        return Graph(edges, frozenset(range(shape.least, len(items) + 1)))


def _states(expression: Expr) -> int:
    """About how many states the graphs in a number's expression have."""
    if isinstance(expression, Graph):
        return len(expression.edges) // 4
    if isinstance(expression, Choice):
        return sum(map(_states, expression.options))
    return sum(map(_states, expression.parts)) if isinstance(expression, Sequence) else 0


def _choice(options: list[Expr]) -> Expr:
    return options[0] if len(options) == 1 else Choice(tuple(options))
