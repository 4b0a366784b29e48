"""Access, caps, slow schemas, disconnects and shutdown."""

import signal
import socket
import subprocess
import sys

import pytest

from edgegram.errors import UsageError
from edgegram.server.access import Access
from edgegram.server.connections import HEADER_SECONDS
from edgegram.server.errors import ApiError
from edgegram.server.exchange import MOST_BODY_BYTES
from tests.server.process import CHAT, ENDLESS, Server, receive, wait_until

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:1"}, 200),
        ({"Host": "[::1]:8080", "Origin": "http://localhost:5173"}, 200),
        ({"Host": "site.example"}, 403),
        ({"Host": "localhost.site.example"}, 403),
        ({"Host": "site.example@localhost"}, 403),
        ({"Host": "["}, 403),
        ({"Origin": "https://site.example"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_host_and_origin_must_be_loopback(headers, status, tiny):
    assert tiny.ask("/v1/models", headers=headers).status == status


@pytest.mark.parametrize(("host", "key"), [("0.0.0.0", None), ("", None), ("::", ""), ("::", " ")])
def test_other_addresses_need_a_key(host, key):
    with pytest.raises(UsageError, match="--api-key"):
        Access(host, key)


def test_elsewhere_the_key_takes_the_place_of_the_host_check():
    access, headers = Access("0.0.0.0", "secret"), {"host": "pi.example"}
    access.check(CHAT, headers | {"authorization": "Bearer secret"})
    with pytest.raises(ApiError, match="API key"):
        access.check(CHAT, headers)


def test_a_port_in_use_is_one_clear_error(tiny, tiny_path):
    command = [sys.executable, "-m", "edgegram", "serve", "-m", tiny_path, "--port", str(tiny.port)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert result.returncode == 2
    assert result.stderr.startswith("error: cannot listen") and result.stderr.count("\n") == 1


def test_a_connection_with_half_of_its_headers_is_closed(tiny):
    with socket.create_connection(("127.0.0.1", tiny.port), 6 * HEADER_SECONDS) as stalled:
        stalled.sendall(b"GET /health HTTP/1.1\r\nHost: loc")
        assert tiny.health["status"] == "ok"
        assert stalled.recv(1) == b""


def test_a_large_body_is_413(tiny):
    announced = tiny.ask(CHAT, b"", {"Content-Length": str(MOST_BODY_BYTES + 1)})
    chunked = tiny.ask(CHAT, iter([b" " * MOST_BODY_BYTES, b" "]))
    assert (announced.status, chunked.status) == (413, 413)


@pytest.mark.parametrize("stream", [False, True])
def test_a_disconnect_frees_the_slot(stream, tiny):
    connection = tiny.start_chat(grammar=ENDLESS, stream=stream)
    wait_until(lambda: tiny.health["running"] == 1)
    connection.close()
    wait_until(lambda: tiny.health["running"] == 0, seconds=3)


def slow_schema(number):
    """Each pattern takes a noticeable time to compile, and there are hundreds."""
    patterns = [f"^[ab]*a[ab]{{10}}{number}-{index}$" for index in range(600)]
    fields = {pattern: {"type": "string", "pattern": pattern} for pattern in patterns}
    return {"type": "object", "properties": fields, "required": patterns}


def test_slow_schemas_stall_nobody_and_die_with_their_clients(tiny):
    slow = [tiny.start_chat(json_schema=slow_schema(number)) for number in (0, 0, 0)]
    wait_until(lambda: tiny.health["compiling"] == 1)
    assert tiny.say(grammar='root ::= "new"') == "new"
    assert tiny.health["compiling"] == 1

    slow += [tiny.start_chat(json_schema=slow_schema(number)) for number in (1, 2, 3)]
    wait_until(lambda: tiny.health["compiling"] == 4)
    assert tiny.say(grammar='root ::= "newer"') == "newer"
    assert receive(slow[0]).status == 429

    for connection in slow:
        connection.close()
    wait_until(lambda: tiny.health["compiling"] == 0, seconds=3)


def test_a_grammar_that_is_slow_only_while_matching_is_stopped(smol):
    """The slow part lies beyond the text that the compile process tries."""
    reply = smol.chat(grammar="root ::= [0-9]{66} rest{400}\nrest ::= rest rest | .")
    assert reply.status == 400 and reply.json["error"]["param"] is None
    assert "too slow" in reply.json["error"]["message"]
    assert smol.say(grammar='root ::= "fine"') == "fine"


def test_key_queue_shared_store_and_drain(tiny, tiny_path):
    grammar = 'root ::= [a-z]{1500} "."'
    assert tiny.chat(grammar=grammar, max_tokens=1).status == 400
    key = {"Authorization": "Bearer secret"}
    body = {"prompt": "x", "grammar": grammar}
    options = ["--api-key", "secret", "--batch", "1", "--queue", "1"]
    with Server(tiny_path, tiny.home, *options) as server:
        assert server.ask("/v1/models").status == 401
        assert server.ask("/v1/models", headers={"Authorization": "Bearer é"}).status == 401

        first = server.send("/v1/completions", {"prompt": "x", "grammar": ENDLESS}, key)
        wait_until(lambda: server.health["running"] == 1)
        stored = {path: path.stat().st_ino for path in (tiny.home / "cache" / "grammars").iterdir()}
        second = server.send("/v1/completions", body, key)
        wait_until(lambda: server.health["waiting"] == 1)
        assert stored == {path: path.stat().st_ino for path in next(iter(stored)).parent.iterdir()}
        full = server.ask("/v1/completions", body, key)
        assert (full.status, full.headers["Retry-After"]) == (429, "1")

        server.process.send_signal(signal.SIGTERM)
        wait_until(lambda: "finishing" in server.log)
        wait_until(lambda: not is_listening(server.port))
        first.close()
        assert len(receive(second).json["choices"][0]["text"]) == 1501
        assert server.process.wait(30) == 0


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
