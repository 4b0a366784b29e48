"""One record's rows at a time, to a sink and its journal."""

from collections.abc import Sequence
from typing import Any

from edgegram.records.formats import Format
from edgegram.records.journal import Journal
from edgegram.records.sink import Sink


class Output:
    """An existing file is replaced only once there is something to put in its place."""

    def __init__(self, sink: Sink, style: Format, journal: Journal | None = None) -> None:
        self._sink = sink
        self._style = style
        self._journal = journal
        self._is_started = False
        self._has_header = bool(journal and journal.records)

    def write(self, rows: Sequence[Any], failed: bool) -> None:
        self._start()
        header = "" if self._has_header else self._style.header()
        data = "".join([header, *map(self._style.row, rows)]).encode("utf-8", "backslashreplace")
        self._sink.write(data)
        self._has_header = True
        if self._journal:
            self._journal.add(data, failed)

    def finish(self) -> None:
        self._start()
        self._sink.sync()

    def _start(self) -> None:
        if not self._is_started:
            self._is_started = True
            self._sink.cut_to(self._journal.size if self._journal else 0)
            if self._journal:
                self._journal.open()
