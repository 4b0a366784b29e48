"""Sets of numbers as JSON Schema can describe them, in exact arithmetic."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from itertools import count, islice

from edgegram.errors import GrammarError

MAX_DIGITS = 1000
"""How far from the decimal point a digit of a bound, step or constant may lie."""

_TOO_LARGE = 10**MAX_DIGITS


def to_fraction(number: int | float | Decimal) -> Fraction:
    """A float stands for its shortest decimal form, which is what its schema held."""
    if isinstance(number, int):
        if abs(number) < _TOO_LARGE:
            return Fraction(number)
    else:
        decimal = Decimal(repr(number)) if isinstance(number, float) else number
        if not decimal.is_finite():
            raise GrammarError(f"{number} is not a JSON number")
        if decimal.adjusted() < MAX_DIGITS and int(decimal.as_tuple().exponent) >= -MAX_DIGITS:
            return Fraction(decimal)
    raise GrammarError(f"a number may have at most {MAX_DIGITS:,} digits on each side of its point")


def decimal_places(value: Fraction) -> int:
    """How many digits follow the point. `value` is a finite decimal."""
    places, scale = 0, 1
    while scale % value.denominator:
        places, scale = places + 1, scale * 10
    return places


def significand(value: Fraction) -> tuple[str, int]:
    """A positive decimal's digits, without zeros at either end, and the first one's power of 10."""
    places = decimal_places(value)
    digits = str(value.numerator * 10**places // value.denominator)
    return digits.rstrip("0"), len(digits) - 1 - places


def place_digits(digits: str, power: int) -> tuple[str, str]:
    """What stands before and after the point when the first of `digits` counts 10 ** `power`."""
    if power < 0:
        return "0", "0" * (-power - 1) + digits
    return digits[: power + 1].ljust(power + 1, "0"), digits[power + 1 :]


@dataclass(frozen=True, slots=True)
class NumberSet:
    """The multiples of `step`, and of none of `excluded_steps`, between two bounds.

    Bounds and steps are finite decimals, and steps are positive. `bare` is about the spelling:
    True for no fraction or exponent (draft 4's integer), False for the rest, None for any.
    """

    low: Fraction | None = None
    high: Fraction | None = None
    low_open: bool = False
    high_open: bool = False
    step: Fraction | None = None
    excluded_steps: frozenset[Fraction] = frozenset()
    bare: bool | None = None

    @staticmethod
    def point(value: Fraction) -> NumberSet:
        return NumberSet(value, value)

    def intersect(self, other: NumberSet) -> NumberSet:
        if {self.bare, other.bare} == {True, False}:
            return NO_NUMBER
        lows = [(each.low, each.low_open) for each in (self, other) if each.low is not None]
        highs = [(each.high, not each.high_open) for each in (self, other) if each.high is not None]
        low, low_open = max(lows) if lows else (None, False)
        high, high_closed = min(highs) if highs else (None, True)
        return NumberSet(
            low,
            high,
            low_open,
            not high_closed,
            _common_step(self.step, other.step),
            self.excluded_steps | other.excluded_steps,
            other.bare if self.bare is None else self.bare,
        )

    def complement(self) -> list[NumberSet]:
        """Sets, which may overlap, that together hold every other number."""
        parts = [NumberSet(step=step) for step in sorted(self.excluded_steps)]
        if self.low is not None:
            parts.append(NumberSet(high=self.low, high_open=not self.low_open))
        if self.high is not None:
            parts.append(NumberSet(low=self.high, low_open=not self.high_open))
        if self.step is not None:
            parts.append(NumberSet(excluded_steps=frozenset({self.step})))
        if self.bare is not None:
            parts.append(NumberSet(bare=not self.bare))
        return parts

    def contains(self, value: Fraction) -> bool:
        """Whether it is a member in some spelling."""
        step = self.grid()
        return (
            self._within_bounds(value)
            and (step is None or value % step == 0)
            and all(value % excluded for excluded in self.excluded_steps)
        )

    def grid(self) -> Fraction | None:
        """What every member is a multiple of."""
        return _common_step(self.step, Fraction(1)) if self.bare else self.step

    def is_empty(self) -> bool:
        is_wide_open = None in (self.low, self.high) and not self.excluded_steps
        return not is_wide_open and self.example() is None

    def example(self) -> Fraction | None:
        """A member with few digits."""
        step = self.grid()
        if step is not None:
            return next(self._multiples(step), None)
        if self.low is not None and self.high is not None and self.low >= self.high:
            return self.low if self.contains(self.low) else None
        # A proper interval holds a multiple of any step that is fine enough.
        candidates = (self._multiples(Fraction(1, 10**places)) for places in count())
        return next(value for multiples in candidates for value in multiples)

    def values(self, cap: int) -> list[Fraction] | None:
        """The members in order, or None if there are more than `cap`."""
        if self.low is not None and self.low == self.high:
            return ([self.low] if cap else None) if self.contains(self.low) else []
        if self.is_empty():
            return []
        step = self.grid()
        if self.low is None or self.high is None or step is None:
            return None
        members = sorted(islice(self._multiples(step), cap + 1))
        return members if len(members) <= cap else None

    def _within_bounds(self, value: Fraction) -> bool:
        if self.low is not None and (value <= self.low if self.low_open else value < self.low):
            return False
        return self.high is None or (value < self.high if self.high_open else value <= self.high)

    def _multiples(self, step: Fraction) -> Iterator[Fraction]:
        """The multiples of `step` that are in bounds and not excluded, outwards from zero."""
        periods = [(step / excluded).denominator for excluded in self.excluded_steps]
        if 1 in periods:
            return
        first, last = -math.inf, math.inf
        if self.low is not None:
            first = self.low // step + 1 if self.low_open else -(-self.low // step)
        if self.high is not None:
            last = -(-self.high // step) - 1 if self.high_open else self.high // step
        if first > last:
            return
        nearest = int(max(first, min(last, 0)))
        for distance in count():
            factors = {nearest - distance, nearest + distance}
            inside = [factor for factor in sorted(factors, reverse=True) if first <= factor <= last]
            if not inside:
                return
            yield from (n * step for n in inside if all(n % period for period in periods))


def _common_step(first: Fraction | None, second: Fraction | None) -> Fraction | None:
    if first is None or second is None:
        return first or second
    return Fraction(
        math.lcm(first.numerator, second.numerator), math.gcd(first.denominator, second.denominator)
    )


ANY_NUMBER = NumberSet()
INTEGERS = NumberSet(step=Fraction(1))
NO_NUMBER = NumberSet(Fraction(1), Fraction(0))
