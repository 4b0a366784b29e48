"""Regular expressions as sets of texts, for `pattern`, and as whole grammars, for `--regex`."""

from __future__ import annotations

from functools import lru_cache

from edgegram.errors import GrammarError
from edgegram.grammar.dfa import dfa_graph
from edgegram.grammar.ir import ROOT, CharDfa, Chars, Choice, Expr, Repeat, Rules, Sequence, Text
from edgegram.grammar.lengths import bounded_text
from edgegram.grammar.ranges import without_surrogates
from edgegram.grammar.regex_dfa import pattern_to_dfa
from edgegram.grammar.regex_nfa import looks, unrolled_size
from edgegram.grammar.regex_syntax import (
    END,
    START,
    Concat,
    Either,
    Look,
    Loop,
    OneOf,
    Pattern,
    parse_regex,
)

MAX_UNROLLED = 250_000
"""The characters and classes of a whole-match pattern, with every counted repeat written out."""

_SMALL_PATTERN = 500
_SMALL_COUNT = 8

Bounds = tuple[int, int | None]


@lru_cache(1024)
def pattern_dfa(pattern: str) -> CharDfa:
    """The texts in which `pattern` matches somewhere."""
    return pattern_to_dfa(parse_regex(pattern), search=True)


@lru_cache(1024)
def pattern_text(pattern: str) -> Text | None:
    """The same, or None if there are none. Where it can, a count becomes a bound on the length."""
    tree = parse_regex(pattern)
    parts = list(tree.parts) if isinstance(tree, Concat) else []
    bounds: list[Bounds] = []
    if parts and parts[0] is START:
        for index, part in enumerate(parts):
            if not isinstance(part, Look):
                break
            if part.ahead and part.positive and isinstance(part.body, Concat):
                body = _uncounted(list(part.body.parts), bounds)
                parts[index] = Look(body, ahead=True, positive=True)
        tree = _uncounted(parts, bounds)
    least = max((least for least, _ in bounds), default=0)
    most = min((most for _, most in bounds if most is not None), default=None)
    return bounded_text(pattern_to_dfa(tree, search=True), least, most)


def regex_rules(pattern: str) -> Rules:
    """The texts that `pattern` matches from start to end."""
    tree = parse_regex(pattern)
    size = unrolled_size(tree)
    if size > MAX_UNROLLED:
        raise GrammarError(
            f"the regex is too large: it unrolls past the limit of {MAX_UNROLLED:,} characters",
            "use smaller counts, or * and +",
        )
    tree = _without_outer_anchors(tree)
    needs_dfa = any(looks(tree))
    # A minimal DFA has the fewest masks to compute, but counters scale and never blow up.
    if needs_dfa or size <= _SMALL_PATTERN:
        try:
            return {ROOT: dfa_graph(pattern_to_dfa(tree, search=False))}
        except GrammarError as error:
            if needs_dfa:
                raise GrammarError(f"regex: {error.message}", "simplify its lookarounds") from None
    return {ROOT: _as_expr(tree)}


def _uncounted(parts: list[Pattern], bounds: list[Bounds]) -> Pattern:
    """Frees the count of the loop in `parts` that alone decides the length of the text.

    `parts` match from the start of the text. The bounds that take the count's place are appended.
    """
    widths = [_fixed_width(part) for part in parts]
    varying = [index for index, width in enumerate(widths) if width is None]
    if not parts or parts[-1] is not END or len(varying) > 1:
        return Concat(tuple(parts))
    index = varying[0] if varying else max(range(len(parts)), key=lambda each: widths[each] or 0)
    loop = parts[index]
    # Nested counts stay with the automaton, whose size limit answers for them.
    if isinstance(loop, Loop) and (loop.most or loop.least) > _SMALL_COUNT:
        width = _fixed_width(loop.body)
        if width and width <= _SMALL_COUNT:
            rest = sum(each or 0 for each in widths[:index] + widths[index + 1 :])
            most = None if loop.most is None else rest + loop.most * width
            bounds.append((rest + loop.least * width, most))
            parts[index] = Loop(loop.body, min(loop.least, 1))
    return Concat(tuple(parts))


def _fixed_width(pattern: Pattern) -> int | None:
    match pattern:
        case OneOf():
            return 1
        case Look():
            return 0
        case Concat(parts):
            widths = [_fixed_width(part) for part in parts]
            return None if None in widths else sum(filter(None, widths))
        case Either(options):
            first, *others = set(map(_fixed_width, options))
            return None if others else first
        case Loop(body, least, most):
            width = _fixed_width(body)
            return width * least if width is not None and least == most else None


def _without_outer_anchors(tree: Pattern) -> Pattern:
    if not isinstance(tree, Concat) or not tree.parts:
        return tree
    return Concat(tree.parts[tree.parts[0] is START : len(tree.parts) - (tree.parts[-1] is END)])


def _as_expr(pattern: Pattern) -> Expr:
    match pattern:
        case OneOf(ranges):
            return Chars(without_surrogates(ranges))
        case Concat(parts):
            return Sequence(tuple(map(_as_expr, parts)))
        case Either(options):
            return Choice(tuple(map(_as_expr, options)))
        case Loop(body, least, most):
            return Repeat(_as_expr(body), least, most)
    raise AssertionError("only an automaton can look around")
