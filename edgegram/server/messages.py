"""A chat's history, checked and reduced to text, tool calls and tool results."""

from typing import Any

from edgegram.server.fields import Fields

Message = dict[str, Any]

# Clients send an assistant's message back with whatever their own classes added to it.
_ECHOED = ("refusal", "annotations", "parsed", "reasoning_content", "provider_specific_fields")


def read_messages(body: Fields) -> list[Message]:
    messages = [_message(fields) for fields in body.each("messages")]
    if not messages:
        body.refuse("messages", "must hold at least one message")
    return messages


def with_instruction(messages: list[Message], instruction: str) -> list[Message]:
    """The messages with `instruction` at the end of the system turn."""
    if not instruction:
        return messages
    first, *rest = messages
    if first["role"] != "system":
        return [{"role": "system", "content": instruction}, *messages]
    return [first | {"content": f"{first['content']}\n\n{instruction}"}, *rest]


def _message(fields: Fields) -> Message:
    role = fields.one_of("role", "system", "developer", "user", "assistant", "tool")
    message: Message = {"role": "system" if role == "developer" else role}
    if role == "assistant":
        if calls := [_tool_call(call) for call in fields.each("tool_calls")]:
            message["tool_calls"] = calls
        fields.drop(*_ECHOED)
    elif role == "tool":
        message["tool_call_id"] = fields.need("tool_call_id", str)
    is_empty = role == "assistant" and fields.peek("content") is None
    message["content"] = "" if is_empty else _content(fields)
    if name := fields.take("name", str):
        message["name"] = name
    fields.finish()
    return message


def _content(fields: Fields) -> str:
    if not isinstance(fields.peek("content"), list):
        return str(fields.need("content", str, list))
    texts = []
    for part in fields.each("content"):
        part.one_of("type", "text")
        texts.append(part.need("text", str))
    return "\n".join(texts)


def _tool_call(fields: Fields) -> dict[str, Any]:
    function = fields.inner("function")
    return {
        "id": fields.need("id", str),
        "type": "function",
        "function": {
            "name": function.need("name", str),
            "arguments": function.take("arguments", str, default="{}"),
        },
    }
