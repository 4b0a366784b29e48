"""From a request's JSON to what it asks for. Whatever cannot be honoured is refused by name."""

from dataclasses import dataclass, field, replace
from typing import Any

from edgegram.errors import UsageError
from edgegram.runtime.options import Sampling
from edgegram.runtime.steering import Steering
from edgegram.server import constraints
from edgegram.server.constraints import Recipe
from edgegram.server.fields import Fields
from edgegram.server.messages import Message, read_messages, with_instruction
from edgegram.server.sampling import read_sampling, read_steering, read_thinking
from edgegram.tasks.call import ToolCaller
from edgegram.tasks.extract import Extractor
from edgegram.text.calendar import calendar_of

_MOST_STOPS, _LONGEST_STOP = 16, 256
_LONGEST_DATE = 100  # characters
# OpenAI's default for /v1/completions. Under a constraint it would cut nearly every output.
_COMPLETION_TOKENS = 16
_MOST_CHOICES = 16
_VERBOSITY = {"low": "Answer briefly.", "medium": "", "high": "Answer in detail."}
# These cannot change an answer.
_BOOKKEEPING = """user metadata safety_identifier prompt_cache_key prompt_cache_retention
    prompt_cache_options service_tier store prediction cache_prompt id_slot""".split()  # noqa: SIM905
_NEUTRAL = {
    "best_of": 1,
    "echo": False,
    "suffix": "",
    "top_logprobs": 0,
    "modalities": ["text"],
    "reasoning_effort": "none",
    "truncation": "disabled",
    "background": False,
}


@dataclass(frozen=True)
class Completion:
    """A request for text: a chat if it has `messages`, else the continuation of `prompt`."""

    sampling: Sampling
    stream: bool
    stream_usage: bool
    stop: list[str]
    shape: Recipe | None
    tools: Recipe | None = None
    messages: list[Message] = field(default_factory=list)
    prompt: str | list[int] = ""
    reads_markup: bool = False
    """Whether the spelling of a special token in `prompt` is that token."""
    choices: int = 1
    steering: Steering | None = None
    think: int = 0
    variables: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Extraction:
    text: str
    extractor: Recipe
    sampling: Sampling


def read_chat(body: Fields) -> Completion:
    messages, tools = read_messages(body), _tools(body)
    think, variables = read_thinking(body)
    verbosity = (
        "medium" if body.peek("verbosity") is None else body.one_of("verbosity", *_VERBOSITY)
    )
    request = _completion(body, tools, read_steering(body, is_chat=True))
    messages = with_instruction(messages, _VERBOSITY[verbosity])
    return replace(request, messages=messages, think=think, variables=variables)


def read_completion(body: Fields) -> Completion:
    prompt = body.need("prompt", str, list)
    if isinstance(prompt, list) and len(prompt) == 1 and isinstance(prompt[0], str | list):
        (prompt,) = prompt
    if isinstance(prompt, list) and not (prompt and all(type(token) is int for token in prompt)):
        body.refuse("prompt", "must be one string or one array of tokens")
    reads_markup = body.take("parse_special", bool, default=False)
    request = _completion(body, None, read_steering(body, is_chat=False))
    if request.shape is None and request.sampling.max_tokens is None:
        request = replace(
            request, sampling=replace(request.sampling, max_tokens=_COMPLETION_TOKENS)
        )
    return replace(request, prompt=prompt, reads_markup=reads_markup)


def read_extraction(body: Fields) -> Extraction:
    extractor = Recipe.of(
        "schema",
        Extractor,
        schema=body.need("schema", dict, str, bool),
        instruction=body.take("instruction", str),
        examples=body.take("examples", list, default=[]),
        ground=body.take("ground", bool),
        many=body.take("many", bool, default=False),
        min_confidence=body.between("min_confidence", 0.0, 1.0, 0),
        **_dates(body),
    )
    request = Extraction(body.need("input", str), extractor, read_sampling(body))
    body.drop(*_BOOKKEEPING)
    body.finish({"stream": False})
    return request


