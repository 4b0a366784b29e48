"""The options that say where results go, and in what form."""

import os
import sys
from dataclasses import dataclass
from typing import Annotated

from edgegram.cli import terminal
from edgegram.cli.options import AllowCut, Stats, option
from edgegram.errors import UsageError
from edgegram.records.job import Writing
from edgegram.system.suggest import did_you_mean

_FORMATS = ("jsonl", "csv", "tsv", "table")


@dataclass(frozen=True)
class OutputOptions:
    details: Annotated[
        bool, option("Evidence", "--details", help="Add each field's span and confidence.")
    ] = False
    show: Annotated[
        bool, option("Evidence", "--show", help="Print the text with its spans marked, to stderr.")
    ] = False
    output: Annotated[
        str | None,
        option(
            "Output",
            "--output",
            env=True,
            metavar="FORMAT",
            autocompletion=lambda: list(_FORMATS),
            help="jsonl, csv, tsv or table. Default: jsonl, or csv or tsv if -o ends so.",
        ),
    ] = None
    file: Annotated[
        str | None,
        option("Output", "--out-file", "-o", metavar="FILE", help="Write here, not to stdout."),
    ] = None
    resume: Annotated[
        bool, option("Output", "--resume", help="Go on where an interrupted -o job stopped.")
    ] = False
    keep: Annotated[
        bool,
        option("Output", "--keep", help="Join each result to its row, or its file and line."),
    ] = False
    fail_fast: Annotated[
        bool, option("Output", "--fail-fast", help="Stop at the first record that fails.")
    ] = False
    allow_cut: AllowCut = False
    stats: Stats = False

    def format_name(self) -> str:
        if self.output is None:
            suffix = os.path.splitext(self.file or "")[1].lower()
            return suffix[1:] if suffix in (".csv", ".tsv") else "jsonl"
        if self.output.lower() in _FORMATS:
            return self.output.lower()
        is_file = "." in self.output or "/" in self.output
        raise UsageError(
            f"--output takes jsonl, csv, tsv or table, not {self.output!r}",
            f"to name a file, pass -o {self.output}"
            if is_file
            else did_you_mean(self.output, _FORMATS),
        )

    def writing(self) -> Writing:
        choices = self.details, self.keep, self.resume, self.fail_fast, self.allow_cut
        return Writing(self.file, self.format_name(), *choices, terminal.wants_colour(sys.stdout))
