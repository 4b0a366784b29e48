"""A request to a call of one of the given tools. No tool is ever run."""

from __future__ import annotations

import copy
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date
from typing import TYPE_CHECKING, Any

from edgegram.errors import GrammarError, RecordError, UsageError
from edgegram.grounding.values import leaves, spell
from edgegram.runtime.options import Sampling, Settings
from edgegram.runtime.requests import Job
from edgegram.system.suggest import did_you_mean
from edgegram.tasks.call_format import (
    NO_TOOL,
    CallFormat,
    calls_of,
    history,
    plain_instruction,
    text_of,
)
from edgegram.tasks.checking import Check
from edgegram.tasks.evaluate import checked_rows
from edgegram.tasks.native_format import call_format
from edgegram.tasks.prompts import Conversation, in_fixed_order, shown_in_example
from edgegram.tasks.reader import OutOfRange, Reader, Reading, too_few_tokens
from edgegram.tasks.result import Evidence, Result
from edgegram.tasks.schemas import generation_grammar
from edgegram.tasks.task import Task, result_of
from edgegram.tasks.tool_finder import MOST_SHOWN, ToolFinder
from edgegram.tasks.tool_words import ToolWords
from edgegram.tasks.tools import Tool, read_tools
from edgegram.tasks.turn import Turn
from edgegram.text.source import Source

if TYPE_CHECKING:
    from edgegram.runtime.engine import Engine

_MOST_CALLS = 16
# Of more tools, each request is shown only a few: among them, those of its chat's last calls.
_MOST_TOOLS, _MOST_RECALLED, _MOST_EXAMPLES = 16, 2, 8
_CLEAR_SUPPORT = 2.0  # As much as one word that no other tool has.


