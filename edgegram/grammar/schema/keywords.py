"""Reads the keywords that constrain one JSON type into shapes."""

from __future__ import annotations

from collections.abc import Set
from dataclasses import replace
from fractions import Fraction
from typing import Any

from edgegram.errors import GrammarError
from edgegram.grammar.formats import format_text
from edgegram.grammar.ir import ANY_TEXT
from edgegram.grammar.lengths import bounded_text
from edgegram.grammar.numbers import ANY_NUMBER, INTEGERS, NumberSet
from edgegram.grammar.schema import drafts
from edgegram.grammar.schema.constants import number, spellable
from edgegram.grammar.schema.formula import UNKNOWN
from edgegram.grammar.schema.limits import MAX_COUNT
from edgegram.grammar.schema.nodes import ANYTHING, NO_VALUE, Node
from edgegram.grammar.schema.references import Place, escape
from edgegram.grammar.schema.roles import SchemaReader
from edgegram.grammar.schema.scalars import intersect_strings
from edgegram.grammar.schema.shapes import (
    ANY_STRING,
    ARRAY,
    BOOLEAN,
    NULL,
    NUMBER,
    OBJECT,
    STRING,
    UNCONSTRAINED,
    ArrayShape,
    Count,
    KeyRule,
    Numbers,
    ObjectShape,
    Shape,
    Strings,
    constraining,
)

_KINDS = {
    "null": NULL,
    "boolean": BOOLEAN,
    "number": NUMBER,
    "integer": NUMBER,
    "string": STRING,
    "array": ARRAY,
    "object": OBJECT,
}
INTEGER = Numbers((INTEGERS,))
DRAFT_4_INTEGER = Numbers((replace(INTEGERS, bare=True),))  # there, 1.0 is not an integer


def read_types(reader: SchemaReader, place: Place, keywords: Set[str]) -> list[Node]:
    """One atom for `type` and the keywords of each type, and after it any that must stand apart."""
    shapes = _allowed_types(place)
    apart: list[Node] = []
    numbers = shapes[NUMBER]
    if isinstance(numbers, Numbers) and not keywords.isdisjoint(drafts.NUMBER_KEYWORDS):
        shapes[NUMBER] = _numbers(place, numbers.sets[0])
    if shapes[STRING] and not keywords.isdisjoint(drafts.STRING_KEYWORDS):
        shapes[STRING] = _strings(reader, place, apart)
    if shapes[ARRAY] and not keywords.isdisjoint(drafts.ARRAY_KEYWORDS):
        shapes[ARRAY] = _arrays(reader, place, keywords)
    if shapes[OBJECT] and not keywords.isdisjoint(drafts.OBJECT_KEYWORDS):
        shapes[OBJECT] = _objects(reader, place, keywords, apart)
    return [reader.formulas.atom(tuple(shapes), place.pointer), *apart]


def _allowed_types(place: Place) -> list[Shape | None]:
    if "type" not in place.schema:
        return list(UNCONSTRAINED)
    names = place.schema["type"]
    if not isinstance(names, list | tuple):
        names = (names,)
    shapes: list[Shape | None] = [None] * len(UNCONSTRAINED)
    for name in names:
        if not isinstance(name, str) or name not in _KINDS:
            from edgegram.system.suggest import did_you_mean

            hint = did_you_mean("null" if name is None else str(name), _KINDS)
            raise GrammarError(
                f"{place.pointer}/type: {name!r} is not a type",
                hint or f"the types are {', '.join(_KINDS)}",
            )
        shapes[_KINDS[name]] = UNCONSTRAINED[_KINDS[name]]
    if "integer" in names and "number" not in names:
        shapes[NUMBER] = DRAFT_4_INTEGER if place.context.draft == drafts.DRAFT_4 else INTEGER
    if place.schema.get("nullable") is True:
        shapes[NULL] = UNCONSTRAINED[NULL]
    return shapes


def _numbers(place: Place, allowed: NumberSet) -> Numbers | None:
    schema = place.schema
    for keyword in drafts.NUMBER_KEYWORDS.intersection(schema):
        is_exclusive = keyword.startswith("exclusive")
        if is_exclusive and isinstance(schema[keyword], bool):
            continue  # draft 4's flag on the bound beside it
        value = number(schema[keyword], f"{place.pointer}/{keyword}")
        if keyword == "multipleOf":
            if value <= 0:
                raise GrammarError(f"{place.pointer}/multipleOf must be more than 0")
            bound = NumberSet(step=value)
        elif keyword.endswith("inimum"):
            is_open = is_exclusive or schema.get("exclusiveMinimum") is True
            bound = NumberSet(low=value, low_open=is_open)
        else:
            is_open = is_exclusive or schema.get("exclusiveMaximum") is True
            bound = NumberSet(high=value, high_open=is_open)
        allowed = bound if allowed is ANY_NUMBER else allowed.intersect(bound)
    return None if allowed.is_empty() else Numbers((allowed,))


