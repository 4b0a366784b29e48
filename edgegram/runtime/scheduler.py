"""Decides which tokens each pass feeds.

Records that are being written go first. Prompts fill the rest of the pass, and a new job is let in
only when there is room left, so no more records are open than it takes to keep the passes full.
Where long records would slow each other's attention, writing and reading take turns instead.
"""

import time
from collections import deque
from contextlib import suppress

from edgegram.errors import RecordError
from edgegram.runtime import shapes
from edgegram.runtime.draft import NO_DRAFT, Corpus, Drafter
from edgegram.runtime.model import Model
from edgegram.runtime.sequence import Sequence
from edgegram.runtime.shapes import Feed
from edgegram.runtime.slots import Slots
from edgegram.runtime.tokenizer import common_length
from edgegram.runtime.writer import Writer

# Waiting a pass for another job to read the same tokens pays from about this many.
_WORTH_WAITING_FOR = 16
_LONGEST_DRAFT = 31
# What a pass costs beyond its tokens, in tokens: on a GPU, in our own kernels, and the least at
# which drafts pay.
_GPU_PASS_COST, _OWN_PASS_COST, _LEAST_PASS_COST = 24.0, 12.0, 0.4
# A short record slows a full pass by fewer tokens than this, too few to be worth a draft.
_LEAST_CROWDING = 2.0
# A job with more tokens than this to feed is reading a prompt; one with fewer is writing.
_MOST_WRITTEN = 16


