"""Working out masks before any text needs them."""

from collections import defaultdict, deque
from contextlib import suppress
from dataclasses import dataclass, field
from time import perf_counter

import numpy as np

from edgegram.mask import layout as at
from edgegram.mask.arena import Arena
from edgegram.mask.kernels.memory import ArenaFull

# Nested grammars have endless states. Once every place in the grammar has been reached, further
# states only combine shared masks, which is cheap enough to leave to the run.
_MOST_FAMILIAR_STATES = 2000
# An undeclared key is followed as far as one example: its end, and a start that few keys have.
_OTHER_KEY_BYTES = b'"~'


@dataclass
class Warmed:
    states: int = 0
    complete: bool = False
    seconds_by_node: dict[int, float] = field(default_factory=lambda: defaultdict(float))


def warm(arena: Arena, seconds: float) -> Warmed:
    """Visit states breadth first, those at new places in the grammar before the others."""
    warmed = Warmed()
    deadline = perf_counter() + seconds
    most_words = arena.words[at.TOP] + arena.heap_words // 2
    mask = arena.vocabulary.new_mask().view(np.int32)
    start = arena.words[at.START_STATE]
    novel, familiar = deque([start]), deque[int]()
    seen_states, seen_places = {start}, set[tuple[int, ...]]()
    familiar_left, is_listable = _MOST_FAMILIAR_STATES, True
    with suppress(ArenaFull):
        while novel or (familiar and familiar_left and is_listable):
            started = perf_counter()
            if started > deadline or arena.words[at.TOP] > most_words:
                break
            familiar_left -= not novel
            state = (novel or familiar).popleft()
            arena.call(at.FILL_MASK, state, mask)
            spent, items = perf_counter() - started, arena.items(state)
            for item in items:
                warmed.seconds_by_node[arena.words[item + at.ITEM_NODE]] += spent / len(items)
                is_listable = is_listable and not _remembers_keys(arena, item)
            warmed.states += 1
            for after in _next_states(arena, state):
                if after not in seen_states:
                    seen_states.add(after)
                    places = {_place(arena, item) for item in arena.items(after)}
                    if not places <= seen_places:
                        novel.append(after)
                    elif not _is_inside_escape(arena, after):
                        familiar.append(after)
                    seen_places |= places
        warmed.complete = is_listable and not novel and not familiar
    return warmed


def _may_be_undeclared_key(arena: Arena, cursor: int) -> bool:
    words = arena.words
    return bool(cursor and words[cursor + at.CURSOR_FRAME] and words[cursor + at.DFA_STATE] >= 0)


def _remembers_keys(arena: Arena, item: int) -> bool:
    """Whether states differ by the set of keys seen: there are too many, and few will recur."""
    cursor = arena.cursor(item)
    frame = cursor and arena.words[cursor + at.CURSOR_FRAME]
    is_unordered = bool(frame) and len(arena.fields(frame)) > at.SEEN_BITS
    return is_unordered or _may_be_undeclared_key(arena, cursor)


def _next_states(arena: Arena, state: int) -> list[int]:
    """In a key whose text is kept, every byte makes a state, so only a few are tried."""
    words = arena.words
    cursors = [arena.cursor(item) for item in arena.items(state)]
    is_between = all(cursor and words[cursor + at.PHASE] == at.BETWEEN for cursor in cursors)
    if not (is_between and any(_may_be_undeclared_key(arena, cursor) for cursor in cursors)):
        return [move[at.MOVE_STATE] for move in arena.moves(state)]
    texts = {bytes([byte]) for byte in _OTHER_KEY_BYTES}
    for cursor in cursors:
        first, end, _, count = arena.fields(cursor)[: at.SEEN_SUFFIXES]
        for row in range(first, end, at.LITERAL_SIZE):
            if count < words[row + at.LENGTH]:
                texts.add(chr(words[words[row + at.CHARS] + count]).encode())
    return [arena.feed(state, text)[1] for text in sorted(texts)]


def _place(arena: Arena, item: int) -> tuple[int, ...]:
    """Where the item is in the grammar, without its callers, its keys seen and its counts."""
    node, cursor = arena.words[item + at.ITEM_NODE], arena.cursor(item)
    if not cursor:
        return (node,)
    first, end, state, count = arena.fields(cursor)[: at.SEEN_SUFFIXES]
    phase = arena.words[cursor + at.PHASE]
    if phase == at.ESCAPE or _is_hex(phase):
        return node, phase
    return node, first, end, state, count if first != end else 0, phase


def _is_hex(phase: int) -> bool:
    return phase >= at.HEX or phase in (at.PAIR_BACKSLASH, at.PAIR_U)


def _is_inside_escape(arena: Arena, state: int) -> bool:
    """There are a million surrogate pairs, and they lead nowhere that plain spellings do not."""
    cursors = [arena.cursor(item) for item in arena.items(state)]
    return any(cursor and _is_hex(arena.words[cursor + at.PHASE]) for cursor in cursors)
