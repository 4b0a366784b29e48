"""A linear model over chains of sites: a conditional random field.

A tagger's sites are words. A classifier is the same model on chains of one site.
"""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from edgegram.learning.kernels import chains as kernels

# A site's lexical features and its states are vectors of these lengths, and each weight has a
# normal prior of variance 1. docs/benchmarks/learning.md says how they were chosen.
_LEXICAL_LENGTH, _STATE_LENGTH = 16.0, 20.0
_MOST_FEATURES = 1 << 16
_MOST_STEPS, _REMEMBERED_STEPS, _LEAST_GAIN = 25, 5, 1e-2
_LOWEST_SCORE = -50.0


class Sites(NamedTuple):
    keys: np.ndarray
    """The hashes of all sites' features. Those of a site start at its entry in `starts`."""
    starts: np.ndarray
    chains: np.ndarray
    """The first site of each chain, and the end."""
    states: np.ndarray | None


class Paths(NamedTuple):
    """One track's sums, as `sum_paths` leaves them."""

    total: float
    odds: np.ndarray
    moves: np.ndarray
    before: np.ndarray
    after: np.ndarray

    @property
    def chances(self) -> np.ndarray:
        return self.before * self.after


class KeySet:
    def __init__(self, keys: np.ndarray) -> None:
        self._table = np.zeros((4 << len(keys).bit_length(), 2), np.int32)
        kernels.index_keys(keys, self._table)

    def rows(self, keys: np.ndarray) -> np.ndarray:
        """Each key's place, counted from 1, or 0."""
        rows = np.empty(len(keys), np.int32)
        kernels.look_up(self._table, keys, rows)
        return rows


@dataclass(frozen=True, eq=False)
class Linear:
    """Each track is a set of labels of its own, and gives every site one of them."""

    is_tagger: bool
    tracks: tuple[int, ...]
    keys: np.ndarray
    state_scales: np.ndarray
    """Two rows: what is taken from a state, and what it is then multiplied by."""
    weights: np.ndarray
    """A column for each label, and rows for no key, the keys, the states and the moves."""

    @staticmethod
    def rows_of(is_tagger: bool, tracks: tuple[int, ...], keys: int, width: int) -> list[int]:
        """Where each part of the weights ends. A tagger sees its neighbours' states too."""
        return list(accumulate([1 + keys, width * (3 if is_tagger else 1), max(tracks)]))

    @classmethod
    def fit(
        cls, is_tagger: bool, tracks: tuple[int, ...], sites: Sites, allowed: np.ndarray
    ) -> "Linear":
        """`allowed` marks each site's right labels: several, where the truth is not known."""
        keys, counts = np.unique(sites.keys, return_counts=True)
        keys = keys[np.sort(np.argsort(-counts, kind="stable")[:_MOST_FEATURES])]
        scales = np.zeros((2, 0), np.float32)
        if sites.states is not None:
            spread = sites.states.std(0)
            spread = (spread + spread.mean() / 8 + 1e-6) * len(spread) ** 0.5
            scales = np.array([sites.states.mean(0), _STATE_LENGTH / spread], np.float32)
        rows = cls.rows_of(is_tagger, tracks, len(keys), scales.shape[1])[-1]
        blank = cls(is_tagger, tracks, keys, scales, np.zeros((rows, sum(tracks)), np.float32))
        inputs = _Inputs(blank, sites)
        return replace(blank, weights=_minimum(lambda x: inputs.loss(x, allowed), blank.weights))

    def paths(self, sites: Sites) -> list[Paths]:
        inputs = _Inputs(self, sites)
        return [paths for _, paths, _ in inputs.paths(self.weights)]

    @cached_property
    def key_set(self) -> KeySet:
        return KeySet(self.keys)


