"""The routes, and the checks that every request passes first."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from pathlib import Path

from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from edgegram import models
from edgegram.errors import EdgegramError
from edgegram.runtime.engine import Engine
from edgegram.server import parameters, responses
from edgegram.server.access import Access
from edgegram.server.answering import Answerer
from edgegram.server.errors import ApiError, as_api_error
from edgegram.server.exchange import Exchange
from edgegram.server.fields import Fields
from edgegram.server.replies import ChatReply, Json, Reply, TextReply, usage

Handler = Callable[[Exchange, Fields], Awaitable[None]]


class App:
    """An ASGI application. `queue` requests may wait beyond those that decode together.

    Clients may also ask for the model by any name in `aliases`.
    """

    def __init__(
        self, engine: Engine, access: Access, queue: int, aliases: Sequence[str] = ()
    ) -> None:
        self._engine, self._access = engine, access
        self.answerer = Answerer(engine)
        self._seats, self._taken = engine.model.batch + queue, 0
        self._started = int(time.time())
        self._file_names = {entry.name: entry.path.name for entry in models.known_models()}
        names = (name for name, file in self._file_names.items() if file == engine.path.name)
        self.name = next(names, engine.path.name)
        self._names = self.name, *aliases
        self._served_files = {engine.path.name, *(self._file_names[name] for name in aliases)}
        self._posts: dict[str, Handler] = {
            "/v1/chat/completions": self._chat,
            "/v1/completions": self._complete,
            "/v1/responses": self._respond,
            "/v1/extract": self._extract,
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        exchange = Exchange(scope, receive, send)
        try:
            self._access.check(scope["path"], exchange.request.headers)
            await self._route(exchange, scope["method"], scope["path"])
        except ClientDisconnect:
            pass
        except Exception as error:
            await exchange.fail(as_api_error(error))

    async def _route(self, exchange: Exchange, method: str, path: str) -> None:
        if path in self._posts:
            if method != "POST":
                raise ApiError(f"{path} takes POST", status=405)
            await self._post(exchange, self._posts[path])
        elif (page := self._page(path)) is None:
            raise ApiError(f"there is nothing at {path}", status=404)
        elif method in ("GET", "HEAD"):
            await exchange.reply(page)
        else:
            raise ApiError(f"{path} takes GET", status=405)

    def _page(self, path: str) -> dict[str, object] | None:
        model = {"id": self.name, "object": "model", "created": self._started, "owned_by": "local"}
        pages: dict[str, dict[str, object]] = {
            "/v1/models": {"object": "list", "data": [model]},
            **{f"/v1/models/{name}": model for name in self._names},
            "/health": {
                "status": "ok",
                "running": self._engine.running,
                "waiting": self._engine.waiting,
                "compiling": self.answerer.compiler.running,
            },
        }
        return pages.get("/health" if path == "/v1/health" else path)

    async def _post(self, exchange: Exchange, handler: Handler) -> None:
        # A seat is taken only after the body has arrived, so a slow sender holds none.
        data = await exchange.body()
        if self._taken >= self._seats:
            raise ApiError("the queue is full", status=429, code="queue_full")
        body = Fields.from_json(data)
        self._check_model(body.take("model", str, default=self.name))
        self._taken += 1
        try:
            await exchange.until_disconnect(handler(exchange, body))
        finally:
            self._taken -= 1

    def _check_model(self, name: str) -> None:
        """Clients insist on some label, so any will do, unless it asks for another real model."""
        file = self._file_names.get(name.lower(), Path(name).name)
        if file.lower().endswith(".gguf") and file not in self._served_files:
            raise ApiError(f"this server runs only {self.name}", "model", code="model_not_found")

    async def _chat(self, exchange: Exchange, body: Fields) -> None:
        request = parameters.read_chat(body)
        reply = ChatReply(self.name, request.stream_usage, request.choices)
        await self._answer(exchange, request, reply)

    async def _complete(self, exchange: Exchange, body: Fields) -> None:
        request = parameters.read_completion(body)
        reply = TextReply(self.name, request.stream_usage, request.choices)
        await self._answer(exchange, request, reply)

    async def _respond(self, exchange: Exchange, body: Fields) -> None:
        try:
            request, echoed = responses.read_response(body)
            await self._answer(exchange, request, responses.ResponseReply(self.name, echoed))
        except (ApiError, EdgegramError) as error:
            raise responses.in_its_words(as_api_error(error)) from None

    async def _extract(self, exchange: Exchange, body: Fields) -> None:
        result = await self.answerer.extract(parameters.read_extraction(body))
        await exchange.reply(result.details() | {"model": self.name, "usage": usage(result.usage)})

    async def _answer(
        self, exchange: Exchange, request: parameters.Completion, reply: Reply
    ) -> None:
        if not request.stream:
            await exchange.reply(reply.whole(await self.answerer.complete(request)))
            return
        exchange.failure_event, sending = reply.failure, asyncio.Lock()

        # The stream opens with its first chunk, so an error before that keeps its status code.
        async def send(chunks: Iterable[Json]) -> None:
            async with sending:
                for chunk in (*([] if exchange.is_streaming else reply.opening()), *chunks):
                    await exchange.event(chunk)

        answers = await self.answerer.complete(request, lambda *x: send(reply.piece(*x)))
        await send(reply.closing(answers))
        await exchange.end_stream(reply.ends_with_done)
