"""How a model is told of tools, and how it spells a call: its template's way, or a plain one."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from edgegram.errors import UsageError
from edgegram.grammar import exact_json
from edgegram.grammar.schema.outline import Outline
from edgegram.grounding.values import spell
from edgegram.tasks.prompts import Message, field_lines
from edgegram.tasks.tools import Tool

if TYPE_CHECKING:
    from edgegram.runtime.engine import Engine

NO_TOOL = "(none)"

_PROBE_NAME, _PROBE_ARGUMENTS = "probe_tool", {"probe_key": 1}
_PROBE_CALL = re.compile(rf'{_PROBE_NAME}(.*?)\{{"probe_key": ?1\}}', re.DOTALL)


@dataclass(frozen=True)
class CallFormat:
    """Calls read: opening, name, middle, arguments, and then separator and a name, or closing."""

    opening: str
    middle: str
    separator: str | None
    """None if the template takes only one call."""
    closing: str
    is_native: bool

    def turns(self, calls: list[dict[str, Any]], content: str = "") -> list[Message]:
        """The assistant's turn that makes these calls."""
        if self.is_native:
            listed = [_for_template(call, index) for index, call in enumerate(calls)]
            made = {"tool_calls": listed} if calls else {}
            return [{"role": "assistant", "content": content, **made}]
        spelt = [
            spell(call["name"])[1:-1] + self.middle + spell(call["arguments"])
            for call in calls or [{"name": NO_TOOL, "arguments": {}}]
        ]
        text = self.opening + (self.separator or "").join(spelt) + self.closing
        return [{"role": "assistant", "content": text}]


def call_format(engine: Engine, parallel: bool) -> CallFormat:
    native = _native_format(engine) if engine.chat.uses_tools else None
    if native and (native.separator or not parallel):
        return native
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
    names: dict[Any, str] = {}
    for message in messages:
        role, text = message.get("role"), text_of(message)
        if calls := calls_of(message):
            names |= {call["id"]: f"{call['name']}({spell(call['arguments'])})" for call in calls}
            turns += spelling.turns(calls, text) if spelling.is_native or not for_reply else []
        elif role == "tool" and not spelling.is_native:
            result = f"Result of {names.get(message.get('tool_call_id'), 'a tool')}: {text}"
            if turns and turns[-1]["role"] == "user":
                turns[-1]["content"] += f"\n\n{result}"
            else:
                turns.append({"role": "user", "content": result})
        else:
            turns.append({**message, "content": text})
    if for_reply and not spelling.is_native and messages and messages[-1].get("role") == "tool":
        turns[-1]["content"] += "\n\nTell me what the result says."
    return turns


def _for_template(call: dict[str, Any], index: int) -> dict[str, Any]:
    function = {"name": call["name"], "arguments": call["arguments"]}
    # Some templates insist on an id of nine letters and digits.
    return {"id": call.get("id") or f"call{index:05}", "type": "function", "function": function}


def _native_format(engine: Engine) -> CallFormat | None:
    """Read the format off the template's own rendering of calls, if its arguments are JSON."""
    one = _rendered_calls(engine, 1)
    if not (first := _PROBE_CALL.search(one)):
        return None
    two = _rendered_calls(engine, 2)
    found = list(_PROBE_CALL.finditer(two))
    separator = two[found[0].end() : found[1].start()] if len(found) == 2 else None
    return CallFormat(one[: first.start()], first[1], separator, one[first.end() :], True)


def _rendered_calls(engine: Engine, count: int) -> str:
    """The text that follows the prompt when the assistant makes this many calls."""
    tool = Tool(_PROBE_NAME, "A tool.", {"type": "object", "properties": {}}).for_template()
    call = {"name": _PROBE_NAME, "arguments": _PROBE_ARGUMENTS}
    question = [{"role": "user", "content": "A request."}]
    answer = CallFormat("", "", None, "", True).turns([call] * count)
    try:
        before, after = (
            "".join(map(engine.tokenizer.spelling, engine.chat.render(turns, [tool])))
            for turns in (question, question + answer)
        )
    except UsageError:
        return ""
    shared = next((i for i, char in enumerate(before) if after[i : i + 1] != char), len(before))
    # A call that starts like something else in the prompt must still keep its first token whole.
    rest = before[shared:]
    while rest and shared and not after[shared - 1].isspace() and after[shared - 1] != ">":
        shared -= 1
    return after[shared:]