class ToolCaller(Task):
    """Gives `{"name": ..., "arguments": {...}}` for a request, or with `parallel` a list of those.

    `tools` are in OpenAI's format, an MCP `tools/list` result, or typed Python functions.
    `tool_choice` is "required", "auto" (the value is None, or an empty list, if no tool fits) or a
    tool's name. `think` is how many free tokens the model may write first. The other arguments are
    as for Extractor.
    """

    def __init__(
        self,
        tools: Any,
        *,
        model: str | os.PathLike[str] | Engine | None = None,
        tool_choice: str = "required",
        parallel: bool = False,
        think: int = 0,
        instruction: str | None = None,
        examples: Iterable[Mapping[str, Any]] = (),
        ground: bool | None = None,
        min_confidence: float = 0.0,
        lenient: bool = False,
        today: date | str | None = None,
        date_order: str | None = None,
        sampling: Sampling | None = None,
        settings: Settings | None = None,
    ) -> None:
        super().__init__(model, min_confidence, sampling, settings, today, date_order)
        self._tools = read_tools(tools)
        self._names = names = [tool.name for tool in self._tools]
        if tool_choice not in ("required", "auto"):
            if tool_choice not in names:
                hint = did_you_mean(str(tool_choice), [*names, "required", "auto"])
                raise UsageError(f"no tool is named {tool_choice!r}", hint)
            self._names = [tool_choice]
        if not (isinstance(think, int) and think >= 0):
            raise UsageError(f"think must be a whole number of at least 0, not {think!r}")
        self._may_decline, self._parallel, self._think = tool_choice == "auto", parallel, think
        self._instruction = instruction or ""
        rows = enumerate(checked_rows(examples, "example"), 1)
        self._examples = [(row["input"], _calls(row["output"], n, names)) for n, row in rows]
        given, self._examples = self._examples, in_fixed_order(self._examples)
        self._readers = {tool.name: self._reader(tool, ground, lenient) for tool in self._tools}
        requests: dict[str, list[str]] = {name: [] for name in names}
        for number, (text, calls) in enumerate(given, 1):
            for call in calls:
                requests[call["name"]].append(text)
                if problem := self._readers[call["name"]].check.mismatch(call["arguments"]):
                    raise UsageError(f"example {number} does not match its tool: {problem}")
        self._words = ToolWords(self._tools, requests)
        self._has_too_many, self._is_narrowed = len(self._tools) > _MOST_TOOLS, False

    def __getstate__(self) -> dict[str, Any]:
        return {name: x for name, x in super().__getstate__().items() if name != "_finder"}

    def call(self, request: str) -> Result:
        """The result for one request. Raises RecordError if it fails."""
        return self._one(request)

    def chat_job(
        self, messages: Sequence[Mapping[str, Any]], turn: Turn | None = None
    ) -> Job[Result]:
        """For the server: the next turn of an OpenAI conversation, as calls, `text` or both.

        Like `job`, it picks and prepares its tools at once, and not in the decode loop.
        """
        asked = [text_of(message) for message in messages if message.get("role") == "user"]
        called = [call["name"] for message in messages for call in calls_of(message)]
        caller = self._narrowed(asked[-2:], called[-_MOST_RECALLED:])
        return caller._chat(messages, "".join(asked[-1:]), turn or Turn(self._sampling))

    def _chat(self, messages: Sequence[Mapping[str, Any]], request: str, turn: Turn) -> Job[Result]:
        engine, spelling = self._load()[0], self._format
        turns = history(messages, spelling)
        system = [each["content"] for each in turns if each["role"] == "system"]
        turns = [each for each in turns if each["role"] != "system"]
        if instruction := "\n\n".join(filter(None, [*system, self._system()])):
            turns.insert(0, {"role": "system", "content": instruction})
        prompt = engine.chat.render(turns, self._template_tools(), turn.think > 0, turn.variables)
        thought, answered = (yield from turn.thought(engine, prompt)), _open_calls(messages)
        about = request, Source("\n".join(map(text_of, messages))), turn.sampling, answered
        result = yield from self._decide(engine, thought, *about)
        spent = len(thought) - len(prompt)
        if result.value:
            return replace(result, usage=(len(prompt), spent + result.usage[1]))
        if not spelling.is_native:
            plain = history(messages, spelling, for_reply=True)
            thought = prompt = engine.chat.render(plain, variables=turn.variables)
        output = yield from turn.reply(engine, thought, spelling.marker, may_call=True)
        if output.is_stopped and output.text.strip():
            # The model has said what it is about to do, and now opens the call.
            said = thought + engine.tokenizer.continuation(output.text.encode())
            result = yield from self._decide(engine, said, *about, is_wanted=True)
        elif output.is_stopped:
            # It wants a call that it has made already, so it answers with no tools in view.
            prompt = engine.chat.render(turns, variables=turn.variables)
            output = yield from turn.reply(engine, prompt, spelling.marker)
        usage = len(prompt), spent + len(output.tokens) + result.usage[1] * bool(result.value)
        finish = result.finish if result.value else output.finish
        return replace(result, text=output.text, finish=finish, usage=usage)

    def _narrowed(self, requests: list[str], called: Sequence[str] = ()) -> ToolCaller:
        """Itself or, if its tools are many, a caller of those that the requests may need."""
        engine = self._load()[0]
        if not self._has_too_many:
            return self
        names = self._names if len(self._names) == 1 else self._finder.best(requests, called)
        few = copy.copy(self)
        few._tools = [tool for tool in self._tools if tool.name in names]
        few._names, few._has_too_many = [tool.name for tool in few._tools], False
        few._examples = [x for x in self._examples if all(call["name"] in names for call in x[1])]
        few._examples = few._examples[:_MOST_EXAMPLES]
        few._is_narrowed = True
        few.bind(engine)
        few.load()
        return few

    def _job(self, engine: Engine, text: str | None, sampling: Sampling) -> Job[Result]:
        caller = self._narrowed([text]) if isinstance(text, str) else self
        return Task._job(caller, engine, text, sampling)

    def _reader(self, tool: Tool, ground: bool | None, lenient: bool) -> Reader:
        try:
            grammar = generation_grammar(tool.parameters, lenient)
        except GrammarError as error:
            raise GrammarError(f"the tool {tool.name!r}: {error.message}", error.hint) from None
        rows = [
            {"input": text, "output": call["arguments"]}
            for text, calls in self._examples
            for call in calls
            if call["name"] == tool.name
        ]
        check = Check(grammar.schema)
        return Reader(grammar, check, ground, rows, self._instruction, self._calendar, True)

    def _all_readers(self) -> Iterable[Reader]:
        return [] if self._has_too_many else [self._readers[name] for name in self._names]

    def _prepare(self, engine: Engine) -> list[int]:
        self._format: CallFormat = call_format(engine, self._parallel)
        prefix = [] if self._has_too_many else self._prefix(engine)
        is_crowded = 2 * len(prefix) > engine.context_size and len(self._tools) > MOST_SHOWN
        self._has_too_many |= is_crowded and not self._is_narrowed
        if self._has_too_many:
            self._finder = ToolFinder(engine, self._tools, self._words)
        return [] if self._has_too_many else prefix

    def _prefix(self, engine: Engine) -> list[int]:
        most = self._sampling.max_tokens
        if most is not None and most < (least := self._least(engine)):
            raise too_few_tokens(most, least)
        answered = [
            (text, self._format.turns([self._shown(text, call) for call in calls]))
            for text, calls in self._examples
        ]
        self._conversation = Conversation(self._system(), "", answered)
        turns = self._conversation.about("")
        return engine.chat.prefix(turns, self._template_tools(), self._think > 0)

    def _shown(self, text: str, call: dict[str, Any]) -> dict[str, Any]:
        root = self._readers[call["name"]].fields.at(()).outline
        return {**call, "arguments": shown_in_example(root, text, call["arguments"])}

    def _system(self) -> str:
        if self._format.is_native:
            return self._instruction
        listed = plain_instruction(self._tools, self._may_decline, self._parallel)
        return "\n\n".join(filter(None, [self._instruction, listed]))

    def _template_tools(self) -> list[dict[str, Any]] | None:
        return [tool.for_template() for tool in self._tools] if self._format.is_native else None

    def _least(self, engine: Engine) -> int:
        return min(self._shortest(engine, name) for name in self._names)

    def _shortest(self, engine: Engine, name: str) -> int:
        """The tokens of a tool's shortest call."""
        return _overhead(engine, name) + self._readers[name].shortest(engine)

    def _fits(self, engine: Engine, name: str, tokens: int | None) -> bool:
        return tokens is None or name == NO_TOOL or self._shortest(engine, name) <= tokens

    def _answer(self, engine: Engine, text: str, sampling: Sampling) -> Job[Result]:
        turns, turn = self._conversation.about(text), Turn(sampling, self._think)
        prompt = engine.chat.render(turns, self._template_tools(), self._think > 0)
        thought = yield from turn.thought(engine, prompt)
        result = yield from self._decide(engine, thought, text, Source(text), sampling, [])
        return replace(result, usage=(len(prompt), result.usage[1]))

    def _decide(
        self,
        engine: Engine,
        prompt: list[int],
        request: str,
        source: Source,
        sampling: Sampling,
        answered: list[dict[str, Any]],
        is_wanted: bool = False,
    ) -> Job[Result]:
        """`answered` are the calls that already have their results."""
        from edgegram.tasks.call_text import CallText

        text, support = CallText(engine, self._format, prompt), self._words.support(request)
        bonuses = {name: support[name] for name in self._names}
        calls: list[Reading] = []
        notices: set[str] = set()
        left, is_cut = sampling.max_tokens, False
        is_wanted |= not self._may_decline
        is_wanted = is_wanted or (yield from text.starts_call(bool(answered)))
        while is_wanted:
            offers_none = self._may_decline and not self._format.is_native and not calls
            scores = yield from text.weigh_names(
                bonuses | {NO_TOOL: 0.0} if offers_none else bonuses
            )
            ranked = sorted(scores, key=scores.__getitem__, reverse=True)
            name = next((each for each in ranked if self._fits(engine, each, left)), None)
            if name is None and not calls:
                raise RecordError(*too_few_tokens(left or 0, self._least(engine)).args)
            is_cut |= name != ranked[0]
            if name is None or name == NO_TOOL:
                break
            text.add_name(name)
            budget = replace(sampling, max_tokens=left and left - _overhead(engine, name))
            reader = self._readers[name]
            arguments = yield from reader.read(
                engine,
                text.prompt,
                text.lead,
                source,
                budget,
                request=request,
                style=self._format.style,
            )
            notices |= arguments.notices
            try:
                reader.settle(arguments, self._min_confidence)
            except OutOfRange:
                if not self._may_decline:
                    raise
                notices.add(
                    f"a request gives a value that {name} does not take, so it is not called"
                )
                break
            call = self._as_call(name, scores[name], arguments)
            made = [*(answered if self._may_decline else ()), *(each.value for each in calls)]
            if (made or self._may_decline) and not self._is_called_for(call, made, support[name]):
                break
            calls.append(call)
            left = left and max(0, left - len(engine.tokenizer.plain(spell(call.value))))
            may_go_on = self._parallel and len(calls) < _MOST_CALLS and not call.is_cut
            is_wanted = may_go_on and (yield from text.goes_on(arguments.value))
        whole = _as_list(calls) if self._parallel else next(iter(calls), Reading(None, {}))
        whole.is_cut, whole.notices = whole.is_cut or is_cut, notices
        return result_of(whole, engine, len(prompt))

    def _is_called_for(self, call: Reading, made: list[dict[str, Any]], support: float) -> bool:
        """Whether to make a call that need not be made. A model not trained on tools always would.

        It needs a new value from the text, or a tool that is new and that the request speaks of.
        """
        if self._format.is_native:
            return call.value not in made
        used = [value for _, value in leaves(made)]
        has_new_value = any(
            call.evidence[path].span and call.evidence[path].confidence > 0.5 and value not in used
            for path, value in leaves(call.value)
        )
        return has_new_value or (support >= _CLEAR_SUPPORT and call.value["name"] not in used)

    def _as_call(self, name: str, logprob: float, arguments: Reading) -> Reading:
        confidence = math.exp(logprob)
        named = Evidence(None, confidence, doubtful=confidence < self._min_confidence)
        evidence = {("arguments", *path): each for path, each in arguments.evidence.items()}
        value = {"name": name, "arguments": arguments.value}
        return Reading(value, {("name",): named, **evidence}, arguments.is_cut)