def _strings(reader: SchemaReader, place: Place, apart: list[Node]) -> Strings | None:
    schema = place.schema
    lengths = bounded_text(ANY_TEXT, _least(place, "minLength"), _most(place, "maxLength"))
    shape = Strings(lengths) if lengths else None
    for keyword in ("format", "pattern"):
        if keyword not in schema or shape is None:
            continue
        pointer, value = f"{place.pointer}/{keyword}", schema[keyword]
        if keyword == "pattern" and not isinstance(value, str):
            raise GrammarError(f"{pointer} must be a string")
        try:
            if keyword == "pattern":
                further = reader.matching(value)
            elif isinstance(value, str) and (text := format_text(value)):
                further = Strings(text, formats=(value,))
            else:
                reader.notes.unknown_format(pointer, value)
                continue
            if further is None or shape == ANY_STRING:
                shape = further
            else:
                shape = intersect_strings(shape, further)
        except GrammarError as error:
            reader.leave_pattern(value, pointer, error)
            apart.append(UNKNOWN)
    return shape


def tuple_keywords(place: Place) -> tuple[str | None, str]:
    """The keywords for the first items, if any, and for the rest: the drafts differ."""
    if isinstance(place.schema.get("items"), list | tuple):
        return "items", "additionalItems"
    has_prefix = "prefixItems" in place.schema and place.context.draft >= drafts.DRAFT_2020
    return "prefixItems" if has_prefix else None, "items"


def _arrays(reader: SchemaReader, place: Place, keywords: Set[str]) -> ArrayShape:
    first, others = tuple_keywords(place)
    prefix = tuple(map(reader.read, reader.branches(place, first))) if first else ()
    rest = reader.read(reader.child(place, others)) if others in keywords else ANYTHING
    counts: tuple[Count, ...] = ()
    if "contains" in keywords:
        least = _least(place, "minContains") if "minContains" in keywords else 1
        most = _most(place, "maxContains") if "maxContains" in keywords else None
        if least or most is not None:
            counts = (Count(reader.read(reader.child(place, "contains")), 0, least, most),)
    unique = place.schema.get("uniqueItems", False)
    if not isinstance(unique, bool):
        raise GrammarError(f"{place.pointer}/uniqueItems must be true or false")
    return ArrayShape(
        prefix,
        rest,
        _least(place, "minItems"),
        _most(place, "maxItems"),
        counts,
        f"{place.pointer}/uniqueItems" if unique else None,
    )


def _objects(
    reader: SchemaReader, place: Place, keywords: Set[str], apart: list[Node]
) -> ObjectShape:
    formulas = reader.formulas

    # These rules hold for declared keys too, which is what a second atom means.
    def for_every_key(rule: KeyRule, invited: tuple[Node, ...], pointer: str) -> None:
        shape = formulas.intern(ObjectShape(rules=(rule,), invited=invited))
        apart.append(formulas.atom(constraining(shape), pointer))

    properties = {name: reader.read(child) for name, child in reader.named(place, "properties")}
    patterns = []
    for pattern, child in reader.named(place, "patternProperties"):
        keys = reader.keys_matching(pattern, child.pointer)
        patterns.append(keys)
        for_every_key(KeyRule(formulas.negate(keys), reader.read(child)), (keys,), child.pointer)
    if "propertyNames" in keywords:
        child = reader.child(place, "propertyNames")
        for_every_key(KeyRule(reader.read(child), NO_VALUE), (), child.pointer)
    rules: tuple[KeyRule, ...] = ()
    invited: tuple[Node, ...] = ()
    if "additionalProperties" in keywords:
        value = reader.read(reader.child(place, "additionalProperties"))
        if value is not ANYTHING:
            rules = (KeyRule(formulas.any_of(patterns), value),)
        if value is not NO_VALUE:
            invited = (ANYTHING,)
    required = read_names(place.schema.get("required", ()), f"{place.pointer}/required")
    least, most = _least(place, "minProperties"), _most(place, "maxProperties")
    return formulas.intern(ObjectShape(properties, required, rules, (), least, most, invited))


def read_names(names: Any, pointer: str) -> tuple[str, ...]:
    if not isinstance(names, list | tuple):
        raise GrammarError(
            f"{pointer} must be a list of names",
            'write "required": ["name"] beside the "properties" that declares the name',
        )
    return tuple({spellable(name, pointer): None for name in names})


def _count(place: Place, keyword: str) -> int:
    value: int | Fraction = place.schema[keyword]
    if type(value) is not int:
        value = number(value, f"{place.pointer}/{escape(keyword)}")
    if value < 0 or value.denominator != 1:
        raise GrammarError(f"{place.pointer}/{keyword} must be a whole number, 0 or more")
    return int(value)


def _least(place: Place, keyword: str) -> int:
    least = _count(place, keyword) if keyword in place.schema else 0
    if least > MAX_COUNT:
        raise GrammarError(f"{place.pointer}/{keyword} is more than the limit, {MAX_COUNT:,}")
    return least


def _most(place: Place, keyword: str) -> int | None:
    """A bound that no text could reach is no bound."""
    most = _count(place, keyword) if keyword in place.schema else None
    return most if most is not None and most <= MAX_COUNT else None
