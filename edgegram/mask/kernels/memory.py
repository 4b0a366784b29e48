"""Allocation and interning inside an arena.

Invariants: equal records have one reference; a record refers only to older records; and a memo is
written only once its value is whole, so `ArenaFull` always leaves the arena consistent.
"""

from typing import Any, TypeAlias

import numba
from numba.extending import intrinsic

from edgegram.mask import layout as at
from edgegram.mask.jit import device

Words: TypeAlias = Any
"""int32 words in memory. A bare pointer, as passing arrays costs more than most steps do."""

_LARGEST_PREFIX = -at.SOLE_NEXT
_WORDS_PER_BUCKET = 32  # About three records.


class ArenaFull(Exception):
    """The heap or a scratch list has no room: move to a fresh arena and retry."""


@intrinsic
def _pointer(typing_context: Any, address: Any) -> Any:
    pointer = numba.types.CPointer(numba.int32)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(pointer))

    return pointer(numba.int64), generate


_CHECK_BOUNDS = bool(numba.config.BOUNDSCHECK)
_as_pointer: Any = _pointer


def _checked_words(address: int, size: int) -> Words:
    return numba.carray(_as_pointer(address), size)


def _bare_words(address: int, size: int) -> Words:
    return _as_pointer(address)


words_at = device(_checked_words if _CHECK_BOUNDS else _bare_words)


@device
def vocabulary_of(arena: Words) -> Words:
    address = arena[at.VOCABULARY_HIGH] << 31 | arena[at.VOCABULARY_LOW]
    return words_at(address, arena[at.VOCABULARY_SIZE])


@device
def allocate(arena: Words, size: int) -> int:
    start = arena[at.TOP]
    if start + size > arena[at.LIMIT]:
        raise ArenaFull
    arena[at.TOP] = start + size
    return start


@device
def draft(arena: Words, kind: int, length: int) -> int:
    """Where to write a record's fields. Nothing may be allocated before it is interned."""
    if arena[at.TOP] + _LARGEST_PREFIX + length > arena[at.LIMIT]:
        raise ArenaFull
    prefix = -at.CHAIN
    if kind == at.STATE:
        prefix = -at.SOLE_NEXT
    elif kind == at.ITEM:
        prefix = -at.ITEM_MEMO
    record = arena[at.TOP] + prefix
    arena[record + at.SHAPE] = length << at.KIND_BITS | kind
    return record


@device
def length_of(arena: Words, record: int) -> int:
    return arena[record + at.SHAPE] >> at.KIND_BITS


@device
def kind_of(arena: Words, record: int) -> int:
    return arena[record + at.SHAPE] & ((1 << at.KIND_BITS) - 1)


@device
def is_reference(kind: int, field: int) -> bool:
    if kind == at.ITEM:
        return field == at.ITEM_DATA or field == at.ITEM_CONTEXT
    if kind == at.FRAME:
        return field == at.OTHERS_SEEN
    if kind == at.CURSOR:
        return at.SEEN_SUFFIXES <= field <= at.CURSOR_FRAME
    # A state starts with its flags, and a text or a set of texts with a character.
    return kind != at.EXIT_LIST and (field > 0 or kind == at.CONTEXT)


@device
def draft_copy(arena: Words, kind: int, original: int) -> int:
    length = length_of(arena, original)
    record = draft(arena, kind, length)
    for field in range(length):
        arena[record + field] = arena[original + field]
    return record


@device
def _bucket(arena: Words, record: int) -> int:
    digest = arena[record + at.SHAPE]
    for field in range(length_of(arena, record)):
        digest = ((digest + arena[record + field]) * 0x2F0B4C47) & 0xFFFFFFFF
    return arena[at.BUCKETS] + ((digest ^ digest >> 15) & arena[at.BUCKET_MASK])


@device
def spread_buckets(arena: Words) -> None:
    """Enlarge a crowded hash table. It starts small, since every compile must clear it."""
    old, count = arena[at.BUCKETS], arena[at.BUCKET_MASK] + 1
    is_crowded = arena[at.TOP] - arena[at.BLANK_ROW] > _WORDS_PER_BUCKET * count
    if not is_crowded or arena[at.TOP] + 4 * count > arena[at.LIMIT]:
        return
    arena[at.BUCKETS], arena[at.BUCKET_MASK] = allocate(arena, 4 * count), 4 * count - 1
    for bucket in range(arena[at.BUCKETS], arena[at.TOP]):
        arena[bucket] = 0
    for chain in range(old, old + count):
        known, record = arena[chain], 0
        while known:  # Reversed twice, a chain keeps its order.
            following, arena[known + at.CHAIN] = arena[known + at.CHAIN], record
            known, record = following, known
        while record:
            following, bucket = arena[record + at.CHAIN], _bucket(arena, record)
            arena[record + at.CHAIN] = arena[bucket]
            arena[bucket] = record
            record = following


@device
def intern(arena: Words, record: int) -> int:
    """The one record equal to this draft."""
    shape = arena[record + at.SHAPE]
    length = shape >> at.KIND_BITS
    bucket = _bucket(arena, record)
    kind, newest = kind_of(arena, record), 0
    for field in range(length):
        newest = max(newest, arena[record + field] if is_reference(kind, field) else 0)
    # A chain runs from new to old, and an equal record is newer than all that it refers to.
    known = arena[bucket]
    while known > newest:
        if arena[known + at.SHAPE] == shape:
            field = 0
            while field < length and arena[known + field] == arena[record + field]:
                field += 1
            if field == length:
                return known
        known = arena[known + at.CHAIN]

    arena[record + at.CHAIN] = arena[bucket]
    arena[bucket] = record
    if kind == at.ITEM:
        arena[record + at.ITEM_STAMP] = arena[record + at.ITEM_MEMO] = 0
    elif kind == at.STATE:
        arena[record + at.ROW] = arena[at.BLANK_ROW]
        arena[record + at.EXPANSION] = arena[record + at.TOKEN_SETS] = 0
        arena[record + at.SOLE_BYTE] = arena[record + at.SOLE_NEXT] = 0
    arena[at.TOP] = record + length
    return record


@device
def sort(arena: Words, start: int, count: int) -> None:
    """Shell sort: nearly every list has a few entries, and some have thousands."""
    gap = 1
    while gap < count // 3:
        gap = 3 * gap + 1
    while gap:
        for index in range(start + gap, start + count):
            value = arena[index]
            hole = index
            while hole - gap >= start and arena[hole - gap] > value:
                arena[hole] = arena[hole - gap]
                hole -= gap
            arena[hole] = value
        gap //= 3
