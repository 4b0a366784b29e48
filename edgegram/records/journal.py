"""What `--resume` needs, kept in `.NAME.resume` beside the output file.

The first line identifies the job. Then comes one entry for each record, with the length and a
checksum of the bytes written for it. After a power cut either file may lag behind the other or end
in rubbish, so resuming trusts only the leading records on which both agree and does the rest again.
That is why no record needs an fsync.
"""

import json
import os
import struct
import zlib
from pathlib import Path
from typing import BinaryIO

from edgegram.errors import UsageError

_VERSION = 1
_ENTRY = struct.Struct("<I?I")  # length, whether the record failed, checksum
_LONGEST_HEADER = 1 << 16
_RESTART_HINT = "run without --resume to start again, or write to another file"


def _checksum(index: int, failed: bool, data: bytes) -> int:
    # Seeded, so that a block of zeros does not pass for records that wrote nothing.
    return zlib.crc32(data, zlib.crc32(b"%d %d" % (index, failed)))


class Journal:
    """`job` maps each thing that must not change, by its name in a message, to a digest of it."""

    def __init__(self, output: str, job: dict[str, str]) -> None:
        self._output = Path(output)
        self._path = journal_path(output)
        self._job = job
        self._file: BinaryIO | None = None
        self.records = 0
        self.failures = 0
        self.size = 0  # of the output

    def recover(self) -> None:
        """Count the records that are safely written. Refuses those of another job."""
        if not self._output.stat().st_size:
            return
        try:
            with open(self._path, "rb") as journal, open(self._output, "rb") as output:
                self._check_header(journal.readline(_LONGEST_HEADER))
                self._replay(journal, output)
        except FileNotFoundError:
            raise UsageError(
                f"cannot resume {self._output}: its journal {self._path.name} is missing",
                _RESTART_HINT,
            ) from None

    def open(self) -> None:
        """Call once the output is cut to `size`."""
        header = json.dumps({"version": _VERSION, "job": self._job}).encode() + b"\n"
        self._file = open(self._path, "r+b" if self.records else "wb", buffering=0)  # noqa: SIM115
        if self.records:
            end = len(self._file.readline()) + self.records * _ENTRY.size
            self._file.truncate(end)
            self._file.seek(end)
            return
        self._write(header)
        os.fsync(self._file.fileno())
        if os.name == "posix":
            folder = os.open(self._path.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)

    def add(self, records: list[tuple[bytes, bool]]) -> None:
        """What was written for each, and whether it failed."""
        entries = (
            _ENTRY.pack(len(data), failed, _checksum(index, failed, data))
            for index, (data, failed) in enumerate(records, self.records)
        )
        self._write(b"".join(entries))
        self.records += len(records)

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _write(self, data: bytes) -> None:
        assert self._file
        try:
            while data:
                data = data[self._file.write(data) :]
        except OSError as error:
            raise UsageError(f"cannot write {self._path}: {error.strerror}") from None

    def _check_header(self, line: bytes) -> None:
        if (earlier := _job_in(line)) is None:
            raise UsageError(
                f"cannot resume {self._output}: its journal is damaged or from another release",
                _RESTART_HINT,
            )
        if changed := [part for part, digest in self._job.items() if earlier.get(part) != digest]:
            raise UsageError(
                f"cannot resume {self._output}: the {' and the '.join(changed)} changed",
                _RESTART_HINT,
            )

    def _replay(self, journal: BinaryIO, output: BinaryIO) -> None:
        output_size = os.fstat(output.fileno()).st_size
        while len(entry := journal.read(_ENTRY.size)) == _ENTRY.size:
            length, failed, checksum = _ENTRY.unpack(entry)
            if self.size + length > output_size:
                return
            if checksum != _checksum(self.records, failed, output.read(length)):
                return
            self.records += 1
            self.failures += failed
            self.size += length


def journal_path(output: str) -> Path:
    return Path(output).with_name(f".{Path(output).name}.resume")


def earlier_job(output: str) -> dict[str, str]:
    """The job that began this output, or nothing if its journal does not say."""
    try:
        with open(journal_path(output), "rb") as journal:
            return _job_in(journal.readline(_LONGEST_HEADER)) or {}
    except (OSError, ValueError):
        return {}


def _job_in(line: bytes) -> dict[str, str] | None:
    try:
        header = json.loads(line)
        return dict(header["job"]) if header["version"] == _VERSION else None
    except (ValueError, LookupError, TypeError):
        return None
