"""Turn a request into a job for the decode loop, and wait for it without blocking the others."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from edgegram.errors import EdgegramError, RecordError
from edgegram.runtime.engine import Engine
from edgegram.runtime.options import Sampling
from edgegram.runtime.requests import Generate, Job, Output, single
from edgegram.server.compiler import Compiler
from edgegram.server.constraints import Recipe, Shape
from edgegram.server.errors import ApiError
from edgegram.server.messages import with_instruction
from edgegram.server.parameters import Completion, Extraction
from edgegram.server.replies import Answer
from edgegram.tasks.call import ToolCaller
from edgegram.tasks.call_format import call_format, history
from edgegram.tasks.extract import Extractor
from edgegram.tasks.result import Result

OnPiece = Callable[[str], Awaitable[None]]
# Past this many characters for each token of context, a prompt is refused without tokenizing it.
_MOST_CHARACTERS_PER_TOKEN = 32
_WARM_UP_TOKENS = 24


class Answerer:
    """Cancelling any of its calls takes the job out of the loop."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.compiler = Compiler(engine)
        self._call_format = call_format(engine, parallel=False)

    async def warm_up(self) -> None:
        """Load the template, the fork server and every kernel before a request waits for them."""
        await self.compiler.start()
        grounded = Recipe.of("schema", Extractor, schema="word!", ground=True)
        # With a tiny --ctx this may not fit, and the server is still of use.
        with suppress(EdgegramError, ApiError):
            await self.extract(Extraction("a b", grounded, Sampling(max_tokens=_WARM_UP_TOKENS)))

    async def extract(self, request: Extraction) -> Result:
        extractor = await self.compiler.get(request.extractor)
        job = extractor.job(request.text, request.sampling)
        result: Result = await self._run(job, extractor.prefix, _Pieces(None))
        return result

    async def complete(self, request: Completion, on_piece: OnPiece | None = None) -> Answer:
        self._check_length(request)
        shape = await self.compiler.get(request.shape) if request.shape else None
        pieces = _Pieces(on_piece)
        if request.tools:
            return await self._call(request, await self.compiler.get(request.tools), shape, pieces)
        prompt, prefix = await asyncio.to_thread(self._prompt, request, shape)
        output = await self._run(_reply(request, shape, pieces, prompt), prefix, pieces)
        tokens = output.prompt_tokens, len(output.tokens)
        return Answer(output.text, output.finish == "budget", tokens)

    async def _call(
        self, request: Completion, caller: ToolCaller, shape: Shape | None, pieces: "_Pieces"
    ) -> Answer:
        messages = with_instruction(request.messages, shape.instruction if shape else "")
        job = caller.chat_job(messages, request.sampling, partial(_reply, request, shape, pieces))
        result: Result = await self._run(job, caller.prefix, pieces)
        calls = [result.value] if isinstance(result.value, dict) else result.value or []
        return Answer(result.text, result.finish == "budget", result.usage, calls)

    def _prompt(self, request: Completion, shape: Shape | None) -> tuple[list[int], list[int]]:
        """The prompt's tokens, and those of them that later requests are likely to share."""
        prompt, chat = request.prompt, self._engine.chat
        if not request.messages:
            return self._engine.tokenizer.plain(prompt) if isinstance(prompt, str) else prompt, []
        messages = with_instruction(request.messages, shape.instruction if shape else "")
        turns = history(messages, self._call_format, for_reply=True)
        shared = chat.prefix([*turns[:-1], turns[-1] | {"content": ""}]) if turns[1:] else []
        return chat.render(turns), shared

    def _check_length(self, request: Completion) -> None:
        length = len(request.prompt) + len(str(request.messages))
        if length > _MOST_CHARACTERS_PER_TOKEN * self._engine.context_size:
            raise RecordError(
                f"the prompt is too long: the context holds {self._engine.context_size} tokens"
            )

    async def _run(self, job: Job[Any], prefix: Sequence[int], pieces: "_Pieces") -> Any:
        # Clients' prompts never go to disk.
        ticket = self._engine.submit(job, prefix, persist=False, metered=True)
        try:
            ticket.add_done_callback(lambda _: pieces.close())
            await pieces.forward()
            return ticket.result()
        finally:
            ticket.cancel()


def _reply(
    request: Completion, shape: Shape | None, pieces: "_Pieces", prompt: list[int]
) -> Job[Output]:
    if shape:
        return shape.write(prompt, request.sampling, pieces.put)
    return single(Generate(prompt, None, request.sampling, stop=request.stop, on_text=pieces.put))


class _Pieces:
    """Carries a job's text, and then its end, from the decode loop's thread to the event loop."""

    def __init__(self, on_piece: OnPiece | None) -> None:
        self._on_piece = on_piece
        self._loop = asyncio.get_running_loop()
        self._queue: asyncio.Queue[str | None] = asyncio.Queue()

    def put(self, text: str) -> None:
        if self._on_piece:
            self._loop.call_soon_threadsafe(self._queue.put_nowait, text)

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._queue.put_nowait, None)

    async def forward(self) -> None:
        while (text := await self._queue.get()) is not None and self._on_piece:
            await self._on_piece(text)
