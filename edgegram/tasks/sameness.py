"""Notices a field that has one value in every record, which is seldom what the texts say."""

from collections.abc import Callable, Iterator
from typing import Any

from edgegram.grounding.values import Path, pointer, spell

# A job is long from the first. One that may never end is judged at the second.
_FEWEST_RECORDS, _MOST_RECORDS = 20, 100
_LONGEST_SHOWN = 40  # characters


class SamenessWatch:
    def __init__(self, may_vary: Callable[[Path], bool]) -> None:
        self._may_vary = may_vary
        self._same: dict[Path, Any] = {}
        self._records = 0

    def add(self, value: Any) -> list[str]:
        """Take a record's value. Returns what is to be said now."""
        if value in (None, []) or self._records >= _MOST_RECORDS:
            return []
        for index, thing in enumerate(value if isinstance(value, list) else [value]):
            fields = dict(_fields(thing, ()))
            if self._records or index:
                fields = {k: v for k, v in self._same.items() if k in fields and fields[k] == v}
            self._same = fields
        self._records += 1
        return self.end() if self._records == _MOST_RECORDS else []

    def end(self) -> list[str]:
        return [
            f"{pointer(path) or 'the value'} is {spell(value)[:_LONGEST_SHOWN]} in all "
            f"{self._records} records so far: if they differ, describe the field or give examples"
            for path, value in self._same.items()
            if self._records >= _FEWEST_RECORDS and self._may_vary(path)
        ]


def _fields(value: Any, path: Path) -> Iterator[tuple[Path, Any]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _fields(inner, (*path, key))
    else:
        yield path, value
