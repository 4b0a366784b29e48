"""Runs a function in a child process under time and memory caps, as some peers blow up."""

import multiprocessing
import os
import resource
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, Generic, TypeVar

Answer = TypeVar("Answer")

_MEMORY_CAP = 2 << 30


class Capped(Generic[Answer]):
    """The child is forked, so it starts with all that the parent has loaded, and is reused."""

    def __init__(self, function: Callable[[Any], Answer], seconds: float) -> None:
        self._function, self._seconds = function, seconds
        self._child: Any = None

    def __call__(self, argument: Any) -> Answer | None:
        """None if the child ran out of time or died."""
        if self._child is None:
            self._pipe, far_end = multiprocessing.Pipe()
            context = multiprocessing.get_context("fork")
            self._child = context.Process(target=self._serve, args=(far_end,), daemon=True)
            self._child.start()
            far_end.close()
        try:
            self._pipe.send(argument)
            if self._pipe.poll(self._seconds):
                return self._pipe.recv()
        except (EOFError, OSError):
            pass
        self._child.kill()
        self._child.join()
        self._child = None
        return None

    def _serve(self, pipe: Connection) -> None:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # Peers print their refusals from native code.
        if os.path.exists("/proc/self/statm"):
            with open("/proc/self/statm") as sizes:
                limit = int(sizes.read().split()[0]) * resource.getpagesize() + _MEMORY_CAP
            resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
        while True:
            pipe.send(self._function(pipe.recv()))
