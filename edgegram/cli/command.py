"""How a function becomes a command: shared option groups, -q and --verbose, and help."""

import dataclasses
import inspect
import logging
from collections.abc import Callable, Sequence
from typing import Annotated, Any, TypeVar, get_type_hints

import typer
from typer.core import TyperCommand

Function = TypeVar("Function", bound=Callable[..., Any])


Quiet = Annotated[
    bool, typer.Option("--quiet", "-q", envvar="EDGEGRAM_QUIET", help="Print only errors.")
]
Verbose = Annotated[
    bool,
    typer.Option(
        "--verbose", envvar="EDGEGRAM_VERBOSE", help="Print details, and llama.cpp's own log."
    ),
]


def set_loudness(quiet: Quiet = False, verbose: Verbose = False) -> None:
    """The options may stand before the command's name or after it."""
    if quiet or verbose:
        logging.getLogger("edgegram").setLevel(logging.ERROR if quiet else logging.DEBUG)


class _Command(TyperCommand):
    """Plain help with options under headings. Rich's help costs more than the rest of start-up."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        for heading, rows in help_sections(self, ctx).items():
            with formatter.section(heading):
                formatter.write_dl(rows, col_max=26)

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        if self.epilog:
            formatter.write("\nExamples:\n")
            formatter.write("".join(f"  {line}\n" for line in self.epilog.splitlines()))


def help_sections(command: Any, ctx: Any) -> dict[str, list[tuple[str, str]]]:
    """A command's parameters as (spelling, description) rows under their headings."""
    sections: dict[str, list[tuple[str, str]]] = {}
    for parameter in command.get_params(ctx):
        if row := parameter.get_help_record(ctx):
            plain = "Arguments" if parameter.param_type_name == "argument" else "Options"
            sections.setdefault(getattr(parameter, "rich_help_panel", None) or plain, []).append(
                row
            )
    return sections


def new_app(help: str | None = None) -> typer.Typer:
    """An app for one command or, with a help text, for a group of them."""
    app = typer.Typer(add_completion=False, rich_markup_mode=None, help=help)
    if help:
        app.callback(no_args_is_help=True)(lambda: None)
    return app


def command(
    app: typer.Typer, name: str | None = None, examples: Sequence[str] = ()
) -> Callable[[Function], Function]:
    """Register a function whose result, if any, is the exit status.

    A parameter whose type is a dataclass stands for the options that its fields declare.
    """

    def register(function: Function) -> Function:
        hints = get_type_hints(function)
        groups = {key: hint for key, hint in hints.items() if _is_group(hint)}

        def run(**values: Any) -> None:
            set_loudness(values.pop("quiet"), values.pop("verbose"))
            taken = {key: _take(group, values) for key, group in groups.items()}
            raise typer.Exit(function(**values, **taken) or 0)

        parameters = [*_parameters(function), *_parameters(set_loudness)]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        run.__name__, run.__doc__ = function.__name__, function.__doc__
        app.command(name, cls=_Command, epilog="\n".join(examples))(run)
        return function

    return register


def _is_group(hint: Any) -> bool:
    return isinstance(hint, type) and dataclasses.is_dataclass(hint)


def _parameters(source: Callable[..., Any]) -> list[inspect.Parameter]:
    hints = get_type_hints(source, include_extras=True)
    parameters = []
    for name, parameter in inspect.signature(source).parameters.items():
        if _is_group(hints[name]):
            parameters += _parameters(hints[name])
        else:
            hint = parameter.annotation
            hint = hints[name] if isinstance(hint, str) else hint
            parameters.append(parameter.replace(kind=parameter.KEYWORD_ONLY, annotation=hint))
    return parameters


def _take(group: Any, values: dict[str, Any]) -> Any:
    return group(**{field.name: values.pop(field.name) for field in dataclasses.fields(group)})
