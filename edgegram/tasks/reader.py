"""A schema, made ready to be filled from texts."""

from __future__ import annotations

import json
import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from edgegram.errors import RecordError, UsageError
from edgegram.grammar.grammar import Grammar
from edgegram.grounding.fields import Fields, is_form
from edgegram.grounding.naming import Origin
from edgegram.grounding.position import Position
from edgegram.grounding.values import Path, column, is_number, leaves, pointer, spell, value_at
from edgegram.runtime.options import Sampling
from edgegram.runtime.requests import Job
from edgegram.tasks.result import Evidence
from edgegram.tasks.schemas import quietly

if TYPE_CHECKING:
    from edgegram.grounding.session import Session
    from edgegram.mask.compiled import CompiledGrammar
    from edgegram.runtime.engine import Engine
    from edgegram.text.source import Source

# Without max_tokens, a string that loops would take the whole context, and minutes.
_USUAL_SLACK, _SLACK_PER_CHARACTER = 1024, 1
# Tokens can come out a little differently when a text is read again from its start.
_CONTEXT_MARGIN = 4
_SURE = 0.5


class Reading:
    """A value and its evidence, before it is checked and returned."""

    def __init__(self, value: Any, evidence: dict[Path, Evidence], is_cut: bool = False) -> None:
        self.value, self.evidence, self.is_cut = value, evidence, is_cut
        self.lacking: set[Path] = set()
        """Fields that had to be a span, for which the text has none."""


class Reader:
    def __init__(
        self,
        grammar: Grammar,
        ground: bool | None,
        examples: list[dict[str, Any]],
        instruction: str,
        is_call: bool = False,
    ) -> None:
        self.grammar, self.schema = grammar, grammar.schema
        self.fields = Fields(self.schema, ground, examples, instruction)
        self._is_call, self._shortest = is_call, 0
        self._compiled: CompiledGrammar | None = None
        self._full_check: Callable[[Any], str | None] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_wide": self._wide, "_compiled": None, "_full_check": None}

    def shortest(self, engine: Engine) -> int:
        """The tokens of the shortest value."""
        self.compiled_for(engine)
        return self._shortest

    def read(
        self, engine: Engine, prompt: list[int], lead: bytes, source: Source, sampling: Sampling
    ) -> Job[Reading]:
        """The value that the model writes after `prompt` and the text `lead`."""
        from edgegram.grounding.form import Form
        from edgegram.grounding.session import Session, Spot
        from edgegram.grounding.writing import write_value

        session = Session(engine, prompt, source, self.fields, sampling)
        start = Spot((), lead, self.compiled_for(engine).matcher(), self._slack(session, lead))
        # A recurrent model would have to read the whole prompt again for each field.
        if is_form(self.fields) and engine.model.can_roll_back:
            part = yield from Form(session, start, self._is_call).read()
        else:
            part = yield from write_value(session, start)
        # A value may be put together from pieces, so the matcher has the last word on the whole.
        if not start.allows(part.data):
            raise RecordError("the fields that were found do not satisfy the schema together")
        reading = Reading(part.value, {}, part.is_cut)
        for path, leaf in part.leaves.items():
            span = leaf.span and source.span(*leaf.span)
            reading.evidence[path] = Evidence(span, min(1.0, math.exp(leaf.logprob)), leaf.grounded)
            if leaf.is_lacking:
                reading.lacking.add(path)
        return reading

    def settle(self, reading: Reading, min_confidence: float) -> None:
        """Null or flag the doubtful fields, and raise RecordError unless the value is sound."""
        if reading.lacking:
            names = ", ".join(sorted(pointer(path) or "the value" for path in reading.lacking))
            raise RecordError(
                f"no span of the text can fill {names}", "allow null there, or leave the field free"
            )
        guesses = self._guessed_numbers(reading)
        for path, leaf in list(leaves(reading.value)):
            evidence = reading.evidence[path]
            is_doubtful = evidence.confidence < min_confidence
            if leaf is None or not (is_doubtful or path in guesses):
                continue
            nulled = _with_null(reading.value, path)
            if self.mismatch(nulled) is None:
                reading.value = nulled
                reading.evidence[path] = Evidence(None, evidence.confidence)
            else:
                reading.evidence[path] = replace(evidence, doubtful=is_doubtful)
        if self.grammar.unenforced and (problem := self.mismatch(reading.value)):
            raise RecordError(f"the result breaks the schema: {problem}")

    def _guessed_numbers(self, reading: Reading) -> set[Path]:
        """Unsure numbers in nested objects, which the text lacks or gave to another item."""
        guesses, used = set(), set()
        for path, leaf in leaves(reading.value):
            if len(path) > 1 and isinstance(path[-1], str) and is_number(leaf):
                evidence = reading.evidence[path]
                place = column(path), evidence.span
                is_unsupported = evidence.span is None or place in used
                used.add(place)
                is_a_fact = self.fields.at(path).numbers is Origin.FREE
                if is_a_fact and is_unsupported and evidence.confidence < _SURE:
                    guesses.add(path)
        return guesses

    def mismatch(self, value: Any) -> str | None:
        """Why `value` breaks the schema, or None."""
        try:
            text = json.dumps(value, ensure_ascii=False, allow_nan=False)
        except (TypeError, ValueError) as error:
            return f"it is not JSON: {error}"
        if (index := self._wide.first_mismatch(text)) is not None:
            return _describe_mismatch(text, index, value, self.fields)
        is_partial = self._wide.unenforced or self.grammar.unenforced
        return self._checker()(value) if is_partial else None

    def _checker(self) -> Callable[[Any], str | None]:
        from edgegram.grammar.schema.validation import checker

        if self._full_check is None:
            self._full_check = checker(self.schema)
        return self._full_check

    @cached_property
    def _wide(self) -> Grammar:
        """Takes any key order and spacing, and every valid number."""
        with quietly():
            return Grammar.from_schema(self.schema, lenient=True)

    def compiled_for(self, engine: Engine) -> CompiledGrammar:
        if self._compiled is None or self._compiled.vocabulary is not engine.vocab:
            self._compiled = self.grammar.compile(engine.vocab)
            self._shortest = len(self._compiled.matcher().ending())
        return self._compiled

    def _slack(self, session: Session, lead: bytes) -> int:
        engine, length = session.engine, len(session.tokens(lead))
        least, most = self.shortest(engine), session.sampling.max_tokens
        room = engine.context_size - length - _CONTEXT_MARGIN
        if room < least:
            raise too_long(engine, length, least)
        if most is not None and most < least:
            raise RecordError(*too_few_tokens(most, least).args)
        usual = least + _USUAL_SLACK + _SLACK_PER_CHARACTER * len(session.source.text)
        return min(room, most or usual) - least


