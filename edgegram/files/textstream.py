"""Bytes to text, for files and pipes of unknown origin.

A stream is decoded in two steps. `TextStream.chunks` decodes it as UTF-8 (or what its first bytes
or the user say) and keeps undecodable bytes as lone surrogates. Once the text is cut into records,
`TextStream.repair` settles those bytes, so damage costs one record and never the whole stream.

No detector replaces these rules: one needs the whole input, and on a short line it guesses wrong.
charset-normalizer reads "São Paulo" in Windows-1252 as "Săo Paulo".
"""

import codecs
import logging
import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import RawIOBase
from pathlib import Path

from edgegram.errors import RecordError, UsageError
from edgegram.system.suggest import did_you_mean

log = logging.getLogger("edgegram")

STDIN = "-"
_CHUNK_BYTES = 1 << 16
_SNIFF_BYTES = 16

# UTF-32 comes first: its little-endian mark starts with that of UTF-16.
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}

# By the start of a media type: a command that gets at such a file's text.
_CONVERTERS = {
    "application/pdf": "pdftotext FILE -",
    "image/": "tesseract FILE -",
    "application/x-gzip": "zcat FILE",
    "application/x-bzip2": "bzcat FILE",
    "application/x-xz": "xzcat FILE",
    "application/zstd": "zstdcat FILE",
}
_CONVERT_HINT = "convert it to text or CSV first, with a tool such as pdftotext or pandoc"
_ENCODING_HINT = "save the file as UTF-8, or name an input's encoding with --encoding"

# Control bytes that text files do not hold. Bell, backspace and escape are common in logs.
_RARE_CONTROLS = re.compile(rb"[\x01-\x06\x0e-\x1a\x1c-\x1f]")
_UNDECODED = re.compile("[\udc80-\udcff]")
_SURROGATE = re.compile("[\ud800-\udfff]")
# Western text has no word of five accented letters in a row; Cyrillic, Greek and CJK code pages do.
_FOREIGN_WORD = re.compile(rb"[\xc0-\xff][\x80-\xff]{3}[\xc0-\xff]|([\x82\x83].){3}")

codecs.register_error("edgegram.mark", lambda error: ("\udcff", error.end))


def check_encoding(encoding: str) -> None:
    try:
        b"?".decode(encoding, "edgegram.mark")
    except (LookupError, UnicodeError):
        raise UsageError(
            f"unknown encoding {encoding!r}",
            "use a name such as utf-8, utf-16, cp1252, cp1251, shift_jis or gbk",
        ) from None


class TextStream:
    """The text of a file or pipe, read in pieces as they arrive."""

    def __init__(
        self, source: RawIOBase, name: str, encoding: str | None = None, nul_separated: bool = False
    ) -> None:
        self.name = name
        self._source = source
        self._encoding = encoding
        self._nul_separated = nul_separated
        self._may_be_western = encoding is None
        self._multibyte_characters = 0
        self._undecoded_bytes = 0
        self._told: set[str] = set()
        self._has_ended = False
        self.bytes_read = 0
        self.characters_read = 0

    def chunks(self) -> Iterator[str]:
        """Non-empty pieces of the text, without a byte-order mark and not yet repaired."""
        data = self._read_head()
        self._encoding = self._choose_encoding(data)
        errors = "surrogateescape" if self._encoding == "utf-8" else "edgegram.mark"
        decoder = codecs.getincrementaldecoder(self._encoding)(errors)
        while True:
            text = decoder.decode(data, final=not data)
            if not self.characters_read:
                text = text.lstrip("\ufeff")
            self.characters_read += len(text)
            if text:
                yield text
            if not data:
                return
            data = self._read()

    def repair(self, text: str) -> str:
        """A record cut from `chunks`, as real text. Raises RecordError when it is damaged."""
        if "\0" in text:
            self._tell_once("holds NUL bytes: pass -0 if they separate its records")
        if text.isascii():
            return text
        undecoded = len(_UNDECODED.findall(text))
        self._undecoded_bytes += undecoded
        self._multibyte_characters += len(text) - len(text.encode("ascii", "ignore")) - undecoded
        if not _SURROGATE.search(text):
            return text
        # Where most of the non-ASCII text so far is sound UTF-8, the rest is damage to it.
        if self._may_be_western and self._multibyte_characters < self._undecoded_bytes:
            return self._as_western(text)
        raise RecordError(f"holds bytes that are not valid {self._encoding}", _ENCODING_HINT)

    def _as_western(self, text: str) -> str:
        neither = RecordError("is neither UTF-8 nor Windows-1252 text", _ENCODING_HINT)
        data = text.encode("utf-8", "surrogateescape")
        if _FOREIGN_WORD.search(data):
            raise neither
        try:
            text = data.decode("cp1252")
        except UnicodeDecodeError:
            raise neither from None
        self._tell_once("is not UTF-8: reading it as Windows-1252")
        return text

    def _tell_once(self, notice: str) -> None:
        if notice not in self._told:
            self._told.add(notice)
            log.warning("%s %s", self.name, notice)

    def _read(self) -> bytes:
        if self._has_ended:  # a terminal would wait for a second Ctrl-D
            return b""
        try:
            while (data := self._source.read(_CHUNK_BYTES)) is None:
                _wait_for_input(self._source)
        except OSError as error:
            raise UsageError(f"cannot read {self.name}: {error.strerror}") from None
        self.bytes_read += len(data)
        self._has_ended = not data
        return data

    def _read_head(self) -> bytes:
        """Enough to tell the encoding, but never wait for more than a first record."""
        head = b""
        record_end = rb"\x00" if self._nul_separated else rb"[\r\n]"
        while len(head) < _SNIFF_BYTES and not re.search(record_end, head):
            if not (data := self._read()):
                break
            head += data
        return head

    def _choose_encoding(self, head: bytes) -> str:
        marked = next((e for mark, e in _BYTE_ORDER_MARKS.items() if head.startswith(mark)), None)
        encoding = codecs.lookup(self._encoding).name if self._encoding else None
        if encoding in ("utf-16", "utf-32"):
            encoding += "-be" if head.startswith(b"\0") else "-le"
        encoding = marked or encoding or (None if self._nul_separated else _unmarked_utf16(head))
        self._may_be_western = not encoding
        if not (marked or (encoding or "").startswith(("utf-16", "utf-32"))):
            self._refuse_binary(head, is_named=bool(encoding))
        return encoding or "utf-8"

    def _refuse_binary(self, head: bytes, is_named: bool) -> None:
        """Signatures only name what looks binary: a text may well start with `BM` or `ID3`."""
        if not (
            _looks_binary(head.replace(b"\0", b"\n") if self._nul_separated else head)
            or re.match(rb"%PDF-\d", head)
        ):
            return
        import puremagic

        known = None
        with suppress(puremagic.PureError, ValueError):
            known = next(iter(puremagic.magic_string(head)), None)
        if known:
            command = next((y for x, y in _CONVERTERS.items() if known.mime_type.startswith(x)), "")
            hint = f"pipe its text in: {command}" if command else _CONVERT_HINT
            raise UsageError(f"{self.name} is binary data ({known.name}), not text", hint)
        if not is_named:
            raise UsageError(f"{self.name} is binary data, not text", _CONVERT_HINT)


