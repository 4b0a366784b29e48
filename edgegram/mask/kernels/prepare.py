"""Finishing a freshly lowered program.

Invariant afterwards: every edge lies on a path to its rule's end, so no item is a dead end.
"""

from edgegram.mask import layout as at
from edgegram.mask.jit import device
from edgegram.mask.kernels.memory import Words


@device
def _flags_across(arena: Words, edge: int) -> int:
    """Whether the rule can end across this edge: at all, without input, and with some."""
    kind = arena[edge + at.EDGE_KIND]
    flags = arena[arena[edge + at.EDGE_TARGET] + at.NODE_FLAGS]
    crossing = at.LIVE | at.NULLABLE
    if kind == at.CALL:
        crossing = arena[arena[edge + at.EDGE_ARGUMENT] + at.NODE_FLAGS]
    elif kind < at.CALL or kind == at.FRAME_OPEN:
        crossing = at.LIVE | at.NONEMPTY
    if not flags & crossing & at.LIVE:
        return 0
    return at.LIVE | flags & crossing & at.NULLABLE | (flags | crossing) & at.NONEMPTY


@device
def prepare(arena: Words) -> None:
    first, count = arena[at.NODE_LIST], arena[at.PROGRAM_END] - arena[at.NODE_LIST]
    arena[at.END_NODE + at.NODE_FLAGS] = at.LIVE | at.NULLABLE
    changed, backward = True, True
    while changed:
        changed = False
        for index in range(count):
            node = arena[first + (count - 1 - index if backward else index)]
            flags = arena[node + at.NODE_FLAGS]
            edge = arena[node + at.FIRST_EDGE]
            while edge:
                flags |= _flags_across(arena, edge)
                edge = arena[edge + at.NEXT_EDGE]
            changed |= flags != arena[node + at.NODE_FLAGS]
            arena[node + at.NODE_FLAGS] = flags
        backward = not backward

    for index in range(count):
        node = arena[first + index]
        link = node + at.FIRST_EDGE
        while arena[link]:
            edge = arena[link]
            if not _flags_across(arena, edge):
                arena[link] = arena[edge + at.NEXT_EDGE]
                continue
            if arena[edge + at.EDGE_KIND] < at.CALL:
                arena[node + at.NODE_FLAGS] |= at.CONSUMES
            elif arena[edge + at.EDGE_KIND] == at.CALL:
                callee = arena[arena[edge + at.EDGE_ARGUMENT] + at.NODE_FLAGS]
                arena[node + at.NODE_FLAGS] |= at.CALLS if callee & at.NONEMPTY else 0
            link = edge + at.NEXT_EDGE
