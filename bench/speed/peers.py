"""The peers on a task. Each is timed after its prefix is warm."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from bench.common import Task
from bench.speed.peer_script import CONTEXT, MOST_TOKENS, complete, load
from edgegram.system.hardware import usable_threads

SERVER_SLOTS = 8
_PATIENCE = 600


def llama_cpp_python(model: Path, task: Task) -> tuple[float, float]:
    """Records a second with the schema's grammar, and with none."""
    llama = load(str(model), usable_threads())
    llama.create_chat_completion(task.peer_messages(""), max_tokens=1)
    rates = []
    for schema in (task.schema, None):
        started = time.perf_counter()
        for text in task.texts:
            complete(llama, task.peer_messages(text), schema)
        rates.append(len(task.texts) / (time.perf_counter() - started))
    llama.close()
    return rates[0], rates[1]


def find_llama_server() -> str | None:
    return shutil.which(os.environ.get("LLAMA_SERVER", "llama-server"))


def llama_server(program: str, model: Path, task: Task) -> float:
    """Records a second with every slot busy, each slot holding the prefix from the start."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        command = [
            *(program, "--model", model, "--host", "127.0.0.1", "--port", port),
            *("--threads", usable_threads(), "--parallel", SERVER_SLOTS),
            *("--ctx-size", SERVER_SLOTS * CONTEXT, "--slot-save-path", folder),
        ]
        quiet = subprocess.DEVNULL
        with subprocess.Popen(list(map(str, command)), stdout=quiet, stderr=quiet) as process:
            try:
                return _drive(_Client(port, process), task)
            finally:
                process.kill()


class _Client:
    def __init__(self, port: int, process: "subprocess.Popen[bytes]") -> None:
        self._address = f"http://127.0.0.1:{port}"
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        while process.poll() is None:
            with suppress(OSError):
                self._opener.open(f"{self._address}/health").close()
                return
            time.sleep(0.1)
        raise RuntimeError(f"llama-server ended with status {process.returncode}")

    def post(self, route: str, **body: Any) -> Any:
        headers = {"Content-Type": "application/json"}
        request = urllib.request.Request(self._address + route, json.dumps(body).encode(), headers)
        with self._opener.open(request, timeout=_PATIENCE) as reply:
            return json.load(reply)


def _drive(client: _Client, task: Task) -> float:
    route = "/v1/chat/completions"
    client.post(route, messages=task.peer_messages(""), max_tokens=1, id_slot=0)
    client.post("/slots/0?action=save", filename="prefix")
    for slot in range(1, SERVER_SLOTS):
        client.post(f"/slots/{slot}?action=restore", filename="prefix")

    def ask(text: str) -> None:
        reply = client.post(
            route,
            messages=task.peer_messages(text),
            response_format={"type": "json_object", "schema": task.schema},
            temperature=0,
            max_tokens=MOST_TOKENS,
        )
        if not reply["timings"]["cache_n"]:
            raise RuntimeError("llama-server did not reuse its prefix, so the race would be unfair")

    started = time.perf_counter()
    with ThreadPoolExecutor(SERVER_SLOTS) as pool:
        list(pool.map(ask, task.texts))
    return len(task.texts) / (time.perf_counter() - started)
