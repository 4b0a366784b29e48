"""The connectives of a formula. Shapes hold these, and atoms hold shapes."""

from dataclasses import dataclass


@dataclass(slots=True, eq=False)
class Node:
    pointer: str  # where the schema first says this


@dataclass(slots=True, eq=False)
class Compound(Node):
    parts: tuple[Node, ...]


class AllOf(Compound):
    __slots__ = ()


class AnyOf(Compound):
    __slots__ = ()


class OneOf(Compound):
    __slots__ = ()


@dataclass(slots=True, eq=False)
class Not(Node):
    part: Node


@dataclass(slots=True, eq=False)
class Link(Node):
    """A reference. Every `target` is set before solving starts."""

    target: Node | None = None


ANYTHING = AllOf("#", ())
NO_VALUE = AnyOf("#", ())
