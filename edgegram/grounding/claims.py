"""The fields of one object compete for the record's words: the stronger claim keeps a span."""

import math
from dataclasses import dataclass, field

from edgegram.grounding.odds import confidence
from edgegram.grounding.session import Part, Session, null_part
from edgegram.text.source import Span, overlap


@dataclass
class Claim:
    part: Part
    strength: float = math.inf
    """The log-odds that it is right. It is infinite for an answer that cannot be withdrawn."""
    span: Span | None = None
    is_option: bool = False
    is_needed: bool = False
    """Whether its field must have a value, so that it stands even if it loses."""
    has_lost: bool = False
    cost: int = 0
    """The tokens that it takes from the budget."""
    beaten: list[float] = field(default_factory=list)
    """The strengths of the claims that it has beaten."""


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
        """Record a claim, and withdraw the weaker of any two that overlap."""
        self.by_key[key] = claim
        for other in self._rivals(key, claim.span) if claim.span else ():
            rival = self.by_key[other]
            if claim.is_option == rival.is_option:
                winner, loser = (rival, key) if rival.strength > claim.strength else (claim, other)
                winner.beaten.append(min(rival.strength, claim.strength))
                self._withdraw(loser)
            elif claim.span == rival.span:
                # A name may hold an option's word, but is not just that word.
                self._withdraw(other if claim.is_option else key)
        self._held.clear()

    def _withdraw(self, key: str) -> None:
        claim = self.by_key[key]
        claim.has_lost = True
        if claim.strength < math.inf and not claim.is_needed:
            logprob = confidence(claim.strength, claim.beaten)
            self.by_key[key] = Claim(null_part((key,), logprob - math.log(2)))

    def _rivals(self, key: str, span: Span) -> dict[str, None]:
        """A whole may hold another field's span, but not be just that."""
        fields, others = self._session.fields, self._overlapping(key, span)
        for other, claim in self.by_key.items():
            if claim.span == span and other != key and not fields.may_be_equal((key,), (other,)):
                others[other] = None
        return others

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
