"""How far two values agree, column by column. Values are compared as `edgegram eval` does."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from typing import Any

from edgegram.grounding.values import Path, column, identity, leaves


def by_column(value: Any) -> defaultdict[Path, Counter[Any]]:
    found: defaultdict[Path, Counter[Any]] = defaultdict(Counter)
    for path, leaf in leaves(value):
        if leaf is not None:
            found[column(path)][identity(leaf)] += 1
    return found


def least_by_column(confidences: Iterable[tuple[Path, float]]) -> dict[Path, float]:
    least: dict[Path, float] = {}
    for path, confidence in confidences:
        least[column(path)] = min(confidence, least.get(column(path), 1.0))
    return least


def f1(pairs: Iterable[tuple[Any, Any, Collection[Path]]]) -> float:
    """Over labels and guesses, each pair in the columns that come with it."""
    right = total = 0
    for label, guess, paths in pairs:
        expected, got = by_column(label), by_column(guess)
        right += sum((expected[path] & got[path]).total() for path in paths)
        total += sum(expected[path].total() + got[path].total() for path in paths)
    return 2 * right / total if total else 0.0
