"""Write docs/reference.md from the commands' own help."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer

from edgegram.cli.app import COMMANDS, app, load_command
from edgegram.cli.command import help_sections

PAGE = Path(__file__).resolve().parents[1] / "docs" / "reference.md"

INTRODUCTION = """\
# Command reference

Written from the commands' help by `python scripts/write_reference.py`.
[Pipelines](pipelines.md) explains input, output and exit statuses.
An option overrides its environment variable.
"""


def commands() -> Iterator[tuple[str, Any]]:
    """Every command that does something, under the words that run it."""
    for name in COMMANDS:
        command = load_command(name)
        for inner, action in getattr(command, "commands", {"": command}).items():
            yield f"edgegram {name} {inner}".strip(), action


def reference() -> str:
    every = [("edgegram", typer.main.get_command(app)), *commands()]
    contents = " ·\n".join(f"[{name[9:]}](#{name.replace(' ', '-')})" for name, _ in every[1:])
    first_seen: dict[tuple[tuple[str, str], ...], str] = {}
    sections = [_section(name, command, first_seen) for name, command in every]
    return "\n".join([INTRODUCTION, contents + "\n", *sections])


def _section(name: str, command: Any, first_seen: dict[tuple[tuple[str, str], ...], str]) -> str:
    ctx = typer.Context(command, info_name=name)
    usage = " ".join([name, *command.collect_usage_pieces(ctx)])
    parts = [f"## {name}", f"```text\n{usage}\n```", _escaped(command.help or "")]
    for heading, rows in help_sections(command, ctx).items():
        rows = [row for row in rows if row[0] not in ("--help", "-q, --quiet", "--verbose")]
        owner = first_seen.setdefault(tuple(rows), name)
        if rows and owner != name and heading not in ("Arguments", "Options"):
            parts.append(f"{heading} options: as for [{owner}](#{owner.replace(' ', '-')}).")
        elif rows:
            lines = [f"| `{_piped(flag)}` | {_piped(_escaped(text))} |" for flag, text in rows]
            parts.append("\n".join([f"| {heading} | |", "|---|---|", *lines]))
    if name == "edgegram":
        parts.append(
            "Every command takes `--help`, `-q` or `--quiet` (only errors; `EDGEGRAM_QUIET`) and "
            "`--verbose` (details and llama.cpp's own log; `EDGEGRAM_VERBOSE`)."
        )
    elif command.epilog:
        parts.append(f"```bash\n{command.epilog}\n```")
    return "\n\n".join(parts) + "\n"


def _escaped(text: str) -> str:
    return text.replace("\\", "\\\\").replace("<", "&lt;").replace("  [", " [")


def _piped(text: str) -> str:
    return text.replace("|", "\\|")


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8")
