"""Standard error: notices, errors, and what a terminal may be shown."""

import io
import logging
import os
import sys
import threading
from contextlib import suppress
from typing import TextIO

from edgegram.records.jsontext import printable

log = logging.getLogger("edgegram")

_LABELS = {logging.DEBUG: "debug", logging.WARNING: "notice", logging.ERROR: "error"}
_LABEL_COLOURS = {"debug": "2", "notice": "1;33", "error": "1;31", "hint": "1;36"}

_writing = threading.RLock()
_status_shown = False


def set_up() -> None:
    """UTF-8 output whatever the locale, and the log on standard error."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    log.handlers = [_Handler()]
    log.propagate = False
    log.setLevel(logging.INFO)


def is_quiet() -> bool:
    return not log.isEnabledFor(logging.WARNING)


def wants_colour(stream: TextIO | None) -> bool:
    plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    return stream is not None and stream.isatty() and not plain


def report(message: str, hint: str | None = None) -> None:
    """Print an error, also under -q."""
    say("error", message)
    if hint:
        say("hint", hint)


def say(label: str | None, message: str) -> None:
    if label and wants_colour(sys.stderr):
        label = f"\x1b[{_LABEL_COLOURS[label]}m{label}:\x1b[0m "
    elif label:
        label += ": "
    write_line(f"{label or ''}{printable(message)}")


def write_line(line: str) -> None:
    """Write text that is already safe for a terminal."""
    with _writing:
        show_status("")
        _write(line + "\n")


def show_status(line: str) -> None:
    """Replace the unfinished last line of the terminal; "" removes it."""
    global _status_shown
    with _writing, suppress(OSError):
        if line:
            line = line[: (os.get_terminal_size(2).columns or 80) - 1]
        if line or _status_shown:
            _write(f"\r\x1b[K{line}")
        _status_shown = bool(line)


def _write(text: str) -> None:
    # A night's job should not die of its log: a closed terminal, say.
    with suppress(OSError):
        if sys.stderr is not None:
            sys.stderr.write(text)
            sys.stderr.flush()


class _Handler(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._last_notice = ""

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage().rstrip("\n")
        if record.levelno == logging.WARNING:
            if message == self._last_notice:
                return
            self._last_notice = message
        say(_LABELS.get(record.levelno), message)
