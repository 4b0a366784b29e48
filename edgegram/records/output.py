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
        self._pending: list[tuple[bytes, bool]] = []
        self._has_header = bool(journal and journal.records)

    def add(self, rows: Sequence[Any], failed: bool) -> None:
        """They are written by the next `flush`."""
        header = "" if self._has_header else self._style.header()
        data = "".join([header, *map(self._style.row, rows)]).encode("utf-8", "backslashreplace")
        self._pending.append((data, failed))
        self._has_header = True

    def flush(self) -> None:
        pending, self._pending = self._pending, []
        if pending:
            self._start()
            self._sink.write(b"".join(data for data, _ in pending))
        if pending and self._journal:
            self._journal.add(pending)

    def finish(self) -> None:
        self.flush()
        self._start()
        self._sink.sync()

    def _start(self) -> None:
        if not self._is_started:
            self._is_started = True
            self._sink.cut_to(self._journal.size if self._journal else 0)
            if self._journal:
                self._journal.open()
