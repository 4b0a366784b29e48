"""The `edgegram` command."""

import atexit
import gc
import sys

from edgegram.cli import signals

_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def main() -> None:
    # Before any slow import, so that an early Ctrl-C shows no traceback either.
    signals.die_on_interrupt()
    # Numba brings a few hundred thousand objects that never become garbage. Walking them again and
    # again while they load, and once more on the way out, would be a fifth of a short run.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    from edgegram.cli.app import run

    sys.exit(run(sys.argv[1:]))
