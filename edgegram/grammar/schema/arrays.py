"""Works out how to enforce `contains` and `uniqueItems`: by a graph, or as a set of keys."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import product
from typing import Any, NamedTuple

from edgegram.errors import GrammarError
from edgegram.grammar.schema.constants import listed
from edgegram.grammar.schema.finite import finite_values
from edgegram.grammar.schema.limits import MAX_ARRAY_STEPS
from edgegram.grammar.schema.nodes import ANYTHING, NO_VALUE, Node
from edgegram.grammar.schema.shapes import STRING, ArrayShape, KeyRule, Need, ObjectShape, lower
from edgegram.grammar.schema.solver import Solver


class ItemGraph(NamedTuple):
    """Paths of (source, item, target) from node 0, which nothing leads back to."""

    edges: list[tuple[int, Node, int]]
    accepting: list[int]


class _State(NamedTuple):
    length: int  # stops growing once no bound or prefix depends on it
    tallies: tuple[int, ...]
    used: frozenset[int] = frozenset()
    repeated: bool = False


class ArrayPlanner:
    def __init__(self, solver: Solver, possible: Callable[[Node], bool]) -> None:
        self._solver = solver
        self._possible = possible

    def longest(self, shape: ArrayShape) -> int | None:
        """The most items that there can be."""
        for index, item in enumerate((*shape.prefix, shape.rest)[: shape.most]):
            if not self._possible(item):
                return index
        return shape.most

    def is_plain(self, shape: ArrayShape) -> bool:
        """Whether each item is free of the others."""
        if shape.counts or shape.repeats:
            return False
        return not shape.unique or self.longest(shape) in (0, 1)

    def items_fit(self, shape: ArrayShape) -> bool:
        fits = lower(shape.least, shape.most) == shape.least
        return fits and all(map(self._possible, (*shape.prefix, shape.rest)[: shape.least]))

    def as_keys(self, shape: ArrayShape) -> ObjectShape | None:
        """Unique strings are like the keys of an object, which the matcher keeps from repeating."""
        if not shape.unique or shape.prefix:
            return None
        if any(count.start or count.least != 1 or count.most is not None for count in shape.counts):
            return None
        if any(item.kind != STRING for item in self._solver.shapes(shape.rest)):
            return None
        keys = ObjectShape(
            rules=(KeyRule(shape.rest, NO_VALUE),),
            needs=tuple(Need(count.item, ANYTHING) for count in shape.counts),
            least=shape.least,
            most=shape.most,
        )
        return self._solver.formulas.intern(keys)

    def graph(self, shape: ArrayShape) -> ItemGraph:
        self._solver.gaps.count_states(0)
        values = self._distinct_values(shape)
        starts = (count.start for count in shape.counts)
        horizon = max(1, len(shape.prefix), shape.least, shape.most or 0, *starts)
        states = [_State(0, (0,) * len(shape.counts))]
        numbers = {states[0]: 0}
        graph = ItemGraph([], [])
        for source, state in enumerate(states):
            counted = all(
                n >= count.least for n, count in zip(state.tallies, shape.counts, strict=True)
            )
            if counted and state.length >= shape.least and (state.repeated or not shape.repeats):
                graph.accepting.append(source)
            if state.length == shape.most:
                continue
            for item, after in self._steps(shape, state, values):
                after = after._replace(length=min(state.length + 1, horizon))
                if after not in numbers:
                    numbers[after] = len(states)
                    states.append(after)
                graph.edges.append((source, item, numbers[after]))
            if len(graph.edges) > MAX_ARRAY_STEPS:
                raise GrammarError(
                    f"`contains` or `uniqueItems` takes more than {MAX_ARRAY_STEPS:,} steps here",
                    "allow fewer values, or lower maxItems",
                )
        self._solver.gaps.count_states(len(graph.edges) // 2)
        return graph

    def _distinct_values(self, shape: ArrayShape) -> list[Node] | None:
        """Every value that an item may have, or None if repeats do not matter."""
        pointer = shape.unique or shape.repeats
        if not pointer or self.longest(shape) in (0, 1):
            return None
        formulas = self._solver.formulas
        values: dict[Any, Node] = {}
        for item in (*shape.prefix, shape.rest)[: self.longest(shape)]:
            found = finite_values(self._solver, item)
            if found is None:
                raise GrammarError(
                    "the items have too many possible values",
                    "make the items strings or give them an enum",
                )
            for identity, value in found.items():
                values.setdefault(identity, listed(formulas, [value], pointer))
        return list(values.values())

    def _steps(
        self, shape: ArrayShape, state: _State, values: list[Node] | None
    ) -> Iterator[tuple[Node, _State]]:
        formulas = self._solver.formulas
        picks: list[tuple[Node, _State]] = [(ANYTHING, state)]
        if values is not None and not state.repeated:
            picks = []
            for index, value in enumerate(values):
                if index not in state.used:
                    picks.append((value, state._replace(used=state.used | {index})))
                elif shape.repeats:
                    picks.append((value, state._replace(used=frozenset(), repeated=True)))
        outcomes = list(self._outcomes(shape, state))
        if 2 ** sum(len(each) > 1 for each in outcomes) > MAX_ARRAY_STEPS:
            raise GrammarError("it has too many `contains` at once")
        for outcome in product(*outcomes):
            counted = formulas.all_of([shape.item(state.length), *(node for node, _ in outcome)])
            tallies = tuple(tally for _, tally in outcome)
            for value, after in picks:
                if self._possible(item := formulas.both(counted, value)):
                    yield item, after._replace(tallies=tallies)
            if len(outcomes) > 1:
                self._solver.spend(len(picks))

    def _outcomes(self, shape: ArrayShape, state: _State) -> Iterator[list[tuple[Node, int]]]:
        """For each count, what the next item may be and the tally after it."""
        for tally, count in zip(state.tallies, shape.counts, strict=True):
            if state.length < count.start or (count.most is None and tally == count.least):
                yield [(ANYTHING, tally)]
            elif count.most is None:  # leaving a match uncounted does no harm
                yield [(count.item, tally + 1), (ANYTHING, tally)]
            else:
                missed = self._solver.formulas.negate(count.item), tally
                yield [(count.item, tally + 1), missed] if tally < count.most else [missed]
