"""From the text that names or spells a schema or a grammar to the thing itself."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edgegram.errors import UsageError
from edgegram.files.textfile import parse_json, read_data, read_text
from edgegram.files.textstream import from_system, missing_file
from edgegram.grammar.bundled import bundled_grammar, bundled_schema, grammar_names, schema_names
from edgegram.grammar.grammar import Grammar
from edgegram.grammar.shorthand import parse_shorthand
from edgegram.system.suggest import did_you_mean
from edgegram.tasks.schemas import generation_grammar

_SCHEMA_SUFFIXES = (".json", ".yaml", ".yml")
# One word with a slash or an extension, or any words that end like a schema file.
_FILE_NAME = re.compile(r"[^\s,|]*(/[^\s,|]*|\.\w+)|[^:,|]*(\.(json|ya?ml|gbnf)|/.*\.\w+)", re.I)
_TYPO_CUTOFF = 0.85


@dataclass(frozen=True)
class GivenSchema:
    value: Any  # a JSON Schema, or the Grammar in a compiled file
    path: Path | None = None

    def grammar(self, narrow: bool, lenient: bool) -> Grammar:
        if narrow:  # the form that `extract` runs too, so that one compiled file serves both
            return generation_grammar(self.value, lenient, self.path)
        if isinstance(self.value, Grammar):
            return Grammar.from_schema(self.value.schema, lenient=bool(self.value.unenforced))
        return Grammar.from_schema(self.value, lenient=lenient, path=self.path)


def load_schema(argument: str, is_typed: bool = True) -> GivenSchema:
    """Inline JSON, a bundled name or a shorthand.

    What a user has typed may also name a file, or be a slip for a name. A str from a program or a
    request is never taken for a file.
    """
    text = (from_system(argument) if is_typed else argument).strip()
    if is_typed and _is_file(argument):
        return _schema_in_file(Path(argument))
    if text.startswith(("{", "[")) or text in ("true", "false"):
        return GivenSchema(_unwrapped(parse_json(text, "--schema" if is_typed else "the schema")))
    if bundled := bundled_schema(text.lower() if is_typed else text):
        return _schema_in_file(bundled)
    if is_typed:
        _refuse_mistyped_name(argument)
    return GivenSchema(parse_shorthand(text))


def _schema_in_file(path: Path) -> GivenSchema:
    if grammar := _compiled(path):
        if grammar.kind == "schema":
            return GivenSchema(grammar, path)
    elif path.suffix.lower() != ".gbnf":
        return GivenSchema(_unwrapped(read_data(path)), path)
    raise UsageError(f"{path} holds a grammar, not a schema", "use `edgegram generate --grammar`")


def _unwrapped(schema: Any) -> Any:
    """The schema inside any layers of OpenAI's `response_format`."""
    match schema:
        case {"response_format": dict(inner)} if "properties" not in schema:
            return _unwrapped(inner)
        case {"type": "json_schema", "json_schema": dict(inner)}:
            return inner.get("schema", inner)
        case {"type": "json_schema" | "json_object", "schema": dict(inner)}:
            return inner
        case {"schema": dict(inner)} if schema.keys() <= {
            "name",
            "description",
            "strict",
            "schema",
        }:
            return inner
        case {"type": "json_object"}:
            return {"type": "object"}
    return schema


def _refuse_mistyped_name(argument: str) -> None:
    """Nearly any word is a valid shorthand, so a slip would quietly ask for the wrong thing."""
    if _FILE_NAME.fullmatch(argument) or (os.path.isdir(argument) and not argument.isalnum()):
        error = missing_file(argument)
        hint = error.hint or did_you_mean(Path(argument).stem, schema_names(), _TYPO_CUTOFF)
        raise UsageError(error.message, hint)
    if not re.fullmatch(r"[\w-]+", argument):
        return
    files = [argument + end for end in _SCHEMA_SUFFIXES if os.path.isfile(argument + end)]
    hint = f"did you mean {files[0]!r}?" if files else None
    hint = hint or did_you_mean(argument, schema_names(), _TYPO_CUTOFF)
    if argument in grammar_names():
        hint = f"did you mean --grammar {argument}?"
    if hint:
        raise UsageError(
            f"no schema is named {argument!r}",
            f"{hint} For one field of that name, write '{argument} str'",
        )


def load_grammar_named(argument: str) -> Grammar:
    path = Path(argument) if _is_file(argument) else bundled_grammar(argument.lower())
    if path and path.suffix.lower() in _SCHEMA_SUFFIXES:
        raise UsageError(f"{path} is not a GBNF file", f"for a JSON Schema, pass --schema {path}")
    if path:
        return _compiled(path) or Grammar.from_gbnf(read_text(path), name=str(path))
    if "::=" in argument:
        return Grammar.from_gbnf(from_system(argument), name="--grammar")
    if argument in schema_names():
        raise UsageError(f"{argument!r} is a schema", f"pass --schema {argument}")
    close = did_you_mean(Path(argument).stem, grammar_names())
    if _FILE_NAME.fullmatch(argument):
        error = missing_file(argument)
        raise UsageError(error.message, error.hint or close)
    raise UsageError(
        f"no grammar or file is named {argument!r}",
        close or f"the bundled grammars are {', '.join(grammar_names())}",
    )


def _is_file(argument: str) -> bool:
    """Pipes count too, for `-s <(command)`."""
    return os.path.exists(argument) and not os.path.isdir(argument)


def _compiled(path: Path) -> Grammar | None:
    from edgegram.mask.compiled_file import is_compiled_file, load_grammar

    return load_grammar(path) if path.is_file() and is_compiled_file(path) else None
