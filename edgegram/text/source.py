"""A record as grounding sees it: characters, with each run of white space as one space.

A terminal's colour codes are left out. Positions count these characters, and `Source.span` maps
them back to the record as it was given.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from json.encoder import encode_basestring

import numpy as np

Span = tuple[int, int]

SPELLINGS, SPELLING_SIZE = 3, 7  # A spelling is its length and up to six bytes, as in \u0001.

_COLOUR = r"\x1b\[[0-9;]*[mK]"
_UNIT = re.compile(rf"{_COLOUR}|(\s(?:\s|{_COLOUR})*|.)", re.DOTALL)
_LINE_END = re.compile(r"(?<![^\S\r\n])[^\S\r\n]*(?:\r\n?|\n)")
_ODD_SPACE = re.compile(r"[^\S\n\t ]")
_SURROGATE = re.compile("[\ud800-\udfff]")
# Thai to Myanmar, Khmer, Chinese and Japanese: any character may start or end a word.
_UNSPACED = re.compile(
    "[\u0e00-\u109f\u1780-\u17ff\u2e80-\u312f\u3190-\ua4cf\uf900-\ufaff\uff66-\uff9f"
    "\U00020000-\U0003ffff]"
)
_JOINER = "\u200d"
_GAP, _WORD, _MARK = range(3)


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
    def spellings(self) -> np.ndarray:
        """For each character, the ways in which a model may write it inside a JSON string."""
        table = np.frombuffer(bytearray().join(map(_spellings, self.lines)), np.uint8)
        return table.reshape(-1, SPELLINGS, SPELLING_SIZE)

    @cached_property
    def may_start(self) -> np.ndarray:
        """For each position, whether a span may start there."""
        return self._boundaries & np.array([char != " " for char in self.text + " "])

    @cached_property
    def may_end(self) -> np.ndarray:
        return self._boundaries & np.array([char != " " for char in " " + self.text])

    @cached_property
    def _boundaries(self) -> np.ndarray:
        kinds = np.array([_GAP, *map(_kind, self.text), _GAP])
        before, after = kinds[:-1], kinds[1:]
        # A mark belongs to the character before it.
        bases = np.maximum.accumulate(np.where(before == _MARK, 0, np.arange(len(before))))
        return (after == _GAP) | ((after == _WORD) & (before[bases] == _GAP))

    def as_copied(self, start: int, end: int) -> tuple[bytes, Sequence[int]]:
        """A stretch as a model writes it in a JSON string, and the position of each byte."""
        text = self.lines[start:end]
        if len(data := escaped(text)) == len(text):
            return data, range(start, end)
        pieces = [
            b", " if char == "\n" and self.lines[at - 1].isalnum() else escaped(self.text[at])
            for at, char in enumerate(text, start)
        ]
        return b"".join(pieces), [at for at, piece in enumerate(pieces, start) for _ in piece]

    def find(self, value: str) -> Iterator[Span]:
        """The positions of the spans that spell `value`, whatever its case and spacing."""
        wanted = folded(" ".join(value.split()))
        start = self._folded.find(wanted) if wanted else -1
        while start >= 0:
            if self.may_start[start] and self.may_end[start + len(wanted)]:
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
    return _WORD if (char.isalnum() or char == "_") and not _UNSPACED.match(char) else _GAP


@lru_cache(maxsize=4096)
def _spellings(char: str) -> bytes:
    # Models join lines with a comma. Were it refused, they would end the value there.
    forms = [" ", "\n", ", "] if char == "\n" else [char, char.lower(), char.upper()]
    spelt = [data for data in dict.fromkeys(map(escaped, forms)) if len(data) < SPELLING_SIZE]
    rows = (bytes([len(data), *data]).ljust(SPELLING_SIZE, b"\0") for data in spelt)
    return b"".join(rows).ljust(SPELLINGS * SPELLING_SIZE, b"\0")
