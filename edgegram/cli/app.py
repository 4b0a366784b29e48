"""The table of commands, and how a run ends."""

import logging
import os
import sys
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from edgegram.cli import terminal
from edgegram.cli.command import Quiet, Verbose, set_loudness
from edgegram.errors import EdgegramError, RecordError
from edgegram.system import memory_cap

# `edgegram.cli.<name>` defines `app`, and is imported only when that command runs.
COMMANDS = {
    "extract": "Turn text into JSON that matches a schema.",
    "generate": "Write text that matches a grammar, schema, regex or choice.",
    "call": "Turn a request into a well-formed tool call.",
    "check": "Say whether text matches a grammar or schema.",
    "compile": "Precompute a grammar's masks, or export it as GBNF.",
    "eval": "Score a model and schema on labelled examples.",
    "learn": "Learn a job that repeats, to do it faster and better.",
    "serve": "Serve an OpenAI-compatible API.",
    "models": "List, download and remove models.",
    "cache": "Show or clear the cache.",
    "doctor": "Show the hardware, and which models fit it.",
}

FAILED, UNUSABLE = 1, 2
CLOSED_PIPE = 141  # what a shell reports for jq or grep in the same place

_EXAMPLES = """
Examples:
  echo "Ada Lovelace, 36, lives in London" | edgegram extract -s 'name, age int, city'
  edgegram generate "Is the sea salty?" --choice yes,no
  edgegram extract --help
"""


def load_command(name: str) -> Any:
    command = typer.main.get_command(import_module(f"edgegram.cli.{name}").app)
    command.name = name
    return command


class _Commands(TyperGroup):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        # Stand-ins, which are enough to list, complete and suggest the names.
        for name, summary in COMMANDS.items():
            self.add_command(TyperCommand(name, short_help=summary))

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if args[0] in COMMANDS:
            if args[0] not in ("models", "cache"):
                memory_cap.prepare_process()
            self.add_command(load_command(args[0]))
        return super().resolve_command(ctx, args)

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        formatter.write(_EXAMPLES)

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # typer would make it status 1, which means a failed record
            _drop_unwritten_output()
            return CLOSED_PIPE


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"edgegram {version('edgegram')}")
        raise typer.Exit


app = typer.Typer(
    cls=_Commands,
    rich_markup_mode=None,
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
    quiet: Quiet = False,
    verbose: Verbose = False,
) -> None:
    """Text in, valid JSON out: constrained generation with small local models."""
    set_loudness(quiet, verbose)


def run(arguments: list[str]) -> int:
    """Run a command line, report what went wrong, and return the exit status."""
    terminal.set_up()
    try:
        status = typer.main.get_command(app).main(arguments, "edgegram", standalone_mode=False)
        if sys.stdout is not None:
            sys.stdout.flush()
        return status or 0
    except typer.TyperException as error:
        _report_usage(error)
    except EdgegramError as error:
        terminal.report(error.message, error.hint)
        return FAILED if isinstance(error, RecordError) else UNUSABLE
    except BrokenPipeError:
        _drop_unwritten_output()
        return CLOSED_PIPE
    except OSError as error:
        _drop_unwritten_output()
        terminal.report(
            ": ".join(map(str, filter(None, [error.filename, error.strerror or error])))
        )
    except MemoryError:
        terminal.report("out of memory", "try a smaller model, --ctx or --batch")
    except Exception as error:
        if logging.getLogger("edgegram").isEnabledFor(logging.DEBUG):
            raise
        terminal.report(
            f"{error!r}", "this is a bug in edgegram; --verbose shows where it happened"
        )
    return UNUSABLE


def _report_usage(error: typer.TyperException) -> None:
    message, ctx = error.format_message(), getattr(error, "ctx", None)
    if message.startswith("Usage:"):  # a group was run with no command: this is its help
        terminal.say(None, message)
    else:
        hint = f"see '{ctx.command_path} --help'" if ctx else None
        terminal.report(message[0].lower() + message[1:].removesuffix("."), hint)


def _drop_unwritten_output() -> None:
    """Or the interpreter would try again on its way out, and complain."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