def _wait_for_input(source: RawIOBase) -> None:
    """Some parents hand down a non-blocking stdin."""
    import select

    select.select([source], [], [])


def _unmarked_utf16(head: bytes) -> str | None:
    """Mostly Latin text in UTF-16 has NUL in every other byte."""
    pairs = len(head) // 2
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if pairs < 2 or max(even, odd) <= pairs / 2 or min(even, odd) > pairs / 10:
        return None
    encoding = "utf-16-le" if odd > even else "utf-16-be"
    text = head.decode(encoding, "ignore").encode()
    return None if _RARE_CONTROLS.search(text) else encoding


def _looks_binary(head: bytes) -> bool:
    controls = len(_RARE_CONTROLS.findall(head)) + head.count(0)
    undecodable = _UNDECODED.search(head.decode("utf-8", "surrogateescape")[:-3])
    # A tenth of random bytes are such controls. A log with a few of them is still text.
    return controls > len(head) * (0.03 if undecodable else 0.3)


def from_system(argument: str | Path) -> str:
    """An argument or file name as text, even where the locale could not decode it."""
    if not _SURROGATE.search(str(argument)):
        return str(argument)
    data = os.fsencode(argument)
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("cp1252", "replace")


def display_name(path: str | Path) -> str:
    return "<stdin>" if path == STDIN else from_system(path)


def status_of(path: str | Path) -> os.stat_result:
    """What `path` is. Raises UsageError when it cannot be read."""
    try:
        status = os.fstat(0) if path == STDIN else os.stat(path)
    except FileNotFoundError:
        raise missing_file(path) from None
    except OSError as error:
        raise UsageError(f"cannot read {display_name(path)}: {error.strerror}") from None
    if stat.S_ISDIR(status.st_mode):
        raise UsageError(f"{path} is a folder", f"name the files in it: {os.path.join(path, '*')}")
    if path != STDIN and not os.access(path, os.R_OK):
        raise UsageError(f"cannot read {path}: Permission denied")
    return status


def missing_file(path: str | Path) -> UsageError:
    folder, name = os.path.split(path)
    try:
        neighbours = os.listdir(folder or ".")
    except OSError:
        neighbours = []
    return UsageError(f"{path}: no such file", did_you_mean(name, neighbours, cutoff=0.75))


@contextmanager
def open_text(
    path: str | Path, encoding: str | None = None, nul_separated: bool = False
) -> Iterator[TextStream]:
    """The text of a file, or of standard input for the string "-"."""
    status_of(path)
    try:
        # Unbuffered, so that a read returns what has arrived and holds no lock at exit.
        source = open(0 if path == STDIN else path, "rb", buffering=0, closefd=path != STDIN)  # noqa: SIM115
    except OSError as error:
        raise UsageError(f"cannot read {display_name(path)}: {error.strerror}") from None
    with source:
        yield TextStream(source, display_name(path), encoding, nul_separated)
