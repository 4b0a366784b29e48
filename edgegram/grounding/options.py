"""Chooses an enum's or a boolean's value from the model's scores and the record's words.

A small model guesses an option for a field that the text never speaks of, and seldom prefers null.
It also overlooks an option that stands in the text. So the words count as evidence too.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from edgegram.grounding.choices import normalised, weigh
from edgegram.grounding.classes import in_place
from edgegram.grounding.fields import topic_of
from edgegram.grounding.session import Leaf, Part, Session, Spot, null_part
from edgegram.grounding.values import spell
from edgegram.runtime.requests import Job
from edgegram.text.mentions import topic
from edgegram.text.source import Span, overlap

# In nats: for all of an option's words, for one that no other option has, and for a negation.
_NAMED, _HINTED, _NEGATED, _AFFIRMED = 5.0, 2.5, 3.0, 1.0
# A mention counts for less, by up to this much, the farther it is from the field's own words.
_MOST_FOR_DISTANCE, _CHARACTERS_PER_NAT = 1.5, 20
# For a judgement, such as a sentiment, an option's word in the text is only a hint.
_WEIGHT_IF_JUDGED = 0.3
# The probability that an option needs if the text does not have it, but speaks of the field or not.
_NEEDED_IF_TOPICAL, _NEEDED_OTHERWISE = 0.6, 0.95
_UNNAMED_LOGPROB = math.log(0.1)


class _Support(NamedTuple):
    bonus: float = 0.0
    span: Span | None = None


class Choice(NamedTuple):
    part: Part
    strength: float = 0.0
    """How well the words support it, against another field that claims the same words."""


def choose_option(
    session: Session, spot: Spot, needs_evidence: bool, blocked: Sequence[Span]
) -> Job[Choice | None]:
    """None if the schema allows none of the listed options here."""
    field = session.fields.at(spot.path)
    classes = session.classes.get(spot.path)
    listed = classes or sorted(field.outline.options or [], key=spell)
    options = [option for option in listed if spot.allows(spell(option).encode())]
    if not options:
        return None
    topical = session.mentions.of_any(topic_of(spot.path, field.outline))
    supports = [_support(session, option, options, topical, blocked) for option in options]
    is_named = any(support.span for support in supports)
    if needs_evidence and field.is_spelt_out and not (topical or is_named):
        return Choice(null_part(spot.path, _UNNAMED_LOGPROB))
    values = [spell(option).encode() for option in options]
    weight = _WEIGHT_IF_JUDGED if field.is_judged else 1.0
    bonuses = [weight * support.bonus for support in supports]
    if classes:
        scores = np.array([classes[option] for option in options])
    elif session.blank_prompt and field.is_judged and field.is_class_of_an_item and options[1:]:
        scores = yield from in_place(session, field.column, spot.lead, values)
    else:
        scores = yield from weigh(session, spot.lead + spot.gap, values, bonuses)
    scores = normalised(scores + bonuses)
    best = int(scores.argmax())
    logprob, support = float(scores[best]), supports[best]
    if needs_evidence and not support.bonus:
        if math.exp(logprob) < (_NEEDED_IF_TOPICAL if topical else _NEEDED_OTHERWISE):
            return Choice(null_part(spot.path, logprob - math.log(2)))
        logprob -= math.log(2)  # It may as well be absent.
    is_cut = session.cost(values[best]) > spot.slack + min(map(session.cost, values))
    part = Part(values[best], {spot.path: Leaf(logprob, support.span)}, is_cut)
    return Choice(part, support.bonus)


def _support(
    session: Session, option: Any, options: list[Any], topical: list[Span], blocked: Sequence[Span]
) -> _Support:
    mentions = session.mentions
    if option is None:
        return _Support()
    if isinstance(option, bool):
        is_negated = any(map(mentions.is_negated, topical))
        bonus = _NEGATED if is_negated else _AFFIRMED
        return _Support(bonus if topical and option != is_negated else 0.0)
    words = str(option)
    spans, bonus = mentions.of(words) or session.places(option), _NAMED
    if not spans:
        others = topic(" ".join(str(other) for other in options if other != option))
        own = frozenset(stem for stem in topic(words) - others if len(stem) > 1)
        spans, bonus = mentions.of_any(own), _HINTED
    found = [
        _Support(bonus - min(_MOST_FOR_DISTANCE, _distance(span, topical)), span)
        for span in spans
        if not any(overlap(span, other) for other in blocked)
    ]
    return max(found, key=lambda support: support.bonus, default=_Support())


def _distance(span: Span, others: list[Span]) -> float:
    gaps = (max(0, other[0] - span[1], span[0] - other[1]) for other in others)
    return min(gaps, default=math.inf) / _CHARACTERS_PER_NAT
