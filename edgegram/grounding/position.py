"""Follows JSON text as it is written, to know which value each byte belongs to."""

import json

from edgegram.grounding.values import Path

_QUOTE, _BACKSLASH, _COMMA = b'"\\,'
_BETWEEN = b" \t\r\n:,"


class Position:
    """Takes one JSON value. The text must be valid so far."""

    def __init__(self, data: bytes = b"") -> None:
        self.data = bytearray()
        self.is_done = self.in_string = self._is_escaped = False
        self._steps: list[str | int | None] = []
        """The index or key in each open container. None while an object awaits a key."""
        self._scalar_start: int | None = None
        self.extend(data)

    @property
    def path(self) -> Path:
        return tuple(step for step in self._steps if step is not None)

    @property
    def scalar(self) -> bytearray:
        """The text so far of the key, string, number, boolean or null in progress, if any."""
        return bytearray() if self._scalar_start is None else self.data[self._scalar_start :]

    def extend(self, data: bytes) -> None:
        """Take `data`, but nothing past the value's end."""
        for byte in data:
            if self._scalar_start is not None and not self.in_string and byte in _BETWEEN + b"]}":
                self._end_scalar()
            if not self.is_done:
                self._take(byte)

    def _take(self, byte: int) -> None:
        self.data.append(byte)
        if self.in_string:
            if byte == _QUOTE and not self._is_escaped:
                self._end_scalar()
            self._is_escaped = byte == _BACKSLASH and not self._is_escaped
        elif byte in b"[{":
            self._steps.append(0 if byte == ord("[") else None)
        elif byte in b"]}":
            self._steps.pop()
            self.is_done = not self._steps
        elif byte == _COMMA:
            step = self._steps[-1]
            self._steps[-1] = step + 1 if isinstance(step, int) else None
        elif byte not in _BETWEEN and self._scalar_start is None:
            self._scalar_start, self.in_string = len(self.data) - 1, byte == _QUOTE

    def _end_scalar(self) -> None:
        if self._steps and self._steps[-1] is None:
            self._steps[-1] = json.loads(self.scalar)
        self._scalar_start, self.in_string, self.is_done = None, False, not self._steps
