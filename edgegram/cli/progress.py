"""A progress line on a terminal's standard error."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from edgegram.cli import terminal

_BAR_WIDTH = 20
# Also the pause after a result, in which a `jq` further down the pipe can print it on a clean line.
_TICK_SECONDS = 0.1
_LONGEST_HIDDEN_SECONDS = 1.0


class Progress:
    """Positions count up to `total`, which is 0 for a pipe: that has a rate, but no known end."""

    def __init__(self, total: int, skipped: int = 0, position: int = 0) -> None:
        self._total = total
        self._skipped = skipped
        self._records = 0
        self._position = self._first_position = position
        self._started = time.monotonic()
        self._hidden_until = 0.0
        self._lock = threading.Lock()
        self._closed = threading.Event()

    def show(self) -> None:
        if os.isatty(2) and os.environ.get("TERM") != "dumb" and not terminal.is_quiet():
            terminal.show_status(self._line())
            threading.Thread(target=self._tick, daemon=True).start()

    def advance(self, position: int) -> None:
        self._records += 1
        self._position = position

    @contextmanager
    def hidden(self) -> Iterator[None]:
        """For writing something that may reach the same terminal."""
        with self._lock:
            terminal.show_status("")
            yield
            self._hidden_until = time.monotonic() + _TICK_SECONDS

    def close(self) -> None:
        with self._lock:
            self._closed.set()
            terminal.show_status("")

    def _tick(self) -> None:
        shown_at = 0.0
        while not self._closed.wait(_TICK_SECONDS):
            with self._lock:
                now = time.monotonic()
                is_due = now > min(self._hidden_until, shown_at + _LONGEST_HIDDEN_SECONDS)
                # Before the first result, the line may belong to the download of a model.
                if is_due and self._records and not self._closed.is_set():
                    terminal.show_status(self._line())
                    shown_at = now

    def _line(self) -> str:
        elapsed = max(time.monotonic() - self._started, 1e-9)
        counts = f"{self._skipped + self._records:,} records  {self._records / elapsed:.1f}/s"
        if not self._total:
            return f"{counts}  {_clock(elapsed)} elapsed"
        share = min(self._position / self._total, 1.0)
        bar = ("#" * int(share * _BAR_WIDTH)).ljust(_BAR_WIDTH, "-")
        done = self._position - self._first_position
        left = _clock(elapsed * self._total * (1 - share) / done) if done else "-:--:--"
        return f"[{bar}] {int(share * 100):3}%  {counts}  {left} left"


def _clock(seconds: float) -> str:
    minutes, second = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{second:02}"
