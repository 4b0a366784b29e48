"""An item without all that no token can feel, so that many items have one general form.

Invariant: the general form allows the same tokens, except that a stand-in frame allows more. Each
of those is found under a condition (see `layout.CONDITION_SHIFT`).
"""

from edgegram.mask import layout as at
from edgegram.mask.jit import device
from edgegram.mask.kernels.cursors import dfa_row, keeps_text
from edgegram.mask.kernels.frames import allows_other, stand_in_frame
from edgegram.mask.kernels.items import make_item
from edgegram.mask.kernels.memory import Words, draft_copy, intern, vocabulary_of
from edgegram.mask.kernels.seen import holds_empty_text
from edgegram.mask.kernels.spelling import BACKSLASH, FIRST_PRINTABLE, LAST_ASCII, QUOTE_MARK, SLASH

NOT_PLAIN = -1


@device
def table_on(arena: Words, item: int, kind: int) -> int:
    """The table of the string that the item is inside (STRING) or before (QUOTE), or 0."""
    edge = arena[arena[item + at.ITEM_NODE] + at.FIRST_EDGE]
    return arena[edge + at.EDGE_ARGUMENT] if arena[edge + at.EDGE_KIND] == kind else 0


@device
def _is_far_from_bounds(arena: Words, table: int, count: int, horizon: int) -> bool:
    room = arena[table + at.MAX_LENGTH] - count
    return count >= arena[table + at.MIN_LENGTH] and room > horizon + arena[table + at.REACH]


@device
def plain_room(arena: Words, item: int) -> int:
    """How many characters of any plain text the item takes, or NOT_PLAIN if it is picky."""
    table, cursor = table_on(arena, item, at.STRING), arena[item + at.ITEM_DATA]
    if not table or arena[cursor + at.PHASE] != at.BETWEEN:
        return NOT_PLAIN
    state, count = arena[cursor + at.DFA_STATE], arena[cursor + at.CHAR_COUNT]
    if state == at.NO_STATE:
        return NOT_PLAIN
    openness = arena[dfa_row(arena, table, state) + at.OPENNESS]
    vocabulary = vocabulary_of(arena)
    most = arena[table + at.MAX_LENGTH]
    if most == at.UNBOUNDED or _is_far_from_bounds(arena, table, count, vocabulary[at.LONGEST]):
        return vocabulary[at.LONGEST_PLAIN] if openness != at.PICKY else NOT_PLAIN
    has_rivals = arena[cursor + at.FIRST_LITERAL] != arena[cursor + at.END_LITERAL]
    if openness == at.ENDS_ANYWHERE and not arena[cursor + at.SEEN_SUFFIXES] and not has_rivals:
        return min(most - count, vocabulary[at.LONGEST_PLAIN])
    return NOT_PLAIN


@device
def _without_far_count(arena: Words, item: int, horizon: int) -> int:
    loop, done = arena[arena[item + at.ITEM_NODE] + at.NODE_LOOP], arena[item + at.ITEM_COUNT] >> 1
    if loop:
        least = arena[loop + at.LOOP_LEAST]
        if done >= least and arena[loop + at.LOOP_MOST] - done > horizon + 1:
            done = least
        elif least - done > horizon + 1:
            done = 0
    return done << 1


@device
def _has_one_spelling(vocabulary: Words, char: int) -> bool:
    """Whether a token that goes on after `char` must hold it as one byte."""
    is_escaped = char in (QUOTE_MARK, BACKSLASH, SLASH)
    is_plain = FIRST_PRINTABLE <= char < LAST_ASCII and not is_escaped
    return is_plain and not vocabulary[at.HAS_LONG_ESCAPES]


@device
def _breaker_child(vocabulary: Words, node: int, byte: int) -> int:
    child = vocabulary[node + at.TRIE_NODE_SIZE + at.TRIE_CHILDREN] - at.TRIE_NODE_SIZE
    eldest = vocabulary[node + at.TRIE_CHILDREN]
    while child >= eldest and vocabulary[child + at.TRIE_ENTRY] & 0xFF > byte:
        child -= at.TRIE_NODE_SIZE
    return child if child >= eldest and vocabulary[child + at.TRIE_ENTRY] & 0xFF == byte else 0


