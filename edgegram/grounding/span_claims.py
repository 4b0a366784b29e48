"""Finds the span that each field of an object claims, and a second choice for one that loses."""

import math
from dataclasses import replace

import numpy as np

from edgegram.grounding.claims import Claim, Claims
from edgegram.grounding.odds import ABSENT_BELOW, Trail, log_chance, odds_of, odds_so_far
from edgegram.grounding.session import NULL, Part, Session, Spot, null_part
from edgegram.grounding.spans import Copy, quoted
from edgegram.grounding.writing import write_stand_in, write_string
from edgegram.runtime.requests import Job
from edgegram.text.mentions import FILLERS
from edgegram.text.source import Span, overlap

_HALF = math.log(0.5)


class SpanClaims:
    def __init__(self, session: Session, claims: Claims) -> None:
        self._session, self._claims = session, claims
        self._first_copies: dict[str, Copy] = {}
        self.is_cut = False
        """Whether the budget stopped a copy, even one that was then not used."""

    def need(self, spot: Spot) -> Job[Claim]:
        """For a field that must have a value."""
        part, copy = yield from write_string(self._session, spot, [], None)
        if part is None:
            part = yield from write_stand_in(self._session, spot, is_lacking=copy is None)
            return Claim(replace(part, is_cut=part.is_cut or bool(copy and copy.is_cut)))
        if copy is None:
            return Claim(part)
        self._first_copies[_key(spot)] = copy
        span = self._free_first(spot, copy.spans)[0]
        strength = odds_of(copy.trail, self._session.cues(spot.path), span)
        return replace(self._placed(spot, part, span, strength), is_needed=True)

    def ask(self, spot: Spot) -> Job[Claim]:
        """For a field that may be absent. Asked again, it keeps off the other fields' spans."""
        cues, key = self._session.cues(spot.path), _key(spot)
        first, odds = self._first_copies.get(key), -math.inf

        def hopeless(trail: Trail, span: Span) -> bool:
            # A span only grows and gets less likely, so one that has lost stays lost.
            nonlocal odds
            odds = odds_so_far(_as_first(trail, first), cues, span[0])
            return odds < ABSENT_BELOW or not self._claims.holds(key, span, odds)

        blocked = self._claims.taken(key) if first else []
        part, copy = yield from write_string(self._session, spot, blocked, hopeless)
        if copy is None:
            return Claim(part or null_part(spot.path))
        self.is_cut |= copy.is_cut
        self._first_copies.setdefault(key, copy)
        if part:
            trail = _as_first(copy.trail, first)
            odds = odds_of(trail, cues, copy.spans[0])
            if claim := self._claim(spot, part, copy.spans, trail):
                return claim
        return Claim(null_part(spot.path, log_chance(odds) + _HALF * (odds >= ABSENT_BELOW)))

    def if_likely(self, spot: Spot, part: Part) -> Claim:
        """For a number or a free string that the record holds."""
        leaf, cues = part.leaves[spot.path], self._session.cues(spot.path)
        logprob, places = leaf.logprob, self._session.places(part.value)
        places = list(dict.fromkeys([leaf.span, *places])) if leaf.span else places
        places.sort(key=lambda span: -cues.start(span[0]))
        claim = self._claim(spot, part, places, Trail(logprob))
        return claim or Claim(null_part(spot.path, logprob + _HALF))

    def has_second_choice(self, key: str) -> bool:
        """Whether a field lost its first choice, and might well start where no other does."""
        copy, claim = self._first_copies.get(key), self._claims.by_key[key]
        if copy is None or not (claim.has_lost or claim.part.data == NULL):
            return False
        cues, taken = self._session.cues((key,)), self._claims.taken(key)
        ranked = sorted(scores := self._start_scores(key, copy), key=lambda start: -scores[start])
        free = [start for start in ranked if not any(a <= start < b for a, b in taken)]
        if not free or free[0] == ranked[0]:
            return False
        trail = Trail(copy.trail.opening, copy.starts[free[0]])
        return odds_so_far(trail, cues, free[0]) > ABSENT_BELOW

    def hindsight(self, key: str) -> float:
        """What the whole object adds to the odds of a claim that stood."""
        claim, copy = self._claims.by_key[key], self._first_copies.get(key)
        if not (claim.span and copy and copy.starts):
            return 0.0
        scores = self._start_scores(key, copy)
        share = scores.get(claim.span[0], -math.inf) - np.logaddexp.reduce(list(scores.values()))
        # A word that no field has taken may be the true beginning.
        taken, text = self._claims.taken(key), self._session.source.text
        is_loose = any(
            text[slice(*word.span)].lower() not in FILLERS
            and not any(overlap(word.span, span) for span in taken)
            for word in self._session.mentions.before(claim.span[0], 1)
        )
        return 0.5 + 0.3 * max(-9.0, float(share)) - 0.7 * is_loose - 0.6 * claim.is_needed

    def _start_scores(self, key: str, copy: Copy) -> dict[int, float]:
        cues = self._session.cues((key,))
        return {start: each + cues.start(start) for start, each in copy.starts.items()}

    def _claim(self, spot: Spot, part: Part, spans: list[Span], trail: Trail) -> Claim | None:
        """A claim on one of `spans`: a free one if there is any, or else one that it can win."""
        for span in self._free_first(spot, spans):
            strength = odds_of(trail, self._session.cues(spot.path), span)
            if strength >= ABSENT_BELOW and self._claims.holds(_key(spot), span, strength):
                return self._placed(spot, part, span, strength)
        return None

    def _free_first(self, spot: Spot, spans: list[Span]) -> list[Span]:
        taken = self._claims.taken(_key(spot))
        return sorted(spans, key=lambda span: any(overlap(span, other) for other in taken))

    def _placed(self, spot: Spot, part: Part, span: Span, strength: float) -> Claim:
        leaf = part.leaves[spot.path]
        leaf.span = span
        if leaf.grounded and isinstance(part.value, str):
            part.data = quoted(self._session.source, span)
        return Claim(part, strength, span)


def _key(spot: Spot) -> str:
    return str(spot.path[0])


def _as_first(trail: Trail, first: Copy | None) -> Trail:
    """A second choice's trail as it would have been with nothing blocked."""
    if first is None:
        return trail
    opening = first.trail.opening
    return replace(trail, opening=opening, preference=min(0.0, trail.first - opening))
