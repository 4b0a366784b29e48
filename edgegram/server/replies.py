"""Answers in the shapes of OpenAI's completions, whole or as a stream of chunks."""

import time
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NamedTuple, Protocol

from edgegram.records.jsontext import compact
from edgegram.server.errors import ApiError

Json = dict[str, Any]


class Piece(NamedTuple):
    text: str
    logprobs: list[Json] | None = None
    is_thought: bool = False


@dataclass(frozen=True)
class Answer:
    text: str | None
    is_cut: bool
    tokens: tuple[int, int]
    """Of the prompt and of the output."""
    calls: Sequence[Json] = ()
    thought: str = ""
    thought_tokens: int = 0
    logprobs: list[Json] | None = None

    @property
    def finish_reason(self) -> str:
        return "length" if self.is_cut else "tool_calls" if self.calls else "stop"

    def pieces(self) -> list[Piece]:
        pieces = Piece(self.thought, is_thought=True), Piece(self.text or "", self.logprobs)
        return [piece for piece in pieces if piece.text]


class Reply(Protocol):
    """A stream is its opening, the pieces of each choice as they come, and its closing."""

    ends_with_done: bool

    def whole(self, answers: list[Answer]) -> Json: ...

    def opening(self) -> Iterator[Json]: ...

    def piece(self, index: int, piece: Piece, /) -> Iterator[Json]: ...

    def closing(self, answers: list[Answer]) -> Iterator[Json]: ...

    def failure(self, error: ApiError) -> Json: ...


def usage(*tokens: tuple[int, int]) -> Json:
    """Of one or more answers to one prompt."""
    read, written = tokens[0][0], sum(output for _, output in tokens)
    return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}


class TextReply:
    """The reply to /v1/completions."""

    id_prefix = "cmpl"
    kind = chunk_kind = "text_completion"
    ends_with_done = True

    def __init__(self, model: str, stream_usage: bool, choices: int) -> None:
        self._stream_usage, self._offsets = stream_usage, [0] * choices
        self._head = {
            "id": f"{self.id_prefix}-{uuid.uuid4().hex}",
            "created": int(time.time()),
            "model": model,
        }

    def whole(self, answers: list[Answer]) -> Json:
        choices = [
            self._choice(index, self._content(answer), answer.finish_reason, answer.logprobs)
            for index, answer in enumerate(answers)
        ]
        counted = usage(*(answer.tokens for answer in answers))
        return self._head | {"object": self.kind, "choices": choices, "usage": counted}

    def opening(self) -> Iterator[Json]:
        yield from ()

    def piece(self, index: int, piece: Piece) -> Iterator[Json]:
        yield self._chunk(index, {"text": piece.text}, logprobs=piece.logprobs)

    def closing(self, answers: list[Answer]) -> Iterator[Json]:
        for index, answer in enumerate(answers):
            yield from self._last_chunks(index, answer)
        if self._stream_usage:
            counted = usage(*(answer.tokens for answer in answers))
            yield self._chunk(0, {}) | {"choices": [], "usage": counted}

    def failure(self, error: ApiError) -> Json:
        return error.body()

    def _content(self, answer: Answer) -> Json:
        return {"text": answer.text}

    def _last_chunks(self, index: int, answer: Answer) -> Iterator[Json]:
        yield self._chunk(index, {"text": ""}, answer.finish_reason)

    def _logprobs(self, index: int, entries: list[Json]) -> Json:
        lengths = (len(entry["token"]) for entry in entries)
        *offsets, self._offsets[index] = accumulate(lengths, initial=self._offsets[index])
        return {
            "tokens": [entry["token"] for entry in entries],
            "token_logprobs": [entry["logprob"] for entry in entries],
            "top_logprobs": [
                {each["token"]: each["logprob"] for each in (entry, *entry["top_logprobs"][::-1])}
                for entry in entries
            ],
            "text_offset": offsets,
        }

    def _chunk(
        self,
        index: int,
        content: Json,
        reason: str | None = None,
        logprobs: list[Json] | None = None,
    ) -> Json:
        chunk = {
            "object": self.chunk_kind,
            "choices": [self._choice(index, content, reason, logprobs)],
        }
        return self._head | chunk | ({"usage": None} if self._stream_usage else {})

    def _choice(
        self, index: int, content: Json, reason: str | None, entries: list[Json] | None
    ) -> Json:
        logprobs = None if entries is None else self._logprobs(index, entries)
        return {"index": index, **content, "logprobs": logprobs, "finish_reason": reason}


class ChatReply(TextReply):
    """The reply to /v1/chat/completions."""

    id_prefix = "chatcmpl"
    kind, chunk_kind = "chat.completion", "chat.completion.chunk"

    def opening(self) -> Iterator[Json]:
        for index in range(len(self._offsets)):
            yield self._chunk(index, {"delta": {"role": "assistant"}})

    def piece(self, index: int, piece: Piece) -> Iterator[Json]:
        name = "reasoning_content" if piece.is_thought else "content"
        yield self._chunk(index, {"delta": {name: piece.text}}, logprobs=piece.logprobs)

    def _content(self, answer: Answer) -> Json:
        message: Json = {"role": "assistant", "content": answer.text, "refusal": None}
        if answer.thought:
            message["reasoning_content"] = answer.thought
        if answer.calls:
            message["tool_calls"] = [_tool_call(call) for call in answer.calls]
        return {"message": message}

    def _last_chunks(self, index: int, answer: Answer) -> Iterator[Json]:
        for number, call in enumerate(answer.calls):
            yield self._chunk(
                index, {"delta": {"tool_calls": [{"index": number} | _tool_call(call)]}}
            )
        if answer.text == "":
            yield from self.piece(index, Piece(""))
        yield self._chunk(index, {"delta": {}}, answer.finish_reason)

    def _logprobs(self, index: int, entries: list[Json]) -> Json:
        return {"content": entries, "refusal": None}


def call_parts(call: Json) -> Json:
    return {"name": call["name"], "arguments": compact(call["arguments"])}


def call_id() -> str:
    return f"call_{uuid.uuid4().hex[:24]}"


def _tool_call(call: Json) -> Json:
    return {"id": call_id(), "type": "function", "function": call_parts(call)}
