"""OpenAI's Responses API, without its stored state: a request is read as the chat that it means."""

import time
import uuid
from collections.abc import Iterator
from itertools import count
from typing import Any

from edgegram.server.errors import ApiError
from edgegram.server.fields import Fields
from edgegram.server.parameters import Completion, read_chat
from edgegram.server.replies import Answer, Json, Piece, call_id, call_parts

_STATEFUL = ("previous_response_id", "conversation", "prompt")
_WITH_LOGPROBS = "message.output_text.logprobs"
# A chat's names for parameters, with this API's.
_NAMES = {
    "messages": "input",
    "response_format": "text.format",
    "max_tokens": "max_output_tokens",
    "reasoning_effort": "reasoning.effort",
    "verbosity": "text.verbosity",
}
_ECHOED: Json = {"instructions": None, "metadata": {}, "max_output_tokens": None, "tools": []}
_ECHOED |= {"tool_choice": "auto", "parallel_tool_calls": False, "temperature": 0, "top_p": 1}


def read_response(body: Fields) -> tuple[Completion, Json]:
    """The request, and the parameters that its reply repeats."""
    echoed = {name: body.peek(name) or usual for name, usual in _ECHOED.items()}
    for name in (name for name in _STATEFUL if body.peek(name) is not None):
        body.refuse(name, "needs stored state, and this server keeps none: send the whole input")
    for name in (name for name in _NAMES if name != "max_tokens" and body.peek(name) is not None):
        body.refuse(name, f"is called {_NAMES[name]} here")
    chat: Json = {
        "messages": _messages(body),
        "tools": [_tool(each) for each in body.each("tools")],
    }
    chat["max_tokens"] = body.take("max_output_tokens", int)
    chat["logprobs"] = _WITH_LOGPROBS in body.take("include", list, default=[])
    if body.peek("text") is not None:
        text = body.inner("text")
        shape = text.take("format", dict) or {"type": "text"}
        rest = {key: value for key, value in shape.items() if key != "type"}
        is_schema = shape.get("type") == "json_schema"
        chat["response_format"] = (
            {"type": "json_schema", "json_schema": rest} if is_schema else shape
        )
        chat["verbosity"] = text.take("verbosity", str)
        text.finish()
    if body.peek("reasoning") is not None:
        reasoning = body.inner("reasoning")
        chat["reasoning_effort"] = reasoning.take("effort", str)
        reasoning.drop("summary", "generate_summary", "context")
        reasoning.finish()
    if isinstance(body.peek("tool_choice"), dict):
        choice = body.inner("tool_choice")
        kind, name = choice.one_of("type", "function"), choice.need("name", str)
        chat["tool_choice"] = {"type": kind, "function": {"name": name}}
        choice.finish()
    if body.take("n", int, default=1) != 1:
        body.refuse("n", "is not supported")
    return read_chat(body.with_more(chat)), echoed


def in_its_words(error: ApiError) -> ApiError:
    """The error, with its parameter named as in this API."""
    for name, own in _NAMES.items():
        if (error.param or "").startswith(name) and "is called" not in error.message:
            rest = (error.param or "")[len(name) :].removeprefix(".json_schema")
            return ApiError(error.message, own + rest, status=error.status, code=error.code)
    return error


def _messages(body: Fields) -> list[Json]:
    messages: list[Json] = []
    if instructions := body.take("instructions", str):
        messages.append({"role": "system", "content": instructions})
    if not isinstance(body.peek("input"), list):
        return [*messages, {"role": "user", "content": body.need("input", str, list)}]
    for item in body.each("input"):
        kinds = "message", "function_call", "function_call_output", "reasoning"
        kind = item.one_of("type", *kinds) if item.peek("type") else "message"
        if kind == "reasoning":  # Templates leave earlier thoughts out.
            continue
        if kind == "message":
            role = item.one_of("role", "system", "developer", "user", "assistant")
            messages.append({"role": role, "content": _text(item, "content")})
        elif kind == "function_call_output":
            result = {"tool_call_id": item.need("call_id", str), "content": _text(item, "output")}
            messages.append({"role": "tool", **result})
            item.drop("name")
        else:
            if not (messages and messages[-1]["role"] == "assistant"):
                messages.append({"role": "assistant"})
            function = {"name": item.need("name", str), "arguments": item.need("arguments", str)}
            call = {"id": item.need("call_id", str), "function": function}
            messages[-1].setdefault("tool_calls", []).append(call)
        item.drop("id", "status", "phase", "parsed_arguments")
        item.finish()
    return messages


