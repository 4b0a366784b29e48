"""From labelled values to the words that state them. A value may stand in several places."""

from collections import Counter, defaultdict
from dataclasses import replace
from itertools import combinations
from statistics import fmean
from typing import NamedTuple

from edgegram.grounding.values import Path
from edgegram.learning.columns import Column
from edgegram.learning.kernels.spelling import WORD
from edgegram.learning.planning import Plan
from edgegram.learning.words import Words
from edgegram.text.source import Span, overlap

# Two columns get different tracks if they overlap in this share of the rarer one's values.
_OFTEN = 0.1


class Mark(NamedTuple):
    column: int
    path: Path
    words: Span | None
    """None if the text does not state the value, so that any word may."""
    others: list[Span]
    """Its other places, which may be tagged or not."""


def marks_for(plan: Plan, words: Words) -> list[list[Mark]]:
    """Those of each row. Of several places, the one whose neighbours are the most usual wins."""
    places: defaultdict[int, list[tuple[int, Path, list[Span]]]] = defaultdict(list)
    usual: Counter[tuple[int, int, int]] = Counter()

    def neighbours(row: int, column: int, span: Span) -> list[tuple[int, int, int]]:
        own = words.of(row)[:, WORD]
        sides = enumerate((span[0] - 1, span[1]))
        return [(column, side, int(own[at]) if 0 <= at < len(own) else 0) for side, at in sides]

    for column, labels in enumerate(plan.labels):
        for label in labels if plan.columns[column].reading != "class" else ():
            spans = [x for at in label.places if (x := words.covering(label.row, at))]
            places[label.row].append((column, label.path, spans))
            usual.update(neighbours(label.row, column, spans[0]) if len(spans) == 1 else ())

    def marks(row: int) -> list[Mark]:
        found: list[Mark] = []
        for column, path, spans in sorted(places[row], key=lambda each: len(each[2])):
            taken = [(x.column, x.words) for x in found if x.words] if spans[1:] else []
            ranks = [
                (
                    any(overlap(span, other) for each, other in taken if each == column),
                    -sum(usual[each] for each in neighbours(row, column, span)),
                    any(overlap(span, other) for _, other in taken),
                    span,
                )
                for span in spans
            ]
            ranked = [rank[-1] for rank in sorted(ranks)]
            found.append(Mark(column, path, ranked[0] if ranked else None, ranked[1:]))
        return found

    return [marks(row) for row in range(len(words.texts))]


def with_tracks(columns: list[Column], marks: list[list[Mark]]) -> list[Column]:
    """Short values get the first track, so a later one has those that hold others."""
    lengths: defaultdict[int, list[int]] = defaultdict(list)
    clashes: Counter[frozenset[int]] = Counter()
    for row in marks:
        placed = [(each.column, each.words) for each in row if each.words]
        for column, span in placed:
            lengths[column].append(span[1] - span[0])
        pairs = combinations(placed, 2)
        clashes.update(frozenset((a[0], b[0])) for a, b in pairs if overlap(a[1], b[1]))
    tracks: dict[int, int] = {}
    for column in sorted(lengths, key=lambda column: fmean(lengths[column])):
        closed = {
            track
            for other, track in tracks.items()
            if clashes[frozenset((column, other))]
            > _OFTEN * min(len(lengths[column]), len(lengths[other]))
        }
        tracks[column] = min(set(range(len(closed) + 1)) - closed)
    return [replace(each, track=tracks.get(index, 0)) for index, each in enumerate(columns)]
