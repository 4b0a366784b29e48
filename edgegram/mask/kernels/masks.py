"""A state's mask, kept as a few token sets to merge, nearly all of them shared with other states.

Invariant: the sets hold exactly the tokens after which the text can still be completed.
"""

from edgegram.mask import layout as at
from edgegram.mask.jit import device
from edgegram.mask.kernels.frames import allows_any_declared
from edgegram.mask.kernels.general import NOT_PLAIN, general_item, plain_room, table_on
from edgegram.mask.kernels.item_tokens import (
    GUESS_ROWS,
    GUESS_WORDS,
    ITEM_EXITS,
    LISTED,
    UNLISTED,
    tokens_of,
    walk_source,
)
from edgegram.mask.kernels.items import add, begin_set, expand, finish_set, keep, make_item
from edgegram.mask.kernels.memory import Words, allocate, length_of, vocabulary_of
from edgegram.mask.kernels.transitions import spell
from edgegram.mask.kernels.walks import (
    begin_finding,
    finish_finding,
    merge_into_found,
    note_found,
)

_PLAIN_BITS, _SET_COUNT, _SETS = range(3)

# With more items than this, one walk for them all is cheaper than a walk for each.
_MOST_ITEMS = 24
# A set with no more tokens is copied: that costs less than fetching it for every mask.
_MOST_COPIED = 16
_TOO_MANY = -1


@device
def _after_return(arena: Words, item: int, here: int) -> int:
    """The state in which the item's callers go on, or 0 if it has none."""
    callee, context = arena[item + at.ITEM_CALLEE], arena[item + at.ITEM_CONTEXT]
    context = here if context == at.HERE else context
    if context == at.OUTERMOST:
        return 0
    ended = make_item(arena, at.END_NODE, 0, 0, callee, context)
    if not arena[ended + at.ITEM_MEMO]:
        begin_set(arena, 0)
        add(arena, at.END_NODE, 0, 0, callee, context)
        arena[ended + at.ITEM_MEMO] = finish_set(arena)
    return arena[ended + at.ITEM_MEMO]


@device
def _add_part(arena: Words, end: int, item: int, source: int, here: int) -> int:
    """List what the item takes of `source`, in the row at `end`. Returns the list's new end."""
    if end == _TOO_MANY:
        return end
    tokens = tokens_of(arena, item, source)
    exits = arena[tokens + ITEM_EXITS]
    if not (exits or arena[tokens + LISTED] or arena[tokens + GUESS_WORDS]):
        return end
    if exits == UNLISTED or end == arena[at.PARTS] + at.MOST_PARTS * at.PART_SIZE:
        return _TOO_MANY
    onward = _after_return(arena, item, here) if exits else 0
    for part in range(arena[at.PARTS], end if onward else 0, at.PART_SIZE):
        is_followed = arena[part + at.PART_ONWARD] == onward
        if is_followed and arena[arena[part + at.PART_TOKENS] + ITEM_EXITS] == exits:
            onward = 0
            break
    arena[end + at.PART_TOKENS], arena[end + at.PART_ITEM] = tokens, item
    arena[end + at.PART_ONWARD] = onward
    return end + at.PART_SIZE


@device
def _add_parts_of(arena: Words, end: int, state: int, source: int) -> int:
    """The same for each item of a state. If few, the rules it calls stand for their callers."""
    expansion = expand(arena, state)
    items, count = expansion + at.EXPANSION_ITEMS, arena[expansion + at.EXPANSION_COUNT]
    if count > _MOST_ITEMS:
        items, count = state + at.STATE_ITEMS, length_of(arena, state) - at.STATE_ITEMS
    if count > _MOST_ITEMS and source == at.EVERY_TOKEN:
        return _TOO_MANY
    here = arena[expansion + at.EXPANSION_CONTEXT]
    for index in range(items, items + count):
        item = arena[index]
        if source != at.EVERY_TOKEN or plain_room(arena, item) == NOT_PLAIN:
            end = _add_part(arena, end, item, source, here)
        elif arena[arena[item + at.ITEM_DATA] + at.CURSOR_FRAME]:
            # Only the tokens that close the key at once can tell most keys apart.
            end = _add_part(arena, end, item, at.UNQUOTED, here)
            end = _add_part(arena, end, item, at.QUOTED, here)
        else:
            end = _add_part(arena, end, item, at.EVERY_BREAKER, here)
    return end


@device
def _list_parts(arena: Words, state: int) -> int:
    """Follow tokens from rule to caller for as long as any is left. Each rule takes a byte."""
    part = arena[at.PARTS]
    end = _add_parts_of(arena, part, state, at.EVERY_TOKEN)
    while part < end:
        if arena[part + at.PART_ONWARD] > at.DEAD:
            exits = arena[arena[part + at.PART_TOKENS] + ITEM_EXITS]
            end = _add_parts_of(arena, end, arena[part + at.PART_ONWARD], exits)
        part += at.PART_SIZE
    return end


