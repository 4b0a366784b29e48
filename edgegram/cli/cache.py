"""`edgegram cache`: show or empty the store of compiled grammars and prompt states."""

import logging

from edgegram.cli.columns import print_columns
from edgegram.cli.command import command, new_app
from edgegram.system import store
from edgegram.system.sizes import format_size

log = logging.getLogger("edgegram")
app = new_app("Show or empty the cache of compiled grammars and evaluated prompts.")


@command(app, examples=["edgegram cache info", "EDGEGRAM_CACHE_SIZE=500MB edgegram cache info"])
def info() -> None:
    """Show the cache's folder, contents and size cap."""
    cache = store.info()
    kinds = [(kind, _describe(usage)) for kind, usage in cache.kinds.items()]
    print_columns(
        [
            ("folder", str(cache.folder)),
            *kinds,
            ("total", _describe(cache.total)),
            ("cap", f"{format_size(cache.cap)} (set by EDGEGRAM_CACHE_SIZE)"),
        ]
    )


@command(app, examples=["edgegram cache clear"])
def clear() -> None:
    """Empty the cache. Models stay, and the cache fills itself again."""
    log.info("removed %s", _describe(store.clear()))


def _describe(usage: store.Usage) -> str:
    return f"{format_size(usage.size)} in {usage.files} file{'' if usage.files == 1 else 's'}"