def _completion(body: Fields, tools: Recipe | None, steering: Steering | None) -> Completion:
    shape, stop = _shape(body), _stop(body)
    if stop and (constraint := shape or tools):
        body.refuse("stop", f"cannot be used with {constraint.param}: it would break the output")
    stream, stream_usage = body.take("stream", bool, default=False), False
    if body.peek("stream_options") is not None:
        options = body.inner("stream_options")
        stream_usage = options.take("include_usage", bool, default=False)
        options.drop("include_obfuscation")
        options.finish()
    request = Completion(read_sampling(body), stream, stream_usage, stop, shape, tools)
    request = replace(request, choices=body.between("n", 1, _MOST_CHOICES, 1), steering=steering)
    body.drop(*_BOOKKEEPING)
    body.finish(_NEUTRAL)
    return request


def _dates(body: Fields) -> dict[str, str | None]:
    order, today = body.take("date_order", str), body.take("today", str)
    for name, given in (("date_order", None), ("today", today)):
        try:
            calendar = calendar_of(given and given[:_LONGEST_DATE], order)
        except UsageError as error:
            body.refuse(name, error.message)
    return {"today": today and str(calendar.today), "date_order": calendar.order}


def _stop(body: Fields) -> list[str]:
    stop = body.take("stop", str, list, default=[])
    stops = [stop] if isinstance(stop, str) else stop
    are_short = all(isinstance(text, str) and len(text) <= _LONGEST_STOP for text in stops)
    if len(stops) > _MOST_STOPS or not are_short:
        body.refuse("stop", f"takes {_MOST_STOPS} strings of up to {_LONGEST_STOP} characters")
    return [text for text in stops if text]


def _shape(body: Fields) -> Recipe | None:
    shapes = []
    if body.peek("response_format") is not None:
        shapes.append(_response_format(body.inner("response_format")))
    if (schema := body.take("json_schema", dict, bool)) is not None:
        shapes.append(Recipe.of("json_schema", constraints.from_schema, schema=schema))
    if text := body.take("grammar", str):
        shapes.append(Recipe.of("grammar", constraints.from_gbnf, text=text))
    first, second, *_ = *filter(None, shapes), None, None
    if first and second:
        body.refuse(second.param, f"cannot be used with {first.param}")
    return first


def _response_format(fields: Fields) -> Recipe | None:
    kind = fields.one_of("type", "text", "json_object", "json_schema")
    holder, about = fields, {}
    # llama-server and llama-cpp-python also take `schema` right beside the type.
    if kind == "json_schema" and fields.peek("schema") is None:
        holder = fields.inner("json_schema")
        if description := holder.take("description", str):
            about["description"] = description
        holder.drop("name", "strict")
    schema = None if kind == "text" else holder.take("schema", dict, bool)
    holder.finish()
    fields.finish()
    if schema is not None:
        return Recipe.of("response_format", constraints.from_schema, schema=schema, **about)
    if kind == "json_schema":
        holder.refuse("schema", "is required")
    if kind == "text":
        return None
    return Recipe.of("response_format", constraints.from_schema, schema={"type": "object"})


def _tools(body: Fields) -> Recipe | None:
    tools = [_tool(fields) for fields in body.each("tools")]
    parallel = body.take("parallel_tool_calls", bool, default=False)
    choice, dates = "auto", _dates(body)
    if isinstance(body.peek("tool_choice"), dict):
        name = _forced_name(body.inner("tool_choice"))
        tools = [tool for tool in tools if tool["function"]["name"] == name]
        if not tools:
            body.refuse("tool_choice", f"names {name!r}, which is not among the tools")
        choice, parallel = "required", False
    elif body.peek("tool_choice") is not None:
        choice = body.one_of("tool_choice", "none", "auto", "required")
    if choice == "required" and not tools:
        body.refuse("tool_choice", "is 'required', but there are no tools")
    if choice == "none" or not tools:
        return None
    return Recipe.of(
        "tools",
        ToolCaller,
        tools=tools,
        tool_choice=choice,
        parallel=parallel,
        ground=False,
        **dates,
    )


def _tool(fields: Fields) -> dict[str, Any]:
    fields.one_of("type", "function")
    inner = fields.inner("function")
    function = {
        "name": inner.need("name", str),
        "description": inner.take("description", str, default=""),
    }
    if (parameters := inner.take("parameters", dict)) is not None:
        function["parameters"] = parameters
    inner.drop("strict")  # Every call is strict.
    inner.finish()
    fields.finish()
    return {"type": "function", "function": function}


def _forced_name(fields: Fields) -> str:
    fields.one_of("type", "function")
    function = fields.inner("function")
    name: str = function.need("name", str)
    function.finish()
    fields.finish()
    return name
