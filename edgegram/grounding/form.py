"""Reads an object field by field.

Asked for a whole object, a small model fills each key with whatever it copied last. Asked for one
key alone, how likely it is to write a span says well whether that span is the field's value. So
each copied field is put to it alone, straight after the text, and no null is ever fed.
"""

import math
from dataclasses import replace
from typing import Any

from edgegram.grounding import moments
from edgegram.grounding.claims import Claim, Claims
from edgegram.grounding.layouts import Layouts
from edgegram.grounding.moments import Pointed
from edgegram.grounding.numbers import read_number
from edgegram.grounding.odds import confidence, log_odds
from edgegram.grounding.options import choose_option
from edgegram.grounding.session import NULL, Part, Session, Spot, null_part
from edgegram.grounding.span_claims import SpanClaims
from edgegram.grounding.values import is_number, spell
from edgegram.grounding.writing import (
    write_likely,
    write_value,
)
from edgegram.mask.matcher import Matcher
from edgegram.runtime.requests import Job
from edgegram.text.mentions import stems
from edgegram.text.source import Span

# A free value is given up below the first. If the text has few of its words, it needs the second.
_FREE_FLOOR, _UNSUPPORTED_FLOOR = -8.0, math.log(0.5)
_PLACEHOLDERS = frozenset({"", "n/a", "na", "none", "null", "unknown", "not specified"})
_HALF = math.log(0.5)


