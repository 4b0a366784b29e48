"""The one entry point of the matcher's kernels.

There is one because each would compile and load its own copy of the engine, and it takes only
integers because unboxing an array costs more than a cached step.
"""

from edgegram.mask import layout as at
from edgegram.mask.jit import device, kernel
from edgegram.mask.kernels.items import add, begin_set, expand, finish_set
from edgegram.mask.kernels.masks import fill_mask
from edgegram.mask.kernels.memory import Words, spread_buckets, words_at
from edgegram.mask.kernels.moving import copy_listed, list_reachable
from edgegram.mask.kernels.prepare import prepare
from edgegram.mask.kernels.transitions import accept_token, move


@device
def _feed(arena: Words, state: int, data: Words, length: int) -> int:
    """How many of the packed bytes are allowed, shifted left 32 bits, and the state after them."""
    spread_buckets(arena)
    for index in range(length):
        following = move(arena, state, data[index >> 2] >> 8 * (index & 3) & 0xFF)
        if following == at.DEAD:
            return index << 32 | state
        state = following
    return length << 32 | state


@device
def _write_move(out: Words, size: int, count: int, low: int, high: int, state: int) -> int:
    row = count * at.MOVE_SIZE
    if row + at.MOVE_SIZE > size:
        return count
    out[row + at.MOVE_LOW], out[row + at.MOVE_HIGH], out[row + at.MOVE_STATE] = low, high, state
    return count + 1


@device
def _successors(arena: Words, state: int, out: Words, size: int) -> int:
    """Write the state's moves, as many as fit, and return how many."""
    count = low = 0
    while low < 256:
        following = move(arena, state, low)
        high = low
        while high < 255 and move(arena, state, high + 1) == following:
            high += 1
        if following != at.DEAD:
            count = _write_move(out, size, count, low, high, following)
        low = high + 1
    expansion = expand(arena, state)
    for index in range(arena[expansion + at.EXPANSION_COUNT]):
        item = arena[expansion + at.EXPANSION_ITEMS + index]
        edge = arena[arena[item + at.ITEM_NODE] + at.FIRST_EDGE]
        while edge:
            if arena[edge + at.EDGE_KIND] == at.TOKENS:
                token = arena[edge + at.EDGE_EXTRA]
                following = accept_token(arena, state, token)
                count = _write_move(out, size, count, at.NO_TOKEN, token, following)
            edge = arena[edge + at.NEXT_EDGE]
    return count


@device
def _forced(arena: Words, state: int, out: Words, size: int) -> int:
    """Write the bytes that must come next, one to a word from FORCED_START, and count them."""
    count = 0
    while at.FORCED_START + count < size and not arena[state + at.STATE_FLAGS] & at.ACCEPTING:
        if _successors(arena, state, out, at.FORCED_START) != 1:
            break
        if out[at.MOVE_LOW] != out[at.MOVE_HIGH]:
            break
        out[at.FORCED_START + count] = out[at.MOVE_LOW]
        state = out[at.MOVE_STATE]
        count += 1
    return count


@kernel
def run(address: int, action: int, state: int, argument: int, buffer: int) -> int:
    """Do `action` in the arena at `address`. With a `buffer`, `argument` is its size."""
    arena = words_at(address, words_at(address, at.END_NODE)[at.CAPACITY])
    if action == at.ACCEPT_TOKEN:
        return accept_token(arena, state, argument)
    words = words_at(buffer, argument)
    if action == at.FILL_MASK:
        fill_mask(arena, state, words, argument)
        return 0
    if action == at.FEED_BYTES:
        return _feed(arena, state, words, argument)
    if action == at.FORCED_BYTES:
        return _forced(arena, state, words, argument)
    if action == at.SUCCESSORS:
        return _successors(arena, state, words, argument)
    if action == at.LIST_REACHABLE:
        return list_reachable(arena, words)
    if action == at.COPY_LISTED:
        copy_listed(arena, words)
        return 0
    prepare(arena)
    begin_set(arena, 0)
    add(arena, arena[at.ROOT_NODE], 0, 0, 0, at.OUTERMOST)
    return finish_set(arena)
