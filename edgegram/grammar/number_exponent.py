"""The positive numbers of a set, written with an exponent.

No automaton can weigh a mantissa of any length against an exponent, so mantissas are bounded. A
path guesses where the point is and which digit is the last that is not zero. The exponents that
then put the value in the set are always one interval.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from fractions import Fraction
from functools import cache
from typing import NamedTuple

from edgegram.grammar.ir import EMPTY, NOTHING, Chars, Expr, Graph, Literal
from edgegram.grammar.number_plain import EQUAL, GREATER, LESS, compare, digit_at, digit_runs
from edgegram.grammar.numbers import NumberSet, place_digits, significand

MAX_EXPONENT = 999
SCIENTIFIC_DIGITS = 17
"""Significant digits of a mantissa from 1 to 9.99...: enough for any double."""
SHIFTED_DIGITS = 4
"""Significant digits of a mantissa whose first digit stands up to `MAX_SHIFT` places from there."""
MAX_SHIFT = 3

_FEW_VALUES = 16
_SMALL_MODULUS = 25
_POWERS = range(-MAX_SHIFT, MAX_SHIFT + 1)

Node = int | None
"""None leads nowhere."""
Edge = tuple[Expr, Node]

_ZERO, _POINT, _PLUS, _MINUS = map(Literal, "0.+-")
_E = Chars(((ord("E"), ord("E")), (ord("e"), ord("e"))))
_SELF = -1


def exponent_graph(positive: NumberSet) -> Expr:
    builder = _Builder()
    if positive == NumberSet(Fraction(0), low_open=True, step=Fraction(1), bare=positive.bare):
        return builder.graph(builder.any_integer())
    return builder.graph(_Mantissas(positive, builder).start_edges())


def values_graph(values: Iterable[Fraction]) -> Expr:
    """The same for a few positive values, at far less cost."""
    builder = _Builder()
    numbers = [significand(value) for value in values]
    edges = []
    for digits, power in numbers:
        may_shift = len(digits) <= SHIFTED_DIGITS and len(numbers) <= _FEW_VALUES
        for shift in _POWERS if may_shift else (0,):
            whole, fraction = place_digits(digits, shift)
            zeros = builder.fraction_zeros if fraction else builder.optional_zeros
            mantissa = Literal(f"{whole}.{fraction}" if fraction else whole)
            edges.append((mantissa, zeros(power - shift, power - shift)))
    return builder.graph(edges)


@cache
def _digits(first: int, last: int) -> Chars:
    return Chars(((ord("0") + first, ord("0") + last),))


class _Builder:
    """Builds a graph from its end backwards. Nodes with equal edges are one node."""

    def __init__(self) -> None:
        self.nodes: dict[tuple[Edge, ...], int] = {(): 1}
        self.end = 1
        self.fraction_zeros = cache(self._fraction_zeros)
        self.optional_zeros = cache(self._optional_zeros)
        self.after_e = cache(self._after_e)
        self.magnitude = cache(self._magnitude)
        self.fixed_width = cache(self._fixed_width)

    def node(self, *edges: Edge, loop: Expr | None = None) -> Node:
        live = tuple([edge for edge in edges if edge[1] is not None])
        if not live:
            return None
        return self.nodes.setdefault((*live, (loop, _SELF)) if loop else live, len(self.nodes) + 1)

    def graph(self, start_edges: Iterable[Edge]) -> Expr:
        edges = [(0, label, target) for label, target in start_edges if target is not None]
        if not edges:
            return NOTHING
        for outgoing, node in self.nodes.items():
            edges += [(node, label, node if to == _SELF else to) for label, to in outgoing if to]
        return Graph(tuple(edges), frozenset({self.end}))

    def _fraction_zeros(self, least: int, most: int) -> Node:
        """`0*`, then an exponent from `least` to `most`."""
        return self.node((_E, self.after_e(least, most)), loop=_ZERO)

    def _optional_zeros(self, least: int, most: int) -> Node:
        """`(.0+)?`, then an exponent from `least` to `most`."""
        zeros = self.fraction_zeros(least, most)
        return self.node((_E, self.after_e(least, most)), (Literal(".0"), zeros))

    def any_integer(self) -> list[Edge]:
        """With no bound to compare, the whole part may have any length."""
        fraction = rounded = None
        for places in range(SCIENTIFIC_DIGITS - 1, 0, -1):
            last_digit = (_digits(1, 9), self.fraction_zeros(places, MAX_EXPONENT))
            fraction = self.node((_digits(0, 9), fraction), last_digit)
        for zeros in range(MAX_SHIFT, -1, -1):
            ending = self.optional_zeros(-zeros, 0 if zeros else MAX_EXPONENT)
            rounded = self.node((_ZERO, rounded), (EMPTY, ending))
        whole = self.node((_POINT, fraction), (EMPTY, rounded), loop=_digits(0, 9))
        return [(_digits(1, 9), whole), (Literal("0."), fraction)]

    def _after_e(self, least: int, most: int) -> Node:
        positive = self.magnitude(max(least, 0), min(most, MAX_EXPONENT))
        negative = self.magnitude(max(-most, 0), min(-least, MAX_EXPONENT))
        return self.node((EMPTY, positive), (_PLUS, positive), (_MINUS, negative))

    def _magnitude(self, least: int, most: int) -> Node:
        edges: list[Edge] = []
        for width in range(1, len(str(MAX_EXPONENT)) + 1):
            smallest = 10 ** (width - 1) if width > 1 else 0
            edges += self._first_digits(width, max(least, smallest), min(most, 10**width - 1))
        return self.node(*edges, loop=_ZERO)

    def _fixed_width(self, width: int, least: int, most: int) -> Node:
        return self.node(*self._first_digits(width, least, most)) if width else self.end

    def _first_digits(self, width: int, least: int, most: int) -> Iterator[Edge]:
        weight = 10 ** (width - 1)
        while least <= most:
            digit, rest = divmod(least, weight)
            whole_runs = 0 if rest else (most - least + 1) // weight
            last = digit + max(whole_runs - 1, 0)
            following = self.fixed_width(width - 1, rest, min(most - digit * weight, weight - 1))
            yield _digits(digit, last), following
            least = (last + 1) * weight


class _Prefix(NamedTuple):
    """Significant digits: how many, their order against each bound's, and their remainder."""

    length: int
    low: int
    high: int
    remainder: int


