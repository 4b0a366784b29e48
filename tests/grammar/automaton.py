"""A plain NFA for IR without recursion, so that front ends are tested apart from the matcher."""

from collections import defaultdict

from edgegram.grammar.ir import ROOT, Chars, Choice, Graph, Literal, Ref, Repeat, Sequence

START, END = 0, 1


class Automaton:
    def __init__(self, expr, rules=None):
        self.rules = rules
        self.size = 2
        self.skips = defaultdict(list)
        self.steps = defaultdict(list)
        self.connect(START, expr, END)

    @classmethod
    def of_rules(cls, rules):
        return cls(rules[ROOT], rules)

    def new_node(self):
        self.size += 1
        return self.size - 1

    def connect(self, source, expr, target):
        match expr:
            case Chars(ranges):
                self.steps[source].append((ranges, target))
            case Literal(text):
                parts = tuple(Chars(((ord(char), ord(char)),)) for char in text)
                self.connect(source, Sequence(parts), target)
            case Ref(name):
                self.connect(source, self.rules[name], target)
            case Choice(options):
                for option in options:
                    self.connect(source, option, target)
            case Sequence(parts):
                for part in parts:
                    self.connect(source, part, source := self.new_node())
                self.skips[source].append(target)
            case Repeat(body, least, None):
                loop = Graph(((0, body, 0),), frozenset({0}))
                self.connect(source, Sequence((body,) * least + (loop,)), target)
            case Repeat(body, least, most):
                edges = tuple((count, body, count + 1) for count in range(most))
                self.connect(source, Graph(edges, frozenset(range(least, most + 1))), target)
            case Graph(edges, accepting):
                nodes = defaultdict(self.new_node)
                self.skips[source].append(nodes[0])
                for start, label, end in edges:
                    self.connect(nodes[start], label, nodes[end])
                for node in accepting:
                    self.skips[nodes[node]].append(target)
            case _:
                raise TypeError(expr)

    def closure(self, nodes):
        reached, waiting = set(nodes), list(nodes)
        while waiting:
            fresh = set(self.skips[waiting.pop()]) - reached
            reached |= fresh
            waiting += fresh
        return reached

    def matches(self, text):
        nodes = self.closure([START])
        for code in map(ord, text):
            nodes = self.closure(
                [
                    target
                    for node in nodes
                    for ranges, target in self.steps[node]
                    if any(first <= code <= last for first, last in ranges)
                ]
            )
        return END in nodes

    def sample(self, rng):
        """A random text. It fails on a dead end."""
        node, text = START, ""
        while node != END:
            ranges, node = rng.choice(self.steps[node] + [((), to) for to in self.skips[node]])
            if ranges:
                text += chr(rng.randint(*rng.choice(ranges)))
        return text
