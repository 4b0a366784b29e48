import json
import random
import re
from decimal import Decimal
from fractions import Fraction

import pytest

from edgegram.errors import GrammarError
from edgegram.grammar.ir import NOTHING
from edgegram.grammar.number_syntax import number_expr
from edgegram.grammar.numbers import ANY_NUMBER, INTEGERS, NumberSet, to_fraction
from tests.grammar.automaton import Automaton

words = str.split

JSON_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?")
BOUNDS = words("0 1 -1 0.5 0.75 -2.5 9 10 12.34 99 100 101 -100 255 0.001 0.0123 1000 65535 -0.05")
STEPS = words("1 1 2 3 5 10 100 0.1 0.01 0.25 1.5 2.5 12 0.004")


def random_set(rng):
    def maybe(options, chance):
        return Fraction(rng.choice(options)) if rng.random() < chance else None

    low, high = maybe(BOUNDS, 0.7), maybe(BOUNDS, 0.7)
    if low is not None and high is not None:
        low, high = sorted((low, high))
    return NumberSet(
        low,
        high,
        low is not None and rng.random() < 0.4,
        high is not None and rng.random() < 0.4,
        maybe(STEPS, 0.5),
        frozenset({maybe(STEPS, 0.2), maybe(STEPS, 0.1)} - {None}),
        rng.choice([None] * 6 + [True, False]),
    )


def is_member(numbers, text):
    if not JSON_NUMBER.fullmatch(text):
        return False
    mantissa, _, exponent = text.lower().partition("e")
    value = Fraction(mantissa) * Fraction(10) ** max(-2000, min(int(exponent or 0), 2000))
    low, high = numbers.low, numbers.high
    return (
        numbers.bare in (None, text.lstrip("-").isdigit())
        and (low is None or value > low or (value == low and not numbers.low_open))
        and (high is None or value < high or (value == high and not numbers.high_open))
        and (numbers.step is None or (value / numbers.step).denominator == 1)
        and all((value / step).denominator > 1 for step in numbers.excluded_steps)
    )


def spellings(rng):
    """Texts of one value near a bound, all within the documented exponent forms."""
    value = Decimal(rng.choice(BOUNDS + STEPS)) * rng.choice([1, 1, 1, -1, 2, 3, 10])
    value += Decimal(rng.choice(["0", "0", "0", "1", "-1", "0.01", "-0.001", "0.5"]))
    plain = f"{value:f}"
    yield plain
    yield plain + ("00" if "." in plain else ".0")
    if len(value.normalize().as_tuple().digits) <= 3:
        for shift in rng.sample(range(-3, 4), 3):
            exponent = value.adjusted() - shift
            mantissa = f"{value.scaleb(-exponent).normalize():f}"
            zeros = rng.choice(["", "0" if "." in mantissa else ".00"])
            written = rng.choice([f"e{exponent}", f"E{exponent:+}", f"e{exponent:+03}"])
            yield mantissa + zeros + written


@pytest.mark.parametrize("seed", range(80))
def test_wide_form_is_exact(seed):
    rng = random.Random(seed)
    numbers = random_set(rng)
    expr = number_expr([numbers], narrow=False)
    assert (expr is NOTHING) == numbers.is_empty()
    automaton = Automaton(expr)
    for _ in range(40):
        for text in spellings(rng):
            assert automaton.matches(text) == is_member(numbers, text), (numbers, text)
    for _ in range(0 if expr is NOTHING else 100):
        text = automaton.sample(rng)
        assert is_member(numbers, text), (numbers, text)


@pytest.mark.parametrize("seed", range(80))
def test_narrow_form_survives_a_double(seed):
    rng = random.Random(seed)
    numbers = random_set(rng)
    expr = number_expr([numbers], narrow=True)
    assert (expr is NOTHING) == numbers.is_empty()
    automaton = Automaton(expr)
    for _ in range(0 if expr is NOTHING else 100):
        text = automaton.sample(rng)
        assert len(text) <= 25
        assert not re.fullmatch(r"-0(\.0*)?|.*e.*", text)
        assert is_member(numbers, text), (numbers, text)
        assert is_member(numbers, json.dumps(json.loads(text))), (numbers, text)
    for _ in range(30):
        text = f"{Decimal(next(spellings(rng))).normalize() + 0:f}"
        assert automaton.matches(text) == is_member(numbers, text), (numbers, text)


