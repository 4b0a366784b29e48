"""Records from a column of CSV, as spreadsheets export it.

The header is the first line that holds the wanted column, and that line also settles the
separator. A malformed row fails alone: reading goes on at the line after its first.
`csv.Sniffer` cannot take its place: it gives up on a title and on a single column, and its sample
would hold up a pipe.
"""

import csv
import logging
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from edgegram.errors import RecordError, UsageError
from edgegram.records.names import matching, name_hint
from edgegram.records.record import Record, named_text
from edgegram.records.splitter import Line, Splitter

log = logging.getLogger("edgegram")

_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"  # for a file of one column, whose commas are text
_MOST_TITLE_LINES = 50
_EXCEL_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)
_LARGEST_FIELD = 2**31 - 1  # the splitter has the real limit


class _Lines:
    """Lines that can be put back."""

    def __init__(self, splitter: Splitter) -> None:
        self.splitter = splitter
        self._lines = splitter.raw_lines()
        self._returned: deque[Line] = deque()

    def take(self) -> Line | None:
        return self._returned.popleft() if self._returned else next(self._lines, None)

    def put_back(self, lines: list[Line]) -> None:
        self._returned.extendleft(reversed(lines))


@dataclass(frozen=True)
class _Dialect:
    separator: str
    padded: bool  # a space follows each separator

    def parse(self, texts: Iterable[str]) -> list[str]:
        rows = csv.reader(
            texts, delimiter=self.separator, skipinitialspace=self.padded, strict=True
        )
        return next(rows, [])

    def read_row(self, first: Line, lines: _Lines, width: int = 0) -> tuple[list[str], list[Line]]:
        """The cells of the row that starts at `first`, and the further lines that it took."""
        taken: list[Line] = []
        try:
            return self.parse(_row_texts(first, lines, taken)), taken
        except csv.Error:
            lines.put_back(taken)
        except RecordError:
            # Lines that look like rows mean a quote that never closes, rather than a huge cell.
            rows = sum(line.text.count(self.separator) == width - 1 for line in taken)
            if width and 2 * rows < len(taken) and not taken[-1].error:
                _skip_open_cell(taken[-1], lines)
                raise
            lines.put_back(taken)
            if not taken or 2 * rows < len(taken):
                raise
        if first.text.count('"') % 2:
            raise RecordError("a quote opens a cell and is never properly closed")
        # A cell such as `"Yes," she said`: no CSV writer's work, so its quotes are its own text.
        stripped = re.sub(rf'" +(?={re.escape(self.separator)}|$)', '"', first.text)
        try:
            return self.parse([stripped]), []
        except csv.Error:
            return first.text.split(self.separator), []


def _skip_open_cell(line: Line | None, lines: _Lines) -> None:
    while line and not line.error and line.text.count('"') % 2 == 0:
        line = lines.take()


def _row_texts(first: Line, lines: _Lines, taken: list[Line]) -> Iterator[str]:
    line: Line | None = first
    size = 0
    while line:
        size += len(line.text) + 1
        if line.error or size > lines.splitter.limit + 1:
            raise line.error or lines.splitter.too_long()
        yield line.text + line.ending
        if line := lines.take():
            taken.append(line)


@dataclass(frozen=True)
class _Header:
    dialect: _Dialect
    names: list[str]
    line_count: int

    @property
    def width(self) -> int:
        return sum(map(bool, self.names))

    def is_row_under(self, above: "_Header") -> bool:
        """Whether this is data that merely holds the column's name. Titles are narrower."""
        is_alike = above.dialect in (self.dialect, _Dialect(self.dialect.separator, False))
        # Two cells may also be a label and its value, as in "Exported,2024-01-05".
        is_telling = self.width > 2 or any(name.isdigit() for name in self.names)
        return is_alike and is_telling and above.width >= self.width


def _distinct(names: list[str]) -> list[str]:
    """Every column needs a name of its own, or --keep would lose its cells."""
    given = set(names)
    distinct: dict[str, None] = {}
    for number, name in enumerate(names, 1):
        if not name or name in distinct:
            name = f"{name or 'column'}_{number}"
            while name in given or name in distinct:
                name += "_"
        distinct[name] = None
    return list(distinct)


