"""One immutable grammar, whatever it was written in."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from edgegram.errors import GrammarError, UsageError
from edgegram.files import exact_json
from edgegram.grammar.ir import ROOT, Rules
from edgegram.grammar.productive import matches_something

if TYPE_CHECKING:
    from edgegram.mask.compiled import CompiledGrammar
    from edgegram.mask.vocabulary import Vocabulary

_MOST_TEXT_BYTES = 1 << 30


@dataclass(frozen=True, eq=False)
class Grammar:
    """A set of texts. Make one with a `from_` method: each raises `GrammarError` on bad input."""

    kind: Literal["gbnf", "regex", "schema"]
    source: str
    """The GBNF, the regex, or the schema as JSON."""
    rules: Rules = field(repr=False)
    unenforced: tuple[str, ...] = ()
    """What `lenient` left out of a schema, each with its JSON pointer."""
    annotations: tuple[str, ...] = ()
    """The JSON pointers of a schema's unknown keywords and formats."""
    _options: dict[str, bool] = field(default_factory=dict, repr=False)
    _compiled_file: Path | None = field(default=None, repr=False)

    @classmethod
    def from_gbnf(cls, text: str, *, name: str = "<grammar>") -> Grammar:
        """`name` is what error messages call the text."""
        from edgegram.grammar.gbnf import parse_gbnf

        rules = parse_gbnf(_as_str(text, "a grammar"), name)
        if not matches_something(rules):
            raise GrammarError(
                f"{name}: the rule '{ROOT}' matches no text",
                "give each recursive rule an alternative that ends",
            )
        return cls("gbnf", text, rules)

    @classmethod
    def from_regex(cls, pattern: str) -> Grammar:
        """The texts that an ECMA-262 pattern matches whole."""
        from edgegram.grammar.regex import regex_rules

        rules = regex_rules(_as_str(pattern, "a regex"))
        if not matches_something(rules):
            raise GrammarError("the regex matches no text")
        return cls("regex", pattern, rules)

    @classmethod
    def from_choices(cls, options: Iterable[str]) -> Grammar:
        """Exactly one of `options`."""
        if isinstance(options, str):
            raise GrammarError("choices are a list of strings, not one string")
        quoted = [_gbnf_literal(_as_str(option, "a choice")) for option in options]
        if not quoted:
            raise GrammarError("there must be at least one choice")
        return cls.from_gbnf(f"{ROOT} ::= {' | '.join(quoted)}", name="<choices>")

    @classmethod
    def from_schema(
        cls,
        schema: Any,
        *,
        narrow: bool = False,
        spaced: bool = False,
        lenient: bool = False,
        path: str | os.PathLike[str] | None = None,
    ) -> Grammar:
        """The JSON texts that a schema (a dict, a bool, or a class with typed fields) accepts.

        `narrow` gives the form for generation: keys in schema order, bounded numbers, no undeclared
        keys unless the schema asks for them, and no spaces but, if `spaced`, one after `,` and `:`.
        `lenient` leaves out what cannot be enforced, and lists it in `unenforced`.
        `path` is the schema's file, and lets `$ref` reach the files beside it.
        """
        from edgegram.grammar.schema import compile_schema

        done = compile_schema(schema, narrow=narrow, spaced=spaced, lenient=lenient, path=path)
        options = {"narrow": narrow, "spaced": spaced, "lenient": lenient}
        source = exact_json.dumps(done.schema)
        return cls("schema", source, done.rules, done.unenforced, done.annotations, options)

    @property
    def schema(self) -> Any:
        """A copy of the schema, with the files that it refers to inside; None for other kinds."""
        return exact_json.loads(self.source) if self.kind == "schema" else None

    def narrowed(self) -> Grammar:
        """The form for generation: see `from_schema`."""
        if self.kind != "schema" or self._options["narrow"]:
            return self
        options: dict[str, Any] = self._options | {"narrow": True}
        return Grammar.from_schema(self.schema, **options)

    def compile(self, vocabulary: Vocabulary, cache: bool = True) -> CompiledGrammar:
        """Make the grammar ready for a vocabulary. `cache` reads and fills the on-disk store."""
        from edgegram.mask.compiled_file import compile_grammar

        return compile_grammar(self, vocabulary, cache)

    def matches(self, text: str | bytes) -> bool:
        return self.first_mismatch(text) is None

    def first_mismatch(self, text: str | bytes) -> int | None:
        """The index at which `text` stops matching: its length if it only ends too early."""
        data = text.encode("utf-8", "surrogatepass") if isinstance(text, str) else text
        if len(data) >= _MOST_TEXT_BYTES:
            raise UsageError("a text must be smaller than 1 GiB")
        matcher = self._recognizer.matcher()
        taken = matcher._feed(data)
        if taken == len(data) and matcher.is_complete:
            return None
        return len(data[:taken].decode("utf-8", "ignore")) if isinstance(text, str) else taken

    def to_gbnf(self) -> str:
        """GBNF that llama.cpp loads. A schema is exported in its form for generation."""
        from edgegram.grammar.export import to_gbnf

        return to_gbnf(self.narrowed().rules)

    @cached_property
    def _recognizer(self) -> CompiledGrammar:
        from edgegram.mask.vocabulary import no_vocabulary

        return self.compile(no_vocabulary(), cache=False)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_recognizer"}

    def _recipe(self) -> dict[str, Any]:
        """What a compiled file keeps, from which any later release can rebuild the grammar."""
        return {"kind": self.kind, "source": self.source, "options": self._options}

    @classmethod
    def _from_recipe(cls, recipe: dict[str, Any], path: Path) -> Grammar:
        source, options = recipe["source"], recipe["options"]
        makers = {
            "gbnf": lambda: cls.from_gbnf(source, name=str(path)),
            "regex": lambda: cls.from_regex(source),
            "schema": lambda: cls.from_schema(
                exact_json.loads(source),
                narrow=options["narrow"],
                spaced=options["spaced"],
                lenient=options["lenient"],
            ),
        }
        return replace(makers[recipe["kind"]](), _compiled_file=path.absolute())


def _as_str(text: object, what: str) -> str:
    if not isinstance(text, str):
        raise GrammarError(f"{what} is a str, not {type(text).__name__}")
    return text


def _gbnf_literal(text: str) -> str:
    spelt = (
        char if char.isprintable() and char not in '"\\' else f"\\U{ord(char):08X}" for char in text
    )
    return f'"{"".join(spelt)}"'
