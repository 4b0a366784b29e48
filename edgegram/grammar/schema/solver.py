"""Turns a formula into a union of shapes.

Everything is `restrict(shape, node)`: the part of one shape that satisfies a node. What is known
already thus prunes each branch as it is opened, and negation is pushed down to the atoms.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import Any

from edgegram.errors import GrammarError
from edgegram.grammar.schema import containers, scalars
from edgegram.grammar.schema.formula import UNKNOWN, Atom, Formulas, all_conjuncts, unlink
from edgegram.grammar.schema.limits import MAX_ALTERNATIVES, MAX_SUBSCHEMAS, MAX_WORK, Gaps, Refusal
from edgegram.grammar.schema.nodes import (
    ANYTHING,
    NO_VALUE,
    AllOf,
    AnyOf,
    Compound,
    Node,
    Not,
    OneOf,
)
from edgegram.grammar.schema.shapes import (
    ANY_OBJECT,
    ARRAY,
    STRING,
    UNCONSTRAINED,
    ArrayShape,
    Constants,
    Numbers,
    ObjectShape,
    Shape,
    Strings,
)
from edgegram.grammar.schema.tags import branch_tags

Shapes = Sequence[Shape]

_ALLOWANCE = 2000
_LOOKAHEAD = 8  # levels of properties that pruning looks into


class Solver:
    def __init__(self, formulas: Formulas, gaps: Gaps) -> None:
        self.formulas = formulas
        self.gaps = gaps
        self.work = 0
        self._extra_work = 0
        self._shapes: dict[Node, Shapes] = {ANYTHING: UNCONSTRAINED, NO_VALUE: ()}
        self._restricted: dict[tuple[Shape, Node], Shapes] = {}
        self._complements: dict[Shape, Shapes] = {}
        self._implications: dict[tuple[Node, Node], bool] = {}
        self._looking_at: set[Node] = set()
        formulas.intern(ANY_OBJECT)

    def shapes(self, node: Node) -> Shapes:
        found = self._shapes.get(node)
        if found is None:
            if len(self._shapes) > MAX_SUBSCHEMAS:
                raise Refusal(f"{node.pointer} merges into more than {MAX_SUBSCHEMAS:,} subschemas")
            if self.gaps.lenient and self.work > MAX_WORK - _ALLOWANCE and not self._looking_at:
                self._allow_a_little_more()
            target = unlink(node)
            if type(target) is Atom:
                found = [shape for shape in target.shapes if shape is not None]
            else:
                found = [part for whole in UNCONSTRAINED for part in self.restrict(whole, target)]
            found = self._shapes.setdefault(node, found)
        return found

    def _allow_a_little_more(self) -> None:
        """So that one value's runaway logic does not cost the others their simple unions."""
        self._extra_work += min(self.work, MAX_WORK) - (MAX_WORK - _ALLOWANCE)
        if self._extra_work < MAX_WORK:
            self.work = MAX_WORK - _ALLOWANCE

    def surely_empty(self, node: Node) -> bool:
        """For pruning: False means only that it is not obvious. `Emptiness` has the last word."""
        shapes = self.peek(node)
        return shapes is not None and not shapes

    def implies(self, first: Node, second: Node) -> bool:
        """For pruning too: False means only that it is not obvious."""
        if first is second or second is ANYTHING or first is NO_VALUE:
            return True
        if (first, second) not in self._implications:
            follows = all_conjuncts([second]).keys() <= all_conjuncts([first]).keys()
            if not follows and (shapes := self.peek(first)) is not None:
                follows = all(
                    isinstance(shape, Constants) and [*self.restrict(shape, second)] == [shape]
                    for shape in shapes
                )
            self._implications[first, second] = follows
        return self._implications[first, second]

    def peek(self, node: Node) -> Shapes | None:
        """The shapes of `node`, unless finding them could recurse without end."""
        if node in self._shapes:
            return self._shapes[node]
        if node in self._looking_at or len(self._looking_at) >= _LOOKAHEAD:
            return None
        self._looking_at.add(node)
        try:
            return self.shapes(node)
        finally:
            self._looking_at.remove(node)

    def admits(self, node: Node, text: str) -> bool:
        return node is not NO_VALUE and bool(self.restrict(Constants(STRING, (text,)), node))

    def spend(self, work: int) -> None:
        self.work += work
        if self.work > MAX_WORK:
            raise GrammarError("its logic takes too many steps to work out", "use fewer branches")

    def restrict(self, shape: Shape, node: Node) -> Shapes:
        node = unlink(node)
        if type(node) is Atom:
            other = node.shapes[shape.kind]
            if other is None:
                return ()
            if other is UNCONSTRAINED[shape.kind]:
                return (shape,)
            if shape is UNCONSTRAINED[shape.kind]:
                return (other,)
        elif node is ANYTHING or node is UNKNOWN:
            return (shape,)
        elif node is NO_VALUE:
            return ()
        found = self._restricted.get((shape, node))
        if found is None:
            try:
                found = self._solve(shape, node)
            except GrammarError as error:
                self.gaps.leave_for(node.pointer, error)
                found = (shape,)
            self._restricted[shape, node] = found
        return found

    def _solve(self, shape: Shape, node: Node) -> Shapes:
        if type(node) is Atom:
            self.work += 1
            other = node.shapes[shape.kind]
            return self._intersect(shape, other) if other else ()
        if type(node) is AllOf:
            return self._all([shape], node.parts)
        self.spend(1)
        if type(node) is AnyOf:
            return self._any(shape, node.parts)
        if type(node) is OneOf:
            return self._exactly_one(shape, node.parts)
        assert type(node) is Not
        return self._fail(shape, unlink(node.part))

    def _all(self, shapes: Shapes, nodes: Iterable[Node]) -> Shapes:
        # Atoms go first: they prune branches, and open none.
        for part in sorted(all_conjuncts(nodes), key=lambda part: type(part) is not Atom):
            if len(shapes) == 1:
                shapes = self.restrict(shapes[0], part)
                continue
            pieces: list[Shape] = []
            for shape in shapes:
                pieces += self.restrict(shape, part)
            try:
                shapes = self.unite(pieces)
            except GrammarError as error:
                self.gaps.leave_for(part.pointer, error)
        return shapes

    def _any(self, shape: Shape, nodes: Iterable[Node]) -> Shapes:
        pieces = [piece for node in nodes for piece in self.restrict(shape, node)]
        # A union as the schema wrote it seldom has spare branches. Products of unions do.
        return self.unite(pieces, prune=shape is not UNCONSTRAINED[shape.kind])

    def _exactly_one(self, shape: Shape, nodes: Sequence[Node]) -> Shapes:
        passing = [(node, found) for node in nodes if (found := self.restrict(shape, node))]
        self.spend(len(passing) ** 2 // 64)
        values = branch_tags(self, [found for _, found in passing])
        negations = [self.formulas.negate(node) for node, _ in passing]
        pieces: list[Shape] = []
        for index, (_, found) in enumerate(passing):
            mine = values[index]
            rivals = [
                negations[other]
                for other, theirs in enumerate(values)
                if other != index and not (mine and theirs and mine.isdisjoint(theirs))
            ]
            for piece in found:
                pieces += self._all([piece], rivals)
        return self.unite(pieces, prune=False)

    def _fail(self, shape: Shape, node: Node) -> Shapes:
        """The part of `shape` that does not satisfy `node`."""
        if node is UNKNOWN or not self.restrict(shape, node):
            return (shape,)
        if type(node) is Not:
            return self.restrict(shape, node.part)
        if type(node) is Atom:
            return self._subtract(shape, node.shapes[shape.kind])
        assert isinstance(node, Compound)
        negations = [self.formulas.negate(part) for part in node.parts]
        if type(node) is AllOf:
            return self._any(shape, negations)
        pieces = list(self._all([shape], negations))
        if type(node) is OneOf:
            for pair in combinations(node.parts, 2):
                self.spend(1)
                pieces += self._all([shape], pair)
        return self.unite(pieces)

    def _subtract(self, shape: Shape, other: Shape | None) -> Shapes:
        assert other is not None
        if other is UNCONSTRAINED[shape.kind] or other == shape:
            return ()
        if isinstance(shape, Constants):
            left = scalars.select(shape, other, inside=False)
            return (left,) if left else ()
        if other not in self._complements:
            self._complements[other] = self._complement(other)
        outside = self._complements[other]
        self.spend(len(outside))
        return self.unite([p for each in outside for p in self._intersect(shape, each)])

    def _complement(self, shape: Shape) -> Shapes:
        if isinstance(shape, ObjectShape):
            return [*map(self.formulas.intern, containers.complement_object(self.formulas, shape))]
        if isinstance(shape, ArrayShape):
            return [*containers.complement_array(self.formulas, shape)]
        if isinstance(shape, Numbers):
            return [*scalars.complement_numbers(shape)]
        return [*scalars.complement_strings(shape)]

    def _intersect(self, first: Any, second: Any) -> Shapes:
        """Both are of one kind."""
        if isinstance(first, ObjectShape):
            return containers.intersect_objects(self, first, second)
        if isinstance(first, ArrayShape):
            return containers.intersect_arrays(self, first, second)
        common: Shape | None
        if isinstance(first, Numbers):
            if len(first.sets) > 1 or len(second.sets) > 1:
                listed = scalars.are_points(first) and scalars.are_points(second)
                self.spend(1 if listed else len(first.sets) * len(second.sets))
            common = scalars.intersect_numbers(first, second)
        elif isinstance(first, Constants):
            common = scalars.select(first, second, inside=True)
        elif isinstance(second, Constants):
            common = scalars.select(second, first, inside=True)
        else:
            assert isinstance(first, Strings)
            common = scalars.intersect_strings(first, second)
            if common:
                self.spend(len(common.text.dfa.edges))
        return (common,) if common else ()

    def unite(self, pieces: Shapes, prune: bool = True) -> Shapes:
        """The union of `pieces`. To `prune` is to drop arrays and objects that others include."""
        if len(pieces) < 2:
            return pieces
        kept = list(dict.fromkeys(pieces))
        if kept[0].kind < ARRAY:
            kept = scalars.unite_scalars(kept)
        elif prune and len(kept) <= 2 * MAX_ALTERNATIVES:
            self.spend(len(kept) ** 2 // 16)
            candidates, kept = kept, []
            for piece in candidates:
                if not any(self._includes(other, piece) for other in kept):
                    kept = [other for other in kept if not self._includes(piece, other)]
                    kept.append(piece)
                    if len(kept) > MAX_ALTERNATIVES:
                        break
        if len(kept) > MAX_ALTERNATIVES:
            raise GrammarError(
                f"it makes more than {MAX_ALTERNATIVES} alternatives for one value",
                "tell the branches apart by a required constant",
            )
        return kept

    def _includes(self, wide: Any, narrow: Any) -> bool:
        if isinstance(wide, ArrayShape):
            return containers.array_includes(self, wide, narrow)
        return containers.object_includes(self, wide, narrow)
