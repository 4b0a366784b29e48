"""Reads a model's own way of calling tools off its chat template's rendering of calls."""

from __future__ import annotations

import logging
import re
from functools import lru_cache
from itertools import takewhile
from operator import eq
from typing import TYPE_CHECKING, Any

from edgegram.errors import UsageError
from edgegram.grounding.style import Style
from edgegram.tasks.call_format import CallFormat, plain_format
from edgegram.tasks.tools import Tool

if TYPE_CHECKING:
    from edgegram.runtime.engine import Engine

_NAME, _ARGUMENTS = "probe_tool", {"key_1": "probe_text", "key_2": 7, "key_3": True}
_IN_JSON = re.compile(
    rf'{_NAME}(.*?)\{{"key_1": ?"probe_text", ?"key_2": ?7, ?"key_3": ?true\}}', re.DOTALL
)
_IN_A_STYLE = re.compile(
    rf"""{_NAME}(?P<opening>.+?)key_1(?P<assign>.+?)(?P<quote>["']?)probe_text(?P=quote)
    (?P<between>.+?)key_2(?P=assign)7(?P=between)key_3(?P=assign)(?P<true>[tT])rue""",
    re.DOTALL | re.VERBOSE,
)
# LFM2's first templates list the tools and leave the calls out. llama.cpp knows them like this.
_LFM_MARKS = "<|tool_call_start|>", "<|tool_call_end|>"
_PYTHON = Style(b"(", b"=", b", ", b"", b"(", b'"', True)

_log = logging.getLogger("edgegram")


def call_format(engine: Engine, parallel: bool) -> CallFormat:
    native = _native_format(engine) if engine.chat.uses_tools else None
    return native if native and (native.separator or not parallel) else plain_format(parallel)


def _native_format(engine: Engine) -> CallFormat | None:
    one, two = (_rendered_calls(engine, [_ARGUMENTS] * count) for count in (1, 2))
    if first := _IN_JSON.search(one):
        separator = _between(_IN_JSON, two)
        return CallFormat(one[: first.start()], first[1], separator, one[first.end() :], True)
    if first := _IN_A_STYLE.search(one):
        closing, bare = one[first.end() :], _rendered_calls(engine, [{}]).partition(_NAME)[2]
        shared = len(list(takewhile(bool, map(eq, reversed(closing), reversed(bare)))))
        end, empty = closing[: len(closing) - shared], bare[: len(bare) - shared]
        parts = first["opening"], first["assign"], first["between"], end, empty
        # Arguments are tokenised as text, so no markup token may stand among them.
        if not any(each in part for each in engine.tokenizer.special for part in parts):
            quote, is_python = b'"' if first["quote"] else b"", first["true"] == "T"
            opening, assign, between, last, none = (part.encode() for part in parts)
            style = Style(opening, assign, between, last, none, quote, is_python)
            separator = _between(_IN_A_STYLE, two)
            rest = separator and separator.removeprefix(end), closing.removeprefix(end)
            return CallFormat(one[: first.start()], "", *rest, True, style)
    elif _NAME not in one and all(each in engine.tokenizer.special for each in _LFM_MARKS):
        start, stop = _LFM_MARKS
        return CallFormat(f"{start}[", "", "), ", f")]{stop}", True, _PYTHON, _LFM_MARKS)
    _say_it_is_unknown(engine.path.name)
    return None


@lru_cache(maxsize=16)
def _say_it_is_unknown(model: str) -> None:
    _log.warning("%s spells tool calls in an unknown way, so it gets a plain list of tools", model)


def _between(call: re.Pattern[str], text: str) -> str | None:
    found = list(call.finditer(text))
    return text[found[0].end() : found[1].start()] if len(found) == 2 else None


def _rendered_calls(engine: Engine, arguments: list[dict[str, Any]]) -> str:
    """The text that follows the prompt when the assistant makes calls with these arguments."""
    tool = Tool(_NAME, "A tool.", {"type": "object", "properties": {}}).for_template()
    calls = [{"name": _NAME, "arguments": each} for each in arguments]
    question = [{"role": "user", "content": "A request."}]
    answer = CallFormat("", "", None, "", True).turns(calls)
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
