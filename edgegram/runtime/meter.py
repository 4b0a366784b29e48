"""Limits the time that one job may take from the loop between passes."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

# A hundred times what an ordinary grammar takes.
_OPENING_SECONDS, _SECONDS_PER_TOKEN = 0.5, 0.005


class Meter:
    def __init__(self, is_on: bool) -> None:
        self._is_on = is_on
        self._balance = _OPENING_SECONDS
        self._longest = 0.0

    @property
    def is_overdrawn(self) -> bool:
        # One long wait is forgiven: it may be Numba compiling, and it is over anyway.
        return self._balance + self._longest < 0

    def running(self, tokens: int = 0) -> AbstractContextManager[None]:
        """Charge the CPU time of a block, which serves this many newly fed tokens."""
        return self._charged(tokens) if self._is_on else nullcontext()

    @contextmanager
    def _charged(self, tokens: int) -> Iterator[None]:
        started = time.thread_time()
        yield
        seconds = time.thread_time() - started
        self._longest = max(self._longest, seconds)
        self._balance += tokens * _SECONDS_PER_TOKEN - seconds
