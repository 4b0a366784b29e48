"""Spells graphs, JSON strings and objects with the expressions that GBNF has."""

from __future__ import annotations

import json
import logging
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import cache
from itertools import chain

from edgegram.errors import GrammarError
from edgegram.grammar import dfa
from edgegram.grammar.export.members import members_graph
from edgegram.grammar.export.rulebook import Rulebook, choice, repeat, sequence
from edgegram.grammar.gbnf import parse_gbnf
from edgegram.grammar.ir import (
    EMPTY,
    NOTHING,
    REJECT,
    ROOT,
    Chars,
    Choice,
    Expr,
    Graph,
    JsonString,
    Literal,
    Members,
    Ranges,
    Ref,
    Repeat,
    Rules,
    Sequence,
    Tail,
    Text,
)
from edgegram.grammar.lengths import bounded_text, text_dfa
from edgegram.grammar.ranges import ANY_CHAR, invert, merge, without_surrogates

_log = logging.getLogger("edgegram")

_QUOTE = Literal('"')
_MUST_ESCAPE = (*range(0x20), ord('"'), ord("\\"))
_ANY_SPELLING = r"""
root ::= [^"\\\x00-\x1F] | "\\" (["\\/bfnrt] | "u" (
    [0-9a-cefA-CEF] [0-9a-fA-F]{3} | [dD] [0-7] [0-9a-fA-F]{2}
  | [dD] [89abAB] [0-9a-fA-F]{2} "\\u" [dD] [c-fC-F] [0-9a-fA-F]{2}))
"""
"""One character of a JSON string. A pair of surrogates is one, and half a pair is none."""


def flatten(rules: Rules) -> Rulebook:
    return _Flattener(rules).run()


