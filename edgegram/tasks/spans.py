"""Has the model copy a span of the record, under the grounding mask."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from edgegram.mask.matcher import Matcher
from edgegram.mask.vocabulary import Vocabulary
from edgegram.runtime.requests import Generate, Guide, Job
from edgegram.runtime.sampler import log_mass
from edgegram.tasks import span_kernels as kernels
from edgegram.tasks.result import Span
from edgegram.tasks.session import Session, Spot
from edgegram.tasks.source import SPELLINGS, Source, escaped
from edgegram.tasks.span_kernels import CLOSING, FIRST_END, GOING_ON, LAST_END, POSITION, START

# Under a pattern or a format, the matcher is asked about each span of up to this many characters.
LONGEST_CHECKED = 400
_DRAFT_CHARACTERS = 48
_STACK_ROOM = 1024
_TINY = 1e-30
_QUOTE, _BACKSLASH = b'"\\'

Hopeless = Callable[[float, int, Span | None], bool]
"""Given the log-probability so far, the tokens, and the span if only one fits: whether to stop."""


@dataclass(frozen=True)
class Copy:
    spans: list[Span]
    """Each place that holds the text that the model wrote. Empty if it was stopped as hopeless."""
    logprob: float
    """Of this text, as the model would have written it with no mask."""
    kept: float
    """The logarithm of the share of the model's probability that the mask left."""
    tokens: int
    tail: bytes
    """What followed the closing quote in its token."""
    is_cut: bool


def copy_span(
    session: Session, spot: Spot, blocked: Sequence[Span], hopeless: Hopeless | None = None
) -> Job[Copy | None]:
    """None if the schema allows no span outside the `blocked` ones."""
    source, field = session.source, session.fields.at(spot.path)
    of_its_kind = _of_kind(source, field.kind) if field.kind else []
    for bounds in [field.lengths, None] if field.lengths else [None]:
        cursors = span_cursors(source, blocked, *(bounds or (1, LONGEST_CHECKED)))
        if bounds is None:
            cursors = _checked(source, cursors, spot)
        elif of_its_kind:
            cursors = _only(cursors, of_its_kind)
        if not len(cursors):
            return None
        is_greedy = not session.sampling.temperature
        guide = SpanGuide(
            session.engine.vocab, source, cursors, is_greedy, hopeless, bool(of_its_kind)
        )
        sampling = session.limited(spot.slack + 1)
        output = yield Generate(session.tokens(spot.lead + spot.gap + b'"'), None, sampling, guide)
        is_cut = output.finish == "budget"
        spans = guide.spans(is_cut)
        allowed = [span for span in spans if spot.allows(quoted(source, span))]
        # The bounds come from a rough reading of the schema. If they misled, ask the matcher.
        if allowed or not spans:
            break
    return Copy(allowed, guide.logprob, guide.kept, len(output.tokens), guide.tail, is_cut)


def quoted(source: Source, span: Span) -> bytes:
    return b'"' + escaped(source.text[span[0] : span[1]]) + b'"'


class SpanGuide(Guide):
    """Serves the inside of one string, up to the token that closes it."""

    def __init__(
        self,
        vocab: Vocabulary,
        source: Source,
        cursors: np.ndarray,
        is_greedy: bool,
        hopeless: Hopeless | None = None,
        is_surely_there: bool = False,
    ) -> None:
        self._is_surely_there = is_surely_there
        self.logprob = self.kept = 0.0
        self.tail = b""
        self._vocab, self._source = vocab, source
        self._is_greedy, self._hopeless = is_greedy, hopeless
        self._count = len(cursors)
        room = SPELLINGS * self._count
        self._cursors, self._spare = np.empty((2, room, kernels.CURSOR_SIZE), np.int32)
        self._cursors[: self._count] = cursors
        self._stack = np.empty((_STACK_ROOM, kernels.CURSOR_SIZE), np.int32)
        self._masks = np.empty((2, vocab.mask_words), np.uint32)
        self._shares = np.empty(2)
        self._tokens = 0
        self._is_escaped = self._is_closed = self._is_stopped = False

    @property
    def done(self) -> bool:
        return self._is_closed or self._is_stopped

    def restrict(self, mask: np.ndarray, logits: np.ndarray | None) -> None:
        if logits is None:
            return
        kernels.allow(
            self._vocab._table,
            self._vocab._trie_root,
            self._source.spellings,
            self._source.may_end,
            self._cursors[: self._count],
            logits,
            log_mass(logits, mask),
            self._stack,
            self._masks,
            self._shares,
        )
        going_on, closing = self._shares.tolist()
        if self._is_surely_there and (total := going_on + closing):
            # What the mask removes is then another spelling, not a doubt about the value.
            going_on, closing = going_on / total, closing / total
        self.kept += math.log(max(going_on + closing, _TINY))
        # Many tokens close a string, so the likeliest token is a poor guide to the likeliest end.
        if self._is_greedy and going_on + closing:
            side = GOING_ON if going_on > closing else CLOSING
            mask &= self._masks[side]
            self.logprob += math.log(max((going_on, closing)[side], _TINY))
        else:
            mask &= self._masks[GOING_ON] | self._masks[CLOSING]
            self.logprob += math.log(max(going_on + closing, _TINY))

    def advance(self, data: bytes, logprob: float) -> None:
        content = self._content(data)
        if self._sole_span() is None and not self._is_closed:
            # Once the place is known, other tokens are only other spellings of the same text.
            self.logprob += logprob
        self._tokens += 1
        text = np.frombuffer(bytearray(content), np.uint8)
        spellings = self._source.spellings
        self._count = kernels.advance(spellings, self._cursors, self._count, text, self._spare)
        if self._hopeless and self._hopeless(self.logprob, self._tokens, self._sole_span()):
            self._is_stopped = True

    def draft(self) -> bytes:
        if not self._tokens:
            return b""
        start = int(self._cursors[0, POSITION])
        return escaped(self._source.text[start : start + _DRAFT_CHARACTERS])

    def spans(self, is_cut: bool) -> list[Span]:
        """The places of the text written. If it was cut, it goes back to its last whole word."""
        found = []
        for cursor in [] if self._is_stopped else self._cursors[: self._count].tolist():
            end = cursor[POSITION]
            while is_cut and end >= cursor[FIRST_END] and not self._source.may_end[end]:
                end -= 1
            is_whole = is_cut or not cursor[kernels.WRITTEN]
            if is_whole and end >= cursor[FIRST_END] and self._source.may_end[end]:
                found.append((cursor[START], end))
        return list(dict.fromkeys(found))

    def _sole_span(self) -> Span | None:
        first, last = self._cursors[0], self._cursors[self._count - 1]
        return (int(first[START]), int(first[POSITION])) if first[START] == last[START] else None

    def _content(self, data: bytes) -> bytes:
        for index, byte in enumerate(data):
            if byte == _QUOTE and not self._is_escaped:
                self._is_closed, self.tail = True, data[index + 1 :]
                return data[:index]
            self._is_escaped = byte == _BACKSLASH and not self._is_escaped
        return data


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
    spans = (found.span() for found in kind.finditer(source.text))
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
