"""Turns a grammar's rules into the program that the kernels run: one small NFA for each rule."""

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from edgegram.grammar import ir
from edgegram.mask import layout as at
from edgegram.mask.program import ProgramWriter, lower_bound, upper_bound
from edgegram.mask.string_tables import Literal, StringTables, key_supply
from edgegram.mask.token_edges import TokenEdges
from edgegram.mask.token_table import Table
from edgegram.mask.utf8 import ByteTree, byte_tree
from edgegram.mask.vocabulary import Vocabulary

# A small rule without loops, such as one character of a string, is written into its callers:
# otherwise nearly every token would run past its end, and no mask could be shared.
_MOST_INLINED = 48


@dataclass(frozen=True)
class Program:
    words: Table
    first_nodes: list[tuple[int, str]]
    """Where each rule's nodes start, in order, with its name."""
    starts: dict[int, str]

    def rule_of(self, node: int) -> str:
        index = bisect_right(self.first_nodes, node, key=lambda entry: entry[0])
        return self.starts.get(node) or self.first_nodes[index - 1][1]


def lower(rules: ir.Rules, vocabulary: Vocabulary) -> Program:
    return _Lowering(rules, vocabulary).run()


class _Lowering:
    """Invariant: `_build` adds no edge into its source or out of its target, so both are shared."""

    def __init__(self, rules: ir.Rules, vocabulary: Vocabulary) -> None:
        self._rules = rules
        self._writer = ProgramWriter()
        self._strings = StringTables(self._writer)
        self._tokens = TokenEdges(self._writer, vocabulary)
        self._starts: dict[ir.Expr | str, int] = {}
        self._pending: list[tuple[int, ir.Expr, str]] = []
        self._inline_sizes: dict[str, int] = {}
        self._suffixes: dict[tuple[ByteTree, int], int] = {}
        self._name = ir.ROOT
        self._builders: dict[type, Callable[[Any, int, int], None]] = {
            ir.Literal: self._literal,
            ir.Chars: self._chars,
            ir.Tokens: self._tokens.one,
            ir.Ref: self._ref,
            ir.Sequence: self._sequence,
            ir.Choice: self._choice,
            ir.Repeat: self._repeat,
            ir.Graph: self._graph,
            ir.JsonString: self._call,
            ir.Members: self._call,
        }

    def run(self) -> Program:
        root = self._start_of(ir.Ref(ir.ROOT))
        first_nodes = []
        for start, body, name in self._pending:
            self._name = name
            first_nodes.append((len(self._writer.words), name))
            if isinstance(body, ir.JsonString):
                self._string(body, start)
            elif isinstance(body, ir.Members):
                self._members(body, start)
            else:
                self._build(body, start, at.END_NODE)
        starts = {start: name for start, _, name in self._pending}
        return Program(self._writer.finish(root), first_nodes, starts)

    def _build(self, expr: ir.Expr, source: int, target: int) -> None:
        self._builders[type(expr)](expr, source, target)

    def _start_of(self, expr: ir.Expr) -> int:
        """The first node of the rule that matches `expr`, which is written later."""
        key = expr.name if isinstance(expr, ir.Ref) else expr
        start = self._starts.get(key)
        if start is None:
            start = self._starts[key] = self._writer.node()
            self._writer.words[start + at.NODE_LOOP] = 0
            if isinstance(key, str):
                self._pending.append((start, self._rules[key], key))
            else:
                self._pending.append((start, key, self._name))
        return start

    def _call(self, expr: ir.Expr, source: int, target: int) -> None:
        if target == at.END_NODE:  # A tail call: right recursion then needs no new contexts.
            self._writer.edge(source, at.SKIP, self._start_of(expr))
        else:
            self._writer.edge(source, at.CALL, target, self._start_of(expr))

    def _ref(self, ref: ir.Ref, source: int, target: int) -> None:
        if self._inline_size(ref, 0) <= _MOST_INLINED:
            self._build(self._rules[ref.name], source, target)
        else:
            self._call(ref, source, target)

    def _inline_size(self, expr: ir.Expr, depth: int) -> int:
        too_large = _MOST_INLINED + 1
        if depth > _MOST_INLINED:
            return too_large
        if isinstance(expr, ir.Ref):
            if expr.name not in self._inline_sizes:
                self._inline_sizes[expr.name] = too_large  # Which it stays if it is recursive.
                size = 1 + self._inline_size(self._rules[expr.name], depth + 1)
                self._inline_sizes[expr.name] = size
            return self._inline_sizes[expr.name]
        if isinstance(expr, ir.Literal):
            return 1 + len(expr.text)
        if isinstance(expr, ir.Chars):
            return 1 + min(len(expr.ranges), _MOST_INLINED // 4)
        if isinstance(expr, ir.Repeat) and expr.most is not None and expr.most <= 4:
            return 1 + self._inline_size(expr.body, depth + 1)
        if not isinstance(expr, ir.Sequence | ir.Choice):
            return too_large
        size = 1
        for part in expr.parts if isinstance(expr, ir.Sequence) else expr.options:
            size += self._inline_size(part, depth + 1)
            if size >= too_large:
                break
        return size

    def _literal(self, literal: ir.Literal, source: int, target: int) -> None:
        writer, data = self._writer, literal.text.encode()
        if not data:
            writer.edge(source, at.SKIP, target)
        for index, byte in enumerate(data, 1):
            node = target if index == len(data) else writer.node()
            writer.edge(source, at.BYTES, node, byte, byte)
            source = node

    def _chars(self, chars: ir.Chars, source: int, target: int) -> None:
        self._bytes(byte_tree(chars.ranges), source, target)

    def _bytes(self, tree: ByteTree, source: int, target: int) -> None:
        for low, high, rest in tree:
            node = self._suffixes.get((rest, target)) if rest else target
            if node is None:
                node = self._suffixes[rest, target] = self._writer.node()
                self._bytes(rest, node, target)
            self._writer.edge(source, at.BYTES, node, low, high)

    def _sequence(self, sequence: ir.Sequence, source: int, target: int) -> None:
        if not sequence.parts:
            self._writer.edge(source, at.SKIP, target)
        for index, part in enumerate(sequence.parts, 1):
            node = target if index == len(sequence.parts) else self._writer.node()
            self._build(part, source, node)
            source = node

    def _choice(self, choice: ir.Choice, source: int, target: int) -> None:
        for option in choice.options:
            self._build(option, source, target)

    def _repeat(self, repeat: ir.Repeat, source: int, target: int) -> None:
        writer, least, most = self._writer, lower_bound(repeat.least), upper_bound(repeat.most)
        if least == 0:
            writer.edge(source, at.SKIP, target)
        if most == 0 or least > most:
            return
        if most == 1:
            self._build(repeat.body, source, target)
        elif least > 1 or most != at.UNBOUNDED:
            self._counted(repeat, least, most, source, target)
        elif isinstance(repeat.body, ir.Tokens):
            self._tokens.one_or_more(repeat.body, source, target)
        else:
            start = writer.node()
            end = start if least == 0 else writer.node()
            writer.edge(source, at.SKIP, start)
            self._build(repeat.body, start, end)
            if end != start:
                writer.edge(end, at.SKIP, start)
            writer.edge(end, at.SKIP, target)

    def _counted(self, repeat: ir.Repeat, least: int, most: int, source: int, target: int) -> None:
        writer = self._writer
        if writer.loop:  # An item has one counter, so an inner loop becomes a rule.
            self._call(repeat, source, target)
            return
        loop = writer.loop = writer.add((least, most, 0, target))
        start = writer.words[loop + at.LOOP_BODY] = writer.node()
        end = writer.node()
        self._build(repeat.body, start, end)
        writer.loop = 0
        writer.edge(source, at.LOOP_ENTER, start, loop)
        writer.edge(end, at.LOOP_AGAIN, start, loop)
        writer.edge(end, at.LOOP_LEAVE, target, loop)

    def _graph(self, graph: ir.Graph, source: int, target: int) -> None:
        writer = self._writer
        used = {0, *graph.accepting, *(end for edge in graph.edges for end in edge[::2])}
        nodes = {number: writer.node() for number in sorted(used)}
        writer.edge(source, at.SKIP, nodes[0])
        for start, expr, end in graph.edges:
            self._build(expr, nodes[start], nodes[end])
        for number in graph.accepting:
            writer.edge(nodes[number], at.SKIP, target)

    def _quoted(self, table: int, source: int, target: int) -> None:
        inside = self._writer.node()
        self._writer.edge(source, at.QUOTE, inside, table)
        self._writer.edge(inside, at.STRING, target, table)

    def _string(self, string: ir.JsonString, start: int) -> None:
        if string.literals or string.others is not None:
            literals = [Literal(text) for text in set(string.literals)]
            table = self._strings.add(literals, string.others, string.canonical)
            self._quoted(table, start, at.END_NODE)

    def _members(self, members: ir.Members, start: int) -> None:
        writer = self._writer
        opened, first, key, after, separator, closing = (writer.node() for _ in range(6))
        table = self._key_table(members, after)
        writer.words[table + at.SEPARATOR_NODE] = self._start_of(members.separator)
        writer.words[table + at.CLOSING_NODE] = closing
        self._build(members.opening, start, opened)
        writer.edge(opened, at.FRAME_OPEN, first, table)
        for decision, onward in ((first, key), (after, separator)):
            writer.edge(decision, at.FRAME_MORE, onward, table)
            writer.edge(decision, at.FRAME_CLOSE, closing, table)
        self._call(members.separator, separator, key)
        self._quoted(table, key, after)
        self._call(members.closing, closing, at.END_NODE)  # One rule, so its masks are shared.

    def _key_table(self, members: ir.Members, after: int) -> int:
        writer = self._writer
        nodes: dict[int, int] = {}

        def add_tails(tails: tuple[ir.Tail, ...]) -> int:
            rows = [len(tails)]
            for tail in tails:
                rule = self._start_of(tail.body)
                if rule not in nodes:
                    nodes[rule] = writer.node()
                    writer.edge(nodes[rule], at.CALL, after, rule)
                rows += (nodes[rule], tail.meets)
            return writer.add(rows)

        literals = []
        required = usable = 0
        for rank, member in reversed(list(enumerate(members.declared))):
            required += member.required
            tails = add_tails(member.tails) if member.tails else 0
            literals.append(Literal(member.name, tails, member.required, rank, required, usable))
            usable += bool(tails)
        other_tails = writer.add([add_tails(tails) for tails in members.other_tails])

        table = self._strings.add(literals, members.others, members.canonical)
        words = writer.words
        if members.others is not None:
            words[table + at.OTHER_SUPPLY], words[table + at.ROOMY] = key_supply(members.others)
        words[table + at.OTHER_TAILS] = other_tails
        words[table + at.MIN_COUNT] = lower_bound(members.min_count)
        words[table + at.MAX_COUNT] = upper_bound(members.max_count)
        words[table + at.REQUIRED_COUNT] = required
        words[table + at.NEEDS] = members.needs
        words[table + at.ORDERED] = members.ordered
        # Without values, every token that closes a key would have to ask the real frame.
        words[table + at.HAS_MANY_FRAMES] = members.has_values and not members.ordered
        return table
