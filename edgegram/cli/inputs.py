"""The options that say how input is cut into records."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import typer

from edgegram.cli.options import NoStdin, option
from edgegram.errors import UsageError
from edgegram.files.textstream import STDIN, from_system
from edgegram.records.source import MAX_RECORD_CHARACTERS, Layout, Reading, Source

log = logging.getLogger("edgegram")

Files = Annotated[
    list[str] | None,
    typer.Argument(metavar="[FILE]...", help="Input files. Default, or -: standard input."),
]


@dataclass(frozen=True)
class InputOptions:
    lines: Annotated[bool, option("Input", "--lines", help="Each line is a record.")] = False
    paragraphs: Annotated[
        bool, option("Input", "--paragraphs", help="Blank lines separate the records.")
    ] = False
    nul: Annotated[bool, option("Input", "--null", "-0", help="NUL separates the records.")] = False
    jsonl: Annotated[
        bool, option("Input", "--jsonl", help="Each line is JSON, with the text in --field.")
    ] = False
    csv: Annotated[
        bool, option("Input", "--csv", help="CSV or TSV with a header, the text in --field.")
    ] = False
    field: Annotated[
        list[str] | None,
        option(
            "Input",
            "--field",
            metavar="NAME",
            help="The column for --csv, or a path such as user.bio for --jsonl. If it is repeated, "
            "the model gets each with its name.",
        ),
    ] = None
    encoding: Annotated[
        str | None,
        option(
            "Input", "--encoding", env=True, metavar="NAME", help="Of the input. Default: detected."
        ),
    ] = None
    max_record: Annotated[
        int,
        option(
            "Input",
            "--max-record",
            env=True,
            metavar="N",
            min=1,
            help="Refuse a record of more characters.",
        ),
    ] = MAX_RECORD_CHARACTERS
    no_stdin: NoStdin = False

    def reading(self) -> Reading:
        flags = {
            Layout.LINES: self.lines,
            Layout.PARAGRAPHS: self.paragraphs,
            Layout.NUL: self.nul,
            Layout.JSONL: self.jsonl,
            Layout.CSV: self.csv,
        }
        layouts = [layout for layout, given in flags.items() if given] or [Layout.WHOLE]
        if len(layouts) > 1:
            raise UsageError("give only one of --lines, --paragraphs, -0, --jsonl and --csv")
        fields = tuple(dict.fromkeys(map(from_system, self.field or ())))
        if fields and not (self.csv or self.jsonl):
            raise UsageError("--field needs --csv or --jsonl")
        if self.jsonl and not any(fields):
            raise UsageError("--jsonl needs --field PATH", "--lines takes each line as it is")
        field = fields if fields[1:] else next(iter(fields), None)
        return Reading(layouts[0], field, self.encoding, self.max_record)

    def source(self, files: Sequence[str] | None) -> Source:
        if self.no_stdin and (not files or STDIN in files):
            raise UsageError("-n reads no standard input, so name the files to read")
        return Source(files or [], self.reading())


def is_typed(paths: Sequence[str]) -> bool:
    return STDIN in paths and os.isatty(0)


def announce_keyboard_input(paths: Sequence[str], awaited: str = "text") -> None:
    if is_typed(paths):
        log.warning("reading %s from standard input: type it and press Ctrl-D", awaited)
