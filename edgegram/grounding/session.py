"""One prompt about one text, and the pieces of JSON that are read from it."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property
from itertools import takewhile
from typing import TYPE_CHECKING, Any

from edgegram.grammar import exact_json
from edgegram.grounding.cues import FieldCues, Layout
from edgegram.grounding.fields import Fields
from edgegram.grounding.position import Position
from edgegram.grounding.values import Path, column, is_number
from edgegram.runtime.options import Sampling
from edgegram.text.dates import Calendar
from edgegram.text.mentions import Mentions, stems
from edgegram.text.moments import Kind, Moments
from edgegram.text.numbers import Number, find_codes, find_numbers
from edgegram.text.source import Source, Span

if TYPE_CHECKING:
    from edgegram.mask.matcher import Matcher
    from edgegram.runtime.engine import Engine

NULL = b"null"
_LABELLED = 3.0  # nats, as for a string
_LABEL_REACH = 2  # words
_PARTS_OF_A_DATE = frozenset(stems("year month day date hour minute second time"))
_OPENS_A_PAIR = re.compile(r" \w+(?:[:=]| \W?\d)")


@dataclass(frozen=True)
class Refused:
    """What the text states, where the generation form takes no such value."""

    text: str
    number: Decimal | None


@dataclass
class Leaf:
    """What is known of one string, number, boolean or null."""

    logprob: float = 0.0
    span: Span | None = None
    grounded: bool = False
    is_lacking: bool = False
    """It had to be a span, and none satisfies the schema: the value is only a stand-in."""
    is_read: bool = False
    """Code read it from its span, as a number or a date."""
    refused: Refused | None = None


@dataclass
class Part:
    """A whole JSON value."""

    data: bytes
    leaves: dict[Path, Leaf] = field(default_factory=dict)
    is_cut: bool = False

    @property
    def value(self) -> Any:
        return exact_json.loads(self.data)

    @property
    def is_refused(self) -> bool:
        return any(leaf.refused for leaf in self.leaves.values())


@dataclass(frozen=True)
class Spot:
    """The place right before a value."""

    path: Path
    lead: bytes
    """What the model reads after the prompt. It need not be what the matcher has read."""
    matcher: Matcher
    slack: int
    """The tokens that may be spent beyond those of the matcher's shortest ending."""
    gap: bytes = b""
    """The space that comes first. It is in neither yet, as it may be part of the value's token."""

    def allows(self, value: bytes) -> bool:
        value = self.gap + value
        if self.matcher.allowed_length(value) < len(value):
            return False
        after = self.matcher.clone()
        after.accept_bytes(value)
        return after.is_complete or any(after.allowed_length(end) for end in (b",", b"}", b"]"))


@dataclass
class Session:
    engine: Engine
    prompt: list[int]
    source: Source
    fields: Fields
    sampling: Sampling
    calendar: Calendar = field(default_factory=Calendar)
    blank_prompt: list[int] | None = None
    """The prompt about an empty text."""
    request: str | None = None
    """In a conversation, the part of the source that a class is about."""
    classes: dict[Path, dict[Any, float]] = field(default_factory=dict)
    """The score of each option, for the fields that classify the record."""
    notices: set[str] = field(default_factory=set)
    copied: list[Span] = field(default_factory=list)
    """What earlier fields of the object have copied."""
    _cues: dict[Path, FieldCues] = field(default_factory=dict)
    _moments: dict[Calendar, Moments] = field(default_factory=dict)

    @property
    def subject(self) -> str:
        return self.source.record if self.request is None else self.request

    def moments(self, path: Path) -> Moments:
        """`--today` comes before a day that the field's description or the instruction names."""
        today = self.calendar.today or self.fields.at(path).today
        if (calendar := replace(self.calendar, today=today)) not in self._moments:
            self._moments[calendar] = Moments(self.source.text, calendar)
        return self._moments[calendar]

    def pieces(self, path: Path) -> list[Span]:
        """The versions, addresses, dates and times, whose digits are no numbers for this field."""
        is_temporal = not _PARTS_OF_A_DATE.isdisjoint(self.fields.at(path).label)
        dates = [] if is_temporal else self.moments(path).of(Kind.DATE_TIME)
        return [*self._codes, *(x.span for x in dates if not x.is_relative)]

    def label_odds(self, path: Path, span: Span) -> float:
        """What it adds that a word of the field's name stands right before or after the span."""
        label, mentions = self.fields.label_alone(path), self.mentions
        words = mentions.before(span[0], _LABEL_REACH)
        # A word of the name counts only for the first number after it.
        words = list(takewhile(lambda word: not word.stem[:1].isdigit(), reversed(words)))
        following = mentions.after(span[1], 1)
        gap = self.source.lines[span[1] : following[0].span[0]] if following else ""
        # "3 stars" has its label after it, but in "3 stars: 4" that word opens the next pair.
        is_unit = gap in ("", " ", "-") and not _OPENS_A_PAIR.match(self.source.text, span[1])
        words += following if is_unit else []
        return _LABELLED * any(word.stem in label for word in words)

    def cues(self, path: Path) -> FieldCues:
        if (key := column(path)) not in self._cues:
            self._cues[key] = FieldCues(self._layout, self.fields, self.fields.at(key))
        return self._cues[key]

    def tokens(self, text: bytes) -> list[int]:
        return self.prompt + self.engine.tokenizer.continuation(text)

    def cost(self, text: bytes) -> int:
        return len(self.engine.tokenizer.continuation(text))

    def limited(self, max_tokens: int) -> Sampling:
        return replace(self.sampling, max_tokens=max(1, max_tokens))

    @cached_property
    def numbers(self) -> list[Number]:
        return find_numbers(self.source.text)

    @cached_property
    def mentions(self) -> Mentions:
        return Mentions(self.source.text)

    @cached_property
    def _codes(self) -> list[Span]:
        return find_codes(self.source.text)

    @cached_property
    def _layout(self) -> Layout:
        return Layout(self.source, self.mentions)

    def places(self, value: Any) -> list[Span]:
        """Where the text has this value."""
        if is_number(value):
            return [number.span for number in self.numbers if number.value == Decimal(str(value))]
        return list(self.source.find(value)) if isinstance(value, str) else []


def null_part(path: Path, rival_logprob: float = -math.inf) -> Part:
    """A null, as sure as the best value in its place was not."""
    return Part(NULL, {path: Leaf(math.log1p(-min(math.exp(rival_logprob), 0.99)))})


def refused_part(
    session: Session, spot: Spot, text: str, span: Span, number: Decimal | None = None
) -> Part:
    """Any valid value, which stands in until the whole result is there to be judged."""
    openings = (spot.gap + bytes([byte]) for byte in b'n0123456789-"')
    opening = next(each for each in openings if spot.matcher.allowed_length(each) == len(each))
    matcher = spot.matcher.clone()
    matcher.accept_bytes(opening)
    ending = b"".join(map(session.engine.vocab.token_bytes, matcher.ending()))
    data = bytes(Position(spot.path, opening + ending).data.strip())
    return Part(data, {spot.path: Leaf(span=span, refused=Refused(text, number))})
