"""Postal addresses, which run over several lines, of which a model tends to copy only some."""

import re

from edgegram.text.source import Span

_NOT_POSTAL = frozenset({"email", "mail", "ip", "mac", "web", "url", "wallet", "street", "line"})
# Four to six digits that are no year, as in most countries, or the British form.
_POSTCODE = re.compile(
    r"(?<![\w/-])(?!(?:19|20)\d\d\b)(?:\d{4,6}|[A-Z]{1,2}\d[A-Z\d]? \d[A-Z]{2})(?![\w/]|[-.]\d)"
)
_REST_IN_PROSE = re.compile(rf"(?:,? [A-Z][\w-]*){{1,4}},? {_POSTCODE.pattern}")
LABEL = re.compile(r"[^\n:\d]{1,24}:")
_WORD = re.compile(r"\b[^\W\d_]{2,}\b")
_MOST_LINES = 5
_LONGEST_LINE = 60  # A longer one is prose.


def is_called_for(name: list[str], description: str) -> bool:
    """Whether a field asks for a whole postal address."""
    described = re.findall(r"\w+", description.lower())[:3]
    is_address = name[-1] == "address" if "address" in name else "address" in described
    return is_address and _NOT_POSTAL.isdisjoint([*name, *described])


def could_start(lines: str, start: int) -> bool:
    """Whether the rest of the line has a word, as a registration or phone number does not."""
    line = lines[start : start + _LONGEST_LINE].partition("\n")[0]
    return bool(_WORD.search(line.rpartition(":")[2]))


def whole(lines: str, span: Span) -> Span:
    """The block of short lines that `span` is part of: back over commas, and on to a postcode."""
    start, end = span
    if rest := _REST_IN_PROSE.match(lines, end):
        end = rest.end()
    above = start
    for _ in range(_MOST_LINES):
        line = lines[_line_start(lines, above - 1) : above]
        if not (line.endswith(",\n") and _is_plain(line)):
            break
        above -= len(line)
        # A line with no number may be a name or a greeting.
        start = above if any(map(str.isdigit, line)) else start
    # Digits before any comma or line break are the number of a house.
    after_first_part = start + len(re.split("[,\n]", lines[start:end])[0])
    reach = _line_end(lines, end)
    for _ in range(_MOST_LINES):
        if _POSTCODE.search(lines, after_first_part, reach):
            last_line = lines[_line_start(lines, reach) : reach]
            if "\n" in lines[start:reach] and _is_plain(last_line):
                end = max(end, start + len(lines[start:reach].rstrip(" ,")))
            break
        line = lines[reach + 1 : _line_end(lines, reach + 1)]
        if not _is_plain(line):
            break
        reach += 1 + len(line)
    return start, end


def _is_plain(line: str) -> bool:
    return 0 < len(line) <= _LONGEST_LINE and not LABEL.match(line)


def _line_start(lines: str, position: int) -> int:
    return lines.rfind("\n", 0, max(0, position)) + 1


def _line_end(lines: str, position: int) -> int:
    return lines.find("\n", position) % (len(lines) + 1)
