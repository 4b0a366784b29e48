"""Cut a stream into lines, paragraphs or NUL-separated records.

Each record is yielded as soon as its end has arrived, and no more than `limit` characters of it
are ever held.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from edgegram.errors import RecordError
from edgegram.files.textstream import TextStream
from edgegram.records.record import Record

_LINE_END = re.compile(r"\r\n|\n|\r")
_NUL = re.compile("\0")


class Line(NamedTuple):
    number: int
    text: str
    ending: str
    error: RecordError | None = None

    @property
    def is_blank(self) -> bool:
        return not self.error and not self.text.strip()


class Splitter:
    def __init__(self, stream: TextStream, limit: int) -> None:
        self.name = stream.name
        self.limit = limit
        self._stream = stream
        self._unread = 0  # characters of the current chunk that no record has reached

    @property
    def bytes_done(self) -> int:
        """About how far into the stream the last record ended."""
        stream = self._stream
        return round(stream.bytes_read * (1 - self._unread / max(stream.characters_read, 1)))

    def too_long(self) -> RecordError:
        return RecordError(
            f"the record is over {self.limit:,} characters long",
            "split it with --lines or --paragraphs, or raise --max-record",
        )

    def whole(self) -> Record:
        chunks = []
        for chunk in self._stream.chunks():
            chunks.append(chunk)
            if self._stream.characters_read > self.limit:
                break
        return self._record(self._line(1, chunks, self._stream.characters_read, ""))

    def lines(self) -> Iterator[Record]:
        return map(self._record, self.raw_lines())

    def nul_separated(self) -> Iterator[Record]:
        return map(self._record, self._cut(_NUL))

    def paragraphs(self) -> Iterator[Record]:
        lines = self.raw_lines()
        for first in lines:
            if first.is_blank:
                continue
            parts, size, error, ending = [first.text], len(first.text), first.error, first.ending
            for line in lines:
                if line.is_blank:
                    break
                size += len(ending) + len(line.text)
                error = error or line.error or (self.too_long() if size > self.limit else None)
                if not error:
                    parts += [ending, line.text]
                ending = line.ending
            yield Record(self.name, first.number, "" if error else "".join(parts), error=error)

    def raw_lines(self) -> Iterator[Line]:
        return self._cut(_LINE_END)

    def _cut(self, separator: re.Pattern[str]) -> Iterator[Line]:
        parts: list[str] = []
        number, size, after_cr = 1, 0, False
        for chunk in self._stream.chunks():
            # A line that ended in CR has gone out already: waiting for a possible LF could block.
            start = int(after_cr and chunk[0] == "\n")
            after_cr = separator is _LINE_END and chunk[-1] == "\r"
            for end in separator.finditer(chunk, start):
                parts.append(chunk[start : end.start()])
                self._unread = len(chunk) - end.end()
                yield self._line(number, parts, size + len(parts[-1]), end[0])
                parts, number, size, start = [], number + 1, 0, end.end()
            size += len(chunk) - start
            if size <= self.limit:
                parts.append(chunk[start:])
        self._unread = 0
        if size and parts != ["\x1a"]:  # DOS tools end a file with Ctrl-Z
            yield self._line(number, parts, size, "")

    def _line(self, number: int, parts: list[str], size: int, ending: str) -> Line:
        if size > self.limit:
            return Line(number, "", ending, self.too_long())
        try:
            # `cat` leaves the byte-order marks of later files in the middle of a stream.
            return Line(number, self._stream.repair("".join(parts).lstrip("\ufeff")), ending)
        except RecordError as error:
            return Line(number, "", ending, RecordError(f"the text {error.message}", error.hint))

    def _record(self, line: Line) -> Record:
        return Record(self.name, line.number, line.text, error=line.error)