def _overhead(engine: Engine, name: str) -> int:
    """The tokens of a call beside its arguments."""
    return len(engine.tokenizer.continuation(f'{{"name": {spell(name)}, "arguments": }}'.encode()))


def _as_list(calls: list[Reading]) -> Reading:
    evidence = {
        (index, *path): each
        for index, call in enumerate(calls)
        for path, each in call.evidence.items()
    }
    return Reading([call.value for call in calls], evidence, any(call.is_cut for call in calls))


def _calls(output: Any, number: int, names: list[str]) -> list[dict[str, Any]]:
    """The calls of an example: one, a list, or none."""
    calls = output if isinstance(output, list) else [] if output is None else [output]
    for call in calls:
        if not (isinstance(call, Mapping) and isinstance(call.get("arguments", {}), Mapping)):
            raise UsageError(f'example {number}: expected {{"name": ..., "arguments": {{...}}}}')
        if call.get("name") not in names:
            message = f"example {number}: no tool is named {call.get('name')!r}"
            raise UsageError(message, did_you_mean(str(call.get("name")), names))
    return [{"name": call["name"], "arguments": dict(call.get("arguments", {}))} for call in calls]


def _open_calls(messages: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """The calls made since the user last spoke."""
    calls: list[dict[str, Any]] = []
    for message in messages:
        calls = [] if message.get("role") == "user" else calls + calls_of(message)
    return [{"name": call["name"], "arguments": call["arguments"]} for call in calls]
