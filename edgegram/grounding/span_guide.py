"""Steers the inside of one string along a span of the record, up to the token that closes it."""

import math
from collections import deque
from collections.abc import Callable

import numpy as np

from edgegram.grounding import span_kernels as kernels
from edgegram.grounding.cues import FieldCues
from edgegram.grounding.odds import Trail, closing_odds, log_chance
from edgegram.grounding.span_kernels import CLOSING, FIRST_END, GOING_ON, LAST_END, POSITION, START
from edgegram.mask.vocabulary import Vocabulary
from edgegram.runtime.requests import Guide, Hint
from edgegram.runtime.sampler import log_mass
from edgegram.runtime.tokenizer import Tokenizer
from edgegram.text.source import SPELLINGS, Source, Span

_STACK_ROOM = 1024
_TINY = 1e-30
_QUOTE, _BACKSLASH = b'"\\'
# No cues make up for a start that has less than this part of the likeliest one's probability.
_OUT_OF_REACH = math.exp(-10)
_MOST_COMPARED = 48
_PLANNED_CHARACTERS = 64
_UNSURE, _LIKELY, _SURE = 2, 3, 4  # Of a hint.

Hopeless = Callable[[Trail, Span], bool]
"""Whether to give up, given the copy so far. Its span is empty while it has several places."""


class SpanGuide(Guide):
    """Masks out every token that leaves the record. The sampler picks among the rest."""

    def __init__(
        self,
        vocab: Vocabulary,
        source: Source,
        cursors: np.ndarray,
        hopeless: Hopeless | None = None,
        is_surely_there: bool = False,
    ) -> None:
        self.trail = Trail()
        self.starts: dict[int, float] = {}
        """The model's preference for each of the likelier starts, if they were compared."""
        self.tail = b""
        self._vocab, self._source = vocab, source
        self._hopeless, self._is_surely_there = hopeless, is_surely_there
        self._count = len(cursors)
        room = SPELLINGS * self._count
        self._cursors, self._spare = np.empty((2, room, kernels.CURSOR_SIZE), np.int32)
        self._cursors[: self._count] = cursors
        self._stack = np.empty((_STACK_ROOM, kernels.CURSOR_SIZE), np.int32)
        self._masks = np.empty((2, vocab.mask_words), np.uint32)
        self._shares, self._cursor_shares = np.empty(2), np.empty(room)
        self._cursor_tokens = np.empty(room, np.int32)
        self._leader: int | None = None
        """The start of the place that is being followed."""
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
            self._cursor_shares,
            self._cursor_tokens,
        )
        going_on, closing = self._shares.tolist()
        if not self._is_surely_there:
            # Otherwise, what the mask removes is another spelling, not a doubt about the value.
            self.trail.keep(math.log(max(going_on + closing, _TINY)))
        self._narrow(mask, going_on, closing)

    def advance(self, data: bytes, logprob: float) -> None:
        content = self._content(data)
        if logprob and not self._is_closed and self._sole_span() is None:
            # Once the place is known, other tokens are only other spellings of the same text.
            self.trail.choose(logprob)
        self.trail.tokens += 1
        text = np.frombuffer(bytearray(content), np.uint8)
        spellings = self._source.spellings
        self._count = kernels.advance(spellings, self._cursors, self._count, text, self._spare)
        if self._hopeless and not self._is_closed:
            start = int(self._cursors[0, START]) if self._leader is None else self._leader
            self._is_stopped = self._hopeless(self.trail, self._sole_span() or (start, start))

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

    def _narrow(self, mask: np.ndarray, going_on: float, closing: float) -> None:
        mask &= self._masks[GOING_ON] | self._masks[CLOSING]

    def _sole_span(self) -> Span | None:
        item = self._cursors.item
        start = item(0, START)
        return (start, item(0, POSITION)) if start == item(self._count - 1, START) else None

    def _content(self, data: bytes) -> bytes:
        for index, byte in enumerate(data):
            if byte == _QUOTE and not self._is_escaped:
                self._is_closed, self.tail = True, data[index + 1 :]
                return data[:index]
            self._is_escaped = byte == _BACKSLASH and not self._is_escaped
        return data


