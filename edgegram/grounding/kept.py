"""Numbers that the model gives once for a schema. They are kept, as a shell loop would ask anew."""

import zlib
from array import array
from collections import OrderedDict
from pathlib import Path

from edgegram import store
from edgegram.runtime.engine import Engine

_MOST_IN_MEMORY = 1024
_in_memory: OrderedDict[Path, list[float]] = OrderedDict()


class Kept:
    """`question` is all that the `count` numbers depend on, beside the model."""

    def __init__(self, engine: Engine, kind: str, question: object, count: int) -> None:
        self._path = store.cache_path(kind, repr((engine.model.state_key, question)))
        self._count = count

    def read(self) -> list[float] | None:
        if (known := _in_memory.get(self._path)) is not None:
            return known
        try:
            content = self._path.read_bytes()
        except OSError:
            return None
        data = content[: 8 * self._count]
        if len(data) < 8 * self._count or content[len(data) :] != _checksum(data):
            return None
        store.touch(self._path)
        return self._remember(array("d", data).tolist())

    def write(self, numbers: list[float]) -> list[float]:
        data = array("d", numbers).tobytes()
        store.publish(self._path, lambda file: file.write(data + _checksum(data)))
        return self._remember(numbers)

    def _remember(self, numbers: list[float]) -> list[float]:
        _in_memory[self._path] = numbers
        if len(_in_memory) > _MOST_IN_MEMORY:
            _in_memory.popitem(last=False)
        return numbers


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(4, "little")