def _text(item: Fields, name: str) -> str:
    if not isinstance(item.peek(name), list):
        return str(item.need(name, str, list))
    texts = []
    for part in item.each(name):
        part.one_of("type", "input_text", "output_text", "text")
        texts.append(part.need("text", str))
    return "\n".join(texts)


def _tool(fields: Fields) -> Json:
    fields.one_of("type", "function")
    function = {"name": fields.need("name", str), "description": fields.take("description", str)}
    function["parameters"] = fields.take("parameters", dict)
    fields.drop("strict")
    fields.finish({"defer_loading": False})
    return {"type": "function", "function": function}


class ResponseReply:
    """A response, whole or as events. Its items are any thought, any text, and the calls."""

    ends_with_done = False

    def __init__(self, model: str, echoed: Json) -> None:
        self._id, self._numbers = uuid.uuid4().hex, count()
        self._head = {"id": f"resp_{self._id}", "object": "response", "model": model, **echoed}
        self._head |= {"created_at": int(time.time()), "error": None, "store": False}
        self._items: list[Json] = []
        self._has_text = False

    def whole(self, answers: list[Answer]) -> Json:
        (answer,) = answers
        for piece in answer.pieces():
            list(self.piece(0, piece))
        return list(self.closing(answers))[-1]["response"]

    def opening(self) -> Iterator[Json]:
        response: Json = self._head | {"status": "in_progress", "output": [], "usage": None}
        yield self._event("created", response=response)
        yield self._event("in_progress", response=response)

    def piece(self, _index: int, piece: Piece) -> Iterator[Json]:
        if piece.is_thought:
            content = [{"type": "reasoning_text", "text": piece.text}]
            item = {"type": "reasoning", "id": f"rs_{self._id}", "summary": [], "content": content}
            yield self._added(item)
            yield self._event("output_item.done", output_index=len(self._items) - 1, item=item)
            return
        if not self._has_text:
            self._has_text = True
            item = {"type": "message", "id": f"msg_{self._id}", "role": "assistant", "content": []}
            yield self._added(item | {"status": "in_progress"})
            yield self._event("content_part.added", **self._place, part=_part("", []))
        logprobs = piece.logprobs or []
        yield self._event("output_text.delta", **self._place, delta=piece.text, logprobs=logprobs)

    def closing(self, answers: list[Answer]) -> Iterator[Json]:
        (answer,) = answers
        status = "incomplete" if answer.is_cut else "completed"
        if not (self._has_text or answer.calls):
            yield from self.piece(0, Piece(""))
        if self._has_text:
            part = _part(answer.text or "", answer.logprobs or [])
            text = {"text": part["text"], "logprobs": part["logprobs"]}
            yield self._event("output_text.done", **self._place, **text)
            yield self._event("content_part.done", **self._place, part=part)
            yield self._done({"content": [part], "status": status})
        for call in map(call_parts, answer.calls):
            ids = {"id": f"fc_{uuid.uuid4().hex}", "call_id": call_id(), "status": "in_progress"}
            yield self._added({"type": "function_call", **ids, **call, "arguments": ""})
            place = {"item_id": ids["id"], "output_index": len(self._items) - 1}
            yield self._event("function_call_arguments.delta", **place, delta=call["arguments"])
            yield self._event("function_call_arguments.done", **place, **call)
            yield self._done(call | {"status": "completed"})
        read, written = answer.tokens
        usage = {"input_tokens": read, "output_tokens": written, "total_tokens": read + written}
        details = {
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": answer.thought_tokens},
        }
        cause = {"reason": "max_output_tokens"} if answer.is_cut else None
        ended = {"status": status, "incomplete_details": cause, "usage": usage | details}
        yield self._event(status, response=self._head | ended | {"output": self._items})

    def failure(self, error: ApiError) -> Json:
        fields = {key: value for key, value in error.body()["error"].items() if key != "type"}
        return self._event("", **fields) | {"type": "error"}

    @property
    def _place(self) -> Json:
        index = len(self._items) - 1
        return {"item_id": self._items[index]["id"], "output_index": index, "content_index": 0}

    def _added(self, item: Json) -> Json:
        self._items.append(item)
        return self._event("output_item.added", output_index=len(self._items) - 1, item=item)

    def _done(self, rest: Json) -> Json:
        item = self._items[-1] = self._items[-1] | rest
        return self._event("output_item.done", output_index=len(self._items) - 1, item=item)

    def _event(self, name: str, /, **fields: Any) -> Json:
        return {"type": f"response.{name}", "sequence_number": next(self._numbers), **fields}


def _part(text: str, logprobs: list[Json]) -> Json:
    return {"type": "output_text", "text": text, "annotations": [], "logprobs": logprobs}
