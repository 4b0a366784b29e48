"""Results as text: JSON Lines, CSV, TSV or a table. Every row can be written as it arrives."""

import csv
import io
import logging
import re
import shutil
from collections import Counter
from itertools import zip_longest
from typing import Any, Protocol

from edgegram.errors import UsageError
from edgegram.records.jsontext import Number, compact, indented, printable
from edgegram.records.shape import Path, Shape

log = logging.getLogger("edgegram")

# Spreadsheets skip blanks and quotes before the sign, and some read full-width signs too.
_FORMULA = re.compile(r'[\t\r]|[\s"\x00-\x1f]*[=+\-@＝＋－＠]')
_NEGATIVE_NUMBER = re.compile(r"-[0-9][0-9.,]*")
_TSV_ESCAPES = str.maketrans({"\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r"})
_NARROWEST_COLUMN, _WIDEST_COLUMN, _GAP = 8, 32, "  "


class Format(Protocol):
    def header(self) -> str: ...

    def row(self, value: Any) -> str: ...


def format_named(name: str, shape: Shape, on_terminal: bool, may_colour: bool) -> Format:
    match name:
        case "jsonl":
            return JsonLines(on_terminal, on_terminal and may_colour)
        case "table":
            width = shutil.get_terminal_size((120, 24)).columns
            return Table(shape, width, on_terminal and may_colour)
    return Separated(shape, name == "tsv", on_terminal)


class JsonLines:
    def __init__(self, on_terminal: bool = False, colour: bool = False) -> None:
        self._on_terminal = on_terminal
        self._colour = colour

    def header(self) -> str:
        return ""

    def row(self, value: Any) -> str:
        return (indented(value, self._colour) if self._on_terminal else compact(value)) + "\n"


class _Columns:
    """Nested fields as `outer.inner` columns; arrays and open objects as JSON in one cell."""

    def __init__(self, shape: Shape) -> None:
        self._shape = shape
        self._paths = list(shape.columns())
        self._left_out: set[Path] = set()
        self.names = [".".join(path) if path else "value" for path in self._paths]
        if "value" in shape.members and () in self._paths:
            self.names[-1] = "."
        name, count = Counter(self.names).most_common(1)[0]
        if count > 1:
            raise UsageError(f"two columns would both be named {name!r}", "rename one of them")

    def cells(self, value: Any) -> list[Any]:
        found = dict(self._shape.cells(value))
        cells = [found.pop(path, None) for path in self._paths]
        for path in found.keys() - self._left_out:
            self._left_out.add(path)
            log.warning("left out %s: the header has no column for it", compact(found[path])[:200])
        return cells


def _text(cell: Any) -> str:
    return "" if cell is None else cell if isinstance(cell, str) else compact(cell)


def _inert_text(cell: Any) -> str:
    """A leading apostrophe makes a spreadsheet show text that it would otherwise run."""
    is_text = isinstance(cell, str) and not isinstance(cell, Number)
    if is_text and _FORMULA.match(cell) and not _NEGATIVE_NUMBER.fullmatch(cell):
        return "'" + cell
    return _text(cell)


class Separated:
    """CSV quoted as RFC 4180 says, or TSV escaped as jq's @tsv does, one row to a line."""

    def __init__(self, shape: Shape, tabs: bool, on_terminal: bool = False) -> None:
        self._columns = _Columns(shape)
        self._tabs = tabs
        self._on_terminal = on_terminal

    def header(self) -> str:
        return self._line(self._columns.names)

    def row(self, value: Any) -> str:
        return self._line(self._columns.cells(value))

    def _line(self, cells: list[Any]) -> str:
        texts = [_inert_text(cell) for cell in cells]
        if self._tabs:
            line = "\t".join(text.translate(_TSV_ESCAPES) for text in texts)
        else:
            buffer = io.StringIO()
            # Ending rows in CRLF makes the writer quote a cell that holds either character.
            csv.writer(buffer).writerow(text.replace("\0", "\\u0000") for text in texts)
            line = buffer.getvalue().removesuffix("\r\n")
        return (printable(line) if self._on_terminal else line) + "\n"


class Table:
    """Columns share the width evenly and long cells wrap, as later rows are not known yet."""

    def __init__(self, shape: Shape, width: int, colour: bool = False) -> None:
        from rich.cells import cell_len

        self._columns = _Columns(shape)
        self._colour = colour
        share = (width + len(_GAP)) // len(self._columns.names) - len(_GAP)
        share = max(_NARROWEST_COLUMN, min(share, _WIDEST_COLUMN))
        self._widths = [max(share, cell_len(printable(name))) for name in self._columns.names]

    def header(self) -> str:
        names = self._lines(self._columns.names)
        rule = _GAP.join("-" * width for width in self._widths)
        return f"\x1b[1m{names[:-1]}\x1b[0m\n{rule}\n" if self._colour else f"{names}{rule}\n"

    def row(self, value: Any) -> str:
        return self._lines(self._columns.cells(value))

    def _lines(self, cells: list[Any]) -> str:
        from rich.cells import set_cell_size

        wrapped = [
            _wrap(_text(cell), width) for cell, width in zip(cells, self._widths, strict=True)
        ]
        return "".join(
            _GAP.join(map(set_cell_size, parts, self._widths)).rstrip() + "\n"
            for parts in zip_longest(*wrapped, fillvalue="")
        )


def _wrap(text: str, width: int) -> list[str]:
    from rich.cells import cell_len, chop_cells

    lines = [""]
    for word in printable(" ".join(text.split())).split(" "):
        if lines[-1] and cell_len(lines[-1]) + 1 + cell_len(word) <= width:
            lines[-1] += " " + word
        else:
            lines[len(lines) - (not lines[-1]) :] = chop_cells(word, width) or [""]
    return lines
