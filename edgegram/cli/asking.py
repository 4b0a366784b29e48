"""What extract, call and eval ask of the model."""

from dataclasses import dataclass
from typing import Annotated, Any

from edgegram.cli.options import RuntimeOptions, SamplingOptions, as_text, option
from edgegram.errors import UsageError
from edgegram.records.labelled import read_labelled


@dataclass(frozen=True)
class PromptOptions:
    instruction: Annotated[
        str | None,
        option(
            None,
            "--instruction",
            "-i",
            metavar="TEXT",
            callback=as_text,
            help="Add an instruction to the prompt.",
        ),
    ] = None
    examples: Annotated[
        str | None,
        option(
            None,
            "--examples",
            metavar="FILE",
            help='Lines of {"input": ..., "output": ...} to show the model.',
        ),
    ] = None
    ground: Annotated[
        bool | None,
        option(
            "Evidence",
            "--ground/--no-ground",
            help="Make all plain strings, or none, spans of the input.",
        ),
    ] = None
    min_confidence: Annotated[
        float,
        option(
            "Evidence",
            "--min-confidence",
            env=True,
            metavar="X",
            help="Write null for a less certain field, or flag it where null is not allowed.",
        ),
    ] = 0.0
    today: Annotated[
        str | None,
        option(
            "Dates",
            "--today",
            env=True,
            metavar="DATE",
            callback=as_text,
            help="The day from which 'next Friday' and missing years count. Default: today.",
        ),
    ] = None
    date_order: Annotated[
        str | None,
        option(
            "Dates",
            "--date-order",
            env=True,
            metavar="ORDER",
            autocompletion=lambda: ["DMY", "MDY", "YMD"],
            help="DMY, MDY or YMD, for dates such as 03/04/25. Default: by each record.",
        ),
    ] = None

    @property
    def files(self) -> list[str]:
        return [self.examples] if self.examples else []

    def keywords(self, runtime: RuntimeOptions, sampling: SamplingOptions) -> dict[str, Any]:
        """The arguments that Extractor and ToolCaller share."""
        if not 0 <= self.min_confidence <= 1:
            raise UsageError("--min-confidence must be between 0 and 1")
        # Those not given are left out, as the journal of a job that is resumed may not know them.
        dates = {"today": self.today, "date_order": self.date_order}
        return {
            **{name: value for name, value in dates.items() if value is not None},
            "model": runtime.model,
            "instruction": self.instruction,
            "examples": [] if self.examples is None else read_labelled(self.examples),
            "ground": self.ground,
            "min_confidence": self.min_confidence,
            "sampling": sampling.sampling(),
            "settings": runtime.settings(),
        }