class _Mantissas:
    def __init__(self, positive: NumberSet, builder: _Builder) -> None:
        self.numbers, self.builder = positive, builder
        beyond = MAX_EXPONENT + MAX_SHIFT + 1
        self.low, self.low_power = significand(positive.low) if positive.low else ("", -beyond)
        self.high, self.high_power = significand(positive.high) if positive.high else ("", beyond)
        self.required = [_split_step(positive.step)] if positive.step else []
        self.excluded = [_split_step(step) for step in positive.excluded_steps]
        self.modulus = math.lcm(*(factor for factor, _ in self.required + self.excluded))
        # Each digit multiplies the nodes by the number of remainders.
        self.max_digits = SCIENTIFIC_DIGITS
        if self.modulus > 1:
            self.max_digits = 6 if self.modulus <= _SMALL_MODULUS else 3
        for _, last_power in self.required:
            self.max_digits = min(self.max_digits, self.high_power - last_power + 1)
        self.digits = cache(self._digits)
        self.more = cache(self._more)
        self.ending = cache(self._ending)

    def start_edges(self) -> Iterator[Edge]:
        start = _Prefix(0, EQUAL if self.low else GREATER, EQUAL if self.high else GREATER, 0)
        for shift in _POWERS:
            zeros = Literal("0." + "0" * (-shift - 1)) if shift < 0 else EMPTY
            yield zeros, self.more(shift, start)

    def _more(self, shift: int, prefix: _Prefix) -> Node:
        """At least one more digit that is not zero. The mantissa's first counts 10 ** `shift`."""
        is_settled = EQUAL not in (prefix.low, prefix.high) and not self.required + self.excluded
        if is_settled and prefix.length > max(shift, 0):
            least, most = self.powers(prefix)
            zeros = self.builder.fraction_zeros(least - shift, most - shift)
            node = self.builder.node((_digits(1, 9), zeros), loop=_digits(0, 9))
        elif prefix.length < min(self.max_digits, SHIFTED_DIGITS if shift else SCIENTIFIC_DIGITS):
            edges: list[Edge] = []
            for label, longer, powers in self.digits(prefix):
                edges.append((label, self.more(shift, longer)))
                if powers and powers[0] <= powers[1]:
                    edges.append((label, self.ending(shift, longer.length, *powers)))
            node = self.builder.node(*edges)
        else:
            return None
        return self.builder.node((_POINT, node)) if 0 < prefix.length == shift + 1 else node

    def _digits(self, prefix: _Prefix) -> list[tuple[Chars, _Prefix, tuple[int, int] | None]]:
        """For each next digit: the prefix if more follow, and the powers if none does."""
        low_digit = digit_at(self.low, prefix.length)
        high_digit = digit_at(self.high, prefix.length)
        options = []
        for digit, last in digit_runs(range(10) if self.modulus > 1 else (low_digit, high_digit)):
            if not digit and not prefix.length:
                continue
            length = prefix.length + 1
            low = prefix.low or compare(digit, low_digit)
            high = prefix.high or compare(digit, high_digit)
            remainder = (prefix.remainder * 10 + digit) % self.modulus
            powers = self.powers(_Prefix(length, low, high, remainder)) if digit else None
            low = low or (GREATER if length >= len(self.low) else EQUAL)
            high = high or (GREATER if length >= len(self.high) else EQUAL)
            options.append((_digits(digit, last), _Prefix(length, low, high, remainder), powers))
        return options

    def powers(self, digits: _Prefix) -> tuple[int, int]:
        """The least and most power of 10 that the first of these digits may count."""
        low = digits.low or (LESS if digits.length < len(self.low) else EQUAL)
        high = digits.high or (LESS if digits.length < len(self.high) else EQUAL)
        least = self.low_power + (low < self.numbers.low_open)
        most = self.high_power - (high > -self.numbers.high_open)
        for factor, last_power in self.required:
            zeros = _zeros_to_divide(digits.remainder, factor)
            least = (
                most + 1 if zeros is None else max(least, last_power + zeros + digits.length - 1)
            )
        for factor, last_power in self.excluded:
            if (zeros := _zeros_to_divide(digits.remainder, factor)) is not None:
                most = min(most, last_power + zeros + digits.length - 2)
        return least, most

    def _ending(self, shift: int, length: int, least: int, most: int) -> Node:
        padding = shift + 1 - length
        if padding < 0:
            return self.builder.fraction_zeros(least - shift, most - shift)
        node = self.builder.optional_zeros(least - shift, most - shift)
        return self.builder.node((Literal("0" * padding), node)) if padding else node


def _split_step(step: Fraction) -> tuple[int, int]:
    """The factor, no multiple of 10, and the power of 10 whose product is `step`."""
    digits, power = significand(step)
    return int(digits), power - len(digits) + 1


def _zeros_to_divide(number: int, factor: int) -> int | None:
    """The fewest zeros after `number` that make it a multiple of `factor`."""
    attempts = range(factor.bit_length())
    return next((zeros for zeros in attempts if number * 10**zeros % factor == 0), None)
