"""Describes a typed Python function as a tool."""

import inspect
import re
import typing
from typing import Any

from edgegram.errors import UsageError
from edgegram.grammar.schema.python_types import Types, closed_object

_SECTION = re.compile(r"\n\s*\n|^\s*(?:Args:|Arguments:|Returns:|:param )", re.MULTILINE)


def describe_function(function: Any) -> dict[str, Any]:
    """Its name, its docstring's first paragraph, and a schema of its parameters."""
    name = getattr(function, "__name__", None)
    try:
        signature = inspect.signature(function)
        hints = typing.get_type_hints(function, include_extras=True)
    except (TypeError, ValueError, NameError) as error:
        raise UsageError(f"cannot read the signature of {name or function!r}: {error}") from None
    docstring, types_seen = inspect.getdoc(function) or "", Types()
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
    parameters = closed_object(properties, required)
    if types_seen.definitions:
        parameters["$defs"] = types_seen.definitions
    description = " ".join(_SECTION.split(docstring)[0].split())
    return {"name": name, "description": description, "parameters": parameters}
