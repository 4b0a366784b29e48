"""The ways in which a caller may give a schema."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from edgegram.grammar.bundled import bundled_schema
from edgegram.grammar.shorthand import parse_shorthand
from edgegram.textfile import parse_json, read_data

_ROOT_KEYWORDS = ("$schema", "$id", "id")
_DATA_KEYWORDS = ("const", "enum", "default", "examples")
_NAME_TABLES = ("properties", "patternProperties", "$defs", "definitions", "dependentSchemas")


def read_schema(schema: Any) -> Any:
    """A str is inline JSON, a bundled name or a shorthand, and never a file's name."""
    if not isinstance(schema, str):
        return schema
    text = schema.strip()
    if text.startswith("{") or text in ("true", "false"):
        return parse_json(text, "the schema")
    path = bundled_schema(text)
    return read_data(path) if path else parse_shorthand(text)


@contextmanager
def quietly() -> Iterator[None]:
    """Drop this thread's notices, while a schema that has given them is compiled again."""
    log, thread = logging.getLogger("edgegram"), threading.get_ident()

    def is_from_elsewhere(record: logging.LogRecord) -> bool:
        return record.thread != thread

    log.addFilter(is_from_elsewhere)
    try:
        yield
    finally:
        log.removeFilter(is_from_elsewhere)


def as_list_of(schema: Any) -> dict[str, Any]:
    """The schema of an array of such things. One that is already an array's stays as it is."""
    if not isinstance(schema, dict):
        return {"type": "array", "items": schema}
    if schema.get("type") == "array":
        return schema
    outer = {key: schema[key] for key in _ROOT_KEYWORDS if key in schema}
    inner = {key: value for key, value in schema.items() if key not in outer}
    return {**outer, "type": "array", "items": _moved(inner)}


def _moved(schema: Any, holds_names: bool = False) -> Any:
    """The schema with its own pointers leading to its new place, under `items`."""
    if isinstance(schema, list):
        return [_moved(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    if holds_names:
        return {name: _moved(each) for name, each in schema.items()}
    if isinstance(base := schema.get("$id"), str) and not base.startswith("#"):
        return schema
    moved = {
        key: value if key in _DATA_KEYWORDS else _moved(value, key in _NAME_TABLES)
        for key, value in schema.items()
    }
    if isinstance(reference := moved.get("$ref"), str) and (reference + "/").startswith("#/"):
        moved["$ref"] = "#/items" + reference[1:]
    return moved
