"""The undeclared keys that an object has seen, as a persistent trie.

Invariant: a set has one form, whatever the order of insertion, so equal frames are one record.
"""

from edgegram.mask import layout as at
from edgegram.mask.jit import device
from edgegram.mask.kernels.memory import ArenaFull, Words, draft, intern


@device
def extend_text(arena: Words, text: int, char: int) -> int:
    record = draft(arena, at.TEXT, at.TEXT_SIZE)
    arena[record + at.TEXT_CHAR] = char
    arena[record + at.TEXT_BEFORE] = text
    return intern(arena, record)


@device
def holds_empty_text(arena: Words, seen: int) -> bool:
    return seen > 0 and arena[seen + at.SEEN_CHAR] == at.END_OF_TEXT


@device
def with_text(arena: Words, seen: int, text: int) -> int:
    """The set `seen` plus `text`."""
    chars = arena[at.SPARE]
    room_end = chars + at.SPARE_LISTS * arena[at.LIST_ROOM]
    arena[chars] = at.END_OF_TEXT
    chars_end = chars + 1
    while text:
        if chars_end == room_end:
            raise ArenaFull
        arena[chars_end] = arena[text + at.TEXT_CHAR]
        text = arena[text + at.TEXT_BEFORE]
        chars_end += 1

    # Going down, note what must be rebuilt: the siblings passed, then the rest of that list,
    # which is stored complemented to mark the end of a level.
    top = chars_end
    for index in range(chars_end - 1, chars - 1, -1):
        while seen and arena[seen + at.SEEN_CHAR] < arena[index] and top < room_end:
            arena[top] = seen
            top += 1
            seen = arena[seen + at.SEEN_SIBLING]
        if top == room_end:
            raise ArenaFull
        shared = seen != 0 and arena[seen + at.SEEN_CHAR] == arena[index]
        arena[top] = ~(arena[seen + at.SEEN_SIBLING] if shared else seen)
        top += 1
        seen = arena[seen + at.SEEN_CHILD] if shared else 0

    rebuilt = 0
    for index in range(top - 1, chars_end - 1, -1):
        noted = arena[index]
        record = draft(arena, at.SEEN, at.SEEN_SIZE)
        if noted < 0:
            arena[record + at.SEEN_CHAR] = arena[chars]
            arena[record + at.SEEN_CHILD] = rebuilt
            arena[record + at.SEEN_SIBLING] = ~noted
            chars += 1
        else:
            arena[record + at.SEEN_CHAR] = arena[noted + at.SEEN_CHAR]
            arena[record + at.SEEN_CHILD] = arena[noted + at.SEEN_CHILD]
            arena[record + at.SEEN_SIBLING] = rebuilt
        rebuilt = intern(arena, record)
    return rebuilt
