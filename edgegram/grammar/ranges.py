"""Sets of code points or token ids, as sorted and disjoint inclusive ranges."""

from __future__ import annotations

from collections.abc import Iterable

from edgegram.grammar.ir import MAX_CODE_POINT, Ranges

FIRST_SURROGATE = 0xD800
LAST_SURROGATE = 0xDFFF
ANY_CHAR: Ranges = ((0, FIRST_SURROGATE - 1), (LAST_SURROGATE + 1, MAX_CODE_POINT))


def merge(ranges: Iterable[tuple[int, int]]) -> Ranges:
    merged: list[tuple[int, int]] = []
    for first, last in sorted(ranges):
        if not merged or first > merged[-1][1] + 1:
            merged.append((first, last))
        elif last > merged[-1][1]:
            merged[-1] = (merged[-1][0], last)
    return tuple(merged)


def invert(ranges: Ranges) -> Ranges:
    """Every other code point, surrogates included."""
    gaps = []
    start = 0
    for first, last in ranges:
        if first > start:
            gaps.append((start, first - 1))
        start = last + 1
    if start <= MAX_CODE_POINT:
        gaps.append((start, MAX_CODE_POINT))
    return tuple(gaps)


def without_surrogates(ranges: Ranges) -> Ranges:
    if not ranges or ranges[-1][1] < FIRST_SURROGATE:
        return ranges
    return tuple(
        (max(first, low), min(last, high))
        for low, high in ANY_CHAR
        for first, last in ranges
        if first <= high and last >= low
    )


def is_surrogate(code: int) -> bool:
    return FIRST_SURROGATE <= code <= LAST_SURROGATE


def join_surrogates(high: int, low: int) -> int | None:
    """The code point that a UTF-16 pair spells, if it is a pair."""
    if FIRST_SURROGATE <= high < 0xDC00 <= low <= LAST_SURROGATE:
        return 0x10000 + ((high - FIRST_SURROGATE) << 10) + (low - 0xDC00)
    return None
