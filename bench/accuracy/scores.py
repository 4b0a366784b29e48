"""Scoring as the data's SOURCE.md defines it. It shares no code with `edgegram eval`."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

Pair = tuple[tuple[str, ...], Any]


def placed_pairs(value: Any, pointer: str = "", *keys: str) -> Iterator[tuple[str, Pair]]:
    """Each leaf but the nulls: its JSON pointer, and its keys and value as they are compared."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from placed_pairs(inner, f"{pointer}/{key}", *keys, key)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from placed_pairs(item, f"{pointer}/{index}", *keys)
    elif isinstance(value, str | bool):
        yield pointer, (keys, re.sub(r"[\W_]", "", str(value).lower()))
    elif value is not None:
        yield pointer, (keys, float(value))


def pairs(value: Any) -> Counter[Pair]:
    return Counter(pair for _, pair in placed_pairs(value))


def field_f1(expected: list[Any], got: list[Any]) -> float:
    both = [(pairs(one), pairs(other)) for one, other in zip(expected, got, strict=True)]
    right = sum((one & other).total() for one, other in both)
    return 200 * right / max(1, sum(one.total() + other.total() for one, other in both))


def exact(expected: list[Any], got: list[Any]) -> float:
    return percent([pairs(one) == pairs(other) for one, other in zip(expected, got, strict=True)])


def confidences(expected: list[Any], details: list[dict[str, Any]]) -> list[tuple[float, bool]]:
    """The confidence of each value that was written, and whether it is right."""
    return [
        (each["fields"][pointer]["confidence"], pair in pairs(output))
        for output, each in zip(expected, details, strict=True)
        for pointer, pair in placed_pairs(each["value"])
    ]


def auroc(scored: list[tuple[float, bool]]) -> float:
    """The chance that a right value has a higher confidence than a wrong one."""
    right = [confidence for confidence, is_right in scored if is_right]
    wrong = [confidence for confidence, is_right in scored if not is_right]
    wins = sum((one > other) + (one == other) / 2 for one in right for other in wrong)
    return wins / (len(right) * len(wrong)) if right and wrong else float("nan")


def calibration_error(scored: list[tuple[float, bool]]) -> float:
    """The mean gap between confidence and the share that is right, over tenths of confidence."""
    gaps = [0.0] * 10
    for confidence, is_right in scored:
        gaps[min(9, int(10 * confidence))] += confidence - is_right
    return sum(map(abs, gaps)) / max(1, len(scored))


def percent(flags: list[bool]) -> float:
    return 100 * sum(flags) / max(1, len(flags))
