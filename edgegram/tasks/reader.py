"""A schema, made ready to be filled from texts."""

from __future__ import annotations

import copy
import math
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from edgegram.errors import RecordError, UsageError
from edgegram.files import exact_json
from edgegram.grammar.grammar import Grammar
from edgegram.grounding.fields import Fields
from edgegram.grounding.question import Question, Refused
from edgegram.grounding.scorer import fitted, logistic
from edgegram.grounding.style import Style
from edgegram.grounding.values import Path, column, leaves, name_words, pointer, value_at
from edgegram.runtime.options import Sampling
from edgegram.runtime.requests import Job
from edgegram.tasks.checking import Check
from edgegram.tasks.result import Evidence

if TYPE_CHECKING:
    from edgegram.grounding.asker import Asker
    from edgegram.mask.compiled import CompiledGrammar
    from edgegram.runtime.engine import Engine
    from edgegram.text.dates import Calendar
    from edgegram.text.source import Source

# Without max_tokens, a string that loops would take the whole context, and minutes.
_USUAL_SLACK, _SLACK_PER_CHARACTER = 1024, 1
# Tokens can come out a little differently when a text is read again from its start.
_CONTEXT_MARGIN = 4
_SURE = 0.5
_MOST_TRIED_ALONE = 16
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
        self._calendar, self._shortest, self._prepared_for = calendar, 0, ""
        self._compiled: CompiledGrammar | None = None
        self.most_tokens: int | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_compiled": None}

    def prepare(self, engine: Engine) -> None:
        """Do all that depends on the model and on no record."""
        from edgegram.grounding.survey import likeness_to_comments

        self.compiled_for(engine)
        if self._prepared_for == engine.model.state_key:
            return  # A job may be using the fields.
        undecided = {} if self.fields.is_call else self.fields.undecided()
        asked = [(" ".join(name_words(path)), text) for path, text in undecided.items()]
        likeness = likeness_to_comments(engine, asked) if asked else []
        self.fields.use(fitted(engine.model.is_tuned), dict(zip(undecided, likeness, strict=True)))
        self._prepared_for = engine.model.state_key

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
        skipped: Collection[str] = (),
        style: Style | None = None,
    ) -> Job[Reading]:
        """The value that the model writes after `prompt` and the text `lead`.

        `blank_prompt`, `request` and `style` are as for an `Asker`, and `skipped` as for `fill`.
        """
        from edgegram.grounding.asker import Asker
        from edgegram.grounding.filler import fill
        from edgegram.grounding.tree import placed, spelt

        about = self._calendar, blank_prompt, request, style
        asker = Asker(engine, prompt, source, self.fields, sampling, *about)
        matcher, budget = self.compiled_for(engine).matcher(), self._budget(asker, lead)
        tree = yield from fill(asker, matcher, lead, budget, skipped)
        reading = Reading(exact_json.loads(spelt(tree) or b""), {}, asker.is_cut)
        asked = dict(placed(tree))
        for path, _ in leaves(reading.value):
            # What was not asked by itself lies in a value that was, or in one that is absent.
            around = (asked.get(path[:depth]) for depth in range(len(path), -1, -1))
            reading.evidence[path] = _evidence(next(filter(None, around), None), source)
        for path, question in asked.items():
            if question.is_lacking:
                reading.lacking[path] = RecordError(
                    f"no span of the text can fill {pointer(path) or 'the value'}",
                    "allow null there, or leave the field free",
                )
            if answer := question.answer:
                reading.is_cut |= answer.is_cut
                reading.notices.update(filter(None, [answer.notice]))
                if answer.refused:
                    self._settle_refused(reading, path, answer.refused)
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
        doubtful = defaultdict(list)
        for path, leaf in leaves(reading.value):
            if leaf is not None and reading.evidence[path].confidence < min_confidence:
                doubtful[column(path)].append(path)
        for paths in doubtful.values():
            # Each try checks the whole value, so the items of a long list are tried as one.
            for tried in [[x] for x in paths] if len(paths) <= _MOST_TRIED_ALONE else [paths]:
                self._null_or_flag(reading, tried)
        self.check.enforce(reading.value)

    def _null_or_flag(self, reading: Reading, paths: list[Path]) -> None:
        holder = [copy.deepcopy(reading.value)]
        for path in paths:
            value_at(holder, (0, *path)[:-1])[(0, *path)[-1]] = None
        is_valid = self.check.mismatch(holder[0]) is None
        reading.value = holder[0] if is_valid else reading.value
        for path in paths:
            evidence = reading.evidence[path]
            nulled, flagged = Evidence(None, evidence.confidence), replace(evidence, doubtful=True)
            reading.evidence[path] = nulled if is_valid else flagged

    def compiled_for(self, engine: Engine) -> CompiledGrammar:
        from edgegram.runtime.writer import shortest_within

        if self._compiled is None or self._compiled.vocabulary is not engine.vocab:
            compiled = self.grammar.compile(engine.vocab)
            most = min(self.most_tokens or engine.context_size, engine.context_size)
            self._shortest, self._compiled = shortest_within(compiled.matcher(), most), compiled
            self.check.load()
        return self._compiled

    def _budget(self, asker: Asker, lead: bytes) -> int:
        engine, length = asker.engine, len(asker.tokens(lead))
        least, most = self.shortest(engine), asker.sampling.max_tokens
        room = engine.context_size - length - _CONTEXT_MARGIN
        if room < least:
            raise too_long(engine, length, least)
        if most is not None and most < least:
            raise RecordError(*too_few_tokens(most, least).args)
        usual = least + _USUAL_SLACK + _SLACK_PER_CHARACTER * len(asker.source.text)
        return min(room, most or usual)


def _evidence(question: Question | None, source: Source) -> Evidence:
    """A null is as sure as the best value in its place was not."""
    if question is None:
        return Evidence(None, _SURE)
    if (answer := question.answer) is None:
        unasked = logistic(-question.features.get("absent", math.inf))
        return Evidence(None, 1 - (question.chance if question.candidates else unasked))
    span = answer.span and source.span(*answer.span)
    return Evidence(span, question.chance * answer.most_chance, answer.is_grounded)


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
