"""Make small GGUF models produce exactly the structure asked for."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from edgegram.errors import (
    EdgegramError,
    GrammarError,
    ModelError,
    RecordError,
    TokenError,
    UsageError,
)

if TYPE_CHECKING:
    from edgegram.grammar.grammar import Grammar
    from edgegram.mask.vocabulary import Vocabulary

__all__ = [
    "EdgegramError",
    "Grammar",
    "GrammarError",
    "ModelError",
    "RecordError",
    "TokenError",
    "UsageError",
    "Vocabulary",
]

# Imported on first use, so that `edgegram --help` loads neither Numba nor llama.cpp.
_HOMES = {
    "Grammar": "edgegram.grammar.grammar",
    "Vocabulary": "edgegram.mask.vocabulary",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'edgegram' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return list(__all__)
