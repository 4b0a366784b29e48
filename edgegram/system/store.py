"""The cache folder: files that cost only time to lose.

A file appears whole or not at all, and is never changed afterwards, so readers may map it without
a lock. Past the cap, the files used longest ago go first.
"""

import hashlib
import logging
import os
import re
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from edgegram.errors import UsageError
from edgegram.system import paths
from edgegram.system.sizes import parse_size

log = logging.getLogger("edgegram")

DEFAULT_CAP = 2 * 10**9
# Numba's machine code takes long to make and does not grow with use, so trimming spares it.
_MACHINE_CODE = (".nbc", ".nbi")
_TEMPORARY = ".tmp"
# EDGEGRAM_HOME may point at a folder that holds other things: only our own names are deleted.
_OWN_NAME = re.compile(r"\.?[0-9a-f]{32}(\..+)?|.+\.nb[ci]")
_ABANDONED_AFTER_SECONDS = 3600

Writer = Callable[[BinaryIO], object]


@dataclass(frozen=True)
class Usage:
    files: int
    size: int


@dataclass(frozen=True)
class CacheInfo:
    folder: Path
    cap: int
    kinds: dict[str, Usage]

    @property
    def total(self) -> Usage:
        kinds = self.kinds.values()
        return Usage(sum(kind.files for kind in kinds), sum(kind.size for kind in kinds))


@dataclass(frozen=True)
class _File:
    path: Path
    kind: str
    size: int
    last_used: float


def cache_path(kind: str, key: str | bytes) -> Path:
    data = key.encode("utf-8", "surrogatepass") if isinstance(key, str) else key
    return paths.cache_folder() / kind / hashlib.sha256(data).hexdigest()[:32]


def publish(path: Path, write: Writer) -> bool:
    """Store what `write` writes. False if the disk is full or read-only, or the cap too small."""
    limit = cap()
    if limit == 0:
        return False
    try:
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        write_atomically(path, write)
        if path.stat().st_size > limit:
            path.unlink()
            return False
    except OSError as error:
        log.debug("not cached: %s", error)
        return False
    _trim(limit)
    return True


def write_atomically(path: Path, write: Writer) -> None:
    """Replace `path` in one step, or raise OSError and leave it as it was."""
    temporary = path.with_name(f".{uuid.uuid4().hex}{_TEMPORARY}")
    try:
        with temporary.open("xb") as file:
            write(file)
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, path)
    finally:
        discard(temporary)


def touch(path: Path) -> None:
    """Record a hit. The modification time is the record: many systems keep no access times."""
    with suppress(OSError):
        os.utime(path)


def discard(path: Path) -> None:
    with suppress(OSError):
        path.unlink()


def cap() -> int:
    setting = os.environ.get("EDGEGRAM_CACHE_SIZE")
    size = parse_size(setting) if setting else DEFAULT_CAP
    if size is None:
        raise UsageError(
            f"EDGEGRAM_CACHE_SIZE is {setting!r}, which is not a size", "write 500MB, 2GB or 0"
        )
    return size


def info() -> CacheInfo:
    sizes: dict[str, list[int]] = {}
    for file in _files():
        sizes.setdefault(file.kind, []).append(file.size)
    kinds = {kind: Usage(len(sizes[kind]), sum(sizes[kind])) for kind in sorted(sizes)}
    return CacheInfo(paths.cache_folder(), cap(), kinds)


def clear() -> Usage:
    """Delete every cached file, and say how much that was."""
    files = _files()
    for file in files:
        try:
            file.path.unlink(missing_ok=True)
        except OSError as error:
            raise UsageError(f"cannot remove {file.path}: {error.strerror}") from error
    return Usage(len(files), sum(file.size for file in files))


def _files() -> list[_File]:
    root = paths.cache_folder()
    found = []
    for folder, _, names in os.walk(root):
        kind = Path(folder).relative_to(root).parts[:1]
        for name in filter(_OWN_NAME.fullmatch, names if kind else ()):
            # Another process may trim the file first.
            with suppress(OSError):
                status = os.lstat(os.path.join(folder, name))
                found.append(_File(Path(folder, name), kind[0], status.st_size, status.st_mtime))
    return found


def _trim(limit: int) -> None:
    kept = 0
    for file in sorted(_files(), key=lambda file: file.last_used, reverse=True):
        if file.path.suffix == _TEMPORARY:
            if time.time() - file.last_used > _ABANDONED_AFTER_SECONDS:
                discard(file.path)
        elif file.path.suffix not in _MACHINE_CODE:
            kept += file.size
            if kept > limit:
                discard(file.path)
