"""Records from a field of JSON Lines."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from edgegram.errors import RecordError, UsageError
from edgegram.files.exact_json import unique_keys
from edgegram.files.textfile import json_fault, json_hint
from edgegram.records.jsontext import Number
from edgegram.records.names import matching, name_hint
from edgegram.records.record import Record, named_text
from edgegram.records.splitter import Line, Splitter

_DEEPEST = 200  # so that --keep can write back whatever was read
_SURROGATE = re.compile("[\ud800-\udfff]")
_STEP = re.compile(r'"([^"]*)"|([^.\[\]]+)')

# NaN and Infinity, which Python writes and JSON lacks, become null, as in jq.
_parse = json.JSONDecoder(
    object_pairs_hook=unique_keys,
    parse_float=Number,
    parse_int=Number,
    parse_constant=lambda _: None,
).decode


def json_records(splitter: Splitter, fields: Sequence[str]) -> Iterator[Record]:
    is_first = True
    for line in splitter.raw_lines():
        if line.is_blank:
            continue
        if is_first and re.match(r"\s*(\{\s*$|\[\s*($|\{))", line.text):
            unpack = "." if line.text.strip() == "{" else ".[]"
            raise UsageError(
                f"{splitter.name} is a JSON document, not one object on each line",
                f"convert it on the way in: jq -c '{unpack}' FILE | edgegram ...",
            )
        is_first = False
        row: Any = {}
        try:
            value = _value_of(line)
            row = value if isinstance(value, dict) else {"row": value}
            text = named_text([(".".join(_steps(x)), _text_at(value, x)) for x in fields])
            yield Record(splitter.name, line.number, text, row)
        except RecordError as error:
            yield Record(splitter.name, line.number, row=row, error=error)


def _value_of(line: Line) -> Any:
    if line.error:
        raise line.error
    too_deep = RecordError(f"the JSON is nested more than {_DEEPEST} deep")
    try:
        value = _parse(line.text)
    except json.JSONDecodeError as error:
        raise RecordError(f"{json_fault(error)} (column {error.colno})", json_hint(error)) from None
    except ValueError as error:
        raise RecordError(str(error)) from None
    except RecursionError:
        raise too_deep from None
    level = [value]
    for _ in range(_DEEPEST + 1):
        nested = [item for item in level if isinstance(item, dict | list)]
        if not nested:
            return value
        level = [v for item in nested for v in (item.values() if isinstance(item, dict) else item)]
    raise too_deep


def _steps(field: str) -> list[str]:
    """A path written as `a.b.0`, as jq's `.a.b[0]`, or as the JSON pointer `/a/b/0`."""
    if field.startswith("/"):
        return [step.replace("~1", "/").replace("~0", "~") for step in field[1:].split("/")]
    return [quoted or bare for quoted, bare in _STEP.findall(field)]


def _text_at(value: Any, field: str) -> str:
    for step in [field] if isinstance(value, dict) and field in value else _steps(field):
        if value is not None:
            value = _member(value, step, field)
    if isinstance(value, dict | list | bool):
        kind = {dict: "an object", list: "an array", bool: "a boolean"}[type(value)]
        raise RecordError(f"the field {field!r} holds {kind}, not text")
    if value and _SURROGATE.search(value):
        raise RecordError(f"the field {field!r} holds half of a surrogate pair")
    return str(value or "")


def _member(value: Any, step: str, field: str) -> Any:
    if isinstance(value, list) and re.fullmatch(r"-?[0-9]{1,9}", step):
        if -len(value) <= int(step) < len(value):
            return value[int(step)]
    elif isinstance(value, dict):
        keys = [step] if step in value else matching(step, value)
        if len(keys) > 1:
            raise RecordError(f"the field {field!r} could be {keys[0]!r} or {keys[1]!r}")
        if keys:
            return value[keys[0]]
    hint = name_hint(step, value) if isinstance(value, dict) else None
    raise RecordError(f"no field {field!r}", hint)
