"""Numba decorators whose on-disk cache is keyed on every source that a kernel inlines."""

import hashlib
import io
import logging
import os
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile

from edgegram.system import memory_cap
from edgegram.system.paths import cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels never allocate, so they need no reference counts, which would dominate small calls.
# Bounds checks do need them: they make arrays out of pointers.
_COUNTS_REFERENCES = bool(numba.config.BOUNDSCHECK)
_OPTIONS: dict[str, Any] = {
    "_nrt": _COUNTS_REFERENCES,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
_COMPILER_MEMORY = 300 * 10**6

_log = logging.getLogger("edgegram")


def kernel(function: Function) -> Function:
    """Compile an entry point that Python calls. It holds the GIL, so each call is atomic."""
    return _cached(function, numba.njit(**_OPTIONS)(function))


def threaded_kernel(function: Function) -> Function:
    """Compile an entry point that releases the GIL, so that threads can run it together."""
    return _cached(function, numba.njit(nogil=True, **_OPTIONS)(function))


def _cached(function: Function, dispatcher: Any) -> Function:
    source = Path(function.__code__.co_filename)
    folder = _cache_for(source.parent if source.parent.name == "kernels" else source)
    if folder is not None and not numba.config.DISABLE_JIT:
        # Numba reads this setting once, when the cache is made.
        usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
        try:
            dispatcher._cache = _ForgivingCache(function)
        finally:
            numba.config.CACHE_DIR = usual
    return cast(Function, dispatcher)


def device(function: Function) -> Function:
    """Compile a function that only kernels call, once for all signed integers and constants."""
    dispatcher = numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function)
    resolve = dispatcher.get_call_template
    dispatcher.get_call_template = lambda args, kws: resolve(tuple(map(_widened, args)), kws)
    return cast(Function, dispatcher)


def _widened(argument: Any) -> Any:
    plain = numba.types.unliteral(argument)
    return numba.int64 if isinstance(plain, numba.types.Integer) and plain.signed else plain


class _CheckedFiles(IndexDataCacheFile):
    """Each ends in a checksum, which pickle passes over. Damaged machine code would be run."""

    @contextmanager
    def _open_for_write(self, path: str) -> Iterator[io.BytesIO]:
        yield (content := io.BytesIO())
        with super()._open_for_write(path) as file:
            file.write(content.getvalue() + _checksum(content.getvalue()))

    def _load_index(self) -> Any:
        return super()._load_index() if _is_whole(self._index_path) else {}

    def _load_data(self, name: str) -> Any:
        if not _is_whole(self._data_path(name)):
            raise OSError("damaged")  # Numba takes this for a miss.
        return super()._load_data(name)


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data, 1).to_bytes(4, "little")  # Seeded, so that four zeros fail.


def _is_whole(path: str) -> bool:
    data = Path(path).read_bytes() if os.path.exists(path) else b""
    return data[-4:] == _checksum(data[:-4])


class _ForgivingCache(FunctionCache):
    """A damaged entry or a full disk costs a compile, never a failure."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._cache_file.__class__ = _CheckedFiles

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            # `load_overload` first imports all of Numba's NumPy support, for 0.3 s.
            load = super().load_overload if _COUNTS_REFERENCES else self._load_overload
            loaded = load(sig, target_context)
        except Exception:  # Unpickling damaged bytes can raise anything.
            loaded = None
            self._try(self.flush)
        if loaded is None:
            _announce_compile()
        return loaded

    def save_overload(self, sig: Any, data: Any) -> None:
        self._try(lambda: super(_ForgivingCache, self).save_overload(sig, data))

    @staticmethod
    def _try(write: Callable[[], None]) -> None:
        try:
            write()
        except OSError as error:
            _log.debug("cannot store a compiled kernel: %s", error)


@cache
def _announce_compile() -> None:
    memory_cap.require(_COMPILER_MEMORY, "compiling native code, once per install,")
    _log.warning("compiling native code for this machine, once per install (up to a minute)")


def digest_of(source: Path) -> str:
    """It changes with the code that a file or a folder of kernels compiles to."""
    digest = hashlib.sha256(f"{numba.__version__} {numba.config.BOUNDSCHECK}".encode())
    for path in sorted(source.glob("*.py")) if source.is_dir() else [source]:
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


@cache
def _cache_for(source: Path) -> Path | None:
    """A writable folder named after the sources: beside them, or in the user's cache."""
    name = f"{source.stem}-{digest_of(source)}"
    for parent in (source.parent / "__pycache__", cache_folder() / "numba"):
        try:
            os.makedirs(parent / name, exist_ok=True)
            tempfile.TemporaryFile(dir=parent / name).close()
        except OSError:
            continue
        return parent / name
    return None
