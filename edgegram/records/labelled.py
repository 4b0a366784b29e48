"""Files of `{"input": text, "output": value}` lines, for --examples and `eval`."""

from typing import Any

from edgegram.errors import UsageError
from edgegram.files.textfile import parse_json, read_text
from edgegram.files.textstream import display_name
from edgegram.records.names import matching

_FORM_HINT = 'write one {"input": "the text", "output": {...}} on each line'


def read_labelled(path: str) -> list[dict[str, Any]]:
    """Also takes the same objects as one JSON array."""
    name, text = display_name(path), read_text(path)
    if text.lstrip().startswith("["):
        items = enumerate(parse_json(text, name), 1)
        pairs = [_pair(item, f"{name}: item {number}") for number, item in items]
    else:
        pairs = [
            _pair(parse_json(line, name, first_line=number), f"{name}:{number}")
            for number, line in enumerate(text.split("\n"), 1)
            if line.strip()
        ]
    if not pairs:
        raise UsageError(f"{name} is empty", _FORM_HINT)
    return pairs


def _pair(item: Any, where: str) -> dict[str, Any]:
    if not isinstance(item, dict):
        raise UsageError(f"{where}: not a JSON object", _FORM_HINT)
    pair = {}
    for wanted in ("input", "output"):
        keys = matching(wanted, item)
        if len(keys) != 1:
            raise UsageError(f'{where}: no "{wanted}" key', _FORM_HINT)
        pair[wanted] = item[keys[0]]
    if not isinstance(pair["input"], str):
        raise UsageError(f'{where}: "input" is not a string', _FORM_HINT)
    return pair