class Scheduler:
    def __init__(self, model: Model, slots: Slots) -> None:
        self._model = model
        self._slots = slots
        self.drafter = Drafter(model)
        self.waiting: deque[Sequence] = deque()
        self.running: list[Sequence] = []
        # While the cache is too full for all, only this many of the oldest jobs go on.
        self._crowd_limit: int | None = None
        self._is_readers_turn = False
        self._is_cramped = False
        self._has_tiles = not (model.gpu_layers or model.network)

    def plan(self) -> list[Feed]:
        active = self.running[: self._crowd_limit]
        writing = [sequence for sequence in active if sequence.unfed <= _MOST_WRITTEN]
        reading = [sequence for sequence in active if sequence.unfed > _MOST_WRITTEN]
        if self._is_readers_turn:
            self._is_readers_turn = False
            if feeds := self._fill(reading):
                return feeds
        model, feeds = self._model, self._fill(writing + reading)
        if not self._has_tiles or not model.can_roll_back:
            return feeds
        room = model.pass_tokens - shapes.size(feeds)
        short = [feed for feed in feeds if feed.sequence in writing]
        if short and not room and shapes.is_cheaper_apart(short, feeds[len(short) :], model.width):
            self._is_readers_turn = True
            return shapes.in_whole_rows(short, shapes.TILE - 1)
        if not self._is_cramped:
            shapes.fill_tile(feeds, model.width, model.context_size)
        return shapes.in_whole_rows(feeds, shapes.TILE)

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
        if not self._is_cramped:
            self._is_cramped = True  # From now on, no cell is spent on padding.
            return True
        active = self.running[: self._crowd_limit]
        if len(active) == 1:
            return False
        self._slots.truncate(active[-1].slot, 0)
        self._crowd_limit = len(active) - 1
        return True

    def _fill(self, sequences: list[Sequence]) -> list[Feed]:
        """A pass of these jobs' tokens, and then of new jobs'."""
        feeds: list[Feed] = []
        room, queue = self._model.pass_tokens, deque(sequences)
        while room and (sequence := queue.popleft() if queue else self._admit()):
            count = 0 if sequence.is_over else min(self._ready_tokens(sequence, feeds), room)
            start = len(sequence.slot.tokens)
            tokens = sequence.task.tokens[start : start + count]
            if tokens and not 0 <= min(tokens) <= max(tokens) < len(self._model.vocab):
                sequence.fail(RecordError("the prompt holds a token that the model does not have"))
            elif tokens:
                sequence.draft = NO_DRAFT
                if count == sequence.unfed and start + count != len(sequence.prefix):
                    self._add_draft(sequence, tokens, room - count)
                feeds.append(Feed(sequence, tokens))
                room -= len(tokens)
            if tokens and start + count == len(sequence.prefix):
                break  # What follows a prefix then rounds the same, whether it was cached or not.
        return feeds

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
            return self._up_to_next_stop(sequence)
        self._find_prefix(sequence)
        self._slots.reuse(slot, task.tokens, task.row)
        if self._slots.shares and any(self._reads_ahead(feed, sequence) for feed in feeds):
            return 0
        if sequence.is_new_request:
            sequence.count_request()
        self.keep_prefix(sequence)
        return self._up_to_next_stop(sequence)

    def _up_to_next_stop(self, sequence: Sequence) -> int:
        slot = sequence.slot
        stops = (stop - len(slot.tokens) for stop in (len(sequence.prefix), slot.fork))
        return min([sequence.unfed, *(left for left in stops if left > 0)])

    def _reads_ahead(self, feed: Feed, sequence: Sequence) -> bool:
        """Whether a job in this pass is on its way through tokens that `sequence` could share."""
        held, tokens = len(sequence.slot.tokens), sequence.task.tokens
        worthwhile = held + (1 if held < len(sequence.prefix) else _WORTH_WAITING_FOR)
        return (
            worthwhile <= sequence.task.row
            # A recurrent state is shared only at the end of a prefix.
            and (self._model.can_roll_back or bool(sequence.prefix and feed.sequence.prefix))
            and feed.sequence.task.tokens[held:worthwhile] == tokens[held:worthwhile]
            and common_length(feed.sequence.task.tokens, tokens) >= worthwhile
        )

    def _find_prefix(self, sequence: Sequence) -> None:
        prefix, task = sequence.prefix, sequence.task
        is_kept = self._slots.holds_prefix(prefix)
        is_kept = is_kept or (sequence.persist and self._slots.load_prefix(prefix))
        if is_kept or len(prefix) > task.row or task.tokens[: len(prefix)] != prefix:
            sequence.prefix = []

    def keep_prefix(self, sequence: Sequence) -> None:
        prefix = sequence.prefix
        if prefix and sequence.slot.tokens[: len(prefix)] == prefix:
            if not self._slots.holds_prefix(prefix):
                self._slots.keep_prefix(sequence.slot, prefix)
            sequence.prefix = []

    def _add_draft(self, sequence: Sequence, tokens: list[int], room: int) -> None:
        model, task, started = self._model, sequence.task, time.perf_counter()
        if not (isinstance(task, Writer) and model.can_roll_back and model.techniques.speculation):
            return
        cost = 0.0 if task.is_steered else self._cost_of_a_pass(sequence)
        if room and cost >= _LEAST_PASS_COST:

            def corpus() -> Corpus:
                sequence.corpus = sequence.corpus or self.drafter.corpus(task)
                return sequence.corpus

            with sequence.meter.running(), suppress(RecordError):
                sequence.draft = self.drafter.draft(task, corpus, cost, min(room, _LONGEST_DRAFT))
            tokens += sequence.draft.tokens
        model.stats.constraint_seconds += time.perf_counter() - started

    def _cost_of_a_pass(self, sequence: Sequence) -> float:
        """What is saved, in tokens, if this job needs one pass fewer."""
        model, cells = self._model, len(sequence.slot.tokens)
        is_reading = any(other.unfed > _MOST_WRITTEN for other in self.running)
        if is_reading or (self.waiting and len(self.running) < model.batch):
            # The pass would run anyway, but all its tokens attend to this job's cells.
            cost = shapes.crowding_cost(cells - sequence.shared_tokens, cells, model.width)
            return cost if cost >= _LEAST_CROWDING and self._has_tiles else 0.0
        cost = _GPU_PASS_COST if model.gpu_layers else _OWN_PASS_COST
        cost = shapes.pass_cost(cells, model.width) if self._has_tiles else cost
        return cost / len(self.running)  # A pass is saved only if every job in it needs one fewer.
