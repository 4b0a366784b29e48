"""A real `edgegram serve` on a free loopback port."""

import http.client
import json
import os
import re
import subprocess
import sys
import time
from contextlib import closing
from typing import Any, NamedTuple

import openai

CHAT = "/v1/chat/completions"
HELLO = [{"role": "user", "content": "Hello"}]
# Never complete before the context is full, so it keeps a slot busy.
ENDLESS = "root ::= [a-z]{15000,}"


class Reply(NamedTuple):
    status: int
    json: Any
    headers: Any


class Server:
    def __init__(self, model, home, *options):
        self.home, self._log = home, home / f"serve-{time.monotonic_ns()}.log"
        named = ["-m", model] if model else []
        command = [sys.executable, "-m", "edgegram", "serve", *named, "--port", "0", *options]
        environment = os.environ | {"EDGEGRAM_HOME": str(home), "HF_HUB_OFFLINE": "1"}
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [*command, "--threads", "1"], stderr=log, cwd=home, env=environment
            )

    def __enter__(self):
        try:
            wait_until(lambda: "serving" in self.log or self.process.poll() is not None, 400)
            self.port = int(re.search(r"serving .*:(\d+)/v1|$", self.log)[1] or 0)
            assert self.port, self.log
        except BaseException:
            self.__exit__()
            raise
        self.url = f"http://127.0.0.1:{self.port}/v1"
        self.client = openai.OpenAI(base_url=self.url, api_key="unused", max_retries=0)
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        assert "Traceback" not in self.log and "error:" not in self.log, self.log

    @property
    def log(self):
        return self._log.read_text()

    @property
    def health(self):
        return self.ask("/health").json

    def send(self, path, body=None, headers=None):
        """Send a request, and leave its connection to the caller."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        data = json.dumps(body).encode() if isinstance(body, dict) else body
        connection.request("GET" if body is None else "POST", path, data, headers or {})
        return connection

    def ask(self, path, body=None, headers=None):
        return receive(self.send(path, body, headers))

    def chat(self, **body):
        return self.ask(CHAT, {"messages": HELLO} | body)

    def say(self, **body):
        reply = self.chat(**body)
        assert reply.status == 200, reply.json
        return reply.json["choices"][0]["message"]["content"]

    def start_chat(self, **body):
        return self.send(CHAT, {"messages": HELLO} | body)


def receive(connection):
    with closing(connection):
        response = connection.getresponse()
        return Reply(response.status, json.load(response), response.headers)


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.03)
