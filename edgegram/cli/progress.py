"""A progress line on a terminal's standard error."""

import os
import time

from edgegram.cli import terminal

_BAR_WIDTH = 20


class Progress:
    """`total` is the input's size in bytes, or 0 for a pipe, which has a rate and no end."""

    def __init__(self, total: int, skipped: int = 0, first_position: int = 0) -> None:
        on_terminal = os.isatty(2) and os.environ.get("TERM") != "dumb"
        is_typed = not total and os.isatty(0)
        self._shown = on_terminal and not is_typed and not terminal.is_quiet()
        self._total = total
        self._skipped = skipped
        self._records = 0
        self._started = time.monotonic()
        self._first_position = first_position

    def advance(self, position: int) -> None:
        self._records += 1
        if self._shown:
            terminal.show_status(self._line(position))

    def close(self) -> None:
        terminal.show_status("")

    def _line(self, position: int) -> str:
        elapsed = max(time.monotonic() - self._started, 1e-9)
        counts = f"{self._skipped + self._records:,} records  {self._records / elapsed:.1f}/s"
        if not self._total:
            return f"{counts}  {_clock(elapsed)} elapsed"
        share = min(position / self._total, 1.0)
        left = elapsed * max(self._total - position, 0) / max(position - self._first_position, 1)
        bar = ("#" * int(share * _BAR_WIDTH)).ljust(_BAR_WIDTH, "-")
        return f"[{bar}] {int(share * 100):3}%  {counts}  {_clock(left)} left"


def _clock(seconds: float) -> str:
    minutes, second = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{second:02}"
