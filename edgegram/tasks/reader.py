"""A schema, made ready to be filled from texts."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from edgegram.errors import RecordError, UsageError
from edgegram.grammar import exact_json
from edgegram.grammar.grammar import Grammar
from edgegram.grounding.fields import Fields, is_form
from edgegram.grounding.naming import Origin
from edgegram.grounding.values import Path, column, is_number, leaves, pointer
from edgegram.runtime.options import Sampling
from edgegram.runtime.requests import Job
from edgegram.tasks.checking import Check
from edgegram.tasks.result import Evidence

if TYPE_CHECKING:
    from edgegram.grounding.session import Refused, Session
    from edgegram.mask.compiled import CompiledGrammar
    from edgegram.runtime.engine import Engine
    from edgegram.text.dates import Calendar
    from edgegram.text.source import Source

# Without max_tokens, a string that loops would take the whole context, and minutes.
_USUAL_SLACK, _SLACK_PER_CHARACTER = 1024, 1
# Tokens can come out a little differently when a text is read again from its start.
_CONTEXT_MARGIN = 4
_SURE = 0.5
_LEFT_OUT = object()


class OutOfRange(RecordError):
    """The text states a value that the schema does not allow."""


class Reading:
    """A value and its evidence, before it is checked and returned."""

    def __init__(self, value: Any, evidence: dict[Path, Evidence], is_cut: bool = False) -> None:
        self.value, self.evidence, self.is_cut = value, evidence, is_cut
        self.lacking: dict[Path, RecordError] = {}
        """The fields that hold only a stand-in, each with the reason."""
        self.notices: set[str] = set()


class Reader:
    def __init__(
        self,
        grammar: Grammar,
        check: Check,
        ground: bool | None,
        examples: list[dict[str, Any]],
        instruction: str,
        calendar: Calendar,
        is_call: bool = False,
    ) -> None:
        self.grammar, self.schema, self.check = grammar, grammar.schema, check
        self.fields = Fields(self.schema, ground, examples, instruction, is_call)
        self._calendar, self._shortest = calendar, 0
        self._compiled: CompiledGrammar | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_compiled": None}

    def shortest(self, engine: Engine) -> int:
        """The tokens of the shortest value."""
        self.compiled_for(engine)
        return self._shortest

    def read(
        self,
        engine: Engine,
        prompt: list[int],
        lead: bytes,
        source: Source,
        sampling: Sampling,
        blank_prompt: list[int] | None = None,
        request: str | None = None,
    ) -> Job[Reading]:
        """The value that the model writes after `prompt` and the text `lead`.

        `blank_prompt` and `request` are as for a `Session`.
        """
        from edgegram.grounding.classes import classify
        from edgegram.grounding.form import Form
        from edgegram.grounding.session import Session, Spot
        from edgegram.grounding.writing import write_value

        session = Session(
            engine, prompt, source, self.fields, sampling, self._calendar, blank_prompt, request
        )
        matcher = self.compiled_for(engine).matcher()
        start = Spot((), lead, matcher, self._slack(session, lead))
        yield from classify(session)
        # A recurrent model would have to read the whole prompt again for each field.
        if is_form(self.fields) and engine.model.can_roll_back and matcher.allowed_length(b"{"):
            part = yield from Form(session, start).read()
        else:
            part = yield from write_value(session, start)
        # A value may be put together from pieces, so the matcher has the last word on the whole.
        if not start.allows(part.data):
            raise RecordError("the fields that were found do not satisfy the schema together")
        reading = Reading(part.value, {}, part.is_cut)
        reading.notices = session.notices
        for path, leaf in part.leaves.items():
            span, confidence = leaf.span and source.span(*leaf.span), math.exp(min(0, leaf.logprob))
            reading.evidence[path] = Evidence(span, confidence, leaf.grounded or leaf.is_read)
            if leaf.is_lacking:
                reading.lacking[path] = RecordError(
                    f"no span of the text can fill {pointer(path) or 'the value'}",
                    "allow null there, or leave the field free",
                )
            if leaf.refused:
                self._settle_refused(reading, path, leaf.refused)
        return reading

    def _settle_refused(self, reading: Reading, path: Path, refused: Refused) -> None:
        """A stated value is never bent. It stands if only its digits were too many to generate."""
        if refused.number is not None:
            stated = _replaced(reading.value, path, exact_json.loads(f"{refused.number:f}"))
            if self.check.mismatch(stated) is None:
                reading.value = stated
                reading.evidence[path] = replace(reading.evidence[path], grounded=True)
                return
        for absence in (None, _LEFT_OUT) if path and isinstance(path[-1], str) else (None,):
            if self.check.mismatch(without := _replaced(reading.value, path, absence)) is None:
                reading.value, reading.evidence[path] = without, Evidence(None, _SURE)
                if absence is _LEFT_OUT:
                    del reading.evidence[path]
                reading.notices.add(
                    f"a record gives a value for {pointer(column(path)) or 'the field'} that the "
                    "schema does not allow, so it has none there"
                )
                return
        where = pointer(path) or "the value"
        reading.lacking[path] = OutOfRange(
            f"the text gives {refused.text} for {where}, which the schema does not allow",
            "allow that value or null there",
        )

    def settle(self, reading: Reading, min_confidence: float) -> None:
        """Null or flag the doubtful fields, and raise RecordError unless the value is sound."""
        if errors := list(reading.lacking.values()):
            raise type(errors[0])("; ".join(each.message for each in errors), errors[0].hint)
        guesses = self._guessed_numbers(reading)
        for path, leaf in list(leaves(reading.value)):
            evidence = reading.evidence[path]
            is_doubtful = evidence.confidence < min_confidence
            if leaf is None or not (is_doubtful or path in guesses):
                continue
            nulled = _replaced(reading.value, path, None)
            if self.check.mismatch(nulled) is None:
                reading.value = nulled
                reading.evidence[path] = Evidence(None, evidence.confidence)
            else:
                reading.evidence[path] = replace(evidence, doubtful=is_doubtful)
        self.check.enforce(reading.value)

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

    def compiled_for(self, engine: Engine) -> CompiledGrammar:
        if self._compiled is None or self._compiled.vocabulary is not engine.vocab:
            self._compiled = self.grammar.compile(engine.vocab)
            self._shortest = len(self._compiled.matcher().ending())
            self.check.load()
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


def too_long(engine: Engine, prompt: int, output: int) -> RecordError:
    return RecordError(
        f"the prompt is too long: it has {prompt} tokens and the shortest output {output}, "
        f"and the context holds {engine.context_size}",
        "shorten the input, the examples or the schema, or raise --ctx",
    )


def too_few_tokens(most: int, least: int) -> UsageError:
    message = f"no valid output fits in {most} tokens: the shortest takes {least}"
    return UsageError(message, "raise --max-tokens")


def _replaced(value: Any, path: Path, leaf: Any) -> Any:
    if not path:
        return leaf
    changed = value.copy()
    changed[path[0]] = _replaced(value[path[0]], path[1:], leaf)
    if changed[path[0]] is _LEFT_OUT:
        del changed[path[0]]
    return changed
