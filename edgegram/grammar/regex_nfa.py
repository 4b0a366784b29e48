"""A pattern as an NFA, with its counted repeats written out."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from edgegram.errors import GrammarError
from edgegram.grammar.ir import Ranges
from edgegram.grammar.regex_syntax import (
    ANYTHING,
    END,
    START,
    Concat,
    Either,
    Look,
    Loop,
    OneOf,
    Pattern,
)

AT_END, MATCHED = 0, 1
"""The two final nodes. After `MATCHED` any text may follow."""
AT_START = -1
"""The lookbehind that holds at the first position."""


def unrolled_size(pattern: Pattern) -> int:
    match pattern:
        case OneOf():
            return 1
        case Concat(children) | Either(children):
            return sum(map(unrolled_size, children)) or 1
        case Loop(body, least, most):
            return unrolled_size(body) * max(least, most or 1)
        case Look(body):
            return unrolled_size(body) + 1


def is_anchored(pattern: Pattern) -> bool:
    match pattern:
        case Concat((first, *_)):
            return is_anchored(first)
        case Either(options):
            return all(map(is_anchored, options))
    return pattern is START


def looks(pattern: Pattern) -> Iterator[Look]:
    match pattern:
        case Concat(children) | Either(children):
            for child in children:
                yield from looks(child)
        case Loop(body):
            yield from looks(body)
        case Look(body):
            yield pattern
            yield from looks(body)


class Read(NamedTuple):
    ranges: Ranges
    following: int


class Ahead(NamedTuple):
    body: int
    positive: bool
    following: int


class Behind(NamedTuple):
    lookbehind: int
    positive: bool
    following: int


class Nfa:
    """A node that is a list leads to each of its members without reading."""

    def __init__(self, pattern: Pattern) -> None:
        self.nodes: list[Read | Ahead | Behind | list[int]] = [
            Read((), AT_END),
            Read(ANYTHING.ranges, MATCHED),
        ]
        self.lookbehinds: dict[Pattern, int] = {}
        self.places = 0
        self.ranks: dict[int, list[tuple[int, int]]] = {}
        """For a node in a copy of a counted body: its place in that loop, and the copy's rank.

        At one place, the node of a higher rank matches all that one of a lower rank does.
        """
        # Copies of a lookahead share one body, so that equal conditions are seen to be equal.
        self.lookaheads: dict[Pattern, int] = {}
        for look in reversed(list(looks(pattern))):
            if look.ahead and look.body not in self.lookaheads:
                self.lookaheads[look.body] = self.add(look.body, MATCHED)

    def add(self, pattern: Pattern, following: int) -> int:
        match pattern:
            case OneOf(ranges):
                return self.node(Read(ranges, following))
            case Concat(parts):
                for part in reversed(parts):
                    following = self.add(part, following)
                return following
            case Either(options):
                return self.node([self.add(option, following) for option in options])
            case Loop():
                return self.add_loop(pattern, following)
            case Look():
                return self.add_look(pattern, following)

    def node(self, node: Read | Ahead | Behind | list[int]) -> int:
        self.nodes.append(node)
        return len(self.nodes) - 1

    def add_loop(self, loop: Loop, following: int) -> int:
        # Once the pattern has matched, further rounds add nothing.
        least, most = loop.least, loop.least if following == MATCHED else loop.most
        entry, optional, needed = following, [], []
        if most is None:
            again = [following]
            entry = self.node(again)
            again.append(self.add(loop.body, entry))
            if least:
                entry, least = again[1], least - 1
        else:
            for _ in range(most - least):
                first = len(self.nodes)
                entry = self.node([self.add(loop.body, entry), following])
                optional.append(range(first, len(self.nodes) - 1))
        for _ in range(least):
            first = len(self.nodes)
            entry = self.add(loop.body, entry)
            needed.append(range(first, len(self.nodes)))
        # More optional rounds ahead is better. So is fewer needed ones, if there is no maximum.
        self.rank(optional)
        if most is None or following == MATCHED:
            self.rank(needed[::-1])
        return entry

    def rank(self, copies: list[range]) -> None:
        # Only a copy that ends the pattern can differ in shape from the rest.
        alike = [copy for copy in copies if len(copy) == len(copies[len(copies) // 2])]
        if len(alike) > 2:
            for rank, copy in enumerate(alike):
                for place, node in enumerate(copy, self.places):
                    self.ranks.setdefault(node, []).append((place, rank))
            self.places += len(alike[0])

    def add_look(self, look: Look, following: int) -> int:
        if look is END and following in (AT_END, MATCHED):
            return AT_END
        if look is START:
            return self.node(Behind(AT_START, True, following))
        if look.ahead:
            return self.node(Ahead(self.lookaheads[look.body], look.positive, following))
        if any(inner.ahead for inner in looks(look.body)):
            hint = "move it after the lookbehind"
            raise GrammarError("a lookbehind cannot hold a lookahead, $ or \\b", hint)
        index = self.lookbehinds.setdefault(look.body, len(self.lookbehinds))
        return self.node(Behind(index, look.positive, following))
