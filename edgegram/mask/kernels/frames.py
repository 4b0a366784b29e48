"""Which keys an object may still take.

Invariant: a key is allowed only if the object can be closed afterwards. A stand-in frame
allows all that any real one might.
"""

from edgegram.mask import layout as at
from edgegram.mask.jit import device
from edgegram.mask.kernels.memory import Words, draft, draft_copy, intern


@device
def open_frame(arena: Words, table: int) -> int:
    length = at.SEEN_BITS
    if not arena[table + at.ORDERED]:
        length += (arena[table + at.LITERAL_COUNT] + at.BITS_PER_WORD - 1) // at.BITS_PER_WORD
    frame = draft(arena, at.FRAME, length)
    for field in range(length):
        arena[frame + field] = 0
    arena[frame + at.REQUIRED_LEFT] = arena[table + at.REQUIRED_COUNT]
    arena[frame + at.NEEDS_LEFT] = arena[table + at.NEEDS]
    return intern(arena, frame)


@device
def stand_in_frame(arena: Words, takes_others: bool, others_seen: int) -> int:
    frame = draft(arena, at.FRAME, at.SEEN_BITS)
    for field in range(at.SEEN_BITS):
        arena[frame + field] = 0
    arena[frame + at.KEY_COUNT] = at.STAND_IN
    arena[frame + at.TAKES_OTHERS], arena[frame + at.OTHERS_SEEN] = takes_others, others_seen
    return intern(arena, frame)


@device
def is_stand_in(arena: Words, frame: int) -> bool:
    return arena[frame + at.KEY_COUNT] == at.STAND_IN


@device
def may_close(arena: Words, table: int, frame: int) -> bool:
    return (
        arena[frame + at.REQUIRED_LEFT] == 0
        and arena[frame + at.NEEDS_LEFT] == 0
        and arena[frame + at.KEY_COUNT] >= arena[table + at.MIN_COUNT]
    )


@device
def _has_room_for_optional(arena: Words, table: int, frame: int) -> bool:
    promised = arena[frame + at.KEY_COUNT] + arena[frame + at.REQUIRED_LEFT]
    return promised < arena[table + at.MAX_COUNT]


@device
def allows_declared(arena: Words, table: int, frame: int, literal: int) -> bool:
    if not arena[literal + at.TAILS]:
        return False
    if is_stand_in(arena, frame):
        arena[at.ASSUMED_KEY] = 1
        return True
    if not arena[literal + at.REQUIRED] and not _has_room_for_optional(arena, table, frame):
        return False
    rank = arena[literal + at.RANK]
    if not arena[table + at.ORDERED]:
        word = arena[frame + at.SEEN_BITS + rank // at.BITS_PER_WORD]
        return not word >> rank % at.BITS_PER_WORD & 1
    supply = arena[literal + at.USABLE_AFTER] + arena[table + at.OTHER_SUPPLY]
    return (
        rank >= arena[frame + at.NEXT_RANK]
        and arena[literal + at.REQUIRED_FROM] == arena[frame + at.REQUIRED_LEFT]
        and arena[frame + at.KEY_COUNT] + 1 + supply >= arena[table + at.MIN_COUNT]
    )


@device
def allows_any_declared(arena: Words, table: int, frame: int, first: int, end: int) -> bool:
    literal = first
    while literal < end and not allows_declared(arena, table, frame, literal):
        literal += at.LITERAL_SIZE
    return literal < end


@device
def allows_other(arena: Words, table: int, frame: int) -> bool:
    if is_stand_in(arena, frame):
        return arena[frame + at.TAKES_OTHERS] != 0
    supply = arena[table + at.OTHER_SUPPLY] - arena[frame + at.OTHER_COUNT]
    if supply <= 0 or not _has_room_for_optional(arena, table, frame):
        return False
    return not arena[table + at.ORDERED] or (
        arena[frame + at.REQUIRED_LEFT] == 0
        and arena[frame + at.KEY_COUNT] + supply >= arena[table + at.MIN_COUNT]
    )


@device
def allows_more(arena: Words, table: int, frame: int) -> bool:
    first = arena[table + at.LITERALS]
    end = first + arena[table + at.LITERAL_COUNT] * at.LITERAL_SIZE
    return allows_other(arena, table, frame) or allows_any_declared(arena, table, frame, first, end)


@device
def with_key(arena: Words, table: int, frame: int, literal: int, others: int, meets: int) -> int:
    """The frame after the declared key `literal`, or after another, which is now in `others`."""
    if is_stand_in(arena, frame):
        return frame
    after = draft_copy(arena, at.FRAME, frame)
    arena[after + at.NEEDS_LEFT] &= ~meets
    count = arena[after + at.KEY_COUNT]
    if count < arena[table + at.MIN_COUNT] or arena[table + at.MAX_COUNT] != at.UNBOUNDED:
        arena[after + at.KEY_COUNT] = count + 1
    if literal:
        rank = arena[literal + at.RANK]
        arena[after + at.REQUIRED_LEFT] -= arena[literal + at.REQUIRED]
        if arena[table + at.ORDERED]:
            arena[after + at.NEXT_RANK] = rank + 1
        else:
            arena[after + at.SEEN_BITS + rank // at.BITS_PER_WORD] |= 1 << rank % at.BITS_PER_WORD
    else:
        arena[after + at.OTHER_COUNT] += 1
        arena[after + at.OTHERS_SEEN] = others
        if arena[table + at.ORDERED]:
            arena[after + at.NEXT_RANK] = arena[table + at.LITERAL_COUNT]
    return intern(arena, after)
