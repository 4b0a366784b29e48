"""Compiled grammars on disk: the store that fills itself, and the files that users keep.

A file is an image (see `images`) of a warmed arena. Its description holds the grammar's source and
options, so a release or a vocabulary for which the image is no use rebuilds from those.
"""

from __future__ import annotations

import json
import logging
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import IO, TYPE_CHECKING

from edgegram.errors import GrammarError, UsageError
from edgegram.grammar.grammar import Grammar
from edgegram.mask.images import MAGIC, Image, engine_version, write_image
from edgegram.system import store

if TYPE_CHECKING:
    from edgegram.mask.arena import Arena
    from edgegram.mask.compiled import CompiledGrammar
    from edgegram.mask.vocabulary import Vocabulary

FORMAT = 1

# An ordinary run spends about one pass of a small model on masks that it may need.
_ORDINARY_SECONDS = 0.03
_THOROUGH_SECONDS = 20.0
_RULES_REPORTED = 5

_log = logging.getLogger("edgegram")


@dataclass(frozen=True)
class Report:
    states: int
    complete: bool
    """Whether that is every state outside hex escapes. Others are worked out on demand."""
    size: int
    seconds: float
    costliest: list[tuple[str, float]]


def is_compiled_file(path: Path) -> bool:
    try:
        if not path.is_file():  # Peeking would eat the start of a pipe.
            return False
        with path.open("rb") as file:
            return file.read(len(MAGIC)) == MAGIC
    except OSError:
        return False


def load_grammar(path: Path) -> Grammar:
    image = Image.open(path)
    if image is None:
        raise GrammarError(f"{path}: not a compiled grammar, or a damaged one", "compile it again")
    if image.description.get("format") != FORMAT:
        raise GrammarError(f"{path}: compiled by a newer edgegram", "upgrade, or compile it again")
    try:
        return Grammar._from_recipe(image.description["grammar"], path)
    except (KeyError, TypeError, json.JSONDecodeError):
        raise GrammarError(f"{path}: its grammar is damaged", "compile it again") from None


def compile_grammar(grammar: Grammar, vocabulary: Vocabulary, cache: bool) -> CompiledGrammar:
    from edgegram.mask.compiled import CompiledGrammar
    from edgegram.mask.lowering import lower
    from edgegram.mask.warming import warm

    stored = _stored_path(grammar, vocabulary) if cache else None
    for path in filter(None, (grammar._compiled_file, stored)):
        image = Image.open(path)
        if image and image.description.get("grammar") == grammar._recipe():
            compiled = CompiledGrammar._from_image(image, vocabulary)
            if compiled is not None:
                if path == stored:
                    store.touch(path)
                return compiled
        if path != stored:
            _log.debug("%s is for another vocabulary or release: using its source", path)

    compiled = CompiledGrammar._from_program(lower(grammar.rules, vocabulary).words, vocabulary)
    if stored is not None:
        warmed = warm(compiled._arena, _ORDINARY_SECONDS)
        store.publish(stored, partial(_write, grammar, compiled._arena, warmed.complete))
    return compiled


def precompile(grammar: Grammar, vocabulary: Vocabulary, output: Path | None = None) -> Report:
    """Work out masks ahead of time, into the store and into `output`."""
    from edgegram.mask.arena import load_kernels
    from edgegram.mask.compiled import CompiledGrammar
    from edgegram.mask.lowering import lower
    from edgegram.mask.warming import warm

    load_kernels()
    started = perf_counter()
    program = lower(grammar.rules, vocabulary)
    arena = CompiledGrammar._from_program(program.words, vocabulary)._arena
    warmed = warm(arena, _THOROUGH_SECONDS)
    seconds = perf_counter() - started

    write = partial(_write, grammar, arena, warmed.complete)
    if output is not None:
        try:
            store.write_atomically(output, write)
        except OSError as error:
            raise UsageError(f"cannot write {output}: {error.strerror}") from None
    if not store.publish(_stored_path(grammar, vocabulary), write) and output is None:
        raise UsageError("the cache cannot take the compiled grammar", "keep it in a file with -o")

    costs: dict[str, float] = {}
    for node, cost in warmed.seconds_by_node.items():
        costs[program.rule_of(node)] = costs.get(program.rule_of(node), 0) + cost
    costliest = sorted(costs.items(), key=lambda entry: -entry[1])[:_RULES_REPORTED]
    size = arena.used.nbytes if output is None else output.stat().st_size
    return Report(warmed.states, warmed.complete, size, seconds, costliest)


def _stored_path(grammar: Grammar, vocabulary: Vocabulary) -> Path:
    key = json.dumps([FORMAT, engine_version(), vocabulary.digest, grammar._recipe()])
    return store.cache_path("grammars", key)


def _write(grammar: Grammar, arena: Arena, is_complete: bool, file: IO[bytes]) -> None:
    description = {"format": FORMAT, "grammar": grammar._recipe(), "complete": is_complete}
    write_image(file, description | {"vocabulary": arena.vocabulary.digest}, arena.used)
