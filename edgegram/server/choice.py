"""One choice of a reply, on its way from the decode loop's thread to the event loop."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace

from edgegram.files.exact_json import Compactor
from edgegram.runtime.engine import Engine
from edgegram.runtime.steering import Steering
from edgegram.server.replies import Json, Piece

OnPiece = Callable[[Piece], Awaitable[None]]

_LOWEST_LOGPROB = -9999.0  # OpenAI's, as JSON has no infinity.


class Choice:
    """`is_compact` says that the reply is JSON without the spaces that the model wrote."""

    def __init__(
        self,
        engine: Engine,
        on_piece: OnPiece | None = None,
        steering: Steering | None = None,
        is_compact: bool = False,
    ) -> None:
        self._engine, self._on_piece = engine, on_piece
        self.steering = steering and replace(steering, chances=[])
        self.logprobs: list[Json] | None = None if not steering or steering.rivals is None else []
        self.thought = ""
        self._compactor = Compactor() if is_compact else None
        self._loop = asyncio.get_running_loop()
        self._queue: asyncio.Queue[Piece | None] = asyncio.Queue()

    def put_thought(self, text: str) -> None:
        self.thought = text
        self._send(Piece(text, is_thought=True))

    def put(self, text: str) -> None:
        """A piece of text has the tokens since the last one."""
        entries = None
        if self.steering and self.logprobs is not None:
            entries = [
                _entry(self._shown(data), logprob)
                | {
                    "top_logprobs": [
                        _entry(self._engine.model.weights.piece(x), y) for x, y in rivals
                    ]
                }
                for data, logprob, rivals in self.steering.chances[len(self.logprobs) :]
            ]
            self.logprobs += entries
        self._send(Piece(text, entries))

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._queue.put_nowait, None)

    async def forward(self) -> None:
        while (piece := await self._queue.get()) is not None and self._on_piece:
            await self._on_piece(piece)

    def _send(self, piece: Piece) -> None:
        if self._on_piece and piece.text:
            self._loop.call_soon_threadsafe(self._queue.put_nowait, piece)

    def _shown(self, data: bytes) -> bytes:
        compactor = self._compactor
        return compactor.feed(data.decode("latin-1")).encode("latin-1") if compactor else data


def _entry(data: bytes, logprob: float) -> Json:
    logprob = logprob if logprob > _LOWEST_LOGPROB else _LOWEST_LOGPROB
    return {"token": data.decode(errors="replace"), "logprob": logprob, "bytes": list(data)}
