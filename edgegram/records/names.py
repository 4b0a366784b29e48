"""Find a column or key by the name that the user typed."""

import re
import unicodedata
from collections.abc import Iterable

from edgegram.system.suggest import did_you_mean

_MOST_LISTED = 20


def matching(wanted: str, names: Iterable[str]) -> list[str]:
    """The names equal to `wanted`; failing that, those that differ only in case and spacing."""
    names = list(names)
    exact = [name for name in names if name == wanted]
    return exact or [name for name in names if _fold(name) == _fold(wanted)]


def name_hint(wanted: str, names: Iterable[str]) -> str | None:
    names = [name for name in names if name]
    listed = ", ".join(repr(name[:40]) for name in names[:_MOST_LISTED])
    more = ", ..." if len(names) > _MOST_LISTED else ""
    return did_you_mean(wanted, names) or (f"choose from {listed}{more}" if names else None)


def _fold(name: str) -> str:
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", name).casefold()) or name
