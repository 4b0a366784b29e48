"""Text to tokens, keeping a template's markup apart from text that only spells the same."""

import re
import weakref
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from edgegram.errors import ModelError
from edgegram.system.llama import Weights

Value = TypeVar("Value")

# Bits of llama_token_attr.
UNKNOWN, UNUSED, CONTROL, USER_DEFINED, STRIPS_RIGHT = 1, 2, 8, 16, 256
# A character that no tokenizer merges with what follows. It takes SentencePiece's added space.
_ANCHOR = b"\x02"
_LONGEST_CACHED = 16384
_SURROGATE = re.compile("[\ud800-\udfff]")


class Tokenizer:
    def __init__(self, weights: Weights, kinds: np.ndarray) -> None:
        self._weights = weights
        self.bos = weights.bos if weights.bos >= 0 else None
        self.adds_bos = weights.adds_bos and self.bos is not None
        self.special: dict[str, int] = {}
        """Markup tokens by spelling. Added tokens that are ordinary words or blanks are text."""
        for token in np.flatnonzero(kinds & (UNKNOWN | CONTROL | USER_DEFINED)).tolist():
            spelling = self.spelling(token)
            is_word = len(spelling) < 2 or spelling[0].isalnum() or spelling.isspace()
            if not is_word and (kinds[token] & CONTROL or spelling[0] in "<["):
                self.special[spelling] = token
        self._kinds = kinds
        self._any_special = _alternatives(list(self.special))
        # llama.cpp recognises these even when told not to.
        self._any_added = _alternatives(
            [text for text, token in self.special.items() if kinds[token] & USER_DEFINED]
        )
        self._adds_space = self._bytes(weights.tokenize(b"a")) == b" a"
        self._anchor = weights.tokenize(_ANCHOR)
        self._cached_text = cached_method(self._text, 128)

    def spelling(self, token: int) -> str:
        return self._weights.piece(token).decode(errors="replace") if token >= 0 else ""

    def plain(self, text: str) -> list[int]:
        """A whole prompt that holds no markup."""
        return self.with_bos(list(self._text(text)))

    def with_bos(self, tokens: list[int]) -> list[int]:
        """Begin with one BOS where the model wants one or the prompt is empty, and never two."""
        start = 0
        while start < len(tokens) and tokens[start] == self.bos:
            start += 1
        if not (start or self.adds_bos or not tokens):
            return tokens
        if self.bos is None:
            raise ModelError("this model cannot continue an empty prompt")
        return [self.bos, *tokens[start:]]

    def markup(self, text: str, restore: dict[int, str] | None = None) -> list[int]:
        """Tokens of trusted text, in which the spelling of a special token is that token.

        `restore` translates the text between them, after they have been found.
        """
        tokens: list[int] = []
        for index, part in enumerate(self._any_special.split(text)):
            if index % 2:
                tokens.append(self.special[part])
                continue
            if tokens and self._kinds[tokens[-1]] & STRIPS_RIGHT:
                part = part.lstrip()
            part = part.translate(restore) if restore else part
            tokens += self._cached_text(part) if len(part) < _LONGEST_CACHED else self._text(part)
        return tokens

    def continuation(self, data: bytes) -> list[int]:
        """Tokens of UTF-8 text that goes on after other tokens, so that no space is added."""
        return self._tokens(data.decode(errors="replace"), continues=True)

    def _text(self, text: str) -> Sequence[int]:
        return self._tokens(_SURROGATE.sub("\ufffd", text), continues=False)

    def _tokens(self, text: str, continues: bool) -> list[int]:
        cuts = [0, *(found.start() + 1 for found in self._any_added.finditer(text)), len(text)]
        tokens: list[int] = []
        for start, end in pairwise(cuts):
            data = text[start:end].encode()
            if self._adds_space and (continues or start):
                tokens += self._weights.tokenize(_ANCHOR + data)[len(self._anchor) :]
            else:
                tokens += self._weights.tokenize(data)
        return tokens

    def _bytes(self, tokens: Sequence[int]) -> bytes:
        return b"".join(self._weights.piece(token) for token in tokens)


def cached_method(method: Callable[..., Value], size: int) -> Callable[..., Value]:
    """A cache for an object to hold. It makes no cycle, so a model is freed when it is dropped."""
    weak: Any = weakref.WeakMethod(method)
    return lru_cache(size)(lambda *arguments: weak()(*arguments))


def common_length(first: list[int], second: list[int]) -> int:
    """How many leading tokens two lists share."""
    low, high = 0, min(len(first), len(second))
    if first[:high] == second[:high]:
        return high
    # Comparing slices runs in C, so bisection beats a loop over tokens.
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if first[low:middle] == second[low:middle] else (low, middle)
    return low


def _alternatives(spellings: list[str]) -> re.Pattern[str]:
    longest_first = sorted(spellings, key=len, reverse=True)
    return re.compile(f"({'|'.join(map(re.escape, longest_first)) or '(?!)'})")
