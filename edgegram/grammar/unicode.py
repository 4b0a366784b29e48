"""Unicode properties and letter case, as sets of code points."""

from __future__ import annotations

import re
from functools import cache, lru_cache

from edgegram.grammar.ir import Ranges
from edgegram.grammar.ranges import merge

_PLANES = 17
_PLANE_SIZE = 0x10000
_PROPERTY_NAME = re.compile(r"[A-Za-z0-9_]+(=[A-Za-z0-9_]+)?")
_ASCII_CASE_GROUPS = (
    *((code, code + 32) for code in range(ord("A"), ord("Z") + 1)),
    (ord("K"), ord("k"), 0x212A),
    (ord("S"), ord("s"), 0x17F),
)


@lru_cache(128)
def property_ranges(name: str) -> Ranges | None:
    """The code points of `\\p{name}`, or None for an unknown name."""
    # The standard library has no scripts, and scanning its categories is ten times slower.
    import regex

    if not _PROPERTY_NAME.fullmatch(name):
        return None
    try:
        runs = regex.compile(rf"\p{{{name}}}+")
    except (regex.error, ValueError, OverflowError):
        return None
    return tuple((run.start(), run.end() - 1) for run in runs.finditer(_every_code_point()))


@lru_cache(1024)
def ignoring_case(ranges: Ranges) -> Ranges:
    """`ranges` and every character that differs from one of them only in case."""
    is_ascii = not ranges or ranges[-1][1] < 0x80
    groups = [
        group
        for group in (_ASCII_CASE_GROUPS if is_ascii else _case_groups())
        if any(first <= code <= last for code in group for first, last in ranges)
    ]
    return merge([*ranges, *((code, code) for group in groups for code in group)])


@cache
def _case_groups() -> tuple[tuple[int, ...], ...]:
    groups: dict[str, list[int]] = {}
    for first, last in property_ranges("Cased") or ():
        for code in range(first, last + 1):
            groups.setdefault(chr(code).casefold(), []).append(code)
    return tuple(tuple(group) for group in groups.values() if len(group) > 1)


def _every_code_point() -> str:
    """Built as UTF-32, one byte position at a time: a million calls of `chr` are slow."""
    encoded = bytearray(4 * _PLANES * _PLANE_SIZE)
    encoded[0::4] = bytes(range(256)) * (256 * _PLANES)
    encoded[1::4] = b"".join(bytes([high]) * 256 for high in range(256)) * _PLANES
    encoded[2::4] = b"".join(bytes([plane]) * _PLANE_SIZE for plane in range(_PLANES))
    return encoded.decode("utf-32-le", "surrogatepass")
