"""JSON text that keeps every digit of a `Decimal`, so that no number is rounded."""

import json
from decimal import Decimal, InvalidOperation
from typing import Any


def dumps(value: Any, **style: Any) -> str:
    """`style` is as for `json.dumps`. A value that holds a `Decimal` is never indented."""
    try:
        return json.dumps(value, **style)
    except TypeError:
        return _with_decimals(value, style)


def loads(text: str | bytes | bytearray) -> Any:
    return json.loads(text, parse_float=number)


def number(text: str) -> float | Decimal:
    """A float, wherever that reads back as the same number."""
    try:
        exact = Decimal(text)
    except InvalidOperation:
        raise ValueError(f"the exponent of {text[:40]} is too large") from None
    return float(text) if Decimal(repr(float(text))) == exact else exact


class Compactor:
    """Takes the spaces out of JSON that arrives in pieces."""

    def __init__(self) -> None:
        self._in_string = self._is_escaped = False

    def feed(self, piece: str) -> str:
        kept = []
        for char in piece:
            if self._in_string or char != " ":
                kept.append(char)
            self._in_string ^= char == '"' and not self._is_escaped
            self._is_escaped = char == "\\" and not self._is_escaped
        return "".join(kept)


def _with_decimals(value: Any, style: dict[str, Any]) -> str:
    comma, colon = style.get("separators") or (", ", ": ")
    if isinstance(value, dict):
        pairs = ((json.dumps(key, **style), _with_decimals(value[key], style)) for key in value)
        return "{" + comma.join(map(colon.join, pairs)) + "}"
    if isinstance(value, list | tuple):
        return "[" + comma.join(_with_decimals(item, style) for item in value) + "]"
    is_decimal = isinstance(value, Decimal) and value.is_finite()
    return str(value) if is_decimal else json.dumps(value, **style)


def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for key, value in pairs:
        if key in members:
            raise ValueError(f"the key {key!r} appears twice in one object")
        members[key] = value
    return members
