"""DFAs together with bounds on the length, without multiplying one by the other."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

from edgegram.errors import GrammarError
from edgegram.grammar.dfa import accepts, intersect, is_empty, restrict_length
from edgegram.grammar.ir import REJECT, CharDfa, Text

NEVER = -1
MAX_CELLS = 2_000_000
"""States times lengths in one table of `finish_lengths`."""

FinishRows = tuple[tuple[int, ...], ...]


@lru_cache(256)
def finish_lengths(dfa: CharDfa, least: int) -> tuple[FinishRows, int]:
    """How far past n characters the nearest end lies, for each state and each n up to `least`.

    `rows[n][state]` is the fewest characters, at least n, that lead from `state` to an end, less
    n; or `NEVER`. The rows stop early if one repeats: later ones cycle from the index returned.
    """
    successors = _successors(dfa)
    row = _distances_to_end(dfa, successors)
    seen = {row: 0}
    while len(seen) <= least:
        row = tuple(
            min([row[target] for target in targets if row[target] != NEVER], default=NEVER)
            for targets in successors
        )
        if row in seen:
            return tuple(seen), seen[row]
        seen[row] = len(seen)
        if len(seen) * len(row) > MAX_CELLS:
            raise GrammarError(
                f"a minimum length of {least:,} on a pattern of {len(row):,} states is too costly",
                "lower the minimum length, or simplify the pattern",
            )
    return tuple(seen), len(seen) - 1


def bounded_text(dfa: CharDfa, least: int = 0, most: int | None = None) -> Text | None:
    """None if no text fits. Bounds that `dfa` keeps by itself are dropped."""
    if is_empty(dfa):
        return None
    if least == 0 and most is None:
        return Text(dfa)
    table = finish_lengths(dfa, least)
    if not _can_finish(table, 0, least, most):
        return None
    shortest, longest = table[0][0][0], _longest(dfa)
    if most is not None and longest is not None and longest <= most:
        most = None
    return Text(dfa, least if least > shortest else 0, most)


def intersect_texts(first: Text, second: Text) -> Text | None:
    limits = [text.max_length for text in (first, second) if text.max_length is not None]
    least = max(first.min_length, second.min_length)
    return bounded_text(intersect(first.dfa, second.dfa), least, min(limits, default=None))


def text_accepts(text: Text, string: str) -> bool:
    if text.max_length is not None and len(string) > text.max_length:
        return False
    return len(string) >= text.min_length and accepts(text.dfa, string)


def text_dfa(text: Text) -> CharDfa:
    return restrict_length(text.dfa, text.min_length, text.max_length)


def count_texts(text: Text, cap: int) -> int:
    """How many texts there are, or `cap` if there are more."""
    dfa, most = text.dfa, text.max_length
    if most is None and _longest(dfa) is None:
        return cap
    table = finish_lengths(dfa, text.min_length)
    total = 0
    prefixes = {0: 1}
    for length in range(1, MAX_CELLS):
        # Each prefix that is kept leads to a text of its own.
        if not prefixes or total + sum(prefixes.values()) >= cap:
            return cap if prefixes else total
        longer: dict[int, int] = {}
        for state, count in prefixes.items():
            if length > text.min_length and dfa.labels[state] != REJECT:
                total += count
            for first, last, target in dfa.edges[state]:
                longer[target] = longer.get(target, 0) + count * (last - first + 1)
        needed, room = text.min_length - length, None if most is None else most - length
        prefixes = {
            state: count
            for state, count in longer.items()
            if _can_finish(table, state, needed, room)
        }
    raise GrammarError("the strings are too long to count", "use smaller length bounds")


def list_texts(text: Text, cap: int) -> list[str]:
    """The first `cap` texts, by length and then by code point."""
    return list(islice(_all_texts(text), cap))


def _all_texts(text: Text) -> Iterator[str]:
    length = text.min_length
    while True:
        table = finish_lengths(text.dfa, length)
        excess = _row(table, length)[0]
        if excess == NEVER or (text.max_length is not None and length + excess > text.max_length):
            return
        length += excess
        yield from _texts_of_length(text.dfa, length)
        length += 1


def _texts_of_length(dfa: CharDfa, length: int) -> Iterator[str]:
    table = finish_lengths(dfa, length)

    def steps(state: int, left: int) -> Iterator[tuple[str, int]]:
        for first, last, target in dfa.edges[state]:
            if _row(table, left - 1)[target] == 0:
                yield from ((chr(code), target) for code in range(first, last + 1))

    path: list[str] = []
    choices = [iter([("", 0)])]
    while choices:
        step = next(choices[-1], None)
        del path[len(choices) - 1 :]
        if step is None:
            choices.pop()
            continue
        path.append(step[0])
        if len(path) > length:
            yield "".join(path)
        else:
            choices.append(steps(step[1], length + 1 - len(path)))


def _row(table: tuple[FinishRows, int], needed: int) -> tuple[int, ...]:
    rows, loop_start = table
    if needed >= len(rows):
        needed = loop_start + (needed - loop_start) % (len(rows) - loop_start)
    return rows[needed]


def _can_finish(table: tuple[FinishRows, int], state: int, needed: int, room: int | None) -> bool:
    needed = max(needed, 0)
    excess = _row(table, needed)[state]
    return excess != NEVER and (room is None or needed + excess <= room)


def _successors(dfa: CharDfa) -> list[set[int]]:
    return [{edge[2] for edge in edges} for edges in dfa.edges]


def _distances_to_end(dfa: CharDfa, successors: list[set[int]]) -> tuple[int, ...]:
    sources: list[list[int]] = [[] for _ in successors]
    for state, targets in enumerate(successors):
        for target in targets:
            sources[target].append(state)
    distances = [NEVER if label == REJECT else 0 for label in dfa.labels]
    reached = [state for state, distance in enumerate(distances) if distance == 0]
    for state in reached:
        for source in sources[state]:
            if distances[source] == NEVER:
                distances[source] = distances[state] + 1
                reached.append(source)
    return tuple(distances)


@lru_cache(256)
def _longest(dfa: CharDfa) -> int | None:
    """The length of the longest text, or None if `dfa` has a cycle."""
    successors = _successors(dfa)
    entries_left = [0] * len(successors)
    for targets in successors:
        for target in targets:
            entries_left[target] += 1
    depths = [0] * len(successors)
    in_order = [] if entries_left[0] else [0]
    for state in in_order:
        for target in successors[state]:
            depths[target] = max(depths[target], depths[state] + 1)
            entries_left[target] -= 1
            if entries_left[target] == 0:
                in_order.append(target)
    return max(depths) if len(in_order) == len(successors) else None
