"""`edgegram eval`."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import TYPE_CHECKING, Annotated, Any

import typer

from edgegram.cli.asking import PromptOptions
from edgegram.cli.columns import print_columns
from edgegram.cli.command import command, new_app
from edgegram.cli.constraints import Lenient, OptionalSchema
from edgegram.cli.extract import AskBelow, LearnedFile, Many, open_extractor
from edgegram.cli.inputs import announce_keyboard_input
from edgegram.cli.job import print_stats
from edgegram.cli.options import RuntimeOptions, SamplingOptions, Stats, option
from edgegram.cli.progress import Progress
from edgegram.cli.tools import TOOLS_OPTION, load_tools
from edgegram.errors import UsageError
from edgegram.records.jsontext import compact
from edgegram.records.labelled import read_labelled

if TYPE_CHECKING:
    from edgegram.tasks.evaluate import Report
    from edgegram.tasks.result import Result
    from edgegram.tasks.task import Task

app = new_app()

_MISSES_SHOWN = 10
_EXCERPT_CHARACTERS = 40


@command(
    app,
    "eval",
    examples=[
        "edgegram eval -s order.json labelled.jsonl",
        "edgegram eval -s order.json labelled.jsonl -m smollm2-1.7b --json | jq .overall.f1",
    ],
)
def score(
    *,
    labelled: Annotated[
        str,
        typer.Argument(metavar="LABELLED", help='Lines of {"input": ..., "output": ...}.'),
    ],
    schema: OptionalSchema = None,
    tools: Annotated[str | None, TOOLS_OPTION] = None,
    as_json: Annotated[bool, option(None, "--json", help="Write the report as JSON.")] = False,
    lenient: Lenient = False,
    many: Many = False,
    learned: LearnedFile = None,
    ask_below: AskBelow = None,
    prompt: PromptOptions,
    runtime: RuntimeOptions,
    stats: Stats = False,
    sampling: SamplingOptions,
) -> None:
    """Score extraction (-s or --learned) or tool calls (--tools) against answers that you know.

    Reports precision, recall and F1 on non-null values for each field, and the worst misses.
    """
    from edgegram.tasks.call import ToolCaller
    from edgegram.tasks.evaluate import evaluate

    keywords = {**prompt.keywords(runtime, sampling), "lenient": lenient}
    task: Task
    is_extraction = schema is not None or learned is not None
    if is_extraction and tools is None:
        task = open_extractor(schema, learned, ask_below, many=many, **keywords)
    elif tools is not None and not is_extraction:
        task = ToolCaller(load_tools(tools), parallel=many, **keywords)
    else:
        raise UsageError("give exactly one of --schema and --tools", "or give --learned")
    announce_keyboard_input([labelled], "labelled lines")
    rows = read_labelled(labelled)
    report = evaluate(_WithProgress(task, len(rows)), rows)
    if as_json:
        print(compact(report.to_json()))
    else:
        _print_report(report)
    if stats:
        print_stats(task.stats, task.routes)


class _WithProgress:
    def __init__(self, task: "Task", records: int) -> None:
        self._task = task
        self._records = records

    def load(self) -> None:
        self._task.load()

    def map(self, records: Iterable[str | None]) -> Iterator["Result"]:
        with closing(Progress(self._records)) as progress:
            progress.show()
            for done, result in enumerate(self._task.map(records), 1):
                progress.advance(done)
                yield result


def _print_report(report: "Report") -> None:
    print_columns(
        [("field", "precision", "recall", "F1", "values")]
        + [
            (name, f"{s.precision:.1%}", f"{s.recall:.1%}", f"{s.f1:.1%}", str(s.support))
            for name, s in [*report.fields.items(), ("overall", report.overall)]
        ]
    )
    print(
        f"\n{report.records} records: {report.exact:.1%} exact, {report.valid:.1%} valid, "
        f"{report.records_per_second:.2f} records/s"
    )
    if misses := report.misses[:_MISSES_SHOWN]:
        print("\nworst misses")
        print_columns(
            [("record", "field", "expected", "got", "text")]
            + [
                (str(miss.record), miss.field, *map(_excerpt, (miss.expected, miss.got, miss.text)))
                for miss in misses
            ]
        )


def _excerpt(value: Any) -> str:
    text = compact(value)
    return text if len(text) <= _EXCERPT_CHARACTERS else text[: _EXCERPT_CHARACTERS - 3] + "..."
