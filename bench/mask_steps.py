"""Timing steps: a step is one full mask and one accept."""

from collections.abc import Sequence
from time import perf_counter_ns
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bench.mask_engines import Steps

EVERY_STEP = 1 << 60


class Figures(NamedTuple):
    mean: float
    median: float
    p99: float
    worst: float

    @classmethod
    def of(cls, nanoseconds: Sequence[int] | NDArray[np.int64], unit: float = 1e3) -> "Figures":
        values = np.asarray(nanoseconds) / unit
        return cls(float(values.mean()), *np.percentile(values, [50, 99, 100]).tolist())


def run_text(
    steps: Steps, tokens: Sequence[int], end: int, times: list[int], timed: int = EVERY_STEP
) -> bool:
    """Whether the text is accepted. The first `timed` steps fill a mask and add to `times`."""
    fill, allows, accept = steps
    for index, token in enumerate(tokens):
        started = perf_counter_ns()
        if index < timed:
            fill()
        filling = perf_counter_ns() - started
        if not allows(token):
            return False
        started = perf_counter_ns()
        accept(token)
        accepting = perf_counter_ns() - started
        if index < timed:
            times.append(filling + accepting)
    if len(tokens) < timed:
        fill()
    return allows(end)
