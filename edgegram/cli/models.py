"""`edgegram models`: list, pull, locate and remove models."""

import logging
from typing import Annotated

import typer

from edgegram import models
from edgegram.cli.columns import print_columns
from edgegram.cli.command import command, new_app
from edgegram.models.catalog import Entry
from edgegram.system.sizes import format_size

log = logging.getLogger("edgegram")
app = new_app("List, download, locate and remove models.")

_NAME_HELP = "A name from `edgegram models list`, or hf:owner/repo/file.gguf."


@command(app, "list", examples=["edgegram models list"])
def list_models() -> None:
    """Show the models that have a name, and which of them are on this machine."""
    heading = ("NAME", "PULLED", "SIZE", "QUANT", "LICENCE", "NOTES")
    print_columns([heading, *map(_row, models.known_models())])


@command(
    app,
    examples=[
        "edgegram models pull smollm2-1.7b --quantization Q4_0",
        "edgegram models pull hf:Qwen/Qwen3-0.6B-GGUF/Qwen3-0.6B-Q8_0.gguf",
    ],
)
def pull(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[MODEL]...", help=_NAME_HELP, show_default=False)
    ] = None,
    quantization: Annotated[
        str | None,
        typer.Option(
            metavar="TYPE",
            help="Q8_0, Q4_0 or another of llama.cpp's, in place of the one that suits this "
            "machine. It replaces a copy that has another.",
        ),
    ] = None,
) -> None:
    """Download models ahead of their first use. With no name, the default ones."""
    for name in names or _defaults():
        log.info("%s is at %s", name, models.repair(name, quantization))


@command(app, examples=['llama-cli -m "$(edgegram models path granite-4.0-350m)"'])
def path(
    name: Annotated[
        str | None, typer.Argument(metavar="[MODEL]", help=_NAME_HELP, show_default=False)
    ] = None,
) -> None:
    """Print the path of a model's GGUF file. It never downloads."""
    print(models.locate(name))


@command(app, examples=["edgegram models rm smollm2-1.7b"])
def rm(names: Annotated[list[str], typer.Argument(metavar="MODEL...", help=_NAME_HELP)]) -> None:
    """Delete downloaded models."""
    for name in names:
        log.info("removed %s (%s)", name, format_size(models.remove(name)))


def _defaults() -> list[str]:
    return list(dict.fromkeys([models.chosen(), models.chosen(models.for_extraction())]))


def _row(entry: Entry) -> tuple[str, ...]:
    size = entry.stored_size
    notes = [
        "default" if entry.name in map(str.lower, _defaults()) else "",
        entry.description,
        "" if entry.tested else "untested",
    ]
    return (
        entry.name,
        "yes" if entry.is_pulled else "no",
        format_size(size) if size else "-",
        entry.stored_format or entry.quantization or "-",
        entry.licence or "-",
        "; ".join(filter(None, notes)),
    )
