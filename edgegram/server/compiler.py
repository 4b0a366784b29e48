"""Compile each constraint once, in a process of its own that can be killed.

The child leaves the masks in the on-disk store, so this process, and any other server, only maps
them. A compile that outlasts its head start drops to a low priority, and gives up its place
when a newer one needs it. A slow schema therefore delays nobody but those who sent it.
"""

import asyncio
import hashlib
import multiprocessing
import os
import pickle
import time
from collections import OrderedDict
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, cast

from edgegram.runtime.engine import Engine
from edgegram.server import compile_process
from edgegram.server.constraints import Recipe, make_ready
from edgegram.server.errors import ApiError

# The child limits its own CPU time. This is for a machine so busy that it gets none.
MOST_SECONDS = 60.0
_HEAD_START_SECONDS = 1.0
_MOST_PROCESSES = 4
_MOST_KEPT = 64
_MOST_KEPT_BYTES = 32 * 10**6
# About a tenth of a busy core: a large, honest schema still finishes under load.
_LOW_PRIORITY = 10
_POLL_SECONDS = 0.02


@dataclass(frozen=True)
class _Outcome:
    product: Any = None
    refusal: str | None = None
    size: int = 0


@dataclass
class _Flight:
    """A compile in progress, and how many requests wait for it."""

    task: "asyncio.Task[_Outcome]"
    waiting: int = 0


@dataclass(eq=False)
class _Child:
    process: BaseProcess
    started: float = field(default_factory=time.monotonic)
    is_displaced: bool = False


class Compiler:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._kept: OrderedDict[bytes, _Outcome] = OrderedDict()
        self._flights: dict[bytes, _Flight] = {}
        self._children: list[_Child] = []
        # Forking this process, with its threads and its model, is unsafe; starting Python and
        # Numba afresh takes a second. A fork server that has loaded them takes milliseconds.
        self._processes = multiprocessing.get_context("forkserver")
        self._processes.set_forkserver_preload([f"{__package__}.preload"])

    @property
    def running(self) -> int:
        return len(self._children)

    async def start(self) -> None:
        """Return once the fork server is ready, which the first fork waits for."""
        process = self._processes.Process()
        await asyncio.to_thread(process.start)
        await asyncio.to_thread(process.join)

    async def get(self, recipe: Recipe) -> Any:
        """What `recipe` makes, ready for this engine. Refusals are remembered too."""
        key = hashlib.sha256(f"{recipe.maker.__name__} {recipe.arguments}".encode()).digest()
        outcome = self._kept.get(key) or await self._join(key, recipe)
        self._keep(key, outcome)
        if outcome.refusal is not None:
            raise ApiError(outcome.refusal, recipe.param)
        return outcome.product

    async def _join(self, key: bytes, recipe: Recipe) -> _Outcome:
        if key not in self._flights:
            self._flights[key] = _Flight(asyncio.create_task(self._compile(recipe)))
        flight = self._flights[key]
        flight.waiting += 1
        try:
            return await asyncio.shield(flight.task)
        finally:
            flight.waiting -= 1
            if not flight.waiting:
                del self._flights[key]
                flight.task.cancel()

    def _keep(self, key: bytes, outcome: _Outcome) -> None:
        kept = self._kept
        kept[key] = outcome
        kept.move_to_end(key)
        while len(kept) > _MOST_KEPT or (
            len(kept) > 1 and sum(other.size for other in kept.values()) > _MOST_KEPT_BYTES
        ):
            kept.popitem(last=False)

    async def _compile(self, recipe: Recipe) -> _Outcome:
        await self._wait_for_place()
        ours, theirs = self._processes.Pipe(duplex=False)
        arguments = theirs, recipe, self._engine.path, self._engine.context_size
        child = _Child(self._processes.Process(target=compile_process.run, args=arguments))
        self._children.append(child)
        try:
            with ours:
                with theirs:
                    child.process.start()
                answer = await self._answer(child, ours, recipe)
        finally:
            self._children.remove(child)
            if child.process.is_alive():
                child.process.kill()
        return await asyncio.to_thread(self._unpack, answer)

    async def _wait_for_place(self) -> None:
        while len(self._children) >= _MOST_PROCESSES:
            oldest = self._children[0]
            if time.monotonic() - oldest.started > 2 * _HEAD_START_SECONDS:
                oldest.is_displaced = True
                oldest.process.kill()
            await asyncio.sleep(_POLL_SECONDS)

    async def _answer(self, child: _Child, pipe: Connection, recipe: Recipe) -> bytes:
        if not await _readable(pipe, _HEAD_START_SECONDS):
            with suppress(OSError):
                os.setpriority(os.PRIO_PROCESS, cast(int, child.process.pid), _LOW_PRIORITY)
            if not await _readable(pipe, MOST_SECONDS - _HEAD_START_SECONDS):
                raise ApiError(f"did not compile within {MOST_SECONDS:g} seconds", recipe.param)
        with suppress(EOFError, OSError):
            return await asyncio.to_thread(pipe.recv_bytes)
        if child.is_displaced:
            raise ApiError("is slow to compile, and others are waiting", recipe.param, status=429)
        raise ApiError("needs too much memory or time to compile", recipe.param)

    def _unpack(self, answer: bytes) -> _Outcome:
        made = pickle.loads(answer)
        if isinstance(made, str):
            return _Outcome(refusal=made, size=len(answer))
        make_ready(made, self._engine)
        return _Outcome(made, size=len(answer))


async def _readable(pipe: Connection, seconds: float) -> bool:
    loop, event = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(pipe.fileno(), event.set)
    try:
        with suppress(asyncio.TimeoutError):
            await asyncio.wait_for(event.wait(), seconds)
    finally:
        loop.remove_reader(pipe.fileno())
    return event.is_set()
