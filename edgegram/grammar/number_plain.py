"""The DFA of the positive numbers of a set, written as plain decimals.

A state holds what the digits so far have settled: how they compare with each bound, and their
remainder by each step.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

from edgegram.errors import GrammarError
from edgegram.grammar.ir import REJECT, CharDfa
from edgegram.grammar.numbers import NumberSet, decimal_places, place_digits, significand
from edgegram.grammar.table import MAX_STATES, Alphabet, build_dfa

LESS, EQUAL, GREATER = -1, 0, 1
_START, _WHOLE, _ZERO, _POINT, _FRACTION = range(5)
_OFF_GRID = -1
"""In place of a remainder: no further digits can make a multiple."""

_ZERO_CODE = ord("0")
_ALPHABET = Alphabet([[(ord(char), ord(char)) for char in ".0123456789"]])
_POINT_MASK = _ALPHABET.mask(((ord("."), ord(".")),))
_DIGIT_MASKS = {
    (first, last): _ALPHABET.mask(((_ZERO_CODE + first, _ZERO_CODE + last),))
    for first in range(10)
    for last in range(first, 10)
}


class DigitLimits(NamedTuple):
    whole: int
    """Digits before the point."""
    significant: int
    """Digits from the first that is not zero, in a number with a fraction."""
    places: int
    """Digits after the point, in a number below 1."""


def plain_dfa(positive: NumberSet, limits: DigitLimits | None, fraction: bool) -> CharDfa:
    """`positive.low` is at least 0. Without `fraction`, no point is written."""
    reader = _Reader(positive, limits, fraction)
    try:
        return build_dfa(_ALPHABET, reader.start, reader.moves, reader.label)
    except GrammarError:
        raise GrammarError(
            f"multipleOf needs an automaton past the limit of {MAX_STATES:,} states",
            "use a step with fewer significant digits",
        ) from None


def digit_runs(pivots: Iterable[int]) -> Iterator[tuple[int, int]]:
    """0 to 9 as (first, last) runs, in which 0 and each pivot stand alone."""
    cuts = {0, 1, 10}
    for pivot in pivots:
        cuts |= {pivot, pivot + 1}
    return ((first, end - 1) for first, end in pairwise(sorted(cuts)))


def digit_at(digits: str, index: int) -> int:
    return int(digits[index]) if index < len(digits) else 0


def compare(first: int, second: int) -> int:
    return (first > second) - (first < second)


class _Bound:
    def __init__(self, value: Fraction) -> None:
        self.whole, self.fraction = place_digits(*significand(value)) if value else ("0", "")

    def at_point(self, order: int, length: int) -> int:
        """A whole part of `length` digits, whose leading digits compare as `order`, has ended."""
        return compare(length, len(self.whole)) or order

    def at_end(self, order: int, places: int) -> int:
        return LESS if order == EQUAL and places < len(self.fraction) else order


class _Step:
    """Remainders count units of the step's last decimal place.

    In the whole part a remainder is that of the digits read. After the point it is how much the
    unread digits must add to reach a multiple.
    """

    def __init__(self, step: Fraction) -> None:
        self.places = decimal_places(step)
        self.unit = 10**self.places
        self.size = int(step * self.unit)
        self.is_power_of_ten = significand(step)[0] == "1"
        self._by_completion: dict[tuple[int, int], int] = {}

    def after_whole_digit(self, remainder: int, digit: int) -> int:
        """Remainders with the same shortest completion behave alike, so the first stands for all.

        That leaves 10 ** 9 with 10 states and not a billion.
        """
        remainder = (remainder * 10 + digit) % self.size
        reach = self.unit
        while (missing := -remainder * reach % self.size) >= reach:
            reach *= 10
        return self._by_completion.setdefault((reach, missing), remainder)

    def at_point(self, remainder: int) -> int:
        missing = -remainder * self.unit % self.size
        return missing if missing < self.unit else _OFF_GRID

    def after_fraction_digit(self, missing: int, digit: int, index: int) -> int:
        if missing == _OFF_GRID or index >= self.places:
            return _OFF_GRID if digit else missing
        weight = 10 ** (self.places - index - 1)
        missing = (missing - digit * weight) % self.size
        return missing if missing < weight else _OFF_GRID


class _State(NamedTuple):
    phase: int
    position: int
    """Digits read in this phase, up to the last that can matter."""
    low: int
    high: int
    remainders: tuple[int, ...]
    room: int
    """How many more digits may follow the point. Always 0 without limits."""


class _Reader:
    def __init__(self, positive: NumberSet, limits: DigitLimits | None, fraction: bool) -> None:
        self.numbers, self.limits, self.fraction = positive, limits, fraction
        self.low = _Bound(positive.low or Fraction(0))
        self.high = _Bound(positive.high or Fraction(0))
        self.required = [_Step(positive.step)] if positive.step else []
        self.steps = self.required + [_Step(step) for step in sorted(positive.excluded_steps)]
        self.each_digit_matters = not all(step.is_power_of_ten for step in self.steps)
        self.grid_places = max((step.places for step in self.steps), default=0)
        self.last_whole = max(len(self.low.whole), len(self.high.whole)) + 1
        self.last_place = max(len(self.low.fraction), len(self.high.fraction), self.grid_places)
        high = LESS if positive.high is None else EQUAL
        self.start = _State(_START, 0, EQUAL, high, (0,) * len(self.steps), 0)

    def moves(self, state: _State) -> Iterator[tuple[int, _State]]:
        if state.phase in (_WHOLE, _ZERO) and self.fraction:
            point = self.at_point(state)
            if self.is_viable(point):
                yield _POINT_MASK, point
        if state.phase in (_START, _WHOLE):
            if self.may_lengthen(state):
                yield from self.whole_digits(state)
        elif state.phase != _ZERO and (state.room > 0 or not self.limits):
            yield from self.fraction_digits(state)

    def label(self, state: _State) -> int:
        if state.phase in (_WHOLE, _ZERO) and self.numbers.bare is not False:
            state = self.at_point(state)
        elif state.phase != _FRACTION:
            return REJECT
        multiples = [remainder == 0 for remainder in state.remainders]
        is_member = (
            self.low.at_end(state.low, state.position) >= self.numbers.low_open
            and self.high.at_end(state.high, state.position) <= -self.numbers.high_open
            and all(multiples[: len(self.required)])
            and not any(multiples[len(self.required) :])
        )
        return 0 if is_member else REJECT

    def may_lengthen(self, state: _State) -> bool:
        if self.numbers.high is not None and state.position == len(self.high.whole):
            return False
        return not self.limits or state.position < self.limits.whole

    def is_viable(self, state: _State) -> bool:
        off_grid = self.required and state.remainders[0] == _OFF_GRID
        return state.low != LESS and state.high != GREATER and not off_grid

    def runs(self, low_digit: int, high_digit: int) -> Iterator[tuple[int, int]]:
        return digit_runs(range(10) if self.each_digit_matters else (low_digit, high_digit))

    def whole_digits(self, state: _State) -> Iterator[tuple[int, _State]]:
        low_digit = digit_at(self.low.whole, state.position)
        high_digit = digit_at(self.high.whole, state.position)
        length = state.position + 1 if self.limits else min(state.position + 1, self.last_whole)
        pairs = list(zip(self.steps, state.remainders, strict=True))
        for digit, last in self.runs(low_digit, high_digit):
            low = state.low or compare(digit, low_digit)
            following = _State(
                _ZERO if state.phase == _START and digit == 0 else _WHOLE,
                length,
                GREATER if length > len(self.low.whole) else low,
                state.high or compare(digit, high_digit),
                tuple([step.after_whole_digit(remainder, digit) for step, remainder in pairs]),
                0,
            )
            yield _DIGIT_MASKS[digit, last], following

    def at_point(self, state: _State) -> _State:
        room = 0
        if self.limits:
            is_small = state.phase == _ZERO
            room = self.limits.places if is_small else self.limits.significant - state.position
            if self.required:
                room = min(room, max(self.grid_places, 1))
        low = self.low.at_point(state.low, state.position)
        high = LESS if self.numbers.high is None else self.high.at_point(state.high, state.position)
        remainders = tuple(map(_Step.at_point, self.steps, state.remainders))
        return _State(_POINT, 0, low, high, remainders, room)

    def fraction_digits(self, state: _State) -> Iterator[tuple[int, _State]]:
        index = state.position
        low_digit = digit_at(self.low.fraction, index)
        high_digit = digit_at(self.high.fraction, index)
        pairs = list(zip(self.steps, state.remainders, strict=True))
        for digit, last in self.runs(low_digit, high_digit):
            low = state.low or compare(digit, low_digit)
            high = state.high or compare(digit, high_digit)
            room = 0
            if self.limits:
                room = (min(state.room, self.limits.significant) if digit else state.room) - 1
            following = _State(
                _FRACTION,
                min(index + 1, self.last_place if EQUAL in (low, high) else self.grid_places),
                low,
                high,
                tuple([step.after_fraction_digit(rest, digit, index) for step, rest in pairs]),
                room,
            )
            if self.is_viable(following):
                yield _DIGIT_MASKS[digit, last], following
