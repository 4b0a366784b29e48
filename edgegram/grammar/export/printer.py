"""Flat rules as GBNF text."""

from __future__ import annotations

from edgegram.grammar.export.rulebook import options_of
from edgegram.grammar.ir import (
    Chars,
    Choice,
    Expr,
    Literal,
    Ranges,
    Ref,
    Repeat,
    Rules,
    Sequence,
    Tokens,
)
from edgegram.grammar.ranges import invert, without_surrogates

_ESCAPES = {"\n": r"\n", "\r": r"\r", "\t": r"\t", "\\": r"\\"}
_REPEATS = {(0, None): "*", (1, None): "+", (0, 1): "?"}


def print_rules(rules: Rules) -> str:
    return "".join(f"{name} ::= {_alternatives(body)}\n" for name, body in rules.items())


def _alternatives(expr: Expr) -> str:
    return " | ".join(map(_sequence, options_of(expr)))


def _sequence(expr: Expr) -> str:
    return " ".join(map(_repeated, expr.parts if isinstance(expr, Sequence) else [expr])) or '""'


def _repeated(expr: Expr) -> str:
    if not isinstance(expr, Repeat):
        return _atom(expr)
    most = "" if expr.most is None else expr.most
    bounds = f"{{{most}}}" if expr.least == most else f"{{{expr.least},{most}}}"
    return _atom(expr.body) + _REPEATS.get((expr.least, expr.most), bounds)


def _atom(expr: Expr) -> str:
    match expr:
        case Ref(name):
            return name
        case Literal(text):
            return '"' + "".join(r"\"" if char == '"' else _char(char) for char in text) + '"'
        case Chars(ranges):
            others = without_surrogates(invert(ranges))
            # Beyond ASCII, llama.cpp's negated classes reject tokens that hold part of a character.
            if len(others) < len(ranges) and all(last < 0x80 for _, last in others):
                return f"[^{_class(others)}]" if others else "."
            return f"[{_class(ranges)}]"
        case Tokens(ids, text, negated):
            spans = ",".join(
                f"{first}-{last}" if last > first else str(last) for first, last in ids
            )
            return "!" * negated + (text or f"<[{spans}]>")
    assert isinstance(expr, Sequence | Choice | Repeat)
    return f"({_alternatives(expr)})"


def _class(ranges: Ranges) -> str:
    def member(code: int) -> str:
        # Older releases of llama.cpp know neither \- nor \^.
        return f"\\x{code:02X}" if chr(code) in "[]^-" else _char(chr(code))

    return "".join(member(a) if a == b else f"{member(a)}-{member(b)}" for a, b in ranges)


def _char(char: str) -> str:
    if char in _ESCAPES or char.isprintable():
        return _ESCAPES.get(char, char)
    code = ord(char)
    return (
        f"\\x{code:02X}"
        if code < 0x100
        else f"\\u{code:04X}"
        if code < 0x10000
        else f"\\U{code:08X}"
    )
