"""Tokenises forced text as the model would have written it."""

import codecs
from typing import NamedTuple

import numpy as np

from edgegram.mask.vocabulary import Vocabulary
from edgegram.runtime.tokenizer import Tokenizer, cached_method

# Merges that reach back over more tokens than this are too rare to look for.
_TOKENS_IN_DOUBT = 3
_LONGEST_FORCED = 1024


class Stretch(NamedTuple):
    """A leading part of the forced text, and the tokens of the last token's text with that part."""

    length: int
    tokens: tuple[int, ...]
    rivals: np.ndarray | None
    """Tokens that would cover all the forced text after this part, and more. None at its end."""


class Forcing:
    def __init__(self, tokenizer: Tokenizer, vocab: Vocabulary) -> None:
        self._tokenizer = tokenizer
        self._vocab = vocab
        self._cached = cached_method(self._stretches, 2048)
        self._rivals = cached_method(self._longer_tokens, 512)

    def stretches(self, last: bytes, forced: bytes) -> tuple[Stretch, ...]:
        """The places where a jump may stop, shortest first.

        `last` is the text of the token before, which has not been fed and may merge with the
        forced text. A jump stops at the first place where the mask allows a rival: the model may
        prefer that token, so the choice is the model's.
        """
        return self._cached(last, forced[:_LONGEST_FORCED])

    def _stretches(self, last: bytes, forced: bytes) -> tuple[Stretch, ...]:
        text = last + forced
        try:
            whole = codecs.getincrementaldecoder("utf-8")().decode(text).encode()
        except UnicodeDecodeError:  # It starts inside a character.
            return ()
        tokens = tuple(self._tokenizer.continuation(whole))
        pieces = [self._vocab.token_bytes(token) for token in tokens]
        # Some tokenizers normalise or drop characters.
        if len(whole) <= len(last) or b"".join(pieces) != whole or not all(pieces):
            return ()
        stretches, offset = [], 0
        for index, piece in enumerate(pieces):
            if index >= len(tokens) - _TOKENS_IN_DOUBT and offset >= len(last):
                rivals = self._rivals(text[offset:])
                if len(rivals):
                    stretches.append(Stretch(offset - len(last), tokens[:index], rivals))
            offset += len(piece)
        return (*stretches, Stretch(offset - len(last), tokens, None))

    def _longer_tokens(self, start: bytes) -> np.ndarray:
        return np.array(self._vocab.tokens_starting_with(start), np.int32)
