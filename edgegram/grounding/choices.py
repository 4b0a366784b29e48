"""Weighs ways to go on against each other: whole values, or a value and none."""

import math
from collections import defaultdict
from functools import lru_cache
from itertools import pairwise

import numpy as np

from edgegram.grounding.asker import Asker
from edgegram.grounding.cursor import Cursor
from edgegram.grounding.shortlist import Chances, Shortlist
from edgegram.grounding.values import NULL
from edgegram.mask.vocabulary import Vocabulary
from edgegram.runtime.logits import log_softmax, union
from edgegram.runtime.requests import Job, Look
from edgegram.runtime.scoring import score
from edgegram.runtime.tokenizer import common_length

Row = np.ndarray | Chances

# An option this many nats behind the best is not read to its end.
_MARGIN = 2.0
_TINY = 1e-30


def weigh(
    asker: Asker, lead: bytes, values: list[bytes], bonuses: list[float], end: bytes = b","
) -> Job[np.ndarray]:
    """The log-probability of each value after `lead`, up to where it differs from all others."""
    texts = [asker.engine.tokenizer.continuation(lead + value + end) for value in values]
    # Scoring starts no later than the values' first letter or digit, even if all share it.
    opening = lead + b'"' if all(value.startswith(b'"') for value in values) else lead
    starts = [asker.engine.tokenizer.continuation(opening), *texts[1:]]
    shared = min(common_length(texts[0], start) for start in starts)
    prompt, tails = asker.prompt + texts[0][:shared], [text[shared:] for text in texts]
    firsts = [tail[0] for tail in tails]
    among, columns = None, np.array(firsts)
    if asker.shortlist:
        among = union([asker.shortlist.tokens, np.concatenate(tails)], len(asker.engine.vocab))
        columns = among.searchsorted(firsts)
    scores = log_softmax((yield Look(prompt, among=among))[0])[columns].astype(float)
    groups = defaultdict(list)
    for index, first in enumerate(firsts):
        groups[first].append(index)
    for first, group in sorted(groups.items(), key=lambda each: -scores[each[1][0]]):
        if len(group) > 1 and (scores + bonuses)[group].max() < (scores + bonuses).max() - _MARGIN:
            scores[group] -= math.log(len(group))
        elif len(group) > 1:
            rests = _distinct_starts([tails[index][1:] for index in group])
            margin = _MARGIN + np.ptp(bonuses)
            found = yield from score([*prompt, first], rests, margin, among=among)
            scores[group] += [sum(steps) for steps in found]
    return scores


def weigh_values(
    asker: Asker, cursor: Cursor, values: list[bytes], bonuses: list[float]
) -> Job[np.ndarray]:
    """The same for values in JSON, as the model would spell them at the cursor."""
    shown = list(map(cursor.shown, values))
    return weigh(asker, cursor.lead + cursor.gap, shown, bonuses, cursor.end)


def odds_of_null(asker: Asker, cursor: Cursor) -> Job[float]:
    """The model's log-odds of null after a key."""
    texts = [cursor.gap + each for each in (cursor.shown(NULL), cursor.quote or b"0")]
    null, _ = yield from chances_of(asker, cursor.lead, texts)
    return _log_odds(null)


def odds_of_ending(asker: Asker, lead: bytes, closer: bytes, comma: bytes) -> Job[float]:
    """The model's log-odds that a list or a map ends here. With no comma, it has only opened."""
    ending, going_on = yield from chances_of(asker, lead, [closer, comma[:1] or b"0"])
    return math.log(ending / going_on) if comma else _log_odds(ending)


def _log_odds(chance: float) -> float:
    return math.log(chance / max(1 - chance, 1e-6))


def chances_of(asker: Asker, lead: bytes, texts: list[bytes]) -> Job[list[float]]:
    """The probability of each text's first token that is not shared, and of longer ones like it."""
    vocab, spelt = asker.engine.vocab, [asker.tokens(lead + text) for text in texts]
    shared = min(min(common_length(spelt[0], each), len(each) - 1) for each in spelt)
    (row,) = yield from chances_after(spelt[0][:shared], 1, asker.shortlist)
    firsts = [vocab.token_bytes(each[shared]) for each in spelt]
    masses: dict[bytes, float] = {}
    for first in sorted(set(firsts), key=len, reverse=True):
        longer = sum(mass for other, mass in masses.items() if other.startswith(first))
        masses[first] = max(float(row[starting_with(vocab, first)].sum()) - longer, _TINY)
    return [masses[first] for first in firsts]


@lru_cache(maxsize=512)
def starting_with(vocab: Vocabulary, data: bytes) -> np.ndarray:
    return vocab.tokens_starting_with(data, or_equal=True)


def chances_after(tokens: list[int], last: int, shortlist: Shortlist | None) -> Job[list[Row]]:
    """The probabilities of the next token, after each of the `last` ones."""
    logits = yield Look(tokens, last, among=shortlist.tokens if shortlist else None)
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
    weights /= weights.sum(axis=-1, keepdims=True)
    return [Chances(shortlist, row) if shortlist else row for row in weights]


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
