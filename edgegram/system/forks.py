"""A forked child has only the thread that forked, so what the others held must start afresh."""

import os
import threading
from collections.abc import Callable


def after_fork(reset: Callable[[], None]) -> Callable[[], None]:
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=reset)
    return reset


class ProcessLock:
    """A reentrant lock for a whole module. A child gets it unlocked."""

    def __init__(self) -> None:
        after_fork(self._reset)()

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def _reset(self) -> None:
        self._lock = threading.RLock()
