"""Which of the model's own labels to learn from: the confident ones that agree with the rest."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from edgegram.grounding.values import Path
from edgegram.learning.agreement import by_column, least_by_column
from edgegram.learning.learner import Guess
from edgegram.learning.planning import Row

# A label that is more likely wrong than right is not learned from.
_SURE = 0.5


def doubtful(confidences: dict[Path, float]) -> frozenset[Path]:
    return frozenset(path for path, confidence in confidences.items() if confidence < _SURE)


def overruled(rows: Iterable[Row], guesses: Iterable[Guess]) -> Iterator[Row]:
    """Without the labels from which a learner that has not seen them differs, if it is surer."""
    for row, guess in zip(rows, guesses, strict=True):
        labels, guessed = by_column(row.value), by_column(guess.value)
        chances = least_by_column((path, x.confidence) for path, x in guess.evidence.items())
        disputed = {
            path
            for path, chance in chances.items()
            if labels[path] != guessed[path] and chance > row.confidences.get(path, 1.0)
        }
        yield replace(row, unknown=row.unknown | disputed)


def corrected(rows: Iterable[Row], guesses: Iterable[Guess]) -> Iterator[Row]:
    """Without the labels in whose place a learner of the user's own rows is sure of a value.

    Its nulls say nothing: a few rows cannot show every place in which a value may stand.
    """
    for row, guess in zip(rows, guesses, strict=True):
        labels, guessed = by_column(row.value), by_column(guess.value)
        found = ((path, x.confidence) for path, x in guess.evidence.items() if x.value is not None)
        disputed = {
            path
            for path, chance in least_by_column(found).items()
            if labels[path] != guessed[path] and chance > _SURE
        }
        yield replace(row, unknown=row.unknown | disputed)