class CsvTable:
    """Reads the header at once, and raises UsageError if the column is not in it."""

    def __init__(self, splitter: Splitter, fields: Sequence[str]) -> None:
        csv.field_size_limit(_LARGEST_FIELD)
        self._name = splitter.name
        self._lines = _Lines(splitter)
        self._separators = _SEPARATORS
        self.columns: list[str] = []
        self.title_lines = 0
        header = self._find_header(fields[0] if fields else None)
        if header is None:
            return
        names = list(header.names)
        while not names[-1]:
            names.pop()
        self._dialect = header.dialect
        self._indices = [self._index_of(field, names) for field in fields] or [len(names) - 1]
        self.columns = _distinct(names)

    def _index_of(self, field: str, names: list[str]) -> int:
        if not (found := matching(field, names)):
            raise UsageError(f"{self._name} has no column {field!r}", name_hint(field, names))
        if len(found) > 1:
            raise UsageError(
                f"{self._name} has {len(found)} columns that {field!r} could mean",
                "rename one of them, or spell the name exactly as the header does",
            )
        return names.index(found[0])

    def records(self) -> Iterator[Record]:
        if self.title_lines:
            log.warning("%s: skipped %d line(s) above the header", self._name, self.title_lines)
        while self.columns and (line := self._lines.take()):
            try:
                cells, _ = self._dialect.read_row(line, self._lines, len(self.columns))
            except RecordError as error:
                yield Record(self._name, line.number, row={}, error=error)
                continue
            if any(map(str.strip, cells)):
                yield self._record(line, cells)

    def _record(self, line: Line, cells: list[str]) -> Record:
        row: dict[str, Any] = dict.fromkeys(self.columns, "")
        row.update(zip(self.columns, cells, strict=False))
        if len(cells) > max(self._indices) and not any(map(str.strip, cells[len(self.columns) :])):
            text = named_text([(self.columns[at], cells[at]) for at in self._indices])
            return Record(self._name, line.number, text, row)
        hint = f"put quotes around a cell that holds {self._dialect.separator!r}"
        error = RecordError(
            f"the row has {len(cells)} cell(s) and the header has {len(self.columns)}",
            hint if len(cells) > len(self.columns) else None,
        )
        return Record(self._name, line.number, row=row, error=error)

    def _find_header(self, field: str | None) -> _Header | None:
        seen: list[_Header] = []
        while len(seen) < _MOST_TITLE_LINES and (line := self._next_filled_line()):
            readings = self._readings(line)
            header = self._holding(field, readings)
            if header and header.width == 1 and field and self._wider_header_follows(field):
                header = None  # a title that happens to be the column's name
            if header and not any(map(header.is_row_under, seen)):
                for _ in range(header.line_count - 1):
                    self._lines.take()
                self.title_lines = len(seen)
                return header
            seen.append(max(readings, key=lambda reading: reading.width))
            if not field:
                break
        if not seen:
            return None
        names = max(seen, key=lambda reading: reading.width).names
        if not field:
            raise UsageError("--csv needs --field COLUMN", name_hint("", names))
        raise UsageError(f"{self._name} has no column {field!r}", name_hint(field, names))

    def _holding(self, field: str | None, readings: list[_Header]) -> _Header | None:
        if not field:
            return readings[0] if all(len(other.names) == 1 for other in readings) else None
        holding = [reading for reading in readings if matching(field, reading.names)]
        return max(holding, key=lambda reading: len(reading.names), default=None)

    def _wider_header_follows(self, field: str) -> bool:
        line = self._next_filled_line(skip_errors=False)
        if line is None:
            return False
        header = None if line.error else self._holding(field, self._readings(line))
        self._lines.put_back([line])
        return header is not None and header.width > 1

    def _next_filled_line(self, skip_errors: bool = True) -> Line | None:
        while line := self._lines.take():
            if line.error and skip_errors:
                raise UsageError(
                    f"{self._name}:{line.number}: {line.error.message}", line.error.hint
                )
            if line.number == 1 and (named := _EXCEL_SEPARATOR_LINE.fullmatch(line.text)):
                self._separators = named[1]
            elif line.error or line.text.strip(f' "{_SEPARATORS}'):
                return line
        return None

    def _readings(self, line: Line) -> list[_Header]:
        """The line as a header, once for each separator that it may have."""
        readings = []
        for separator in [_NO_SEPARATOR, *self._separators]:
            dialect = _Dialect(separator, padded=f"{separator} " in line.text)
            try:
                cells, taken = dialect.read_row(line, self._lines)
            except RecordError:
                cells, taken = [line.text], []
            self._lines.put_back(taken)
            names = [cell.strip() for cell in cells]
            readings.append(_Header(dialect, names, 1 + len(taken)))
        return readings
