"""The server's life: bind, load, serve, drain."""

import asyncio
import logging
import os
import signal
import socket
from types import FrameType

import uvicorn

from edgegram import models
from edgegram.errors import UsageError
from edgegram.runtime.options import Settings
from edgegram.server.access import Access
from edgegram.server.app import App
from edgegram.server.connections import Connection
from edgegram.tasks.generate import open_engine

log = logging.getLogger("edgegram")

# Longer than the 5 s after which httpx drops an idle connection, so that the two never race.
_KEEP_ALIVE_SECONDS = 75


def serve(model: str | None, settings: Settings, access: Access, port: int, queue: int) -> None:
    """Return after SIGTERM or Ctrl-C, once every request in progress has its answer."""
    with _bind(access.host, port) as listener:
        # Clients of a server that names no model were written for whichever default it had.
        aliases = () if models.named(model) else (models.DEFAULT_MODEL, models.FORMER_DEFAULT)
        engine = open_engine(model, settings)
        try:
            asyncio.run(_serve(App(engine, access, queue, aliases), listener))
        finally:
            engine.close()


def _bind(host: str, port: int) -> socket.socket:
    """Bound before the model loads, so that a port in use fails at once."""
    try:
        family, *_, address = socket.getaddrinfo(host or None, port, 0, socket.SOCK_STREAM)[0]
        return socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        code = getattr(error, "errno", None) or 0
        reason = os.strerror(code) if code > 0 else "no such address"
        raise UsageError(f"cannot listen on {host} port {port}: {reason}") from None


async def _serve(app: App, listener: socket.socket) -> None:
    await app.answerer.warm_up()
    config = uvicorn.Config(
        app,
        interface="asgi3",
        http=Connection,
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=log.isEnabledFor(logging.DEBUG),
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
    )
    uvicorn_log = logging.getLogger("uvicorn")
    uvicorn_log.handlers = log.handlers
    uvicorn_log.setLevel(logging.INFO if config.access_log else logging.ERROR)
    await _Server(config, app.name).serve([listener])


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, name: str) -> None:
        super().__init__(config)
        self._name = name

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        for listener in sockets or ():
            host, port = listener.getsockname()[:2]
            host = f"[{host}]" if ":" in host else host
            log.info("serving %s at http://%s:%d/v1", self._name, host, port)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        if self.server_state.tasks:
            log.info("finishing the requests in progress; signal again to stop now")
        await super().shutdown(sockets)

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Drain on the first signal, and exit with status 0. Die on the second."""
        if self.should_exit:
            signal.signal(sig, signal.SIG_DFL)
            signal.raise_signal(sig)
        self.should_exit = True
