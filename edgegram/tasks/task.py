"""What extraction and tool calls share: a model that loads late, and a stream of records."""

from __future__ import annotations

import logging
import os
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Iterator
from datetime import date
from itertools import chain
from typing import TYPE_CHECKING, Any, TypeVar

from edgegram.errors import RecordError, UsageError
from edgegram.grounding.values import Path, pointer, spell
from edgegram.runtime.options import Sampling, Settings
from edgegram.runtime.requests import Finish, Job
from edgegram.system.forks import ProcessLock
from edgegram.tasks.generate import open_engine
from edgegram.tasks.result import Result
from edgegram.tasks.sameness import SamenessWatch
from edgegram.text.calendar import calendar_of

if TYPE_CHECKING:
    from edgegram.grammar.grammar import Grammar
    from edgegram.runtime.engine import Engine
    from edgegram.runtime.stats import Stats
    from edgegram.tasks.reader import Reader, Reading

Self = TypeVar("Self", bound="Task")

_MOST_NOTICES = 100

_loading = ProcessLock()
_log = logging.getLogger("edgegram")


class Task(ABC):
    """Any thread may use one. It pickles without its model, and loads that on first use."""

    _has_more_ready = False
    """Whether `map` can give its next result without waiting."""

    def __init__(
        self,
        model: str | os.PathLike[str] | Engine | None,
        min_confidence: float,
        sampling: Sampling | None,
        settings: Settings | None,
        today: date | str | None,
        date_order: str | None,
    ) -> None:
        if not (isinstance(min_confidence, int | float) and 0 <= min_confidence <= 1):
            raise UsageError(f"min_confidence must be from 0 to 1, not {min_confidence!r}")
        self._model, self._settings = model, settings
        self._min_confidence, self._sampling = min_confidence, sampling or Sampling()
        self._calendar = calendar_of(today, date_order)
        self._said: set[str] = set()
        self._engine: Engine | None = None
        self._loaded: tuple[Engine, list[int]] | None = None

    def map(self, records: Iterable[str | None]) -> Iterator[Result]:
        """A result for each record, in order, as soon as it is ready. Records decode together.

        A record that fails gives a result with `error` set. None gives an empty result.
        `records` is read in another thread, a little ahead, so it may block.
        """
        if isinstance(records, str):
            raise UsageError("map takes many records, not one string")
        remaining = iter(records)
        for first in remaining:
            if first is None:
                yield Result()
                continue
            watch = SamenessWatch(self._may_vary)
            for result in self._results(chain([first], remaining)):
                self._say([*result._notices, *watch.add(result.value)])
                yield result
            self._say(watch.end())
            return

    def load(self) -> None:
        """Load the model now, rather than with the first record."""
        self._load()

    def close(self) -> None:
        """Free the model. It loads again if there is more work."""
        with _loading:
            engine, self._engine, self._loaded = self._engine, None, None
        if engine and engine is not self._model:
            engine.close()

    @property
    def stats(self) -> Stats | None:
        """Where the time and the tokens went, once a model is loaded."""
        return self._engine.stats if self._engine else None

    @property
    def routes(self) -> dict[str, int]:
        """With a learned job: the records that it answered, and why others went to the model."""
        return {}

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        model = getattr(self._model, "path", self._model)
        return {**vars(self), "_engine": None, "_loaded": None, "_model": model}

    # The server's way in: it owns the engine, and submits jobs itself.

    def bind(self, engine: Engine) -> None:
        self._model, self._engine, self._loaded = engine, None, None

    @property
    def grammars(self) -> list[Grammar]:
        return [reader.grammar for reader in self._all_readers()]

    @property
    def prefix(self) -> list[int]:
        return self._load()[1]

    def job(self, text: str, sampling: Sampling | None = None) -> Job[Result]:
        return self._job(self._load()[0], text, sampling or self._sampling)

    def _results(self, records: Iterable[str | None]) -> Iterator[Result]:
        engine = self._load()[0]
        return self._run(self._job(engine, text, self._sampling) for text in records)

    def _run(self, jobs: Iterable[Job[Result]]) -> Generator[Result, None, None]:
        engine, prefix = self._load()
        for result in engine.run(jobs, prefix):
            yield Result(error=result) if isinstance(result, RecordError) else result

    def _one(self, text: str) -> Result:
        ticket = self._load()[0].submit(self.job(text), self.prefix)
        try:
            result = ticket.result()
        finally:
            ticket.cancel()
        self._say(result._notices)
        return result

    def _say(self, notices: Iterable[str]) -> None:
        """Each once."""
        for notice in sorted(set(notices) - self._said) if notices else ():
            if len(self._said) < _MOST_NOTICES:
                self._said.add(notice)
                _log.warning("%s", notice)

    def _may_vary(self, path: Path) -> bool:
        """Whether it would be odd for this field to be the same in every result."""
        return True

    def _load(self) -> tuple[Engine, list[int]]:
        if loaded := self._loaded:
            return loaded  # Another task may hold the lock while it waits for the model.
        with _loading:
            if self._loaded is None:
                engine = self._open()
                for reader in self._all_readers():
                    reader.most_tokens = self._sampling.max_tokens
                    reader.prepare(engine)
                prefix = self._prepare(engine)
                self._loaded = engine, prefix
            return self._loaded

    def _open(self) -> Engine:
        with _loading:
            if self._engine is None:
                from edgegram.models import for_extraction

                self._engine = open_engine(self._model or for_extraction(), self._settings)
            return self._engine

    def _job(self, engine: Engine, text: str | None, sampling: Sampling) -> Job[Result]:
        if text is None:
            return Result()
        if not isinstance(text, str):
            raise RecordError(f"a record is a str, not {type(text).__name__}")
        return (yield from self._answer(engine, text, sampling))

    @abstractmethod
    def _all_readers(self) -> Iterable[Reader]: ...

    @abstractmethod
    def _prepare(self, engine: Engine) -> list[int]:
        """Raise UsageError if no record can succeed. Returns the tokens that all prompts share."""

    @abstractmethod
    def _answer(self, engine: Engine, text: str, sampling: Sampling) -> Job[Result]: ...


def result_of(reading: Reading, engine: Engine, prompt_tokens: int) -> Result:
    fields = {pointer(path): evidence for path, evidence in reading.evidence.items()}
    written = len(engine.tokenizer.continuation(spell(reading.value).encode(errors="replace")))
    finish: Finish = "budget" if reading.is_cut else "stop"
    usage, notices = (prompt_tokens, written), frozenset(reading.notices)
    return Result(reading.value, fields, finish, usage=usage, _notices=notices)
