"""Texts as words, with their lexical features. Many are cut at once, which costs less."""

import unicodedata
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from edgegram.learning.kernels import spelling as s
from edgegram.text.source import UNSPACED, Span, folded

_NO = 0, 0
_SPELLING = [
    ((s.WORD, 0), _NO),
    ((s.HEAD, 0), _NO),
    ((s.STEM, 0), _NO),
    ((s.TAIL, 0), _NO),
    ((s.WORD, -1), (s.WORD, 0)),
]
# No feature reads which digits a number has, so texts that differ only in those are tagged alike.
_OF_A_WORD = [
    *_SPELLING,
    (_NO, _NO),
    ((s.ENDING, 0), _NO),
    *(((s.WORD, offset), _NO) for offset in (-2, -1, 1, 2)),
    *(((s.WORD, offset), (s.WORD, offset + 1)) for offset in (-2, 0, 1)),
    *(((s.SHAPE, offset), _NO) for offset in (-1, 0, 1)),
    *(((s.SHAPE, offset), (s.SHAPE, offset + 1)) for offset in (-1, 0)),
    ((s.CHUNK, 0), _NO),
    ((s.CHUNK, -1), (s.GAP, 0)),
    ((s.CHUNKS_BEFORE, 0), (s.GAP, 0)),
    ((s.LINE, 0), (s.LINE_HEAD, 0)),
    ((s.LINE, 0), _NO),
    ((s.LAST_NAME, 1), (s.GAP, 0)),
    ((s.LAST_NAME, 1), (s.LAST_NAME, 2)),
    ((s.NEXT_NAME, 1), _NO),
]
# These share a salt, so that a cue counts the same at any of their distances.
_NEARBY = [((s.LAST_NAME, distance), _NO) for distance in range(1, 6)]
_TAGGED_BY, _CLASSED_BY = (
    np.array([(min(at, len(_OF_A_WORD)) + 1, *a, *b) for at, (a, b) in enumerate(each)], np.int32)
    for each in (_OF_A_WORD + _NEARBY, [*_SPELLING, ((s.LITERAL, 0), _NO)])
)

# By code point, and filled as characters are met.
_KINDS, _FOLDED = np.zeros(0x110000, np.uint8), np.zeros(0x110000, np.int32)


class Words:
    """Those of text `n` are the rows of `facts` from `firsts[n]` up to `firsts[n + 1]`."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.texts = texts
        codes = np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), "<u4")
        if not (kinds := _KINDS.take(codes)).all():
            for code in np.unique(codes[kinds == s.UNSEEN]).tolist():
                _FOLDED[code], _KINDS[code] = ord(folded(chr(code))), _kind(chr(code))
            kinds = _KINDS.take(codes)
        facts, starts = np.empty((len(codes), s.FACTS), np.int32), np.cumsum([0, *map(len, texts)])
        self.firsts = np.empty(len(starts), np.int64)
        s.split(_FOLDED.take(codes), kinds, starts, facts, self.firsts)
        self.facts = facts[: self.firsts[-1]]

    @cached_property
    def features(self) -> np.ndarray:
        """A row of hashes for each word."""
        return self._listed(_TAGGED_BY)

    @cached_property
    def bags(self) -> np.ndarray:
        """What each word adds to the features by which a text is classified."""
        return self._listed(_CLASSED_BY)

    def patterns(self) -> list[int]:
        """For each text, a hash of all that its `features` and its `wording` depend on."""
        hashes = np.empty(len(self.texts), np.int64)
        s.hash_patterns(self.facts, self.firsts, hashes)
        return list(hashes.tolist())

    def _listed(self, templates: np.ndarray) -> np.ndarray:
        keys = np.empty((len(self.facts), len(templates)), np.int32)
        s.list_features(self.facts, self.firsts, templates, keys)
        return keys

    def of(self, text: int) -> np.ndarray:
        return self.facts[self.firsts[text] : self.firsts[text + 1]]

    def covering(self, text: int, span: Span) -> Span | None:
        """The range of a text's words that a span of characters touches."""
        facts = self.of(text)
        first = int(facts[:, s.END].searchsorted(span[0], "right"))
        end = int(facts[:, s.START].searchsorted(span[1]))
        return (first, end) if first < end else None

    def for_model(self, text: int) -> tuple[bytes, np.ndarray]:
        """A text with one space or line break in each gap, and where each word ends in it."""
        gaps, source = {0: "", s.SPACE: " ", s.BREAK: "\n"}, self.texts[text]
        pieces = [
            ((gaps[gap] if index else " ") + source[start:end]).encode(errors="replace")
            for index, (start, end, gap) in enumerate(self.of(text)[:, : s.GAP + 1].tolist())
        ]
        return b"".join(pieces), np.cumsum([*map(len, pieces)], dtype=np.int64)

    def wording(self, is_value: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """What makes a kind of record: hashes of its words, their pairs and all, and their texts.

        Values, digits and the letters beside digits are left out, as they vary within a kind.
        """
        kinds, is_glued = self.facts[:, s.KIND], self.facts[:, s.GAP] == 0
        is_kept = kinds >= s.ALONE if is_value is None else (kinds >= s.ALONE) & ~is_value
        is_kept[1:] &= ~(is_glued[1:] & (kinds[:-1] == s.DIGIT))
        is_kept[:-1] &= ~(is_glued[1:] & (kinds[1:] == s.DIGIT))
        kept = np.flatnonzero(is_kept)
        texts, numbers = self.firsts.searchsorted(kept, "right") - 1, np.arange(len(self.texts))
        # Each text ends in a 0, which also stands before the first word of the next.
        ends = texts.searchsorted(numbers, "right")
        words = self.facts[kept, s.WORD].astype(np.int64)
        marked = np.insert(words, ends, 0)
        pairs = (np.roll(marked, 1) * 0x2545F491 + marked) * 0x4F6CDD1D >> 16 & 0x7FFFFFFF
        paired = np.insert(texts, ends, numbers)
        wholes = np.bincount(paired, pairs).astype(np.int64) & 0x7FFFFFFF
        keys = np.concatenate([words, pairs, wholes]).astype(np.int32) | 1
        return keys, np.concatenate([texts, paired, numbers])


def _kind(char: str) -> int:
    if char.isspace():
        return s.BREAK if char in "\r\n" else s.SPACE
    if unicodedata.category(char)[0] == "M":
        return s.MARK
    if char.isalpha():
        return s.ALONE if UNSPACED.match(char) else s.UPPER if char.isupper() else s.LOWER
    return s.DIGIT if char.isdecimal() else s.SIGN
