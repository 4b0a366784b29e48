"""What makes two runs the same job, for --resume."""

import hashlib
import json
import os
from dataclasses import asdict, is_dataclass, replace
from typing import Any

from edgegram.cli.options import RuntimeOptions
from edgegram.cli.outputs import OutputOptions
from edgegram.cli.work import Work
from edgegram.errors import UsageError
from edgegram.models.header import model_digest
from edgegram.records.journal import Journal, earlier_job
from edgegram.records.sink import Sink
from edgegram.records.source import Source


def with_first_model(runtime: RuntimeOptions, options: OutputOptions) -> RuntimeOptions:
    """A job that names no model resumes with the one that began it, whatever the default is now."""
    from edgegram import models

    if not (options.resume and options.file) or models.named(runtime.model):
        return runtime
    digest = earlier_job(options.file).get("model")
    pulled = (entry for entry in models.known_models() if digest and entry.is_pulled)
    first = next((entry.name for entry in pulled if model_digest(entry.path) == digest), None)
    return replace(runtime, model=first)


def open_journal(
    sink: Sink, work: Work, source: Source, options: OutputOptions, is_empty: bool
) -> Journal | None:
    """Every job from files to a file keeps one, as nobody plans to be interrupted."""
    from edgegram.models import for_extraction, resolve

    if not (sink.path and sink.is_own_file and source.is_rereadable):
        if options.resume:
            raise UsageError(f"--resume needs a regular file, which {sink.name} is not")
        return None
    if not options.resume and not os.access(os.path.dirname(sink.path) or ".", os.W_OK):
        return None
    # Threads, batch size and what stderr shows may change between the runs.
    asked = {key: value for key, value in work.keywords.items() if key not in ("model", "settings")}
    written = [options.format_name(), options.details, options.keep and source.paths, work.many]
    model = for_extraction(work.keywords["model"])
    journal = Journal(
        sink.path,
        {
            "input": source.digest(),
            "schema": _digest(work.schema),
            "model": "" if is_empty or not work.needs_model else model_digest(resolve(model)),
            "options": _digest([asked, written, source.reading]),
        },
    )
    if options.resume:
        journal.recover()
    return journal


def _digest(value: Any) -> str:
    def plain(item: Any) -> Any:
        return asdict(item) if is_dataclass(item) and not isinstance(item, type) else str(item)

    return hashlib.sha256(json.dumps(value, default=plain).encode()).hexdigest()
