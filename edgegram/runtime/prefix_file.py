"""A prefix's KV state on disk, so that the next process need not evaluate it.

A file is a header and the context's state of one sequence. Its name covers all that the state
depends on. One that is damaged or of another version is a miss, and is written anew.
"""

import hashlib
import mmap
import struct
import zlib
from array import array
from pathlib import Path
from typing import BinaryIO

import numpy as np

from edgegram.system import store

_MAGIC = b"edgegram prefix 1"
_HEADER = struct.Struct("<24s32sI4x")  # magic, digest of the key, checksum of the state


class PrefixFile:
    def __init__(self, model_key: str, tokens: list[int]) -> None:
        key = _MAGIC + model_key.encode(errors="surrogatepass") + array("i", tokens).tobytes()
        self._digest = hashlib.sha256(key).digest()
        self.path: Path = store.cache_path("prefixes", key)

    def read(self) -> np.ndarray | None:
        try:
            with self.path.open("rb") as file:
                mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        except (OSError, ValueError):
            return None
        state = np.frombuffer(mapped, np.uint8)[_HEADER.size :]
        if mapped[: _HEADER.size] != self._header(state):
            return None
        store.touch(self.path)
        return state

    def write(self, state: np.ndarray) -> None:
        def write(file: BinaryIO) -> None:
            file.write(self._header(state))
            file.write(state.data)

        store.publish(self.path, write)

    def _header(self, state: np.ndarray) -> bytes:
        return _HEADER.pack(_MAGIC, self._digest, zlib.crc32(state.data))
