"""The part of a mask that an item has whoever called its rule, worked out once and shared.

Invariant: an item allows exactly the tokens of its share, the plain tokens that fit
`plain_room`, and the tokens under its share's exits that its callers allow.
"""

from edgegram.mask import layout as at
from edgegram.mask.jit import device
from edgegram.mask.kernels.bulk import find_in_bulk, find_promise
from edgegram.mask.kernels.cursors import dfa_row, keeps_text
from edgegram.mask.kernels.items import begin_set, finish_set, keep, make_item
from edgegram.mask.kernels.memory import Words, allocate, draft_copy, intern, vocabulary_of
from edgegram.mask.kernels.walks import (
    MOST_EXITS_PER_BYTE,
    begin_finding,
    finish_finding,
    walk_trie,
)

SHARE_TOKENS, SHARE_DOUBT, SHARE_GROUP_COUNT, SHARE_GROUPS = range(4)
# The exits on one byte. An unlisted group has too many, and starts at 0.
GROUP_BYTE, GROUP_START, GROUP_END, GROUP_SIZE = range(4)
NOT_PLAIN = -1


@device
def string_table(arena: Words, item: int) -> int:
    """The table of the string that the item is inside, or 0."""
    edge = arena[arena[item + at.ITEM_NODE] + at.FIRST_EDGE]
    return arena[edge + at.EDGE_ARGUMENT] if arena[edge + at.EDGE_KIND] == at.STRING else 0


@device
def _is_far_from_bounds(arena: Words, table: int, count: int, horizon: int) -> bool:
    room = arena[table + at.MAX_LENGTH] - count
    return count >= arena[table + at.MIN_LENGTH] and room > horizon + arena[table + at.REACH]


@device
def plain_room(arena: Words, item: int) -> int:
    """How many characters of any plain text the item takes, or NOT_PLAIN if it is picky."""
    table, cursor = string_table(arena, item), arena[item + at.ITEM_DATA]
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
def anonymous_item(arena: Words, item: int, horizon: int, callee: int, context: int) -> int:
    """The item without a key's text or counts that no token of `horizon` bytes can feel."""
    table, data = string_table(arena, item), arena[item + at.ITEM_DATA]
    if table:
        forgets = keeps_text(arena, data)
        cursor = draft_copy(arena, at.CURSOR, data)
        if forgets:
            arena[cursor + at.KEY_TEXT] = at.FORGOTTEN
        no_literals = arena[cursor + at.FIRST_LITERAL] == arena[cursor + at.END_LITERAL]
        if no_literals and not arena[cursor + at.SEEN_SUFFIXES]:
            count, least = arena[cursor + at.CHAR_COUNT], arena[table + at.MIN_LENGTH]
            if _is_far_from_bounds(arena, table, count, horizon):
                arena[cursor + at.CHAR_COUNT] = least
        data = intern(arena, cursor)
    count = _without_far_count(arena, item, horizon)
    return make_item(arena, arena[item + at.ITEM_NODE], count, data, callee, context)


@device
def _store_share(arena: Words, tokens: int) -> int:
    """A share of `tokens` and the exits just noted, grouped by byte."""
    vocabulary = vocabulary_of(arena)
    tallies = arena[at.EXITS_BY_BYTE]
    groups = 0
    if arena[at.EXIT_COUNT]:
        for byte in range(256):
            groups += arena[tallies + byte] != 0
    share = allocate(arena, SHARE_GROUPS + groups * GROUP_SIZE + arena[at.EXIT_COUNT])
    arena[share + SHARE_TOKENS] = tokens
    arena[share + SHARE_DOUBT] = arena[at.MET_DOUBT]
    arena[share + SHARE_GROUP_COUNT] = groups
    if not groups:
        return share

    # A counting sort, in which each tally turns into a reference to its group.
    group = share + SHARE_GROUPS
    start = group + groups * GROUP_SIZE
    for byte in range(256):
        tally = arena[tallies + byte]
        if tally:
            listed = tally < MOST_EXITS_PER_BYTE
            arena[group + GROUP_BYTE] = byte
            arena[group + GROUP_START] = arena[group + GROUP_END] = start if listed else 0
            start += tally if listed else 0
            arena[tallies + byte] = group
            group += GROUP_SIZE
    for index in range(arena[at.EXITS], arena[at.EXITS] + arena[at.EXIT_COUNT]):
        group = arena[tallies + (vocabulary[arena[index] + at.TRIE_ENTRY] & 0xFF)]
        if arena[group + GROUP_START]:
            arena[arena[group + GROUP_END]] = arena[index]
            arena[group + GROUP_END] += 1
    return share


@device
def share_of(arena: Words, item: int, takes_plain: bool) -> int:
    vocabulary = vocabulary_of(arena)
    horizon = vocabulary[at.LONGEST_BREAKER if takes_plain else at.LONGEST]
    alone = anonymous_item(arena, item, horizon, 0, at.OUTERMOST)
    if not arena[alone + at.ITEM_MEMO]:
        begin_set(arena, at.ANONYMOUS)
        keep(arena, alone)
        state = finish_set(arena)
        begin_finding(arena)
        arena[at.EXIT_COUNT] = arena[at.MET_DOUBT] = 0
        tallies = arena[at.EXITS_BY_BYTE]
        for byte in range(256):
            arena[tallies + byte] = 0
        table, promise = string_table(arena, alone), 0
        if table and not takes_plain:
            promise = find_promise(arena, table, arena[alone + at.ITEM_DATA])
        if promise:
            find_in_bulk(arena, promise)
        walk_trie(arena, state, vocabulary[at.BREAKERS if takes_plain else at.TRIE], True, promise)
        arena[alone + at.ITEM_MEMO] = _store_share(arena, finish_finding(arena))
    return arena[alone + at.ITEM_MEMO]
