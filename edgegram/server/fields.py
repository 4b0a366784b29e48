"""Read a JSON object so that no parameter is ignored in silence."""

import json
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any, NoReturn

from edgegram.files import exact_json
from edgegram.server.errors import ApiError

NUMBER = (int, float)
_KIND_NAMES = {
    bool: "true or false",
    int: "a whole number",
    float: "a fraction",
    str: "a string",
    list: "an array",
    dict: "an object",
}


class Fields:
    """Each parameter is taken once, and `finish` refuses what is left. Null means absent."""

    def __init__(self, value: Any, path: str = "") -> None:
        if not isinstance(value, dict):
            raise ApiError(
                "must be an object" if path else "the body must be an object", path or None
            )
        self._left = {name: item for name, item in value.items() if item is not None}
        self._path = path

    @classmethod
    def from_json(cls, data: bytes) -> "Fields":
        try:
            return cls(exact_json.loads(data.decode("utf-8-sig")))
        except (ValueError, ArithmeticError) as error:
            raise ApiError(f"the body is not JSON: {error}") from None

    def take(self, name: str, *kinds: type, default: Any = None) -> Any:
        if name not in self._left:
            return default
        value = self._left.pop(name)
        # Numbers are read exactly for the sake of schemas. Elsewhere a float will do.
        value = float(value) if isinstance(value, Decimal) else value
        if type(value) not in kinds:
            self.refuse(name, f"must be {' or '.join(_KIND_NAMES[kind] for kind in kinds)}")
        return value

    def need(self, name: str, *kinds: type) -> Any:
        if name not in self._left:
            self.refuse(name, "is required")
        return self.take(name, *kinds)

    def between(self, name: str, least: float, most: float, default: Any) -> Any:
        """A number, which must be whole if the bounds are."""
        value = self.take(name, *(NUMBER if isinstance(most, float) else (int,)))
        if value is not None and not least <= value <= most:
            self.refuse(name, f"must be from {least:g} to {most:g}")
        return default if value is None else value

    def with_more(self, more: Mapping[str, Any]) -> "Fields":
        return Fields(self._left | {x: y for x, y in more.items() if y is not None}, self._path)

    def one_of(self, name: str, *options: str) -> str:
        value: str = self.need(name, str)
        if value not in options:
            self.refuse(name, f"must be {' or '.join(map(repr, options))}, not {value[:40]!r}")
        return value

    def inner(self, name: str) -> "Fields":
        return Fields(self.need(name, dict), self.param(name))

    def each(self, name: str) -> Iterator["Fields"]:
        for index, item in enumerate(self.take(name, list, default=[])):
            yield Fields(item, f"{self.param(name)}[{index}]")

    def peek(self, name: str) -> Any:
        return self._left.get(name)

    def drop(self, *names: str) -> None:
        """Accept parameters that have no bearing on the reply."""
        for name in names:
            self._left.pop(name, None)

    def finish(self, neutral: Mapping[str, Any] | None = None) -> None:
        """Refuse whatever was not taken, unless it has its `neutral` value, which asks nothing."""
        neutral = neutral or {}
        for name, value in self._left.items():
            if name not in neutral:
                self.refuse(name, "is not supported")
            if value != neutral[name]:
                self.refuse(name, f"is supported only as {json.dumps(neutral[name])}")

    def param(self, name: str) -> str:
        return f"{self._path}.{name}" if self._path else name

    def refuse(self, name: str, reason: str) -> NoReturn:
        raise ApiError(reason, self.param(name))
