"""Describes a typed Python function as a tool."""

import dataclasses
import datetime
import inspect
import re
import types
import typing
from collections import abc
from enum import Enum
from typing import Annotated, Any, Literal, Union
from uuid import UUID

from edgegram.errors import UsageError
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
_SECTION = re.compile(r"\n\s*\n|^\s*(?:Args:|Arguments:|Returns:|:param )", re.MULTILINE)


def describe_function(function: Any) -> dict[str, Any]:
    """Its name, its docstring's first paragraph, and a schema of its parameters."""
    name = getattr(function, "__name__", None)
    try:
        signature = inspect.signature(function)
        hints = typing.get_type_hints(function, include_extras=True)
    except (TypeError, ValueError, NameError) as error:
        raise UsageError(f"cannot read the signature of {name or function!r}: {error}") from None
    docstring, types_seen = inspect.getdoc(function) or "", _Types()
    properties, required = {}, []
    for key, parameter in signature.parameters.items():
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        if key not in hints:
            raise UsageError(f"the parameter {key!r} of {name} has no type annotation")
        properties[key] = types_seen.schema(hints[key], f"the parameter {key!r} of {name}")
        if about := re.search(rf"^\s*(?::param )?{key}(?: \(.*?\))?: *(.+)", docstring, re.M):
            properties[key] = {"description": about[1], **properties[key]}
        if parameter.default is parameter.empty:
            required.append(key)
    parameters = _object(properties, required)
    if types_seen.definitions:
        parameters["$defs"] = types_seen.definitions
    description = " ".join(_SECTION.split(docstring)[0].split())
    return {"name": name, "description": description, "parameters": parameters}


class _Types:
    def __init__(self) -> None:
        self.definitions: dict[str, Schema] = {}
        self._names: dict[Any, str] = {}

    def schema(self, hint: Any, where: str) -> Schema:
        origin, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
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
        elif dataclasses.is_dataclass(hint) or typing.is_typeddict(hint):
            hints = typing.get_type_hints(hint)
            properties = {key: self.schema(inner, where) for key, inner in hints.items()}
            self.definitions[name] = _object(properties, [k for k in hints if _needs(hint, k)])
        else:
            raise UsageError(f"{where} has the type {hint!r}, which has no JSON form")
        return {"$ref": f"#/$defs/{name}"}


def _needs(owner: Any, key: str) -> bool:
    if typing.is_typeddict(owner):
        return key in owner.__required_keys__
    field = owner.__dataclass_fields__[key]
    return field.default is field.default_factory is dataclasses.MISSING


def _object(properties: Schema, required: list[str]) -> Schema:
    return {
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": False,
    }
