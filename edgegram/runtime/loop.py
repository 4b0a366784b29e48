"""The one decode loop: schedule, run a pass, hand out the logits.

It runs in a thread of its own, which lives only while there is work. Callers therefore wait in
Python, where Ctrl-C reaches them, and may add or cancel jobs at any time.
"""

import atexit
import threading
import time
import weakref
from concurrent.futures import Future
from typing import Any

import numpy as np

from edgegram.errors import ModelError, RecordError
from edgegram.runtime.draft import NO_DRAFT
from edgegram.runtime.logits import Logits, columns_of, union
from edgegram.runtime.model import Model
from edgegram.runtime.requests import Job, Result
from edgegram.runtime.scheduler import Scheduler
from edgegram.runtime.sequence import Sequence
from edgegram.runtime.shapes import Feed
from edgegram.runtime.slots import Slots
from edgegram.runtime.tokenizer import common_length
from edgegram.runtime.writer import Looker, Writer
from edgegram.system.forks import after_fork
from edgegram.system.llama import CacheFull, Context, Entry

_LOOPS: "weakref.WeakSet[Loop]" = weakref.WeakSet()
after_fork(_LOOPS.clear)


class Loop:
    def __init__(self, model: Model, context: Any) -> None:
        self._model = model
        self._slots = Slots(model, context)
        self.scheduler = Scheduler(model, self._slots)
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
        self._is_closed = False
        _LOOPS.add(self)

    def add(
        self, job: Job[Result], prefix: list[int], persist: bool, metered: bool
    ) -> "Future[Result]":
        sequence = Sequence(self._model, job, prefix, persist, metered)
        with self._lock:
            if self._is_closed:
                raise ModelError("the model has been closed")
            self.scheduler.waiting.append(sequence)
            if self._thread is None or not self._thread.is_alive():
                self._thread = threading.Thread(target=self._run, name="edgegram", daemon=True)
                self._thread.start()
        return sequence.ticket

    def stop(self) -> None:
        """Fail every job, even in the middle of a pass, and wait for the thread."""
        with self._lock:
            self._is_closed = True
            thread = self._thread
        self._slots.context.abort()
        if thread is not None and thread is not threading.current_thread():
            thread.join()

    def close(self) -> None:
        self.stop()
        if self._thread is None:
            self._slots.context.close()

    def _run(self) -> None:
        scheduler = self.scheduler
        while True:
            with self._lock:
                if not (scheduler.waiting or scheduler.running):
                    self._thread = None
                    return
            try:
                if self._is_closed:
                    raise ModelError("the model has been closed")
                self._step()
            except BaseException as error:  # Or the tickets would wait for ever.
                self._fail_all(error)
            scheduler.retire()

    def _fail_all(self, error: BaseException) -> None:
        scheduler = self.scheduler
        while scheduler.waiting:
            scheduler.waiting.popleft().fail(error)
        for sequence in scheduler.running:
            sequence.fail(error)
        if self._slots.context.is_open:
            self._slots.clear()
        else:
            self._is_closed = True

    def _step(self) -> None:
        feeds = self.scheduler.plan()
        if not feeds:
            return
        entries = [feed.entries() for feed in feeds]
        among = self._wanted_tokens(feeds, entries)
        try:
            self._run_pass(feeds, [entry for part in entries for entry in part], among)
        except CacheFull:
            for feed in feeds:
                feed.sequence.draft = NO_DRAFT
            if not self.scheduler.make_room():
                feeds[0].sequence.fail(ModelError("not enough memory for the KV cache"))
            return
        index, columns = 0, None if among is None else columns_of(among, len(self._model.vocab))
        for feed, part in zip(feeds, entries, strict=True):
            rows = {
                entry.position: self._slots.context.logits(index + offset)
                for offset, entry in enumerate(part)
                if entry.wants_logits
            }
            index += len(part)
            self._hand_out(feed, Logits(rows, columns))

    def _wanted_tokens(self, feeds: list[Feed], entries: list[list[Entry]]) -> np.ndarray | None:
        """The rows of the output layer that this pass needs. None is all."""
        model, started, lists = self._model, time.perf_counter(), []
        if not (model.network and model.techniques.few_logits):
            return None
        for feed, part in zip(feeds, entries, strict=True):
            if any(entry.wants_logits for entry in part):
                if (tokens := feed.sequence.wanted_tokens()) is None:
                    return None
                lists.append(tokens)
        among = union(lists, len(model.vocab))
        model.stats.constraint_seconds += time.perf_counter() - started
        return among

    def _run_pass(self, feeds: list[Feed], entries: list[Entry], among: np.ndarray | None) -> None:
        context, stats = self._slots.context, self._model.stats
        started = time.perf_counter()
        if isinstance(context, Context):
            context.start_pass(entries)
        else:
            context.start_pass(entries, among)
        computing = time.perf_counter()
        prompt_tokens = 0
        for sequence, tokens in feeds:
            unread = sequence.task.tokens[len(sequence.slot.tokens) : sequence.prompt_end]
            prompt_tokens += common_length(tokens, unread)
            sequence.slot.tokens += tokens
            if sequence.unfed <= 0:
                with sequence.meter.running():
                    sequence.prepare()
        preparing = time.perf_counter() - computing
        context.finish_pass()
        seconds = time.perf_counter() - started - preparing
        stats.constraint_seconds += preparing
        stats.prompt_seconds += seconds * prompt_tokens / len(entries)
        stats.decode_seconds += seconds * (1 - prompt_tokens / len(entries))
        stats.prompt_tokens += prompt_tokens
        stats.passes += 1

    def _hand_out(self, feed: Feed, logits: Logits) -> None:
        sequence, stats = feed.sequence, self._model.stats
        task, draft, sequence.draft = sequence.task, sequence.draft, NO_DRAFT
        self.scheduler.keep_prefix(sequence)
        before_draft = len(task.tokens)
        slot = sequence.slot
        may_return = (isinstance(task, Looker) and not sequence.unfed) or len(
            slot.tokens
        ) == slot.fork
        with sequence.meter.running(len(feed.tokens)):
            standing = sequence.advance(logits)
        if draft.tokens:
            self.scheduler.drafter.learn(draft, task.tokens)
            stats.drafted_tokens += len(draft.tokens)
            stats.kept_draft_tokens += common_length(draft.tokens, task.tokens[before_draft:])
        if isinstance(task, Writer) and task.reply is not None:
            self.scheduler.drafter.remember(task.reply.tokens)
        if may_return and standing == len(slot.tokens) and not sequence.is_over:
            self._slots.checkpoint(slot)
        self._slots.truncate(slot, standing)
        if sequence.meter.is_overdrawn:
            sequence.fail(RecordError("the grammar is too slow to match", "make it less ambiguous"))


@atexit.register
def _stop_all() -> None:
    # llama.cpp must not be computing while the process takes its libraries down.
    for loop in list(_LOOPS):
        loop.stop()
