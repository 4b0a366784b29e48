"""`edgegram extract`."""

from typing import TYPE_CHECKING, Annotated, Any

from edgegram.cli.asking import PromptOptions
from edgegram.cli.command import command, new_app
from edgegram.cli.constraints import Lenient, Schema, load_schema
from edgegram.cli.inputs import Files, InputOptions
from edgegram.cli.job import run_job
from edgegram.cli.options import RuntimeOptions, SamplingOptions, option
from edgegram.cli.outputs import OutputOptions
from edgegram.cli.resume import with_first_model
from edgegram.cli.work import Work
from edgegram.records.shape import Shape

if TYPE_CHECKING:
    from edgegram.tasks.extract import Extractor

app = new_app()

Many = Annotated[bool, option(None, "--many", help="Write one line for each thing found.")]


@command(
    app,
    examples=[
        """echo "Ada Lovelace, 36, lives in London" | edgegram extract -s 'name, age int, city'""",
        "edgegram extract -s receipt scans/*.txt --keep --output csv",
        "tail -f app.log | edgegram extract -s log-event --lines | jq .level",
        "edgegram extract -s order.json --csv --field body mail.csv -o orders.jsonl --resume",
    ],
)
def extract(
    *,
    files: Files = None,
    schema: Schema,
    lenient: Lenient = False,
    many: Many = False,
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
    extractor = open_extractor(schema, many=many, **keywords)
    shape = Shape.of_schemas(extractor.schema)
    work = Work(extractor, keywords, extractor.schema, shape, [schema, *prompt.files], many)
    return run_job(work, source, outputs)


def open_extractor(schema: str, **keywords: Any) -> "Extractor":
    from edgegram.tasks.extract import Extractor

    given = load_schema(schema)
    return Extractor(given.value, schema_path=given.path, **keywords)
