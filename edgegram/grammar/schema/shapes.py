"""Sets of JSON values of one type. Every schema is a union of these.

A scalar shape is never empty. An array or object shape may be, since that depends on the nodes
that it holds, which are solved only when they are needed.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, TypeAlias

from edgegram.grammar.ir import ANY_TEXT, Text
from edgegram.grammar.numbers import ANY_NUMBER, NumberSet
from edgegram.grammar.schema.nodes import ANYTHING, NO_VALUE, Node

NULL, BOOLEAN, NUMBER, STRING, ARRAY, OBJECT = range(6)


@dataclass(frozen=True, slots=True)
class Constants:
    """Null, booleans or strings, listed."""

    kind: int
    values: tuple[Any, ...]


@dataclass(frozen=True, slots=True)
class Numbers:
    kind: ClassVar[int] = NUMBER
    sets: tuple[NumberSet, ...]


@dataclass(frozen=True, slots=True)
class Strings:
    """The strings of `text` but those `excluded`. `formats` names those that `text` obeys."""

    kind: ClassVar[int] = STRING
    text: Text
    excluded: frozenset[str] = frozenset()
    formats: tuple[str, ...] = ()


class Count(NamedTuple):
    """From index `start` on, between `least` and `most` items satisfy `item`."""

    item: Node
    start: int
    least: int
    most: int | None


@dataclass(frozen=True, slots=True)
class ArrayShape:
    """`unique` and `repeats` hold the pointer of the `uniqueItems` that must hold, or must fail."""

    kind: ClassVar[int] = ARRAY
    prefix: tuple[Node, ...] = ()
    rest: Node = ANYTHING
    least: int = 0
    most: int | None = None
    counts: tuple[Count, ...] = ()
    unique: str | None = None
    repeats: str | None = None

    def item(self, index: int) -> Node:
        return self.prefix[index] if index < len(self.prefix) else self.rest


class KeyRule(NamedTuple):
    """Each key outside `properties` satisfies `exempt`, or has a value that satisfies `value`."""

    exempt: Node
    value: Node


class Need(NamedTuple):
    """Some key satisfies `keys` and has a value that satisfies `value`."""

    keys: Node
    value: Node


CLOSED = KeyRule(NO_VALUE, NO_VALUE)


@dataclass(slots=True, eq=False)
class ObjectShape:
    """Compared by identity: pass a new one through `Formulas.intern`, and never change it.

    The last two fields constrain nothing, and guide generation: `invited` holds the undeclared
    keys that the schema asks for, and `incidental` the properties that only a negation mentions.
    """

    kind: ClassVar[int] = OBJECT
    properties: Mapping[str, Node] = field(default_factory=dict)
    required: tuple[str, ...] = ()
    rules: tuple[KeyRule, ...] = ()
    needs: tuple[Need, ...] = ()
    least: int = 0
    most: int | None = None
    invited: tuple[Node, ...] = ()
    incidental: frozenset[str] = frozenset()

    def key(self) -> object:
        constraints = self.rules, self.needs, self.least, self.most, self.invited, self.incidental
        return tuple(self.properties.items()), frozenset(self.required), constraints


Shape: TypeAlias = Constants | Numbers | Strings | ArrayShape | ObjectShape

ANY_STRING = Strings(Text(ANY_TEXT))
ANY_ARRAY = ArrayShape()
ANY_OBJECT = ObjectShape()
UNCONSTRAINED: tuple[Shape, ...] = (
    Constants(NULL, (None,)),
    Constants(BOOLEAN, (True, False)),
    Numbers((ANY_NUMBER,)),
    ANY_STRING,
    ANY_ARRAY,
    ANY_OBJECT,
)
"""All values, indexed by kind."""


def only(shape: Shape) -> tuple[Shape | None, ...]:
    """An atom's shapes that allow `shape` and no other type."""
    return tuple(shape if kind == shape.kind else None for kind in range(len(UNCONSTRAINED)))


def constraining(shape: Shape) -> tuple[Shape | None, ...]:
    """An atom's shapes that ask for `shape` and leave the other types free."""
    return (*UNCONSTRAINED[: shape.kind], shape, *UNCONSTRAINED[shape.kind + 1 :])


def lower(first: int | None, second: int | None) -> int | None:
    """The tighter of two upper bounds."""
    return first if second is None else second if first is None else min(first, second)
