"""The input of a job: files or stdin, read as records in one of the layouts."""

import hashlib
import logging
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Enum

from edgegram.errors import RecordError, UsageError
from edgegram.files.textstream import STDIN, check_encoding, open_text, status_of
from edgegram.records.csvrows import CsvTable
from edgegram.records.jsonrows import json_records
from edgegram.records.record import Record
from edgegram.records.splitter import Splitter

MAX_RECORD_CHARACTERS = 4_000_000


class Layout(Enum):
    WHOLE = "whole"
    LINES = "lines"
    PARAGRAPHS = "paragraphs"
    NUL = "nul"
    JSONL = "jsonl"
    CSV = "csv"


@dataclass(frozen=True)
class Reading:
    layout: Layout = Layout.WHOLE
    field: str | tuple[str, ...] | None = None  # One is a str, as resume journals have it.
    encoding: str | None = None
    limit: int = MAX_RECORD_CHARACTERS

    @property
    def fields(self) -> tuple[str, ...]:
        return (self.field,) * bool(self.field) if isinstance(self.field, str) else self.field or ()

    @property
    def has_rows(self) -> bool:
        return self.layout in (Layout.CSV, Layout.JSONL)


class Source:
    """Checks at once that every file can be read. No files means standard input."""

    skips_empty_input = True

    def __init__(self, paths: Sequence[str], reading: Reading) -> None:
        if reading.encoding:
            check_encoding(reading.encoding)
        self.paths = list(paths) or [STDIN]
        self.reading = reading
        statuses = {path: status_of(path) for path in self.paths}
        sizes = {p: s.st_size for p, s in statuses.items() if stat.S_ISREG(s.st_mode)}
        self._rereadable = [path for path in self.paths if path in sizes and path != STDIN]
        self.size = (
            sum(map(sizes.__getitem__, self.paths)) if sizes.keys() == statuses.keys() else 0
        )
        self.bytes_done = 0

    @property
    def is_rereadable(self) -> bool:
        return bool(self.paths) and self._rereadable == self.paths

    @property
    def is_one_record(self) -> bool:
        return self.reading.layout is Layout.WHOLE and len(self.paths) <= 1

    def __iter__(self) -> Iterator[Record]:
        self.bytes_done = 0
        for path in self.paths:
            before = self.bytes_done
            with self._open(path) as splitter:
                for record in self._records(splitter):
                    self.bytes_done = before + splitter.bytes_done
                    yield record

    def survey(self, keep: bool) -> Iterator[Record]:
        """Look ahead in the files that can be read twice, so that a bad one stops the job early.

        Yields the first record of each or, with `keep`, every record that may bring a new name.
        """
        if self.reading.layout is Layout.WHOLE:
            return
        every_row = keep and self.reading.layout is Layout.JSONL
        for path in self._rereadable:
            with _notices_muted(), self._open(path) as splitter:
                for record in self._records(splitter):
                    yield record
                    if not (every_row or (keep and record.row == {})):
                        break

    def digest(self) -> str:
        """Of the contents of the files."""
        digest = hashlib.sha256()
        for path in self.paths:
            with open(path, "rb") as file:
                while block := file.read(1 << 20):
                    digest.update(block)
                digest.update(b"\0%d" % file.tell())
        return digest.hexdigest()

    @contextmanager
    def _open(self, path: str) -> Iterator[Splitter]:
        with open_text(path, self.reading.encoding, self.reading.layout is Layout.NUL) as stream:
            yield Splitter(stream, self.reading.limit)

    def _records(self, splitter: Splitter) -> Iterator[Record]:
        match self.reading.layout:
            case Layout.WHOLE:
                return self._whole(splitter)
            case Layout.LINES:
                return splitter.lines()
            case Layout.PARAGRAPHS:
                return splitter.paragraphs()
            case Layout.NUL:
                return splitter.nul_separated()
            case Layout.JSONL:
                return json_records(splitter, self.reading.fields or ["."])
            case Layout.CSV:
                return CsvTable(splitter, self.reading.fields).records()

    def _whole(self, splitter: Splitter) -> Iterator[Record]:
        try:
            record = splitter.whole()
        except UsageError as error:
            if self.is_one_record:
                raise
            # Each file is one record here, and one picture in a folder must not stop the job.
            cause = error.message.replace(splitter.name, "the file", 1)
            record = Record(splitter.name, 1, error=RecordError(cause, error.hint))
        if not (self.is_one_record and record.is_blank and self.skips_empty_input):
            yield record


class Literal(Source):
    """One record, given as an argument."""

    def __init__(self, name: str, text: str) -> None:
        self.paths, self._rereadable, self.reading = [], [], Reading()
        self.size = self.bytes_done = 0
        self._record = Record(name, 1, text)

    def __iter__(self) -> Iterator[Record]:
        yield self._record


@contextmanager
def _notices_muted() -> Iterator[None]:
    """The real reading gives them."""
    log = logging.getLogger("edgegram")
    log.disabled = True
    try:
        yield
    finally:
        log.disabled = False
