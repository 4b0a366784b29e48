"""Run records through a task and write the results: the body of `extract` and `call`."""

import logging
import sys
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, nullcontext
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

from edgegram.cli import signals, terminal
from edgegram.cli.highlight import highlighted
from edgegram.cli.inputs import announce_keyboard_input, is_typed
from edgegram.cli.outputs import OutputOptions
from edgegram.cli.progress import Progress
from edgegram.cli.resume import open_journal
from edgegram.cli.work import Work
from edgegram.errors import ModelError, RecordError, UsageError
from edgegram.records.joining import Join
from edgegram.records.output import Output
from edgegram.records.record import Record
from edgegram.records.shape import Shape
from edgegram.records.sink import Sink
from edgegram.records.source import Source

if TYPE_CHECKING:
    from edgegram.runtime.stats import Stats
    from edgegram.tasks.result import Result

log = logging.getLogger("edgegram")

CUT_SHORT = RecordError(
    "the output was cut short to fit the token budget",
    "raise --max-tokens or --ctx, or pass --allow-cut",
)


def print_stats(stats: "Stats | None", routes: dict[str, int] | None = None) -> None:
    if routes:
        (_, learned), *sent = routes.items()
        causes = ", ".join(f"{cause} {count}" for cause, count in sent)
        total = sum(routes.values()) - learned
        terminal.say(None, f"records: learned {learned}, sent to the model {total} ({causes})")
    for line in stats.lines() if stats else ["no model was loaded"]:
        terminal.say(None, line)


def run_job(work: Work, source: Source, options: OutputOptions) -> int:
    """The exit status."""
    with ExitStack() as cleanup:
        failures = _Job(work, source, options, cleanup).run()
    if options.stats:
        print_stats(work.task.stats, work.task.routes)
    return 1 if failures else 0


def _model_file(work: Work) -> list[str]:
    from edgegram.models import for_extraction, locate

    try:
        return [str(locate(for_extraction(work.keywords["model"])))]
    except ModelError:  # which matters only once a record needs the model
        return []


class _Job:
    """Whatever can be refused is refused in the constructor, before a model is loaded."""

    def __init__(
        self, work: Work, source: Source, options: OutputOptions, cleanup: ExitStack
    ) -> None:
        self._work, self._source, self._options = work, source, options
        self._hints_given: set[str] = set()
        options.format_name()
        if options.resume and not (options.file and source.is_rereadable):
            raise UsageError("--resume needs -o FILE, and input from files rather than a pipe")

        self._shape = work.shape
        if options.details:
            self._shape = Shape({"value": work.shape, "fields": Shape(), "finish": Shape()})
        self._join = Join(self._shape) if options.keep else None
        self._records = self._surveyed_records()

        sink = Sink(options.file, [*source.paths, *work.files, *_model_file(work)])
        cleanup.callback(sink.close)
        style = options.format(self._join.shape() if self._join else self._shape, sink.is_terminal)
        self._journal = open_journal(sink, work, source, options, self._is_empty)
        if self._journal:
            cleanup.callback(self._journal.close)
        self._output = Output(sink, style, self._journal)
        self._shares_screen = sink.may_reach_screen

    def run(self) -> int:
        """The number of records that failed."""
        done, failures = (
            (self._journal.records, self._journal.failures) if self._journal else (0, 0)
        )
        if done:
            log.warning("resuming after %d record(s), of which %d failed", done, failures)
        deque(islice(self._records, done), maxlen=0)
        progress = Progress(self._source.size, done, self._source.bytes_done if done else 0)
        if not (self._is_empty or self._source.is_one_record or is_typed(self._source.paths)):
            progress.show()
        hidden = progress.hidden if self._shares_screen and progress.is_shown else nullcontext
        with closing(progress), closing(self._results()) as results:
            for record, position, result in results:
                with hidden():
                    failed = self._write(record, result)
                failures += failed
                if failed and self._options.fail_fast:
                    break
                progress.advance(position)
        self._output.finish()
        return failures

    def _surveyed_records(self) -> Iterator[Record]:
        surveyed = self._source.survey(self._options.keep)
        if self._join:
            self._join.expect(surveyed)
        else:
            deque(surveyed, maxlen=0)
        announce_keyboard_input(self._source.paths)
        records = iter(self._source)
        # A pipe shows its header, and the names in its rows, only with its first record.
        first = list(islice(records, 1))
        if self._join:
            self._join.expect(first)
        self._is_empty = not first
        return chain(first, records)

    def _results(self) -> Generator[tuple[Record, int, "Result"], None, None]:
        waiting: deque[tuple[Record, int]] = deque()

        def texts() -> Iterator[str | None]:
            for record in self._records:
                waiting.append((record, self._source.bytes_done))
                yield None if record.error or record.is_blank else record.text

        for result in self._work.task.map(texts()):
            yield *waiting.popleft(), result

    def _write(self, record: Record, result: "Result") -> bool:
        """Whether the record failed."""
        rows: list[Any]
        try:
            rows, error = self._rows(record, result), None
        except RecordError as cause:
            # A table has room for the row without its result. JSON Lines has only null.
            is_table = self._join and self._options.format_name() != "jsonl"
            rows, error = [record.source if is_table else None], cause
            if self._options.fail_fast:
                self._report(record, error)
                return True
        if not error and result.finish == "budget" and not self._options.allow_cut:
            error = CUT_SHORT
        if error:
            self._report(record, error)
        if self._options.show and record.text.strip():
            colour = terminal.wants_colour(sys.stderr)
            terminal.write_line(highlighted(record.text, result.fields, colour))
        self._output.add(rows, failed=bool(error))
        # Results that are ready together are written together, unless stderr speaks between them.
        if error or self._options.show or not self._work.task._has_more_ready:
            with signals.held_back():
                self._output.flush()
        return bool(error)

    def _rows(self, record: Record, result: "Result") -> list[Any]:
        if error := record.error or result.error:
            raise error
        if record.is_blank:
            return [self._join.joined(record, None) if self._join and record.row else None]
        if doubtful := [pointer for pointer, field in result.fields.items() if field.doubtful]:
            log.warning("%s: under --min-confidence: %s", record.where, ", ".join(doubtful))
        things = result.split() if self._work.many else [result]
        values = [thing.details() if self._options.details else thing.value for thing in things]
        if self._join:
            return [self._join.joined(record, value) for value in values]
        return values

    def _report(self, record: Record, error: RecordError) -> None:
        is_new_hint = error.hint and error.hint not in self._hints_given
        terminal.report(f"{record.where}: {error.message}", error.hint if is_new_hint else None)
        if error.hint and len(self._hints_given) < 100:
            self._hints_given.add(error.hint)
