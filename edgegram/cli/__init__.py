"""The `edgegram` command."""

import sys

from edgegram.cli import signals


def main() -> None:
    # Before any slow import, so that an early Ctrl-C shows no traceback either.
    signals.die_on_interrupt()
    from edgegram.cli.app import run

    sys.exit(run(sys.argv[1:]))
