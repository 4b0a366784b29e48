"""What the examples show of each field: whether it is copied, and what its values look like."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import permutations
from typing import Any

from edgegram.grounding.values import Path, column, comparable, is_number, leaves, name_words
from edgegram.text.mentions import Mentions, stems, topic
from edgegram.text.numbers import find_numbers

_ROUNDING = 0.01


@dataclass
class FieldStats:
    """Words are held as stems."""

    in_text: list[bool] = field(default_factory=list)
    """For each value, whether its text has it."""
    filled: int = 0
    """In how many examples it has a value."""
    has_null: bool = False
    strings: list[str] = field(default_factory=list)
    wordings: set[frozenset[str]] = field(default_factory=set)
    shapes: set[frozenset[str]] = field(default_factory=set)

    @property
    def share_in_text(self) -> float | None:
        return sum(self.in_text) / len(self.in_text) if self.in_text else None


class ExampleStats:
    def __init__(self, rows: list[dict[str, Any]]) -> None:
        self.rows = rows
        self.sharing: set[tuple[Path, Path]] = set()
        """The fields that took the same words."""
        self._by_column: defaultdict[Path, FieldStats] = defaultdict(FieldStats)
        for row in rows:
            self._learn(row["input"], row["output"])

    def of(self, path: Path) -> FieldStats:
        return self._by_column.get(column(path)) or FieldStats()

    def _learn(self, text: str, output: Any) -> None:
        letters, mentions, numbers = comparable(text), Mentions(text), find_numbers(text)
        values = [(column(path), value) for path, value in leaves(output)]
        for path, value in values:
            stats = self._by_column[path]
            if value is None:
                stats.has_null = True
            elif is_number(value):
                gaps = (abs(float(value) - float(number.value)) for number in numbers)
                stats.in_text.append(any(gap < _ROUNDING for gap in gaps))
            elif isinstance(value, bool):
                stats.in_text.append(bool(mentions.of_any(topic(" ".join(name_words(path))))))
            elif words := stems(value):
                stats.in_text.append(comparable(value) in letters)
                stats.strings.append(value)
                stats.wordings.add(frozenset(words))
                stats.shapes.add(shapes(value))
        found = [(path, str(value)) for path, value in values if value is not None]
        for path in {path for path, _ in found}:
            self._by_column[path].filled += 1
        spelt = [(path, comparable(value)) for path, value in found]
        for (outer, whole), (inner, part) in permutations(spelt, 2):
            if part and part in whole and letters.count(part) == 1:
                self.sharing |= {(outer, inner), (inner, outer)}


def shapes(text: str) -> frozenset[str]:
    """How its words are spelt: in digits, in capitals, with one, or with none."""
    return frozenset(
        "9" if word[0].isdigit() else "AA" if word.isupper() else "Aa" if word.istitle() else "a"
        for word in re.findall(r"\w+", text)
    )
