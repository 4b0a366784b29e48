"""The fields of one object compete for the record's words: the stronger claim keeps a span."""

import math
import re
from dataclasses import dataclass, field

from edgegram.tasks.fields import Field, name_words
from edgegram.tasks.mentions import stems, topic
from edgegram.tasks.result import Span
from edgegram.tasks.session import Part, Session, null_part
from edgegram.tasks.source import overlap
from edgegram.tasks.values import Path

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

    def taken(self, key: str) -> list[Span]:
        """Where the text has the values that other fields have copied."""
        claims = [claim for claim in self._rivals(key).values() if not claim.is_option]
        return [span for claim in claims for span in self._places(claim)]

    def holds(self, key: str, span: Span, strength: float, is_option: bool = False) -> bool:
        """Whether a claim would stand. If not, its strength casts doubt on those that beat it."""
        winners = [
            rival
            for rival in self._rivals(key).values()
            if rival.is_option == is_option and rival.strength >= strength
            if any(overlap(span, place) for place in self._places(rival))
        ]
        for winner in winners:
            winner.beaten.append(strength)
        return not winners

    def add(self, key: str, claim: Claim) -> None:
        """Record a claim that holds, and withdraw those that it beats."""
        self.by_key[key] = claim
        for other, rival in self._rivals(key).items() if claim.span else ():
            if claim.is_option != rival.is_option:
                # A name may hold an option's word, but is not just that word.
                if claim.span == rival.span:
                    self._withdraw(other if claim.is_option else key)
            elif any(claim.span and overlap(claim.span, place) for place in self._places(rival)):
                claim.beaten.append(min(rival.strength, claim.strength))
                self._withdraw(other)

    def _withdraw(self, key: str) -> None:
        if (claim := self.by_key[key]).strength < math.inf:
            self.by_key[key] = Claim(null_part((key,), claim.logprob - math.log(2)))

    def _rivals(self, key: str) -> dict[str, Claim]:
        return {
            other: claim
            for other, claim in self.by_key.items()
            if claim.span and other != key and not self._session.fields.may_share((key,), (other,))
        }

    def _places(self, claim: Claim) -> list[Span]:
        """A name that is said twice is one thing. A number or an option's word need not be."""
        spans = [claim.span] if claim.span else []
        if claim.is_option or not any(map(str.isalpha, claim.part.data.decode())):
            return spans
        return spans + self._session.places(claim.part.value)


def log_odds(logprob: float) -> float:
    return logprob - math.log(-math.expm1(min(logprob, _SUREST)))


def resemblance(path: Path, about: Field, text: str) -> float:
    """What the description and the examples' values add to the odds that `text` fills a field."""
    words = set(stems(text))
    if not words:
        return 0.0
    own, *offered = _OFFER.split(about.outline.description)
    bonus = 0.0
    if words <= set(stems(" ".join(offered))) - set(stems("a an the or and")):
        bonus = _OFFERED
    elif words <= topic(" ".join([*name_words(path), own])):
        bonus = _ECHOING
    if about.seen:
        bonus += _SEEN * max(_likeness(words, set(stems(value))) for value in about.seen)
        shapes = max(_likeness(_shapes(text), _shapes(value)) for value in about.seen)
        bonus += _UNLIKE * (1 - shapes)
    return bonus


def _shapes(text: str) -> set[str]:
    return {
        "9" if word[0].isdigit() else "AA" if word.isupper() else "Aa" if word.istitle() else "a"
        for word in re.findall(r"\w+", text)
    }


def _likeness(first: set[str], second: set[str]) -> float:
    return len(first & second) / max(1, len(first | second))
