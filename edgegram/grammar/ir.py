"""The form that every front end compiles to: named rules over a few kinds of expression.

Matching starts at the rule named `ROOT`. Rules may be left-recursive, ambiguous or nullable, and
parts that match nothing are removed later, except where a class below asks for more.
A schema's rules are named after the JSON pointers of their values.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

ROOT = "root"
MAX_CODE_POINT = 0x10FFFF
REJECT = -1

Ranges: TypeAlias = tuple[tuple[int, int], ...]
"""Inclusive, sorted and disjoint."""


@dataclass(frozen=True, slots=True)
class Literal:
    text: str


@dataclass(frozen=True, slots=True)
class Chars:
    """One code point. Surrogates in `ranges` are ignored: UTF-8 cannot spell them."""

    ranges: Ranges


@dataclass(frozen=True, slots=True)
class Tokens:
    """One whole token: the one spelt `text`, or one with an id in `ids`; or any other."""

    ids: Ranges = ()
    text: str | None = None
    negated: bool = False


@dataclass(frozen=True, slots=True)
class Ref:
    name: str


@dataclass(frozen=True, slots=True)
class Sequence:
    parts: tuple[Expr, ...]


@dataclass(frozen=True, slots=True)
class Choice:
    options: tuple[Expr, ...]


@dataclass(frozen=True, slots=True)
class Repeat:
    """Large bounds cost nothing: they become a counter."""

    body: Expr
    least: int = 0
    most: int | None = None


@dataclass(frozen=True, slots=True, eq=False)
class Graph:
    """Any path of (source, expression, target) edges from node 0 to an accepting node."""

    edges: tuple[tuple[int, Expr, int], ...]
    accepting: frozenset[int]


@dataclass(frozen=True, slots=True, eq=False)
class CharDfa:
    """A deterministic automaton over code points that starts in state 0.

    `edges[state]` holds sorted, disjoint (first, last, target) ranges without surrogates.
    `labels[state]` is `REJECT`, or a number from 0 where the text may end.
    Every state can reach an end, unless the language is empty: then there is one, with no edges.
    """

    edges: tuple[tuple[tuple[int, int, int], ...], ...]
    labels: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Text:
    """The texts that `dfa` accepts and whose length in code points is within bounds. Not empty."""

    dfa: CharDfa
    min_length: int = 0
    max_length: int | None = None


@dataclass(frozen=True, slots=True)
class JsonString:
    """A JSON string, quotes included, whose value is one of `literals` or is in `others`.

    Any escapes may spell it, unless it is `canonical`: then it is spelt as by
    `json.dumps(ensure_ascii=False)`, so that a known value is forced text.
    """

    literals: tuple[str, ...] = ()
    others: Text | None = None
    canonical: bool = False


@dataclass(frozen=True, slots=True)
class Tail:
    """What may follow a key, and the bits of `Members.needs` that it meets. Never unmatchable."""

    body: Expr
    meets: int = 0


@dataclass(frozen=True, slots=True)
class Member:
    """A declared key. One without tails is forbidden."""

    name: str
    tails: tuple[Tail, ...]
    required: bool = False


@dataclass(frozen=True, slots=True, eq=False)
class Members:
    """`opening (key tail (separator key tail)*)? closing`, where no JSON string `key` repeats.

    This is an object, or, with tails that hold no value, an array of unique strings.
    A key that is not declared must be in `others`, and its label there indexes `other_tails`.
    `ordered` keeps declared keys in the order given, ahead of all others.

    The front end rules out dead ends that counting cannot see:
    - at least one text matches;
    - `others` holds no declared name, unless each of its prefixes has endless completions;
    - with `needs` (up to 30 bits, all to be met before the close) there is no `max_count`,
      and each bit is met by a tail of a label that has endlessly many keys.
    """

    opening: Expr
    separator: Expr
    closing: Expr
    declared: tuple[Member, ...] = ()
    others: Text | None = None
    other_tails: tuple[tuple[Tail, ...], ...] = ()
    min_count: int = 0
    max_count: int | None = None
    needs: int = 0
    ordered: bool = False
    canonical: bool = False
    has_values: bool = True


Expr: TypeAlias = (
    Literal | Chars | Tokens | Ref | Sequence | Choice | Repeat | Graph | JsonString | Members
)
Rules: TypeAlias = Mapping[str, Expr]

EMPTY = Sequence(())
NOTHING = Choice(())
ANY_TEXT = CharDfa(edges=(((0, 0xD7FF, 0), (0xE000, MAX_CODE_POINT, 0)),), labels=(0,))
