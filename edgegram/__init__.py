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
    from edgegram.integrations.llama_cpp_python import attach
    from edgegram.learning.file import Learned
    from edgegram.mask.vocabulary import Vocabulary
    from edgegram.runtime.options import Sampling, Settings
    from edgegram.tasks.call import ToolCaller
    from edgegram.tasks.evaluate import Report, evaluate
    from edgegram.tasks.extract import Extractor
    from edgegram.tasks.generate import Generation, generate
    from edgegram.tasks.learn import learn
    from edgegram.tasks.result import Evidence, Result

__all__ = [
    "EdgegramError",
    "Evidence",
    "Extractor",
    "Generation",
    "Grammar",
    "GrammarError",
    "Learned",
    "ModelError",
    "RecordError",
    "Report",
    "Result",
    "Sampling",
    "Settings",
    "TokenError",
    "ToolCaller",
    "UsageError",
    "Vocabulary",
    "attach",
    "evaluate",
    "generate",
    "learn",
]

# Imported on first use, so that `edgegram --help` loads neither Numba nor llama.cpp.
_HOMES = {
    "Evidence": "edgegram.tasks.result",
    "Extractor": "edgegram.tasks.extract",
    "Generation": "edgegram.tasks.generate",
    "Grammar": "edgegram.grammar.grammar",
    "Learned": "edgegram.learning.file",
    "Report": "edgegram.tasks.evaluate",
    "Result": "edgegram.tasks.result",
    "Sampling": "edgegram.runtime.options",
    "Settings": "edgegram.runtime.options",
    "ToolCaller": "edgegram.tasks.call",
    "Vocabulary": "edgegram.mask.vocabulary",
    "attach": "edgegram.integrations.llama_cpp_python",
    "evaluate": "edgegram.tasks.evaluate",
    "generate": "edgegram.tasks.generate",
    "learn": "edgegram.tasks.learn",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'edgegram' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return list(__all__)
