"""Whether a value that the model would rather write is to replace the one that it copied."""

import math
from difflib import SequenceMatcher

from edgegram.grounding.naming import Origin
from edgegram.grounding.odds import Trail
from edgegram.grounding.session import Session, Spot
from edgegram.grounding.values import comparable
from edgegram.text.mentions import stems

# Grounding has removed most of the probability if it left less than this logarithm of a share.
_KEPT_BELOW = {Origin.EITHER: math.log(0.5), Origin.PRESUMED: math.log(0.1)}
# A model that has copied this many tokens of a detail is only misspelling the rest.
_SURELY_COPYING = 5
# Of a free value that is a poor copy: the share of words from the record, or of the span's letters.
_MOSTLY, _ALIKE, _MOST_COMPARED = 0.85, 0.7, 200


def grounding_removes_most(trail: Trail, origin: Origin) -> bool:
    is_copying = origin is Origin.PRESUMED and trail.tokens > _SURELY_COPYING
    return (trail.opening if is_copying else trail.kept) < _KEPT_BELOW[origin]


def is_miscopied(free: str, span: str, session: Session, spot: Spot) -> bool:
    """Whether a free value only respells the record or the prompt, or is a figure."""
    described = session.fields.at(spot.path).outline.description
    known, words = set(stems(f"{session.source.text} {described}")), stems(free)
    if _has_digits(free) and _has_digits(span) and sum(map(str.isalpha, words)) <= 1:
        return True
    if sum(word in known for word in words) >= _MOSTLY * len(words):
        return True
    one, other = (comparable(text)[:_MOST_COMPARED] for text in (free, span))
    return SequenceMatcher(None, one, other, autojunk=False).ratio() >= _ALIKE


def _has_digits(text: str) -> bool:
    return any(map(str.isdigit, text))
