"""Linear models over named features, by Newton's method with a pull towards zero."""

from collections.abc import Sequence

import numpy as np

from edgegram.grounding.question import Features

_PULL, _MOST_STEPS, _SETTLED = 1.5, 30, 1e-3


class Choices:
    """Sets of rival rows, of which some are right. A yes or no is a row against an empty one."""

    def __init__(self, sets: Sequence[Sequence[tuple[Features, bool]]]) -> None:
        rows = [row for each in sets for row in each]
        self.names = sorted({name for features, _ in rows for name in features})
        self._rows = np.array(
            [[features.get(x, 0) for x in self.names] for features, _ in rows], float
        )
        self._is_right = np.array([is_right for _, is_right in rows])
        self._set = np.repeat(np.arange(len(sets)), [len(each) for each in sets])
        self._starts = np.flatnonzero(np.diff(self._set, prepend=-1))

    @classmethod
    def of_answers(cls, answers: Sequence[tuple[Features, bool]]) -> "Choices":
        return cls([[(features, is_yes), ({}, not is_yes)] for features, is_yes in answers])

    def fit(self, used: np.ndarray | None = None, without: str = "") -> np.ndarray:
        """`used` says which sets count."""
        counts = np.ones(len(self._set)) if used is None else used[self._set]
        rows = self._rows * (np.array(self.names) != without)
        weights = np.zeros(len(self.names))
        for _ in range(_MOST_STEPS):
            chances = self._chances(weights)
            right = chances * self._is_right
            wanted = right / np.add.reduceat(right, self._starts)[self._set]
            centred = rows - np.add.reduceat(rows * chances[:, None], self._starts)[self._set]
            slope = rows.T @ ((chances - wanted) * counts) + _PULL * weights
            curve = (centred.T * chances * counts) @ centred + _PULL * np.eye(len(weights))
            step = np.linalg.solve(curve, slope)
            weights -= step / max(1, np.abs(step).max())
            if np.abs(step).max() < _SETTLED:
                break
        return weights

    def named(self, weights: np.ndarray) -> Features:
        return dict(zip(self.names, weights.tolist(), strict=True))

    def loss_left_out(self, folds: np.ndarray, without: str = "") -> float:
        """The total loss in nats, where each fold is judged by weights fitted on the others."""
        total = 0.0
        for fold in np.unique(folds):
            right = self._chances(self.fit(folds != fold, without)) * self._is_right
            total -= np.log(np.add.reduceat(right, self._starts))[folds == fold].sum()
        return total

    def _chances(self, weights: np.ndarray) -> np.ndarray:
        scores = self._rows @ weights
        odds = np.exp(
            np.maximum(scores - np.maximum.reduceat(scores, self._starts)[self._set], -99)
        )
        return odds / np.add.reduceat(odds, self._starts)[self._set]
