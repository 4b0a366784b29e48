"""A job in the loop: its slot, the request that it waits on, and its ticket."""

import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import Any

import numpy as np

from edgegram.errors import RecordError
from edgegram.runtime.draft import NO_DRAFT, Corpus
from edgegram.runtime.model import Model
from edgegram.runtime.requests import Job, Look
from edgegram.runtime.slots import Slot
from edgegram.runtime.tokenizer import common_length
from edgegram.runtime.writer import Looker, Writer


class Sequence:
    slot: Slot
    task: Writer | Looker

    def __init__(self, model: Model, job: Job[Any], prefix: list[int], persist: bool) -> None:
        self._model = model
        self._job = job
        self.prefix = prefix
        """The shared prefix, until it is safely kept."""
        self.persist = persist
        # The ticket is never marked as running, so that it can be cancelled at any time.
        self.ticket: Future[Any] = Future()
        self.is_over = False
        self.is_new_request = True
        self.looked_on_disk = False
        self.counted = 0
        """The slot's length after the last pass: tokens beyond it came from a cache."""
        self.draft = NO_DRAFT
        self.corpus: Corpus | None = None

    @property
    def unfed(self) -> int:
        return len(self.task.tokens) - len(self.slot.tokens)

    def start(self) -> None:
        self._resume(lambda: next(self._job))

    def prepare(self) -> None:
        try:
            self.task.prepare()
        except Exception as error:
            self.fail(error)

    def advance(self, rows: Mapping[int, np.ndarray]) -> int:
        """Use a pass's logits, given by position. Returns how many of the slot's tokens stand.

        A row counts only while the slot agrees with the task up to it. That one rule verifies
        drafts, and lets a new request use the rows of the last.
        """
        while not self.is_over:
            task = self.task
            agreed = common_length(self.slot.tokens, task.tokens)
            if task.row >= agreed or task.row not in rows:
                return min(agreed, task.row)
            started = time.perf_counter()
            try:
                task.take(rows[task.row])
            except RecordError as error:
                self._resume(lambda error=error: self._job.throw(error))  # type: ignore[misc]
                continue
            except Exception as error:
                self.fail(error)
                continue
            finally:
                self._model.stats.constraint_seconds += time.perf_counter() - started
            if task.reply is not None:
                self._resume(lambda reply=task.reply: self._job.send(reply))  # type: ignore[misc]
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

    def _resume(self, resume: Callable[[], Any]) -> None:
        """Run the job until a request of its needs the model, or it ends."""
        try:
            request = resume()
            while True:
                try:
                    self._begin(request)
                except RecordError as error:
                    request = self._job.throw(error)
                    continue
                if self.task.reply is None:
                    return
                request = self._job.send(self.task.reply)
        except StopIteration as end:
            self.is_over = True
            with suppress(InvalidStateError):
                self.ticket.set_result(end.value)
        except Exception as error:
            self.fail(error)

    def _begin(self, request: Any) -> None:
        started = time.perf_counter()
        model = self._model
        self.task = Looker(model, request) if isinstance(request, Look) else Writer(model, request)
        self.is_new_request, self.corpus = True, None
        model.stats.constraint_seconds += time.perf_counter() - started
