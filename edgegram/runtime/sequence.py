"""A job in the loop: its slot, the request that it waits on, and its ticket."""

import time
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import Any

import numpy as np

from edgegram.errors import RecordError
from edgegram.runtime.draft import NO_DRAFT, Corpus
from edgegram.runtime.logits import Logits
from edgegram.runtime.meter import Meter
from edgegram.runtime.model import Model
from edgegram.runtime.requests import Generate, Job, Look
from edgegram.runtime.slots import Slot
from edgegram.runtime.tokenizer import common_length
from edgegram.runtime.writer import Looker, Writer

# A job that goes on with no more new tokens than this is writing a key, not reading a new text.
_MOST_FORCED_BY_JOB = 24


class Sequence:
    slot: Slot
    task: Writer | Looker

    def __init__(
        self, model: Model, job: Job[Any], prefix: list[int], persist: bool, metered: bool
    ) -> None:
        self._model = model
        self._job = job
        self.prefix = prefix
        """The shared prefix, until it is safely kept."""
        self._prefixes = [prefix]
        self._current_prefix = prefix
        self.shared_tokens = len(prefix)
        self.persist = persist
        self.meter = Meter(metered)
        # The ticket is never marked as running, so that it can be cancelled at any time.
        self.ticket: Future[Any] = Future()
        self.is_over = False
        self.is_new_request = True
        self.prompt_end = 0
        """Tokens from here on count as output in the statistics."""
        self._held = 0
        self.draft = NO_DRAFT
        self.corpus: Corpus | None = None

    @property
    def unfed(self) -> int:
        return len(self.task.tokens) - len(self.slot.tokens)

    def count_request(self) -> None:
        """Count the tokens of a new request, now that the caches have given theirs."""
        stats, unread = self._model.stats, self.task.prompt_length - len(self.slot.tokens)
        stats.reused_tokens += max(0, len(self.slot.tokens) - self._held)
        is_forced_text = self._held > 0 and unread <= _MOST_FORCED_BY_JOB
        stats.forced_tokens += max(0, unread) if is_forced_text else 0
        self.prompt_end = 0 if is_forced_text else self.task.prompt_length
        self.is_new_request = False

    def start(self) -> None:
        self._resume()

    def prepare(self) -> None:
        try:
            self.task.prepare()
        except Exception as error:
            self.fail(error)

    def wanted_tokens(self) -> np.ndarray | None:
        """Whose logits the next pass must compute for it. None is all."""
        if self.draft.rows:
            return None
        try:
            with self.meter.running():
                self.task.narrow()
        except Exception as error:
            self.fail(error)
        return self.task.among

    def advance(self, logits: Logits) -> int:
        """Use a pass's logits. Returns how many of the slot's tokens stand.

        A row counts only while the slot agrees with the task up to it. That one rule verifies
        drafts, and lets a new request use the rows of the last.
        """
        while not self.is_over:
            task = self.task
            agreed = common_length(self.slot.tokens, task.tokens)
            if task.row >= agreed or (row := logits.at(task.row, task.among)) is None:
                self._held = min(agreed, task.row)
                return self._held
            started = time.perf_counter()
            reply = self._take(row)
            self._model.stats.constraint_seconds += time.perf_counter() - started
            if reply is not None:
                self._resume(reply)
        return len(self.slot.tokens)

    def fail(self, error: BaseException) -> None:
        self.is_over = True
        with suppress(InvalidStateError):
            self.ticket.set_exception(error)

    def drop(self) -> None:
        """Close a job that has left the loop, and wake whoever waits on a cancelled ticket."""
        with suppress(Exception):
            self._job.close()
        if self.ticket.cancelled():
            self.ticket.set_running_or_notify_cancel()

    def _resume(self, reply: object = None) -> None:
        """Give the job a reply or a RecordError, and run it until it needs the model or ends."""
        stats = self._model.stats
        while not self.is_over:
            started = time.perf_counter()
            request = self._send(reply)
            sent = time.perf_counter()
            stats.task_seconds += sent - started
            if request is not None:
                reply = self._begin(request)
                stats.constraint_seconds += time.perf_counter() - sent
                if reply is None:
                    return

    def _send(self, reply: object) -> Generate | Look | None:
        try:
            return (
                self._job.throw(reply) if isinstance(reply, RecordError) else self._job.send(reply)
            )
        except StopIteration as end:
            self.is_over = True
            with suppress(InvalidStateError):
                self.ticket.set_result(end.value)
        except Exception as error:
            self.fail(error)
        return None

    def _begin(self, request: Generate | Look) -> object:
        """The request's reply, if it has one without the model."""
        model = self._model
        try:
            self.task = (
                Looker(model, request) if isinstance(request, Look) else Writer(model, request)
            )
        except Exception as error:
            return self._for_the_job(error)
        self.is_new_request, self.corpus = True, None
        if isinstance(request, Look) and request.prefix and request.prefix not in self._prefixes:
            self._prefixes.append(list(request.prefix))
        if len(self._prefixes) > 1:
            self._turn_to_prefix()
        return self.task.reply

    def _turn_to_prefix(self) -> None:
        """Of a job with several prompts, each has its prefix kept when it is first read."""
        for prefix in self._prefixes:
            if prefix is not self._current_prefix and self.task.tokens[: len(prefix)] == prefix:
                self.prefix = self._current_prefix = prefix
                self.shared_tokens = len(prefix)
                return

    def _take(self, logits: np.ndarray) -> object:
        try:
            self.task.take(logits)
        except Exception as error:
            return self._for_the_job(error)
        return self.task.reply

    def _for_the_job(self, error: Exception) -> Exception:
        """A job may handle a RecordError. Any other ends it."""
        if not isinstance(error, RecordError):
            self.fail(error)
        return error
