"""`edgegram extract`."""

import hashlib
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from edgegram.cli.asking import PromptOptions
from edgegram.cli.command import command, new_app
from edgegram.cli.constraints import DefaultSchema, Lenient
from edgegram.cli.inputs import Files, InputOptions
from edgegram.cli.job import print_stats, run_job, with_first_model
from edgegram.cli.options import RuntimeOptions, SamplingOptions, option
from edgegram.cli.outputs import OutputOptions
from edgegram.errors import UsageError
from edgegram.records.job import Work
from edgegram.records.shape import Shape

if TYPE_CHECKING:
    from edgegram.tasks.extract import Extractor

app = new_app()

Many = Annotated[bool, option(None, "--many", help="Write one line for each thing found.")]
LearnedFile = Annotated[
    str | None,
    option(
        "Learned jobs",
        "--learned",
        metavar="FILE",
        help="Answer with what `edgegram learn` wrote. It has the schema, so -s is not needed.",
    ),
]
AskBelow = Annotated[
    float | None,
    option(
        "Learned jobs",
        "--ask-below",
        min=0,
        max=1,
        metavar="X",
        help="Send a record to the model if the learner is less sure than this, or has seen "
        "nothing like it. Default: 0.5. With 0, only one that would break the schema is sent.",
    ),
]


@command(
    app,
    examples=[
        """echo "Ada Lovelace, 36, lives in London" | edgegram extract -s 'name, age int, city'""",
        "edgegram extract -s receipt scans/*.txt --keep --output csv",
        "tail -f app.log | edgegram extract -s log-event --lines | jq .level",
        "edgegram extract -s order.json --csv --field body mail.csv -o orders.jsonl --resume",
        "tail -f auth.log | edgegram extract --learned auth.egl --lines",
    ],
)
def extract(
    *,
    files: Files = None,
    schema: DefaultSchema = None,
    lenient: Lenient = False,
    many: Many = False,
    learned: LearnedFile = None,
    ask_below: AskBelow = None,
    prompt: PromptOptions,
    inputs: InputOptions,
    outputs: OutputOptions,
    runtime: RuntimeOptions,
    sampling: SamplingOptions,
) -> int:
    """Turn text into JSON that matches a schema, one line for each record.

    A record is a whole file, unless an input option says otherwise. One that fails is named on
    stderr, writes null, and makes the exit status 1.
    """
    source = inputs.source(files)
    keywords = {**prompt.keywords(with_first_model(runtime, outputs), sampling), "lenient": lenient}
    extractor = open_extractor(schema, learned, ask_below, many=many, **keywords)
    if extractor._learned:
        extractor._learned.wants_evidence = outputs.details or outputs.show
    shape, read = Shape.of_schemas(extractor.schema), [*filter(None, [schema, learned])]
    work = Work(extractor, keywords, extractor.schema, shape, [*read, *prompt.files], many)
    status = run_job(_with_learned(work, extractor, learned, ask_below), source, outputs)
    if outputs.stats:
        print_stats(extractor.stats, extractor.routes)
    return status


def open_extractor(
    schema: str | None, learned: str | None, ask_below: float | None, **keywords: Any
) -> "Extractor":
    from edgegram.tasks.extract import Extractor
    from edgegram.tasks.loading import load_schema

    if learned is None and (schema is None or ask_below is not None):
        message = "--ask-below needs --learned" if schema else "missing option '--schema' / '-s'"
        raise UsageError(message, "give a schema, or --learned and a file from `edgegram learn`")
    if schema is not None:
        given = load_schema(schema)
        keywords |= {"schema": given.value, "schema_path": given.path}
    if ask_below is not None:
        keywords["ask_below"] = ask_below
    return Extractor(learned=learned, **keywords)


def _with_learned(
    work: Work, extractor: "Extractor", file: str | None, ask_below: float | None
) -> Work:
    if file is None or extractor._learned is None:
        return work
    learned, digest = extractor._learned.learned, hashlib.sha256(Path(file).read_bytes())
    own = {"learned": digest.hexdigest(), "ask_below": ask_below, "model": extractor._model}
    many, keywords = learned.options["many"], work.keywords | own
    return replace(work, keywords=keywords, many=many, needs_model=learned.needs_model)
