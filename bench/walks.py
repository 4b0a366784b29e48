"""Random walks through a schema's masks, to see what texts they let through."""

import json
import re
from decimal import Decimal
from functools import cache
from random import Random
from typing import Any

import numpy as np

from edgegram.grammar.grammar import Grammar
from edgegram.mask.vocabulary import Vocabulary

# Every byte is a token, so no text is out of reach. The rest cross the seams of JSON.
_FRAGMENTS = ('{"', '":', '": ', '":"', '",', '","', '"}', '"]', "},", "],", "[]", "{}", '""')
_WORDS = ("true", "false", "null", "10", ".5", "\\u00", "\\ud83d\\ude00", "\\n", "é", "晴")
_SPELLINGS = [bytes([byte]) for byte in range(256)] + [s.encode() for s in _FRAGMENTS + _WORDS]
_END = len(_SPELLINGS)
_NORMAL, _CONTROL = 4, 8
_LARGEST_EXPONENT = 10**6


class DeadEnd(Exception):
    """A mask allowed a text that cannot be finished."""


def _weight(spelling: bytes) -> float:
    if spelling.isspace():
        return 0.1
    if spelling[:1] in b'"{[,':
        return 6.0
    return (
        3.0 if spelling in (b"]", b"}") else 0.05 if len(spelling) == 1 and spelling > b"~" else 0.5
    )


_WEIGHTS = np.array([*map(_weight, _SPELLINGS), 3.0])


@cache
def small_vocabulary() -> Vocabulary:
    return Vocabulary._from_tokens([*_SPELLINGS, b"</s>"], [_NORMAL] * _END + [_CONTROL], [_END])


class Walker:
    def __init__(self, grammar: Grammar, seed: int) -> None:
        self._compiled = grammar.compile(small_vocabulary(), cache=False)
        self._mask = small_vocabulary().new_mask()
        self._random = Random(seed)
        # Chance alone would never spell a declared key in an open object.
        self._names = sorted({*re.findall(r'"([\w$@.-]{1,30}")', grammar.source)})

    def walk(self, steps: int) -> str:
        """Take up to `steps` random tokens, then the matcher's own ending, all through masks."""
        matcher, text = self._compiled.matcher(), bytearray()
        planned: list[int] = []
        while True:
            matcher.fill_mask(self._mask)
            allowed = np.unpackbits(self._mask.view(np.uint8), bitorder="little")[: _END + 1]
            if not planned and steps <= 0:
                planned = [*matcher.ending(), _END]
            elif not planned and text.endswith(b'"') and self._names:
                name = self._random.choice(self._names).encode()
                planned = list(name) if matcher.allowed_length(name) == len(name) else []
            if not allowed.any() or (planned and not allowed[planned[0]]):
                raise DeadEnd(bytes(text))
            if planned:
                token = planned.pop(0)
            else:
                totals = np.cumsum(allowed * _WEIGHTS)
                token = int(np.searchsorted(totals, self._random.random() * totals[-1], "right"))
                steps -= 1
            if token == _END:
                return text.decode()
            matcher.accept(token)
            text += _SPELLINGS[token]


def parse(text: str) -> Any:
    """JSON with exact numbers. A repeated key is a `ValueError`."""
    return json.loads(text, parse_float=_decimal, object_pairs_hook=_distinct)


def _decimal(text: str) -> Decimal:
    digits, _, exponent = text.lower().partition("e")
    power = max(-_LARGEST_EXPONENT, min(int(exponent or 0), _LARGEST_EXPONENT))
    return Decimal(f"{digits}e{power}")


def _distinct(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise ValueError("a key is repeated")
    return members
