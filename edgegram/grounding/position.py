"""Follows JSON text as it is written, to know which value each byte belongs to."""

import json
from dataclasses import dataclass, field

from edgegram.grounding.values import Path

_QUOTE, _BACKSLASH, _COMMA = b'"\\,'
_BETWEEN = b" \t\r\n:,"


@dataclass
class Container:
    step: str | int | None
    """The index or key of the member in progress. None while an object awaits a key."""
    start: int
    settled: int
    """Where the last whole member ends, so that the container could close there."""
    members: list[tuple[int, int]] = field(default_factory=list)

    @property
    def is_array(self) -> bool:
        return isinstance(self.step, int)


class Position:
    """Takes one JSON value, which stands at `base`. The text must be valid so far."""

    def __init__(self, base: Path, data: bytes = b"") -> None:
        self.data = bytearray()
        self.containers: list[Container] = []
        self.is_done = False
        self.in_string = False
        self._base = base
        self._scalar_start: int | None = None
        self._is_escaped = False
        self.extend(data)

    @property
    def path(self) -> Path:
        steps = (container.step for container in self.containers)
        return (*self._base, *(step for step in steps if step is not None))

    @property
    def in_scalar(self) -> bool:
        """Whether a value that is no container has begun, and may go on."""
        return self._scalar_start is not None and not self._awaits_key

    @property
    def scalar(self) -> bytearray:
        """The text so far of the scalar in progress."""
        return self.data[self._scalar_start :]

    def starts_value(self, byte: int) -> bool:
        is_content = byte not in _BETWEEN and byte not in b"]}"
        return is_content and self._scalar_start is None and not self._awaits_key

    def ends_bare_scalar(self, byte: int) -> bool:
        """Whether `byte` shows that a number, boolean or null is over."""
        is_bare = self._scalar_start is not None and not self.in_string
        return is_bare and (byte in _BETWEEN or byte in b"]}")

    def extend(self, data: bytes) -> None:
        """Take `data`, but nothing past the value's end."""
        for byte in data:
            self.take(byte)

    def take(self, byte: int) -> None:
        if self.ends_bare_scalar(byte):
            self.end_scalar()
        if self.is_done:
            return
        self.data.append(byte)
        if self.in_string:
            if byte == _QUOTE and not self._is_escaped:
                self.end_scalar()
            self._is_escaped = byte == _BACKSLASH and not self._is_escaped
        elif byte in b"[{":
            step = 0 if byte == ord("[") else None
            self.containers.append(Container(step, len(self.data) - 1, len(self.data)))
        elif byte in b"]}":
            self._end_value(self.containers.pop().start)
        elif byte == _COMMA:
            inner = self.containers[-1]
            inner.step = len(inner.members) if inner.is_array else None
        elif byte not in _BETWEEN and self._scalar_start is None:
            self._scalar_start, self.in_string = len(self.data) - 1, byte == _QUOTE

    def end_scalar(self) -> None:
        start, self._scalar_start, self.in_string = self._scalar_start, None, False
        if start is None:
            return
        if self._awaits_key:
            self.containers[-1].step = json.loads(self.data[start:])
        else:
            self._end_value(start)

    @property
    def _awaits_key(self) -> bool:
        return bool(self.containers) and self.containers[-1].step is None

    def _end_value(self, start: int) -> None:
        self.is_done = not self.containers
        if self.containers:
            self.containers[-1].members.append((start, len(self.data)))
            self.containers[-1].settled = len(self.data)
