"""From a valid JSON value to an instance of the Python type whose schema it matches."""

import datetime
import re
import types
import typing
from collections import abc
from contextlib import suppress
from decimal import Decimal
from enum import Enum
from typing import Annotated, Any, Literal, Union
from uuid import UUID

from edgegram.errors import RecordError
from edgegram.files import exact_json
from edgegram.grammar.schema.python_types import is_class_of_fields

_JSON_TYPES: dict[Any, Any] = {str: str, bool: bool, type(None): type(None)}
_JSON_TYPES |= {int: int | float | Decimal, float: int | float | Decimal}
_FRACTION = re.compile(r"(?<=\.)\d+")


def instance_of(hint: Any, value: Any) -> Any:
    try:
        return _instance(hint, value)
    except (
        TypeError,
        ValueError,
        ArithmeticError,
    ) as error:  # A class may check more than its schema.
        raise RecordError(f"the result is no {getattr(hint, '__name__', hint)}: {error}") from error


def _instance(hint: Any, value: Any) -> Any:
    """Raises TypeError or ValueError for a value of another type, by which a union chooses."""
    origin, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
    if origin is Annotated or getattr(origin, "_name", None) in (
        "Required",
        "NotRequired",
        "ReadOnly",
    ):
        return _instance(arguments[0], value)
    if validate := getattr(hint, "model_validate_json", getattr(hint, "validate_json", None)):
        return validate(exact_json.dumps(value))
    if origin in (Union, types.UnionType):
        for option in arguments[:-1]:
            with suppress(TypeError, ValueError):
                return _instance(option, value)
        return _instance(arguments[-1], value)
    if origin is Literal:
        return arguments[[x.value if isinstance(x, Enum) else x for x in arguments].index(value)]
    if origin is Any or not isinstance(origin, type):
        return value
    if is_class_of_fields(origin):
        hints = typing.get_type_hints(origin)
        given = _checked(value, dict)
        if (
            given.keys() - hints.keys()
            or getattr(origin, "__required_keys__", set()) - given.keys()
        ):
            raise TypeError("it has other keys")
        return origin(**{key: _instance(hints[key], inner) for key, inner in given.items()})
    if issubclass(origin, abc.Mapping):
        inner = arguments[1] if arguments else Any
        return {key: _instance(inner, each) for key, each in _checked(value, dict).items()}
    if issubclass(origin, abc.Iterable) and not issubclass(origin, str | Enum):
        count, is_tuple = len(_checked(value, list)), origin is tuple and ... not in arguments
        kinds = arguments if is_tuple and arguments else (arguments[:1] or (Any,)) * count
        items = [_instance(kind, item) for kind, item in zip(kinds, value, strict=True)]
        return origin(items) if origin in (tuple, set, frozenset) else items
    return _scalar(origin, value)


def _scalar(kind: Any, value: Any) -> Any:
    if issubclass(kind, Enum):
        return kind(value)
    if kind in _JSON_TYPES:
        _checked(value, _JSON_TYPES[kind])
        if isinstance(value, bool) != (kind is bool) or (kind is int and value != int(value)):
            raise TypeError(f"{value!r} is no {kind.__name__}")
        return value if value is None else kind(value)
    if issubclass(kind, datetime.date | datetime.time):
        # Python 3.10 reads neither a Z nor any but 3 or 6 decimals.
        text = _checked(value, str).upper().replace("Z", "+00:00")
        return kind.fromisoformat(_FRACTION.sub(lambda x: x[0].ljust(6, "0")[:6], text))
    return UUID(_checked(value, str)) if kind is UUID else value


def _checked(value: Any, kind: Any) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"{value!r} has another type")
    return value