@device
def _settle(arena: Words, state: int, item: int, first: int, words: int) -> None:
    """Find those of the item's guessed tokens, in these rows, that the state really allows."""
    mask_words = vocabulary_of(arena)[at.MASK_WORDS]
    for row in range(first, first + words, at.GUESS_SIZE):
        token, condition = arena[row + at.GUESS_TOKEN], arena[row + at.GUESS_CONDITION]
        if condition == at.IF_SPELT:
            holds = spell(arena, state, token) != at.DEAD
        else:
            table, frame = table_on(arena, item, at.QUOTE), arena[item + at.ITEM_DATA]
            if not table:
                table, frame = table_on(arena, item, at.STRING), arena[frame + at.CURSOR_FRAME]
            low, high = arena[condition + at.FIRST_LITERAL], arena[condition + at.END_LITERAL]
            holds = allows_any_declared(arena, table, frame, low, high)
        if holds:
            note_found(arena, mask_words, token)


@device
def _walk_whole(arena: Words, state: int, source: int) -> None:
    begin_set(arena, at.ANONYMOUS)
    for index in range(at.STATE_ITEMS, length_of(arena, state)):
        item = arena[state + index]
        callee, context = arena[item + at.ITEM_CALLEE], arena[item + at.ITEM_CONTEXT]
        keep(arena, general_item(arena, item, at.EVERY_TOKEN, False, callee, context))
    walk_source(arena, finish_set(arena), source, False, 0)
    _settle(arena, state, 0, arena[at.GUESSES], arena[at.GUESS_COUNT] * at.GUESS_SIZE)


@device
def _find_whole_tokens(arena: Words, state: int) -> None:
    """Find the end tokens, and the tokens that the grammar names."""
    vocabulary = vocabulary_of(arena)
    words = vocabulary[at.MASK_WORDS]
    if arena[state + at.STATE_FLAGS] & at.ACCEPTING:
        ends = vocabulary[at.END_TOKENS]
        for index in range(vocabulary[ends + at.SET_COUNT]):
            note_found(arena, words, vocabulary[ends + at.SET_DATA + index])
    if not arena[at.HAS_TOKEN_EDGES]:
        return
    expansion = expand(arena, state)
    for index in range(arena[expansion + at.EXPANSION_COUNT]):
        item = arena[expansion + at.EXPANSION_ITEMS + index]
        edge = arena[arena[item + at.ITEM_NODE] + at.FIRST_EDGE]
        while edge:
            if arena[edge + at.EDGE_KIND] == at.TOKENS:
                merge_into_found(arena, words, arena[edge + at.EDGE_ARGUMENT])
            edge = arena[edge + at.NEXT_EDGE]


@device
def _all_in_strings(arena: Words, state: int) -> bool:
    """Whether every item is between two characters of a string."""
    for index in range(at.STATE_ITEMS, length_of(arena, state)):
        item = arena[state + index]
        if not table_on(arena, item, at.STRING) or arena[arena[item + at.ITEM_DATA] + at.PHASE]:
            return False
    return True


@device
def _gather_sets(arena: Words, state: int) -> int:
    vocabulary = vocabulary_of(arena)
    words, room = vocabulary[at.MASK_WORDS], NOT_PLAIN
    for index in range(at.STATE_ITEMS, length_of(arena, state)):
        room = max(room, plain_room(arena, arena[state + index]))
    end = _list_parts(arena, state)

    begin_finding(arena)
    if end == _TOO_MANY:
        all_plain = room == vocabulary[at.LONGEST_PLAIN] and _all_in_strings(arena, state)
        _walk_whole(arena, state, at.EVERY_BREAKER if all_plain else at.EVERY_TOKEN)
    large = first = arena[at.PARTS]  # The sets that are not copied replace the rows already read.
    for part in range(first, end, at.PART_SIZE):
        tokens, item = arena[part + at.PART_TOKENS], arena[part + at.PART_ITEM]
        _settle(arena, state, item, tokens + GUESS_ROWS, arena[tokens + GUESS_WORDS])
        listed = arena[tokens + LISTED]
        if listed and 0 <= arena[listed + at.SET_COUNT] <= _MOST_COPIED:
            for index in range(arena[listed + at.SET_COUNT]):
                note_found(arena, words, arena[listed + at.SET_DATA + index])
        elif listed:
            known = first
            while known < large and arena[known] != listed:
                known += 1
            arena[known] = listed
            large += known == large
    _find_whole_tokens(arena, state)
    arena[large] = finish_finding(arena)

    count = large - first + (arena[large] != 0)
    sets = allocate(arena, _SETS + count)
    arena[sets + _PLAIN_BITS] = 0 if room == NOT_PLAIN else vocabulary[at.PLAIN] + room * words
    arena[sets + _SET_COUNT] = count
    for index in range(count):
        arena[sets + _SETS + index] = arena[first + index]
    return sets


@device
def fill_mask(arena: Words, state: int, mask: Words, size: int) -> None:
    if not arena[state + at.TOKEN_SETS]:
        arena[state + at.TOKEN_SETS] = _gather_sets(arena, state)
    sets = arena[state + at.TOKEN_SETS]
    vocabulary = vocabulary_of(arena)
    words, plain = vocabulary[at.MASK_WORDS], arena[sets + _PLAIN_BITS]
    if plain:
        for word in range(words):
            mask[word] = vocabulary[plain + word]
    for word in range(words if plain else 0, size):
        mask[word] = 0
    for index in range(arena[sets + _SET_COUNT]):
        tokens = arena[sets + _SETS + index]
        data = tokens + at.SET_DATA
        if arena[tokens + at.SET_COUNT] == at.DENSE:
            for word in range(words):
                mask[word] |= arena[data + word]
        else:
            for entry in range(data, data + arena[tokens + at.SET_COUNT]):
                mask[arena[entry] >> 5] |= 1 << (arena[entry] & 31)
