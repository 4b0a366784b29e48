"""The features of a candidate that need no model: its shape, its neighbours and the examples.

weights.toml says what each is worth.
"""

import math
import re
from collections.abc import Set
from itertools import takewhile

from edgegram.grounding.examples import shapes
from edgegram.grounding.field import Field
from edgegram.grounding.fields import Fields
from edgegram.grounding.question import Features, Kind, Question
from edgegram.text import english
from edgegram.text.mentions import Mentions, stems
from edgegram.text.source import Source, Span

_LABEL_REACH = 2  # words
_OPENS_A_PAIR = re.compile(r" \w+(?:[:=]| \W?\d)")


class Cues:
    def __init__(self, fields: Fields, source: Source, mentions: Mentions) -> None:
        self._fields, self._source, self._mentions = fields, source, mentions

    def add_to(self, question: Question) -> None:
        field, examples = self._fields.at(question.path), len(self._fields.examples.rows)
        shared: Features = {"needed": question.is_needed, "item": field.is_item}
        if examples and not question.is_needed:
            filled = math.log((field.stats.filled + 1) / (examples - field.stats.filled + 1))
            shared |= {"has_examples": 1, "often_filled": filled}
        for candidate in question.candidates:
            candidate.cues = dict(shared)
            if span := candidate.span:
                candidate.cues["labelled"] = is_labelled(self._fields, self._mentions, field, span)
                if question.kind in (Kind.SPAN, Kind.FREE):
                    candidate.cues |= self._shape(field, span) | self._seen(field, span)
            elif question.kind is Kind.FREE:
                candidate.cues["not_in_text"] = 1

    def _shape(self, field: Field, span: Span) -> Features:
        lines, (start, end) = self._source.lines, span
        text, left, right = lines[start:end], lines[max(0, start - 2) : start], lines[end : end + 2]
        words, spelt = set(stems(text)), text.split()
        return {
            "glued": bool(re.search(r"\w[^\s:=]?$", left) or re.match(r"\S?\w", right)),
            "starts_with_filler": spelt[0] in english.FILLERS,
            "share_of_text": len(text) / len(lines) * (len(spelt) > 2),
            "capital": text[0].isupper() and start > 0,
            "placeholder": bool(english.PLACEHOLDER.fullmatch(text)),
            "echoes_the_name": bool(words) and words <= field.topic,
        }

    def _seen(self, field: Field, span: Span) -> Features:
        stats, text = field.stats, self._mentions.text[slice(*span)]
        if not (stats.strings and (words := set(stems(text)))):
            return {}
        return {
            "seen_value": max(_likeness(words, each) for each in stats.wordings),
            "unseen_shape": 1 - max(_likeness(shapes(text), each) for each in stats.shapes),
        }


def is_labelled(fields: Fields, mentions: Mentions, field: Field, span: Span) -> bool:
    """Whether a word of the field's name stands right before or after the span."""
    words = mentions.before(span[0], _LABEL_REACH)
    # A word of the name counts only for the first number after it.
    words = list(takewhile(lambda word: not word.stem[:1].isdigit(), reversed(words)))
    following = mentions.after(span[1], 1)
    gap = mentions.text[span[1] : following[0].span[0]] if following else ""
    # "3 stars" has its label after it, but in "3 stars: 4" that word opens the next pair.
    is_unit = gap in ("", " ", "-") and not _OPENS_A_PAIR.match(mentions.text, span[1])
    return any(word.stem in fields.label_alone(field) for word in words + following * is_unit)


def _likeness(first: Set[str], second: Set[str]) -> float:
    return len(first & second) / max(1, len(first | second))
