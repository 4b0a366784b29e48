"""Ctrl-C and SIGTERM.

A Python handler cannot run while llama.cpp reads a long prompt, so both signals keep their default
action: the kernel ends the process at once. Everything on disk is safe against that, as it must be
against `kill -9`. Only while a line is being written are they held back, so lines stay whole.
"""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_INTERRUPTS = (signal.SIGINT, signal.SIGTERM)
# How long a stalled reader may keep a half-written line, and with it the process, alive.
_GRACE_SECONDS = 0.5


def die_on_interrupt() -> None:
    for number in _INTERRUPTS:
        if signal.getsignal(number) != signal.SIG_IGN:
            # The first process of a container is exempt from default actions.
            signal.signal(number, _die if os.getpid() == 1 else signal.SIG_DFL)


@contextmanager
def held_back() -> Iterator[None]:
    """Finish the block before an interrupt takes effect. For the main thread."""
    caught: list[int] = []

    def note(number: int, frame: FrameType | None) -> None:
        if not caught and hasattr(signal, "setitimer"):
            signal.signal(signal.SIGALRM, lambda *_: _die(number))
            signal.setitimer(signal.ITIMER_REAL, _GRACE_SECONDS)
        caught.append(number)

    previous = {
        number: signal.signal(number, note)
        for number in _INTERRUPTS
        if signal.getsignal(number) != signal.SIG_IGN
    }
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
        if caught:
            _die(caught[0])


def _die(number: int, frame: FrameType | None = None) -> None:
    """End by the signal itself, which is what makes a shell loop stop too."""
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)
