"""What the model is asked for one place in a value, and what could answer."""

from dataclasses import dataclass, field
from decimal import Decimal
from enum import Enum

from edgegram.grounding.values import Path
from edgegram.text.source import Span

Features = dict[str, float]


class Kind(Enum):
    SPAN = "span"
    NUMBER = "number"
    MOMENT = "moment"
    OPTION = "option"
    FREE = "free"
    """A fact of the text that the model spells itself."""
    WRITTEN = "written"
    """The model's own words, or what the schema leaves no choice in. It is not scored."""


@dataclass(frozen=True)
class Refused:
    """What the text states, where the generation form takes no such value."""

    text: str
    number: Decimal | None


@dataclass(eq=False)
class Candidate:
    data: bytes
    """The value as JSON. If it is `refused`, any valid value, which only stands in."""
    logprob: float
    """That the model would write it, and not another candidate."""
    span: Span | None = None
    features: Features = field(default_factory=dict)
    is_grounded: bool = False
    is_cut: bool = False
    refused: Refused | None = None
    notice: str = ""
    most_chance: float = 1.0
    """Under 1 where the text itself is ambiguous."""
    luck: float = 0.0
    """What sampling adds to its score."""
    cues: Features = field(default_factory=dict)
    """The features that need no model, which a fit can work out anew."""


@dataclass(eq=False)
class Question:
    path: Path
    kind: Kind
    candidates: list[Candidate]
    is_needed: bool = True
    features: Features = field(default_factory=dict)
    """Those that all its candidates have."""
    is_of_the_text: bool = False
    """Whether its value should stand in the text, even if the model had to write it."""
    is_lacking: bool = False
    """It had to be a span, and none satisfies the schema: its candidate only stands in."""
    answer: Candidate | None = None
    chance: float = 0.0
    """That the best candidate is right, whether or not it became the answer."""
    is_new: bool = True
    """Whether no other item of its list has the answer's span."""
