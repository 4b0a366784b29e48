"""JSON values, and the paths into them."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from edgegram.files import exact_json

Path = tuple[str | int, ...]

NULL = b"null"
_NAME_WORD = re.compile(r"[A-Z]+(?![a-z])|[^\W_][^\W_A-Z]*")


def pointer(path: Path) -> str:
    return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in path)


def leaves(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Each string, number, boolean and null."""
    if isinstance(value, dict | list):
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(inner, (*path, step))
    else:
        yield path, value


def column(path: Path) -> Path:
    """The path that all items of an array share."""
    return tuple(0 if isinstance(step, int) else step for step in path)


def name_words(path: Path) -> list[str]:
    """The words of the last key in the path."""
    name = next((step for step in reversed(path) if isinstance(step, str)), "")
    return [word.lower() for word in _NAME_WORD.findall(name)]


def value_at(value: Any, path: Path) -> Any:
    for step in path:
        value = value[step]
    return value


def spell(value: Any) -> str:
    """The value as models write it, with a space after each comma and colon."""
    return exact_json.dumps(value, ensure_ascii=False)


def comparable(value: Any) -> str:
    """Its letters and digits, without case."""
    text = value if isinstance(value, str) else spell(value)
    return "".join(filter(str.isalnum, text.casefold()))


def identity(value: Any) -> Any:
    """What two values share if they count as the same."""
    return value if is_number(value) else comparable(value) or value


def is_number(value: Any) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)
