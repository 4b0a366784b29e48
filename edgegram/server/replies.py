"""Answers in OpenAI's shapes, whole or as a stream of chunks."""

import time
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from edgegram.records.jsontext import compact

Json = dict[str, Any]


@dataclass(frozen=True)
class Answer:
    text: str | None
    is_cut: bool
    tokens: tuple[int, int]
    """Of the prompt and of the output."""
    calls: Sequence[Json] = ()

    @property
    def finish_reason(self) -> str:
        return "length" if self.is_cut else "tool_calls" if self.calls else "stop"


def usage(tokens: tuple[int, int]) -> Json:
    return {"prompt_tokens": tokens[0], "completion_tokens": tokens[1], "total_tokens": sum(tokens)}


class TextReply:
    """The reply to /v1/completions."""

    id_prefix = "cmpl"
    kind = chunk_kind = "text_completion"

    def __init__(self, model: str, stream_usage: bool) -> None:
        self._stream_usage = stream_usage
        self._head = {
            "id": f"{self.id_prefix}-{uuid.uuid4().hex}",
            "created": int(time.time()),
            "model": model,
        }

    def whole(self, answer: Answer) -> Json:
        choices = [_choice(self._content(answer), answer.finish_reason)]
        return self._head | {"object": self.kind, "choices": choices, "usage": usage(answer.tokens)}

    def opening(self) -> Iterator[Json]:
        yield from ()

    def piece(self, text: str) -> Json:
        return self._chunk({"text": text})

    def closing(self, answer: Answer) -> Iterator[Json]:
        yield from self._last_chunks(answer)
        if self._stream_usage:
            yield self._chunk({}) | {"choices": [], "usage": usage(answer.tokens)}

    def _content(self, answer: Answer) -> Json:
        return {"text": answer.text}

    def _last_chunks(self, answer: Answer) -> Iterator[Json]:
        yield self._chunk({"text": ""}, answer.finish_reason)

    def _chunk(self, content: Json, finish_reason: str | None = None) -> Json:
        chunk = {"object": self.chunk_kind, "choices": [_choice(content, finish_reason)]}
        return self._head | chunk | ({"usage": None} if self._stream_usage else {})


class ChatReply(TextReply):
    """The reply to /v1/chat/completions."""

    id_prefix = "chatcmpl"
    kind, chunk_kind = "chat.completion", "chat.completion.chunk"

    def opening(self) -> Iterator[Json]:
        yield self._chunk({"delta": {"role": "assistant"}})

    def piece(self, text: str) -> Json:
        return self._chunk({"delta": {"content": text}})

    def _content(self, answer: Answer) -> Json:
        message: Json = {"role": "assistant", "content": answer.text, "refusal": None}
        if answer.calls:
            message["tool_calls"] = [_tool_call(call) for call in answer.calls]
        return {"message": message}

    def _last_chunks(self, answer: Answer) -> Iterator[Json]:
        for index, call in enumerate(answer.calls):
            yield self._chunk({"delta": {"tool_calls": [{"index": index} | _tool_call(call)]}})
        if answer.text == "":
            yield self.piece("")
        yield self._chunk({"delta": {}}, answer.finish_reason)


def _choice(content: Json, finish_reason: str | None) -> Json:
    return {"index": 0, **content, "logprobs": None, "finish_reason": finish_reason}


def _tool_call(call: Json) -> Json:
    function = {"name": call["name"], "arguments": compact(call["arguments"])}
    return {"id": f"call_{uuid.uuid4().hex[:24]}", "type": "function", "function": function}
