"""Frees what native code holds: when its owner goes, or at the latest when Python exits.

From macOS 15 on, llama.cpp aborts at exit if any of its Metal buffers is still alive.
"""

import atexit
import os
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from edgegram.errors import ModelError
from edgegram.system.forks import after_fork

_OPEN: dict["Use", None] = {}


class Use:
    """Calls that other threads may make stand in its `with`, and freeing waits for them."""

    def __init__(self, owner: object, free: Callable[..., object], *handles: Any) -> None:
        self._calls: list[None] = []
        self.is_open, self._pid, self._freeing = True, os.getpid(), [partial(free, *handles)]
        _OPEN[self] = None
        weakref.finalize(owner, self.free).atexit = False

    def __enter__(self) -> None:
        self._calls.append(None)
        if not self.is_open:
            self._calls.pop()
            raise ModelError("the model has been closed")

    def __exit__(self, *_: object) -> None:
        self._calls.pop()

    def free(self) -> None:
        self.is_open = False
        while self._calls:
            time.sleep(0.001)
        _OPEN.pop(self, None)
        with suppress(IndexError):  # Of two threads, only one gets it.
            free = self._freeing.pop()
            # A forked child has none of the threads that freeing would wait for.
            if os.getpid() == self._pid:
                free()


@atexit.register
def _free_all() -> None:
    """The newest first, as a context needs its model. The decode loops have stopped by now."""
    for use in reversed(_OPEN.copy()):
        use.free()


@after_fork
def _forget_calls() -> None:
    for use in _OPEN:
        use._calls.clear()
