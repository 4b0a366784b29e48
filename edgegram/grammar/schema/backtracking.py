"""Runs an ECMA-262 pattern with the `regex` package, which has what no automaton can do."""

import re
from functools import lru_cache
from typing import Any

_SECONDS = 2.0
_MAX_UNROLLED = 100_000  # the package writes out least counts, at 250 bytes a character

_WORD = "0-9A-Z_a-z"
_BOUNDARY = f"(?:(?<=[{_WORD}])(?![{_WORD}])|(?<![{_WORD}])(?=[{_WORD}]))"
_CLASSES = {
    "d": "0-9",
    "w": _WORD,
    "s": r"\t-\r \xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff",
}
_OUTSIDE_A_CLASS = {
    "$": r"\Z",
    ".": r"[^\n\r\u2028\u2029]",
    r"\b": _BOUNDARY,
    r"\B": f"(?!{_BOUNDARY})",
    "[]": "(?!)",
    "[^]": r"[\x00-\U0010ffff]",
}
_ESCAPE = (
    r"\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|\\u\{[0-9A-Fa-f]+\}|\\c[A-Za-z]|\\k<\w+>"
    r"|\\[pP]\{[^}]*\}|\\."
)
_COUNT = re.compile(r"\{(\d{1,12})(?:,\d*)?\}")
_TOKEN = re.compile(rf"\[(?:\\.|[^\]\\])*\]|\{{\d+(?:,\d*)?\}}|{_ESCAPE}|.", re.DOTALL)
_CLASS_TOKEN = re.compile(rf"{_ESCAPE}|.", re.DOTALL)


class PatternError(Exception):
    """The pattern is malformed, or took too long."""


def search(pattern: str, text: str) -> bool:
    try:
        return _compiled(pattern).search(text, timeout=_SECONDS) is not None
    except TimeoutError:
        raise PatternError(f"the pattern {pattern!r} takes too long") from None


def can_run(pattern: str) -> bool:
    try:
        _compiled(pattern)
    except PatternError:
        return False
    return True


@lru_cache(maxsize=256)
def _compiled(pattern: str) -> Any:
    import regex

    tokens = _TOKEN.findall(pattern)
    if _unrolled_size(tokens) > _MAX_UNROLLED:
        raise PatternError(f"the pattern {pattern!r} is too large")
    try:
        # Version 1 lets classes nest, which `[^\W_]` needs.
        return regex.compile("".join(map(_translate, tokens)), regex.VERSION1)
    except (regex.error, ValueError, OverflowError, RecursionError) as error:
        raise PatternError(f"the pattern {pattern!r} is malformed: {error}") from None


def _unrolled_size(tokens: list[str]) -> int:
    sizes, last = [0], 0  # of each open group, and of what a count would repeat
    for token in tokens:
        if token == "(":
            sizes.append(0)
        elif count := _COUNT.fullmatch(token):
            sizes[-1] += last * max(int(count[1]) - 1, 0)
        else:
            last = sizes.pop() if token == ")" and len(sizes) > 1 else 1
            sizes[-1] += last
    return sum(sizes)


def _translate(token: str) -> str:
    if token in _OUTSIDE_A_CLASS:
        return _OUTSIDE_A_CLASS[token]
    if token.startswith("[") and len(token) > 1:
        return _translate_class(token)
    return _translate_escape(token)


def _translate_class(token: str) -> str:
    opening = "[^" if token.startswith("[^") else "["
    items = _CLASS_TOKEN.findall(token[len(opening) : -1])
    parts = [
        _translate_escape(item) if item.startswith("\\") else re.escape(item) for item in items
    ]
    index = 1
    while index < len(items) - 1:
        ends_are_single = not any(parts[i].startswith(("[", r"\p")) for i in (index - 1, index + 1))
        if items[index] == "-" and ends_are_single:
            parts[index] = "-"
            index += 2
        index += 1
    return f"{opening}{''.join(parts)}]"


def _translate_escape(token: str) -> str:
    if not token.startswith("\\") or len(token) < 2:
        return token
    letter = token[1]
    if letter.lower() in _CLASSES:
        return f"[{'^' if letter.isupper() else ''}{_CLASSES[letter.lower()]}]"
    if len(token) == 2:
        is_known = not letter.isalpha() or letter in "bfnrtvuxpPAZz"
        return token if is_known else letter
    if letter == "k":
        return f"(?P={token[3:-1]})"
    if letter == "c":
        return f"\\x{ord(token[2]) % 32:02x}"
    if token.startswith("\\u{"):
        return f"\\U{int(token[3:-1], 16):08x}"
    if letter == "u":
        return bytes.fromhex(token.replace("\\u", "")).decode("utf-16-be")
    return token
