"""A loaded model and its decode loop: where the CLI, the library and the server send their jobs."""

import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from pathlib import Path
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any

from edgegram.errors import ModelError, RecordError
from edgegram.runtime.model import Model
from edgegram.runtime.options import Settings, Techniques
from edgegram.runtime.requests import Job, Result
from edgegram.runtime.states import StateReader
from edgegram.system.forks import ProcessLock

if TYPE_CHECKING:
    from edgegram.runtime.model import Context

# How many results may pile up behind a slow record or a slow reader.
_MOST_UNREAD = 256

_starting = ProcessLock()


class Engine:
    """Any thread may use it."""

    def __init__(
        self,
        path: Path | str,
        settings: Settings | None = None,
        techniques: Techniques | None = None,
    ) -> None:
        self.path = Path(path)
        self.model = model = Model(self.path, settings or Settings(), techniques or Techniques())
        self.vocab, self.tokenizer, self.chat = model.vocab, model.tokenizer, model.chat
        self.stats = model.stats
        self._start(model.first_context)

    def _start(self, context: "Context") -> None:
        # Only now, as this imports Numba, which `Model` loads beside the weights.
        from edgegram.runtime.loop import Loop

        self._loop = Loop(self.model, context)
        self._readers: dict[int, StateReader] = {}
        self._pid = os.getpid()

    def _make_own(self) -> None:
        """In a forked child, the caches may be halfway through a pass. The weights are sound."""
        if self._pid == os.getpid():
            return
        if self.model.gpu_layers:
            raise ModelError(
                "a model on a GPU cannot be used after a fork",
                "start processes with multiprocessing's 'spawn' method",
            )
        with _starting:
            if self._pid != os.getpid():
                self._start(self.model.new_context())

    @property
    def context_size(self) -> int:
        """The most tokens that one request may have, prompt and output together."""
        return self.model.context_size

    @property
    def waiting(self) -> int:
        return len(self._loop.scheduler.waiting)

    @property
    def running(self) -> int:
        return len(self._loop.scheduler.running)

    def submit(
        self,
        job: Job[Result],
        prefix: Sequence[int] = (),
        persist: bool = True,
        metered: bool = False,
    ) -> "Future[Result]":
        """Start `job`. Cancelling the ticket stops it after the pass in progress.

        `prefix` is what its prompt starts with, as will those of other jobs. Its state is kept in
        memory, and with `persist` on disk too. A `metered` job fails if its grammar is so slow
        that it would hold up the others.
        """
        self._make_own()
        return self._loop.add(job, list(prefix), persist, metered)

    def run(
        self, jobs: Iterable[Job[Result]], prefix: Sequence[int] = ()
    ) -> Iterator[Result | RecordError]:
        """Each job's result or RecordError, in order, as soon as it and those before are done.

        `jobs` is read in another thread, a little ahead, so it may block.
        """
        feeder = _Feeder(self, jobs, prefix)
        try:
            for ticket in feeder:
                try:
                    yield ticket.result()
                except RecordError as error:
                    yield error
        finally:
            feeder.stop()

    def state_reader(self, layers: int) -> StateReader:
        self._make_own()
        return self._readers.get(layers) or self._readers.setdefault(
            layers, StateReader(self.model, layers)
        )

    def close(self) -> None:
        """Fail any job that is left, and free the KV cache."""
        if self._pid != os.getpid():
            return
        for reader in self._readers.values():
            reader.close()
        self._loop.close()


class _Feeder:
    """Submits jobs from a thread of its own, and gives their tickets in order."""

    def __init__(self, engine: Engine, jobs: Iterable[Job[Any]], prefix: Sequence[int]) -> None:
        self._tickets: SimpleQueue[Future[Any] | BaseException | None] = SimpleQueue()
        self._open: set[Future[Any]] = set()
        self._may_open = threading.Semaphore(2 * engine.model.batch)
        self._may_queue = threading.Semaphore(_MOST_UNREAD + 2 * engine.model.batch)
        self._is_stopped = False
        arguments = engine, jobs, prefix
        threading.Thread(None, self._feed, "edgegram-feeder", arguments, daemon=True).start()

    def __iter__(self) -> Iterator["Future[Any]"]:
        while (ticket := self._tickets.get()) is not None:
            if isinstance(ticket, BaseException):
                raise ticket
            yield ticket
            self._may_queue.release()

    def stop(self) -> None:
        self._is_stopped = True
        self._may_queue.release()
        for ticket in self._open.copy():
            ticket.cancel()

    def _feed(self, engine: Engine, jobs: Iterable[Job[Any]], prefix: Sequence[int]) -> None:
        try:
            for job in jobs:
                if self._is_stopped:
                    return
                ticket = engine.submit(job, prefix)
                self._open.add(ticket)
                ticket.add_done_callback(self._on_done)
                self._tickets.put(ticket)
                if not self._is_stopped:
                    self._may_open.acquire()
                    self._may_queue.acquire()
                if self._is_stopped:
                    ticket.cancel()
                    return
            self._tickets.put(None)
        except BaseException as error:
            self._tickets.put(error)

    def _on_done(self, ticket: "Future[Any]") -> None:
        self._open.discard(ticket)
        self._may_open.release()
