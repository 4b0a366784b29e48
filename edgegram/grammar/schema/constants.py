"""`enum` and `const`: formulas that only the listed values satisfy."""

from collections.abc import Iterable
from decimal import Decimal
from fractions import Fraction
from typing import Any

from edgegram.errors import GrammarError
from edgegram.grammar.numbers import NumberSet, to_fraction
from edgegram.grammar.schema.formula import Formulas
from edgegram.grammar.schema.limits import MAX_DEPTH
from edgegram.grammar.schema.nodes import NO_VALUE, Node
from edgegram.grammar.schema.shapes import (
    BOOLEAN,
    CLOSED,
    NULL,
    STRING,
    ArrayShape,
    Constants,
    Numbers,
    ObjectShape,
    only,
)


def number(value: object, pointer: str) -> Fraction:
    if isinstance(value, Fraction):
        return value
    if isinstance(value, bool) or not isinstance(value, int | float | Decimal):
        raise GrammarError(f"{pointer} must be a number")
    try:
        return to_fraction(value)
    except GrammarError as error:
        raise GrammarError(f"{pointer}: {error.message}", error.hint) from None


def spellable(text: object, pointer: str) -> str:
    if not isinstance(text, str):
        raise GrammarError(f"{pointer}: the name {text!r} must be a string")
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            raise GrammarError(f"{pointer}: {text!a} holds half a surrogate pair") from None
    return text


def listed(formulas: Formulas, values: Iterable[Any], pointer: str, depth: int = 0) -> Node:
    if depth > MAX_DEPTH:
        raise GrammarError(f"{pointer} is nested more than {MAX_DEPTH} deep")
    scalars: dict[int, dict[Any, None]] = {NULL: {}, BOOLEAN: {}, STRING: {}}
    points: dict[NumberSet, None] = {}
    options = []
    for value in values:
        if isinstance(value, str):
            scalars[STRING][spellable(value, pointer)] = None
        elif value is None or isinstance(value, bool):
            scalars[NULL if value is None else BOOLEAN][value] = None
        elif isinstance(value, dict):
            members = {
                spellable(name, pointer): listed(formulas, [member], pointer, depth + 1)
                for name, member in value.items()
            }
            exact = formulas.intern(ObjectShape(members, tuple(members), (CLOSED,)))
            options.append(formulas.atom(only(exact), pointer))
        elif isinstance(value, list | tuple):
            items = tuple(listed(formulas, [item], pointer, depth + 1) for item in value)
            array = ArrayShape(items, NO_VALUE, len(items), len(items))
            options.append(formulas.atom(only(array), pointer))
        else:
            points[NumberSet.point(number(value, pointer))] = None
    nulls, booleans, strings = (
        Constants(kind, tuple(found)) if found else None for kind, found in scalars.items()
    )
    shapes = (nulls, booleans, Numbers(tuple(points)) if points else None, strings, None, None)
    if any(shapes):
        options.append(formulas.atom(shapes, pointer))
    return formulas.any_of(options, pointer)
