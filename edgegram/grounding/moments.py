"""Has the model point at one of the record's dates, times or durations, which code then spells.

Under a date's mask, a model that copies "14 March 2025" would be made to write 1431-03-14.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from edgegram.grounding.choices import normalised, weigh
from edgegram.grounding.layouts import Layouts
from edgegram.grounding.session import NULL, Leaf, Part, Session, Spot, refused_part
from edgegram.grounding.values import pointer, spell
from edgegram.runtime.requests import Job
from edgegram.text.dates import Doubt
from edgegram.text.moments import Kind, Moment
from edgegram.text.source import Span

# A field that may be absent takes a moment that has at least this probability.
_LEAST_LIKELY = math.log(0.01)
_HALF = math.log(0.5)


@dataclass(frozen=True)
class Pointed:
    part: Part
    span: Span
    logprob: float
    """That the model would write this for the field, and not another moment or null."""
    doubt: Doubt | None = None


def point(session: Session, spot: Spot, may_be_absent: bool) -> Job[list[Pointed]]:
    """The moments that the field could take, the likeliest first."""
    layouts = session.fields.at(spot.path).layouts
    assert layouts is not None
    found = session.moments(spot.path)
    moments = found.of(layouts.kind)
    if session.fields.is_call:
        moments = [each for each in moments if not found.says_what_day_it_is(each)]
    if not moments:
        return []
    text, order = session.source.text, session.calendar.order
    written = [text[slice(*moment.span)] for moment in moments]
    spellings = [layouts.spellings(moment.value, order) for moment in moments]
    # What the schema takes as it stands needs no reading, which could round it or turn it round.
    has_format = session.fields.at(spot.path).outline.has("format")
    if has_format or (layouts.is_guessed and layouts.kind is Kind.DATE):
        spellings = [[own, *others] for own, others in zip(written, spellings, strict=True)]
    values = [next((x for x in each if spot.allows(_quoted(x))), None) for each in spellings]
    # A model cannot count days, so the date that it would write for "next Friday" says nothing.
    can_spell = not any(moment.is_relative for moment in moments)
    ways = [
        {own, *([value] if value and (can_spell or layouts.kind is Kind.TIME) else [])}
        for own, value in zip(written, values, strict=True)
    ]
    scores, null = yield from _weigh(session, spot, ways, may_be_absent)
    if not can_spell:
        # Whatever date it would write instead then speaks for those of the text.
        scores = normalised(scores) + _log_of_the_rest(null)
    absent = _log_of_the_rest(np.logaddexp.reduce(scores)) if may_be_absent else -math.inf
    scores += [session.label_odds(spot.path, moment.span) for moment in moments]
    shares = normalised(np.append(scores, absent))[:-1]
    pointed = [
        _pointed(session, spot, *each)
        for each in zip(moments, values, written, shares.tolist(), strict=True)
    ]
    pointed.sort(key=lambda each: -each.logprob)
    return [each for each in pointed if each.logprob >= _LEAST_LIKELY or not may_be_absent]


def settle(rankings: dict[Any, tuple[Layouts, list[Pointed]]]) -> dict[Any, Pointed]:
    """Each moment goes to the field that is surest of it, among fields of one kind."""
    bids = [(each, key) for key, (_, pointed) in rankings.items() for each in pointed]
    settled: dict[Any, Pointed] = {}
    taken = set()
    for each, key in sorted(bids, key=lambda bid: -bid[0].logprob):
        if key not in settled and (place := (rankings[key][0].kind, each.span)) not in taken:
            settled[key] = each
            taken.add(place)
    return settled


def accept(session: Session, pointed: Pointed) -> Part:
    if pointed.doubt is Doubt.ORDER:
        session.notices.add(
            "a date such as 03/04/2025 could have its day or its month first, and its record "
            "does not say: pass --date-order DMY or MDY"
        )
    return pointed.part


def note_guess(session: Session, spot: Spot, part: Part) -> Part:
    """`part` was written freely, as the field must have a value and the record has none."""
    for leaf in part.leaves.values():
        if leaf.span is None and not leaf.is_lacking and isinstance(part.value, str):
            leaf.logprob = -math.inf
            where = pointer(session.fields.at(spot.path).column) or "the value"
            session.notices.add(
                f"a record has no date or time for {where}, so the model made one up: "
                "let the field be null"
            )
    return part


def _weigh(
    session: Session, spot: Spot, ways: list[set[str]], may_be_absent: bool
) -> Job[tuple[np.ndarray, float]]:
    """The log-probability of each moment in any of its spellings, and that of null."""
    texts = sorted(set().union(*ways))
    values = [*map(_quoted, texts), *[NULL] * may_be_absent]
    found = yield from weigh(session, spot.lead + spot.gap, values, [0.0] * len(values))
    by_text = dict(zip(texts, found.tolist(), strict=False))
    scores = [np.logaddexp.reduce([by_text[text] for text in each]) for each in ways]
    return np.array(scores), float(found[-1]) if may_be_absent else -math.inf


def _log_of_the_rest(logprob: float) -> float:
    return math.log1p(-min(math.exp(logprob), 0.999))


def _pointed(
    session: Session, spot: Spot, moment: Moment, value: str | None, written: str, logprob: float
) -> Pointed:
    if value is None:
        return Pointed(refused_part(session, spot, written, moment.span), moment.span, logprob)
    leaf = Leaf(logprob + _HALF * bool(moment.doubt), moment.span, is_read=True)
    # The shortest ending, which the budget allows for, has a value of the same layout or null.
    is_cut = spot.allows(NULL) and session.cost(_quoted(value)) > spot.slack + 1
    part = Part(_quoted(value), {spot.path: leaf}, is_cut)
    return Pointed(part, moment.span, logprob, moment.doubt)


def _quoted(text: str) -> bytes:
    return spell(text).encode()
