"""The grammars and schemas in `grammars/`, by name."""

from __future__ import annotations

from pathlib import Path

from edgegram.system.paths import bundled


def bundled_grammar(name: str) -> Path | None:
    return _files(".gbnf").get(name.replace("_", "-"))


def bundled_schema(name: str) -> Path | None:
    return _files(".json").get(name.replace("_", "-"))


def grammar_names() -> list[str]:
    return sorted(_files(".gbnf"))


def schema_names() -> list[str]:
    return sorted(_files(".json"))


def _files(suffix: str) -> dict[str, Path]:
    return {path.stem: path for path in bundled("grammars").glob(f"*{suffix}")}
