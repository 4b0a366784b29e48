"""JSON text that keeps every digit of a `Decimal`, so that a stored schema is the same schema."""

import json
from decimal import Decimal
from typing import Any


def dumps(value: Any) -> str:
    try:
        return json.dumps(value)
    except TypeError:
        return _with_decimals(value)


def loads(text: str) -> Any:
    return json.loads(text, parse_float=_number)


def _with_decimals(value: Any) -> str:
    if isinstance(value, dict):
        members = (f"{json.dumps(key)}: {_with_decimals(item)}" for key, item in value.items())
        return "{" + ", ".join(members) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_with_decimals, value)) + "]"
    return str(value) if isinstance(value, Decimal) else json.dumps(value)


def _number(text: str) -> float | Decimal:
    return float(text) if Decimal(repr(float(text))) == Decimal(text) else Decimal(text)
