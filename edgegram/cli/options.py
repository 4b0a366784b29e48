"""Options that several commands share, each declared once."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

from edgegram.files.textstream import from_system

if TYPE_CHECKING:
    from edgegram.runtime.options import Sampling, Settings


def option(heading: str | None, *names: str, help: str, **settings: Any) -> Any:
    """An option under a heading of the help. With `env=True`, EDGEGRAM_<NAME> gives its default."""
    if settings.pop("env", False):
        settings["envvar"] = "EDGEGRAM_" + names[0].removeprefix("--").replace("-", "_").upper()
    return typer.Option(*names, help=help, rich_help_panel=heading, **settings)


def as_text(value: str | None) -> str | None:
    """Callback for an argument that is text, not a file name: UTF-8 in any locale."""
    return value and from_system(value)


def _model_names() -> list[str]:
    from edgegram.models.catalog import load_catalog

    return list(load_catalog())


Model = Annotated[
    str | None,
    option(
        "Model",
        "--model",
        "-m",
        env=True,
        metavar="MODEL",
        autocompletion=_model_names,
        help="A name from 'edgegram models list', a GGUF file, or hf:owner/repo/file.gguf.",
    ),
]
Stats = Annotated[
    bool, option("Model", "--stats", help="Print timings, token counts and peak memory to stderr.")
]
NoStdin = Annotated[
    bool, option("Input", "--no-stdin", "-n", help="Read no standard input, as in a shell loop.")
]
AllowCut = Annotated[
    bool,
    option("Sampling", "--allow-cut", help="Count output cut short by the budget as a success."),
]
Think = Annotated[
    int,
    option(
        "Sampling",
        "--think",
        min=0,
        metavar="N",
        help="Let a thinking model reason for up to N tokens first, which are not written.",
    ),
]


def _count(heading: str, name: str, help: str) -> Any:
    return option(heading, name, env=True, metavar="N", help=help)


@dataclass(frozen=True)
class RuntimeOptions:
    model: Model = None
    threads: Annotated[
        int | None, _count("Model", "--threads", "CPU threads. Default: the usable cores.")
    ] = None
    batch: Annotated[
        int | None, _count("Model", "--batch", "Records decoded together. Default: by memory.")
    ] = None
    ctx: Annotated[
        int | None, _count("Model", "--ctx", "Most tokens for one record, prompt and output.")
    ] = None
    gpu_layers: Annotated[
        int | None, _count("Model", "--gpu-layers", "Layers on the GPU. Default: all that fit.")
    ] = None

    def settings(self) -> "Settings":
        from edgegram.runtime.options import Settings

        return Settings(
            threads=self.threads, batch=self.batch, ctx=self.ctx, gpu_layers=self.gpu_layers
        )


@dataclass(frozen=True)
class SamplingOptions:
    temperature: Annotated[
        float,
        option("Sampling", "--temperature", env=True, metavar="X", help="0 takes the likeliest."),
    ] = 0.0
    top_k: Annotated[
        int, _count("Sampling", "--top-k", "Sample among the N likeliest tokens; 0 is all.")
    ] = 0
    top_p: Annotated[
        float,
        option(
            "Sampling",
            "--top-p",
            env=True,
            metavar="X",
            help="Sample among the likeliest tokens that add up to probability X.",
        ),
    ] = 1.0
    min_p: Annotated[
        float,
        option(
            "Sampling",
            "--min-p",
            env=True,
            metavar="X",
            help="Skip tokens less than X times as likely as the best.",
        ),
    ] = 0.0
    seed: Annotated[int | None, _count("Sampling", "--seed", "Make sampling repeatable.")] = None
    max_tokens: Annotated[
        int | None, _count("Sampling", "--max-tokens", "Most tokens in one output.")
    ] = None

    def sampling(self) -> "Sampling":
        from edgegram.runtime.options import Sampling

        return Sampling(**asdict(self))
