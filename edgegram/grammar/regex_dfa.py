"""Turns a pattern into a DFA, by the subset construction over threads.

A thread is an NFA node and the lookaheads that it has passed but that are not yet decided. Each of
those is a set of threads of its own, which reads the same characters. Lookbehinds are DFAs that
run beside the pattern from the start of the text.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

from edgegram.errors import GrammarError
from edgegram.grammar.dfa import classify
from edgegram.grammar.ir import REJECT, CharDfa
from edgegram.grammar.regex_nfa import (
    AT_END,
    AT_START,
    MATCHED,
    Ahead,
    Nfa,
    Read,
    is_anchored,
    looks,
    unrolled_size,
)
from edgegram.grammar.regex_syntax import (
    ANYTHING,
    Concat,
    Loop,
    Pattern,
)
from edgegram.grammar.table import MAX_STATES, Alphabet, build_dfa, too_large

MAX_NODES = 2 * MAX_STATES
MAX_LOOKBEHINDS = 32
_MAX_WORK = 1_500_000
"""Threads handled in one construction: about a second."""

Threads: TypeAlias = frozenset[int]
Conditions: TypeAlias = frozenset[tuple[bool, Threads]]
"""Whether each lookahead must match, and its threads."""
Context: TypeAlias = frozenset[int]
"""The lookbehinds whose body ends here."""
Moves: TypeAlias = list[tuple[int, Threads]]

_NONE: frozenset[Any] = frozenset()


def pattern_to_dfa(pattern: Pattern, search: bool) -> CharDfa:
    """With `search`, a match may start and end anywhere in the text."""
    if unrolled_size(pattern) > MAX_NODES:
        raise too_large()
    if len({look.body for look in looks(pattern) if not look.ahead}) > MAX_LOOKBEHINDS:
        raise GrammarError(f"it is past the limit of {MAX_LOOKBEHINDS} different lookbehinds")
    nfa = Nfa(pattern)
    start = nfa.add(pattern, MATCHED if search else AT_END)
    if search and not is_anchored(pattern):
        start = nfa.add(Loop(ANYTHING), start)
    return _Subsets(nfa).dfa(start)


class _Subsets:
    """A thread without conditions has its node's number. Others are numbered after the nodes."""

    def __init__(self, nfa: Nfa) -> None:
        self.nodes, self.ranks = nfa.nodes, nfa.ranks
        self.behind, self.contexts = classify(
            pattern_to_dfa(Concat((Loop(ANYTHING), body)), search=False) for body in nfa.lookbehinds
        )
        classes = {node.ranges for node in nfa.nodes if isinstance(node, Read)}
        self.alphabet = Alphabet([*classes, *self.behind.edges])
        self.masks = {ranges: self.alphabet.mask(ranges) for ranges in classes}
        self.threads: list[tuple[int, Conditions]] = [
            (node, _NONE) for node in range(len(nfa.nodes))
        ]
        self.numbers: dict[tuple[int, Conditions], int] = {}
        self.known_moves: dict[Context, dict[int, Moves]] = {each: {} for each in self.contexts}
        self.lookahead_moves: dict[tuple[Threads, Context], Moves] = {}
        self.work = 0

    def dfa(self, start: int) -> CharDfa:
        behind_rows = [self.alphabet.row(edges) for edges in self.behind.edges]
        contexts = [self.contexts[label] for label in self.behind.labels]

        def moves(state: tuple[int, Threads]) -> Iterator[tuple[int, tuple[int, Threads]]]:
            for behind, allowed in behind_rows[state[0]].items():
                for mask, threads in self.moves(state[1], contexts[behind]):
                    if threads and mask & allowed:
                        yield mask & allowed, (behind, threads)

        first = (0, self.closure(start, contexts[0] | {AT_START}))
        return build_dfa(self.alphabet, first, moves, lambda s: 0 if self.may_end(s[1]) else REJECT)

    def spend(self, work: int) -> None:
        self.work += work
        if self.work > _MAX_WORK:
            raise too_large()

    def thread(self, node: int, conditions: Conditions) -> int:
        if not conditions:
            return node
        number = self.numbers.setdefault((node, conditions), len(self.threads))
        if number == len(self.threads):
            self.threads.append((node, conditions))
            self.spend(10 + len(conditions))
        return number

    def closure(self, start: int, context: Context) -> Threads:
        """The threads about to read that `start` leads to."""
        found, seen = [], set()
        waiting: list[tuple[int, Conditions | None]] = [(start, _NONE)]
        while waiting:
            index, conditions = place = waiting.pop()
            if conditions is None or place in seen:
                continue
            seen.add(place)
            self.spend(1)
            node = self.nodes[index]
            if isinstance(node, Read):
                found.append(self.thread(index, conditions))
            elif isinstance(node, list):
                waiting += [(following, conditions) for following in node]
            elif isinstance(node, Ahead):
                body = self.closure(node.body, context)
                waiting.append((node.following, _requiring(conditions, node.positive, body)))
            elif (node.lookbehind in context) == node.positive:
                waiting.append((node.following, conditions))
        return self.pruned(frozenset(found))

    def may_end(self, threads: Threads) -> bool:
        for thread in threads:
            node, conditions = self.threads[thread]
            if node <= MATCHED and all(self.may_end(body) == must for must, body in conditions):
                return True
        return False

    def moves(self, threads: Threads, context: Context) -> Moves:
        """Disjoint masks that cover every character, each with the threads that it leads to."""
        known = self.known_moves[context]
        by_mask: dict[int, list[Threads]] = {}
        for thread in threads:
            if thread not in known:
                known[thread] = self.thread_moves(thread, context)
            for mask, following in known[thread]:
                by_mask.setdefault(mask, []).append(following)
        parts: Moves = [(self.alphabet.everything, _NONE)]
        for mask, sets in by_mask.items():
            added = _NONE.union(*sets) if len(sets) > 1 else sets[0]
            self.spend(len(parts) + sum(map(len, sets)))
            finer = []
            for part, reached in parts:
                if shared := part & mask:
                    finer.append((shared, reached | added if reached else added))
                if shared != part:
                    finer.append((part ^ shared, reached))
            parts = finer
        return [(mask, self.pruned(reached)) for mask, reached in parts]

    def thread_moves(self, thread: int, context: Context) -> Moves:
        index, conditions = self.threads[thread]
        node = self.nodes[index]
        assert isinstance(node, Read)
        following = self.closure(node.following, context)
        if not conditions:
            return [(self.masks[node.ranges], following)]
        parts = [(self.masks[node.ranges], _NONE)]
        for must, body in conditions:
            if (body, context) not in self.lookahead_moves:
                self.lookahead_moves[body, context] = self.moves(body, context)
            self.spend(len(parts) * len(self.lookahead_moves[body, context]))
            parts = [
                (part & mask, required)
                for part, earlier in parts
                for mask, rest in self.lookahead_moves[body, context]
                if part & mask and (required := _requiring(earlier, must, rest)) is not None
            ]
        return [(mask, self.conditioned(following, required)) for mask, required in parts]

    def conditioned(self, threads: Iterable[int], required: Conditions) -> Threads:
        places = (self.threads[thread] for thread in threads)
        return frozenset(self.thread(node, conditions | required) for node, conditions in places)

    def pruned(self, threads: Threads) -> Threads:
        """Without threads that another one covers, or counted repeats would multiply the states."""
        if len(threads) < 2:
            return threads
        if MATCHED in threads:
            return frozenset((MATCHED,))
        if not self.ranks:
            return threads
        self.spend(len(threads))
        best: dict[tuple[int, Conditions], tuple[int, int]] = {}
        covered = []
        for thread in threads:
            node, conditions = self.threads[thread]
            for place, rank in self.ranks.get(node, ()):
                rival = best.setdefault((place, conditions), (rank, thread))
                if rival[1] != thread:
                    best[place, conditions] = max(rival, (rank, thread))
                    covered.append(min(rival, (rank, thread))[1])
        return threads.difference(covered)


def _requiring(conditions: Conditions, must_match: bool, body: Threads) -> Conditions | None:
    """With one more lookahead, unless that is decided. None if it has failed."""
    if MATCHED in body or not body:
        return conditions if bool(body) == must_match else None
    return conditions | {(must_match, body)}
