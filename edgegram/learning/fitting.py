"""Fits a learner to labelled rows, and tries it on those that it was not fitted to."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from edgegram.grammar.schema.outline import Outline
from edgegram.grounding.values import Path, spell
from edgegram.learning.form import Form
from edgegram.learning.learner import (
    Guess,
    Learner,
    Site,
    bag_sites,
    classes_of,
    tagged_by_track,
    word_sites,
)
from edgegram.learning.linear import Linear
from edgegram.learning.marking import marks_for, with_tracks
from edgegram.learning.planning import Row, plan_for
from edgegram.learning.words import Words
from edgegram.text.source import Span

FOLDS = 4
States = Sequence[np.ndarray] | None
"""Those of each row's words."""


class Course:
    """Labelled rows, made ready to learn from."""

    def __init__(self, root: Outline, rows: list[Row], instruction: str) -> None:
        self.rows, plan = rows, plan_for(root, rows, instruction)
        self.words = Words([row.text.text for row in rows])
        self._marks = marks_for(plan, self.words)
        self.columns, self.unlearned = with_tracks(plan.columns, self._marks), plan.unlearned
        self.left_out = [
            str(key) for key in dict.fromkeys(path[0] for path in plan.unlearned if path)
        ]
        self._form = Form.of(root, [each.path for each in self.columns], self.left_out)
        self._values = [{(x.row, x.path): x.value for x in labels} for labels in plan.labels]

    def fit(self, states: States, numbers: Sequence[int] | None = None) -> Learner:
        """On the rows with these numbers, or on all."""
        numbers = range(len(self.rows)) if numbers is None else numbers
        words, joined = self._subset(numbers, states)
        tagger, is_value = None, None
        if (tracks := tagged_by_track(self.columns)) and len(words.facts):
            tags = [np.concatenate([self._tags(row, each) for row in numbers]) for each in tracks]
            sizes, is_value = tuple(each.shape[1] for each in tags), ~tags[0][:, 0]
            tagger = Linear.fit(True, sizes, word_sites(words, joined), np.hstack(tags))
        classifiers = {}
        for scope in dict.fromkeys(x.scope for x in self.columns if x.reading == "class"):
            indices, sites = classes_of(self.columns, scope), list(self._sites(scope, numbers))
            if sites:
                bags = bag_sites(words, joined, [site for site, _ in sites])
                places = [(numbers[text], item) for (text, _), item in sites]
                classes = [self._classes(index, places) for index in indices]
                sizes = tuple(each.shape[1] for each in classes)
                classifiers[scope] = Linear.fit(False, sizes, bags, np.hstack(classes))
        wording = np.unique(words.wording(is_value)[0])
        parts = tagger, classifiers, wording, self._leaders(), self._distinct()
        return Learner(self.columns, self.left_out, self._form, *parts)

    def guesses(self, learner: Learner, numbers: Sequence[int], states: States) -> list[Guess]:
        texts = [self.rows[row].text for row in numbers]
        return learner.guesses(texts, *self._subset(numbers, states))

    def held_out(self, states: States) -> Iterator[dict[int, Guess]]:
        """Each fold's guesses, by a learner fitted to the others. Equal texts share a fold."""
        texts = sorted(set(self.words.texts), key=lambda x: zlib.crc32(ascii(x).encode()))
        folds = {text: index % FOLDS for index, text in enumerate(texts)}
        for fold in range(FOLDS):
            tried = [at for at, text in enumerate(self.words.texts) if folds[text] == fold]
            others = [at for at, text in enumerate(self.words.texts) if folds[text] != fold]
            yield dict(
                zip(tried, self.guesses(self.fit(states, others), tried, states), strict=True)
            )

    def _subset(self, numbers: Sequence[int], states: States) -> tuple[Words, np.ndarray | None]:
        joined = None if states is None else np.concatenate([states[row] for row in numbers])
        return Words([self.words.texts[row] for row in numbers]), joined

    def _tags(self, row: int, track: list[int]) -> np.ndarray:
        """The labels that each word may have."""
        allowed = np.zeros((len(self.words.of(row)), 1 + 2 * len(track)), bool)
        begins, allowed[:, 0] = {column: 1 + 2 * at for at, column in enumerate(track)}, True
        marks = [mark for mark in self._marks[row] if mark.column in begins]
        unplaced = {at for at in track if self.columns[at].path in self.rows[row].unknown}
        for mark in sorted(marks, key=lambda x: x.words[0] - x.words[1] if x.words else 0):
            if mark.words is None:
                unplaced.add(mark.column)
            elif allowed[slice(*mark.words), 0].all():
                allowed[slice(*mark.words), 0] = False
                _allow(allowed, mark.words, begins[mark.column])
        for mark in marks:
            for span in (each for each in mark.others if allowed[slice(*each), 0].all()):
                _allow(allowed, span, begins[mark.column])
        for column in unplaced:
            allowed[allowed[:, 0].copy(), begins[column] : begins[column] + 2] = True
        return allowed

    def _sites(self, scope: Path | None, numbers: Sequence[int]) -> Iterator[tuple[Site, int]]:
        """The records, or the items of a list, each with its index in that list."""
        for text, row in enumerate(numbers):
            if scope is None:
                yield (text, (0, len(self.words.of(row)))), 0
                continue
            for item, spans in self._spans_by_item(row, scope).items():
                yield (text, (min(spans)[0][0], max(spans)[0][1])), item

    def _spans_by_item(self, row: int, path: Path) -> dict[int, list[tuple[Span, int]]]:
        items = defaultdict(list)
        for mark in self._marks[row]:
            if mark.words and self.columns[mark.column].list_path == path:
                items[int(mark.path[len(path)])].append((mark.words, mark.column))
        return items

    def _classes(self, index: int, places: list[tuple[int, int]]) -> np.ndarray:
        column, values = self.columns[index], self._values[index]
        numbers = {spell(value): number for number, value in enumerate(column.values)}
        rows = {row for row, _ in values}
        allowed = np.zeros((len(places), len(numbers)), bool)
        for site, (row, item) in enumerate(places):
            if column.path in self.rows[row].unknown:
                allowed[site] = True
            elif column.list_path != column.scope:
                allowed[site, int(row in rows)] = True
            else:
                path = tuple(item if step == 0 else step for step in column.path)
                allowed[site, numbers[spell(values.get((row, path)))]] = True
        return allowed

    def _leaders(self) -> dict[Path, Path]:
        """A column leads if every item starts with it."""
        leaders = {}
        for path in {x.scope for x in self.columns if x.scope is not None}:
            rows = (self._spans_by_item(row, path).values() for row in range(len(self.rows)))
            if len(firsts := {min(spans)[1] for items in rows for spans in items}) == 1:
                leaders[path] = self.columns[firsts.pop()].path
        return leaders

    def _distinct(self) -> frozenset[Path]:
        def repeats(values: dict[tuple[int, Path], Any]) -> bool:
            uses = Counter((row, value) for (row, _), value in values.items())
            return max(uses.values()) > 1

        lists = zip(self.columns, self._values, strict=True)
        return frozenset(x.path[:-1] for x, y in lists if x.path[-1:] == (0,) and not repeats(y))


def _allow(allowed: np.ndarray, span: Span, begin: int) -> None:
    allowed[span[0], begin] = allowed[span[0] + 1 : span[1], begin + 1] = True
