"""A schema as a formula over atoms.

Nodes are interned and compared by identity. Only nodes that the reader made are ever negated, so
solving makes nothing but conjunctions of those and their negations: finitely many, even where the
schema is recursive.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeVar

from edgegram.grammar.schema.nodes import (
    ANYTHING,
    NO_VALUE,
    AllOf,
    AnyOf,
    Compound,
    Link,
    Node,
    Not,
    OneOf,
)
from edgegram.grammar.schema.shapes import ObjectShape, Shape


@dataclass(slots=True, eq=False)
class Atom(Node):
    """For each JSON type, the shape that its values must have, or None if it is ruled out."""

    shapes: tuple[Shape | None, ...]


UNKNOWN = Node("#")
"""A constraint that is left out. It allows every value, and so does its negation."""

_Compound = TypeVar("_Compound", bound=Compound)


def unlink(node: Node) -> Node:
    """What `node` leads to. Links on the way are shortened, so a long chain is walked once."""
    end = node
    while type(end) is Link and end.target is not None:
        end = end.target
    while type(node) is Link and node.target is not None:
        node.target, node = end, node.target
    return end


def _conjuncts(node: Node) -> tuple[Node, ...]:
    return node.parts if type(node) is AllOf else (node,)


def all_conjuncts(nodes: Iterable[Node]) -> dict[Node, None]:
    """What `nodes` ask for, in order, with every reference and `allOf` opened."""
    seen: dict[Node, None] = {}
    waiting = [*nodes][::-1]
    while waiting:
        node = unlink(waiting.pop())
        if node not in seen:
            seen[node] = None
            if type(node) is AllOf:
                waiting += reversed(node.parts)
    return {node: None for node in seen if type(node) is not AllOf}


class Formulas:
    """Makes nodes and object shapes, the same one for equal arguments."""

    def __init__(self) -> None:
        self._atoms: dict[tuple[Shape | None, ...], Atom] = {}
        self._compounds: dict[tuple[type, tuple[Node, ...]], Compound] = {}
        self._negations: dict[Node, Node] = {
            ANYTHING: NO_VALUE,
            NO_VALUE: ANYTHING,
            UNKNOWN: UNKNOWN,
        }
        self._objects: dict[object, ObjectShape] = {}

    def atom(self, shapes: tuple[Shape | None, ...], pointer: str) -> Node:
        return self._atoms.setdefault(shapes, Atom(pointer, shapes))

    def intern(self, shape: ObjectShape) -> ObjectShape:
        return self._objects.setdefault(shape.key(), shape)

    def both(self, first: Node, second: Node) -> Node:
        if first is second or second is ANYTHING:
            return first
        return second if first is ANYTHING else self.all_of((first, second))

    def all_of(self, nodes: Iterable[Node], pointer: str | None = None) -> Node:
        parts = {part: None for node in nodes for part in _conjuncts(unlink(node))}
        if NO_VALUE in parts:
            return NO_VALUE
        return self._compound(AllOf, tuple(parts), pointer) if parts else ANYTHING

    def any_of(self, nodes: Iterable[Node], pointer: str | None = None) -> Node:
        parts = {node: None for node in nodes if node is not NO_VALUE}
        if ANYTHING in parts:
            return ANYTHING
        return self._compound(AnyOf, tuple(parts), pointer) if parts else NO_VALUE

    def one_of(self, nodes: Iterable[Node], pointer: str) -> Node:
        parts = tuple(node for node in nodes if node is not NO_VALUE)
        return self._compound(OneOf, parts, pointer) if parts else NO_VALUE

    def negate(self, node: Node, pointer: str | None = None) -> Node:
        node = unlink(node)
        negation = self._negations.get(node)
        if negation is None:
            negation = self._negations[node] = Not(pointer or node.pointer, node)
            self._negations[negation] = node
        return negation

    def _compound(
        self, kind: type[_Compound], parts: tuple[Node, ...], pointer: str | None
    ) -> Node:
        if len(parts) == 1:
            return parts[0]
        return self._compounds.setdefault((kind, parts), kind(pointer or parts[0].pointer, parts))
