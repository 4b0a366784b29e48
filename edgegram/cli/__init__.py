"""The `edgegram` command."""

import atexit
import gc
import sys
import threading

from edgegram.cli import signals

# Start-up makes about 210,000 objects, mostly Numba's, and next to none become garbage.
_OBJECTS_BEFORE_COLLECTING = 300_000
# Records leave few objects but large arrays, so a long job cannot wait for that count.
_SECONDS_BEFORE_COLLECTING = 5.0


def main() -> None:
    # Before any slow import, so that an early Ctrl-C shows no traceback either.
    signals.die_on_interrupt()
    _collect_garbage_late()
    from edgegram.cli.app import run

    sys.exit(run(sys.argv[1:]))


def _collect_garbage_late() -> None:
    """Collecting during start-up and again on the way out would be a fifth of a short run."""
    usual = gc.get_threshold()
    gc.set_threshold(_OBJECTS_BEFORE_COLLECTING)
    gc.callbacks.append(lambda *_: gc.set_threshold(*usual))
    timer = threading.Timer(_SECONDS_BEFORE_COLLECTING, gc.set_threshold, usual)
    timer.daemon = True
    timer.start()
    atexit.register(gc.freeze)
