"""A cursor over source text, whose errors show the place with a caret."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable

from edgegram.errors import GrammarError

MAX_DEPTH = 100
"""How deep an expression may nest: later passes recurse over it."""
MAX_COUNT = 1_000_000_000
"""The largest bound of a repeat: the matcher's counters hold 32 bits."""

_EXCERPT_RADIUS = 50
_LINE_END = re.compile(r"\r\n|\r|\n")


class Scanner:
    def __init__(self, text: str, name: str) -> None:
        self.text = text
        self.name = name
        self.position = 0

    def peek(self) -> str:
        """The next character, or "" at the end."""
        return self.text[self.position : self.position + 1]

    def take(self, expected: str) -> bool:
        found = self.text.startswith(expected, self.position)
        if found:
            self.position += len(expected)
        return found

    def match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        found = pattern.match(self.text, self.position)
        if found:
            self.position = found.end()
        return found

    def count(self, digits: str, at: int) -> int:
        """The bound of a repeat."""
        digits = digits.lstrip("0") or "0"
        if len(digits) > len(str(MAX_COUNT)) or int(digits) > MAX_COUNT:
            raise self.error(f"a repeat's bound may be at most {MAX_COUNT:,}", at=at)
        return int(digits)

    def expected(self, what: str, hint: str | None = None) -> GrammarError:
        char = self.peek()
        found = {"": "the end", "\n": "the end of the line", "\r": "the end of the line"}
        return self.error(f"expected {what}, found {found.get(char, repr(char))}", hint)

    def error(self, message: str, hint: str | None = None, at: int | None = None) -> GrammarError:
        at = self.position if at is None else at
        lines = _LINE_END.split(self.text[:at])
        before = lines[-1]
        after = _LINE_END.split(self.text[at : at + _EXCERPT_RADIUS + 1])[0]
        place = f"{self.name}:{len(lines)}:{len(before) + 1}"
        if len(before) > _EXCERPT_RADIUS:
            before = "..." + before[-_EXCERPT_RADIUS:]
        if len(after) > _EXCERPT_RADIUS:
            after = after[:_EXCERPT_RADIUS] + "..."
        indent = " " * sum(map(_width, _printable(before)))
        return GrammarError(
            f"{place}: {message}\n  {_printable(before + after)}\n  {indent}^", hint
        )


def suggest(word: str, known: Iterable[str]) -> str | None:
    """A hint that names the known word closest to a misspelt one."""
    import difflib

    close = difflib.get_close_matches(word[:100], list(known), n=1)
    return f"did you mean '{close[0]}'?" if close else None


def _printable(text: str) -> str:
    return "".join(char if char.isprintable() else " " for char in text)


def _width(char: str) -> int:
    if unicodedata.combining(char):
        return 0
    return 2 if unicodedata.east_asian_width(char) in "WF" else 1
