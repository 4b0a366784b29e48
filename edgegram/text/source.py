"""A record as grounding sees it: characters, with each run of white space as one space.

A terminal's colour codes are left out. Positions count these characters, and `Source.span` maps
them back to the record as it was given.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import cached_property, lru_cache
from json.encoder import encode_basestring

import numpy as np

Span = tuple[int, int]

_COLOUR = r"\x1b\[[0-9;]*[mK]"
_UNIT = re.compile(rf"{_COLOUR}|(\s(?:\s|{_COLOUR})*|.)", re.DOTALL)
_LINE_END = re.compile(r"(?<![^\S\r\n])[^\S\r\n]*(?:\r\n?|\n)")
_ODD_SPACE = re.compile(r"[^\S\n\t ]")
_SURROGATE = re.compile("[\ud800-\udfff]")
# Thai to Myanmar, Khmer, Chinese, Japanese and Korean: any character may start or end a word.
UNSPACED = re.compile(
    "[\u0e00-\u109f\u1780-\u17ff\u2e80-\u312f\u3190-\ua4cf\uf900-\ufaff\uff66-\uff9f"
    "\uac00-\ud7a3\U00020000-\U0003ffff]"
)
_JOINER = "\u200d"
_GAP, _MARK, _LOWER, _UPPER, _DIGIT = range(5)


def for_model(record: str) -> str:
    """The record as a prompt shows it: the same, however its spaces and line ends were saved."""
    return _ODD_SPACE.sub(" ", _LINE_END.sub("\n", re.sub(_COLOUR, "", record))).strip()


class Source:
    def __init__(self, record: str) -> None:
        self.record = record
        units = [unit for unit in _UNIT.finditer(_SURROGATE.sub("\ufffd", record)) if unit[1]]
        self._offsets = [unit.start() for unit in units]
        self.lines = "".join(_collapsed(unit[1]) for unit in units)
        """The text, but with a line break for each space that held one."""
        self.text = self.lines.replace("\n", " ")

    def span(self, start: int, end: int) -> Span:
        return self._offsets[start], self._offsets[end - 1] + 1

    @cached_property
    def is_edge(self) -> np.ndarray:
        """For each position, whether it is not inside a word. `250g` and `byName` have two."""
        before, after = self._neighbours
        is_inside = (before == after) | ((before == _UPPER) & (after == _LOWER))
        return self.is_whole & ((after == _GAP) | ~is_inside)

    @cached_property
    def is_whole(self) -> np.ndarray:
        """For each position, whether it leaves a character with its marks."""
        return self._neighbours[1] != _MARK

    @cached_property
    def _neighbours(self) -> tuple[np.ndarray, np.ndarray]:
        kinds = np.array([_GAP, *map(_kind, self.text), _GAP])
        before, after = kinds[:-1], kinds[1:]
        # A mark belongs to the character before it.
        bases = np.maximum.accumulate(np.where(before == _MARK, 0, np.arange(len(before))))
        return before[bases], after

    def find(self, value: str) -> Iterator[Span]:
        """The positions of the spans that spell `value`, whatever its case and spacing."""
        wanted = folded(" ".join(value.split()))
        start = self._folded.find(wanted) if wanted else -1
        while start >= 0:
            if self.is_edge[start] and self.is_edge[start + len(wanted)]:
                yield start, start + len(wanted)
            start = self._folded.find(wanted, start + 1)

    @cached_property
    def _folded(self) -> str:
        return folded(self.text)


def overlap(first: Span, second: Span) -> bool:
    return first[0] < second[1] and second[0] < first[1]


def escaped(text: str) -> bytes:
    """The text as it stands between a JSON string's quotes."""
    return encode_basestring(text)[1:-1].encode()


def folded(text: str) -> str:
    """Lower case of the same length, so that positions hold."""
    return text.lower() if text.isascii() else "".join(c.upper().lower()[0] for c in text)


def _collapsed(unit: str) -> str:
    if not unit[0].isspace():
        return unit
    return "\n" if "\n" in unit or "\r" in unit else " "


@lru_cache(maxsize=4096)
def _kind(char: str) -> int:
    if unicodedata.category(char)[0] == "M" or char == _JOINER:
        return _MARK
    if not char.isalnum() or UNSPACED.match(char):
        return _GAP
    return _UPPER if char.isupper() else _LOWER if char.isalpha() else _DIGIT
