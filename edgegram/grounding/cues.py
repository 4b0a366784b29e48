"""What the record's layout, the schema's words and the examples say about where a value lies.

Each weight is in nats of odds. docs/benchmarks/accuracy.md says how they were chosen.
"""

import math
import re
from collections.abc import Set
from functools import lru_cache
from typing import NamedTuple

from edgegram.grounding.field import Field
from edgegram.grounding.fields import Fields
from edgegram.grounding.habits import shapes
from edgegram.grounding.naming import name_words
from edgegram.text import addresses, times
from edgegram.text.mentions import FILLERS, Mentions, Word, stems
from edgegram.text.source import Source, Span

_LABEL_REACH = 5  # words
_NO_WORD = Word("", (0, 0), 0)
_LABELLED_LINE = re.compile(rf"[ ,.]*\n{addresses.LABEL.pattern}")
_NEXT_ITEM = re.compile(r"[,;] | (?:and|or) ")
_GLUE = re.compile(r"\S?\w")


class _Place(NamedTuple):
    odds: float
    """That any field's value starts here."""
    stem: str
    shape: frozenset[str]
    previous: str
    nearby: frozenset[str]


class Layout:
    """The cues of one record that are the same for every field."""

    def __init__(self, source: Source, mentions: Mentions) -> None:
        self.text, self.lines, self.mentions = source.text, source.lines, mentions
        self._has_lines = "\n" in source.lines.strip()
        self._places: dict[int, _Place] = {}

    def place(self, start: int) -> _Place:
        if start not in self._places:
            word, earlier = self.word_from(start), self.mentions.before(start, _LABEL_REACH)
            previous, left = (earlier or [_NO_WORD])[-1], self.lines[max(0, start - 2) : start]
            opens_line = self._has_lines and left[-1:] in ("", "\n")
            is_glued = bool(left[-1:].strip()) and left[-1] not in "([\"':"
            odds = (
                2.0 * (opens_line and left != ",\n")
                - 3.0 * is_glued
                - 1.5 * self.are_one_name(previous, word)
                - 2.5 * (self._spelt(word) in FILLERS)
            )
            nearby = frozenset(each.stem for each in earlier)
            shape = shapes(self._spelt(word))
            self._places[start] = _Place(odds, word.stem, shape, previous.stem, nearby)
        return self._places[start]

    def word_from(self, position: int) -> Word:
        return (self.mentions.after(position, 1) or [_NO_WORD])[0]

    def are_one_name(self, first: Word, second: Word) -> bool:
        """Whether both have a capital, and only a space stands between them."""
        is_joined = self.lines[first.span[1] : second.span[0]] == " "
        return is_joined and self._spelt(first)[:1].isupper() and self._spelt(second)[:1].isupper()

    def _spelt(self, word: Word) -> str:
        return self.lines[word.span[0] : word.span[1]]


class _Words(NamedTuple):
    """For one field, the odds by stem."""

    first: dict[str, float]
    before: dict[str, float]
    last: dict[str, float]
    after: dict[str, float]
    echoes: Set[str]
    """Words that only repeat what the field is called."""


@lru_cache(maxsize=512)
def _words_of(fields: Fields, field: Field) -> _Words:
    habit, habits = field.habit, fields.habits
    echoes = field.topic - field.offered - habit.words
    first = _summed(
        (4.5, field.offered),
        (-2.5, fields.offered - field.offered),
        (-1.0, echoes),
        (3.5, habit.firsts),
        (-1.0, habits.inside - habit.words),
        (-2.0, habits.outside - habit.firsts),
    )
    before = _summed((3.0, field.label), (1.5, habit.before))
    last = _summed((0.5, field.offered), (1.2, habit.lasts))
    after = _summed((-1.0, habit.words), (0.5, habit.after), (0.5, habits.outside))
    return _Words(first, before, last, after, echoes)