@pytest.mark.parametrize("seed", range(40))
def test_algebra_agrees_with_membership(seed):
    rng = random.Random(seed)
    first, second = random_set(rng), random_set(rng)
    both, others = first.intersect(second), first.complement()
    for _ in range(40):
        for text in spellings(rng):
            inside = is_member(first, text)
            assert is_member(both, text) == (inside and is_member(second, text))
            assert any(is_member(part, text) for part in others) != inside
            assert not inside or first.contains(Fraction(text))


@pytest.mark.parametrize(
    ("numbers", "accepted", "rejected"),
    [
        (ANY_NUMBER, "0 -0 1.50 1e99999 -0.0E-0", "01 1. .5 +1 1e --1 1e+ NaN"),
        (INTEGERS, "1.0 1e2 12345e2 1.5e1 100e-2 0.25e2 -0 0e-5 1e999", "1.5 15e-1 1.25e1 1e-1"),
        (NumberSet(step=Fraction(1), bare=True), "0 -12", "1.0 1e2"),
        (NumberSet(Fraction(0), low_open=True), "1e-9999 0.001", "0 0.0e5 -1"),
        (NumberSet(step=Fraction(10**9)), "3000000000 1e9 0", "300000000 1e8"),
        (
            NumberSet(Fraction(0), Fraction(10**11), step=Fraction(123456789)),
            "0 123456789 1.23456789e10",
            "123456788 123456789000",
        ),
        (NumberSet(step=Fraction(86400)), "86400 259200.0 8.64e4", "8640 86401"),
        (
            NumberSet(to_fraction(5e-324), to_fraction(1.7976931348623157e308)),
            "5e-324 1.7976931348623157e+308 1 0.5",
            "4.9e-324 1.7976931348623158e308 0",
        ),
    ],
)
def test_wide_examples(numbers, accepted, rejected):
    automaton = Automaton(number_expr([numbers], narrow=False))
    assert [text for text in accepted.split() if not automaton.matches(text)] == []
    assert [text for text in rejected.split() if automaton.matches(text)] == []


def test_constants():
    points = [NumberSet.point(Fraction(text)) for text in words("0 12 -0.5 1e300")]
    wide = Automaton(number_expr(points, narrow=False))
    assert all(map(wide.matches, words("-0.0 12.00 1.2e1 120e-1 -5E-01 -0.50 1e+300")))
    assert not any(map(wide.matches, words("1 120 0.5 -12 1.2e2 12. 1e30")))
    assert {option.text for option in number_expr(points, narrow=True).options} == {
        "0",
        "12",
        "-0.5",
        "1e300",
    }


@pytest.mark.parametrize(
    "numbers",
    [
        NumberSet(Fraction(10**40), step=Fraction(1)),
        NumberSet(Fraction(0), Fraction("1e-40"), low_open=True),
        NumberSet(Fraction(1), Fraction("1.0000000000000004"), True, True),
        NumberSet(Fraction(1), step=Fraction(10**30)),
    ],
)
def test_narrow_form_reaches_members_with_many_digits(numbers):
    text = Automaton(number_expr([numbers], narrow=True)).sample(random.Random(0))
    assert is_member(numbers, text)


def test_values_are_listed_up_to_a_cap():
    odd = NumberSet(
        Fraction(-2), Fraction(5), step=Fraction(1), excluded_steps=frozenset({Fraction(2)})
    )
    assert odd.values(4) == [-1, 1, 3, 5]
    assert odd.values(3) is None
    assert NumberSet(Fraction(0), Fraction(1)).values(1000) is None


@pytest.mark.parametrize("narrow", [False, True])
def test_a_step_with_too_many_remainders_is_refused(narrow):
    with pytest.raises(GrammarError, match="multipleOf"):
        number_expr([NumberSet(step=Fraction("0.123456789"))], narrow)


@pytest.mark.parametrize(
    "number", [float("inf"), float("nan"), Decimal("1e999999999"), 10**5000], ids=range(4)
)
def test_unusable_numbers_are_refused(number):
    with pytest.raises(GrammarError):
        to_fraction(number)
