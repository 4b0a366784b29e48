"""`edgegram check`."""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

from edgegram.cli import terminal
from edgegram.cli.command import command, new_app
from edgegram.cli.constraints import ConstraintOptions
from edgegram.cli.inputs import Files, InputOptions, announce_keyboard_input
from edgegram.cli.options import option
from edgegram.files import exact_json
from edgegram.files.textfile import plain_newlines
from edgegram.records.jsontext import printable
from edgegram.records.record import Record
from edgegram.records.sink import Sink
from edgegram.records.source import Layout

if TYPE_CHECKING:
    from edgegram.grammar.grammar import Grammar

app = new_app()

_EXCERPT_CHARACTERS = 20


@command(
    app,
    examples=[
        "echo '(1+2)*3' | edgegram check --grammar arithmetic",
        "edgegram check --schema order.json orders/*.json",
        "edgegram check -q --schema order.json --lines orders.jsonl",
    ],
)
def check(
    *,
    files: Files = None,
    constraint: ConstraintOptions,
    exact: Annotated[
        bool, option(None, "--exact", help="Do not overlook a final newline or CRLF line ends.")
    ] = False,
    inputs: InputOptions,
) -> int:
    """Say whether text matches, and where it first fails. No model is needed.

    A schema accepts any key order and spacing here. With -q, only mismatches are printed.
    """
    source = inputs.source(files)
    source.skips_empty_input = False
    grammar = constraint.load(narrow=False)
    sink = Sink(inputs=source.paths)
    announce_keyboard_input(source.paths)
    is_whole = source.reading.layout is Layout.WHOLE
    status = 0
    for record in source:
        if record.error:
            terminal.report(f"{record.where}: {record.error.message}", record.error.hint)
            status = 1
        elif fault := _fault(grammar, record, exact):
            sink.write(printable(f"{fault}\n").encode())
            status = 1
        elif not terminal.is_quiet():
            sink.write(printable(f"{record.file if is_whole else record.where}: ok\n").encode())
    return status


def _fault(grammar: "Grammar", record: Record, exact: bool) -> str | None:
    nearest: tuple[tuple[int, int], str] | None = None
    for text in [record.text] if exact else _readings(record.text):
        offset = grammar.first_mismatch(text)
        if offset is None:
            return _unenforced_fault(grammar, record, text)
        excerpt = json.dumps(text[offset : offset + _EXCERPT_CHARACTERS], ensure_ascii=False)
        cause = f"unexpected {excerpt}" if offset < len(text) else "the text ends too early"
        lines = plain_newlines(text[:offset]).split("\n")
        place = (record.line + len(lines) - 1, len(lines[-1]) + 1)
        if nearest is None or place >= nearest[0]:
            nearest = place, cause
    assert nearest
    (line, column), cause = nearest
    return f"{record.file}:{line}:{column}: no match: {cause}"


def _readings(text: str) -> Iterator[str]:
    """The text as it is, then without what `echo` and editors add."""
    plain = plain_newlines(text)
    return iter(dict.fromkeys([text, plain, plain.removesuffix("\n")]))


def _unenforced_fault(grammar: "Grammar", record: Record, text: str) -> str | None:
    if not grammar.unenforced:
        return None
    from edgegram.grammar.schema import validate

    cause = validate(grammar.schema, exact_json.loads(text))
    return cause and f"{record.where}: no match: {cause}"
