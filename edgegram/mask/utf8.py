"""UTF-8 as byte patterns and byte automata."""

from collections.abc import Iterator
from functools import lru_cache
from typing import TypeAlias

from edgegram.grammar.ir import Ranges

WHOLE_CHAR = (
    rb"[\x00-\x7f]|[\xc2-\xdf][\x80-\xbf]"
    rb"|(?:\xe0[\xa0-\xbf]|[\xe1-\xec\xee\xef][\x80-\xbf]|\xed[\x80-\x9f])[\x80-\xbf]"
    rb"|(?:\xf0[\x90-\xbf]|[\xf1-\xf3][\x80-\xbf]|\xf4[\x80-\x8f])[\x80-\xbf]{2}"
)
UNFINISHED_CHAR = (
    rb"[\xc2-\xf4]|\xe0[\xa0-\xbf]|[\xe1-\xec\xee\xef][\x80-\xbf]|\xed[\x80-\x9f]"
    rb"|(?:\xf0[\x90-\xbf]|[\xf1-\xf3][\x80-\xbf]|\xf4[\x80-\x8f])[\x80-\xbf]?"
)

ByteTree: TypeAlias = tuple[tuple[int, int, "ByteTree"], ...]
"""Branches (lowest byte, highest byte, what follows). The empty tree ends a character."""

# Code points that have the same length in UTF-8, less the surrogates.
_BLOCKS = ((0, 0x7F), (0x80, 0x7FF), (0x800, 0xD7FF), (0xE000, 0xFFFF), (0x10000, 0x10FFFF))


@lru_cache(maxsize=1024)
def byte_tree(ranges: Ranges) -> ByteTree:
    """The spellings of the code points in `ranges`."""
    paths = [
        path
        for low, high in ranges
        for first, last in _BLOCKS
        if max(low, first) <= min(high, last)
        for path in _paths(max(low, first), min(high, last))
    ]
    return _tree(paths)


def _paths(low: int, high: int) -> Iterator[Ranges]:
    """Split code points of one length until each byte varies on its own."""
    first, last = chr(low).encode(), chr(high).encode()
    for trailing in range(1, len(first)):
        rest = (1 << 6 * trailing) - 1
        if low & ~rest != high & ~rest and (low & rest or high & rest != rest):
            split = low | rest if low & rest else (high & ~rest) - 1
            yield from _paths(low, split)
            yield from _paths(split + 1, high)
            return
    yield tuple(zip(first, last, strict=True))


def _tree(paths: list[Ranges]) -> ByteTree:
    rests: dict[tuple[int, int], list[Ranges]] = {}
    for path in paths:
        if path:
            rests.setdefault(path[0], []).append(path[1:])
    return tuple((low, high, _tree(rest)) for (low, high), rest in rests.items())


ANY_CHAR = byte_tree(((0, 0x10FFFF),))


def read_chars(position: ByteTree, data: bytes) -> ByteTree | None:
    """The part of `ANY_CHAR` that is left after `data`, or None if that is not UTF-8."""
    for byte in data:
        rests = [rest for low, high, rest in position or ANY_CHAR if low <= byte <= high]
        if not rests:
            return None
        position = rests[0]
    return position
