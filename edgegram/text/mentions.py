"""Whether a text speaks of a field, or of one of its options, in more or less the same words."""

import re
from bisect import bisect_left
from functools import lru_cache
from typing import NamedTuple

from edgegram.text.english import ENDINGS, FILLERS, NEGATIONS
from edgegram.text.source import Span

_WORD = re.compile(r"[^\W_]+")
_STEM = 4
_NEGATION_REACH = 4  # words
# By ISO 4217 code. After other letters, as in `A$` or `R$`, a dollar sign is another currency's.
_CURRENCY_SIGNS = {
    "USD": r"(?:\bUS|(?<![A-Za-z]))\$",
    **{"EUR": "€", "GBP": "£", "JPY": "[¥￥]", "CNY": "[¥￥]", "INR": "₹", "KRW": "₩"},
}


class Word(NamedTuple):
    stem: str
    span: Span
    clause: int


def stems(text: str) -> tuple[str, ...]:
    return tuple(map(_stem, _WORD.findall(text)))


@lru_cache(maxsize=256)
def topic(text: str) -> frozenset[str]:
    """The stems that say what a field's name or description is about."""
    return frozenset(_stem(word) for word in _WORD.findall(text) if word.lower() not in FILLERS)


class Mentions:
    def __init__(self, text: str) -> None:
        self.text = text
        self._words: list[Word] = []
        clause = end = 0
        for found in _WORD.finditer(text):
            clause += bool(re.search(r"[,.;!?]\s", text[end : found.start()])) or found[0] == "but"
            self._words.append(Word(_stem(found[0]), found.span(), clause))
            end = found.end()
        self._stems = tuple(word.stem for word in self._words)
        self._starts = [word.span[0] for word in self._words]

    def before(self, position: int, count: int) -> list[Word]:
        """The last words that start before `position`."""
        index = bisect_left(self._starts, position)
        return self._words[max(0, index - count) : index]

    def after(self, position: int, count: int) -> list[Word]:
        index = bisect_left(self._starts, position)
        return self._words[index : index + count]

    def of(self, phrase: str) -> list[Span]:
        """Where all the words of `phrase` stand in a row."""
        wanted = stems(phrase)
        return [
            (self._words[index].span[0], self._words[index + len(wanted) - 1].span[1])
            for index, stem in enumerate(self._stems if wanted else ())
            if stem == wanted[0] and self._stems[index : index + len(wanted)] == wanted
        ]

    def of_currency(self, code: str) -> list[Span]:
        """Where its sign stands, if it is a currency's code."""
        sign = _CURRENCY_SIGNS.get(code.upper())
        return [found.span() for found in re.finditer(sign, self.text)] if sign else []

    def of_any(self, wanted: frozenset[str]) -> list[Span]:
        return [word.span for word in self._words if word.stem in wanted]

    def is_negated(self, span: Span) -> bool:
        clause = next((word.clause for word in self.after(span[0], 1)), None)
        before = self.before(span[0], _NEGATION_REACH)
        if [word.stem for word in before[-2:]] == ["out", "of"]:
            return True
        return any(word.stem in _NEGATING and word.clause == clause for word in before)


@lru_cache(maxsize=4096)
def _stem(word: str) -> str:
    word = word.casefold()
    if not word.isalpha():
        return word
    # Without this, "rated" and "rating" would differ.
    return (ENDINGS.sub("", word) if word.isascii() else word)[:_STEM]


_NEGATING = frozenset(map(_stem, NEGATIONS))