class _Flattener:
    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.book = Rulebook()
        self.refs: dict[str, Ref] = {}
        self.unwritten: list[str] = []
        self.name = ROOT
        self.open_objects: list[str] = []
        self.string_char = cache(self._string_char)
        self.string_body = cache(self._string_body)
        self.graph = cache(self._graph)

    def run(self) -> Rulebook:
        self.flat(Ref(ROOT))
        for name in self.unwritten:
            self.name = name
            self.book.rules[self.refs[name].name] = self.flat(self.rules[name])
        if self.open_objects:
            _log.warning(
                "GBNF cannot stop an undeclared key from repeating (%s): declare the keys, "
                "and set additionalProperties to false, if that matters",
                ", ".join(dict.fromkeys(self.open_objects)),
            )
        return self.book

    def flat(self, expr: Expr) -> Expr:
        match expr:
            case Ref(name):
                if name not in self.refs:
                    self.refs[name] = self.book.add(name)
                    self.unwritten.append(name)
                return self.refs[name]
            case Literal():
                return sequence(expr)
            case Chars(ranges):
                return _chars(without_surrogates(ranges))
            case Sequence(parts):
                return sequence(*map(self.flat, parts))
            case Choice(options):
                return choice(map(self.flat, options))
            case Repeat(body, least, most):
                return repeat(self.flat(body), least, most)
            case Graph():
                return self.graph(expr)
            case JsonString():
                return self.string(expr)
            case Members():
                return self.members(expr)
        return expr

    def _graph(self, graph: Graph) -> Expr:
        return self.paths(graph, self.flat)

    def paths(self, graph: Graph, spell: Callable[[Expr], Expr]) -> Expr:
        """A rule for each node where paths meet or part. Others stay inside their one path."""
        outgoing: dict[int, list[tuple[Expr, int]]] = defaultdict(list)
        for source, label, target in graph.edges:
            outgoing[source].append((spell(label), target))
        entries = Counter(chain([0], (target for _, _, target in graph.edges)))
        refs: dict[int, Ref] = {}
        unwritten = []

        def onward(node: int) -> Expr:
            parts = []
            while len(outgoing[node]) == 1 and node not in graph.accepting:
                label, target = outgoing[node][0]
                if entries[node] > 1 and (label is not EMPTY or outgoing[target]):
                    break
                parts.append(label)
                node = target
            if not outgoing[node]:
                return sequence(*parts) if node in graph.accepting else NOTHING
            if node not in refs:
                refs[node] = self.book.add(self.name)
                unwritten.append(node)
            return sequence(*parts, refs[node])

        start = onward(0)
        for node in unwritten:
            options = [sequence(label, onward(target)) for label, target in outgoing[node]]
            self.book.rules[refs[node].name] = choice(options + [EMPTY] * (node in graph.accepting))
        return start

    def string(self, string: JsonString) -> Expr:
        options = [_quoted(text) for text in string.literals]
        if string.others:
            body = self.string_body(string.others, string.canonical)
            options.append(sequence(_QUOTE, body, _QUOTE))
        return choice(options)

    def _string_body(self, text: Text, canonical: bool) -> Expr:
        def spell(label: Expr) -> Expr:
            assert isinstance(label, Chars)
            return self.string_char(label.ranges, canonical)

        if run := _single_run(text):
            return repeat(spell(Chars(run[0])), run[1], text.max_length)
        try:
            product = text_dfa(text)
        except GrammarError:
            keyword = "minLength" if text.max_length is None else "maxLength"
            raise GrammarError(
                f"{self.name}: GBNF cannot express so large a {keyword} beside a pattern or format",
                f"lower {keyword}, or drop it",
            ) from None
        return self.paths(dfa.dfa_graph(product), spell)

    def _string_char(self, ranges: Ranges, canonical: bool) -> Expr:
        """Only a free character gets every spelling. Others get the one of `json.dumps`."""
        if ranges == ANY_CHAR and not canonical:
            return self.book.add("char", self.flat(parse_gbnf(_ANY_SPELLING)[ROOT]))
        escaped = [code for code in _MUST_ESCAPE if any(a <= code <= b for a, b in ranges)]
        plain = invert(merge([*invert(ranges), *((code, code) for code in escaped)]))
        options = [_chars(plain), *(Literal(json.dumps(chr(code))[1:-1]) for code in escaped)]
        return self.book.add("char", choice(options)) if escaped else options[0]

    def members(self, members: Members) -> Expr:
        def item(key: Expr, tails: tuple[Tail, ...]) -> Expr:
            return sequence(key, choice(self.flat(tail.body) for tail in tails))

        declared = [item(_quoted(member.name), member.tails) for member in members.declared]
        other: Expr = NOTHING
        if members.others and any(members.other_tails):
            self.open_objects.append(self.name)
            labelled = enumerate(members.other_tails)
            items = (item(self.other_key(members, label), tails) for label, tails in labelled)
            other = self.book.add(f"{self.name}-other", choice(items))
        separator = self.flat(members.separator)
        graph = members_graph(members, declared, other, separator, self.name)
        inside = self.paths(graph, lambda label: label)
        return sequence(self.flat(members.opening), inside, self.flat(members.closing))

    def other_key(self, members: Members, label: int) -> Expr:
        assert members.others
        labels = [0 if each == label else REJECT for each in range(len(members.other_tails))]
        keys = dfa.relabel(members.others.dfa, labels)
        keys = dfa.difference(keys, dfa.from_literals(member.name for member in members.declared))
        text = bounded_text(keys, members.others.min_length, members.others.max_length)
        # With escapes, a declared key could come back under another spelling.
        return self.string(JsonString(others=text, canonical=True))


def _quoted(text: str) -> Expr:
    return Literal(json.dumps(text, ensure_ascii=False))


def _chars(ranges: Ranges) -> Expr:
    if len(ranges) == 1 and ranges[0][0] == ranges[0][1]:
        return Literal(chr(ranges[0][0]))
    return Chars(ranges) if ranges else NOTHING


def _single_run(text: Text) -> tuple[Ranges, int] | None:
    """The class and the least count, if the texts are runs of one class."""
    edges, labels = text.dfa.edges, text.dfa.labels
    last = len(edges) - 1
    if last > 1 or labels[last] == REJECT or not edges[0] or edges[0] != edges[last]:
        return None
    if any(target != last for _, _, target in edges[0]):
        return None
    return tuple(edge[:2] for edge in edges[0]), max(text.min_length, int(labels[0] == REJECT))
