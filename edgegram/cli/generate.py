"""`edgegram generate`."""

import os
import sys
from contextlib import closing
from typing import Annotated

import typer

from edgegram.cli import terminal
from edgegram.cli.command import command, new_app
from edgegram.cli.constraints import ConstraintOptions
from edgegram.cli.inputs import announce_keyboard_input
from edgegram.cli.job import print_stats
from edgegram.cli.options import (
    AllowCut,
    NoStdin,
    RuntimeOptions,
    SamplingOptions,
    Stats,
    as_text,
    option,
)
from edgegram.errors import RecordError, UsageError
from edgegram.files.exact_json import Compactor
from edgegram.files.textfile import plain_newlines
from edgegram.files.textstream import STDIN
from edgegram.records.job import CUT_SHORT
from edgegram.records.jsontext import printable
from edgegram.records.sink import Sink
from edgegram.records.source import Reading, Source

app = new_app()


@command(
    app,
    examples=[
        'edgegram generate "Is the sea salty?" --choice yes,no',
        'edgegram generate "Count the users in Oslo" --grammar sql-select',
        "git diff | edgegram generate 'Describe this change' --regex '(feat|fix): [a-z ]{5,60}'",
    ],
)
def generate(
    *,
    prompt: Annotated[
        str | None,
        typer.Argument(
            metavar="[PROMPT]", callback=as_text, help="Standard input is appended to it."
        ),
    ] = None,
    constraint: ConstraintOptions,
    system: Annotated[
        str | None,
        option(None, "--system", metavar="TEXT", callback=as_text, help="A system message."),
    ] = None,
    no_stdin: NoStdin = False,
    runtime: RuntimeOptions,
    stats: Stats = False,
    sampling: SamplingOptions,
    allow_cut: AllowCut = False,
) -> int:
    """Stream text that matches a grammar, a schema, a regex or one of some choices."""
    from edgegram.tasks.generate import generate

    grammar = constraint.load(narrow=True)
    choices, settings = sampling.sampling(), runtime.settings()
    prompt = "" if prompt is None or prompt == STDIN else prompt
    if no_stdin and not prompt:
        raise UsageError("-n reads no standard input, so give the prompt as an argument")
    text = "" if no_stdin else _standard_input(is_needed=not prompt)
    with closing(_Stream(is_json=grammar.kind == "schema")) as stream:
        generation = generate(
            prompt,
            grammar,
            text=text,
            model=runtime.model,
            system=system,
            sampling=choices,
            settings=settings,
            on_text=stream.write,
        )
    if not generation.text:
        stream.write("\n")
    if stats:
        print_stats(generation.stats)
    if generation.finish == "budget" and not allow_cut:
        terminal.report(CUT_SHORT.message, CUT_SHORT.hint)
        return 1
    return 0


class _Stream:
    def __init__(self, is_json: bool) -> None:
        self._sink = Sink()
        # Models write better JSON with a space after each comma and colon.
        self._compactor = Compactor() if is_json else None
        self._is_mid_line = False

    def write(self, piece: str) -> None:
        if piece := self._compactor.feed(piece) if self._compactor else piece:
            self._sink.write((printable(piece) if self._sink.is_terminal else piece).encode())
            self._is_mid_line = not piece.endswith("\n")

    def close(self) -> None:
        if self._is_mid_line:
            self.write("\n")


def _standard_input(is_needed: bool) -> str:
    if not is_needed and (sys.stdin is None or os.isatty(0)):
        return ""
    announce_keyboard_input([STDIN], "the prompt")
    record = next(iter(Source([STDIN], Reading())), None)
    if record is None and is_needed:
        raise UsageError("there is no prompt", "give one as an argument, or on standard input")
    if record and record.error:
        raise RecordError(f"{record.file}: {record.error.message}")
    return plain_newlines(record.text).rstrip("\n") if record else ""
