"""A JSON string's value, one character at a time.

Invariant: a cursor exists only where the string can still be finished.
"""

from edgegram.mask import layout as at
from edgegram.mask.jit import device
from edgegram.mask.kernels.frames import allows_any_declared, allows_other
from edgegram.mask.kernels.memory import ArenaFull, Words, draft, intern
from edgegram.mask.kernels.seen import extend_text, holds_empty_text

LAST_CHAR = 0x10FFFF


@device
def start_cursor(arena: Words, table: int, frame: int) -> int:
    takes_others = allows_other(arena, table, frame) if frame else arena[table + at.DFA] != 0
    is_other_key = takes_others and frame != 0
    forgets = is_other_key and arena[at.NEXT_FLAGS] & at.ANONYMOUS != 0
    first = arena[table + at.LITERALS]
    cursor = draft(arena, at.CURSOR, at.CURSOR_SIZE)
    arena[cursor + at.FIRST_LITERAL] = first
    arena[cursor + at.END_LITERAL] = first + arena[table + at.LITERAL_COUNT] * at.LITERAL_SIZE
    arena[cursor + at.DFA_STATE] = 0 if takes_others else at.NO_STATE
    arena[cursor + at.CHAR_COUNT] = 0
    arena[cursor + at.SEEN_SUFFIXES] = arena[frame + at.OTHERS_SEEN] if is_other_key else 0
    arena[cursor + at.KEY_TEXT] = at.FORGOTTEN if forgets else 0
    arena[cursor + at.CURSOR_FRAME] = frame
    arena[cursor + at.PHASE] = at.BETWEEN
    arena[cursor + at.PARTIAL] = 0
    return intern(arena, cursor)


@device
def keeps_text(arena: Words, cursor: int) -> bool:
    """Whether each character leads to a cursor of its own, since the key may be undeclared."""
    return (
        arena[cursor + at.CURSOR_FRAME] != 0
        and arena[cursor + at.DFA_STATE] != at.NO_STATE
        and arena[cursor + at.KEY_TEXT] != at.FORGOTTEN
    )


@device
def dfa_row(arena: Words, table: int, state: int) -> int:
    return arena[table + at.DFA] + state * at.DFA_STATE_SIZE


@device
def label_at_end(arena: Words, table: int, state: int, count: int) -> int:
    """The DFA's label if the string may end here, else a negative number."""
    if state == at.NO_STATE or count < arena[table + at.MIN_LENGTH]:
        return -1
    return arena[dfa_row(arena, table, state) + at.LABEL]


@device
def _fits_length(arena: Words, table: int, state: int, count: int) -> bool:
    missing = max(arena[table + at.MIN_LENGTH] - count, 0)
    row, rows = missing, arena[table + at.SLACK_ROWS]
    if row >= rows:
        loop = arena[table + at.SLACK_LOOP]
        row = loop + (row - loop) % (rows - loop)
    slack = arena[arena[table + at.SLACK] + row * arena[table + at.DFA_SIZE] + state]
    return slack >= 0 and count + missing + slack <= arena[table + at.MAX_LENGTH]


@device
def _has_unseen_ending(arena: Words, table: int, state: int, count: int, seen: int) -> bool:
    """Whether some ending is not in `seen`: a search that nearly always stops at its first node."""
    dfa = arena[table + at.DFA]
    bottom = top = arena[at.SPARE]
    while True:
        if label_at_end(arena, table, state, count) >= 0 and not holds_empty_text(arena, seen):
            return True
        row = dfa_row(arena, table, state)
        for offset in range(arena[row + at.FIRST_RANGE], arena[row + at.END_RANGE], at.RANGE_SIZE):
            span = dfa + offset
            target = arena[span + at.RANGE_TARGET]
            if not _fits_length(arena, table, target, count + 1):
                continue
            for char in range(arena[span + at.RANGE_LOW], arena[span + at.RANGE_HIGH] + 1):
                while seen and arena[seen + at.SEEN_CHAR] < char:
                    seen = arena[seen + at.SEEN_SIBLING]
                if not seen or arena[seen + at.SEEN_CHAR] != char:
                    return True
                if top + 3 > bottom + arena[at.LIST_ROOM]:
                    raise ArenaFull
                arena[top], arena[top + 1] = target, count + 1
                arena[top + 2] = arena[seen + at.SEEN_CHILD]
                top += 3
        if top == bottom:
            return False
        top -= 3
        state, count, seen = arena[top], arena[top + 1], arena[top + 2]


@device
def narrow_alike(arena: Words, value: int, low: int, high: int, lowest: int, highest: int) -> bool:
    """Whether `value` is in the range; narrows two registers to the values with the same answer."""
    if value < low:
        arena[highest] = min(arena[highest], low - 1)
        return False
    if value > high:
        arena[lowest] = max(arena[lowest], high + 1)
        return False
    arena[lowest] = max(arena[lowest], low)
    arena[highest] = min(arena[highest], high)
    return True


