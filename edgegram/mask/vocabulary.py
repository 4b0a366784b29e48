"""A model's tokens, as the matcher needs them."""

import hashlib
import os
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edgegram.errors import ModelError
from edgegram.mask import layout as at
from edgegram.mask.images import Image, engine_version, write_image
from edgegram.mask.token_table import Table, build_table
from edgegram.system import store

Mask = NDArray[np.uint32]

# llama.cpp's token attributes: unknown, unused and control.
_NOT_TEXT = 1 | 2 | 8
_MOST_TOKENS = 1 << 23
_MOST_FORKS, _USUAL_TOKENS_A_BYTE = 1024, 12


class Vocabulary:
    """The bytes of each token, with the tables that masks are made from. Immutable."""

    def __init__(self, table: Table, digest: str) -> None:
        self._table = table
        self._words = table.data
        self.digest = digest
        self.mask_words = self._words[at.MASK_WORDS]
        ends = self._words[at.END_TOKENS]
        self.end_tokens = tuple(self._words[ends + at.SET_DATA :][: self._words[ends]])

    @classmethod
    def from_gguf(cls, path: str | os.PathLike[str]) -> "Vocabulary":
        """Read a model or a vocabulary-only file. Its tables are built once and then mapped."""
        path = Path(path).resolve()
        try:
            facts = path.stat()
        except OSError as error:
            raise ModelError(f"{path}: {error.strerror}") from None
        key = (engine_version(), path, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns)
        stored = store.cache_path("vocabularies", repr(key))
        mapped = cls._map(stored)
        if mapped is not None:
            store.touch(stored)
            return mapped

        from edgegram.system.llama import read_tokens

        built = cls._from_tokens(*read_tokens(path))
        store.publish(
            stored, lambda file: write_image(file, {"digest": built.digest}, built._table)
        )
        return cls._map(stored) or built

    @classmethod
    def _map(cls, path: Path) -> "Vocabulary | None":
        image = Image.open(path)
        table = image.map() if image else None
        return None if image is None or table is None else cls(table, image.description["digest"])

    @classmethod
    def _from_tokens(
        cls, spellings: Sequence[bytes], kinds: Sequence[int], ends: Iterable[int]
    ) -> "Vocabulary":
        if len(spellings) > _MOST_TOKENS:
            raise ModelError(f"a vocabulary may have at most {_MOST_TOKENS:,} tokens")
        roles = [
            at.TEXT_TOKEN if spelling and not kind & _NOT_TEXT else at.SPECIAL_TOKEN
            for spelling, kind in zip(spellings, kinds, strict=True)
        ]
        for token in ends:
            roles[token] = at.END_TOKEN
        table = build_table(spellings, roles, kinds)
        return cls(table, hashlib.sha256(table.data).hexdigest()[:32])

    def __len__(self) -> int:
        return self._words[at.TOKEN_COUNT]

    def __reduce__(self) -> tuple[type["Vocabulary"], tuple[Table, str]]:
        return Vocabulary, (np.array(self._table), self.digest)

    def new_mask(self) -> Mask:
        """An array for `Matcher.fill_mask`: token t is bit t & 31 of word t >> 5."""
        return np.zeros(self.mask_words, np.uint32)

    def token_bytes(self, token: int) -> bytes:
        """What the token adds to the text: nothing, for a control, unused or end token."""
        if not 0 <= token < len(self):
            raise IndexError(f"no token {token} in a vocabulary of {len(self)}")
        is_text = self._words[self._words[at.ROLES] + token] == at.TEXT_TOKEN
        return self._spelling(token) if is_text else b""

    def _spelling(self, token: int) -> bytes:
        start = self._words[at.SPELLING_STARTS] + token
        return bytes(self._words.cast("B")[self._words[start] : self._words[start + 1]])

    @property
    def kinds(self) -> Table:
        """llama.cpp's attribute bits for each token."""
        return self._table[self._words[at.KINDS] :][: len(self)].copy()

    @cached_property
    def _roles(self) -> Table:
        return self._table[self._words[at.ROLES] :][: len(self)]

    def _tokens_spelt(self, spelling: bytes) -> list[int]:
        """The tokens with this spelling, control tokens too."""
        starts = self._table[self._words[at.SPELLING_STARTS] :][: len(self) + 1]
        alike = np.flatnonzero(np.diff(starts) == len(spelling)).tolist()
        return [token for token in alike if self._spelling(token) == spelling]

    def _child(self, node: int, byte: int) -> int:
        """The trie node after `byte`, or 0. The root is `_trie_root`."""
        words = self._words
        children = range(
            words[node + at.TRIE_CHILDREN],
            words[node + at.TRIE_NODE_SIZE + at.TRIE_CHILDREN],
            at.TRIE_NODE_SIZE,
        )
        # Of nodes that are spelt alike, the last has the children.
        index = bisect_left(children, byte + 1, key=lambda child: words[child] & 0xFF) - 1
        return children[index] if index >= 0 and words[children[index]] & 0xFF == byte else 0

    @property
    def _trie_root(self) -> int:
        return self._words[at.TRIE]

    def _token_at(self, node: int) -> int:
        return self._words[node + at.TRIE_ENTRY] >> 8

    def tokens_starting_with(self, data: bytes, or_equal: bool = False) -> Table:
        """The text tokens that start with `data` and are longer."""
        first = self._trie_root
        for byte in data:
            first = first and self._child(first, byte)
        levels = [self._table[first : first + bool(first and data and or_equal)]]
        end = first and first + at.TRIE_NODE_SIZE
        while first != end:
            first, end = self._words[first + at.TRIE_CHILDREN], self._words[end + at.TRIE_CHILDREN]
            levels.append(self._table[first : end : at.TRIE_NODE_SIZE])
        entries = np.concatenate(levels)
        return entries[entries >= 0] >> 8

    def tokens_along(self, text: bytes, other: bytes) -> Table:
        """A row (start, token, length) for each token that `text` holds, in the order of starts.

        `other` is as long, and any of its bytes may stand for that of `text`, as in another case.
        """
        from edgegram.mask.along import FOUND_SIZE, find_along

        spellings = np.frombuffer(bytearray(text + other), np.uint8).reshape(2, -1)
        stack, count = np.empty((_MOST_FORKS, 2), np.int32), _USUAL_TOKENS_A_BYTE * len(text)
        while True:
            found = np.empty((count, FOUND_SIZE), np.int32)
            count = find_along(self._table, self._trie_root, spellings, stack, found)
            if count <= len(found):
                return found[:count]


@cache
def no_vocabulary() -> Vocabulary:
    """For matching text alone."""
    return Vocabulary._from_tokens([], [], [])
