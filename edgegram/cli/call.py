"""`edgegram call`."""

import os
import re
from typing import Annotated

import typer

from edgegram.cli.asking import PromptOptions
from edgegram.cli.command import command, new_app
from edgegram.cli.constraints import Lenient
from edgegram.cli.inputs import InputOptions
from edgegram.cli.job import print_stats, run_job, with_first_model
from edgegram.cli.options import RuntimeOptions, SamplingOptions, Think, option
from edgegram.cli.outputs import OutputOptions
from edgegram.cli.tools import ToolChoice, Tools, load_tools
from edgegram.files.textstream import STDIN, from_system
from edgegram.records.job import Work
from edgegram.records.shape import Shape
from edgegram.records.source import Layout, Literal, Source

app = new_app()

_TEXT_FILE_NAME = re.compile(r"[\w./~-]+\.(txt|text|md|log|csv|tsv|jsonl?|ndjson)", re.IGNORECASE)


@command(
    app,
    examples=[
        'edgegram call --tools tools.json "Will it rain in Oslo tomorrow?"',
        "edgegram call --tools tools.json --tool-choice auto --lines requests.txt",
    ],
)
def call(
    *,
    request: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[REQUEST | FILE...]",
            help="The request, or files that hold requests. Default: standard input.",
        ),
    ] = None,
    tools: Tools,
    tool_choice: ToolChoice = "required",
    parallel: Annotated[
        bool, option(None, "--parallel", help="Allow several calls, written as an array.")
    ] = False,
    lenient: Lenient = False,
    prompt: PromptOptions,
    inputs: InputOptions,
    outputs: OutputOptions,
    runtime: RuntimeOptions,
    sampling: SamplingOptions,
    think: Think = 0,
) -> int:
    """Choose a tool for a request and write {"name": ..., "arguments": {...}}.

    The name is a real tool and the arguments match its schema. No tool is ever run.
    """
    from edgegram.tasks.call import ToolCaller

    source = _source(request or [], inputs)
    known = load_tools(tools)
    keywords = prompt.keywords(with_first_model(runtime, outputs), sampling)
    keywords.update(tool_choice=tool_choice, parallel=parallel, think=think, lenient=lenient)
    caller = ToolCaller(known, **keywords)
    arguments = Shape.of_schemas(*(tool.parameters for tool in known))
    shape = Shape() if parallel else Shape({"name": Shape(), "arguments": arguments})
    status = run_job(Work(caller, keywords, known, shape, [tools, *prompt.files]), source, outputs)
    if outputs.stats:
        print_stats(caller.stats)
    return status


def _source(arguments: list[str], inputs: InputOptions) -> Source:
    names_files = all(
        name == STDIN or _TEXT_FILE_NAME.fullmatch(name) or _is_readable(name) for name in arguments
    )
    if names_files or inputs.reading().layout is not Layout.WHOLE:
        return inputs.source(arguments)
    return Literal("<request>", from_system(" ".join(arguments)))


def _is_readable(name: str) -> bool:
    return os.path.exists(name) and not os.path.isdir(name)
