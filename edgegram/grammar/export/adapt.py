"""Rewrites flat rules so that llama.cpp loads them and matches the same texts.

It has no left recursion, and so no loop over what may be empty. It walks into rules that match
nothing, and it ignores a repeat's maximum above 2,000.
"""

from __future__ import annotations

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter

from edgegram.errors import GrammarError
from edgegram.grammar.export.rulebook import (
    Rulebook,
    can_match,
    choice,
    options_of,
    references,
    repeat,
    rules_that_match,
    sequence,
)
from edgegram.grammar.ir import EMPTY, NOTHING, ROOT, Choice, Expr, Ref, Repeat, Rules, Sequence

_MAX_COUNT = 2000
_BLOCK = 1000
_MAX_CHAIN = 256
"""Rules and groups that may begin with one another."""


def adapt(book: Rulebook) -> Rules:
    for name, body in book.rules.items():
        book.rules[name] = _without_left_recursion(name, body)
    _Loops(book).rewrite()
    rules = _useful(book.rules)
    _check_chains(rules)
    return rules


def _without_left_recursion(name: str, body: Expr) -> Expr:
    """`a ::= a x | y` becomes `a ::= y x*`."""
    starts, tails = [], []
    for option in options_of(body):
        first, *rest = option.parts if isinstance(option, Sequence) and option.parts else [option]
        if first == Ref(name):
            tails.append(sequence(*rest))
        else:
            starts.append(option)
    return sequence(choice(starts), repeat(choice(tails), 0, None)) if tails else body


class _Loops:
    def __init__(self, book: Rulebook) -> None:
        self.book = book
        self.nullable = rules_that_match(book.rules, only_empty=True)
        self.originals = dict(book.rules)
        self.filled: dict[str, Ref] = {}
        self.unwritten = [(name, name, False) for name in book.rules]
        self.name = ROOT

    def rewrite(self) -> None:
        for name, original, must_fill in self.unwritten:
            self.name, body = name, self.originals[original]
            self.book.rules[name] = self.loops(self.not_empty(body) if must_fill else body)

    def may_be_empty(self, expr: Expr) -> bool:
        return can_match(expr, self.nullable, only_empty=True)

    def loops(self, expr: Expr) -> Expr:
        match expr:
            case Sequence(parts):
                return sequence(*map(self.loops, parts))
            case Choice(options):
                return choice(map(self.loops, options))
            case Repeat(body, least, most):
                if most != 1 and self.may_be_empty(body):
                    body, least = self.not_empty(body), 0
                return self.counted(self.loops(body), least, most)
        return expr

    def not_empty(self, expr: Expr) -> Expr:
        if not self.may_be_empty(expr):
            return expr
        match expr:
            case Ref(name):
                if name not in self.filled:
                    self.filled[name] = self.book.add(f"{name}-filled")
                    self.unwritten.append((self.filled[name].name, name, True))
                return self.filled[name]
            case Choice(options):
                return choice(map(self.not_empty, options))
            case Sequence(parts):
                named = [self.named(part) for part in parts]
                return choice(
                    sequence(self.not_empty(part), *named[index + 1 :])
                    for index, part in enumerate(named)
                )
            case Repeat(body, _, most):
                return repeat(self.not_empty(body), 1, most)
        return expr

    def named(self, nullable: Expr) -> Expr:
        """As a rule, so that using it twice does not copy it."""
        if isinstance(nullable, Ref):
            return nullable
        ref = self.book.add(self.name)
        self.originals[ref.name] = nullable
        self.nullable.add(ref.name)
        self.unwritten.append((ref.name, ref.name, False))
        return ref

    def counted(self, body: Expr, least: int, most: int | None) -> Expr:
        count = max(least, most or 0)
        # llama.cpp multiplies a count by the size of a group, but not by that of a rule.
        if max(count, 1) * _size(body) > _MAX_COUNT and isinstance(
            body, Sequence | Choice | Repeat
        ):
            body = self.book.add(self.name, body)
        if count <= _MAX_COUNT:
            return repeat(body, least, most)
        block = self.book.add(self.name, repeat(body, _BLOCK, _BLOCK))
        blocks, rest = divmod(least, _BLOCK)
        needed = sequence(self.counted(block, blocks, blocks), repeat(body, rest, rest))
        if most is None:
            return sequence(needed, repeat(body, 0, None))
        blocks, rest = divmod(most - least, _BLOCK)
        options = [sequence(self.counted(block, blocks, blocks), repeat(body, 0, rest))]
        if blocks:
            options.append(
                sequence(self.counted(block, 0, blocks - 1), repeat(body, 0, _BLOCK - 1))
            )
        return sequence(needed, choice(options))


def _size(expr: Expr) -> int:
    """At least the number of rules that llama.cpp makes of `expr`."""
    match expr:
        case Sequence(children) | Choice(children):
            return 1 + sum(map(_size, children))
        case Repeat(body, least, most):
            return 1 + _size(body) + (1 if most is None else most - least)
    return 1


def _useful(rules: Rules) -> Rules:
    """The rules that the root reaches, without the parts that match nothing."""
    productive = rules_that_match(rules, only_empty=False)
    if ROOT not in productive:
        raise GrammarError("the grammar matches nothing")

    def pruned(expr: Expr) -> Expr:
        match expr:
            case Ref(name) if name not in productive:
                return NOTHING
            case Sequence(parts):
                return sequence(*map(pruned, parts))
            case Choice(options):
                return choice(map(pruned, options))
            case Repeat(body, least, most):
                return repeat(pruned(body), least, most)
        return expr

    kept: dict[str, Expr] = {ROOT: EMPTY}
    reached = [ROOT]
    for name in reached:
        kept[name] = pruned(rules[name])
        fresh = [used for used in dict.fromkeys(references(kept[name])) if used not in kept]
        kept |= dict.fromkeys(fresh, EMPTY)
        reached += fresh
    return kept


def _check_chains(rules: Rules) -> None:
    nullable = rules_that_match(rules, only_empty=True)

    def leading(expr: Expr, groups: int) -> Iterator[tuple[str, int]]:
        """The rules that `expr` may begin with, and inside how many groups."""
        match expr:
            case Ref(name):
                yield name, groups
            case Choice(options):
                for option in options:
                    yield from leading(option, groups + 1)
            case Repeat(body):
                yield from leading(body, groups + 2)
            case Sequence(parts):
                for part in parts:
                    yield from leading(part, groups)
                    if not can_match(part, nullable, only_empty=True):
                        break

    firsts = {
        name: [first for option in options_of(body) for first in leading(option, 1)]
        for name, body in rules.items()
    }
    sorter = TopologicalSorter({name: [used for used, _ in firsts[name]] for name in rules})
    depths: dict[str, int] = {}
    try:
        for name in sorter.static_order():
            depths[name] = max((depths[used] + groups for used, groups in firsts[name]), default=0)
            if depths[name] >= _MAX_CHAIN:
                raise GrammarError(f"llama.cpp cannot load rule '{name}': its rules chain too deep")
    except CycleError as error:
        raise GrammarError(
            f"llama.cpp cannot load the left recursion in rule '{error.args[1][0]}'",
            "rewrite it with * or +",
        ) from None
