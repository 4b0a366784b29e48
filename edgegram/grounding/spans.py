"""Has the model copy a span of the record, under the grounding mask."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from edgegram.grounding import span_kernels as kernels
from edgegram.grounding.odds import Trail
from edgegram.grounding.session import Session, Spot
from edgegram.grounding.span_guide import GreedyGuide, Hopeless, SpanGuide
from edgegram.grounding.span_kernels import FIRST_END, LAST_END, POSITION, START
from edgegram.mask.matcher import Matcher
from edgegram.runtime.requests import Generate, Job
from edgegram.text import addresses
from edgegram.text.kinds import find_kind, is_unmistakable
from edgegram.text.source import Source, Span, escaped, overlap

# Under a pattern or a format, the matcher is asked about each span of up to this many characters.
LONGEST_CHECKED = 400


@dataclass(frozen=True)
class Copy:
    spans: list[Span]
    """Each place that holds the text written, the likeliest first. Empty if it was given up."""
    trail: Trail
    starts: dict[int, float]
    """Where else it might have started, with the model's preference for each."""
    tail: bytes
    """What followed the closing quote in its token."""
    is_cut: bool


def copy_span(
    session: Session, spot: Spot, blocked: Sequence[Span], hopeless: Hopeless | None = None
) -> Job[Copy | None]:
    """None if the schema allows no span outside the `blocked` ones."""
    source, field, cues = session.source, session.fields.at(spot.path), session.cues(spot.path)
    of_its_kind = _of_kind(source, field.kind) if field.kind else []
    if hopeless and not of_its_kind and is_unmistakable(field.kind):
        return None
    for bounds in [field.lengths, None] if field.lengths else [None]:
        cursors = span_cursors(source, blocked, *(bounds or (1, LONGEST_CHECKED)))
        if bounds is None:
            cursors = _checked(source, cursors, spot)
        elif of_its_kind:
            cursors = _only(cursors, of_its_kind)
        if not len(cursors):
            return None
        shared = session.engine.vocab, source, cursors, hopeless, bool(of_its_kind)
        if session.sampling.temperature:
            guide = SpanGuide(*shared)
        else:
            guide = GreedyGuide(*shared, cues, session.engine.tokenizer)
        sampling = session.limited(spot.slack + 1)
        output = yield Generate(session.tokens(spot.lead + spot.gap + b'"'), None, sampling, guide)
        is_cut = output.finish == "budget"
        spans = guide.spans(is_cut)
        allowed = [span for span in spans if spot.allows(quoted(source, span))]
        # The bounds come from a rough reading of the schema. If they misled, ask the matcher.
        if allowed or not spans:
            break
    allowed.sort(key=lambda span: -cues.start(span[0]))
    if field.is_postal and allowed and not is_cut:
        whole = addresses.whole(source.lines, allowed[0])
        data = quoted(source, whole)
        fits = spot.allows(data) and session.cost(data) <= spot.slack
        if whole != allowed[0] and fits and not any(overlap(whole, span) for span in blocked):
            allowed = [whole]
    return Copy(allowed, guide.trail, guide.starts, guide.tail, is_cut)


def quoted(source: Source, span: Span) -> bytes:
    return b'"' + escaped(source.text[span[0] : span[1]]) + b'"'


def span_cursors(source: Source, blocked: Sequence[Span], least: int, most: float) -> np.ndarray:
    """A cursor for each start that has an end within the bounds, before any blocked span."""
    size = len(source.text)
    is_free = np.ones(size + 1, bool)
    is_free[size] = False
    for start, end in blocked:
        is_free[start:end] = False
    starts, ends = np.flatnonzero(source.may_start & is_free), np.flatnonzero(source.may_end)
    walls = np.flatnonzero(~is_free)
    limits = np.minimum(walls[walls.searchsorted(starts)], starts + int(min(most, size)))
    cursors = np.zeros((len(starts), kernels.CURSOR_SIZE), np.int32)
    cursors[:, START] = cursors[:, POSITION] = starts
    cursors[:, FIRST_END] = starts + min(max(least, 1), size + 1)
    cursors[:, LAST_END] = np.append(ends, 0)[ends.searchsorted(limits, "right") - 1]
    return cursors[cursors[:, FIRST_END] <= cursors[:, LAST_END]]


def _of_kind(source: Source, kind: re.Pattern[str]) -> list[Span]:
    spans = find_kind(kind, source.text)
    return [(start, end) for start, end in spans if source.may_start[start] and source.may_end[end]]


def _only(cursors: np.ndarray, spans: list[Span]) -> np.ndarray:
    """The cursors that can copy one of `spans`, each bound to do so."""
    ends = dict(spans)
    kept = cursors[[0 < ends.get(row[START], 0) <= row[LAST_END] for row in cursors.tolist()]]
    kept[:, FIRST_END] = kept[:, LAST_END] = [ends[start] for start in kept[:, START].tolist()]
    return kept


def _checked(source: Source, cursors: np.ndarray, spot: Spot) -> np.ndarray:
    """The cursors, split so that each has only ends at which the matcher would close."""
    rows, opening, matcher = [], spot.gap + b'"', spot.matcher.clone()
    if matcher.allowed_length(opening) < len(opening):
        return cursors[:0]
    matcher.accept_bytes(opening)
    for cursor in cursors.tolist():
        for first, last in _runs_of_ends(source, cursor[START], cursor[LAST_END], matcher):
            cursor[FIRST_END], cursor[LAST_END] = first, last
            rows.append(list(cursor))
    return np.array(rows, np.int32).reshape(-1, kernels.CURSOR_SIZE)


def _runs_of_ends(source: Source, start: int, limit: int, matcher: Matcher) -> Iterator[Span]:
    scout, taken, first = matcher.clone(), start, None
    for end in (start + 1 + np.flatnonzero(source.may_end[start + 1 : limit + 1])).tolist():
        word = escaped(source.text[taken:end])
        allowed = scout.allowed_length(word + b'"')
        if allowed > len(word):
            first = first or end
        elif first:
            yield first, taken
            first = None
        if allowed < len(word):
            return
        scout.accept_bytes(word)
        taken = end
    if first:
        yield first, taken
