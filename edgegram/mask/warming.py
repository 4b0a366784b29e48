"""Working out masks before any text needs them."""

from collections import defaultdict, deque
from contextlib import suppress
from dataclasses import dataclass, field
from time import perf_counter

from edgegram.mask import layout as at
from edgegram.mask.arena import Arena
from edgegram.mask.kernels.memory import ArenaFull

# Nested grammars have endless states. Once every place in the grammar has been reached, further
# states only combine shared masks, which is cheap enough to leave to the run.
_MOST_FAMILIAR_STATES = 2000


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
    mask = arena.vocabulary.new_mask().view("int32")
    start = arena.words[at.START_STATE]
    novel, familiar = deque([start]), deque[int]()
    seen_states, seen_places = {start}, set[tuple[int, ...]]()
    familiar_left = _MOST_FAMILIAR_STATES
    with suppress(ArenaFull):
        while novel or (familiar and familiar_left):
            started = perf_counter()
            if started > deadline or arena.words[at.TOP] > most_words:
                break
            familiar_left -= not novel
            state = (novel or familiar).popleft()
            arena.call(at.FILL_MASK, state, mask)
            spent, items = perf_counter() - started, arena.items(state)
            for item in items:
                warmed.seconds_by_node[arena.words[item + at.ITEM_NODE]] += spent / len(items)
            warmed.states += 1
            for _, _, after in arena.moves(state):
                if after not in seen_states:
                    seen_states.add(after)
                    places = {_place(arena, item) for item in arena.items(after)}
                    if not places <= seen_places:
                        novel.append(after)
                    elif not _is_inside_escape(arena, after):
                        familiar.append(after)
                    seen_places |= places
        warmed.complete = not novel and not familiar
    return warmed


def _place(arena: Arena, item: int) -> tuple[int, ...]:
    """Where the item is in the grammar, without its callers, its keys seen and its counts."""
    node, _, data, _, _ = arena.fields(item)
    if not data or arena.kind(data) != at.CURSOR:
        return (node,)
    first, end, state, count = arena.fields(data)[: at.SEEN_SUFFIXES]
    return node, first, end, state, count if first != end else 0, arena.words[data + at.PHASE]


def _is_inside_escape(arena: Arena, state: int) -> bool:
    """There are a million surrogate pairs, and they lead nowhere that plain spellings do not."""
    data = arena.words[arena.items(state)[0] + at.ITEM_DATA] if arena.items(state) else 0
    phase = arena.words[data + at.PHASE] if data and arena.kind(data) == at.CURSOR else at.BETWEEN
    return phase >= at.HEX or phase in (at.PAIR_BACKSLASH, at.PAIR_U)
