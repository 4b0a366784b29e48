"""Answers records with what was learned, and says which of them the model must see."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from edgegram import models
from edgegram.errors import ModelError
from edgegram.grounding.values import pointer
from edgegram.learning.columns import Text
from edgegram.learning.file import Learned
from edgegram.learning.learner import Guess
from edgegram.learning.words import Words
from edgegram.models.header import model_digest
from edgegram.tasks.reader import Reader, Reading
from edgegram.tasks.result import Evidence, Result
from edgegram.text.dates import Calendar
from edgegram.text.source import Source

if TYPE_CHECKING:
    from edgegram.runtime.engine import Engine

MOST_CHARACTERS = 100_000
_CODES = re.compile("[\x1b\ud800-\udfff]")
_pointer = lru_cache(maxsize=4096)(pointer)


class LearnedJob:
    def __init__(
        self, learned: Learned, ask_below: float, reader: Reader, calendar: Calendar
    ) -> None:
        self.learned, self._ask_below = learned, ask_below
        self._reader, self._calendar = reader, calendar
        self._engine: Engine | None = None
        self.tally: Counter[str] = Counter()
        self.wants_evidence = True
        """It is much of what a line of a log costs, so the command asks only if it shows it."""

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "_engine": None}

    def load(self, open_engine: Callable[[], Engine]) -> None:
        """Raises ModelError if the states that were learned are another model's."""
        self._reader.check.load()
        if (wanted := self.learned._reader) and self._engine is None:
            engine = open_engine()
            if model_digest(engine.path) != wanted.digest:
                raise ModelError(
                    f"the job was learned on {wanted.name}, and {engine.path} has other weights",
                    "use that model in the same quantization, or run `edgegram learn` again",
                )
            self._engine = engine

    def close(self) -> None:
        self._engine = None

    def answers(
        self, records: Sequence[str], min_confidence: float
    ) -> list[Result | Reading | None]:
        """A result, or the part of one that was learned, or None where the model must answer."""
        cleaned = [without_codes(x if len(x) <= MOST_CHARACTERS else "") for x in records]
        words, states = Words([text for text, _ in cleaned]), None
        if self._engine and self.learned._reader:
            reader = self._engine.state_reader(self.learned._reader.layers)
            states = np.concatenate(reader.read([*map(words.for_model, range(len(records)))]))
        texts = [Text(text, self._calendar) for text in words.texts]
        guesses = self.learned._learner.guesses(texts, words, states)
        answers: list[Result | Reading | None] = []
        for record, (_, source), guess in zip(records, cleaned, guesses, strict=True):
            cause = "unfamiliar" if len(record) > MOST_CHARACTERS else self._cause_to_ask(guess)
            self.tally[cause or "learned"] += 1
            answers.append(None if cause else self._answer(guess, source, min_confidence))
        return answers

    def _cause_to_ask(self, guess: Guess) -> str | None:
        if self._ask_below and guess.strangeness > self.learned._strangest:
            return "unfamiliar"
        if guess.confidence < self._ask_below:
            return "unsure"
        # A part of a value can be checked only once the model has written the rest.
        is_broken = not self.learned.unlearned and self._reader.check.mismatch(guess.value)
        return "invalid" if is_broken else None

    def _answer(self, guess: Guess, source: Source | None, least: float) -> Result | Reading:
        if not (self.wants_evidence or least or self.learned.unlearned):
            return Result(guess.value)
        evidence = {
            path: Evidence(source.span(*span) if source and span else span, chance, bool(span))
            for path, (_, span, chance) in guess.evidence.items()
        }
        value = guess.value
        if self.learned.unlearned:
            return Reading(value, evidence)
        if least:
            self._reader.settle(reading := Reading(value, evidence), least)
            value = reading.value
        return Result(value, {_pointer(path): each for path, each in evidence.items()})


def without_codes(record: str) -> tuple[str, Source | None]:
    """The record without a terminal's colours, and what maps its spans back, if it had any."""
    if (record.isascii() and "\x1b" not in record) or not _CODES.search(record):
        return record, None
    return (source := Source(record)).lines, source


def identity_of(path: Path) -> tuple[str, str]:
    """A name by which a model can be found again, and a digest of its weights."""
    names = (entry.name for entry in models.known_models() if entry.path == path)
    return next(names, str(path.absolute())), model_digest(path)
