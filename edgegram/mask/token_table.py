"""Builds the table that the kernels know a vocabulary by: spellings, tries and bitsets."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from edgegram.mask import layout as at
from edgegram.mask.utf8 import UNFINISHED_CHAR, WHOLE_CHAR

Table = NDArray[np.int32]

# Plain text is what a JSON string holds without escapes. A token may stop inside a character.
_PLAIN_RUN = rb'(?:(?![\x00-\x1f"\\])(?:' + WHOLE_CHAR + rb"))*"
_PLAIN = re.compile(_PLAIN_RUN + rb"(?:" + UNFINISHED_CHAR + rb")?")
_BREAKER = re.compile(_PLAIN_RUN + rb'["\\]')
_DOUBTFUL = re.compile(rb'".*".', re.DOTALL)
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))


def build_table(spellings: Sequence[bytes], roles: Sequence[int], kinds: Sequence[int]) -> Table:
    header = np.zeros(at.VOCABULARY_HEADER, np.int32)
    parts = [header]

    def append(field: int, values: Iterable[int] | Table) -> None:
        header[field] = sum(map(len, parts))
        parts.append(np.asarray(values, np.int32))

    count = len(spellings)
    words = (count + 31) // 32
    texts = {token: spellings[token] for token in range(count) if roles[token] == at.TEXT_TOKEN}
    header[at.TOKEN_COUNT], header[at.MASK_WORDS] = count, words
    header[at.LONGEST] = max(map(len, texts.values()), default=0)
    append(at.ROLES, roles)
    append(at.KINDS, kinds)

    first_byte = 4 * (sum(map(len, parts)) + count + 1)
    append(at.SPELLING_STARTS, np.cumsum([first_byte, *map(len, spellings)]))
    joined = b"".join(spellings)
    parts.append(np.frombuffer(joined + bytes(-len(joined) % 4), "<i4"))

    plain_lengths = np.full(words * 32, at.UNBOUNDED)
    breakers = {}
    for token, text in texts.items():
        if _PLAIN.fullmatch(text):
            plain_lengths[token] = len(text.translate(None, _CONTINUATION_BYTES))
        elif _BREAKER.match(text):
            breakers[token] = text
    longest_plain = plain_lengths[plain_lengths != at.UNBOUNDED].max(initial=0)
    header[at.LONGEST_PLAIN] = longest_plain
    header[at.LONGEST_BREAKER] = max(map(len, breakers.values()), default=0)
    append(at.PLAIN, np.concatenate([bits(plain_lengths <= n) for n in range(longest_plain + 1)]))

    append(at.TRIE, _trie(texts, sum(map(len, parts))))
    append(at.BREAKERS, _trie(breakers, sum(map(len, parts))))
    ends = [token for token in range(count) if roles[token] == at.END_TOKEN]
    append(at.END_TOKENS, [len(ends), *ends])
    doubtful = [token for token, text in texts.items() if _DOUBTFUL.search(text)]
    append(at.DOUBTFUL_TOKENS, [len(doubtful), *doubtful])
    return np.concatenate(parts)


def bits(flags: NDArray[np.bool_]) -> Table:
    """A bitset of `flags`, whose length is a multiple of 32."""
    return np.packbits(flags, bitorder="little").view("<i4")


def _trie(texts: dict[int, bytes], offset: int) -> Table:
    """The trie's nodes in level order, for a table that holds them from `offset` on.

    Tokens that are spelt alike get a node each, and the last of those has the children.
    """
    ordered = sorted(texts, key=texts.__getitem__)
    tokens = np.array(ordered, np.int64)
    lengths = np.array([len(texts[token]) for token in ordered], np.int64)
    starts = np.cumsum(lengths) - lengths
    joined = np.frombuffer(b"".join(map(texts.__getitem__, ordered)), np.uint8)

    entries, parents = [np.array([at.NO_TOKEN << 8])], [np.array([-1])]
    reached = np.zeros(len(tokens), np.int64)
    node_count, depth = 1, 0
    while len(tokens):
        byte = joined[starts + depth].astype(np.int64)
        depth += 1
        ends_here = lengths == depth
        is_new = ends_here.copy()
        is_new[0] = True
        is_new[1:] |= (reached[1:] != reached[:-1]) | (byte[1:] != byte[:-1])
        entries.append((np.where(ends_here, tokens, at.NO_TOKEN) << 8 | byte)[is_new])
        parents.append(reached[is_new])
        reached = node_count - 1 + np.cumsum(is_new)
        node_count = reached[-1] + 1
        tokens, lengths, starts, reached = (
            column[~ends_here] for column in (tokens, lengths, starts, reached)
        )

    nodes = np.zeros((node_count + 1, at.TRIE_NODE_SIZE), np.int32)
    nodes[:-1, at.TRIE_ENTRY] = np.concatenate(entries)
    first_children = np.searchsorted(np.concatenate(parents), np.arange(node_count + 1))
    nodes[:, at.TRIE_CHILDREN] = offset + first_children * at.TRIE_NODE_SIZE
    return nodes.ravel()
