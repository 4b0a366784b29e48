"""`edgegram learn`."""

import logging
import os
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from edgegram.cli import terminal
from edgegram.cli.asking import PromptOptions
from edgegram.cli.columns import print_columns
from edgegram.cli.command import command, new_app
from edgegram.cli.constraints import Lenient, Schema
from edgegram.cli.extract import Many
from edgegram.cli.inputs import InputOptions, announce_keyboard_input
from edgegram.cli.options import RuntimeOptions, SamplingOptions, option
from edgegram.cli.progress import Stages
from edgegram.errors import UsageError
from edgegram.records.jsontext import compact
from edgegram.records.sink import Sink, refuse_own_input
from edgegram.records.source import Source

if TYPE_CHECKING:
    from edgegram.learning.file import Learned

log = logging.getLogger("edgegram")
app = new_app()


@command(
    app,
    examples=[
        "edgegram learn -s order.json --examples labelled.jsonl -o orders.egl",
        "edgegram learn -s 'time, host, user, port int' --lines auth.log -o auth.egl",
        "tail -f auth.log | edgegram extract --learned auth.egl --lines",
    ],
)
def learn(
    *,
    files: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[FILE]...",
            help="Unlabelled records. -, or no file and no --examples: standard input.",
        ),
    ] = None,
    schema: Schema,
    file: Annotated[
        str, option("Output", "--out-file", "-o", metavar="FILE", help="For `extract --learned`.")
    ],
    labels_out: Annotated[
        str | None,
        option(
            "Output",
            "--labels-out",
            metavar="FILE",
            help="Write the labels, least sure first, to correct and give back as --examples.",
        ),
    ] = None,
    sample: Annotated[
        int, option(None, "--sample", min=0, metavar="N", help="Records for the model to label.")
    ] = 100,
    lenient: Lenient = False,
    many: Many = False,
    prompt: PromptOptions,
    inputs: InputOptions,
    runtime: RuntimeOptions,
    sampling: SamplingOptions,
) -> None:
    """Learn a job that repeats, so that `extract --learned` does it without generating.

    It learns from the labelled rows in --examples, and from a sample of the records in FILE, which
    the model labels. It ends with each field's cross-validated F1.
    """
    from edgegram.tasks.learn import learn
    from edgegram.tasks.loading import load_schema

    source = inputs.source(files) if files or not prompt.examples else None
    given, keywords = load_schema(schema), prompt.keywords(runtime, sampling)
    read = [schema, *prompt.files, *(source.paths if source else ()), runtime.model or ""]
    _check_output(file, read, labels_out)
    with closing(Stages()) as stages, closing(_Labels(labels_out, read)) as labels:
        learned = learn(
            given.value,
            records=_texts(source) if source else (),
            sample=sample,
            on_labels=labels.write,
            on_progress=stages.show,
            schema_path=given.path,
            many=many,
            lenient=lenient,
            **keywords,
        )
    learned.save(file)
    _report(learned)


def _check_output(file: str, inputs: list[str], labels: str | None) -> None:
    """Before the minutes that learning may take."""
    path = Path(file).resolve()
    refuse_own_input(file, inputs)
    if file == "-" or (path.exists() and not path.is_file()):
        raise UsageError(f"a learned job needs a regular file, which {file} is not")
    if labels and Path(labels).resolve() == path:
        raise UsageError("-o and --labels-out name the same file")
    if not os.access(path.parent, os.W_OK):
        raise UsageError(f"cannot write {file}: its folder is missing or read-only")


def _texts(source: Source) -> Iterator[str]:
    announce_keyboard_input(source.paths)
    for record in source:
        if record.error:
            log.warning("%s: skipped: %s", record.where, record.error.message)
        else:
            yield record.text


class _Labels:
    def __init__(self, path: str | None, inputs: list[str]) -> None:
        self._sink = Sink(path, inputs) if path else None

    def write(self, rows: list[dict[str, Any]]) -> None:
        if self._sink:
            self._sink.cut_to(0)
            self._sink.write("".join(compact(row) + "\n" for row in rows).encode())
            self._sink.sync()

    def close(self) -> None:
        if self._sink:
            self._sink.close()


def _report(learned: "Learned") -> None:
    if terminal.is_quiet():
        return
    scores = [*learned.scores.items(), ("overall", learned.overall)]
    heading = "agreement with the model" if learned.is_self_taught else "F1"
    print_columns([("field", f"cross-validated {heading}"), *((x, f"{y:.1%}") for x, y in scores)])
    print()
    if learned.is_self_taught:
        print("These figures only measure agreement with the model's labels, which may be wrong.")
        print("Correct those that --labels-out writes, and learn from them with --examples.")
    for name, cause in learned.unlearned.items():
        print(terminal.printable(f"{name} cannot be learned, as {cause}. The model writes it."))
    if not learned.needs_model:
        print("Lexical features do as well alone, so only records that are sent on need a model.")
    elif reader := learned._reader:
        print(terminal.printable(f"It reads the first {reader.layers} layers of {reader.name}."))
