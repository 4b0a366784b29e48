"""A pass's logits, which may be those of only the tokens that its jobs can use."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np


def log_softmax(logits: np.ndarray) -> np.ndarray:
    shifted = logits - logits.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


class Logits(NamedTuple):
    """One job's part."""

    rows: dict[int, np.ndarray]
    """By position."""
    columns: np.ndarray | None
    """Where each token is in a row, if the rows are not whole."""

    def at(self, position: int, among: np.ndarray | None) -> np.ndarray | None:
        """The logits of `among`, or else of all tokens, if the pass has them."""
        row = self.rows.get(position)
        if row is None or among is None:
            return row if self.columns is None else None
        places = among if self.columns is None else self.columns[among]
        return row[places] if places.min() >= 0 else None


def union(lists: Iterable[np.ndarray], token_count: int) -> np.ndarray:
    """In order, and each once."""
    is_listed = np.zeros(token_count, bool)
    for tokens in lists:
        is_listed[tokens] = True
    return np.flatnonzero(is_listed)


def columns_of(tokens: np.ndarray, token_count: int) -> np.ndarray:
    """For each token of the vocabulary, its index in `tokens` or -1."""
    columns = np.full(token_count, -1, np.min_scalar_type(-1 - len(tokens)))
    columns[tokens] = np.arange(len(tokens))
    return columns
