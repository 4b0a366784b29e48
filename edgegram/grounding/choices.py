"""Weighs whole values against each other: options, or the record's numbers or dates."""

import math
from itertools import pairwise

import numpy as np

from edgegram.grounding.session import Session
from edgegram.runtime.requests import Job, Look
from edgegram.runtime.scoring import log_softmax, score
from edgegram.runtime.tokenizer import common_length

# An option this many nats behind the best is not read to its end.
_MARGIN = 2.0


def weigh(
    session: Session, lead: bytes, values: list[bytes], bonuses: list[float]
) -> Job[np.ndarray]:
    """The log-probability of each value after `lead`, up to where it differs from all others."""
    texts = [session.engine.tokenizer.continuation(lead + value + b",") for value in values]
    # Scoring starts no later than the values' first letter or digit, even if all share it.
    opening = lead + b'"' if all(value.startswith(b'"') for value in values) else lead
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


def _distinct_starts(texts: list[list[int]]) -> list[list[int]]:
    """Each text up to the first token that no other shares."""
    order = sorted(range(len(texts)), key=texts.__getitem__)
    lengths = [0] * len(texts)
    for left, right in pairwise(order):
        shared = common_length(texts[left], texts[right])
        lengths[left], lengths[right] = max(lengths[left], shared), shared
    return [text[: length + 1] for text, length in zip(texts, lengths, strict=True)]
