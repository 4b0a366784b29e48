"""`edgegram serve`: an OpenAI-compatible API on a warm model."""

from importlib.util import find_spec
from typing import Annotated

from edgegram.cli.command import command, new_app
from edgegram.cli.options import RuntimeOptions, option
from edgegram.errors import UsageError

app = new_app()

Host = Annotated[
    str,
    option(
        "Server",
        "--host",
        env=True,
        metavar="HOST",
        help="The address to listen on. Any but loopback needs --api-key.",
    ),
]
Port = Annotated[
    int,
    option("Server", "--port", env=True, min=0, max=65535, metavar="N", help="0 picks a free one."),
]
ApiKey = Annotated[
    str | None,
    option("Server", "--api-key", env=True, metavar="KEY", help="Require this bearer token."),
]
Queue = Annotated[
    int,
    option(
        "Server",
        "--queue",
        env=True,
        min=0,
        metavar="N",
        help="Requests that may wait beyond --batch. Further ones get status 429.",
    ),
]


@command(
    app,
    examples=[
        "edgegram serve -m granite-4.0-350m --port 8080",
        "EDGEGRAM_API_KEY=secret edgegram serve --host 0.0.0.0",
    ],
)
def serve(
    runtime: RuntimeOptions,
    host: Host = "127.0.0.1",
    port: Port = 8080,
    api_key: ApiKey = None,
    queue: Queue = 64,
) -> None:
    """Serve an OpenAI-compatible API, in which each request may bring a schema or grammar."""
    from edgegram.server.access import Access

    access, settings = Access(host, api_key), runtime.settings()
    if not (find_spec("starlette") and find_spec("uvicorn")):
        raise UsageError(
            "`edgegram serve` needs the server extra",
            "pip install starlette uvicorn, or in a clone: pip install '.[server]'",
        )
    from edgegram.server import serving

    serving.serve(runtime.model, settings, access, port, queue)