def generation_grammar(schema: Any, lenient: bool, path: Any = None) -> Grammar:
    """The form of a schema that is generated: keys in order, and spaces as models write them."""
    if isinstance(schema, Grammar):
        if schema.kind != "schema":
            raise UsageError("extraction needs a JSON Schema", "use `generate` with a grammar")
        if schema._options["narrow"] and schema._options["spaced"]:
            return schema
        schema, lenient = schema.schema, lenient or bool(schema.unenforced)
    return Grammar.from_schema(schema, narrow=True, spaced=True, lenient=lenient, path=path)


def too_long(engine: Engine, prompt: int, output: int) -> RecordError:
    return RecordError(
        f"the prompt is too long: it has {prompt} tokens and the shortest output {output}, "
        f"and the context holds {engine.context_size}",
        "shorten the input, the examples or the schema, or raise --ctx",
    )


def too_few_tokens(most: int, least: int) -> UsageError:
    message = f"no valid output fits in {most} tokens: the shortest takes {least}"
    return UsageError(message, "raise --max-tokens")


def _with_null(value: Any, path: Path) -> Any:
    if not path:
        return None
    changed = value.copy()
    changed[path[0]] = _with_null(value[path[0]], path[1:])
    return changed


def _describe_mismatch(text: str, index: int, value: Any, fields: Fields) -> str:
    position = Position((), text[:index].encode(errors="replace"))
    path = position.path
    for depth in range(len(path), -1, -1):
        try:
            inner = value_at(value, path[:depth])
        except LookupError:
            continue
        required = fields.at(path[:depth]).outline.required if isinstance(inner, dict) else []
        if missing := [key for key in required if key not in inner]:
            return f"{pointer((*path[:depth], missing[0]))} is missing"
    shown = spell(text[max(0, index - 24) : index + 16])[1:-1].replace('\\"', '"')
    return f"{pointer(path) or 'the value'} is not allowed, near {shown}"
