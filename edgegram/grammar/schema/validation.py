"""Checks a finished value against a whole schema, with jsonschema.

That library is mended where it differs from the specification or from the grammar: patterns are
ECMA-262, numbers are exact decimals, formats are asserted, and `nullable` is understood.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from decimal import Decimal
from fractions import Fraction
from typing import Any

from edgegram.grammar.formats import format_text
from edgegram.grammar.lengths import text_accepts
from edgegram.grammar.schema import drafts
from edgegram.grammar.schema.backtracking import PatternError, search
from edgegram.grammar.schema.references import escape

_LONGEST_MESSAGE = 200
_FARTHEST_DIGIT = 10_000  # well past the digits of any step that a schema may hold


def validate(schema: Any, value: Any) -> str | None:
    """What is wrong with `value`, or None."""
    return checker(schema)(value)


def checker(schema: Any) -> Callable[[Any], str | None]:
    """`validate` for one schema and many values."""
    import jsonschema
    import referencing.exceptions

    declared = schema.get("$schema") if isinstance(schema, dict) else None
    draft = drafts.draft_named(declared, "#", drafts.UNDECLARED)
    # An empty registry fetches nothing.
    validator = _validator_class(draft)(_prepared(schema, draft), registry=referencing.Registry())

    def check(value: Any) -> str | None:
        try:
            error = jsonschema.exceptions.best_match(validator.iter_errors(_exact(value)))
        except (referencing.exceptions.Unresolvable, PatternError, RecursionError) as failure:
            return f"the value cannot be checked: {failure}"[:_LONGEST_MESSAGE]
        if error is None:
            return None
        where = "".join(f"/{escape(str(step))}" for step in error.absolute_path)
        return (f"{where}: {error.message}" if where else error.message)[:_LONGEST_MESSAGE]

    return check


class _Number(Decimal):
    """Reads as a number in messages."""

    def __repr__(self) -> str:
        return str(self)


def _exact(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _exact(member) for name, member in value.items()}
    if isinstance(value, list | tuple):
        return [_exact(item) for item in value]
    return _Number(str(value)) if isinstance(value, float | Decimal) else value


def _prepared(schema: Any, draft: int, holds_names: bool = False) -> Any:
    """A copy in the spelling of one draft. `$schema` would switch to an unmended validator."""
    if isinstance(schema, list | tuple):
        return [_prepared(each, draft) for each in schema]
    if not isinstance(schema, dict):
        return _exact(schema)
    if holds_names:
        return {name: _prepared(each, draft) for name, each in schema.items()}
    draft = drafts.draft_named(schema.get("$schema"), "#", draft)  # a part may name its own
    in_force = {"$ref"} if draft <= drafts.DRAFT_7 and "$ref" in schema else drafts.VALIDATING
    ignored = (drafts.VALIDATING - in_force - drafts.HOLD_NAMED_SCHEMAS) | {"$schema"}
    copy = {
        keyword: _exact(value)
        if keyword in ("const", "enum")
        else _prepared(value, draft, keyword in drafts.HOLD_NAMED_SCHEMAS)
        for keyword, value in schema.items()
        if keyword not in ignored
    }
    if copy.get("nullable") is True and isinstance(types := copy.get("type"), str | list):
        copy["type"] = [*([types] if isinstance(types, str) else types), "null"]
    if draft >= drafts.DRAFT_2020 and isinstance(copy.get("items"), list):
        copy["prefixItems"], copy["items"] = copy["items"], copy.get("additionalItems", True)
    for flag, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(copy.get(flag), bool) and copy.pop(flag) and bound in copy:
            copy[flag] = copy.pop(bound)
    return copy


def _validator_class(draft: int) -> Any:
    import jsonschema

    latest, seventh = jsonschema.Draft202012Validator, jsonschema.Draft7Validator
    base = {
        drafts.DRAFT_4: jsonschema.Draft4Validator,
        drafts.DRAFT_6: jsonschema.Draft6Validator,
        drafts.DRAFT_7: seventh,
        drafts.DRAFT_2019: jsonschema.Draft201909Validator,
    }.get(draft, latest)
    mended: dict[str, Any] = {
        "pattern": _pattern,
        "patternProperties": _pattern_properties,
        "additionalProperties": _additional_properties,
        "multipleOf": _multiple_of,
        "format": _format,
        "exclusiveMinimum": latest.VALIDATORS["exclusiveMinimum"],
        "exclusiveMaximum": latest.VALIDATORS["exclusiveMaximum"],
        "minimum": latest.VALIDATORS["minimum"],
        "maximum": latest.VALIDATORS["maximum"],
    }
    if draft == drafts.UNDECLARED:
        mended["dependencies"] = seventh.VALIDATORS["dependencies"]
        mended["$recursiveRef"] = jsonschema.Draft201909Validator.VALIDATORS["$recursiveRef"]

    def is_integer(_: Any, value: Any) -> bool:
        if isinstance(value, Decimal):
            return draft != drafts.DRAFT_4 and _is_multiple(value, 1)
        return type(value) is int

    types = base.TYPE_CHECKER.redefine("integer", is_integer)
    return jsonschema.validators.extend(base, mended, type_checker=types)


def _failure(message: str) -> Exception:
    from jsonschema import ValidationError

    return ValidationError(message)


def _is_multiple(value: int | Decimal, step: int | Decimal) -> bool:
    if isinstance(value, Decimal) and value:
        if not value.is_finite() or value.adjusted() < -_FARTHEST_DIGIT:
            return False
        sign, digits, exponent = value.as_tuple()
        value = Decimal((sign, digits, min(int(exponent), _FARTHEST_DIGIT)))
    return not value or Fraction(value) % Fraction(step) == 0


def _multiple_of(validator: Any, step: Any, value: Any, _: Any) -> Iterator[Exception]:
    if validator.is_type(value, "number") and not _is_multiple(value, step):
        yield _failure(f"{value} is not a multiple of {step}")


def _format(_validator: Any, name: Any, value: Any, _: Any) -> Iterator[Exception]:
    text = format_text(name) if isinstance(name, str) and isinstance(value, str) else None
    if text and not text_accepts(text, value):
        yield _failure(f"{value!r} is not a {name}")


def _pattern(_validator: Any, pattern: str, value: Any, _: Any) -> Iterator[Exception]:
    if isinstance(value, str) and not search(pattern, value):
        yield _failure(f"{value!r} does not match {pattern!r}")


def _pattern_properties(validator: Any, patterns: Any, value: Any, _: Any) -> Iterator[Exception]:
    for name in value if isinstance(value, dict) else ():
        for pattern, schema in patterns.items():
            if search(pattern, name):
                yield from validator.descend(value[name], schema, path=name, schema_path=pattern)


def _additional_properties(
    validator: Any, schema: Any, value: Any, parent: Any
) -> Iterator[Exception]:
    declared, patterns = parent.get("properties", {}), parent.get("patternProperties", {})
    for name in value if isinstance(value, dict) else ():
        if name in declared or any(search(pattern, name) for pattern in patterns):
            continue
        if schema is False:
            yield _failure(f"the property {name!r} is not allowed")
        else:
            yield from validator.descend(value[name], schema, path=name)
