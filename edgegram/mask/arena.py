"""The bounded memory in which a grammar's states and masks are cached.

An arena only grows, and never moves. A full one is replaced, and lives on for as long as a matcher
still stands in it: that is what pins a live state against eviction.
"""

from array import array
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

import numba
import numpy as np

from edgegram.mask import layout as at
from edgegram.mask.kernels.entry import run
from edgegram.mask.token_table import Table
from edgegram.mask.vocabulary import Vocabulary

Run = Callable[[int, int, int, int, int], int]

_PAGE_WORDS, _FIRST_WORDS = 1 << 10, 1 << 18


@cache
def load_kernels() -> Run:
    """Load or compile the matcher's kernels, and return their entry without Numba's dispatch."""
    dispatcher: Any = run
    return dispatcher.compile((numba.int64,) * 5)


def _scratch_sizes(vocabulary: Vocabulary, heap_words: int) -> dict[int, int]:
    list_room = heap_words // 256 + 16
    return {
        at.SPARE: at.SPARE_LISTS * list_room,  # First, so that all starts lie in few pages.
        at.PENDING: list_room,
        at.KEPT: list_room,
        at.PATH: 3 * vocabulary._words[at.LONGEST],
        at.FOUND: vocabulary.mask_words + 1,
        at.FOUND_BITS: vocabulary.mask_words,
        at.EXITS: at.EXIT_ROOM,
        at.EXITS_BY_BYTE: 256,
        at.GUESSES: (len(vocabulary) + list_room) * at.GUESS_SIZE,
        at.PARTS: at.MOST_PARTS * at.PART_SIZE + 1,
    }


def spare_words(vocabulary: Vocabulary, heap_words: int) -> int:
    """How much an arena needs beyond the image that it starts from."""
    return heap_words + sum(_scratch_sizes(vocabulary, heap_words).values())


class Arena:
    def __init__(self, memory: Table, vocabulary: Vocabulary, heap_words: int) -> None:
        """Take over `memory`: a saved arena, followed by `spare_words`."""
        self.memory = memory
        self.words = words = memory.data
        self.address: int = memory.ctypes.data
        self.vocabulary = vocabulary
        self.heap_words = heap_words
        self.run = load_kernels()
        self.endings: Any = None  # Made on first use; its memos are keyed by this arena's states.

        address = vocabulary._table.ctypes.data
        words[at.VOCABULARY_HIGH], words[at.VOCABULARY_LOW] = divmod(address, 1 << 31)
        words[at.VOCABULARY_SIZE] = len(vocabulary._table)
        words[at.CAPACITY] = end = len(memory)
        sizes = _scratch_sizes(vocabulary, heap_words)
        for field, size in sizes.items():
            words[field] = end = end - size
        words[at.LIMIT], words[at.LIST_ROOM] = end, sizes[at.PENDING]

    @classmethod
    def blank(cls, program: Table, vocabulary: Vocabulary, heap_words: int) -> "Arena":
        buckets = 1 << (heap_words // 200).bit_length()
        top = len(program) + buckets + 256
        memory = np.empty(top + spare_words(vocabulary, heap_words), np.int32)
        memory[: len(program)] = program
        memory[len(program) : top] = 0
        memory[[at.BUCKETS, at.BUCKET_MASK]] = len(program), buckets - 1
        memory[[at.BLANK_ROW, at.TOP, at.STAMP]] = top - 256, top, 0
        arena = cls(memory, vocabulary, heap_words)
        arena.words[at.START_STATE] = arena.run(arena.address, at.PREPARE, 0, 0, 0)
        return arena

    def touch(self) -> None:
        """Take the faults of the first free pages now, and not in some step."""
        top, limit = self.words[at.TOP], self.words[at.LIMIT]
        self.memory[top : min(top + _FIRST_WORDS, limit) : _PAGE_WORDS] = 0
        self.memory[limit : self.words[at.SPARE] + 1 : _PAGE_WORDS] = 0

    @property
    def program(self) -> Table:
        return self.memory[: self.words[at.PROGRAM_END]]

    @property
    def used(self) -> Table:
        return self.memory[: self.words[at.TOP]]

    @property
    def is_crowded(self) -> bool:
        return 2 * (self.words[at.LIMIT] - self.words[at.TOP]) < self.heap_words

    def kind(self, record: int) -> int:
        return self.words[record + at.SHAPE] & (1 << at.KIND_BITS) - 1

    def fields(self, record: int) -> list[int]:
        return self.words[
            record : record + (self.words[record + at.SHAPE] >> at.KIND_BITS)
        ].tolist()

    def items(self, state: int) -> list[int]:
        return self.fields(state)[at.STATE_ITEMS :]

    def cursor(self, item: int) -> int:
        """The item's cursor, or 0 if it is not inside a string."""
        data = self.words[item + at.ITEM_DATA]
        return data if data and self.kind(data) == at.CURSOR else 0

    def call(self, action: int, state: int, buffer: Table) -> int:
        return self.run(self.address, action, state, len(buffer), buffer.ctypes.data)

    def feed(self, state: int, data: bytes) -> tuple[int, int]:
        """How many leading bytes are allowed, and the state after them."""
        packed = array("B", data + bytes(3))  # Its address costs far less than a NumPy array's.
        address = packed.buffer_info()[0]
        return divmod(self.run(self.address, at.FEED_BYTES, state, len(data), address), 1 << 32)

    def moves(self, state: int) -> list[list[int]]:
        """The state's moves, as rows of `layout.MOVE_*`."""
        room = 512
        while True:
            buffer = np.empty(room * at.MOVE_SIZE, np.int32)
            count = self.call(at.SUCCESSORS, state, buffer)
            if count < room:
                return buffer.reshape(room, -1)[:count].tolist()
            room *= 8

    def adopt(self, other: "Arena", states: Iterable[int]) -> dict[int, int]:
        """Copy states of `other` and all that they refer to, and map old references to new."""
        roots, top = sorted(set(states)), other.words[at.TOP]
        # Only the pages that it touches take memory. No record has fewer than two words.
        work = np.zeros(at.COPY_TABLE + top + top // 2, np.int32)
        table, listed = work[at.COPY_TABLE :][:top], work[at.COPY_TABLE + top :]
        work[: at.COPY_TABLE] = *divmod(other.address, 1 << 31), top, len(roots)
        listed[: len(roots)] = roots
        work[at.COPY_COUNT] = count = other.call(at.LIST_REACHABLE, 0, work)
        listed[:count].sort()
        self.call(at.COPY_LISTED, 0, work)
        return dict(zip(roots, table[roots].tolist(), strict=True))
