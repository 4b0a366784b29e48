"""The JSON Schema of a Python type.

pydantic's `TypeAdapter` would not do: before Python 3.12 it refuses `typing.TypedDict`, and it
reads no description from a string in `Annotated`.
"""

import dataclasses
import datetime
import re
import types
import typing
from collections import abc
from enum import Enum
from typing import Annotated, Any, Literal, Union
from uuid import UUID

from edgegram.errors import UsageError
from edgegram.files import exact_json
from edgegram.grammar.schema.compose import embedded

Schema = dict[str, Any]

_SIMPLE: dict[Any, Schema] = {
    str: {"type": "string"},
    int: {"type": "integer"},
    float: {"type": "number"},
    bool: {"type": "boolean"},
    type(None): {"type": "null"},
    datetime.date: {"type": "string", "format": "date"},
    datetime.time: {"type": "string", "format": "time"},
    datetime.datetime: {"type": "string", "format": "date-time"},
    UUID: {"type": "string", "format": "uuid"},
    Any: {},
}
_LISTS = (list, set, frozenset, tuple, abc.Sequence, abc.Iterable, abc.Collection)


def is_class_of_fields(hint: Any) -> bool:
    """A dataclass or a TypedDict, be that `typing`'s or `typing_extensions`'."""
    has_fields = dataclasses.is_dataclass(hint) or hasattr(hint, "__required_keys__")
    return has_fields and isinstance(hint, type)


def schema_of(hint: Any) -> Schema:
    """The schema of such a class. It stands at the root, so that its fields are in plain view."""
    seen = Types()
    seen.schema(hint, hint.__name__)
    name, own = next(iter(seen.definitions.items()))
    is_recursive = f'"#/$defs/{name}"' in exact_json.dumps(seen.definitions)
    others = {key: each for key, each in seen.definitions.items() if is_recursive or key != name}
    return {**own, "$defs": others} if others else own


class Types:
    def __init__(self) -> None:
        self.definitions: dict[str, Schema] = {}
        self._names: dict[Any, str] = {}

    def schema(self, hint: Any, where: str) -> Schema:
        origin, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
        if getattr(origin, "_name", None) in ("Required", "NotRequired", "ReadOnly"):
            return self.schema(arguments[0], where)
        if origin is Annotated:
            notes = [note for note in arguments[1:] if isinstance(note, str)]
            described = {"description": " ".join(notes)} if notes else {}
            return {**self.schema(arguments[0], where), **described}
        if origin is Literal or (isinstance(hint, type) and issubclass(hint, Enum)):
            options = arguments or hint
            return {"enum": [each.value if isinstance(each, Enum) else each for each in options]}
        if isinstance(origin, abc.Hashable) and origin in _SIMPLE:
            return dict(_SIMPLE[origin])
        inner = [self.schema(each, where) for each in arguments if each is not ...]
        if origin in (Union, types.UnionType):
            return {"anyOf": inner}
        if origin is tuple and inner and ... not in arguments:
            return {"type": "array", "prefixItems": inner, "items": False, "minItems": len(inner)}
        if origin in _LISTS:
            return {"type": "array", "items": inner[0] if inner else {}}
        if origin in (dict, abc.Mapping):
            return {"type": "object", "additionalProperties": inner[1] if inner else {}}
        return self._class(hint, where)

    def _class(self, hint: Any, where: str) -> Schema:
        if hint in self._names:
            return {"$ref": f"#/$defs/{self._names[hint]}"}
        name = re.sub(r"\W", "_", getattr(hint, "__name__", ""))
        while name in self.definitions:  # Classes from two modules may share a name.
            name += "_"
        self._names[hint], self.definitions[name] = name, {}
        if hasattr(hint, "model_json_schema"):
            self.definitions[name] = embedded(hint.model_json_schema(), name)
        elif is_class_of_fields(hint):
            hints = _fields(hint)
            properties = {key: self.schema(inner, where) for key, inner in hints.items()}
            self.definitions[name] = closed_object(
                properties, [k for k in hints if _needs(hint, k)]
            )
        else:
            raise UsageError(f"{where} has the type {hint!r}, which has no JSON form")
        return {"$ref": f"#/$defs/{name}"}


def _fields(owner: Any) -> dict[str, Any]:
    try:
        hints = typing.get_type_hints(owner, include_extras=True)
    except (NameError, TypeError) as error:
        raise UsageError(f"cannot read the types of {owner.__name__}: {error}") from None
    if dataclasses.is_dataclass(owner):
        return {each.name: hints[each.name] for each in dataclasses.fields(owner) if each.init}
    return hints


def _needs(owner: Any, key: str) -> bool:
    if not dataclasses.is_dataclass(owner):
        return key in owner.__required_keys__
    field = owner.__dataclass_fields__[key]
    return field.default is field.default_factory is dataclasses.MISSING


def closed_object(properties: Schema, required: list[str]) -> Schema:
    return {
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": False,
    }
