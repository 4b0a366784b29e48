"""A progress line on a terminal's standard error.

Rich draws it, but does not put it on the screen: its live display hides the cursor, and a signal
ends this process with no chance to show that again.
"""

import io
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

    def __init__(self, total: int, skipped: int = 0, position: int = 0, stage: str = "") -> None:
        self._total, self._skipped, self._position, self._stage = total, skipped, position, stage
        self._records = 0
        self._hidden_until = 0.0
        self._lock = threading.Lock()
        self._closed = threading.Event()

    def show(self) -> None:
        if not os.isatty(2) or os.environ.get("TERM") == "dumb" or terminal.is_quiet():
            return
        from rich import progress
        from rich.console import Console

        columns: list[progress.ProgressColumn | str] = ["{task.description}"]
        if self._total:
            columns[:0] = [progress.BarColumn(_BAR_WIDTH), progress.TaskProgressColumn()]
            columns += [progress.TimeRemainingColumn(), "left"]
        else:
            columns += [progress.TimeElapsedColumn(), "elapsed"]
        self._bar = progress.Progress(*columns, console=Console(file=io.StringIO(), width=120))
        self._task = self._bar.add_task("", total=self._total or None, completed=self._position)
        terminal.show_status(self._line())
        threading.Thread(target=self._tick, daemon=True).start()

    def advance(self, position: int) -> None:
        self._records += 1
        self._position = position

    @contextmanager
    def hidden(self, may_reach_screen: bool) -> Iterator[None]:
        """For writing something that may reach the same terminal."""
        if not may_reach_screen:
            yield
            return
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
        rate = self._records / max(self._bar.tasks[0].elapsed or 0, 1e-9)
        counts = f"{self._skipped + self._records:,} records  {rate:.1f}/s"
        self._bar.update(self._task, completed=self._position, description=self._stage or counts)
        with self._bar.console.capture() as drawn:
            self._bar.console.print(self._bar.get_renderable())
        return drawn.get().rstrip()


class Stages:
    """A bar for each stage of a longer piece of work."""

    def __init__(self) -> None:
        self._stage, self._bar = "", Progress(0)

    def show(self, stage: str, done: int, total: int) -> None:
        if stage != self._stage:
            self._bar.close()
            self._stage, self._bar = stage, Progress(total, position=done, stage=stage)
            self._bar.show()
        self._bar.advance(done)

    def close(self) -> None:
        self._bar.close()
