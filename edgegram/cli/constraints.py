"""From what follows -s, --grammar, --regex or --choice to a schema or grammar."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from edgegram.cli.options import as_text, option
from edgegram.errors import UsageError
from edgegram.suggest import did_you_mean
from edgegram.textfile import parse_json, read_data, read_text
from edgegram.textstream import from_system, missing_file

if TYPE_CHECKING:
    from edgegram.grammar.grammar import Grammar

_SCHEMA_SUFFIXES = (".json", ".yaml", ".yml")
# One word with a slash or an extension, or any words that end like a schema file.
_FILE_NAME = re.compile(r"[^\s,|]*(/[^\s,|]*|\.\w+)|[^:,|]*(\.(json|ya?ml|gbnf)|/.*\.\w+)", re.I)
_TYPO_CUTOFF = 0.85


def _completions(incomplete: str, names: list[str]) -> list[str]:
    from glob import escape, glob

    return [*names, *sorted(glob(escape(incomplete) + "*"))]


def _complete_schema(incomplete: str) -> list[str]:
    from edgegram.grammar.bundled import schema_names

    return _completions(incomplete, list(schema_names()))


def _complete_grammar(incomplete: str) -> list[str]:
    from edgegram.grammar.bundled import grammar_names

    return _completions(incomplete, list(grammar_names()))


def _schema_option(env: bool) -> Any:
    return option(
        None,
        "--schema",
        "-s",
        env=env,
        metavar="SCHEMA",
        autocompletion=_complete_schema,
        help="A JSON Schema file (JSON, YAML or compiled), inline JSON, a bundled name, "
        "or a shorthand such as 'name!, age int, tags str[]'.",
    )


Schema = Annotated[str, _schema_option(env=True)]
DefaultSchema = Annotated[str | None, _schema_option(env=True)]
OptionalSchema = Annotated[str | None, _schema_option(env=False)]
Lenient = Annotated[
    bool,
    option(None, "--lenient", help="Check keywords that cannot be enforced afterwards instead."),
]


@dataclass(frozen=True)
class ConstraintOptions:
    grammar: Annotated[
        str | None,
        option(
            None,
            "--grammar",
            "-g",
            metavar="GRAMMAR",
            autocompletion=_complete_grammar,
            help="A GBNF or compiled file, inline GBNF, or a bundled name.",
        ),
    ] = None
    schema: OptionalSchema = None
    regex: Annotated[
        str | None,
        option(None, "--regex", metavar="REGEX", callback=as_text, help="Matches the whole text."),
    ] = None
    choice: Annotated[
        str | None,
        option(
            None,
            "--choice",
            metavar="A,B,C",
            callback=as_text,
            help=r"One of these texts. Write \, for a comma inside one.",
        ),
    ] = None
    lenient: Lenient = False

    @property
    def files(self) -> list[str]:
        return [name for name in (self.grammar, self.schema) if name]

    def load(self, narrow: bool) -> "Grammar":
        """`narrow` asks for a schema's generation form; checking takes the wide one."""
        from edgegram.grammar.grammar import Grammar

        if sum(g is not None for g in (self.grammar, self.schema, self.regex, self.choice)) != 1:
            raise UsageError("give exactly one of --grammar, --schema, --regex and --choice")
        if self.regex is not None:
            return Grammar.from_regex(self.regex)
        if self.choice is not None:
            return Grammar.from_choices(_choices(self.choice))
        if self.schema is not None:
            given = load_schema(self.schema)
        elif (grammar := _load_grammar(self.grammar or "")).kind == "schema":
            given = GivenSchema(grammar, Path(self.grammar or ""))
        else:
            return grammar
        return given.grammar(narrow, self.lenient)


@dataclass(frozen=True)
class GivenSchema:
    value: Any  # a JSON Schema, or the Grammar in a compiled file
    path: Path | None = None

    def grammar(self, narrow: bool, lenient: bool) -> "Grammar":
        from edgegram.grammar.grammar import Grammar

        if narrow:  # the form that `extract` runs too, so that one compiled file serves both
            from edgegram.tasks.schemas import generation_grammar

            return generation_grammar(self.value, lenient, self.path)
        if isinstance(self.value, Grammar):
            return Grammar.from_schema(self.value.schema, lenient=bool(self.value.unenforced))
        return Grammar.from_schema(self.value, lenient=lenient, path=self.path)


def load_schema(argument: str) -> GivenSchema:
    from edgegram.grammar.bundled import bundled_schema
    from edgegram.grammar.shorthand import parse_shorthand

    text = from_system(argument).strip()
    if _is_file(argument):
        return _schema_in_file(Path(argument))
    if text.startswith(("{", "[")) or text in ("true", "false"):
        return GivenSchema(_unwrapped(parse_json(text, "--schema")))
    if bundled := bundled_schema(text.lower()):
        return _schema_in_file(bundled)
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
    from edgegram.grammar.bundled import grammar_names, schema_names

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


def _load_grammar(argument: str) -> "Grammar":
    from edgegram.grammar.bundled import bundled_grammar, grammar_names, schema_names
    from edgegram.grammar.grammar import Grammar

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


def _compiled(path: Path) -> "Grammar | None":
    from edgegram.mask.compiled_file import is_compiled_file, load_grammar

    return load_grammar(path) if path.is_file() and is_compiled_file(path) else None


def _choices(text: str) -> list[str]:
    choices = [choice.strip().replace("\\,", ",") for choice in re.split(r"(?<!\\),", text)]
    if not all(choices):
        raise UsageError(f"--choice {text!r} has an empty choice", "write them as yes,no,maybe")
    return choices
