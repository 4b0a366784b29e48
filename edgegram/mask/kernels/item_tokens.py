"""The tokens that an item allows whoever called its rule, worked out once for its general form.

Invariant: of the tokens of a source, an item allows exactly those that are listed, those guessed
whose conditions hold, and those under the exits that its callers allow.
"""

from edgegram.mask import layout as at
from edgegram.mask.jit import device
from edgegram.mask.kernels.bulk import find_free_text, find_in_bulk
from edgegram.mask.kernels.general import general_item, table_on
from edgegram.mask.kernels.items import begin_set, finish_set, keep, make_item
from edgegram.mask.kernels.memory import Words, allocate, draft, intern, vocabulary_of
from edgegram.mask.kernels.spelling import QUOTE_MARK
from edgegram.mask.kernels.transitions import move
from edgegram.mask.kernels.walks import MOST_EXITS_PER_BYTE, begin_finding, finish_finding, walk

LISTED, ITEM_EXITS, GUESS_WORDS, GUESS_ROWS = range(4)
# In place of ITEM_EXITS: the item goes on with exits that were too many to list.
UNLISTED = -1

# A record of exits is a count, these rows, and the trie nodes. A group is the exits on one byte,
# as offsets into the record. One that is unlisted starts at 0.
_GROUP_BYTE, _GROUP_START, _GROUP_END, _GROUP_SIZE = range(4)


@device
def _intern_exits(arena: Words) -> int:
    """The exits just noted. Items that end alike get one record, and so share what follows."""
    if not arena[at.EXIT_COUNT]:
        return 0
    vocabulary, tallies, groups = vocabulary_of(arena), arena[at.EXITS_BY_BYTE], 0
    for byte in range(256):
        groups += arena[tallies + byte] != 0
    start = 1 + groups * _GROUP_SIZE
    record = draft(arena, at.EXIT_LIST, start + arena[at.EXIT_COUNT])
    arena[record] = groups

    # A counting sort, in which each tally turns into a reference to its group.
    group = record + 1
    for byte in range(256):
        tally = arena[tallies + byte]
        if tally:
            listed = tally < MOST_EXITS_PER_BYTE
            arena[group + _GROUP_BYTE] = byte
            arena[group + _GROUP_START] = arena[group + _GROUP_END] = start if listed else 0
            start += tally if listed else 0
            arena[tallies + byte] = group
            group += _GROUP_SIZE
    for index in range(arena[at.EXITS], arena[at.EXITS] + arena[at.EXIT_COUNT]):
        group = arena[tallies + (vocabulary[arena[index] + at.TRIE_ENTRY] & 0xFF)]
        if arena[group + _GROUP_START]:
            arena[record + arena[group + _GROUP_END]] = arena[index]
            arena[group + _GROUP_END] += 1
    arena[record + at.SHAPE] = start << at.KIND_BITS | at.EXIT_LIST
    return intern(arena, record)


@device
def _walk_exits(arena: Words, state: int, exits: int) -> bool:
    """False if the state goes on with exits that are not listed."""
    for group in range(exits + 1, exits + 1 + arena[exits] * _GROUP_SIZE, _GROUP_SIZE):
        if move(arena, state, arena[group + _GROUP_BYTE]) == at.DEAD:
            continue
        if not arena[group + _GROUP_START]:
            return False
        for entry in range(exits + arena[group + _GROUP_START], exits + arena[group + _GROUP_END]):
            walk(arena, state, arena[entry], arena[entry] + at.TRIE_NODE_SIZE, True, 0)
    return True


@device
def walk_source(arena: Words, state: int, source: int, notes_exits: bool, free_text: int) -> None:
    """Walk the part of the vocabulary that a source other than exits names."""
    vocabulary = vocabulary_of(arena)
    root = vocabulary[at.TRIE if source == at.EVERY_TOKEN else at.BREAKERS]
    first = vocabulary[root + at.TRIE_CHILDREN]
    end = vocabulary[root + at.TRIE_NODE_SIZE + at.TRIE_CHILDREN]
    if source >= at.EVERY_BREAKER:
        walk(arena, state, first, end, notes_exits, free_text)
        return
    for node in range(first, end, at.TRIE_NODE_SIZE):
        if (vocabulary[node + at.TRIE_ENTRY] & 0xFF == QUOTE_MARK) == (source == at.QUOTED):
            walk(arena, state, node, node + at.TRIE_NODE_SIZE, notes_exits, 0)


@device
def _work_out(arena: Words, general: int, source: int) -> int:
    node, data = arena[general + at.ITEM_NODE], arena[general + at.ITEM_DATA]
    alone = make_item(arena, node, arena[general + at.ITEM_COUNT], data, 0, at.OUTERMOST)
    begin_set(arena, at.ANONYMOUS)
    keep(arena, alone)
    state = finish_set(arena)
    begin_finding(arena)
    arena[at.EXIT_COUNT], tallies = 0, arena[at.EXITS_BY_BYTE]
    for byte in range(256):
        arena[tallies + byte] = 0

    is_whole = True
    if source > at.EVERY_TOKEN:
        is_whole = _walk_exits(arena, state, source)
    else:
        table, free_text = table_on(arena, alone, at.STRING), 0
        if table and source == at.EVERY_TOKEN:
            free_text = find_free_text(arena, table, data)
        if free_text:
            find_in_bulk(arena, free_text)
        walk_source(arena, state, source, True, free_text)

    listed, exits = finish_finding(arena), _intern_exits(arena) if is_whole else UNLISTED
    words, guesses = arena[at.GUESS_COUNT] * at.GUESS_SIZE, arena[at.GUESSES]
    tokens = allocate(arena, GUESS_ROWS + words)
    arena[tokens + LISTED], arena[tokens + ITEM_EXITS] = listed, exits
    arena[tokens + GUESS_WORDS] = words
    for index in range(words):
        arena[tokens + GUESS_ROWS + index] = arena[guesses + index]
    return tokens


@device
def tokens_of(arena: Words, item: int, source: int) -> int:
    # With no callers the callee means nothing, so the source takes its place in the key.
    general = general_item(arena, item, source, True, source, at.OUTERMOST)
    if not arena[general + at.ITEM_MEMO]:
        arena[general + at.ITEM_MEMO] = _work_out(arena, general, source)
    return arena[general + at.ITEM_MEMO]
