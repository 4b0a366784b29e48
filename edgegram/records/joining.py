"""`--keep`: a result beside the row that it came from."""

from collections.abc import Iterable
from typing import Any

from edgegram.errors import RecordError, UsageError
from edgegram.records.record import Record
from edgegram.records.shape import Shape

_CLASH_HINT = "rename the field in the schema or the input, or pass --details to nest the result"


class Join:
    """An object's fields join the row's own. Any other result is named `value`."""

    def __init__(self, result: Shape) -> None:
        self._result = result if result.members else Shape({"value": result})
        self._is_nested = not result.members
        self._source = Shape()

    def expect(self, records: Iterable[Record]) -> None:
        """Learn the names in these rows. Raises UsageError for one that the result has too."""
        for record in records:
            if clash := self._clash(record, self._result.members):
                raise UsageError(f"{record.where}: {clash}", _CLASH_HINT)
            if record.source:
                self._source.include(record.source)

    def shape(self) -> Shape:
        return Shape(self._source.members | self._result.members, self._result.holds_more)

    def joined(self, record: Record, value: Any) -> dict[str, Any]:
        if value is None:
            value = dict.fromkeys(self._result.members)
        elif self._is_nested or not isinstance(value, dict):
            value = {"value": value}
        if clash := self._clash(record, [*self._result.members, *value]):
            raise RecordError(clash, _CLASH_HINT)
        return record.source | value

    @staticmethod
    def _clash(record: Record, names: Iterable[str]) -> str | None:
        source = record.source
        name = next((name for name in names if name in source), None)
        return None if name is None else f"--keep: the input and the result both have {name!r}"