class GreedyGuide(SpanGuide):
    """Picks the place and the end itself, by the model's probabilities and the cues."""

    def __init__(
        self,
        vocab: Vocabulary,
        source: Source,
        cursors: np.ndarray,
        hopeless: Hopeless | None,
        is_surely_there: bool,
        cues: FieldCues,
        tokenizer: Tokenizer,
    ) -> None:
        super().__init__(vocab, source, cursors, hopeless, is_surely_there)
        self._cues, self._tokenizer = cues, tokenizer
        self._plan: deque[tuple[int, int]] = deque()
        """The tokens in which the text goes on from the leader, each with its position."""

    def draft(self) -> list[Hint]:
        cursor = next((row for row in self._rows() if row[START] == self._leader), None)
        if cursor is None:
            return []
        hints: list[Hint] = []
        is_sole = self._sole_span() is not None
        for token, position in self._planned(cursor):
            certainty = _SURE if is_sole or hints else _LIKELY
            if position >= cursor[FIRST_END] and self._source.may_end[position]:
                certainty = _UNSURE if self._source.lines[position] == "\n" else _LIKELY
            hints.append(Hint(token, certainty))
        return hints

    def _narrow(self, mask: np.ndarray, going_on: float, closing: float) -> None:
        if not going_on + closing > 0:
            super()._narrow(mask, going_on, closing)
        elif self._closes(going_on, closing):
            mask &= self._masks[CLOSING]
        else:
            token = self._next_token(self._lead(going_on))
            mask.fill(0)
            mask[token >> 5] = 1 << (token & 31)

    def _closes(self, going_on: float, closing: float) -> bool:
        # Many tokens close a string, so the likeliest token is a poor guide to the likeliest end.
        if not (going_on and closing):
            return not going_on
        cues, may_end, cue = self._cues, self._source.may_end, 0.0
        if self._leader is not None and (
            whole := [(row[START], row[POSITION]) for row in self._rows() if may_end[row[POSITION]]]
        ):
            span = max(whole, key=lambda span: cues.start(span[0]))
            # The text so far may be whole only at a worse place than the leader's.
            cue = cues.end(span) + min(0.0, cues.start(span[0]) - cues.start(self._leader))
        odds = closing_odds(math.log(closing) - math.log(going_on), cue)
        self.trail.ending += log_chance(abs(odds))
        return odds > 0

    def _lead(self, going_on: float) -> int:
        """The index of the cursor to follow."""
        if self._count == 1 and self._leader == self._cursors.item(0, START):
            return 0
        shares = self._cursor_shares[: self._count].tolist()
        starts, floor = self._cursors[: self._count, START].tolist(), _OUT_OF_REACH * max(shares)
        likely = [index for index, share in enumerate(shares) if share and share >= floor]
        likely.sort(key=shares.__getitem__, reverse=True)
        scores = {index: math.log(shares[index] / going_on) for index in likely[:_MOST_COMPARED]}
        if self._leader is None:
            self.starts = {starts[index]: scores[index] for index in reversed(scores)}
        leader = max(scores, key=lambda index: scores[index] + self._cues.start(starts[index]))
        if self._leader != starts[leader]:
            self._leader = starts[leader]
            self._plan.clear()
        self.trail.choose(min(0.0, scores[leader]))
        return leader

    def _next_token(self, leader: int) -> int:
        """After the first, the text is spelt as the tokenizer would, so that drafts foresee it."""
        if self.trail.tokens and (self._plan or self._planned(self._cursors[leader].tolist())):
            token = self._plan.popleft()[0]
            if self._masks.item(GOING_ON, token >> 5) >> (token & 31) & 1:
                return token
            self._plan.clear()
        return self._cursor_tokens.item(leader)

    def _planned(self, cursor: list[int]) -> deque[tuple[int, int]]:
        if not (self._plan or cursor[kernels.WRITTEN]):
            end = min(cursor[LAST_END], cursor[POSITION] + _PLANNED_CHARACTERS)
            data, positions = self._source.as_copied(cursor[POSITION], end)
            tokens, written = self._tokenizer.continuation(data), 0
            # The last token may be only a part of the one that the whole text would have.
            for token in tokens if end == cursor[LAST_END] else tokens[:-1]:
                if written < len(data):
                    self._plan.append((token, positions[written]))
                written += len(self._vocab.token_bytes(token))
        return self._plan

    def _rows(self) -> list[list[int]]:
        return self._cursors[: min(self._count, _MOST_COMPARED)].tolist()
