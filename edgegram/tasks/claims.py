"""The fields of one object compete for the record's words: the stronger claim keeps a span."""

import math
import re
from collections.abc import Set
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from edgegram.tasks.fields import Field, name_words
from edgegram.tasks.mentions import stems, topic
from edgegram.tasks.result import Span
from edgegram.tasks.session import Part, Session, null_part
from edgegram.tasks.source import overlap

# In nats of odds: for a value that the description offers, for one that only echoes the field's
# own words, for sharing words with an example's value, and for being spelt unlike all of those.
_OFFERED, _ECHOING, _SEEN, _UNLIKE = 2.0, -2.0, 2.0, -1.5
_OFFER = re.compile(r"\b(?:such as|e\.g\.|for example|for instance|like)", re.IGNORECASE)
_SUREST = -1e-5


@dataclass
class Claim:
    part: Part
    strength: float = math.inf
    """The log-odds that it is right. It is infinite for an answer that cannot be withdrawn."""
    span: Span | None = None
    is_option: bool = False
    cost: int = 0
    """The tokens that it takes from the budget."""
    beaten: list[float] = field(default_factory=list)
    """The strengths of the claims that it has beaten."""

    @property
    def logprob(self) -> float:
        """Against the chance that a beaten claim is right, or that none is."""
        return -math.log1p(sum(math.exp(other - self.strength) for other in [0.0, *self.beaten]))


class Claims:
    def __init__(self, session: Session) -> None:
        self._session = session
        self.by_key: dict[str, Claim] = {}
        self._held: dict[str, list[tuple[str, Span]]] = {}

    def taken(self, key: str) -> list[Span]:
        """The places that other fields have copied."""
        return [span for other, span in self._against(key) if not self.by_key[other].is_option]

    def holds(self, key: str, span: Span, strength: float, is_option: bool = False) -> bool:
        """Whether a claim would stand. If not, its strength casts doubt on those that beat it."""
        rivals = map(self.by_key.__getitem__, self._overlapping(key, span))
        winners = [each for each in rivals if each.is_option == is_option]
        winners = [each for each in winners if each.strength >= strength]
        for winner in winners:
            winner.beaten.append(strength)
        return not winners

    def add(self, key: str, claim: Claim) -> None:
        """Record a claim that holds, and withdraw those that it beats."""
        self.by_key[key] = claim
        for other in self._overlapping(key, claim.span) if claim.span else ():
            rival = self.by_key[other]
            if claim.is_option == rival.is_option:
                claim.beaten.append(min(rival.strength, claim.strength))
                self._withdraw(other)
            elif claim.span == rival.span:
                # A name may hold an option's word, but is not just that word.
                self._withdraw(other if claim.is_option else key)
        self._held.clear()

    def _withdraw(self, key: str) -> None:
        if (claim := self.by_key[key]).strength < math.inf:
            self.by_key[key] = Claim(null_part((key,), claim.logprob - math.log(2)))

    def _overlapping(self, key: str, span: Span) -> dict[str, None]:
        return {other: None for other, held in self._against(key) if overlap(span, held)}

    def _against(self, key: str) -> list[tuple[str, Span]]:
        """The spans that `key` would have to win, each with the field that has it."""
        if key not in self._held:
            self._held[key] = [
                (other, span)
                for other, claim in self.by_key.items()
                if claim.span and other != key
                for span in self._spans(other, claim.span, key)
            ]
        return self._held[key]

    def _spans(self, holder: str, span: Span, key: str) -> list[Span]:
        fields, claim = self._session.fields, self.by_key[holder]
        if fields.may_share((key,), (holder,)):
            return []
        # A name that is said twice is one thing, unless two fields ask for that sort of thing.
        is_name = not claim.is_option and any(map(str.isalpha, claim.part.data.decode()))
        if is_name and fields.at((key,)).head != fields.at((holder,)).head:
            return [span, *self._session.places(claim.part.value)]
        return [span]


def log_odds(logprob: float) -> float:
    return logprob - math.log(-math.expm1(min(logprob, _SUREST)))


def resemblance(about: Field, text: str) -> float:
    """What the description and the examples' values add to the odds that `text` fills a field."""
    words, known = set(stems(text)), _known_words(about)
    if not words:
        return 0.0
    bonus = _OFFERED if words <= known.offered else _ECHOING if words <= known.own else 0.0
    if known.shapes:
        shapes = _shapes(text)
        bonus += _SEEN * max(_likeness(words, seen) for seen in known.seen)
        bonus += _UNLIKE * (1 - max(_likeness(shapes, seen) for seen in known.shapes))
    return bonus


class _KnownWords(NamedTuple):
    own: Set[str]
    offered: Set[str]
    seen: set[frozenset[str]]
    shapes: set[frozenset[str]]


@lru_cache(maxsize=512)
def _known_words(about: Field) -> _KnownWords:
    own, *offered = _OFFER.split(about.outline.description)
    return _KnownWords(
        topic(" ".join([*name_words(about.path), own])),
        set(stems(" ".join(offered))) - set(stems("a an the or and")),
        {frozenset(stems(value)) for value in about.seen},
        {frozenset(_shapes(value)) for value in about.seen},
    )


def _shapes(text: str) -> set[str]:
    return {
        "9" if word[0].isdigit() else "AA" if word.isupper() else "Aa" if word.istitle() else "a"
        for word in re.findall(r"\w+", text)
    }


def _likeness(first: Set[str], second: Set[str]) -> float:
    return len(first & second) / max(1, len(first | second))
