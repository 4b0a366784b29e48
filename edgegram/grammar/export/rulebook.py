"""Rules under construction, and what can be told from their form."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from edgegram.grammar.ir import (
    EMPTY,
    NOTHING,
    Choice,
    Expr,
    Literal,
    Ref,
    Repeat,
    Rules,
    Sequence,
)

_POINTER_STEPS = re.compile(r"^#|/(properties|\$defs|definitions)(?=/)")
_NOT_IN_NAMES = re.compile(r"[^A-Za-z0-9]+")
_LONGEST_NAME = 48


class Rulebook:
    """Its names are unique and legal in llama.cpp."""

    def __init__(self) -> None:
        self.rules: dict[str, Expr] = {}
        self._counts: dict[str, int] = {}

    def add(self, about: str, body: Expr = NOTHING) -> Ref:
        words = _NOT_IN_NAMES.sub("-", _POINTER_STEPS.sub("", about))
        name = stem = words[-_LONGEST_NAME:].strip("-") or "top"
        while name in self.rules:
            self._counts[stem] = self._counts.get(stem, 1) + 1
            name = f"{stem}-{self._counts[stem]}"
        self.rules[name] = body
        return Ref(name)


def sequence(*parts: Expr) -> Expr:
    """Flat, with neighbouring literals joined."""
    kept: list[Expr] = []
    for part in parts:
        if part is NOTHING:
            return NOTHING
        for piece in part.parts if isinstance(part, Sequence) else (part,):
            if isinstance(piece, Literal) and kept and isinstance(kept[-1], Literal):
                kept[-1] = Literal(kept[-1].text + piece.text)
            elif piece != Literal(""):
                kept.append(piece)
    return Sequence(tuple(kept)) if len(kept) > 1 else kept[0] if kept else EMPTY


def choice(options: Iterable[Expr]) -> Expr:
    kept = [each for option in options for each in options_of(option)]
    return Choice(tuple(kept)) if len(kept) > 1 else kept[0] if kept else NOTHING


def repeat(body: Expr, least: int, most: int | None) -> Expr:
    if body is NOTHING and least:
        return NOTHING
    if body is NOTHING or body is EMPTY or most == 0:
        return EMPTY
    return body if least == most == 1 else Repeat(body, least, most)


def options_of(expr: Expr) -> tuple[Expr, ...]:
    return expr.options if isinstance(expr, Choice) else (expr,)


def references(expr: Expr) -> Iterator[str]:
    match expr:
        case Ref(name):
            yield name
        case Sequence(children) | Choice(children):
            for child in children:
                yield from references(child)
        case Repeat(body):
            yield from references(body)


def can_match(expr: Expr, rules_that_can: set[str], only_empty: bool) -> bool:
    """Whether `expr` matches any text; with `only_empty`, the empty text."""
    match expr:
        case Ref(name):
            return name in rules_that_can
        case Sequence(parts):
            return all(can_match(part, rules_that_can, only_empty) for part in parts)
        case Choice(options):
            return any(can_match(option, rules_that_can, only_empty) for option in options)
        case Repeat(body, least):
            return least == 0 or can_match(body, rules_that_can, only_empty)
    return not only_empty


def rules_that_match(rules: Rules, only_empty: bool) -> set[str]:
    users = defaultdict(set)
    for name, body in rules.items():
        for used in references(body):
            users[used].add(name)
    found: set[str] = set()
    waiting = list(rules)
    while waiting:
        name = waiting.pop()
        if name not in found and can_match(rules[name], found, only_empty):
            found.add(name)
            waiting += users[name]
    return found
