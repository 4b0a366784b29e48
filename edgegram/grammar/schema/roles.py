"""What the reader and the solver offer to the modules that do parts of their work."""

from collections.abc import Iterator, Sequence, Set
from typing import Protocol

from edgegram.errors import GrammarError
from edgegram.grammar.schema.formula import Formulas
from edgegram.grammar.schema.limits import (
    Gaps,
)
from edgegram.grammar.schema.nodes import Node
from edgegram.grammar.schema.notes import Notes
from edgegram.grammar.schema.references import Place
from edgegram.grammar.schema.shapes import ObjectShape, Shape, Strings


class SchemaReader(Protocol):
    formulas: Formulas
    gaps: Gaps
    notes: Notes

    def read(self, place: Place) -> Node: ...

    def keywords(self, place: Place) -> Set[str]: ...

    def child(self, place: Place, keyword: str) -> Place: ...

    def branches(self, place: Place, keyword: str) -> list[Place]: ...

    def named(self, place: Place, keyword: str) -> Iterator[tuple[str, Place]]: ...

    def follow(self, place: Place, keyword: str) -> Place: ...

    def leave_pattern(self, pattern: str, pointer: str, error: GrammarError) -> None: ...

    def matching(self, pattern: str) -> Strings | None: ...

    def keys_matching(self, pattern: str, pointer: str) -> Node: ...

    def objects(self, shape: ObjectShape, pointer: str) -> Node: ...


class ShapeSolver(Protocol):
    formulas: Formulas
    work: int

    def surely_empty(self, node: Node) -> bool: ...

    def implies(self, first: Node, second: Node) -> bool: ...

    def peek(self, node: Node) -> Sequence[Shape] | None: ...

    def admits(self, node: Node, text: str) -> bool: ...

    def spend(self, work: int) -> None: ...