@device
def _char_in(arena: Words, char: int, low: int, high: int) -> bool:
    return narrow_alike(arena, char, low, high, at.CHAR_LOW, at.CHAR_HIGH)


@device
def _first_literal_from(arena: Words, first: int, end: int, depth: int, char: int) -> int:
    """The first literal whose character at `depth` is at least `char`."""
    while first < end:
        middle = first + (end - first) // (2 * at.LITERAL_SIZE) * at.LITERAL_SIZE
        other = arena[arena[middle + at.CHARS] + depth] if depth < arena[middle + at.LENGTH] else -1
        _char_in(arena, char, other, other)
        if other < char:
            first = middle + at.LITERAL_SIZE
        else:
            end = middle
    return first


@device
def _dfa_target(arena: Words, table: int, state: int, char: int) -> int:
    row = dfa_row(arena, table, state)
    first = arena[table + at.DFA] + arena[row + at.FIRST_RANGE]
    end = arena[table + at.DFA] + arena[row + at.END_RANGE]
    while first < end:
        middle = first + (end - first) // (2 * at.RANGE_SIZE) * at.RANGE_SIZE
        if _char_in(arena, char, arena[middle + at.RANGE_LOW], arena[middle + at.RANGE_HIGH]):
            return arena[middle + at.RANGE_TARGET]
        if char < arena[middle + at.RANGE_LOW]:
            end = middle
        else:
            first = middle + at.RANGE_SIZE
    return at.NO_STATE


@device
def take_char(arena: Words, table: int, cursor: int, char: int, phase: int) -> int:
    """The cursor after `char`, or 0. Leaves in CHAR_LOW..CHAR_HIGH the characters that act alike.

    Those give the very same cursor, unless it keeps the key's text.
    """
    arena[at.CHAR_LOW], arena[at.CHAR_HIGH] = 0, LAST_CHAR
    frame, count = arena[cursor + at.CURSOR_FRAME], arena[cursor + at.CHAR_COUNT]

    end = arena[cursor + at.END_LITERAL]
    first = _first_literal_from(arena, arena[cursor + at.FIRST_LITERAL], end, count, char)
    if first < end and arena[arena[first + at.CHARS] + count] == char:
        end = _first_literal_from(arena, first, end, count, char + 1)
        arena[at.CHAR_LOW] = arena[at.CHAR_HIGH] = char
    else:
        first = end = 0
    count += 1

    state, seen = arena[cursor + at.DFA_STATE], arena[cursor + at.SEEN_SUFFIXES]
    if state != at.NO_STATE:
        state = _dfa_target(arena, table, state, char)
    if state != at.NO_STATE and not _fits_length(arena, table, state, count):
        state = at.NO_STATE
    if state != at.NO_STATE and seen > 0:
        sibling, seen = seen, 0
        while sibling:
            other = arena[sibling + at.SEEN_CHAR]
            if _char_in(arena, char, other, other):
                seen = arena[sibling + at.SEEN_CHILD]
            sibling = arena[sibling + at.SEEN_SIBLING] if other < char else 0
        may_be_used_up = seen != 0 and not arena[table + at.ROOMY]
        if may_be_used_up and not _has_unseen_ending(arena, table, state, count, seen):
            state = at.NO_STATE

    text = arena[cursor + at.KEY_TEXT]
    if state == at.NO_STATE:
        if first == end or (frame and not allows_any_declared(arena, table, frame, first, end)):
            return 0
        seen = text = 0
    elif keeps_text(arena, cursor):
        text = extend_text(arena, text, char)
    if first == end and arena[table + at.MAX_LENGTH] == at.UNBOUNDED:
        count = min(count, arena[table + at.MIN_LENGTH])

    after = draft(arena, at.CURSOR, at.CURSOR_SIZE)
    arena[after + at.FIRST_LITERAL] = first
    arena[after + at.END_LITERAL] = end
    arena[after + at.DFA_STATE] = state
    arena[after + at.CHAR_COUNT] = count
    arena[after + at.SEEN_SUFFIXES] = seen
    arena[after + at.KEY_TEXT] = text
    arena[after + at.CURSOR_FRAME] = frame
    arena[after + at.PHASE] = phase
    arena[after + at.PARTIAL] = 0
    return intern(arena, after)


@device
def takes_any(arena: Words, table: int, cursor: int, low: int, high: int) -> bool:
    while low <= high:
        if take_char(arena, table, cursor, low, at.BETWEEN):
            return True
        low = arena[at.CHAR_HIGH] + 1
    return False
