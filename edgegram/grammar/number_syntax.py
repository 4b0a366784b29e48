"""The JSON texts of a set of numbers.

The wide form takes every plain decimal, and the exponent forms of `number_exponent`. The narrow
form, for generation, has bounded digits and one sign of zero, and its values stay in the set when
they are read as doubles.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from fractions import Fraction
from functools import lru_cache
from typing import TypeVar

from edgegram.errors import GrammarError
from edgegram.grammar.dfa import dfa_graph, is_empty
from edgegram.grammar.ir import EMPTY, NOTHING, Chars, Choice, Expr, Literal, Repeat, Sequence
from edgegram.grammar.number_exponent import exponent_graph, values_graph
from edgegram.grammar.number_plain import DigitLimits, plain_dfa
from edgegram.grammar.numbers import (
    ANY_NUMBER,
    NumberSet,
    decimal_places,
    place_digits,
    significand,
)

WHOLE_DIGITS = 20
"""Enough for any 64-bit integer."""
DOUBLE_DIGITS = 17
"""Enough to name any double."""
EXACT_DIGITS = 15
"""A decimal with no more comes back unchanged from a double."""

_LEADING_ZEROS = 5
_LARGE_MODULUS = 100
_WHOLE_DIGITS_OF_LARGE_MODULUS = 10
_FEW_VALUES = 16
_MANY_VALUES = 2000

_NOUGHT = Fraction(0)
_POSITIVE = NumberSet(_NOUGHT, low_open=True)
_Half = TypeVar("_Half")


def _optional(body: Expr) -> Expr:
    return Repeat(body, 0, 1)


def _one_of(chars: str) -> Expr:
    return Chars(tuple((ord(char), ord(char)) for char in sorted(chars)))


def _either(*options: Expr) -> Expr:
    kept = tuple(option for option in options if option is not NOTHING)
    return Choice(kept) if len(kept) > 1 else kept[0] if kept else NOTHING


def _then(*parts: Expr) -> Expr:
    return NOTHING if any(part is NOTHING for part in parts) else Sequence(parts)


_DIGIT = Chars(((ord("0"), ord("9")),))
_MINUS = Literal("-")
_ZERO = Literal("0")
_ZERO_FRACTION = _then(Literal("."), Repeat(_ZERO, 1))
_EXPONENT = _then(_one_of("eE"), _optional(_one_of("+-")), Repeat(_DIGIT, 1))
_JSON_NUMBER = _then(
    _optional(_MINUS),
    _either(_ZERO, _then(Chars(((ord("1"), ord("9")),)), Repeat(_DIGIT))),
    _optional(_then(Literal("."), Repeat(_DIGIT, 1))),
    _optional(_EXPONENT),
)
_AFTER_INTEGER = {True: EMPTY, False: _ZERO_FRACTION, None: _optional(_ZERO_FRACTION)}
"""By `NumberSet.bare`."""


def number_expr(sets: Iterable[NumberSet], narrow: bool) -> Expr:
    """The texts of the union of `sets`. It matches something unless they are all empty."""
    return _union(tuple(sets), narrow)


@lru_cache(512)
def _union(sets: tuple[NumberSet, ...], narrow: bool) -> Expr:
    if not narrow and ANY_NUMBER in sets:
        return _JSON_NUMBER
    options = []
    constants: dict[bool | None, list[Fraction]] = {}
    for numbers in dict.fromkeys(sets):
        values = numbers.values(1 if narrow else _FEW_VALUES)
        if values is None:
            try:
                options.append(_narrow_range(numbers) if narrow else _wide_range(numbers))
            except GrammarError:
                # A step with too many remainders may still have few multiples within bounds.
                if (values := numbers.values(_MANY_VALUES)) is None:
                    raise
        if values:
            constants.setdefault(numbers.bare, []).extend(values)
    for bare, values in constants.items():
        options.append(_narrow_values(values, bare) if narrow else _wide_values(values, bare))
    return _either(*options)


def _signed(spell: Callable[[_Half], Expr], positive: _Half, negative: _Half) -> Expr:
    if positive == negative:
        return _then(_optional(_MINUS), spell(positive))
    return _either(spell(positive), _then(_MINUS, spell(negative)))


def _halves(numbers: NumberSet) -> tuple[NumberSet, NumberSet]:
    """The positive members, and the magnitudes of the negative ones."""
    mirrored = replace(
        numbers,
        low=None if numbers.high is None else -numbers.high,
        high=None if numbers.low is None else -numbers.low,
        low_open=numbers.high_open,
        high_open=numbers.low_open,
    )
    return _positive_part(numbers), _positive_part(mirrored)


def _positive_part(numbers: NumberSet) -> NumberSet:
    positive = replace(numbers, step=numbers.grid()).intersect(_POSITIVE)
    if positive.step and positive.contains(positive.step):
        # A minimum that the step implies would only add states.
        return replace(positive, low=_NOUGHT, low_open=True)
    return positive


def _wide_range(numbers: NumberSet) -> Expr:
    zero = _wide_zero(numbers.bare) if numbers.contains(_NOUGHT) else NOTHING
    return _either(zero, _signed(_wide_half, *_halves(numbers)))


def _wide_zero(bare: bool | None) -> Expr:
    scaled = NOTHING if bare else _then(_optional(_ZERO_FRACTION), _EXPONENT)
    return _then(_optional(_MINUS), _ZERO, _either(_AFTER_INTEGER[bare], scaled))


@lru_cache(512)
def _wide_half(positive: NumberSet) -> Expr:
    if positive.is_empty():
        return NOTHING
    plain = dfa_graph(plain_dfa(positive, None, fraction=not positive.bare))
    if positive == _POSITIVE:
        return _then(plain, _optional(_EXPONENT))
    return plain if positive.bare else _either(plain, exponent_graph(positive))


def _wide_values(values: list[Fraction], bare: bool | None) -> Expr:
    def spell(magnitudes: list[Fraction]) -> Expr:
        parts = [place_digits(*significand(value)) for value in magnitudes]
        integers = [Literal(whole) for whole, fraction in parts if not fraction]
        decimals = [Literal(f"{whole}.{fraction}") for whole, fraction in parts if fraction]
        return _either(
            _then(_either(*integers), _AFTER_INTEGER[bare]),
            _then(_either(*decimals), Repeat(_ZERO)),
            NOTHING if bare else values_graph(magnitudes),
        )

    positive = sorted(value for value in values if value > 0)
    negative = sorted(-value for value in values if value < 0)
    return _either(_wide_zero(bare) if 0 in values else NOTHING, _signed(spell, positive, negative))


def _narrow_range(numbers: NumberSet) -> Expr:
    zero: Expr = NOTHING
    if numbers.contains(_NOUGHT):
        places = EXACT_DIGITS if numbers.grid() is None else _fraction_places(numbers)
        fraction = _then(Literal("."), Repeat(_ZERO, 1, places)) if places else NOTHING
        zero = _then(_ZERO, fraction if numbers.bare is False else _either(EMPTY, fraction))
    spelt = _either(zero, _signed(_narrow_half, *_halves(numbers)))
    if spelt is NOTHING and (example := numbers.example()) is not None:
        # Every member has more digits than the limits allow.
        return _narrow_values([example], numbers.bare)
    return spelt


def _fraction_places(numbers: NumberSet) -> int:
    """How many digits after the point a member of a set with a grid is written with, at most."""
    return max(decimal_places(numbers.grid() or _NOUGHT), 1 if numbers.bare is False else 0)


@lru_cache(512)
def _narrow_half(positive: NumberSet) -> Expr:
    if positive.is_empty():
        return NOTHING
    fraction = positive.step is None or _fraction_places(positive) > 0
    dfa = plain_dfa(positive, _digit_limits(positive), fraction)
    return NOTHING if is_empty(dfa) else dfa_graph(dfa)


def _digit_limits(positive: NumberSet) -> DigitLimits:
    steps = [step for step in (positive.step, *positive.excluded_steps) if step]
    modulus = math.lcm(*(int(significand(step)[0]) for step in steps))
    # The states are the digits times the remainders.
    whole = WHOLE_DIGITS if modulus <= _LARGE_MODULUS else _WHOLE_DIGITS_OF_LARGE_MODULUS
    smallest = max(positive.low or _NOUGHT, positive.step or _NOUGHT)
    whole = max(whole, len(str(math.floor(smallest))) + 1)

    # Rounding to a double keeps order, so it can land on a short bound but never pass it.
    bounds = [(positive.low, positive.low_open), (positive.high, positive.high_open)]
    may_round = not steps and all(
        not is_open and len(significand(bound)[0]) <= EXACT_DIGITS
        for bound, is_open in bounds
        if bound
    )
    significant = DOUBLE_DIGITS if may_round else EXACT_DIGITS
    zeros = max(-significand(positive.high)[1], 0) if positive.high else 0
    return DigitLimits(whole, significant, significant + max(zeros, _LEADING_ZEROS))


def _narrow_values(values: list[Fraction], bare: bool | None) -> Expr:
    return _either(*(Literal(_shortest_text(value, bare)) for value in dict.fromkeys(values)))


def _shortest_text(value: Fraction, bare: bool | None) -> str:
    digits, power = significand(abs(value)) if value else ("0", 0)
    exponent = ""
    if not bare and abs(power) >= WHOLE_DIGITS and len(digits) <= DOUBLE_DIGITS:
        power, exponent = 0, f"e{power}"
    whole, fraction = place_digits(digits, power)
    if bare is False and not exponent:
        fraction = fraction or "0"
    return f"{'-' * (value < 0)}{whole}{'.' * bool(fraction)}{fraction}{exponent}"