class Form:
    def __init__(self, session: Session, start: Spot) -> None:
        self._session, self._start, self._is_call = session, start, session.fields.is_call
        self._outline = session.fields.at(()).outline
        self._claims = Claims(session)
        self._written_as_null: set[str] = set()
        self._spans = SpanClaims(session, self._claims)
        self._is_cut = False
        self._pointed: dict[str, tuple[Layouts, list[Pointed]]] = {}

    def read(self) -> Job[Part]:
        # The matcher has read a valid start of the object. The model sees only settled fields.
        matcher, comma = _after(self._start.matcher, b"{"), b""
        lead, asked = self._start.lead + b"{", {}
        for key in self._outline.keys:
            name = spell(key).encode() + b":"
            if matcher.allowed_length(comma + name) < len(comma + name):
                continue
            is_required = key in self._outline.required
            # The shortest ending, which the budget allows for, has only the required keys.
            key_cost = 0 if is_required else self._session.cost(b", " + name + b" 0")
            slack = self._slack - key_cost
            spot = Spot((key,), lead + name, _after(matcher, comma + name), slack, b" ")
            asked[key] = spot, key_cost
            is_nullable = spot.allows(NULL)
            if is_nullable and (is_required or (not self._is_call and spot.slack >= 0)):
                self._written_as_null.add(key)
            claim = yield from self._ask(spot, is_required, is_nullable)
            self._add(key, claim, key_cost)
            is_settled = claim.strength == math.inf and key not in self._pointed
            if is_settled and claim.part.data != NULL and not claim.part.is_refused:
                lead += name + b" " + claim.part.data + b", "
            if is_required:
                data = NULL if is_nullable else claim.part.data
                matcher, comma = _after(spot.matcher, b" " + data), b", "
        for key in filter(self._spans.has_second_choice, asked):
            spot, key_cost = asked[key]
            if (slack := self._slack - key_cost) > 0:
                claim = yield from self._spans.ask(replace(spot, slack=slack))
                if claim.span:
                    claim.is_needed = self._claims.by_key[key].is_needed
                    self._add(key, claim, key_cost)
        self._settle_moments(asked)
        return self._whole()

    def _settle_moments(self, asked: dict[str, tuple[Spot, int]]) -> None:
        settled = moments.settle(self._pointed)
        for key, (_, pointed) in self._pointed.items():
            spot, key_cost = asked[key]
            is_needed = key in self._outline.required and not spot.allows(NULL)
            part = null_part(spot.path, pointed[0].logprob + _HALF)
            if key in settled or is_needed:
                part = moments.accept(self._session, settled.get(key, pointed[0]))
            self._add(key, Claim(part), key_cost)

    @property
    def _slack(self) -> int:
        return self._start.slack - sum(claim.cost for claim in self._claims.by_key.values())

    def _add(self, key: str, claim: Claim, key_cost: int) -> None:
        if claim.part.data != NULL or key in self._written_as_null:
            claim.cost = key_cost + self._session.cost(b" " + claim.part.data) - 1
        self._is_cut |= claim.part.is_cut
        self._claims.add(key, claim)
        leaves = claim.part.leaves.values()
        self._session.copied += [leaf.span for leaf in leaves if leaf.span and leaf.grounded]

    def _ask(self, spot: Spot, is_required: bool, is_nullable: bool) -> Job[Claim]:
        session, field = self._session, self._session.fields.at(spot.path)
        types, options = field.outline.types, field.outline.options
        may_be_absent = is_nullable or not is_required
        is_judged = field.is_judged and (is_required or not self._is_call)
        if may_be_absent and (not types or spot.slack <= 0):
            return Claim(replace(null_part(spot.path), is_cut=bool(types)))
        spot, claim = replace(spot, slack=max(0, spot.slack)), None
        if field.layouts and (claim := (yield from self._ask_moment(spot, may_be_absent))):
            return claim
        if types == {"string"} and field.grounds_strings:
            return (yield from (self._spans.ask if may_be_absent else self._spans.need)(spot))
        if (types == {"number"} and field.reads_numbers) or field.is_decimal:
            claim = yield from self._ask_number(spot, may_be_absent, is_judged)
        if claim:
            return claim
        if options:
            is_shown_null = is_judged and is_nullable and session.fields.has_null(spot.path)
            is_shown_null &= spot.path not in session.classes
            needs_evidence = may_be_absent and not (is_judged or session.fields.only_classifies)
            if needs_evidence or not (is_shown_null or session.sampling.temperature):
                claim = yield from self._ask_option(spot, needs_evidence)
        elif may_be_absent and not is_judged and types in ({"string"}, {"number"}):
            claim = yield from self._ask_free(spot)
        if claim:
            return claim
        is_unread = field.layouts is not None or types == {"number"} or field.is_decimal
        part = yield from write_value(session, spot, is_free=is_unread)
        if field.layouts:
            moments.note_guess(session, spot, part)
        if is_required or is_judged or any(leaf.span for leaf in part.leaves.values()):
            return Claim(part)
        return Claim(replace(null_part(spot.path), is_cut=part.is_cut))

    def _ask_moment(self, spot: Spot, may_be_absent: bool) -> Job[Claim | None]:
        """The claim holds the field's place until all fields have pointed."""
        field = self._session.fields.at(spot.path)
        assert field.layouts is not None
        pointed = yield from moments.point(self._session, spot, may_be_absent)
        if pointed and not pointed[0].part.is_cut:
            self._pointed[str(spot.path[0])] = field.layouts, pointed
            return Claim(pointed[0].part)
        self._is_cut |= bool(pointed)
        if field.layouts.is_guessed and not pointed:
            claim = yield from self._spans.ask(spot)
            if claim.span or may_be_absent:
                return claim if may_be_absent else Claim(claim.part)
        return Claim(null_part(spot.path)) if may_be_absent else None

    def _ask_number(self, spot: Spot, may_be_absent: bool, is_judged: bool) -> Job[Claim | None]:
        part = yield from read_number(self._session, spot, may_be_absent)
        if part is None or part.is_cut:
            self._is_cut |= part is not None
            is_null = may_be_absent and not (is_judged and part is None)
            return Claim(null_part(spot.path)) if is_null else None
        leaf = part.leaves[spot.path]
        if not may_be_absent or is_judged or part.is_refused:
            is_copied = self._session.fields.at(spot.path).grounds_numbers
            return Claim(part, span=leaf.span if is_copied and not part.is_refused else None)
        if leaf.span:
            return self._spans.if_likely(spot, part)
        # Asked for a number that the text lacks, a model is often sure that it is 1.
        is_counted = self._session.fields.at(spot.path).is_named_a_count and not self._is_call
        if leaf.logprob >= _UNSUPPORTED_FLOOR and (is_counted or part.value != 1):
            return Claim(part, log_odds(leaf.logprob + _HALF))
        return Claim(null_part(spot.path, leaf.logprob))

    def _ask_option(self, spot: Spot, needs_evidence: bool) -> Job[Claim | None]:
        blocked: list[Span] = []
        while choice := (yield from choose_option(self._session, spot, needs_evidence, blocked)):
            span = choice.part.leaves[spot.path].span
            if choice.part.is_cut:
                self._is_cut = True
                return Claim(null_part(spot.path)) if needs_evidence else None
            if not needs_evidence:
                return Claim(choice.part)
            key = str(spot.path[0])
            if span is None or self._claims.holds(key, span, choice.strength, is_option=True):
                return Claim(choice.part, choice.strength, span, is_option=True)
            blocked.append(span)
        return None

    def _ask_free(self, spot: Spot) -> Job[Claim]:
        part = yield from write_likely(self._session, spot, _FREE_FLOOR)
        if part is None:
            return Claim(null_part(spot.path))
        self._is_cut |= part.is_cut
        leaf, value = part.leaves[spot.path], part.value
        if leaf.span:
            return self._spans.if_likely(spot, part)
        if value is None or str(value).lower() in _PLACEHOLDERS:
            return Claim(null_part(spot.path))
        if leaf.logprob >= _UNSUPPORTED_FLOOR or _is_supported(value, self._session):
            return Claim(part, log_odds(leaf.logprob + _HALF))
        return Claim(null_part(spot.path, leaf.logprob))

    def _whole(self) -> Part:
        members, whole = [], Part(b"", is_cut=self._is_cut or self._spans.is_cut)
        for key, claim in self._claims.by_key.items():
            is_absent = claim.part.data == NULL and not claim.part.is_refused
            if is_absent and key not in self._written_as_null:
                continue
            members.append(spell(key).encode() + b": " + claim.part.data)
            whole.leaves.update(claim.part.leaves)
            if claim.strength < math.inf and not claim.is_option:
                odds = claim.strength + self._spans.hindsight(key)
                whole.leaves[key,].logprob = confidence(odds, claim.beaten)
        whole.data = b"{" + b", ".join(members) + b"}"
        return whole


def _after(matcher: Matcher, data: bytes) -> Matcher:
    after = matcher.clone()
    after.accept_bytes(data)
    return after


def _is_supported(value: Any, session: Session) -> bool:
    """Whether the text has a good part of a string, as it has of a date in another form."""
    if is_number(value):
        return False
    known = {stem.lstrip("0") for stem in stems(session.source.text)}
    known |= {str(number.value) for number in session.numbers}
    words = [stem.lstrip("0") for stem in stems(str(value)) if stem.strip("0")]
    found = [word for word in words if word in known]
    return 2 * len(found) >= len(words) > 0 or any(map(str.isdigit, found))