class FieldCues:
    """For one field in one record. Each method gives what the cues add to the odds."""

    _OFFERED, _LIKE_AN_EXAMPLE, _TIME = 1.5, 2.0, 1.5  # For a whole value.

    def __init__(self, layout: Layout, fields: Fields, field: Field) -> None:
        self.has_examples = fields.habits.has_examples
        self._layout, self._lines, self._field = layout, layout.lines, field
        self._words = _words_of(fields, field)
        self._times: dict[int, int] = {}
        if field.is_temporal:
            self._times.update(times.find(layout.text, name_words(field.path)))
        self._starts: dict[int, float] = {}

    def start(self, start: int) -> float:
        if (odds := self._starts.get(start)) is None:
            place, field, words = self._layout.place(start), self._field, self._words
            odds = place.odds + words.first.get(place.stem, 0.0)
            odds += words.before.get(place.previous, 0.0)
            odds += 1.2 * (not place.nearby.isdisjoint(field.topic))
            if field.habit.values and place.shape not in field.habit.first_shapes:
                odds -= 1.0
            if field.is_postal and not addresses.could_start(self._lines, start):
                odds -= 5.0
            if self._times:
                odds += 5.0 * (start in self._times) - 3.0 * self._splits_time(start)
            self._starts[start] = odds
        return odds

    def end(self, span: Span) -> float:
        layout, lines, end = self._layout, self._lines, span[1]
        last, word = (layout.mentions.before(end, 1) or [_NO_WORD])[0], layout.word_from(end)
        size = max(1, layout.mentions.count(span))
        return (
            4.0 * bool(_LABELLED_LINE.match(lines, end))
            + 1.0 * lines[end : end + 2].lstrip().startswith("(")
            - 2.0 * bool(_GLUE.match(lines, end))
            - 1.0 * (last.span[1] == end and layout.are_one_name(last, word))
            + 2.5 * (self._field.is_item and bool(_NEXT_ITEM.match(lines, end)))
            + self._words.last.get(last.stem, 0.0)
            + self._words.after.get(word.stem, 0.0)
            + 1.0 * max(0.0, math.log(size / (self._field.habit.most_words or size)))
            + 1.0 * (end in self._times.values())
            - 5.0 * self._splits_time(end)
        )

    def value(self, span: Span) -> float:
        text, habit = self._lines[span[0] : span[1]], self._field.habit
        words, spelling = set(stems(text)), shapes(text)
        likeness = max((_likeness(words, seen) for seen in habit.wordings), default=0.0)
        spelt_alike = max((_likeness(spelling, seen) for seen in habit.shapes), default=1.0)
        # A model with no answer copies the whole sentence. But a record may be just a name.
        is_prose = len(words) > 1 and "a" in spelling
        return (
            self._OFFERED * (bool(words) and words <= self._field.offered)
            + self._LIKE_AN_EXAMPLE * likeness
            + self._TIME * (self._times.get(span[0]) == span[1])
            - 1.5 * (bool(words) and words <= self._words.echoes)
            - 1.5 * (text in FILLERS or not words)
            - 2.3 * is_prose * len(text) / len(self._lines)
            - 1.7 * (1 - spelt_alike)
        )

    def promise(self, start: int) -> float:
        """The most that `value` is likely to give for a span from here."""
        stem, field = self._layout.place(start).stem, self._field
        return (
            self._OFFERED * (stem in field.offered)
            + self._LIKE_AN_EXAMPLE * (stem in field.habit.words)
            + self._TIME * (start in self._times)
        )

    def _splits_time(self, position: int) -> bool:
        return any(start < position < end for start, end in self._times.items())


def _summed(*weighted: tuple[float, Set[str]]) -> dict[str, float]:
    odds: dict[str, float] = {}
    for weight, words in weighted:
        odds |= {word: odds.get(word, 0.0) + weight for word in words}
    return odds


def _likeness(first: Set[str], second: Set[str]) -> float:
    return len(first & second) / max(1, len(first | second))
