"""Scores whole continuations of a prompt, as a part of a job."""

import math
from collections.abc import Sequence

import numpy as np

from edgegram.runtime.logits import log_softmax
from edgegram.runtime.requests import Job, Look


def score(
    prompt: Sequence[int],
    continuations: Sequence[Sequence[int]],
    margin: float = math.inf,
    offsets: Sequence[float] = (),
    prefix: Sequence[int] = (),
    among: np.ndarray | None = None,
) -> Job[list[list[float]]]:
    """The log-probability of each token of each continuation, in the order given.

    The likeliest is read first, and what it shares with others is read once. A continuation that
    has already fallen `margin` nats behind the best whole one is left short. `offsets` are
    added to the scores for that comparison alone. `prefix` and `among` are as for a `Look`, and
    `among` has the continuations' tokens, in order.
    """

    def total(index: int) -> float:
        return sum(scores[index]) + (offsets[index] if offsets else 0.0)

    scores: list[list[float]] = [[] for _ in continuations]
    unfinished = [index for index, tokens in enumerate(continuations) if tokens]
    best = -math.inf
    while unfinished:
        leader = max(unfinished, key=total)
        if total(leader) < best - margin:
            break
        known, path = len(scores[leader]), list(continuations[leader])
        if not known:
            # Read no further than the first fork, until there are scores to choose by.
            while any(list(continuations[i][: len(path) - 1]) != path[:-1] for i in unfinished):
                path.pop()
        look = Look([*prompt, *path[:-1]], len(path) - known, prefix, among=among)
        rows = log_softmax((yield look))
        for index in unfinished:
            tokens, found = continuations[index], scores[index]
            while known <= (at := len(found)) < min(len(tokens), len(path)):
                if list(tokens[:at]) != path[:at]:
                    break
                column = tokens[at] if among is None else among.searchsorted(tokens[at])
                found.append(float(rows[at - known, column]))
            if len(found) == len(tokens):
                best = max(best, total(index))
        unfinished = [i for i in unfinished if len(scores[i]) < len(continuations[i])]
    return scores
