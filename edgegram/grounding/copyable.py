"""A record as it would stand in a JSON string, with the tokens that go on from each byte."""

from collections.abc import Iterator

import numpy as np

from edgegram.mask.vocabulary import Vocabulary
from edgegram.text.source import Source, escaped

# The search takes a start or an end inside a word for this much of what the model gives it.
_INSIDE_A_WORD, _INSIDE_A_NUMBER = 2e-2, 1e-5
_MOST_MARKS = 3


class Copyable:
    """Positions count the bytes of `data`."""

    def __init__(self, source: Source, vocab: Vocabulary) -> None:
        spelt = [escaped(char) for char in source.text]
        swapped = (escaped(char.swapcase()) for char in source.text)
        other = (y if len(x) == len(y) else x for x, y in zip(spelt, swapped, strict=True))
        self.data = b"".join(spelt)
        self.byte_of = np.cumsum([0, *map(len, spelt)])
        """The position of each character, and of the end."""
        is_space = np.array([char == " " for char in f" {source.text} "])
        inside = [_INSIDE_A_NUMBER if x.isdigit() else _INSIDE_A_WORD for x in f"{source.text} "]
        weights = np.where(source.is_edge, 1.0, source.is_whole * inside)
        self.start_weights, self.end_weights = np.zeros((2, len(self.data) + 1))
        self.start_weights[self.byte_of] = weights * ~is_space[1:]
        self.end_weights[self.byte_of] = weights * ~is_space[:-1]
        self.ends = np.flatnonzero(self.end_weights)
        self.line_ends = {int(self.byte_of[at]) for at, x in enumerate(source.lines) if x == "\n"}
        found = vocab.tokens_along(self.data, b"".join(other))
        self.starts, self.tokens, self._lengths = np.ascontiguousarray(found.T, np.intp)
        self._first = self.starts.searchsorted(np.arange(len(self.data) + 2))

    def character(self, position: int) -> int:
        return int(self.byte_of.searchsorted(position))

    def along(self, position: int, limit: int) -> tuple[np.ndarray, np.ndarray]:
        """The tokens that go on from `position`, in any letter case, and where each ends."""
        rows = slice(self._first[position], self._first[position + 1])
        ends = position + self._lengths[rows]
        return self.tokens[rows][ends <= limit], ends[ends <= limit]

    def marks(self, position: int) -> Iterator[bytes]:
        """The runs of punctuation from here, which may share a token with a quote."""
        for end in range(position + 1, min(position + _MOST_MARKS, len(self.data)) + 1):
            if (last := self.data[end - 1 : end]).isalnum() or last == b" ":
                return
            yield self.data[position:end]
