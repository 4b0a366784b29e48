"""The tokens that a wide pattern allows, taken from bitsets so that the walk can pass them by.

Invariant: free text (classes, length) means that any text of those classes, up to that length,
may follow. It need not be the most that could be said.
"""

from edgegram.mask import layout as at
from edgegram.mask.jit import device
from edgegram.mask.kernels.cursors import dfa_row
from edgegram.mask.kernels.memory import Words, vocabulary_of

_MOST_STATES = 64
# Few tokens are longer, so from here on it is better to stop than to give up a class.
_LONG_ENOUGH = 20


@device
def _covered(arena: Words, table: int, state: int) -> int:
    return arena[dfa_row(arena, table, state) + at.COVERED]


@device
def find_free_text(arena: Words, table: int, cursor: int) -> int:
    """The free text that follows the cursor, as `length << CLASS_BITS | classes`, or 0."""
    state, count = arena[cursor + at.DFA_STATE], arena[cursor + at.CHAR_COUNT]
    if arena[cursor + at.PHASE] != at.BETWEEN or state == at.NO_STATE:
        return 0
    may_be_used_up = arena[cursor + at.SEEN_SUFFIXES] != 0 and not arena[table + at.ROOMY]
    classes = _covered(arena, table, state)
    if may_be_used_up or count + 1 < arena[table + at.MIN_LENGTH] or not classes & at.LOWER_CASE:
        return 0

    # Breadth first through the states that such text leads to, in rows of (state, depth).
    room = arena[table + at.MAX_LENGTH] - count
    length = min(room, vocabulary_of(arena)[at.LONGEST_PLAIN], at.LONGEST_NOTED - 1)
    first = head = arena[at.SPARE]
    end = first + 2
    arena[first], arena[first + 1] = state, 0
    while head < end and arena[head + 1] < length:
        row, depth = dfa_row(arena, table, arena[head]), arena[head + 1]
        head += 2
        if classes & ~arena[row + at.COVERED]:
            if depth >= _LONG_ENOUGH or not arena[row + at.COVERED] & at.LOWER_CASE:
                length = depth
                break
            classes &= arena[row + at.COVERED]
        for offset in range(arena[row + at.FIRST_RANGE], arena[row + at.END_RANGE], at.RANGE_SIZE):
            span = arena[table + at.DFA] + offset
            target, touched = arena[span + at.RANGE_TARGET], arena[span + at.RANGE_CLASSES]
            if not (touched | _covered(arena, table, target)) & at.LOWER_CASE:
                classes &= ~touched  # Such as the % of a URI: walk its few tokens instead.
            if not touched & classes:
                continue
            length = min(length, room - arena[arena[table + at.SLACK] + target])
            known = first
            while known < end and arena[known] != target:
                known += 2
            if known == end and end - first + 2 > min(2 * _MOST_STATES, arena[at.LIST_ROOM]):
                length = min(length, depth + 1)
            elif known == end:
                arena[end], arena[end + 1] = target, depth + 1
                end += 2
    return length << at.CLASS_BITS | classes if length > 0 else 0


@device
def find_in_bulk(arena: Words, free_text: int) -> None:
    """Start the tokens found with all those that `free_text` covers."""
    vocabulary = vocabulary_of(arena)
    words, bits = vocabulary[at.MASK_WORDS], arena[at.FOUND_BITS]
    plain = vocabulary[at.PLAIN] + (free_text >> at.CLASS_BITS) * words
    for word in range(words):
        arena[bits + word] = vocabulary[plain + word]
    for index in range(at.CLASS_COUNT):
        if not free_text >> index & 1:
            holding = vocabulary[at.HOLDING] + index * words
            for word in range(words):
                arena[bits + word] &= ~vocabulary[holding + word]
    arena[at.FOUND_SPILLED] = 1
