"""Intersection, difference and union of the shapes of null, booleans, numbers and strings."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from edgegram.grammar import dfa
from edgegram.grammar.ir import ANY_TEXT
from edgegram.grammar.lengths import bounded_text, count_texts, intersect_texts, text_accepts
from edgegram.grammar.numbers import ANY_NUMBER, NumberSet
from edgegram.grammar.schema.shapes import (
    ANY_STRING,
    NUMBER,
    STRING,
    UNCONSTRAINED,
    Constants,
    Numbers,
    Shape,
    Strings,
)


def select(constants: Constants, other: Shape, inside: bool) -> Constants | None:
    """The constants that are in `other`, or those that are not."""
    if isinstance(other, Constants):
        members = set(other.values)
    else:
        assert isinstance(other, Strings)
        members = {value for value in constants.values if holds(other, value)}
    values = tuple(value for value in constants.values if (value in members) == inside)
    return Constants(constants.kind, values) if values else None


def holds(strings: Strings, value: str) -> bool:
    return value not in strings.excluded and text_accepts(strings.text, value)


def intersect_strings(first: Strings, second: Strings) -> Strings | None:
    if first.text == second.text or second.text == ANY_STRING.text:
        text = first.text
    elif (common := intersect_texts(first.text, second.text)) is not None:
        text = common
    else:
        return None
    excluded = frozenset(v for v in first.excluded | second.excluded if text_accepts(text, v))
    if excluded and count_texts(text, len(excluded) + 1) == len(excluded):
        return None
    return Strings(text, excluded, tuple(dict.fromkeys(first.formats + second.formats)))


def complement_strings(shape: Constants | Strings) -> Iterator[Shape]:
    if isinstance(shape, Constants):
        yield Strings(ANY_STRING.text, frozenset(shape.values))
        return
    text = shape.text
    others = [bounded_text(dfa.complement(text.dfa))]
    if text.min_length:
        others.append(bounded_text(ANY_TEXT, 0, text.min_length - 1))
    if text.max_length is not None:
        others.append(bounded_text(ANY_TEXT, text.max_length + 1))
    yield from (Strings(other) for other in others if other)


def are_points(numbers: Numbers) -> bool:
    """Whether these are single numbers in any spelling, as an `enum` lists them."""
    return all(s.low is not None and s.low == s.high and s.bare is None for s in numbers.sets)


def intersect_numbers(first: Numbers, second: Numbers) -> Numbers | None:
    if are_points(first) and are_points(second):
        wanted = {each.low for each in second.sets}
        sets = [each for each in first.sets if each.low in wanted]
    else:
        common = (a.intersect(b) for a in first.sets for b in second.sets)
        sets = [each for each in common if not each.is_empty()]
    return Numbers(tuple(dict.fromkeys(sets))) if sets else None


def complement_numbers(numbers: Numbers) -> Iterator[Shape]:
    """`numbers` is an atom's: one set, or points."""
    if len(numbers.sets) == 1:
        sets = [each for each in numbers.sets[0].complement() if not each.is_empty()]
    else:
        ends = [None, *sorted(each.low for each in numbers.sets if each.low is not None), None]
        sets = [
            NumberSet(low, high, low is not None, high is not None) for low, high in pairwise(ends)
        ]
    if sets:
        yield Numbers(tuple(sets))


def unite_scalars(shapes: Sequence[Shape]) -> list[Shape]:
    """The same values in as few shapes as is cheap to find. All are of one kind."""
    kind = shapes[0].kind
    if kind == NUMBER:
        sets = {each: None for s in shapes if isinstance(s, Numbers) for each in s.sets}
        return [UNCONSTRAINED[NUMBER] if ANY_NUMBER in sets else Numbers(tuple(sets))]
    if kind == STRING and ANY_STRING in shapes:
        return [ANY_STRING]
    texts = [shape for shape in shapes if isinstance(shape, Strings)]
    values = {value: None for s in shapes if isinstance(s, Constants) for value in s.values}
    left = tuple(value for value in values if not any(holds(text, value) for text in texts))
    return [Constants(kind, left), *texts] if left else [*texts]
