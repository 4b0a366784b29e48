"""Walking the token trie beside the DFA, and the token sets that a walk finds.

Invariant: the tokens found since `begin_finding` are those in the FOUND list plus, once that has
spilled, those in FOUND_BITS. Those found under a condition are in GUESSES instead.
"""

from edgegram.mask import layout as at
from edgegram.mask.jit import device
from edgegram.mask.kernels.memory import ArenaFull, Words, allocate, vocabulary_of
from edgegram.mask.kernels.transitions import learn_move

# More exits than this on one byte are not listed: a single walk of the whole trie is cheaper.
MOST_EXITS_PER_BYTE = 1024


@device
def begin_finding(arena: Words) -> None:
    arena[at.FOUND_COUNT] = arena[at.FOUND_SPILLED] = arena[at.GUESS_COUNT] = 0


@device
def _spill(arena: Words, words: int) -> None:
    bits = arena[at.FOUND_BITS]
    if not arena[at.FOUND_SPILLED]:
        for index in range(bits, bits + words):
            arena[index] = 0
    for index in range(arena[at.FOUND], arena[at.FOUND] + arena[at.FOUND_COUNT]):
        arena[bits + (arena[index] >> 5)] |= 1 << (arena[index] & 31)
    arena[at.FOUND_COUNT], arena[at.FOUND_SPILLED] = 0, 1


@device
def note_found(arena: Words, words: int, token: int) -> None:
    # Past this many, setting each bit costs more than merging whole words.
    if arena[at.FOUND_COUNT] > words >> 2:
        _spill(arena, words)
    arena[arena[at.FOUND] + arena[at.FOUND_COUNT]] = token
    arena[at.FOUND_COUNT] += 1


@device
def merge_into_found(arena: Words, words: int, dense_set: int) -> None:
    _spill(arena, words)
    bits = arena[at.FOUND_BITS]
    for word in range(words):
        arena[bits + word] |= arena[dense_set + at.SET_DATA + word]


@device
def finish_finding(arena: Words) -> int:
    """The tokens found, as a token set, or 0 if there are none."""
    source, count = arena[at.FOUND], arena[at.FOUND_COUNT]
    size = count
    if arena[at.FOUND_SPILLED]:
        size = vocabulary_of(arena)[at.MASK_WORDS]
        _spill(arena, size)
        source, count = arena[at.FOUND_BITS], at.DENSE
    if not size:
        return 0
    found = allocate(arena, at.SET_DATA + size)
    arena[found + at.SET_COUNT] = count
    for index in range(size):
        arena[found + at.SET_DATA + index] = arena[source + index]
    return found


@device
def _note_exits(arena: Words, vocabulary: Words, first: int, end: int) -> None:
    for node in range(first, end, at.TRIE_NODE_SIZE):
        tally = arena[at.EXITS_BY_BYTE] + (vocabulary[node + at.TRIE_ENTRY] & 0xFF)
        if arena[tally] < MOST_EXITS_PER_BYTE and arena[at.EXIT_COUNT] < at.EXIT_ROOM:
            arena[arena[at.EXITS] + arena[at.EXIT_COUNT]] = node
            arena[at.EXIT_COUNT] += 1
            arena[tally] += 1
        else:
            arena[tally] = MOST_EXITS_PER_BYTE


@device
def _note_guess(arena: Words, vocabulary: Words, token: int, condition: int) -> None:
    # Exits can lie under each other, so a token may be guessed many times.
    if arena[at.GUESS_COUNT] == vocabulary[at.TOKEN_COUNT] + arena[at.LIST_ROOM]:
        raise ArenaFull
    row = arena[at.GUESSES] + arena[at.GUESS_COUNT] * at.GUESS_SIZE
    arena[row + at.GUESS_TOKEN], arena[row + at.GUESS_CONDITION] = token, condition
    arena[at.GUESS_COUNT] += 1


@device
def _guess_all_under(arena: Words, vocabulary: Words, first: int, end: int) -> None:
    while first != end:
        for node in range(first, end, at.TRIE_NODE_SIZE):
            if vocabulary[node + at.TRIE_ENTRY] >= 0:
                _note_guess(arena, vocabulary, vocabulary[node + at.TRIE_ENTRY] >> 8, at.IF_SPELT)
        first, end = vocabulary[first + at.TRIE_CHILDREN], vocabulary[end + at.TRIE_CHILDREN]


@device
def _is_free(vocabulary: Words, node: int, free_text: int) -> bool:
    index = (node - vocabulary[at.TRIE]) // at.TRIE_NODE_SIZE
    summary = vocabulary[vocabulary[at.SUMMARIES] + index]
    other_classes = summary & ~free_text & ((1 << at.CLASS_BITS) - 1)
    return not other_classes and summary >> at.CLASS_BITS <= free_text >> at.CLASS_BITS


@device
def walk(arena: Words, state: int, node: int, end: int, notes_exits: bool, free_text: int) -> None:
    """Find the tokens allowed from `state` under the sibling trie nodes `node..end`.

    An exit is a node whose byte comes right after a place where the walk could end.
    Nodes whose tokens `free_text` covers (see `bulk`) are passed by.
    """
    vocabulary = vocabulary_of(arena)
    words = vocabulary[at.MASK_WORDS]
    bottom = top = arena[at.PATH]
    row = arena[state + at.ROW]
    while True:
        if node == end:
            if top == bottom:
                return
            top -= 3
            node, end, state = arena[top], arena[top + 1], arena[top + 2]
            row = arena[state + at.ROW]
        entry = vocabulary[node + at.TRIE_ENTRY]
        node += at.TRIE_NODE_SIZE
        following = arena[row + (entry & 0xFF)]
        if following == at.DEAD:
            continue
        if free_text and _is_free(vocabulary, node - at.TRIE_NODE_SIZE, free_text):
            continue
        if following == at.UNKNOWN:
            following = learn_move(arena, state, entry & 0xFF)
            row = arena[state + at.ROW]
        if following == at.DEAD:
            continue
        flags = arena[following + at.STATE_FLAGS]
        if entry >= 0 and flags < at.GUESSED:
            note_found(arena, words, entry >> 8)
        elif entry >= 0:
            condition = at.IF_SPELT if flags & at.GUESSED else flags >> at.CONDITION_SHIFT
            _note_guess(arena, vocabulary, entry >> 8, condition)
        first_child = vocabulary[node - at.TRIE_NODE_SIZE + at.TRIE_CHILDREN]
        end_child = vocabulary[node + at.TRIE_CHILDREN]
        if first_child == end_child:
            continue
        if notes_exits and flags & at.ACCEPTING:
            if flags >= at.GUESSED:
                _guess_all_under(arena, vocabulary, first_child, end_child)
                continue
            _note_exits(arena, vocabulary, first_child, end_child)
        if node != end:
            arena[top], arena[top + 1], arena[top + 2] = node, end, state
            top += 3
        node, end, state = first_child, end_child, following
        row = arena[state + at.ROW]
