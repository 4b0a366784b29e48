"""What a terminal sees of a job: progress, failures and statistics."""

import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from edgegram import models
from edgegram.cli import signals, terminal
from edgegram.cli.highlight import highlighted
from edgegram.cli.inputs import announce_keyboard_input, is_typed
from edgegram.cli.options import RuntimeOptions
from edgegram.cli.outputs import OutputOptions
from edgegram.cli.progress import Progress
from edgegram.records.job import Job, Work, first_model
from edgegram.records.source import Source

if TYPE_CHECKING:
    from edgegram.runtime.stats import Stats

_MOST_HINTS = 100


def print_stats(stats: "Stats | None", routes: dict[str, int] | None = None) -> None:
    if routes:
        (_, learned), *sent = routes.items()
        causes = ", ".join(f"{cause} {count}" for cause, count in sent)
        total = sum(routes.values()) - learned
        terminal.say(None, f"records: learned {learned}, sent to the model {total} ({causes})")
    for line in stats.lines() if stats else ["no model was loaded"]:
        terminal.say(None, line)


def with_first_model(runtime: RuntimeOptions, options: OutputOptions) -> RuntimeOptions:
    """A job that names no model resumes with the one that began it, whatever the default is now."""
    if not (options.resume and options.file) or models.named(runtime.model):
        return runtime
    return replace(runtime, model=first_model(options.file))


def run_job(work: Work, source: Source, options: OutputOptions) -> int:
    """The exit status."""
    writing = options.writing()
    announce_keyboard_input(source.paths)
    with Job(work, source, writing) as job:
        progress = Progress(source.size, job.skipped, source.bytes_done if job.skipped else 0)
        if not (job.is_empty or source.is_one_record or is_typed(source.paths)):
            progress.show()

        @contextmanager
        def guard() -> Iterator[None]:
            with progress.hidden(job.sink.may_reach_screen), signals.held_back():
                yield

        hints: set[str | None] = set()
        with closing(progress), closing(job.steps(guard)) as steps:
            for record, result, error, position in steps:
                if error:
                    hint = None if error.hint in hints else error.hint
                    terminal.report(f"{record.where}: {error.message}", hint)
                    hints.add(error.hint if len(hints) < _MOST_HINTS else None)
                if options.show and record.text.strip():
                    colour = terminal.wants_colour(sys.stderr)
                    terminal.write_line(highlighted(record.text, result.fields, colour))
                progress.advance(position)
    return 1 if job.failures else 0
