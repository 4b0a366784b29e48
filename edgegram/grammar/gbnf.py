"""Reads GBNF, llama.cpp's grammar notation, with the extensions in docs/grammars.md."""

from __future__ import annotations

import logging
import re

from edgegram.errors import GrammarError
from edgegram.grammar import ranges
from edgegram.grammar.ir import (
    EMPTY,
    MAX_CODE_POINT,
    NOTHING,
    ROOT,
    Chars,
    Choice,
    Expr,
    Literal,
    Ref,
    Repeat,
    Rules,
    Sequence,
    Tokens,
)
from edgegram.grammar.scanner import MAX_DEPTH, Scanner, suggest

_log = logging.getLogger("edgegram")

_MAX_TOKEN_ID = 2**32 - 1

_SPACE = re.compile(r"(?:[ \t\r\n]+|#[^\r\n]*)*")
_NAME = re.compile(r"[A-Za-z0-9_-]+")
_RULE_HEAD = re.compile(r"([A-Za-z0-9_-]+)[ \t\r\n]*::=")
_NEXT_RULE = re.compile(r"[\r\n][ \t]*[A-Za-z0-9_-]+[ \t]*::=")
_DIGITS = re.compile(r"[0-9]+")
_PLAIN_TEXT = re.compile(r'[^"\\\ud800-\udfff]+')
_HEX_ESCAPE = re.compile(r"\\(?:x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|U([0-9a-fA-F]{8}))")
_LOW_SURROGATE = re.compile(r"\\u([dD][c-fC-F][0-9a-fA-F]{2})")
_TOKEN_TEXT = re.compile(r"<[^>\ud800-\udfff]*>")
_RANGE_DASH = re.compile(r"-(?!\])")

_ESCAPES = {"t": "\t", "r": "\r", "n": "\n", **{char: char for char in '\\"[]-'}}
_HEX_DIGITS = {"x": 2, "u": 4, "U": 8}
_REPEATS = {"*": (0, None), "+": (1, None), "?": (0, 1)}


def parse_gbnf(text: str, name: str = "<grammar>") -> Rules:
    """`name` stands for the file in errors."""
    parser = _Parser(text.removeprefix("\ufeff"), name)
    try:
        return parser.rules()
    except GrammarError as error:
        raise parser.runaway or error from None


