"""Numbers that the model gives once for a schema. They are kept, as a shell loop would ask anew."""

import zlib
from array import array

from edgegram.runtime.engine import Engine
from edgegram.system import store


class Kept:
    """`question` is all that the `count` numbers depend on, beside the model."""

    def __init__(self, engine: Engine, kind: str, question: object, count: int) -> None:
        self.path = store.cache_path(kind, repr((engine.model.state_key, question)))
        self._count = count

    def read(self) -> list[float] | None:
        try:
            content = self.path.read_bytes()
        except OSError:
            return None
        data = content[: 8 * self._count]
        if len(data) < 8 * self._count or content[len(data) :] != _checksum(data):
            return None
        store.touch(self.path)
        return array("d", data).tolist()

    def write(self, numbers: list[float]) -> list[float]:
        data = array("d", numbers).tobytes()
        store.publish(self.path, lambda file: file.write(data + _checksum(data)))
        return numbers


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(4, "little")
