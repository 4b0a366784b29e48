"""A job: records from a source, through a task, to a file that can be resumed."""

from __future__ import annotations

import hashlib
import json
import logging
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from dataclasses import asdict, dataclass, is_dataclass
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from edgegram import models
from edgegram.errors import ModelError, RecordError, UsageError
from edgegram.models.header import model_digest
from edgegram.records.formats import format_named
from edgegram.records.joining import Join
from edgegram.records.journal import Journal, earlier_job
from edgegram.records.output import Output
from edgegram.records.record import Record
from edgegram.records.shape import Shape
from edgegram.records.sink import Sink
from edgegram.records.source import Source

if TYPE_CHECKING:
    from edgegram.tasks.result import Result

log = logging.getLogger("edgegram")

CUT_SHORT = RecordError(
    "the output was cut short to fit the token budget",
    "raise --max-tokens or --ctx, or pass --allow-cut",
)


class Task(Protocol):
    _has_more_ready: bool

    def map(self, records: Iterable[str | None]) -> Iterator[Result]: ...


@dataclass(frozen=True)
class Work:
    task: Task
    keywords: dict[str, Any]  # what the task was made with, but for the schema
    schema: Any  # all else that decides a result
    shape: Shape  # of one written value
    files: Sequence[str]  # read for the above, so never to be overwritten
    many: bool = False
    needs_model: bool = True  # for every record


@dataclass(frozen=True)
class Writing:
    """With no `file`, results go to standard output."""

    file: str | None = None
    format: str = "jsonl"
    details: bool = False
    keep: bool = False
    resume: bool = False
    fail_fast: bool = False
    allow_cut: bool = False
    may_colour: bool = False


class Step(NamedTuple):
    record: Record
    result: Result
    error: RecordError | None
    position: int
    """About how many bytes of the input are done."""


class Job(ExitStack):
    """Whatever can be refused is refused in the constructor, before a model is loaded."""

    def __init__(self, work: Work, source: Source, writing: Writing) -> None:
        super().__init__()
        self._work, self._source, self._writing = work, source, writing
        if writing.resume and not (writing.file and source.is_rereadable):
            raise UsageError("--resume needs -o FILE, and input from files rather than a pipe")
        shape = work.shape
        if writing.details:
            shape = Shape({"value": work.shape, "fields": Shape(), "finish": Shape()})
        self._join = Join(shape) if writing.keep else None
        self._records = self._surveyed_records()
        with ExitStack() as opened:
            self.sink = Sink(writing.file, [*source.paths, *work.files, *_model_file(work)])
            opened.callback(self.sink.close)
            columns, on_terminal = (
                self._join.shape() if self._join else shape,
                self.sink.is_terminal,
            )
            style = format_named(writing.format, columns, on_terminal, writing.may_colour)
            if journal := self._open_journal():
                opened.callback(journal.close)
            self.push(opened.pop_all())
        self._output = Output(self.sink, style, journal)
        self.skipped, self.failures = (journal.records, journal.failures) if journal else (0, 0)
        if self.skipped:
            log.warning(
                "resuming after %d record(s), of which %d failed", self.skipped, self.failures
            )
        deque(islice(self._records, self.skipped), maxlen=0)

    def steps(
        self, guard: Callable[[], AbstractContextManager[Any]] = nullcontext
    ) -> Generator[Step, None, None]:
        """Run it. Each step comes just before its rows are written, inside `guard`."""
        with closing(self._results()) as results:
            for record, position, result in results:
                rows, error = self._outcome(record, result)
                self.failures += bool(error)
                yield Step(record, result, error, position)
                if rows is not None:
                    self._output.add(rows, failed=bool(error))
                if error or not self._work.task._has_more_ready:
                    with guard():
                        self._output.flush()
                if error and self._writing.fail_fast:
                    break
        self._output.finish()

    def _surveyed_records(self) -> Iterator[Record]:
        surveyed = self._source.survey(self._writing.keep)
        if self._join:
            self._join.expect(surveyed)
        else:
            deque(surveyed, maxlen=0)
        records = iter(self._source)
        # A pipe shows its header, and the names in its rows, only with its first record.
        first = list(islice(records, 1))
        if self._join:
            self._join.expect(first)
        self.is_empty = not first
        return chain(first, records)

    def _results(self) -> Generator[tuple[Record, int, Result], None, None]:
        waiting: deque[tuple[Record, int]] = deque()

        def texts() -> Iterator[str | None]:
            for record in self._records:
                waiting.append((record, self._source.bytes_done))
                yield None if record.error or record.is_blank else record.text

        for result in self._work.task.map(texts()):
            yield *waiting.popleft(), result

    def _outcome(
        self, record: Record, result: Result
    ) -> tuple[list[Any] | None, RecordError | None]:
        try:
            rows = self._rows(record, result)
        except RecordError as error:
            # A table has room for the row without its result. JSON Lines has only null.
            is_table = self._join and self._writing.format != "jsonl"
            return None if self._writing.fail_fast else [record.source if is_table else None], error
        is_cut = result.finish == "budget" and not self._writing.allow_cut
        return rows, CUT_SHORT if is_cut else None

    def _rows(self, record: Record, result: Result) -> list[Any]:
        if error := record.error or result.error:
            raise error
        if record.is_blank:
            return [self._join.joined(record, None) if self._join and record.row else None]
        if doubtful := [pointer for pointer, field in result.fields.items() if field.doubtful]:
            log.warning("%s: under --min-confidence: %s", record.where, ", ".join(doubtful))
        things = result.split() if self._work.many else [result]
        values = [thing.details() if self._writing.details else thing.value for thing in things]
        if self._join:
            return [self._join.joined(record, value) for value in values]
        return values

    def _open_journal(self) -> Journal | None:
        """Every job from files to a file keeps one, as nobody plans to be interrupted."""
        sink, work, source, options = self.sink, self._work, self._source, self._writing
        if not (sink.path and sink.is_own_file and source.is_rereadable):
            if options.resume:
                raise UsageError(f"--resume needs a regular file, which {sink.name} is not")
            return None
        if not options.resume and not os.access(os.path.dirname(sink.path) or ".", os.W_OK):
            return None
        # Threads, batch size and what stderr shows may change between the runs.
        asked = {
            key: value for key, value in work.keywords.items() if key not in ("model", "settings")
        }
        written = [options.format, options.details, options.keep and source.paths, work.many]
        model = models.for_extraction(work.keywords["model"])
        journal = Journal(
            sink.path,
            {
                "input": source.digest(),
                "schema": _digest(work.schema),
                "model": ""
                if self.is_empty or not work.needs_model
                else model_digest(models.resolve(model)),
                "options": _digest([asked, written, source.reading]),
            },
        )
        if options.resume:
            journal.recover()
        return journal


def first_model(output: str) -> str | None:
    """The named model with which the job that wrote this file began, if it is here."""
    digest = earlier_job(output).get("model")
    pulled = (entry for entry in models.known_models() if digest and entry.is_pulled)
    return next((entry.name for entry in pulled if model_digest(entry.path) == digest), None)


def _model_file(work: Work) -> list[str]:
    try:
        return [str(models.locate(models.for_extraction(work.keywords["model"])))]
    except ModelError:  # which matters only once a record needs the model
        return []


def _digest(value: Any) -> str:
    def plain(item: Any) -> Any:
        return asdict(item) if is_dataclass(item) and not isinstance(item, type) else str(item)

    return hashlib.sha256(json.dumps(value, default=plain).encode()).hexdigest()
