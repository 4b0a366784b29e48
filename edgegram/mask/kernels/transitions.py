"""The lazy DFA's moves on bytes and tokens.

Invariant: working out one byte's move also finds the range of bytes that move alike, so a state
costs one miss for each such range, not for each byte.
"""

from edgegram.mask import layout as at
from edgegram.mask.jit import device
from edgegram.mask.kernels.cursors import label_at_end, start_cursor
from edgegram.mask.kernels.frames import allows_declared, with_key
from edgegram.mask.kernels.items import advance, begin_set, expand, finish_set, keep_items_of
from edgegram.mask.kernels.memory import Words, allocate, draft_copy, intern, vocabulary_of
from edgegram.mask.kernels.seen import holds_empty_text, with_text
from edgegram.mask.kernels.spelling import QUOTE_MARK, byte_in, take_byte


@device
def _set_condition(arena: Words, condition: int) -> None:
    """A later condition on a key implies the earlier ones, so it replaces them."""
    flags = arena[at.NEXT_FLAGS] & (1 << at.CONDITION_SHIFT) - 1
    arena[at.NEXT_FLAGS] = condition << at.CONDITION_SHIFT | flags


@device
def _close_string(arena: Words, item: int, edge: int, here: int) -> None:
    """Add what follows the closing quote."""
    table, cursor = arena[edge + at.EDGE_ARGUMENT], arena[item + at.ITEM_DATA]
    frame, count = arena[cursor + at.CURSOR_FRAME], arena[cursor + at.CHAR_COUNT]
    literal = arena[cursor + at.FIRST_LITERAL]
    if literal == arena[cursor + at.END_LITERAL] or arena[literal + at.LENGTH] != count:
        literal = 0
    label = label_at_end(arena, table, arena[cursor + at.DFA_STATE], count)
    if not frame:
        if literal or label >= 0:
            advance(arena, item, arena[edge + at.EDGE_TARGET], 0, here)
        return

    others = 0
    if literal:
        if not allows_declared(arena, table, frame, literal):
            return
        if arena[at.ASSUMED_KEY]:
            only = draft_copy(arena, at.CURSOR, cursor)
            arena[only + at.END_LITERAL] = literal + at.LITERAL_SIZE
            _set_condition(arena, intern(arena, only))
        tails = arena[literal + at.TAILS]
    else:
        seen, text = arena[cursor + at.SEEN_SUFFIXES], arena[cursor + at.KEY_TEXT]
        if label < 0 or holds_empty_text(arena, seen):
            return
        if seen == at.FORGOTTEN:
            arena[at.NEXT_FLAGS] |= at.GUESSED
        others = at.FORGOTTEN
        if text != at.FORGOTTEN:
            others = with_text(arena, arena[frame + at.OTHERS_SEEN], text)
        tails = arena[arena[table + at.OTHER_TAILS] + label]
    for index in range(arena[tails]):
        tail = tails + 1 + index * at.TAIL_SIZE
        after = with_key(arena, table, frame, literal, others, arena[tail + at.TAIL_MEETS])
        advance(arena, item, arena[tail + at.TAIL_NODE], after, here)


@device
def _scan_string(arena: Words, item: int, edge: int, here: int, byte: int) -> None:
    table, cursor = arena[edge + at.EDGE_ARGUMENT], arena[item + at.ITEM_DATA]
    if arena[cursor + at.SEEN_SUFFIXES] == at.FORGOTTEN and not arena[table + at.ROOMY]:
        arena[at.NEXT_FLAGS] |= at.GUESSED
    arena[at.ASSUMED_KEY] = 0
    if arena[cursor + at.PHASE] == at.BETWEEN and byte_in(arena, byte, QUOTE_MARK, QUOTE_MARK):
        _close_string(arena, item, edge, here)
        return
    after = take_byte(arena, table, cursor, byte)
    if after and arena[at.ASSUMED_KEY]:
        is_whole = arena[after + at.PHASE] == at.BETWEEN
        is_declared = arena[after + at.DFA_STATE] == at.NO_STATE
        _set_condition(arena, after if is_whole and is_declared else at.IF_SPELT)
    if after:
        advance(arena, item, arena[item + at.ITEM_NODE], after, here)


