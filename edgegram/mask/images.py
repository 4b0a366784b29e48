"""Files that hold one table, checked whole before a kernel reads it, and memory-mapped.

A file is MAGIC, the length of its description, that description as JSON, and then, at the next
multiple of `_ALIGNMENT`, the table as little-endian int32. Every release keeps this much the same,
so that a description can be read even where the table must be rebuilt.
"""

import ctypes
import hashlib
import json
import mmap
import os
import struct
import zlib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import IO, Any

import numpy as np

from edgegram.mask.token_table import Table

MAGIC = b"\x89edgegram\r\n\x1a"
_LENGTH_AND_CHECKSUM = struct.Struct("<II")
_ALIGNMENT = 1 << 16  # The largest page size in use.
_MAP_FIXED = 0x10  # The same on Linux, macOS and the BSDs.


@cache
def engine_version() -> str:
    """Changes with any source that a stored table depends on."""
    package = Path(__file__).parents[1]
    digest = hashlib.sha256()
    for source in sorted([*package.glob("grammar/**/*.py"), *package.glob("mask/**/*.py")]):
        digest.update(source.read_bytes())
    return digest.hexdigest()[:16]


def write_image(file: IO[bytes], description: dict[str, Any], table: Table) -> None:
    facts = {"engine": engine_version(), "words": len(table), "checksum": zlib.crc32(table.data)}
    text = json.dumps(description | facts).encode()
    head = MAGIC + _LENGTH_AND_CHECKSUM.pack(len(text), zlib.crc32(text)) + text
    file.write(head + bytes(-len(head) % _ALIGNMENT))
    file.write(table.data)


@dataclass(frozen=True)
class Image:
    path: Path
    description: dict[str, Any]
    offset: int

    @classmethod
    def open(cls, path: Path) -> "Image | None":
        """The file's description, or None if that is missing or damaged."""
        try:
            with path.open("rb") as file:
                if file.read(len(MAGIC)) != MAGIC:
                    return None
                length, checksum = _LENGTH_AND_CHECKSUM.unpack(file.read(_LENGTH_AND_CHECKSUM.size))
                text = file.read(min(length, os.fstat(file.fileno()).st_size))
                offset = file.tell() + -file.tell() % _ALIGNMENT
            description = json.loads(text) if zlib.crc32(text) == checksum else None
        except (OSError, ValueError, struct.error):
            return None
        return cls(path, description, offset) if isinstance(description, dict) else None

    def map(self, spare_words: int = 0, is_shared: bool = True) -> Table | None:
        """The table and then spare words, or None if it is stale or damaged.

        Pages are shared with other processes until they are written to, or else copied at once.
        """
        if self.description.get("engine") != engine_version():
            return None
        try:
            size = 4 * self.description["words"]
            with self.path.open("rb") as file:
                if os.fstat(file.fileno()).st_size != self.offset + size:
                    return None
                load = _map_with_room if is_shared and os.name == "posix" else _read_with_room
                table = load(file, self.offset, size, size + 4 * spare_words)
        except (OSError, KeyError, TypeError, ValueError):
            return None
        intact = zlib.crc32(table[: size // 4].data) == self.description.get("checksum")
        return table if intact else None


def _read_with_room(file: IO[bytes], offset: int, size: int, room: int) -> Table:
    table = np.empty(room // 4, np.int32)
    table[: size // 4] = np.fromfile(file, np.int32, size // 4, offset=offset)
    return table


def _map_with_room(file: IO[bytes], offset: int, size: int, room: int) -> Table:
    table = np.frombuffer(mmap.mmap(-1, room, access=mmap.ACCESS_COPY), np.int32)
    # Python cannot map past a file's end, so the file is mapped over the start of blank memory.
    libc = ctypes.CDLL(None, use_errno=True)
    libc.mmap.restype = ctypes.c_void_p
    address = libc.mmap(
        ctypes.c_void_p(table.ctypes.data),
        ctypes.c_size_t(size),
        mmap.PROT_READ | mmap.PROT_WRITE,
        mmap.MAP_PRIVATE | _MAP_FIXED,
        file.fileno(),
        ctypes.c_long(offset),
    )
    if address != table.ctypes.data:
        raise OSError(ctypes.get_errno(), "cannot map the file")
    return table
