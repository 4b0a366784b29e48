"""Reads ECMA-262 regular expressions, by code point as under the `u` flag.

Real schemas hold patterns that the `u` flag forbids. Those with one clear meaning are read too:
any escaped punctuation, a stray brace or bracket, `[\\w-.]`, `\\A`, `\\Z`, `(?i)`, `(?P<name>`.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import TypeAlias

from edgegram.grammar.ir import MAX_CODE_POINT, Ranges
from edgegram.grammar.ranges import ANY_CHAR, invert, join_surrogates, merge
from edgegram.grammar.scanner import MAX_DEPTH, Scanner
from edgegram.grammar.table import MAX_RANGES
from edgegram.grammar.unicode import ignoring_case, property_ranges


@dataclass(frozen=True, slots=True)
class OneOf:
    ranges: Ranges


@dataclass(frozen=True, slots=True)
class Concat:
    parts: tuple[Pattern, ...]


@dataclass(frozen=True, slots=True)
class Either:
    options: tuple[Pattern, ...]


@dataclass(frozen=True, slots=True)
class Loop:
    body: Pattern
    least: int = 0
    most: int | None = None


@dataclass(frozen=True, slots=True)
class Look:
    body: Pattern
    ahead: bool
    positive: bool


Pattern: TypeAlias = OneOf | Concat | Either | Loop | Look

ANYTHING = OneOf(ANY_CHAR)
START = Look(ANYTHING, ahead=False, positive=False)
END = Look(ANYTHING, ahead=True, positive=False)

_LINE_ENDS: Ranges = ((0x0A, 0x0A), (0x0D, 0x0D), (0x2028, 0x2029))
_DIGITS: Ranges = ((0x30, 0x39),)
_WORD: Ranges = ((0x30, 0x39), (0x41, 0x5A), (0x5F, 0x5F), (0x61, 0x7A))
_SPACES = merge(
    [
        *_LINE_ENDS,
        (0x09, 0x0D),
        (0x2000, 0x200A),
        *((code, code) for code in (0x20, 0xA0, 0x1680, 0x202F, 0x205F, 0x3000, 0xFEFF)),
    ]
)
_CLASSES = {"d": _DIGITS, "w": _WORD, "s": _SPACES}
_CLASSES |= {letter.upper(): invert(ranges) for letter, ranges in _CLASSES.items()}
_CONTROLS = {"t": 0x09, "n": 0x0A, "v": 0x0B, "f": 0x0C, "r": 0x0D, "b": 0x08}
_WITHIN_LINE = OneOf(invert(_LINE_ENDS))


def _word_sides(before: bool, after: bool) -> Pattern:
    return Concat((Look(OneOf(_WORD), False, before), Look(OneOf(_WORD), True, after)))


_ASSERTIONS: dict[str, Pattern] = {
    r"\A": START,
    r"\Z": END,
    r"\z": END,
    r"\b": Either((_word_sides(True, False), _word_sides(False, True))),
    r"\B": Either((_word_sides(True, True), _word_sides(False, False))),
}
_LOOKS = {"=": (True, True), "!": (True, False), "<=": (False, True), "<!": (False, False)}
_REPEATS = {"*": (0, None), "+": (1, None), "?": (0, 1)}

_BOUNDS = re.compile(r"[*+?]|\{([0-9]+)(,([0-9]*))?\}")
_LOOK = re.compile(r"\?(<?[=!])")
_GROUP_NAME = re.compile(r"\?P?<[\w$]+>")
_FLAGS = re.compile(r"\?([ims]*)(?:-([ims]+))?([:)])")
_BACKREFERENCE = re.compile(r"\\(?:[1-9]|k<)|\(\?P=")
_HEX = re.compile(r"x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|[ux]\{([0-9a-fA-F]{1,8})\}")
_LOW_SURROGATE = re.compile(r"\\u([dD][c-fC-F][0-9a-fA-F]{2})")
_OCTAL = re.compile(r"[0-3][0-7]{0,2}|[4-7][0-7]?")
_CONTROL_LETTER = re.compile(r"c([A-Za-z])")
_PROPERTY = re.compile(r"([pP])(?:\{([^}]*)\}|([A-Z]))")
_RANGE_DASH = re.compile(r"-(?=[^\]])")

_MAX_GROUP_DEPTH = MAX_DEPTH // 3
"""A group can add a repeat, a choice and a sequence."""


def parse_regex(pattern: str) -> Pattern:
    parser = _Parser(pattern, "<regex>")
    tree = parser.either()
    if parser.peek():
        raise parser.error("this ')' closes nothing", r"write \) for the character")
    return tree


class _Parser(Scanner):
    def __init__(self, text: str, name: str) -> None:
        super().__init__(text, name)
        self.flags: set[str] = set()
        self.open_groups = 0
        self.range_count = 0

    def either(self) -> Pattern:
        options = [self.concat()]
        while self.take("|"):
            options.append(self.concat())
        return options[0] if len(options) == 1 else Either(tuple(options))

    def concat(self) -> Pattern:
        parts: list[Pattern] = []
        while self.peek() not in "|)":
            part = self.repeated()
            parts += part.parts if isinstance(part, Concat) else (part,)
        return parts[0] if len(parts) == 1 else Concat(tuple(parts))

    def repeated(self) -> Pattern:
        if _BOUNDS.match(self.text, self.position):
            raise self.error(
                f"'{self.peek()}' has nothing before it to repeat",
                f"write \\{self.peek()} for the character, or .* for any text",
            )
        body = self.atom()
        bounds = self.match(_BOUNDS)
        if not bounds:
            return body
        if self.peek() == "+":
            raise self.error("possessive repeats are not supported", "drop the last +")
        self.take("?")  # A lazy repeat matches the same texts.
        if bounds[0] in _REPEATS:
            return Loop(body, *_REPEATS[bounds[0]])
        least = self.count(bounds[1], bounds.start())
        most = self.count(bounds[3], bounds.start()) if bounds[3] else None if bounds[2] else least
        if most is not None and most < least:
            raise self.error(f"the repeat {bounds[0]} has its bounds reversed", at=bounds.start())
        return Loop(body, least, most)

    def atom(self) -> Pattern:
        char = self.peek()
        if char in "\\(" and _BACKREFERENCE.match(self.text, self.position):
            hint = "spell out the alternatives, or check the text after generation"
            raise self.error("a backreference cannot be enforced", hint)
        if char == "(":
            return self.group()
        if char == "[":
            return self.char_class()
        if assertion := _ASSERTIONS.get(self.text[self.position : self.position + 2]):
            self.position += 2
            return assertion
        if char in "^$.":
            self.position += 1
            if char == ".":
                return ANYTHING if "s" in self.flags else _WITHIN_LINE
            if "m" in self.flags:
                return Look(_WITHIN_LINE, ahead=char == "$", positive=False)
            return START if char == "^" else END
        return OneOf(self.as_ranges(self.member()))

    def as_ranges(self, member: int | Ranges) -> Ranges:
        return self.cased(((member, member),)) if isinstance(member, int) else member

    def cased(self, ranges: Ranges) -> Ranges:
        if "i" in self.flags:
            ranges = ignoring_case(ranges)
        self.range_count += len(ranges)
        if self.range_count > MAX_RANGES:
            raise self.error(f"the pattern is past the limit of {MAX_RANGES:,} character ranges")
        return ranges

    def group(self) -> Pattern:
        start, outer_flags = self.position, self.flags
        self.take("(")
        look = self.match(_LOOK)
        if not look and (flags := self.match(_FLAGS)):
            self.flags = (self.flags | set(flags[1])) - set(flags[2] or "")
            if flags[3] == ")":
                return Concat(())
        elif not look and not self.match(_GROUP_NAME) and self.peek() == "?":
            raise self.error("this kind of group is not supported", at=start)
        self.open_groups += 1
        if self.open_groups > _MAX_GROUP_DEPTH:
            raise self.error(f"groups nest more than {_MAX_GROUP_DEPTH} deep", at=start)
        body = self.either()
        if not self.take(")"):
            raise self.error("this '(' is never closed", r"write \( for the character", start)
        self.open_groups -= 1
        self.flags = outer_flags
        return Look(body, *_LOOKS[look[1]]) if look else body

    def char_class(self) -> Pattern:
        start = self.position
        self.take("[")
        negated = self.take("^")
        members: list[tuple[int, int]] = []
        while not self.take("]"):
            if not self.peek():
                raise self.error("this '[' is never closed", r"write \[ for the character", start)
            range_start, first = self.position, self.member()
            if not self.match(_RANGE_DASH):
                members += self.as_ranges(first)
                continue
            last = self.member()
            if not isinstance(first, int) or not isinstance(last, int):
                for member in (first, ord("-"), last):
                    members += self.as_ranges(member)
            elif first <= last:
                members += self.cased(((first, last),))
            else:
                hint = r"write \- for a hyphen"
                raise self.error("this range is reversed", hint, range_start)
        ranges = merge(members)
        return OneOf(invert(ranges) if negated else ranges)

    def member(self) -> int | Ranges:
        """A character, or the class that an escape names."""
        start = self.position
        self.position += 1
        if self.text[start] != "\\":
            return ord(self.text[start])
        letter = self.peek()
        if not letter:
            raise self.error("the pattern ends in a backslash", r"write \\ for one", start)
        if not (letter.isascii() and letter.isalnum()):
            self.position += 1
            return ord(letter)
        if letter in _CLASSES or letter in _CONTROLS:
            self.position += 1
            return _CLASSES.get(letter) or _CONTROLS[letter]
        if named := self.match(_PROPERTY):
            ranges = property_ranges(named[2] or named[3] or "")
            if ranges is None:
                hint = r"write a category or a script, such as \p{Lu} or \p{Script=Greek}"
                raise self.error("unknown Unicode property", hint, start)
            return self.cased(ranges) if named[1] == "p" else invert(self.cased(ranges))
        return self.numeric_escape(start)

    def numeric_escape(self, start: int) -> int:
        if control := self.match(_CONTROL_LETTER):
            return ord(control[1]) % 32
        if octal := self.match(_OCTAL):
            return int(octal[0], 8)
        digits = self.match(_HEX)
        if not digits:
            hint = "dialects disagree on its meaning: drop the backslash, or spell out the class"
            raise self.error(f"unknown escape \\{self.peek()}", hint, start)
        code = int(digits[1] or digits[2] or digits[3], 16)
        if code > MAX_CODE_POINT:
            raise self.error("this is past the last code point", at=start)
        low = _LOW_SURROGATE.match(self.text, self.position)
        if low and (joined := join_surrogates(code, int(low[1], 16))):
            code, self.position = joined, low.end()
        return code