class _Parser(Scanner):
    """Line ends are plain space: a rule runs up to the next `name ::=`.

    Methods for expressions return their depth too, and leave the cursor after trailing space.
    """

    def __init__(self, text: str, name: str) -> None:
        super().__init__(text, name)
        self.first_uses: dict[str, int] = {}
        self.open_groups = 0
        self.runaway: GrammarError | None = None

    def rules(self) -> Rules:
        bodies: dict[str, Expr] = {}
        uses: dict[str, dict[str, int]] = {}
        self.match(_SPACE)
        while self.peek():
            name = self.rule_head()
            # As in llama.cpp, a later definition replaces an earlier one.
            uses[name] = self.first_uses = {}
            bodies[name], _ = self.choice()
            if self.peek() == ")":
                raise self.error("this ')' closes nothing")
        for first_uses in uses.values():
            for name, at in first_uses.items():
                if name not in bodies:
                    hint = suggest(name, bodies) or f'define it, or write "{name}" for the text'
                    raise self.error(f"rule '{name}' is not defined", hint, at)
        if ROOT not in bodies:
            hint = f"matching starts there: add {ROOT} ::= {next(iter(bodies), '...')}"
            raise self.error(f"the grammar has no '{ROOT}' rule", hint, at=0)
        return bodies

    def rule_head(self) -> str:
        if head := self.match(_RULE_HEAD):
            self.match(_SPACE)
            if self.peek() == "|" and "\n" in self.text[head.end() : self.position]:
                _log.warning(
                    "%s: as in llama.cpp, the first '|' lets rule '%s' match the empty text",
                    self.name,
                    head[1],
                )
            return head[1]
        if self.match(_NAME):
            self.match(_SPACE)
            raise self.expected("'::='")
        raise self.expected("a rule's name", 'a rule reads: root ::= "yes" | "no"')

    def choice(self) -> tuple[Expr, int]:
        # In llama.cpp a bar before the first option adds the empty text, so it does here.
        options = [self.sequence()]
        while self.take("|"):
            self.match(_SPACE)
            options.append(self.sequence())
        if len(options) == 1:
            return options[0]
        return Choice(tuple(option for option, _ in options)), self.deeper(options)

    def sequence(self) -> tuple[Expr, int]:
        parts = []
        while self.peek() not in "|)" and not _RULE_HEAD.match(self.text, self.position):
            parts.append(self.repeated())
        if len(parts) < 2:
            return parts[0] if parts else (EMPTY, 1)
        return Sequence(tuple(part for part, _ in parts)), self.deeper(parts)

    def repeated(self) -> tuple[Expr, int]:
        body, depth = self.group() if self.peek() == "(" else (self.terminal(), 1)
        self.match(_SPACE)
        while bounds := self.bounds():
            body, depth = Repeat(body, *bounds), self.deeper([(body, depth)])
            self.match(_SPACE)
        return body, depth

    def deeper(self, children: list[tuple[Expr, int]]) -> int:
        depth = 1 + max(depth for _, depth in children)
        self.check_depth(depth)
        return depth

    def check_depth(self, depth: int) -> None:
        if depth > MAX_DEPTH:
            hint = "move the inner part into a rule of its own"
            raise self.error(f"expressions nest more than {MAX_DEPTH} deep", hint)

    def group(self) -> tuple[Expr, int]:
        start = self.position
        self.open_groups += 1
        self.check_depth(self.open_groups)
        self.take("(")
        self.match(_SPACE)
        inner = self.choice()
        if not self.take(")"):
            raise self.error("this '(' is never closed", at=start)
        self.open_groups -= 1
        return inner

    def bounds(self) -> tuple[int, int | None] | None:
        start = self.position
        if simple := _REPEATS.get(self.peek()):
            self.position += 1
            return simple
        if not self.take("{"):
            return None
        least = most = self.bound()
        if least is None:
            raise self.expected("a number", "a repeat reads {3}, {3,} or {0,3}")
        if self.take(","):
            most = self.bound()
        if not self.take("}"):
            raise self.expected("'}'")
        if most is not None and most < least:
            raise self.error(f"the repeat {{{least},{most}}} has its bounds reversed", at=start)
        return least, most

    def bound(self) -> int | None:
        self.match(_SPACE)
        digits = self.match(_DIGITS)
        self.match(_SPACE)
        return self.count(digits[0], digits.start()) if digits else None

    def terminal(self) -> Expr:
        start, char = self.position, self.peek()
        if read := {'"': self.literal, "[": self.char_class, "<": self.token}.get(char):
            terminal = read()
            # Swallowing the next rule is legal, but it is the likely cause of any later error.
            if not self.runaway and _NEXT_RULE.search(self.text, start, self.position):
                self.runaway = self.error(f"this {char} is not closed on its line", at=start)
            return terminal
        if char == "!":
            return self.token()
        if self.take("."):
            return Chars(ranges.ANY_CHAR)
        if name := self.match(_NAME):
            self.first_uses.setdefault(name[0], name.start())
            return Ref(name[0])
        if char in "*+?{":
            raise self.error(f"'{char}' has nothing before it to repeat")
        hint = "a rule reads: name ::= ..." if char in ":=" else "text goes in double quotes"
        raise self.expected("a literal, a class, a token, a rule's name or '('", hint)

    def literal(self) -> Expr:
        start = self.position
        self.take('"')
        pieces = []
        spellable = True
        while not self.take('"'):
            if not self.peek():
                raise self.error("this literal is never closed", 'end it with "', start)
            if plain := self.match(_PLAIN_TEXT):
                pieces.append(plain[0])
                continue
            code = self.char()
            low = _LOW_SURROGATE.match(self.text, self.position)
            if low and (joined := ranges.join_surrogates(code, int(low[1], 16))):
                code, self.position = joined, low.end()
            if code > MAX_CODE_POINT or ranges.is_surrogate(code):
                spellable = False
            else:
                pieces.append(chr(code))
        return Literal("".join(pieces)) if spellable else NOTHING

    def char_class(self) -> Expr:
        start = self.position
        self.take("[")
        negated = self.take("^")
        members = []
        while not self.take("]"):
            if not self.peek():
                raise self.error("this class is never closed", "end it with ]", start)
            first = last = self.char()
            if self.match(_RANGE_DASH) and self.peek():
                last = self.char()
            # A reversed range is empty in llama.cpp, and grammars in use hold some by accident.
            if first <= min(last, MAX_CODE_POINT):
                members.append((first, min(last, MAX_CODE_POINT)))
        merged = ranges.merge(members)
        return Chars(ranges.without_surrogates(ranges.invert(merged) if negated else merged))

    def char(self) -> int:
        char = self.peek()
        if char != "\\":
            self.position += 1
            return ord(char)
        if escape := self.match(_HEX_ESCAPE):
            return int(escape[0][2:], 16)
        letter = self.text[self.position + 1 : self.position + 2]
        if letter in _HEX_DIGITS:
            raise self.error(f"\\{letter} needs {_HEX_DIGITS[letter]} hex digits")
        if letter not in _ESCAPES:
            hint = r"the escapes are \n \r \t \\ \" \[ \] \- \xHH \uHHHH and \UHHHHHHHH"
            raise self.error("unknown escape", hint)
        self.position += 2
        return ord(_ESCAPES[letter])

    def token(self) -> Expr:
        negated = self.take("!")
        if self.take("<["):
            ids = [self.token_range()]
            while self.take(","):
                ids.append(self.token_range())
            if not self.take("]>"):
                raise self.expected("']>'")
            return Tokens(ids=ranges.merge(ids), negated=negated)
        if spelt := self.match(_TOKEN_TEXT):
            return Tokens(text=spelt[0], negated=negated)
        if self.peek() == "<":
            raise self.error("this token is never closed", 'end it with >, or write "<" for text')
        raise self.expected("a token after '!'", "only tokens are negated so: !<think>, !<[5]>")

    def token_range(self) -> tuple[int, int]:
        start = self.position
        first = self.token_id()
        last = self.token_id() if self.take("-") else first
        if last < first:
            raise self.error(f"the token range {first}-{last} is reversed", at=start)
        return first, last

    def token_id(self) -> int:
        digits = self.match(_DIGITS)
        if not digits:
            raise self.expected("a token id")
        if len(digits[0]) > 20 or int(digits[0]) > _MAX_TOKEN_ID:
            raise self.error("this token id is too large", at=digits.start())
        return int(digits[0])
