"""Lets a model lay out JSON its own way, while the matcher and the caller see one spelling.

The generation form has a space after each comma and colon, and no other. A model that wants a line
break after `{` would be left with tokens that it never writes there, such as `":`, and those give
keys like `":name"` or an empty object. So it keeps its token, and only the white space is respelt.
"""

from functools import lru_cache

import numpy as np

from edgegram.mask.matcher import Matcher
from edgegram.mask.vocabulary import Vocabulary

_BLANKS, _SEPARATORS, _CLOSERS, _STRUCTURE = b" \t\r\n", b",:", b",]}", b' ,:[]{}"'
_QUOTE, _BACKSLASH = b'"\\'
# A longer run of white space is a loop, not an indent.
_MOST_BLANKS = 80
# Of the tokens that the model prefers to all allowed ones, so many are tried.
_MOST_TRIED = 4


class Spacing:
    """Follows one output, which starts outside a string unless `in_string`."""

    def __init__(self, vocab: Vocabulary, in_string: bool = False) -> None:
        self._vocab = vocab
        self._in_string, self._is_escaped = in_string, False
        self._blanks = 0
        self._in_word = False
        """Whether the matcher's text ends in a number, a boolean or null, or a part of one."""
        self._breaks_lines = False

    def admit(self, logits: np.ndarray, mask: np.ndarray, matcher: Matcher) -> dict[int, bytes]:
        """Add to `mask` the model's best token, if only its white space keeps it out.

        Returns the token that was added, if any, with what the matcher is to read for it.
        """
        if self._in_word and self._blanks:
            mask &= closing_mask(self._vocab, _CLOSERS)
        for tried in range(_MOST_TRIED):
            token = int(logits.argmax())
            if mask[token >> 5] >> (token & 31) & 1:
                break
            if (data := self._respelt(self._vocab.token_bytes(token), matcher)) is not None:
                mask[token >> 5] |= np.uint32(1 << (token & 31))
                return {token: data}
            logits = logits if tried else logits.copy()
            logits[token] = -np.inf
        return {}

    def advance(self, piece: bytes, data: bytes) -> None:
        """The model has read `piece`, and the matcher `data`."""
        self._blanks = 0 if piece.strip(_BLANKS) else self._blanks + len(piece)
        self._breaks_lines |= b"\n" in piece
        for byte in data:
            self._in_word = not self._in_string and byte not in _STRUCTURE
            self._in_string ^= byte == _QUOTE and not self._is_escaped
            self._is_escaped = byte == _BACKSLASH and not self._is_escaped

    def safe_to_force(self, forced: bytes) -> bytes:
        """The leading part of forced text that the model would spell the same way."""
        if not self._breaks_lines:
            return forced
        return forced.partition(b'"')[0] if self._in_string else b""

    def _respelt(self, piece: bytes, matcher: Matcher) -> bytes | None:
        if not self._is_layout(piece, matcher):
            return None
        data, in_string, is_escaped = bytearray(), self._in_string, self._is_escaped
        owes_space = not in_string and matcher.forced_bytes()[:1] == b" "
        for byte in piece:
            if owes_space:
                data += b" "
            if in_string or byte not in _BLANKS:
                data.append(byte)
            elif data and data[-1] not in _STRUCTURE:
                return None  # It may be inside a word, as in `1.\n`.
            owes_space = not in_string and byte in _SEPARATORS
            in_string ^= byte == _QUOTE and not is_escaped
            is_escaped = byte == _BACKSLASH and not is_escaped
        is_allowed = data != piece and matcher.allowed_length(bytes(data)) == len(data)
        return bytes(data) if is_allowed else None

    def _is_layout(self, piece: bytes, matcher: Matcher) -> bool:
        """White space is not if it loops, or if it stands inside a number, as in `1 1/2`."""
        rest = piece.lstrip(_BLANKS)
        if not rest and self._blanks + len(piece) > _MOST_BLANKS:
            return False
        if not self._in_word or (rest == piece and not self._blanks):
            return True
        if rest:
            return rest[0] in _CLOSERS
        may_end = any(matcher.allowed_length(bytes([byte])) for byte in _CLOSERS)
        return may_end and (b"\n" in piece or self._blanks > 0)


@lru_cache(maxsize=4)
def closing_mask(vocab: Vocabulary, closers: bytes) -> np.ndarray:
    """The tokens that start with one of these bytes, and the end tokens."""
    allowed = np.zeros(32 * vocab.mask_words, bool)
    allowed[list(vocab.end_tokens)] = True
    for byte in closers:
        allowed[vocab.tokens_starting_with(bytes([byte]), or_equal=True)] = True
    return np.packbits(allowed, bitorder="little").view("<u4").astype(np.uint32)