@device
def _scan(arena: Words, state: int, byte: int) -> int:
    expansion = expand(arena, state)
    here = arena[expansion + at.EXPANSION_CONTEXT]
    begin_set(arena, arena[state + at.STATE_FLAGS] & ~at.ACCEPTING)
    arena[at.BYTE_LOW], arena[at.BYTE_HIGH] = 0, 255
    for index in range(arena[expansion + at.EXPANSION_COUNT]):
        item = arena[expansion + at.EXPANSION_ITEMS + index]
        data = arena[item + at.ITEM_DATA]
        edge = arena[arena[item + at.ITEM_NODE] + at.FIRST_EDGE]
        while edge:
            kind, argument = arena[edge + at.EDGE_KIND], arena[edge + at.EDGE_ARGUMENT]
            target = arena[edge + at.EDGE_TARGET]
            if kind == at.BYTES:
                if byte_in(arena, byte, argument, arena[edge + at.EDGE_EXTRA]):
                    advance(arena, item, target, data, here)
            elif kind == at.QUOTE:
                if byte_in(arena, byte, QUOTE_MARK, QUOTE_MARK):
                    advance(arena, item, target, start_cursor(arena, argument, data), here)
            elif kind == at.STRING:
                _scan_string(arena, item, edge, here, byte)
            edge = arena[edge + at.NEXT_EDGE]
    return finish_set(arena)


@device
def learn_move(arena: Words, state: int, byte: int) -> int:
    """The move that the state's row lacks. Most states see one byte, so the first needs no row."""
    sole_byte, sole_next = arena[state + at.SOLE_BYTE], arena[state + at.SOLE_NEXT]
    if sole_next and byte == sole_byte:
        return sole_next
    following = _scan(arena, state, byte)
    low, high = arena[at.BYTE_LOW], arena[at.BYTE_HIGH]
    row = arena[state + at.ROW]
    is_walked = arena[state + at.STATE_FLAGS] & at.ANONYMOUS != 0 and low < high
    if row == arena[at.BLANK_ROW] and not sole_next and not is_walked:
        arena[state + at.SOLE_BYTE], arena[state + at.SOLE_NEXT] = byte, following
        return following
    if row == arena[at.BLANK_ROW]:
        row = allocate(arena, 256)
        for index in range(row, row + 256):
            arena[index] = at.UNKNOWN
        arena[row + sole_byte] = sole_next
        arena[state + at.ROW] = row
    for index in range(row + low, row + high + 1):
        arena[index] = following
    return following


@device
def move(arena: Words, state: int, byte: int) -> int:
    following = arena[arena[state + at.ROW] + byte]
    return following if following != at.UNKNOWN else learn_move(arena, state, byte)


@device
def has_token(arena: Words, dense_set: int, token: int) -> bool:
    return arena[dense_set + at.SET_DATA + (token >> 5)] >> (token & 31) & 1 != 0


@device
def spell(arena: Words, state: int, token: int) -> int:
    """The state after the bytes of a text token."""
    vocabulary = vocabulary_of(arena)
    starts = vocabulary[at.SPELLING_STARTS] + token
    for index in range(vocabulary[starts], vocabulary[starts + 1]):
        state = move(arena, state, vocabulary[index >> 2] >> 8 * (index & 3) & 0xFF)
        if state == at.DEAD:
            break
    return state


@device
def _cross_token_edges(arena: Words, state: int, token: int, spelt: int) -> int:
    """The union of `spelt` and where the token leads as a whole."""
    expansion = expand(arena, state)
    begin_set(arena, 0 if spelt == at.DEAD else arena[spelt + at.STATE_FLAGS])
    if spelt != at.DEAD:
        keep_items_of(arena, spelt)
    for index in range(arena[expansion + at.EXPANSION_COUNT]):
        item = arena[expansion + at.EXPANSION_ITEMS + index]
        edge = arena[arena[item + at.ITEM_NODE] + at.FIRST_EDGE]
        while edge:
            kind, argument = arena[edge + at.EDGE_KIND], arena[edge + at.EDGE_ARGUMENT]
            if kind == at.TOKENS and has_token(arena, argument, token):
                here = arena[expansion + at.EXPANSION_CONTEXT]
                advance(arena, item, arena[edge + at.EDGE_TARGET], arena[item + at.ITEM_DATA], here)
            edge = arena[edge + at.NEXT_EDGE]
    return finish_set(arena)


@device
def accept_token(arena: Words, state: int, token: int) -> int:
    vocabulary = vocabulary_of(arena)
    if token < 0 or token >= vocabulary[at.TOKEN_COUNT]:
        return at.DEAD
    role = vocabulary[vocabulary[at.ROLES] + token]
    if role == at.END_TOKEN and arena[state + at.STATE_FLAGS] & at.ACCEPTING:
        begin_set(arena, at.ACCEPTING)
        return finish_set(arena)
    spelt = spell(arena, state, token) if role == at.TEXT_TOKEN else at.DEAD
    return _cross_token_edges(arena, state, token, spelt) if arena[at.HAS_TOKEN_EDGES] else spelt
