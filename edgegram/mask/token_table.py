"""Builds the table that the kernels know a vocabulary by: spellings, tries and bitsets."""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgegram.mask import layout as at
from edgegram.mask.char_classes import classes_in_text
from edgegram.mask.utf8 import UNFINISHED_CHAR, WHOLE_CHAR

Table = NDArray[np.int32]

# A token of plain text (see `char_classes`) may stop inside a character.
_PLAIN_RUN = rb'(?:(?![\x00-\x1f"\\])(?:' + WHOLE_CHAR + rb"))*"
_PLAIN = re.compile(_PLAIN_RUN + rb"(?:" + UNFINISHED_CHAR + rb")?")
_BREAKER = re.compile(_PLAIN_RUN + rb'["\\]')
_CLOSED_START = re.compile(rb'(?:^|(?<="))[\x00-\x7f](?=.*")', re.DOTALL)
_LONG_ESCAPE = re.compile(rb"\\u[0-9a-fA-F]{4}.", re.DOTALL)
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))


def build_table(spellings: Sequence[bytes], roles: Sequence[int], kinds: Sequence[int]) -> Table:
    header = np.zeros(at.VOCABULARY_HEADER, np.int32)
    parts = [header]

    def append(field: int, values: ArrayLike) -> None:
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
    classes = np.full(words * 32, 1 << at.CLASS_COUNT)
    breakers = {}
    for token, text in texts.items():
        if _PLAIN.fullmatch(text):
            plain_lengths[token] = len(text.translate(None, _CONTINUATION_BYTES))
            classes[token] = classes_in_text(text)
        elif _BREAKER.match(text):
            breakers[token] = text
    longest_plain = plain_lengths[plain_lengths != at.UNBOUNDED].max(initial=0)
    header[at.LONGEST_PLAIN] = longest_plain
    header[at.LONGEST_BREAKER] = max(map(len, breakers.values()), default=0)
    append(at.PLAIN, np.concatenate([bits(plain_lengths <= n) for n in range(longest_plain + 1)]))

    append(at.HOLDING, np.concatenate([bits(classes >> n & 1 == 1) for n in range(at.CLASS_COUNT)]))

    trie = _trie(texts, sum(map(len, parts)))
    append(at.TRIE, trie)
    append(at.SUMMARIES, _summaries(trie, header[at.TRIE], classes, plain_lengths))
    append(at.BREAKERS, _trie(breakers, sum(map(len, parts))))
    ends = [token for token in range(count) if roles[token] == at.END_TOKEN]
    append(at.END_TOKENS, [len(ends), *ends])
    starts = b"".join(b"".join(_CLOSED_START.findall(t)) for t in texts.values() if b'"' in t)
    append(at.CLOSED_STARTS, bits(np.isin(np.arange(128), list(starts))))
    header[at.HAS_LONG_ESCAPES] = any(map(_LONG_ESCAPE.search, texts.values()))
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


def _summaries(
    trie: Table, offset: int, classes: NDArray[np.int64], lengths: NDArray[np.int64]
) -> NDArray[np.int64]:
    """For each node, the classes that the tokens at or under it hold, and their greatest length."""
    tokens = trie[at.TRIE_ENTRY : -at.TRIE_NODE_SIZE : at.TRIE_NODE_SIZE] >> 8
    first_children = (trie[at.TRIE_CHILDREN :: at.TRIE_NODE_SIZE] - offset) // at.TRIE_NODE_SIZE
    parents = np.repeat(np.arange(len(tokens)), np.diff(first_children))  # Of the nodes from 1 on.
    # NO_TOKEN picks the appended 0.
    held, longest = np.append(classes, 0)[tokens], np.append(lengths, 0)[tokens]
    levels = [1]
    while levels[-1] < len(tokens):
        levels.append(first_children[levels[-1]])
    for start, end in reversed(list(pairwise(levels))):
        np.bitwise_or.at(held, parents[start - 1 : end - 1], held[start:end].copy())
        np.maximum.at(longest, parents[start - 1 : end - 1], longest[start:end].copy())
    return np.minimum(longest, at.LONGEST_NOTED) << at.CLASS_BITS | held