@device
def _may_start_closed_text(vocabulary: Words, char: int) -> bool:
    if not _has_one_spelling(vocabulary, char):
        return True
    return vocabulary[vocabulary[at.CLOSED_STARTS] + (char >> 5)] >> (char & 31) & 1 != 0


@device
def _may_finish_literal(arena: Words, first: int, end: int, count: int) -> bool:
    """Whether some token may spell one character or more of a literal's rest, and close it."""
    vocabulary = vocabulary_of(arena)
    for literal in range(first, end, at.LITERAL_SIZE):
        chars, length = arena[literal + at.CHARS], arena[literal + at.LENGTH]
        if length == count or not _may_start_closed_text(vocabulary, arena[chars + count]):
            continue
        node = vocabulary[at.BREAKERS]
        for index in range(chars + count, chars + length):
            if not node or not _has_one_spelling(vocabulary, arena[index]):
                break
            node = _breaker_child(vocabulary, node, arena[index])
        if node:
            return True
    return False


@device
def _felt_seen(arena: Words, table: int, seen: int, source: int) -> int:
    """`seen`, or the empty set if no token of `source` can repeat one of its texts."""
    if not arena[table + at.ROOMY]:
        return seen
    if holds_empty_text(arena, seen) and source != at.UNQUOTED:
        return seen
    sibling = 0 if source == at.QUOTED else seen
    while sibling:
        char = arena[sibling + at.SEEN_CHAR]
        if char != at.END_OF_TEXT and _may_start_closed_text(vocabulary_of(arena), char):
            return seen
        sibling = arena[sibling + at.SEEN_SIBLING]
    return 0


@device
def _general_cursor(arena: Words, table: int, cursor: int, source: int, frame: int) -> int:
    first, end = arena[cursor + at.FIRST_LITERAL], arena[cursor + at.END_LITERAL]
    count, seen = arena[cursor + at.CHAR_COUNT], arena[cursor + at.SEEN_SUFFIXES]
    if source == at.QUOTED and first != end and arena[first + at.LENGTH] == count:
        end = first + at.LITERAL_SIZE
    elif source == at.QUOTED or (
        source == at.UNQUOTED and not _may_finish_literal(arena, first, end, count)
    ):
        first = end = 0
    if seen and arena[cursor + at.PHASE] == at.BETWEEN:
        seen = _felt_seen(arena, table, seen, source)
    horizon = vocabulary_of(arena)[at.LONGEST_BREAKER if source < at.EVERY_TOKEN else at.LONGEST]
    if first == end and not seen and _is_far_from_bounds(arena, table, count, horizon):
        count = arena[table + at.MIN_LENGTH]
    forgets = keeps_text(arena, cursor)

    general = draft_copy(arena, at.CURSOR, cursor)
    arena[general + at.FIRST_LITERAL], arena[general + at.END_LITERAL] = first, end
    arena[general + at.CHAR_COUNT], arena[general + at.SEEN_SUFFIXES] = count, seen
    arena[general + at.CURSOR_FRAME] = frame
    if forgets:
        arena[general + at.KEY_TEXT] = at.FORGOTTEN
    return intern(arena, general)


@device
def general_item(
    arena: Words, item: int, source: int, stands_in: bool, callee: int, to: int
) -> int:
    """The item as the tokens of `source` see it, with this callee and the context `to`."""
    data = arena[item + at.ITEM_DATA]
    inside, before = table_on(arena, item, at.STRING), table_on(arena, item, at.QUOTE)
    if inside:
        frame = arena[data + at.CURSOR_FRAME]
        if frame and stands_in and arena[inside + at.HAS_MANY_FRAMES]:
            frame = stand_in_frame(arena, arena[inside + at.DFA] != 0, 0)
        data = _general_cursor(arena, inside, data, source, frame)
    elif before and data and stands_in and arena[before + at.HAS_MANY_FRAMES]:
        seen = _felt_seen(arena, before, arena[data + at.OTHERS_SEEN], at.EVERY_TOKEN)
        data = stand_in_frame(arena, allows_other(arena, before, data), seen)
    count = _without_far_count(arena, item, vocabulary_of(arena)[at.LONGEST])
    return make_item(arena, arena[item + at.ITEM_NODE], count, data, callee, to)
