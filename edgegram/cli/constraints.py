"""The options -s, --grammar, --regex and --choice."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from edgegram.cli.options import as_text, option
from edgegram.errors import UsageError

if TYPE_CHECKING:
    from edgegram.grammar.grammar import Grammar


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
        from edgegram.tasks.loading import GivenSchema, load_grammar_named, load_schema

        if sum(g is not None for g in (self.grammar, self.schema, self.regex, self.choice)) != 1:
            raise UsageError("give exactly one of --grammar, --schema, --regex and --choice")
        if self.regex is not None:
            return Grammar.from_regex(self.regex)
        if self.choice is not None:
            return Grammar.from_choices(_choices(self.choice))
        if self.schema is not None:
            given = load_schema(self.schema)
        elif (grammar := load_grammar_named(self.grammar or "")).kind == "schema":
            given = GivenSchema(grammar, Path(self.grammar or ""))
        else:
            return grammar
        return given.grammar(narrow, self.lenient)


def _choices(text: str) -> list[str]:
    choices = [choice.strip().replace("\\,", ",") for choice in re.split(r"(?<!\\),", text)]
    if not all(choices):
        raise UsageError(f"--choice {text!r} has an empty choice", "write them as yes,no,maybe")
    return choices
