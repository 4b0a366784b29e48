"""Turn a request into a job for the decode loop, and wait for it without blocking the others."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from edgegram.errors import EdgegramError, RecordError
from edgegram.runtime.engine import Engine
from edgegram.runtime.options import Sampling
from edgegram.runtime.requests import Job, started
from edgegram.server.choice import Choice
from edgegram.server.compiler import Compiler
from edgegram.server.constraints import Recipe, Shape
from edgegram.server.errors import ApiError
from edgegram.server.messages import Message, with_instruction
from edgegram.server.parameters import Completion, Extraction
from edgegram.server.replies import Answer, Piece
from edgegram.tasks.call import ToolCaller
from edgegram.tasks.call_format import history
from edgegram.tasks.extract import Extractor
from edgegram.tasks.native_format import call_format
from edgegram.tasks.result import Result
from edgegram.tasks.turn import Turn

OnPiece = Callable[[int, Piece], Awaitable[None]]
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
        result: Result = await self._run(job, extractor.prefix, Choice(self._engine))
        return result

    async def complete(self, request: Completion, on_piece: OnPiece | None = None) -> list[Answer]:
        self._check_length(request)
        shape = await self.compiler.get(request.shape) if request.shape else None
        caller = await self.compiler.get(request.tools) if request.tools else None
        choices = [
            asyncio.create_task(self._choice(request, index, shape, caller, on_piece))
            for index in range(request.choices)
        ]
        try:
            return await asyncio.gather(*choices)
        finally:
            for choice in choices:
                choice.cancel()

    async def _choice(
        self,
        request: Completion,
        index: int,
        shape: Shape | None,
        caller: ToolCaller | None,
        on_piece: OnPiece | None,
    ) -> Answer:
        engine, seed = self._engine, request.sampling.seed
        send = partial(on_piece, index) if on_piece else None
        choice = Choice(engine, send, request.steering, bool(shape and shape.is_json))
        turn = Turn(
            replace(request.sampling, seed=None if seed is None else seed + index),
            request.think if engine.chat.thought_marks else 0,
            request.variables,
            tuple(request.stop),
            choice.steering,
            choice.put_thought,
            choice.put,
            shape.write if shape else None,
        )
        messages = request.messages
        messages = with_instruction(messages, shape.instruction) if shape and messages else messages
        if caller:
            job, prefix = await asyncio.to_thread(caller.chat_job, messages, turn), caller.prefix
        else:
            job, prefix = await asyncio.to_thread(self._reply, request, messages, turn)
        result: Result = await self._run(job, prefix, choice)
        calls = [result.value] if isinstance(result.value, dict) else result.value or []
        thought = choice.thought, len(engine.tokenizer.continuation(choice.thought.encode()))
        logprobs = None if result.text is None else choice.logprobs
        return Answer(
            result.text, result.finish == "budget", result.usage, calls, *thought, logprobs
        )

    def _reply(
        self, request: Completion, messages: list[Message], turn: Turn
    ) -> tuple[Job[Result], list[int]]:
        """The job, and those of its prompt's tokens that later requests are likely to share."""
        prompt, tokenizer, chat = request.prompt, self._engine.tokenizer, self._engine.chat
        if isinstance(prompt, str) and request.reads_markup:
            prompt = tokenizer.with_bos(tokenizer.markup(prompt))
        if not messages:
            return self._words(
                tokenizer.plain(prompt) if isinstance(prompt, str) else prompt, turn
            ), []
        turns, begun = history(messages, self._call_format, for_reply=True), ""
        # A constraint is on a whole reply, so that starts a turn of its own.
        is_open = messages[-1]["role"] == "assistant" and not messages[-1].get("tool_calls")
        if is_open and turns[1:] and not turn.constrained:
            begun, turn = turns.pop()["content"], replace(turn, think=0)
        about = None, turn.think > 0, turn.variables
        shared = (
            chat.prefix([*turns[:-1], turns[-1] | {"content": ""}], *about) if turns[1:] else []
        )
        marker = self._call_format.marker * any(
            each.get("tool_calls") is not None for each in messages
        )
        return self._words(chat.render(turns, *about, begun), turn, marker), shared

    def _words(self, prompt: list[int], turn: Turn, marker: str = "") -> Job[Result]:
        thought = yield from turn.thought(self._engine, prompt)
        output = yield from turn.reply(self._engine, thought, marker)
        usage = len(prompt), len(thought) - len(prompt) + len(output.tokens)
        return Result(text=output.text, finish=output.finish, usage=usage)

    def _check_length(self, request: Completion) -> None:
        length = len(request.prompt) + len(str(request.messages))
        if length > _MOST_CHARACTERS_PER_TOKEN * self._engine.context_size:
            raise RecordError(
                f"the prompt is too long: the context holds {self._engine.context_size} tokens"
            )

    async def _run(self, job: Job[Any], prefix: Sequence[int], choice: Choice) -> Any:
        job = await asyncio.to_thread(started, job)
        # Clients' prompts never go to disk.
        ticket = self._engine.submit(job, prefix, persist=False, metered=True)
        try:
            ticket.add_done_callback(lambda _: choice.close())
            await choice.forward()
            return ticket.result()
        finally:
            ticket.cancel()
