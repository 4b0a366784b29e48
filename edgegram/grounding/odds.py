"""Turns the model's probabilities and the record's cues into the odds that a value is right.

Odds are natural logarithms. docs/benchmarks/accuracy.md says how the weights were fitted.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from edgegram.grounding.cues import FieldCues
from edgegram.text.source import Span

ABSENT_BELOW = -1.6
"""A value with lower odds is taken to be absent."""
_TRUST_IN_CLOSING = 0.65
_FOR_BEING_KEPT = 1.2
_SUREST = -1e-3


@dataclass
class Trail:
    """How the model took to a copy, in log-probabilities."""

    opening: float = 0.0
    """That its first token is any that the record allows."""
    preference: float = 0.0
    """That of those, it is one that starts this span."""
    rest: float = 0.0
    """That the later tokens stay in the record."""
    forks: float = 0.0
    """That they follow this place, of those that start alike."""
    ending: float = 0.0
    """That it ends where it does."""
    tokens: int = 0

    @property
    def first(self) -> float:
        return self.opening + self.preference

    @property
    def kept(self) -> float:
        """The share of the model's probability that the mask left."""
        return self.opening + self.rest

    def keep(self, logprob: float) -> None:
        if self.tokens:
            self.rest += logprob
        else:
            self.opening += logprob

    def choose(self, logprob: float) -> None:
        if self.tokens:
            self.forks += logprob
        else:
            self.preference += logprob


def closing_odds(model_odds: float, cue: float) -> float:
    return _TRUST_IN_CLOSING * model_odds + cue


def odds_of(trail: Trail, cues: FieldCues, span: Span) -> float:
    return _odds(trail, cues, span[0]) + cues.value(span)


def odds_so_far(trail: Trail, cues: FieldCues, start: int) -> float:
    """About the most that the odds of an unfinished copy can come to."""
    return _odds(trail, cues, start) + cues.promise(start)


def _odds(trail: Trail, cues: FieldCues, start: int) -> float:
    return (
        0.32 * log_odds(trail.first)
        + 0.15 * trail.preference
        + 0.3 * trail.rest
        + 0.9 * trail.forks
        + 1.1 * trail.ending
        + 0.25 * cues.start(start)
        - 1.0 * cues.has_examples  # A model that has seen examples is surer, right or wrong.
    )


def confidence(odds: float, rivals: Iterable[float] = ()) -> float:
    """The log-probability that a value which was kept is right, given the odds of those it beat."""
    return log_chance(odds + _FOR_BEING_KEPT - math.log1p(sum(map(math.exp, rivals))))


def log_odds(logprob: float) -> float:
    return logprob - math.log(-math.expm1(min(logprob, _SUREST)))


def log_chance(odds: float) -> float:
    return min(odds, 0.0) - math.log1p(math.exp(-abs(odds)))
