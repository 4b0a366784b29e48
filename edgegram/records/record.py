"""One unit of input."""

from dataclasses import dataclass
from typing import Any

from edgegram.errors import RecordError


@dataclass(frozen=True)
class Record:
    file: str
    line: int  # where it starts; under -0, its number
    text: str = ""
    row: dict[str, Any] | None = None  # the CSV row or JSON object that held it
    error: RecordError | None = None

    @property
    def where(self) -> str:
        return f"{self.file}:{self.line}"

    @property
    def is_blank(self) -> bool:
        return not self.error and (not self.text or self.text.isspace())

    @property
    def source(self) -> dict[str, Any]:
        """What --keep joins to the result."""
        return {"file": self.file, "line": self.line} if self.row is None else self.row


def named_text(values: list[tuple[str, str]]) -> str:
    """One field's text as it is, and that of several as a line for each that has any."""
    if len(values) == 1:
        return values[0][1]
    return "\n".join(f"{name}: {text}" for name, text in values if text.strip())
