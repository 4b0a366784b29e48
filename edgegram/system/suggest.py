"""Hints for mistyped names."""

from collections.abc import Iterable
from difflib import get_close_matches


def did_you_mean(word: str, names: Iterable[str], cutoff: float = 0.6) -> str | None:
    """A hint that names the closest of `names`, or None when none is close."""
    by_folded = {name.casefold(): name for name in names}
    matches = get_close_matches(word.casefold(), by_folded, n=1, cutoff=cutoff)
    return f"did you mean {by_folded[matches[0]]!r}?" if matches else None
