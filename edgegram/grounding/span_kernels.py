"""The grounding mask: the tokens that go on copying a span of the record, or close it.

A cursor is one way to read the string so far as a piece of the record. Invariant: every cursor can
still reach an end, since it never passes LAST_END, which is one. So the mask is never empty.
"""

import math

import numpy as np

from edgegram.mask.jit import device, kernel

# A cursor. It may end wherever a word does, from FIRST_END to LAST_END. It stands WRITTEN bytes
# into one SPELLING of the character at POSITION. While the trie is walked, it also has a NODE.
START, FIRST_END, LAST_END, POSITION, SPELLING, WRITTEN, NODE, CURSOR_SIZE = range(8)
LENGTH, FIRST_BYTE = 0, 1  # A spelling.
ENTRY, CHILDREN, NODE_SIZE = range(3)  # A node of the vocabulary's trie; see mask/layout.py.
GOING_ON, CLOSING = 0, 1  # The two kinds of allowed token.
NO_NODE, NO_TOKEN = 0, -1
QUOTE = 0x22


@kernel
def advance(
    spellings: np.ndarray, cursors: np.ndarray, count: int, data: np.ndarray, spare: np.ndarray
) -> int:
    """Move the first `count` cursors past `data`, and return how many are left."""
    for byte in data:
        kept = 0
        for cursor in cursors[:count]:
            for spelling in _choices(spellings, cursor):
                if _next_byte(spellings, cursor, spelling) == byte and kept < len(spare):
                    _step(spellings, cursor, spelling, spare[kept])
                    kept += 1
        for index in range(kept):
            _copy(spare[index], cursors[index])
        count = kept
    return count


@kernel
def allow(
    trie: np.ndarray,
    root: int,
    spellings: np.ndarray,
    may_end: np.ndarray,
    cursors: np.ndarray,
    logits: np.ndarray,
    log_total: float,
    stack: np.ndarray,
    masks: np.ndarray,
    shares: np.ndarray,
    cursor_shares: np.ndarray,
    cursor_tokens: np.ndarray,
) -> None:
    """Set a mask for each kind of token, and its share of the probability exp(`log_total`).

    Also set, for each cursor, the share of the tokens that go on from it, and the likeliest.
    """
    masks[:] = 0
    shares[:] = 0.0
    cursor = stack[-1]
    for index in range(len(cursors)):
        cursor_shares[index], cursor_tokens[index] = 0.0, NO_TOKEN
        _copy(cursors[index], stack[0])
        stack[0, NODE], depth = root, 1
        while depth:
            depth -= 1
            _copy(stack[depth], cursor)
            if _may_close(may_end, cursor):
                # What follows the quote is for the schema's matcher to judge.
                node = _child(trie, cursor[NODE], QUOTE)
                node, end = _eldest_twin(trie, cursor[NODE], node), node and node + NODE_SIZE
                while node != end:
                    for inner in range(node, end, NODE_SIZE):
                        _add(trie[inner + ENTRY] >> 8, CLOSING, logits, log_total, masks, shares)
                    node, end = trie[node + CHILDREN], trie[end + CHILDREN]
            for spelling in _choices(spellings, cursor):
                node = _child(trie, cursor[NODE], _next_byte(spellings, cursor, spelling))
                if node != NO_NODE and depth < len(stack) - 1:
                    for twin in range(_eldest_twin(trie, cursor[NODE], node), node + 1, NODE_SIZE):
                        token = trie[twin + ENTRY] >> 8
                        _add(token, GOING_ON, logits, log_total, masks, shares)
                        _credit(token, index, logits, log_total, cursor_shares, cursor_tokens)
                    _step(spellings, cursor, spelling, stack[depth])
                    stack[depth, NODE] = node
                    depth += 1


@device
def _may_close(may_end: np.ndarray, cursor: np.ndarray) -> bool:
    position = cursor[POSITION]
    return cursor[WRITTEN] == 0 and position >= cursor[FIRST_END] and may_end[position]


@device
def _choices(spellings: np.ndarray, cursor: np.ndarray) -> range:
    """The spellings that the cursor may go on in."""
    first = end = np.int64(cursor[SPELLING])
    if cursor[WRITTEN]:
        end += 1
    elif cursor[POSITION] < cursor[LAST_END]:
        while end < spellings.shape[1] and spellings[cursor[POSITION], end, LENGTH]:
            end += 1
    return range(first, end)


@device
def _next_byte(spellings: np.ndarray, cursor: np.ndarray, spelling: int) -> int:
    return spellings[cursor[POSITION], spelling, FIRST_BYTE + cursor[WRITTEN]]


@device
def _step(spellings: np.ndarray, cursor: np.ndarray, spelling: int, after: np.ndarray) -> None:
    _copy(cursor, after)
    after[SPELLING], after[WRITTEN] = spelling, cursor[WRITTEN] + 1
    if after[WRITTEN] == spellings[cursor[POSITION], spelling, LENGTH]:
        after[POSITION], after[SPELLING], after[WRITTEN] = cursor[POSITION] + 1, 0, 0


@device
def _copy(cursor: np.ndarray, target: np.ndarray) -> None:
    for column in range(CURSOR_SIZE):
        target[column] = cursor[column]


@device
def _child(trie: np.ndarray, node: int, byte: int) -> int:
    """The last child that is spelt `byte`: of those spelt alike, it has the children."""
    first = trie[node + CHILDREN]
    low, high = 0, (trie[node + NODE_SIZE + CHILDREN] - first) // NODE_SIZE
    while low < high:
        middle = (low + high) // 2
        if trie[first + middle * NODE_SIZE + ENTRY] & 0xFF <= byte:
            low = middle + 1
        else:
            high = middle
    child = first + (low - 1) * NODE_SIZE
    return child if low and trie[child + ENTRY] & 0xFF == byte else NO_NODE


@device
def _eldest_twin(trie: np.ndarray, parent: int, node: int) -> int:
    """Tokens that are spelt alike have neighbouring nodes. This is the first of `node`'s."""
    while node > trie[parent + CHILDREN] and (trie[node - NODE_SIZE] ^ trie[node]) & 0xFF == 0:
        node -= NODE_SIZE
    return node


@device
def _add(
    token: int, kind: int, logits: np.ndarray, total: float, masks: np.ndarray, shares: np.ndarray
) -> None:
    if token >= 0 and not (masks[kind, token >> 5] >> (token & 31)) & 1:
        masks[kind, token >> 5] |= np.uint32(1 << (token & 31))
        shares[kind] += math.exp(logits[token] - total)


@device
def _credit(
    token: int, index: int, logits: np.ndarray, total: float, shares: np.ndarray, best: np.ndarray
) -> None:
    if token >= 0:
        shares[index] += math.exp(logits[token] - total)
        if best[index] == NO_TOKEN or logits[token] > logits[best[index]]:
            best[index] = token
