"""What the examples show of each field's strings: their words, their neighbours, their size."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from edgegram.grounding.values import Path, column, leaves
from edgegram.text.mentions import Mentions, stems


@dataclass
class Habit:
    """Words are held as stems."""

    values: list[str] = field(default_factory=list)
    wordings: set[frozenset[str]] = field(default_factory=set)
    words: set[str] = field(default_factory=set)
    firsts: set[str] = field(default_factory=set)
    lasts: set[str] = field(default_factory=set)
    before: set[str] = field(default_factory=set)
    after: set[str] = field(default_factory=set)
    shapes: set[frozenset[str]] = field(default_factory=set)
    first_shapes: set[frozenset[str]] = field(default_factory=set)
    most_words: int = 0


class Habits:
    def __init__(self, examples: list[dict[str, Any]]) -> None:
        self._by_column: defaultdict[Path, Habit] = defaultdict(Habit)
        self.has_examples = bool(examples)
        self.inside: set[str] = set()
        """The words of all values."""
        self.outside: set[str] = set()
        """The words that some example has in its text but in none of its values."""
        for example in examples:
            self._learn(example["input"], example["output"])

    def of(self, path: Path) -> Habit:
        return self._by_column.get(column(path)) or Habit()

    def _learn(self, text: str, output: Any) -> None:
        mentions = Mentions(text)
        used: set[str] = set()
        for path, value in leaves(output):
            words = () if value is None else stems(str(value))
            used.update(words)
            if isinstance(value, str) and words:
                _add(self._by_column[column(path)], value, words, mentions)
        self.inside |= used
        self.outside |= set(stems(text)) - used


def shapes(text: str) -> frozenset[str]:
    """How its words are spelt: in digits, in capitals, with one, or with none."""
    return frozenset(
        "9" if word[0].isdigit() else "AA" if word.isupper() else "Aa" if word.istitle() else "a"
        for word in re.findall(r"\w+", text)
    )


def _add(habit: Habit, value: str, words: tuple[str, ...], mentions: Mentions) -> None:
    habit.values.append(value)
    habit.wordings.add(frozenset(words))
    habit.words.update(words)
    habit.firsts.add(words[0])
    habit.lasts.add(words[-1])
    habit.shapes.add(shapes(value))
    habit.first_shapes.add(shapes(re.findall(r"\w+", value)[0]))
    habit.most_words = max(habit.most_words, len(words))
    for start, end in mentions.of(value)[:1]:
        habit.before.update(word.stem for word in mentions.before(start, 1))
        habit.after.update(word.stem for word in mentions.after(end, 1))
