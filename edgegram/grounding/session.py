"""One prompt about one text, and the pieces of JSON that are read from it."""

from __future__ import annotations

import json
import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from edgegram.grounding.cues import FieldCues, Layout
from edgegram.grounding.fields import Fields
from edgegram.grounding.values import Path, column, is_number
from edgegram.runtime.options import Sampling
from edgegram.text.mentions import Mentions
from edgegram.text.numbers import Number, find_numbers
from edgegram.text.source import Source, Span

if TYPE_CHECKING:
    from edgegram.mask.matcher import Matcher
    from edgegram.runtime.engine import Engine

NULL = b"null"


@dataclass
class Leaf:
    """What is known of one string, number, boolean or null."""

    logprob: float = 0.0
    span: Span | None = None
    grounded: bool = False
    is_lacking: bool = False
    """It had to be a span, and none satisfies the schema: the value is only a stand-in."""


@dataclass
class Part:
    """A whole JSON value."""

    data: bytes
    leaves: dict[Path, Leaf] = field(default_factory=dict)
    is_cut: bool = False

    @property
    def value(self) -> Any:
        return json.loads(self.data)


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
    copied: list[Span] = field(default_factory=list)
    """What earlier fields of the object have copied."""
    _cues: dict[Path, FieldCues] = field(default_factory=dict)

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
    def _layout(self) -> Layout:
        return Layout(self.source, self.mentions)

    def places(self, value: Any) -> list[Span]:
        """Where the text has this value."""
        if is_number(value):
            return [number.span for number in self.numbers if float(number.value) == value]
        return list(self.source.find(value)) if isinstance(value, str) else []


def null_part(path: Path, rival_logprob: float = -math.inf) -> Part:
    """A null, as sure as the best value in its place was not."""
    return Part(NULL, {path: Leaf(math.log1p(-min(math.exp(rival_logprob), 0.99)))})
