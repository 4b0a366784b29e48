"""Sums over all ways to label a chain of words, and the sparse products that score them."""

import math

import numba
import numpy as np

from edgegram.mask.jit import kernel

_vectorised = numba.njit(no_cpython_wrapper=True, fastmath={"reassoc", "contract"}, _nrt=False)


@kernel
def index_keys(keys: np.ndarray, table: np.ndarray) -> None:
    """Fill an empty hash table, whose length is a power of two, with each key and its row."""
    for row in range(len(keys)):
        at = keys[row] >> 1 & len(table) - 1
        while table[at, 0]:
            at = at + 1 & len(table) - 1
        table[at, 0], table[at, 1] = keys[row], row + 1


@kernel
def look_up(table: np.ndarray, keys: np.ndarray, rows: np.ndarray) -> None:
    """Row 0 stands for every key that the table lacks."""
    for index in range(len(keys)):
        at = keys[index] >> 1 & len(table) - 1
        while table[at, 0] and table[at, 0] != keys[index]:
            at = at + 1 & len(table) - 1
        rows[index] = table[at, 1]


@kernel
def gather(weights: np.ndarray, rows: np.ndarray, starts: np.ndarray, sums: np.ndarray) -> None:
    for site in range(len(sums)):
        for at in range(starts[site], starts[site + 1]):
            row = np.uint64(rows[np.uint64(at)])
            for label in range(sums.shape[1] if row else 0):
                sums[np.uint64(site), np.uint64(label)] += weights[row, np.uint64(label)]


@kernel
def scatter(slopes: np.ndarray, rows: np.ndarray, starts: np.ndarray, sums: np.ndarray) -> None:
    """The transpose of `gather`."""
    for site in range(len(slopes)):
        for at in range(starts[site], starts[site + 1]):
            row = np.uint64(rows[np.uint64(at)])
            for label in range(sums.shape[1] if row else 0):
                sums[row, np.uint64(label)] += slopes[np.uint64(site), np.uint64(label)]


@_vectorised
def _dot(left: np.ndarray, right: np.ndarray) -> float:
    total = 0.0
    for index in range(len(left)):
        total += left[np.uint64(index)] * right[np.uint64(index)]
    return total


@kernel
def sum_paths(
    odds: np.ndarray,
    moves: np.ndarray,
    arrivals: np.ndarray,
    chains: np.ndarray,
    before: np.ndarray,
    after: np.ndarray,
) -> float:
    """The forward-backward algorithm. Returns the logarithm of the odds of all paths.

    `moves` is [from, to], `arrivals` its transpose, and a chain starts as if after label 0. Then
    `before * after` is each label's probability. `odds` is left times `after`, and rescaled so
    that `before[t - 1, i] * moves[i, j] * odds[t, j]` is the probability of that move.
    """
    labels, total = odds.shape[1], 0.0
    for chain in range(len(chains) - 1):
        first, end = chains[chain], chains[chain + 1]
        for at in range(first, end):
            mass = 1e-300
            for label in range(labels):
                reach = moves[0, label] if at == first else _dot(before[at - 1], arrivals[label])
                before[at, label] = reach * odds[at, label]
                mass += before[at, label]
            total, scale = total + math.log(mass), 1 / mass
            for label in range(labels):
                before[at, label] *= scale
                odds[at, label] *= scale
        for at in range(end - 1, first - 1, -1):
            for label in range(labels):
                after[at, label] = 1.0 if at == end - 1 else _dot(odds[at + 1], moves[label])
                odds[at, label] *= after[at, label]
    return total


@kernel
def list_spans(
    odds: np.ndarray,
    moves: np.ndarray,
    chains: np.ndarray,
    before: np.ndarray,
    after: np.ndarray,
    least: float,
    spans: np.ndarray,
) -> int:
    """After `sum_paths`: rows of chain, field, first word, last word and probability.

    Label 2n + 1 begins a span of field n, and the next goes on with it. Returns their number.
    """
    count = 0
    for chain in range(len(chains) - 1):
        end = chains[chain + 1]
        for first in range(chains[chain], end):
            for begin in range(1, odds.shape[1], 2):
                last, label = first, begin
                chance = before[first, begin] * after[first, begin]
                while chance >= least and count < len(spans):
                    onward = 0.0
                    if last + 1 < end:
                        move = moves[label, begin + 1] * odds[last + 1, begin + 1]
                        onward = chance * move / after[last, label]
                    if chance - onward >= least:
                        span, count = spans[count], count + 1
                        span[0], span[1], span[2], span[3] = chain, begin // 2, first, last
                        span[4] = min(1.0, chance - onward)
                    last, label, chance = last + 1, begin + 1, onward
    return count
