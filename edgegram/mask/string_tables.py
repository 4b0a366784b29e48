"""Writes the tables that describe JSON strings and keys."""

import sys
from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain

from edgegram.grammar.ir import MAX_CODE_POINT, REJECT, CharDfa, Text
from edgegram.grammar.lengths import count_texts, finish_lengths
from edgegram.mask import layout as at
from edgegram.mask.char_classes import EVERY_CLASS, classes_in_range
from edgegram.mask.program import ProgramWriter, lower_bound, upper_bound

_NATIVE_UTF32 = "utf-32-le" if sys.byteorder == "little" else "utf-32-be"


@dataclass(frozen=True, slots=True)
class Literal:
    """A row of a table, before sorting. See `layout` for the fields."""

    text: str
    tails: int = 0
    required: bool = False
    rank: int = 0
    required_from: int = 0
    usable_after: int = 0


class StringTables:
    def __init__(self, writer: ProgramWriter) -> None:
        self._writer = writer
        self._dfas: dict[CharDfa, int] = {}
        self._slacks: dict[tuple[CharDfa, int], int] = {}

    def add(self, literals: Sequence[Literal], others: Text | None, canonical: bool) -> int:
        writer = self._writer
        fields = [0] * at.TABLE_SIZE
        rows: list[int] = []
        for literal in sorted(literals, key=lambda literal: literal.text):
            chars = writer.add(array("i", literal.text.encode(_NATIVE_UTF32)))
            rows += (chars, len(literal.text), literal.tails, literal.required)
            rows += (literal.rank, literal.required_from, literal.usable_after)
        fields[at.LITERALS] = writer.add(rows)
        fields[at.LITERAL_COUNT] = len(literals)
        fields[at.CANONICAL] = canonical
        fields[at.MAX_LENGTH] = at.UNBOUNDED
        if others is not None:
            dfa, least = others.dfa, lower_bound(others.min_length)
            slack = _slack(dfa, least)
            if dfa not in self._dfas:
                self._dfas[dfa] = writer.add(_encode(dfa))
            if (dfa, least) not in self._slacks:
                self._slacks[dfa, least] = writer.add(slack.words)
            fields[at.DFA], fields[at.DFA_SIZE] = self._dfas[dfa], len(dfa.labels)
            fields[at.MIN_LENGTH], fields[at.MAX_LENGTH] = least, upper_bound(others.max_length)
            fields[at.SLACK], fields[at.SLACK_ROWS] = self._slacks[dfa, least], slack.rows
            fields[at.SLACK_LOOP], fields[at.REACH] = slack.loop, slack.reach
        return writer.add(fields)


@dataclass(frozen=True, slots=True)
class _Slack:
    words: "array[int]"
    rows: int
    loop: int
    reach: int


@lru_cache(maxsize=256)
def _slack(dfa: CharDfa, least: int) -> _Slack:
    rows, loop = finish_lengths(dfa, least)
    return _Slack(array("i", chain.from_iterable(rows)), len(rows), loop, max(rows[0]))


@lru_cache(maxsize=256)
def _encode(dfa: CharDfa) -> "array[int]":
    covered = [_covered(ranges) for ranges in dfa.edges]
    words = array("i")
    end = len(dfa.labels) * at.DFA_STATE_SIZE
    for state, openness in enumerate(_openness(dfa, covered)):
        first, end = end, end + len(dfa.edges[state]) * at.RANGE_SIZE
        words.extend((first, end, dfa.labels[state], openness, covered[state]))
    for low, high, target in chain.from_iterable(dfa.edges):
        words.extend((low, high, target, classes_in_range(low, high)))
    return words


def _covered(ranges: tuple[tuple[int, int, int], ...]) -> int:
    missing = gap_start = 0
    for low, high, _ in ranges:
        if gap_start < low:
            missing |= classes_in_range(gap_start, low - 1)
        gap_start = high + 1
    return EVERY_CLASS & ~(missing | classes_in_range(gap_start, MAX_CODE_POINT))


def _openness(dfa: CharDfa, covered: list[int]) -> list[int]:
    """For each state, the least that it or any state that plain text leads to allows."""
    levels = [at.PICKY] * len(dfa.labels)
    sources: list[list[int]] = [[] for _ in levels]
    for state, ranges in enumerate(dfa.edges):
        if covered[state] == EVERY_CLASS:
            levels[state] = at.TAKES_PLAIN if dfa.labels[state] == REJECT else at.ENDS_ANYWHERE
            for low, high, target in ranges:
                if classes_in_range(low, high):
                    sources[target].append(state)
    pending = list(range(len(levels)))
    while pending:
        target = pending.pop()
        for state in sources[target]:
            if levels[state] > levels[target]:
                levels[state] = levels[target]
                pending.append(state)
    return levels


@lru_cache(maxsize=256)
def key_supply(keys: Text) -> tuple[int, bool]:
    """How many keys there are, up to `UNBOUNDED`, and whether every prefix has endlessly many."""
    # In a trimmed DFA, only a state with no way on, or one that leads just to those, is finite.
    roomy = upper_bound(keys.max_length) == at.UNBOUNDED and all(keys.dfa.edges)
    return (at.UNBOUNDED if roomy else count_texts(keys, at.UNBOUNDED)), roomy
