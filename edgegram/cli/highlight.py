"""`--show`: a record's text with the spans that its values came from."""

from collections.abc import Mapping
from itertools import cycle
from typing import TYPE_CHECKING

from edgegram.files.textfile import plain_newlines
from edgegram.records.jsontext import printable

if TYPE_CHECKING:
    from edgegram.tasks.result import Evidence

_COLOURS = ("1;32", "1;33", "1;36", "1;35", "1;34", "1;31")


def highlighted(text: str, fields: Mapping[str, "Evidence"], colour: bool) -> str:
    """Each span as `[London](city)`, or in colour. Spans that overlap are shown as one."""
    marks: list[tuple[int, int, list[str]]] = []
    for (start, end), pointer in sorted((e.span, p) for p, e in fields.items() if e.span):
        names = [pointer.removeprefix("/") or "value"]
        if marks and start < marks[-1][1]:
            start, earlier_end, earlier_names = marks.pop()
            end, names = max(end, earlier_end), earlier_names + names
        marks.append((start, end, names))

    parts, done = [], 0
    for (start, end, names), style in zip(marks, cycle(_COLOURS)):
        span, label = _safe(text[start:end]), _safe(", ".join(names))
        marked = f"\x1b[{style}m{span}\x1b[0m\x1b[2m({label})\x1b[0m"
        parts += [_safe(text[done:start]), marked if colour else f"[{span}]({label})"]
        done = end
    return "".join([*parts, _safe(text[done:])]).rstrip("\n")


def _safe(text: str) -> str:
    return printable(plain_newlines(text))
