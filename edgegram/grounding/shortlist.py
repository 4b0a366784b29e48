"""The tokens that the model is asked about, so that the rest of its output layer can be left out.

Probabilities are shares of the shortlist. Its common tokens stand for all that the model might
write in place of a copy.
"""

from functools import lru_cache
from string import punctuation

import numpy as np

from edgegram.grounding.copyable import Copyable
from edgegram.mask.vocabulary import Vocabulary
from edgegram.runtime.logits import columns_of, union

# BPE numbers its tokens as it makes them, the commonest first.
_COMMON_TOKENS = 2048
_STRUCTURE = (b'"', b' "', b"[", b" [", b"{", b" {", b"]", b"}")


class Shortlist:
    def __init__(self, text: Copyable, vocab: Vocabulary) -> None:
        marks = {*text.data} & {*punctuation.encode()}
        closers = (_before_a_quote(vocab, bytes([mark])) for mark in marks)
        self.tokens = union([_usual(vocab), text.tokens, *closers], len(vocab))
        self.columns = columns_of(self.tokens, len(vocab))


class Chances:
    """Probabilities by token, as a whole row would give them. Those off the list are 0."""

    def __init__(self, shortlist: Shortlist, shares: np.ndarray) -> None:
        self._columns, self._shares = shortlist.columns, np.append(shares, np.float32(0))

    def __getitem__(self, tokens: np.ndarray | int) -> np.ndarray:
        return np.asarray(self._shares[self._columns[tokens]])


@lru_cache(maxsize=4)
def _usual(vocab: Vocabulary) -> np.ndarray:
    structure = (
        x for start in _STRUCTURE for x in vocab.tokens_starting_with(start, True).tolist()
    )
    wordless = [x for x in structure if not vocab.token_bytes(x)[-1:].isalpha()]
    return np.array([*range(min(_COMMON_TOKENS, len(vocab))), *wordless, *vocab.end_tokens])


@lru_cache(maxsize=128)
def _before_a_quote(vocab: Vocabulary, mark: bytes) -> np.ndarray:
    tokens = vocab.tokens_starting_with(mark).tolist()
    return np.array([token for token in tokens if b'"' in vocab.token_bytes(token)], int)
