"""The oracle: a textbook Earley recognizer over code points, which shares no code with the engine.

An item is (rule, symbols left, origin); the origin is the set where it began, or None for this one.
"""

from bisect import bisect_left, bisect_right
from functools import cache

from edgegram.grammar import ir

CHAR_COUNT = 0x110000 - 0x800
DONE = ("start", (), frozenset())


class Recognizer:
    def __init__(self, rules):
        self.options, self.sets = {}, {}
        for name, body in rules.items():
            self.options[name] = [self.symbols(body)]
        useful = self.fixpoint(lambda ranges: bool(ranges))
        for name, options in self.options.items():
            self.options[name] = [
                option
                for option in options
                if all(s in useful if isinstance(s, str) else s for s in option)
            ]
        self.nullable = self.fixpoint(lambda ranges: False)
        self.step = cache(self.step)
        self.start = self.close({("start", (ir.ROOT,), frozenset())}), b""

    def symbols(self, expr):
        """Plain BNF: a symbol is a rule's name or a tuple of ranges."""
        match expr:
            case ir.Literal(text):
                return tuple(((ord(char), ord(char)),) for char in text)
            case ir.Chars(ranges):
                return (ranges,)
            case ir.Ref(name):
                return (name,)
            case ir.Sequence(parts):
                return tuple(symbol for part in parts for symbol in self.symbols(part))
        name = f" {len(self.options)}"
        self.options[name] = []
        if isinstance(expr, ir.Choice):
            self.options[name] = [self.symbols(option) for option in expr.options]
        elif expr.most is None:
            body = self.symbols(expr.body)
            self.options[name] = [body * expr.least, (name, *body)]
        else:
            body = self.symbols(expr.body)
            self.options[name] = [body * count for count in range(expr.least, expr.most + 1)]
        return (name,)

    def fixpoint(self, terminal_counts):
        found = set()
        while more := {
            name
            for name, options in self.options.items()
            for option in options
            if name not in found
            and all(s in found if isinstance(s, str) else terminal_counts(s) for s in option)
        }:
            found |= more
        return found

    def close(self, items):
        pending = list(items)
        for rule, left, origin in pending:
            more = []
            if not left and origin is not None:
                more = [
                    (caller, rest[1:], origin if begun is None else begun)
                    for caller, rest, begun in origin
                    if rest[:1] == (rule,)
                ]
            elif left and isinstance(left[0], str):
                more = [(left[0], option, None) for option in self.options[left[0]]]
                if left[0] in self.nullable:
                    more.append((rule, left[1:], origin))
            pending += set(more) - items
            items.update(more)
        closed = frozenset(item for item in items if item[1] or item == DONE)
        return self.sets.setdefault(closed, closed)

    def step(self, state, byte):
        """The state after a byte, or None if no text goes on so."""
        items, unfinished = state[0], state[1] + bytes([byte])
        chars = first_and_last_char(unfinished)
        scanned = {
            (rule, left[1:], items if origin is None else origin)
            for rule, left, origin in items
            if chars and left and not isinstance(left[0], str)
            if any(low <= ord(chars[1]) and ord(chars[0]) <= high for low, high in left[0])
        }
        if not scanned:
            return None
        return (
            (self.close(scanned), b"") if chars[0].encode() == unfinished else (items, unfinished)
        )

    def after(self, state, data):
        for byte in data:
            state = self.step(state, byte)
            if state is None:
                break
        return state

    def is_complete(self, state):
        return bool(state) and DONE in state[0] and not state[1]


@cache
def first_and_last_char(start):
    """The range of the characters whose UTF-8 begins with `start`, or None."""

    def spelling(index):
        return char_at(index).encode()[: len(start)]

    first = bisect_left(range(CHAR_COUNT), start, key=spelling)
    end = bisect_right(range(CHAR_COUNT), start, key=spelling)
    return (char_at(first), char_at(end - 1)) if first < end else None


def char_at(index):
    """Characters in order, which UTF-8 keeps, without the surrogates."""
    return chr(index if index < 0xD800 else index + 0x800)
