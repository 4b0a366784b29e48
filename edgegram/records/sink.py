"""Where output goes: unbuffered, and in whole pieces or not at all."""

import os
import select
import stat
from collections.abc import Iterable
from contextlib import suppress

from edgegram.errors import UsageError
from edgegram.files.textstream import STDIN, display_name

_STDOUT = 1


def refuse_own_input(output: str | None, inputs: Iterable[str]) -> None:
    """Under any name or link. An `output` of None is standard output."""
    for path in inputs:
        with suppress(OSError):
            written, read = os.stat(output or _STDOUT), os.stat(0 if path == STDIN else path)
            if stat.S_ISREG(written.st_mode) and os.path.samestat(written, read):
                raise UsageError(
                    f"{output or 'standard output'} is also an input ({display_name(path)})",
                    "write to another file",
                )


class Sink:
    """Standard output, or a file that keeps its old contents until `cut_to` is called."""

    def __init__(self, path: str | None = None, inputs: Iterable[str] = ()) -> None:
        self.path = None if path == STDIN else path
        self.name = display_name(self.path) if self.path else "standard output"
        refuse_own_input(self.path, inputs)
        try:
            flags = os.O_WRONLY | os.O_CREAT | getattr(os, "O_BINARY", 0)
            self._fd = os.open(self.path, flags, 0o666) if self.path else _STDOUT
            self._is_regular = stat.S_ISREG(os.fstat(self._fd).st_mode)
        except OSError as error:
            raise self._failure(error) from None
        self.is_terminal = os.isatty(self._fd)
        self.may_reach_screen = not self._is_regular
        # /dev/stdout may lead to a regular file, but that one belongs to the shell.
        is_device = (self.path or "/dev/").startswith(("/dev/std", "/dev/fd/", "/proc/"))
        self.is_own_file = bool(self.path) and self._is_regular and not is_device
        if self.is_own_file:
            self._lock()
        elif self.path and self._is_regular:
            os.lseek(self._fd, 0, os.SEEK_END)

    def cut_to(self, size: int) -> None:
        if self.is_own_file:
            os.ftruncate(self._fd, size)
            os.lseek(self._fd, size, os.SEEK_SET)

    def write(self, data: bytes) -> None:
        view, written = memoryview(data), 0
        while written < len(data):
            try:
                written += os.write(self._fd, view[written:])
            except BlockingIOError:
                select.select([], [self._fd], [])
            except BrokenPipeError:
                raise
            except OSError as error:
                if written and self._is_regular:
                    with suppress(OSError):
                        os.ftruncate(self._fd, os.lseek(self._fd, -written, os.SEEK_CUR))
                raise self._failure(error) from None

    def sync(self) -> None:
        """Some file systems report a full disk only now."""
        if self.is_own_file:
            try:
                os.fsync(self._fd)
            except OSError as error:
                raise self._failure(error) from None

    def close(self) -> None:
        if self.path:
            os.close(self._fd)

    def _lock(self) -> None:
        # Windows and some network file systems have no locks; the job runs without one there.
        with suppress(ImportError, OSError):
            import fcntl

            try:
                fcntl.flock(self._fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise UsageError(f"another job is writing {self.name}") from None

    def _failure(self, error: OSError) -> UsageError:
        return UsageError(f"cannot write {self.name}: {error.strerror}")
