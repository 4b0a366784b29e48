"""The load benchmark's requests, and the verdict on each reply.

Every text starts with a ticket number that the model is asked to copy. A reply that holds another
request's ticket was crossed.
"""

import http.client
import json
import random
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import count, cycle
from typing import Any, Literal

import jsonschema

from bench.common import data_folder, load_task, read_lines

Verdict = Literal["good", "miscopied", "crossed", "invalid", "refused", "not refused", "left"]

_EXAMPLES = 4
_MAX_TOKENS = 200
_INSTRUCTION = "Extract the fields from the text as JSON. Use null when a field is absent."
_BAD_SCHEMAS = (
    lambda number: {"$ref": f"#/$defs/missing{number}"},
    lambda number: {"type": f"no-such-type-{number}"},
    lambda number: {"type": "string", "pattern": f"^(unclosed{number}$"},
)


@dataclass(frozen=True)
class Request:
    kind: Literal["ordinary", "bad", "leaving"]
    ticket: int
    schema: dict[str, Any]
    messages: list[dict[str, str]]
    stream: bool

    @property
    def body(self) -> bytes:
        wrapped = {"name": "record", "schema": self.schema}
        body = {
            "messages": self.messages,
            "response_format": {"type": "json_schema", "json_schema": wrapped},
            "temperature": 0,
            "max_tokens": _MAX_TOKENS,
            "stream": self.stream,
        }
        return json.dumps(body).encode()


@dataclass(frozen=True)
class _Job:
    schema: dict[str, Any]
    opening: list[dict[str, str]]
    texts: Iterator[str]


class Traffic:
    """A seeded stream over three schemas. One request in 20 is bad, and one in 20 is abandoned."""

    def __init__(self) -> None:
        self._random = random.Random(0)
        numbers = self._random.sample(range(100_000, 1_000_000), 20_000)
        self._numbers, self.tickets = cycle(numbers), set[int]()
        self._index = count()
        tasks = [load_task(name, examples=_EXAMPLES) for name in ("weather", "restaurant")]
        self._jobs = [self._job(task.schema, task.examples, task.texts) for task in tasks]
        self._jobs.append(self._routing_job())

    def take(self, amount: int) -> list[Request]:
        return [self._request(next(self._index)) for _ in range(amount)]

    def _request(self, index: int) -> Request:
        job, ticket = self._random.choice(self._jobs), next(self._numbers)
        self.tickets.add(ticket)
        messages = [*job.opening, _user(ticket, next(job.texts))]
        stream = self._random.random() < 0.5
        if index % 20 == 7:
            return Request(
                "bad", ticket, self._random.choice(_BAD_SCHEMAS)(index), messages, stream
            )
        kind: Any = "leaving" if index % 20 == 17 else "ordinary"
        return Request(kind, ticket, job.schema, messages, stream)

    def _job(self, schema: dict[str, Any], examples: list[Any], texts: list[str]) -> _Job:
        properties = {"ticket": {"type": "integer"}} | schema["properties"]
        opening = [{"role": "system", "content": _INSTRUCTION}]
        for example in examples:
            ticket = next(self._numbers)
            answer = json.dumps({"ticket": ticket} | example["output"], separators=(",", ":"))
            opening += [_user(ticket, example["input"]), {"role": "assistant", "content": answer}]
        schema = schema | {"properties": properties, "required": list(properties)}
        return _Job(schema, opening, cycle(texts))

    def _routing_job(self) -> _Job:
        folder = data_folder() / "extraction" / "tools"
        examples, rows = (read_lines(folder / name) for name in ("examples.jsonl", "dev.jsonl"))
        names = sorted({row["output"]["name"] for row in rows})
        properties = {"intent": {"type": "string", "enum": names}}
        return self._job(
            {"type": "object", "properties": properties, "additionalProperties": False},
            [row | {"output": {"intent": row["output"]["name"]}} for row in examples[:_EXAMPLES]],
            [row["input"] for row in rows],
        )


def _user(ticket: int, text: str) -> dict[str, str]:
    return {"role": "user", "content": f"Ticket {ticket}: {text}"}


def send(port: int, request: Request, tickets: set[int]) -> Verdict:
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=600)) as connection:
        headers = {"Content-Type": "application/json"}
        connection.request("POST", "/v1/chat/completions", request.body, headers)
        if request.kind == "leaving":
            # Long enough that some are already being decoded, and others still queued.
            time.sleep(request.ticket % 60 / 10)
            return "left"
        response = connection.getresponse()
        data = response.read()
    if request.kind == "bad":
        return "not refused" if response.status == 200 else "refused"
    try:
        value = json.loads(_content(data, request.stream))
        jsonschema.Draft202012Validator(request.schema).validate(value)
    except (ValueError, LookupError, jsonschema.ValidationError):
        return "invalid"
    if value["ticket"] == request.ticket:
        return "good"
    return "crossed" if value["ticket"] in tickets else "miscopied"


def _content(data: bytes, stream: bool) -> str:
    if not stream:
        return str(json.loads(data)["choices"][0]["message"]["content"])
    chunks = [json.loads(line[6:]) for line in data.split(b"\n") if line.startswith(b"data: {")]
    return "".join(c["delta"].get("content") or "" for chunk in chunks for c in chunk["choices"])
