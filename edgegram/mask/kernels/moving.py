"""Copies states, and all that they refer to, from a full arena into another.

Both steps share a buffer: `layout.COPY_*`, a table from old references to new, and a list.
"""

from edgegram.mask import layout as at
from edgegram.mask.jit import device
from edgegram.mask.kernels.memory import (
    Words,
    draft,
    intern,
    is_reference,
    kind_of,
    length_of,
    sort,
    spread_buckets,
    words_at,
)


@device
def list_reachable(arena: Words, work: Words) -> int:
    """Extend the list with all that its records refer to, and return its length."""
    first = done = at.COPY_TABLE + work[at.COPY_OLD_TOP]
    end = first + work[at.COPY_COUNT]
    while done < end:
        record = work[done]
        done += 1
        for field in range(length_of(arena, record)):
            other = arena[record + field]
            is_record = other > 0 and is_reference(kind_of(arena, record), field)
            if is_record and not work[at.COPY_TABLE + other]:
                work[at.COPY_TABLE + other] = 1
                work[end] = other
                end += 1
    return end - first


@device
def copy_listed(arena: Words, work: Words) -> None:
    """The list is sorted, so each record comes after those that it refers to."""
    top = work[at.COPY_OLD_TOP]
    old = words_at(work[at.COPY_OLD_HIGH] << 31 | work[at.COPY_OLD_LOW], top)
    for index in range(work[at.COPY_COUNT]):
        spread_buckets(arena)
        original = work[at.COPY_TABLE + top + index]
        kind, length = kind_of(old, original), length_of(old, original)
        record = draft(arena, kind, length)
        for field in range(length):
            value = old[original + field]
            is_record = value > 0 and is_reference(kind, field)
            arena[record + field] = work[at.COPY_TABLE + value] if is_record else value
        if kind == at.STATE:
            sort(arena, record + at.STATE_ITEMS, length - at.STATE_ITEMS)
        elif kind == at.CONTEXT:
            sort(arena, record, length)
        work[at.COPY_TABLE + original] = intern(arena, record)
