"""Chooses among whole values: the options of an enum, or the numbers in the record."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from edgegram.grounding.session import Leaf, Part, Session, Spot
from edgegram.runtime.requests import Job, Look
from edgegram.runtime.scoring import log_softmax, score
from edgegram.runtime.tokenizer import common_length
from edgegram.text.source import Span, overlap

# An option this many nats behind the best is not read to its end.
_MARGIN = 2.0


def weigh(
    session: Session, lead: bytes, values: list[bytes], bonuses: list[float]
) -> Job[np.ndarray]:
    """The log-probability of each value after `lead`, up to where it differs from all others."""
    texts = [session.engine.tokenizer.continuation(lead + value + b",") for value in values]
    # Scoring starts no later than the values' first letter or digit, even if all share it.
    opening = lead + b'"' if values[0].startswith(b'"') else lead
    starts = [session.engine.tokenizer.continuation(opening), *texts[1:]]
    shared = min(common_length(texts[0], start) for start in starts)
    prompt, tails = session.prompt + texts[0][:shared], [text[shared:] for text in texts]
    firsts = [tail[0] for tail in tails]
    scores = log_softmax((yield Look(prompt))[0])[firsts].astype(float)
    for first in sorted(set(firsts), key=lambda token: -scores[firsts.index(token)]):
        group = [index for index, token in enumerate(firsts) if token == first]
        if len(group) > 1 and (scores + bonuses)[group].max() < (scores + bonuses).max() - _MARGIN:
            scores[group] -= math.log(len(group))
        elif len(group) > 1:
            rests = _distinct_starts([tails[index][1:] for index in group])
            found = yield from score([*prompt, first], rests, _MARGIN + np.ptp(bonuses))
            scores[group] += [sum(steps) for steps in found]
    return scores


def normalised(scores: np.ndarray) -> np.ndarray:
    return scores - np.logaddexp.reduce(scores)


def copy_number(session: Session, spot: Spot, blocked: Sequence[Span]) -> Job[Part | None]:
    """The likeliest of the record's numbers that the schema allows, if there is one."""
    places: dict[bytes, Span] = {}
    for number in session.numbers:
        allowed = (text.encode() for text in number.spellings())
        spelling = next((text for text in allowed if spot.allows(text)), None)
        if spelling and not any(overlap(number.span, span) for span in blocked):
            places.setdefault(spelling, number.span)
    values = list(places)
    if not values:
        return None
    scores = yield from weigh(session, spot.lead + spot.gap, values, [0.0] * len(values))
    best = int(scores.argmax())
    leaf = Leaf(float(scores[best]), places[values[best]], grounded=True)
    return Part(values[best], {spot.path: leaf}, session.cost(values[best]) > spot.slack + 1)


def _distinct_starts(texts: list[list[int]]) -> list[list[int]]:
    """Each text up to the first token that no other shares."""
    order = sorted(range(len(texts)), key=texts.__getitem__)
    lengths = [0] * len(texts)
    for left, right in pairwise(order):
        shared = common_length(texts[left], texts[right])
        lengths[left], lengths[right] = max(lengths[left], shared), shared
    return [text[: length + 1] for text, length in zip(texts, lengths, strict=True)]