class _Inputs:
    """Sites as a model's weights multiply them."""

    def __init__(self, model: Linear, sites: Sites) -> None:
        self._model, self._sites, self._rows = model, sites, model.key_set.rows(sites.keys)
        counts = np.maximum(1, np.diff(sites.starts), dtype=np.float32)
        self._scales = _LEXICAL_LENGTH / np.sqrt(counts)[:, None]
        mean, scale = model.state_scales
        self._states = None if sites.states is None else (sites.states - mean) * scale
        self._ends = model.rows_of(model.is_tagger, model.tracks, len(model.keys), len(mean))
        self._goes_on = np.ones((len(self._scales) + 1, 1), np.float32)
        self._goes_on[sites.chains] = 0
        self._goes_on = self._goes_on[1:-1]

    def paths(self, weights: np.ndarray) -> Iterator[tuple[slice, Paths, np.ndarray]]:
        """For each track: its labels, the sums over them, and each one's odds by itself."""
        scores = self._scores(weights)
        for start, end in pairwise(accumulate(self._model.tracks, initial=0)):
            own = scores[:, start:end]
            odds = np.exp(np.maximum(own - own.max(1, keepdims=True), _LOWEST_SCORE))
            moves = np.exp(weights[self._ends[1] :, start:end][: end - start].astype(float))
            for inside in range(2, end - start if self._model.is_tagger else 0, 2):
                moves[: inside - 1, inside] = moves[inside + 1 :, inside] = 0
            yield slice(start, end), self._summed(odds, moves), odds

    def loss(self, weights: np.ndarray, allowed: np.ndarray) -> tuple[float, np.ndarray]:
        """The negative logarithm of the posterior, and its gradient."""
        loss, gradient = float(np.vdot(weights, weights)) / 2, weights.copy()
        chains, width = self._sites.chains, weights.shape[1]
        slopes = np.empty((len(allowed), width), np.float32)
        for labels, free, odds in self.paths(weights):
            right = self._summed(odds * allowed[:, labels], free.moves)
            loss += free.total - right.total
            slopes[:, labels] = free.chances - right.chances
            moves = gradient[self._ends[1] :, labels][: len(free.moves)]
            moves[0] += slopes[np.unique(chains)[:-1], labels].sum(0)
            for sign, each in ((1, free), (-1, right)):
                moves += sign * each.moves * ((each.before[:-1] * self._goes_on).T @ each.odds[1:])
        kernels.scatter(slopes * self._scales, self._rows, self._sites.starts, gradient)
        if self._states is not None:
            seen = np.zeros((len(slopes), 3 if self._model.is_tagger else 1, width), np.float32)
            seen[:, 0] = slopes
            if self._model.is_tagger:
                seen[:-1, 1], seen[1:, 2] = slopes[1:] * self._goes_on, slopes[:-1] * self._goes_on
            found = self._states.T @ seen.reshape(len(slopes), -1)
            gradient[self._ends[0] : self._ends[1]] += found.reshape(-1, width)
        return loss, gradient

    def _scores(self, weights: np.ndarray) -> np.ndarray:
        scores = np.zeros((len(self._scales), weights.shape[1]), np.float32)
        kernels.gather(weights, self._rows, self._sites.starts, scores)
        scores *= self._scales
        if self._states is not None and len(scores):
            matrix = weights[self._ends[0] : self._ends[1]].reshape(self._states.shape[1], -1)
            seen = (self._states @ matrix).reshape(len(scores), -1, scores.shape[1])
            scores += seen[:, 0]
            if self._model.is_tagger:
                scores[1:] += seen[:-1, 1] * self._goes_on
                scores[:-1] += seen[1:, 2] * self._goes_on
        return scores

    def _summed(self, odds: np.ndarray, moves: np.ndarray) -> Paths:
        odds, (before, after) = odds.astype(float, order="C"), np.empty((2, *odds.shape))
        total = kernels.sum_paths(odds, moves, moves.T.copy(), self._sites.chains, before, after)
        return Paths(total, odds, moves, before, after)


def _minimum(loss: Callable[[np.ndarray], tuple[float, np.ndarray]], at: np.ndarray) -> np.ndarray:
    """L-BFGS, with steps that halve until they gain."""
    value, gradient = loss(at)
    steps: deque[tuple[np.ndarray, np.ndarray, float]] = deque(maxlen=_REMEMBERED_STEPS)
    for _ in range(_MOST_STEPS):
        way, shares = -gradient, []
        for moved, turned, curve in reversed(steps):
            shares.append(np.vdot(moved, way) / curve)
            way -= shares[-1] * turned
        way /= np.vdot(steps[-1][1], steps[-1][1]) / steps[-1][2] if steps else _length(gradient)
        for moved, turned, curve in steps:
            way += (shares.pop() - np.vdot(turned, way) / curve) * moved
        for _ in range(12):
            lower, slope = loss(at + way)
            if lower <= value + 1e-4 * np.vdot(gradient, way):
                break
            way /= 2
        else:
            break
        turned = slope - gradient
        if (curve := float(np.vdot(way, turned))) > 1e-10:
            steps.append((way, turned, curve))
        at, gradient, gain, value = at + way, slope, value - lower, lower
        if gain < _LEAST_GAIN * value and len(steps) == _REMEMBERED_STEPS:
            break
    return at


def _length(vector: np.ndarray) -> float:
    return float(np.linalg.norm(vector)) + 1e-9
