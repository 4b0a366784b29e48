"""Gives each question its answer. Fields compete for spans, and the surer one goes first."""

import math
from collections import defaultdict, deque
from collections.abc import Iterable

from edgegram.grounding.fields import Fields
from edgegram.grounding.question import Candidate, Features, Kind, Question
from edgegram.grounding.values import Path
from edgegram.text.source import Span, overlap

# A wrong value counts twice against F1 and a missing one once, so one this likely is worth giving.
LIKELY_ENOUGH = 1 / 3
# No feature counts for more: a model's extremes differ most from model to model, and say least.
SUREST = 5.0


class Settlement:
    """The answers so far, which later questions take into account."""

    def __init__(self, fields: Fields) -> None:
        self._fields = fields
        self.answered: list[Question] = []

    def answer(self, question: Question) -> None:
        question.answer, question.chance = None, 0.0
        options = self.options(question)
        if not options:
            return
        best, features = self._fields.scorer.choose(question.kind, options)
        question.chance = self._fields.scorer.chance(features)
        if question.kind is Kind.WRITTEN:
            question.chance = math.exp(min(0.0, best.logprob))
        elif _says_there_is_none(features) and not question.is_needed:
            question.chance = 0.0
        if question.is_needed or question.chance >= LIKELY_ENOUGH:
            question.answer, question.is_new = best, not features.get("reused")
            self.answered.append(question)

    def options(self, question: Question) -> list[tuple[Candidate, Features]]:
        """The candidates that are still open, each with all its features."""
        taken = self.taken_by_list(question.path)
        free = [each for each in question.candidates if not _touches(each.span, taken)]
        found = []
        for each in free or question.candidates * question.is_needed:
            features = {"logprob": each.logprob} | question.features | each.features | each.cues
            bounded = {name: max(-SUREST, min(SUREST, float(x))) for name, x in features.items()}
            found.append((each, bounded | self._rivalry(question, each)))
        return found

    def taken_by_list(self, path: Path) -> list[Span]:
        """The spans of an item's fellows. No list takes a span twice."""
        return [
            other.answer.span
            for other in (self.answered if self._fields.at(path).is_item else ())
            if other.path[:-1] == path[:-1] and other.answer and other.answer.is_grounded
            if other.answer.span
        ]

    def _rivalry(self, question: Question, candidate: Candidate) -> Features:
        field, span = self._fields.at(question.path), candidate.span
        found: Features = {}
        for other in self.answered:
            assert other.answer is not None
            if field.is_item and other.path[:-1] == field.path[:-1]:
                found |= {"repeats_value": 1} if other.answer.data == candidate.data else {}
            if not (span and (theirs := other.answer.span) and overlap(span, theirs)):
                continue
            rival = self._fields.at(other.path)
            if rival.column == field.column:
                found["reused"] = 1
            elif not self._fields.may_share(field, rival):
                holds = span[0] <= theirs[0] and theirs[1] <= span[1]
                name = "same_span" if span == theirs else "holds_rival" if holds else "in_rival"
                found[name] = max(found.get(name, 0), other.chance)
        return found


def by_sureness(fields: Fields, questions: Iterable[Question]) -> list[Question]:
    """The order in which to settle them. A list's items keep theirs: each followed the last."""
    ordered = list(questions)
    columns: defaultdict[Path, deque[Question]] = defaultdict(deque)
    for question in ordered:
        Settlement(fields).answer(question)
        columns[fields.at(question.path).column].append(question)
    ordered.sort(key=lambda question: -question.chance)
    return [columns[fields.at(question.path).column].popleft() for question in ordered]


def settle(fields: Fields, questions: Iterable[Question]) -> None:
    settlement = Settlement(fields)
    for question in by_sureness(fields, questions):
        settlement.answer(question)


def _says_there_is_none(features: Features) -> bool:
    """`N/A` and the like stand for null, unless an example has them as a value."""
    return bool(features.get("placeholder")) and features.get("seen_value") != 1


def _touches(span: Span | None, others: list[Span]) -> bool:
    return span is not None and any(overlap(span, other) for other in others)
