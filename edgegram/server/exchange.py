"""One HTTP request and its response."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from edgegram.files import exact_json
from edgegram.server.errors import ApiError

MOST_BODY_BYTES = 1 << 20
_BODY_SECONDS = 30
_STREAM_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-cache"),
    (b"x-accel-buffering", b"no"),
]


class Exchange:
    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.request = Request(scope, receive)
        self._send = send
        self.is_streaming = False
        self.failure_event: Callable[[ApiError], dict[str, Any]] = ApiError.body

    async def body(self) -> bytes:
        try:
            return await asyncio.wait_for(self._read_body(), _BODY_SECONDS)
        except asyncio.TimeoutError:
            raise ApiError("the body did not arrive in time", status=408) from None

    async def until_disconnect(self, work: Awaitable[None]) -> None:
        """Do `work`, and cancel it if the client leaves first. The body must have been read."""
        working = asyncio.ensure_future(work)
        # With the body read, all that can still arrive is the disconnect.
        leaving = asyncio.ensure_future(self.request.receive())
        try:
            await asyncio.wait([working, leaving], return_when=asyncio.FIRST_COMPLETED)
            if working.done():
                working.result()
        finally:
            working.cancel()
            leaving.cancel()

    async def reply(
        self, value: Any, status: int = 200, headers: dict[str, str] | None = None
    ) -> None:
        response = Response(_encode(value), status, headers, "application/json")
        await response(self.request.scope, self.request.receive, self._send)

    async def event(self, value: Any) -> None:
        """Send one server-sent event. The first commits the response to status 200."""
        if not self.is_streaming:
            self.is_streaming = True
            start = {"type": "http.response.start", "status": 200, "headers": _STREAM_HEADERS}
            await self._send(start)
        await self._send_data(_as_event(value), more=True)

    async def end_stream(self, with_done: bool) -> None:
        await self._send_data(b"data: [DONE]\n\n" if with_done else b"", more=False)

    async def fail(self, error: ApiError) -> None:
        if self.is_streaming:
            await self._send_data(_as_event(self.failure_event(error)), more=False)
        else:
            await self.reply(error.body(), error.status, error.headers)

    async def _send_data(self, data: bytes, more: bool) -> None:
        await self._send({"type": "http.response.body", "body": data, "more_body": more})

    async def _read_body(self) -> bytes:
        too_large = ApiError(f"the body is larger than {MOST_BODY_BYTES} bytes", status=413)
        if int(self.request.headers.get("content-length", 0)) > MOST_BODY_BYTES:
            raise too_large
        body = bytearray()
        async for block in self.request.stream():
            body += block
            if len(body) > MOST_BODY_BYTES:
                raise too_large
        return bytes(body)


def _as_event(value: dict[str, Any]) -> bytes:
    name = f"event: {value['type']}\n" if "type" in value else ""
    return b"%sdata: %s\n\n" % (name.encode(), _encode(value))


def _encode(value: Any) -> bytes:
    # ASCII, as clients that split lines at U+2028 or U+0085 would cut an event in two.
    return exact_json.dumps(value, separators=(",", ":")).encode()
