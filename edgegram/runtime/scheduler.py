"""Decides which tokens each pass feeds.

Records that are being written go first. Prompts fill the rest of the pass, and a new job is let in
only when there is room left, so no more records are open than it takes to keep the passes full.
"""

import time
from collections import deque
from typing import NamedTuple

from edgegram.errors import RecordError
from edgegram.llama import Entry
from edgegram.runtime.draft import NO_DRAFT, Drafter
from edgegram.runtime.model import Model
from edgegram.runtime.sequence import Sequence
from edgegram.runtime.slots import Slots
from edgegram.runtime.tokenizer import common_length
from edgegram.runtime.writer import Writer

# Waiting a pass for another job to read the same tokens pays from about this many.
_WORTH_WAITING_FOR = 16
_LONGEST_DRAFT = 15
# llama.cpp multiplies this many tokens at a time, and each that is left over by itself.
_MATRIX_ROWS = 4


class Feed(NamedTuple):
    sequence: Sequence
    tokens: list[int]

    def entries(self) -> list[Entry]:
        slot, task, draft = self.sequence.slot, self.sequence.task, self.sequence.draft
        wanted = {*range(task.row, len(task.tokens)), *draft.rows}
        return [
            Entry(token, position, slot.number, position in wanted)
            for position, token in enumerate(self.tokens, len(slot.tokens))
        ]


def _in_whole_rows(feeds: list[Feed]) -> list[Feed]:
    """Leave the last few tokens of a crowded pass for the next, where they cost less."""
    if len(feeds) >= 2 * _MATRIX_ROWS:
        for _ in range(sum(len(feed.tokens) for feed in feeds) % _MATRIX_ROWS):
            feeds[-1].tokens.pop()
            if not feeds[-1].tokens:
                feeds.pop()
    return feeds


class Scheduler:
    def __init__(self, model: Model, slots: Slots) -> None:
        self._model = model
        self._slots = slots
        self.drafter = Drafter(model)
        self.waiting: deque[Sequence] = deque()
        self.running: list[Sequence] = []
        # While the cache is too full for all, only this many of the oldest jobs go on.
        self._crowd_limit: int | None = None

    def plan(self) -> list[Feed]:
        feeds: list[Feed] = []
        room = self._model.pass_tokens
        active = self.running[: self._crowd_limit]
        queue = deque(sorted(active, key=lambda sequence: sequence.unfed > _WORTH_WAITING_FOR))
        while room and (sequence := queue.popleft() if queue else self._admit()):
            count = min(self._ready_tokens(sequence, feeds), room)
            tokens = sequence.task.tokens[len(sequence.slot.tokens) :][:count]
            if tokens and not 0 <= min(tokens) <= max(tokens) < len(self._model.vocab):
                sequence.fail(RecordError("the prompt holds a token that the model does not have"))
            elif tokens:
                feeds.append(Feed(sequence, tokens))
                room -= count
        if room and self._model.techniques.speculation and self._model.can_roll_back:
            self._add_drafts(feeds, room)
        return _in_whole_rows(feeds)

    def retire(self) -> None:
        """Free the slots of jobs that have ended or been cancelled."""
        for sequence in [s for s in self.running if s.is_over or s.ticket.cancelled()]:
            sequence.drop()
            self.running.remove(sequence)
            self._slots.release(sequence.slot)
            self._crowd_limit = None

    def make_room(self) -> bool:
        """Find cells for a pass that had none. A job that loses its own reads them again later."""
        if self._slots.make_room(sum(sequence.unfed for sequence in self.running)):
            return True
        active = self.running[: self._crowd_limit]
        if len(active) == 1:
            return False
        self._slots.truncate(active[-1].slot, 0)
        self._crowd_limit = len(active) - 1
        return True

    def _admit(self) -> Sequence | None:
        while self.waiting and len(self.running) < (self._crowd_limit or self._model.batch):
            sequence = self.waiting[0]
            if not sequence.ticket.cancelled():
                sequence.start()
            self.waiting.popleft()
            if sequence.is_over or sequence.ticket.cancelled():
                sequence.drop()
                continue
            sequence.slot = self._slots.acquire()
            self.running.append(sequence)
            return sequence
        return None

    def _ready_tokens(self, sequence: Sequence, feeds: list[Feed]) -> int:
        """How many tokens to feed now, after taking what the caches hold."""
        slot, task = sequence.slot, sequence.task
        if not sequence.is_new_request and slot.tokens:
            return self._up_to_prefix(sequence)
        self._find_prefix(sequence)
        self._slots.reuse(slot, task.tokens, task.row)
        if self._slots.shares and any(self._reads_ahead(feed, sequence) for feed in feeds):
            return 0
        if sequence.is_new_request:
            self._model.stats.reused_tokens += max(0, len(slot.tokens) - sequence.counted)
        sequence.is_new_request = False
        self.keep_prefix(sequence)
        return self._up_to_prefix(sequence)

    def _up_to_prefix(self, sequence: Sequence) -> int:
        # A pass ends with the prefix, so that what follows rounds the same with any cache.
        left = len(sequence.prefix) - len(sequence.slot.tokens)
        return left if left > 0 else sequence.unfed

    def _reads_ahead(self, feed: Feed, sequence: Sequence) -> bool:
        """Whether a job in this pass is on its way through tokens that `sequence` could share."""
        held, tokens = len(sequence.slot.tokens), sequence.task.tokens
        worthwhile = held + (1 if held < len(sequence.prefix) else _WORTH_WAITING_FOR)
        return (
            worthwhile <= sequence.task.row
            and feed.sequence.task.tokens[held:worthwhile] == tokens[held:worthwhile]
            and common_length(feed.sequence.task.tokens, tokens) >= worthwhile
        )

    def _find_prefix(self, sequence: Sequence) -> None:
        prefix, task = sequence.prefix, sequence.task
        is_usable = len(prefix) <= task.row and task.tokens[: len(prefix)] == prefix
        if self._slots.holds_prefix(prefix):
            sequence.prefix = []
        elif sequence.persist and not any(other.looked_on_disk for other in self._like(sequence)):
            sequence.looked_on_disk = True
            if self._slots.load_prefix(prefix):
                sequence.prefix = []
        if not is_usable:
            sequence.prefix = []

    def _like(self, sequence: Sequence) -> list[Sequence]:
        return [other for other in self.running if other.prefix == sequence.prefix]

    def keep_prefix(self, sequence: Sequence) -> None:
        prefix = sequence.prefix
        if prefix and sequence.slot.tokens[: len(prefix)] == prefix:
            if not self._slots.holds_prefix(prefix):
                self._slots.keep_prefix(sequence.slot, prefix, sequence.persist)
            sequence.prefix = []

    def _add_drafts(self, feeds: list[Feed], room: int) -> None:
        started = time.perf_counter()
        # A pass is saved only if every job in it needs one fewer.
        pass_cost = self._model.pass_cost / max(1, len(self.running))
        for sequence, tokens in feeds if pass_cost >= 0.5 else ():
            task, sequence.draft = sequence.task, NO_DRAFT
            if isinstance(task, Writer) and len(tokens) == sequence.unfed:
                sequence.corpus = sequence.corpus or self.drafter.corpus(task)
                most = min(room, _LONGEST_DRAFT, task.cursor.limit - len(task.tokens))
                sequence.draft = self.drafter.draft(task, sequence.corpus, pass_cost, most)
                tokens += sequence.draft.tokens
                room -= len(sequence.draft.tokens)
        self._model.stats.constraint_seconds += time.perf_counter() - started
