"""Tool definitions, from OpenAI's format, an MCP `tools/list` result or Python functions."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from edgegram.errors import UsageError
from edgegram.tasks.prompts import with_sorted_options
from edgegram.tasks.signatures import describe_function

_PARAMETER_KEYS = ("parameters", "inputSchema", "input_schema")
_MAY_DECLARE_KEYS = """additionalProperties patternProperties required minProperties $ref allOf
    anyOf oneOf enum const"""


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: dict[str, Any]
    """The JSON Schema of its arguments, which are an object."""

    def for_template(self) -> dict[str, Any]:
        shown = {**vars(self), "parameters": with_sorted_options(self.parameters)}
        return {"type": "function", "function": shown}


def read_tools(given: Any) -> list[Tool]:
    given = _plain(given)
    for key in ("result", "tools"):
        if isinstance(given, Mapping) and key in given:
            given = given[key]
    if isinstance(given, Mapping | Tool) or callable(given):
        given = [given]
    if not isinstance(given, list | tuple) or not given:
        raise UsageError(
            "expected a list of at least one tool",
            'write [{"name": ..., "description": ..., "parameters": {JSON Schema}}]',
        )
    tools: dict[str, Tool] = {}
    for number, entry in enumerate(given, 1):
        tool = _read_tool(entry, number)
        if tools.setdefault(tool.name, tool) is not tool:
            raise UsageError(f"two tools are named {tool.name!r}")
    return list(tools.values())


def _plain(given: Any) -> Any:
    """The MCP SDK's tools, and its list of them, are pydantic objects."""
    is_object = hasattr(given, "model_dump") and not isinstance(given, type)
    return given.model_dump(by_alias=True, mode="json") if is_object else given


def _read_tool(entry: Any, number: int) -> Tool:
    if isinstance(entry, Tool):
        return entry
    if callable(entry := _plain(entry)):
        entry = describe_function(entry)
    if isinstance(entry, Mapping) and isinstance(entry.get("function"), Mapping):
        entry = entry["function"]
    if not isinstance(entry, Mapping):
        raise UsageError(f"tool {number} is not an object")
    if entry.get("type", "function") != "function":
        raise UsageError(f"tool {number} has the type {entry['type']!r}, and not 'function'")
    name, description = entry.get("name"), entry.get("description") or ""
    if not (isinstance(name, str) and name and name.isprintable()):
        raise UsageError(f"tool {number} needs a name, on one line")
    if not isinstance(description, str):
        raise UsageError(f"the description of the tool {name!r} is not a string")
    given: Any = next((entry[key] for key in _PARAMETER_KEYS if entry.get(key) is not None), {})
    if not isinstance(given, Mapping) or given.get("type", "object") != "object":
        raise UsageError(f"the parameters of the tool {name!r} are not the schema of an object")
    parameters = {"type": "object", **given}
    if not parameters.get("properties") and parameters.keys().isdisjoint(_MAY_DECLARE_KEYS.split()):
        # As a schema this would be open to any key. As a tool's, it means no arguments.
        parameters["additionalProperties"] = False
    return Tool(name, description, parameters)
