"""The working form of a character DFA, in which a set of characters is one integer.

An `Alphabet` cuts the code points into intervals, and bit i of a mask stands for interval i.
The cost of an operation thus follows the number of edges, not the size of their classes.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import TypeVar

from edgegram.errors import GrammarError
from edgegram.grammar.ir import MAX_CODE_POINT, REJECT, CharDfa, Ranges
from edgegram.grammar.ranges import ANY_CHAR, FIRST_SURROGATE, LAST_SURROGATE

MAX_STATES = 20_000
MAX_RANGES = 1_000_000
"""Over all the edges of one automaton. `\\p{L}` alone has about 650."""

NO_TEXT = CharDfa(edges=((),), labels=(REJECT,))

State = TypeVar("State", bound=Hashable)
Row = dict[int, int]
"""A state's edges: for each target, the mask that leads there. The masks are disjoint."""


class Alphabet:
    def __init__(self, classes: Iterable[Iterable[Sequence[int]]]) -> None:
        """`classes` hold (first, last, ...) ranges. Masks can express any union of those."""
        cuts = {0, FIRST_SURROGATE, LAST_SURROGATE + 1, MAX_CODE_POINT + 1}
        for ranges in classes:
            for span in ranges:
                cuts.add(span[0])
                cuts.add(span[1] + 1)
        self._cuts = sorted(cuts)
        self._index = {cut: index for index, cut in enumerate(self._cuts)}
        self._ranges: dict[int, Ranges] = {}
        self.everything = sum(self._span(first, last) for first, last in ANY_CHAR)

    def mask(self, ranges: Ranges) -> int:
        return sum(self._span(first, last) for first, last in ranges) & self.everything

    def row(self, edges: Iterable[tuple[int, int, int]]) -> Row:
        row: Row = {}
        for first, last, target in edges:
            row[target] = row.get(target, 0) | self._span(first, last)
        return row

    def ranges(self, mask: int) -> Ranges:
        if mask not in self._ranges:
            ends = []
            flips = mask ^ (mask << 1)
            while flips:
                lowest = flips & -flips
                ends.append(self._cuts[lowest.bit_length() - 1])
                flips ^= lowest
            self._ranges[mask] = tuple((ends[i], ends[i + 1] - 1) for i in range(0, len(ends), 2))
        return self._ranges[mask]

    def _span(self, first: int, last: int) -> int:
        return (1 << self._index[last + 1]) - (1 << self._index[first])


def too_large() -> GrammarError:
    return GrammarError(
        f"it needs an automaton past the limit of {MAX_STATES:,} states",
        "use smaller counts, or state a length with minLength and maxLength",
    )


def build_dfa(
    alphabet: Alphabet,
    start: State,
    moves: Callable[[State], Iterable[tuple[int, State]]],
    label: Callable[[State], int],
) -> CharDfa:
    """The minimal DFA of all that `start` reaches. `moves` yields disjoint, non-zero masks."""
    states = [start]
    numbers = {start: 0}
    rows = []
    for state in states:
        row: Row = {}
        for mask, following in moves(state):
            target = numbers.setdefault(following, len(states))
            if target == len(states):
                states.append(following)
            row[target] = row.get(target, 0) | mask
        rows.append(row)
        if len(states) > MAX_STATES:
            raise too_large()
    return minimal_dfa(alphabet, rows, [label(state) for state in states])


def minimal_dfa(alphabet: Alphabet, rows: Sequence[Row], labels: Sequence[int]) -> CharDfa:
    """States are numbered in a fixed order, so equal languages get equal edges and labels."""
    block_of = _equivalent_states(rows, labels)
    if 0 not in block_of:
        return NO_TEXT
    kept = [0]
    numbers = {block_of[0]: 0}
    edges = []
    size = 0
    for state in kept:
        merged: Row = {}
        examples = {}
        for target, mask in rows[state].items():
            block = block_of.get(target)
            if block is not None:
                merged[block] = merged.get(block, 0) | mask
                examples[block] = target
        spans = []
        for block in sorted(merged, key=merged.__getitem__):
            number = numbers.setdefault(block, len(kept))
            if number == len(kept):
                kept.append(examples[block])
            spans += [(first, last, number) for first, last in alphabet.ranges(merged[block])]
        edges.append(tuple(sorted(spans)))
        size += len(spans)
        if size > MAX_RANGES:
            raise GrammarError(
                f"it needs an automaton past the limit of {MAX_RANGES:,} character ranges",
                "repeat large Unicode classes with * or +, and state the length apart",
            )
    return CharDfa(tuple(edges), tuple(labels[state] for state in kept))


def _equivalent_states(rows: Sequence[Row], labels: Sequence[int]) -> Mapping[int, int]:
    """Hopcroft's partition of the states that can reach an end, on all characters at once."""
    incoming: list[list[tuple[int, int]]] = [[] for _ in rows]
    for source, row in enumerate(rows):
        for target, mask in row.items():
            incoming[target].append((source, mask))

    live = [state for state, label in enumerate(labels) if label != REJECT]
    seen = set(live)
    by_label: dict[int, set[int]] = {}
    for state in live:
        by_label.setdefault(labels[state], set()).add(state)
        for source, _ in incoming[state]:
            if source not in seen:
                seen.add(source)
                live.append(source)

    blocks = list(by_label.values())
    block_of = {state: index for index, block in enumerate(blocks) for state in block}
    waiting = list(range(len(blocks)))
    while waiting and len(blocks) < len(live):
        entering: dict[int, int] = {}
        for state in blocks[waiting.pop()]:
            for source, mask in incoming[state]:
                entering[source] = entering.get(source, 0) | mask
        groups: dict[tuple[int, int], set[int]] = {}
        for source, mask in entering.items():
            groups.setdefault((block_of[source], mask), set()).add(source)
        # Only the smaller half of a split is renumbered and queued. A later group of the same
        # block may have moved with it, so each group looks its block up afresh.
        for group in groups.values():
            index = block_of[next(iter(group))]
            block = blocks[index]
            if len(group) == len(block):
                continue
            block -= group
            if len(block) < len(group):
                blocks[index], group = group, block
            for state in group:
                block_of[state] = len(blocks)
            waiting.append(len(blocks))
            blocks.append(group)
    return block_of
