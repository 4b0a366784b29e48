"""JSON and plain text that are safe to show on a terminal."""

import json
import re
from decimal import Decimal
from typing import Any

# DEL and C1 controls, line separators, marks that reorder text, and lone surrogates.
_BEYOND_JSON = "\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff"
_UNESCAPED = re.compile(f"[{_BEYOND_JSON}]")
_UNPRINTABLE = re.compile(f"[\0-\x08\x0b-\x1f{_BEYOND_JSON}]")
_KEY, _STRING, _NULL = "1;34", "32", "90"  # jq's colours

_quote = json.JSONEncoder(ensure_ascii=False).encode
_flat = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode
_PLAIN = frozenset({str, int, float, bool, type(None)})


class Number(str):
    """A number as its source spelled it, which a float might round."""


def printable(text: str) -> str:
    """The text with every control character but tab and newline spelled out."""
    return _UNPRINTABLE.sub(_escape, text)


def compact(value: Any) -> str:
    text = _dump(value, None, False)
    return text if text.isascii() and "\x7f" not in text else _UNESCAPED.sub(_escape, text)


def indented(value: Any, colour: bool) -> str:
    return _UNESCAPED.sub(_escape, _dump(value, "\n", colour))


def _escape(match: re.Match[str]) -> str:
    return f"\\u{ord(match[0]):04x}"


def _dump(value: Any, margin: str | None, colour: bool) -> str:
    """`margin` starts a new line at this depth; None keeps the value on one line."""
    if isinstance(value, Number | Decimal):
        return str(value)
    if not isinstance(value, dict | list):
        style = _STRING if isinstance(value, str) else _NULL if value is None else None
        return _paint(_quote(value), style if colour else None)
    members = value.values() if isinstance(value, dict) else value
    if margin is None and _PLAIN.issuperset(map(type, members)):
        return _flat(value)
    inner = margin and margin + "  "
    if isinstance(value, list):
        brackets, parts = "[]", [_dump(item, inner, colour) for item in value]
    else:
        colon, style = ": " if margin else ":", _KEY if colour else None
        brackets = "{}"
        parts = [
            _paint(_quote(key), style) + colon + _dump(member, inner, colour)
            for key, member in value.items()
        ]
    if not inner or not parts:
        return brackets[0] + ",".join(parts) + brackets[1]
    return f"{brackets[0]}{inner}{(',' + inner).join(parts)}{margin}{brackets[1]}"


def _paint(text: str, style: str | None) -> str:
    return f"\x1b[{style}m{text}\x1b[0m" if style else text
