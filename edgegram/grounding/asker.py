"""One prompt about one text: all that a question needs, beside its place in the JSON."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from edgegram.grounding.copyable import Copyable
from edgegram.grounding.field import Field
from edgegram.grounding.fields import Fields
from edgegram.grounding.shortlist import Shortlist
from edgegram.grounding.style import Style
from edgegram.grounding.values import Path, is_number
from edgegram.runtime.options import Sampling
from edgegram.text.dates import Calendar
from edgegram.text.mentions import Mentions
from edgegram.text.moments import Moments
from edgegram.text.numbers import Number, find_numbers
from edgegram.text.source import Source, Span

if TYPE_CHECKING:
    from edgegram.runtime.engine import Engine


@dataclass
class Asker:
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
    style: Style | None = None
    """How the model spells the root's members, if not as JSON."""
    classes: dict[Path, dict[Any, float]] = field(default_factory=dict)
    """The score of each option, for the fields that classify the record."""
    is_cut: bool = False
    """Whether the budget has kept anything out."""
    _moments: dict[Calendar, Moments] = field(default_factory=dict)

    @property
    def subject(self) -> str:
        return self.source.record if self.request is None else self.request

    def tokens(self, text: bytes) -> list[int]:
        return self.prompt + self.engine.tokenizer.continuation(text)

    def moments(self, field: Field) -> Moments:
        """`--today` comes before a day that the field's description or the instruction names."""
        calendar = replace(self.calendar, today=self.calendar.today or field.today)
        if calendar not in self._moments:
            self._moments[calendar] = Moments(self.source.text, calendar)
        return self._moments[calendar]

    def places(self, value: Any) -> list[Span]:
        """Where the text has this value."""
        if is_number(value):
            return [number.span for number in self.numbers if number.value == Decimal(str(value))]
        return list(self.source.find(value)) if isinstance(value, str) else []

    def luck(self) -> float:
        """Added to each candidate's score, this samples them at the temperature."""
        temperature = self.sampling.temperature
        return temperature and temperature * float(self._random.gumbel())

    @cached_property
    def numbers(self) -> list[Number]:
        return find_numbers(self.source.text)

    @cached_property
    def mentions(self) -> Mentions:
        return Mentions(self.source.lines)

    @cached_property
    def copyable(self) -> Copyable:
        return Copyable(self.source, self.engine.vocab)

    @cached_property
    def shortlist(self) -> Shortlist | None:
        """Only a model that was trained to copy keeps to one."""
        model = self.engine.model
        is_listed = model.is_tuned and model.techniques.few_logits
        return Shortlist(self.copyable, model.vocab) if is_listed else None

    @cached_property
    def _random(self) -> np.random.Generator:
        seed = self.sampling.seed
        return np.random.default_rng(None if seed is None else [seed % 2**64, *self.prompt])
