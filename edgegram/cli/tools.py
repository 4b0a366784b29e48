"""The --tools file."""

from typing import TYPE_CHECKING, Annotated

from edgegram.cli.options import option
from edgegram.errors import UsageError
from edgegram.files.textfile import parse_json, read_data
from edgegram.files.textstream import from_system

if TYPE_CHECKING:
    from edgegram.tasks.tools import Tool

TOOLS_OPTION = option(
    None,
    "--tools",
    metavar="FILE",
    help="OpenAI-format tools or an MCP tools/list result, as JSON or YAML.",
)
Tools = Annotated[str, TOOLS_OPTION]
ToolChoice = Annotated[
    str,
    option(
        None,
        "--tool-choice",
        metavar="CHOICE",
        help="required, auto (null when no tool fits), or a tool's name.",
    ),
]


def load_tools(argument: str) -> list["Tool"]:
    from edgegram.tasks.tools import read_tools

    is_inline = argument.lstrip().startswith(("[", "{"))
    name = "--tools" if is_inline else argument
    data = parse_json(from_system(argument), name) if is_inline else read_data(argument)
    try:
        return read_tools(data)
    except UsageError as error:
        raise UsageError(f"{name}: {error.message}", error.hint) from None
