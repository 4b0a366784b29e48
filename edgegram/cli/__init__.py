"""The `edgegram` command."""

import atexit
import gc
import sys

from edgegram.cli import signals

# Start-up makes about 210,000 objects, mostly Numba's, and next to none become garbage.
_OBJECTS_BEFORE_COLLECTING = 300_000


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
    atexit.register(gc.freeze)
