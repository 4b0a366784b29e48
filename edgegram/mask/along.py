"""Finds the tokens that go on with a text, from each of its bytes."""

import numpy as np

from edgegram.mask.jit import device, kernel
from edgegram.mask.layout import TRIE_CHILDREN, TRIE_ENTRY, TRIE_NODE_SIZE

START, TOKEN, LENGTH, FOUND_SIZE = range(4)  # A row of what is found.
_NO_NODE = 0


@kernel
def find_along(
    trie: np.ndarray, root: int, spellings: np.ndarray, stack: np.ndarray, found: np.ndarray
) -> int:
    """Fill `found` in the order of starts, and return how many rows there are, or would be.

    Each byte of a token is that of either row of `spellings`.
    """
    count, size = 0, spellings.shape[1]
    for start in range(size):
        stack[0, 0], stack[0, 1], depth = root, start, 1
        while depth:
            depth -= 1
            parent, at = stack[depth, 0], stack[depth, 1]
            for row in range(1 if spellings[0, at] == spellings[1, at] else 2):
                byte, eldest = spellings[row, at], trie[parent + TRIE_CHILDREN]
                node = _child(trie, parent, byte)
                # Tokens that are spelt alike have neighbouring nodes.
                for twin in range(node, eldest - 1, -TRIE_NODE_SIZE):
                    if _byte(trie, twin) != byte:
                        break
                    token = trie[twin + TRIE_ENTRY] >> 8
                    if token >= 0 and count < len(found):
                        found[count, START], found[count, TOKEN] = start, token
                        found[count, LENGTH] = at + 1 - start
                    count += token >= 0
                if node != _NO_NODE and at + 1 < size and depth < len(stack):
                    stack[depth, 0], stack[depth, 1] = node, at + 1
                    depth += 1
    return count


@device
def _child(trie: np.ndarray, node: int, byte: int) -> int:
    """The last child that is spelt `byte`: of those spelt alike, it has the children."""
    first = trie[node + TRIE_CHILDREN]
    low, high = 0, (trie[node + TRIE_NODE_SIZE + TRIE_CHILDREN] - first) // TRIE_NODE_SIZE
    while low < high:
        middle = (low + high) // 2
        if _byte(trie, first + middle * TRIE_NODE_SIZE) <= byte:
            low = middle + 1
        else:
            high = middle
    child = first + (low - 1) * TRIE_NODE_SIZE
    return child if low and _byte(trie, child) == byte else _NO_NODE


@device
def _byte(trie: np.ndarray, node: int) -> int:
    return trie[node + TRIE_ENTRY] & 0xFF
