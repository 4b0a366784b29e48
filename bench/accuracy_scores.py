"""Scoring as the data's SOURCE.md defines it. It shares no code with `edgegram eval`."""

import json
import re
from typing import Any

Pairs = set[tuple[str, str]]


def normal(value: Any) -> str:
    return re.sub(r"[\W_]", "", (value if isinstance(value, str) else json.dumps(value)).lower())


def pairs(value: Any) -> Pairs:
    fields = value if isinstance(value, dict) else {}
    return {(key, normal(inner)) for key, inner in fields.items() if inner is not None}


def field_f1(expected: list[Any], got: list[Any]) -> float:
    both = [(pairs(one), pairs(other)) for one, other in zip(expected, got, strict=True)]
    right = sum(len(one & other) for one, other in both)
    return 200 * right / max(1, sum(len(one) + len(other) for one, other in both))


def exact(expected: list[Any], got: list[Any]) -> float:
    return percent([pairs(one) == pairs(other) for one, other in zip(expected, got, strict=True)])


def invented(texts: list[str], got: list[Any]) -> tuple[int, int]:
    """How many values are not in their text, and how many were written."""
    found = [
        value in normal(text)
        for text, answer in zip(texts, got, strict=True)
        for _, value in pairs(answer)
    ]
    return found.count(False), len(found)


def auroc(scored: list[tuple[float, bool]]) -> float:
    """The chance that a right value has a higher confidence than a wrong one."""
    right = [confidence for confidence, is_right in scored if is_right]
    wrong = [confidence for confidence, is_right in scored if not is_right]
    wins = sum((one > other) + (one == other) / 2 for one in right for other in wrong)
    return wins / (len(right) * len(wrong)) if right and wrong else float("nan")


def percent(flags: list[bool]) -> float:
    return 100 * sum(flags) / max(1, len(flags))
