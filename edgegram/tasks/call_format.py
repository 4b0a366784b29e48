"""How a model is told of tools, and how it spells a call: its template's way, or a plain one."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

from edgegram.files import exact_json
from edgegram.grammar.schema.outline import Outline
from edgegram.grounding.style import Style
from edgegram.grounding.values import spell
from edgegram.tasks.prompts import Message, field_lines
from edgegram.tasks.tools import Tool

NO_TOOL = "(none)"

_MARKER = re.compile(r"<[^<>]+>|\[[A-Z_]+\]")


@dataclass(frozen=True)
class CallFormat:
    """Calls read: opening, name, middle, arguments, and then separator and a name, or closing."""

    opening: str
    middle: str
    separator: str | None
    """None if the template takes only one call."""
    closing: str
    is_native: bool
    style: Style | None = None
    """That of the arguments, if they are not JSON."""
    wrapper: tuple[str, str] | None = None
    """The markup around calls, if the template does not write them itself."""

    @property
    def marker(self) -> str:
        """The markup by which a native call is told from words."""
        found = _MARKER.search(self.opening) if self.is_native else None
        return found[0] if found else ""

    def arguments(self, given: Any) -> str:
        is_styled = self.style and isinstance(given, Mapping)
        return self.style.arguments(given).decode() if self.style and is_styled else spell(given)

    def turns(self, calls: list[dict[str, Any]], content: str = "") -> list[Message]:
        """The assistant's turn that makes these calls."""
        if self.is_native and not (self.wrapper and calls):
            listed = [_for_template(call, index) for index, call in enumerate(calls)]
            made = {"tool_calls": listed} if calls else {}
            return [{"role": "assistant", "content": content, **made}]
        spelt = [
            spell(call["name"])[1:-1] + self.middle + self.arguments(call["arguments"])
            for call in calls or [{"name": NO_TOOL, "arguments": {}}]
        ]
        text = self.opening + (self.separator or "").join(spelt) + self.closing
        if self.wrapper:
            from edgegram.runtime.chat import Marked

            before, after = self.wrapper
            inner = text.removeprefix(before).removesuffix(after)
            return [{"role": "assistant", "content": Marked(before, inner, after)}]
        return [{"role": "assistant", "content": text}]


def plain_format(parallel: bool) -> CallFormat:
    first, last = ("[", "]") if parallel else ("", "")
    # After "name", a small model writes the name of something in the request.
    return CallFormat(first + '{"tool": "', '", "arguments": ', '}, {"tool": "', "}" + last, False)


def plain_instruction(tools: list[Tool], may_decline: bool, parallel: bool) -> str:
    lines = []
    for tool in tools:
        if arguments := list(field_lines(Outline.of(tool.parameters))):
            lines += [f"Arguments of {tool.name}:", *arguments, ""]
    # The names come last, where a small model still has them in view.
    lines += ["Tools:", *(f"- {t.name}: {' '.join(t.description.split())}" for t in tools)]
    if may_decline:
        lines += [f"- {NO_TOOL}: Any other request, question or remark."]
    lines += [
        "",
        "Call the tools that fit the request, as a JSON array."
        if parallel
        else "Call the tool that fits the request, as JSON.",
        "Copy values exactly. Leave out arguments that the request does not mention.",
    ]
    return "\n".join(lines)


def calls_of(message: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The calls in an OpenAI message, with their arguments parsed where they are JSON."""
    calls = []
    for call in message.get("tool_calls") or ():
        function = call.get("function", call)
        arguments = function.get("arguments") or {}
        try:
            arguments = exact_json.loads(arguments) if isinstance(arguments, str) else arguments
        except (ValueError, RecursionError):
            arguments = {"input": arguments}
        calls.append(
            {"name": function.get("name", ""), "arguments": arguments, "id": call.get("id")}
        )
    return calls


def text_of(message: Mapping[str, Any]) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(p.get("text", "") for p in content)


def history(
    messages: Sequence[Mapping[str, Any]], spelling: CallFormat, for_reply: bool = False
) -> list[Message]:
    """OpenAI messages as the model can read them.

    For a reply in words, the plain format leaves the calls out, or the model would only make more.
    """
    turns: list[Message] = []
    made: dict[Any, dict[str, Any]] = {}
    numbers = count()
    for message in messages:
        role, text = message.get("role"), text_of(message)
        answered = made.get(message.get("tool_call_id"))
        if calls := calls_of(message):
            for call in calls:
                made[call["id"]], call["id"] = call, _id_of(next(numbers))
            turns += spelling.turns(calls, text) if spelling.is_native or not for_reply else []
        elif role == "tool" and not spelling.is_native:
            call_text = answered and f"{answered['name']}({spell(answered['arguments'])})"
            result = f"Result of {call_text or 'a tool'}: {text}"
            if turns and turns[-1]["role"] == "user":
                turns[-1]["content"] += f"\n\n{result}"
            else:
                turns.append({"role": "user", "content": result})
        elif role == "tool":
            own = {"name": answered["name"]} if answered else {}
            own["tool_call_id"] = answered["id"] if answered else _id_of(next(numbers))
            turns.append({**message, **own, "content": text})
        else:
            turns.append({**message, "content": text})
    if for_reply and not spelling.is_native and messages and messages[-1].get("role") == "tool":
        turns[-1]["content"] += "\n\nTell me what the result says."
    return turns


def _for_template(call: dict[str, Any], index: int) -> dict[str, Any]:
    function = {"name": call["name"], "arguments": call["arguments"]}
    return {"id": call.get("id") or _id_of(index), "type": "function", "function": function}


def _id_of(number: int) -> str:
    """Mistral's templates insist on nine letters and digits, which clients' own ids are not."""
    return f"call{number:05}"
