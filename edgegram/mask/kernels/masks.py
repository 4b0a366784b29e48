"""A state's mask, kept as a plan: a few token sets to merge, nearly all of them shared.

Invariant: a plan's sets hold exactly the tokens after which the text can still be completed.
"""

from edgegram.mask import layout as at
from edgegram.mask.jit import device
from edgegram.mask.kernels.items import add, begin_set, expand, finish_set, keep, make_item
from edgegram.mask.kernels.memory import Words, allocate, length_of, vocabulary_of
from edgegram.mask.kernels.shares import (
    GROUP_BYTE,
    GROUP_END,
    GROUP_SIZE,
    GROUP_START,
    NOT_PLAIN,
    SHARE_DOUBT,
    SHARE_GROUP_COUNT,
    SHARE_GROUPS,
    SHARE_TOKENS,
    anonymous_item,
    plain_room,
    share_of,
    string_table,
)
from edgegram.mask.kernels.transitions import move, spell
from edgegram.mask.kernels.walks import (
    begin_finding,
    finish_finding,
    merge_into_found,
    note_found,
    walk,
    walk_trie,
)

PLAN_PLAIN, PLAN_COUNT, PLAN_SETS = range(3)

# With more items than this, one walk for them all is cheaper than a share for each.
_MOST_SHARES = 24


@device
def _after_return(arena: Words, item: int) -> int:
    """The state in which the item's callers go on."""
    callee, context = arena[item + at.ITEM_CALLEE], arena[item + at.ITEM_CONTEXT]
    ended = make_item(arena, at.END_NODE, 0, 0, callee, context)
    if not arena[ended + at.ITEM_MEMO]:
        begin_set(arena, at.ANONYMOUS)
        add(arena, at.END_NODE, 0, 0, callee, context)
        arena[ended + at.ITEM_MEMO] = finish_set(arena)
    return arena[ended + at.ITEM_MEMO]


@device
def _walk_exits(arena: Words, item: int, share: int) -> bool:
    """Find the tokens that run past the end of the item's rule. False if they are not listed."""
    groups = arena[share + SHARE_GROUP_COUNT]
    if not groups or arena[item + at.ITEM_CONTEXT] == at.OUTERMOST:
        return True
    state = _after_return(arena, item)
    for index in range(groups):
        group = share + SHARE_GROUPS + index * GROUP_SIZE
        if move(arena, state, arena[group + GROUP_BYTE]) == at.DEAD:
            continue
        if not arena[group + GROUP_START]:
            return False
        for entry in range(arena[group + GROUP_START], arena[group + GROUP_END]):
            walk(arena, state, arena[entry], arena[entry] + at.TRIE_NODE_SIZE, False, 0)
    return True


@device
def _walk_whole(arena: Words, state: int, root: int) -> None:
    horizon = vocabulary_of(arena)[at.LONGEST]
    begin_set(arena, at.ANONYMOUS)
    for index in range(at.STATE_ITEMS, length_of(arena, state)):
        item = arena[state + index]
        callee, context = arena[item + at.ITEM_CALLEE], arena[item + at.ITEM_CONTEXT]
        keep(arena, anonymous_item(arena, item, horizon, callee, context))
    walk_trie(arena, finish_set(arena), root, False, 0)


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
def _settle_doubts(arena: Words, state: int) -> None:
    vocabulary = vocabulary_of(arena)
    doubtful = vocabulary[at.DOUBTFUL_TOKENS]
    for index in range(vocabulary[doubtful + at.SET_COUNT]):
        token = vocabulary[doubtful + at.SET_DATA + index]
        if spell(arena, state, token) != at.DEAD:
            note_found(arena, vocabulary[at.MASK_WORDS], token)


@device
def _make_plan(arena: Words, state: int) -> int:
    vocabulary = vocabulary_of(arena)
    items, item_count = state + at.STATE_ITEMS, length_of(arena, state) - at.STATE_ITEMS
    shared = item_count if item_count <= _MOST_SHARES else 0
    plan = allocate(arena, PLAN_SETS + shared + 1)
    sets = plan + PLAN_SETS

    # Shares come first, and wait in the plan: making one uses the lists that exits use.
    room = NOT_PLAIN
    for index in range(item_count):
        item_room = plain_room(arena, arena[items + index])
        room = max(room, item_room)
        if shared:
            arena[sets + index] = share_of(arena, arena[items + index], item_room != NOT_PLAIN)

    begin_finding(arena)
    arena[at.MET_DOUBT] = 0
    count, covered = 0, shared == item_count
    for index in range(shared):
        share = arena[sets + index]
        covered = covered and _walk_exits(arena, arena[items + index], share)
        arena[at.MET_DOUBT] |= arena[share + SHARE_DOUBT]
        if arena[share + SHARE_TOKENS]:
            arena[sets + count] = arena[share + SHARE_TOKENS]
            count += 1
    if not covered:
        count = 0
        all_plain = room == vocabulary[at.LONGEST_PLAIN] and _all_in_strings(arena, state)
        _walk_whole(arena, state, vocabulary[at.BREAKERS if all_plain else at.TRIE])
    if arena[at.MET_DOUBT]:
        _settle_doubts(arena, state)
    _find_whole_tokens(arena, state)
    own = finish_finding(arena)
    arena[sets + count] = own
    arena[plan + PLAN_COUNT] = count + (own != 0)
    plain = vocabulary[at.PLAIN] + room * vocabulary[at.MASK_WORDS]
    arena[plan + PLAN_PLAIN] = 0 if room == NOT_PLAIN else plain
    return plan


@device
def _all_in_strings(arena: Words, state: int) -> bool:
    """Whether every item is between two characters of a string."""
    for index in range(at.STATE_ITEMS, length_of(arena, state)):
        item = arena[state + index]
        if not string_table(arena, item) or arena[arena[item + at.ITEM_DATA] + at.PHASE]:
            return False
    return True


@device
def fill_mask(arena: Words, state: int, mask: Words, size: int) -> None:
    if not arena[state + at.PLAN]:
        arena[state + at.PLAN] = _make_plan(arena, state)
    plan = arena[state + at.PLAN]
    vocabulary = vocabulary_of(arena)
    words, plain = vocabulary[at.MASK_WORDS], arena[plan + PLAN_PLAIN]
    if plain:
        for word in range(words):
            mask[word] = vocabulary[plain + word]
    for word in range(words if plain else 0, size):
        mask[word] = 0
    for index in range(arena[plan + PLAN_COUNT]):
        tokens = arena[plan + PLAN_SETS + index]
        data = tokens + at.SET_DATA
        if arena[tokens + at.SET_COUNT] == at.DENSE:
            for word in range(words):
                mask[word] |= arena[data + word]
        else:
            for entry in range(data, data + arena[tokens + at.SET_COUNT]):
                mask[arena[entry] >> 5] |= 1 << (arena[entry] & 31)
