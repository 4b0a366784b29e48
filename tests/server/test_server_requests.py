"""Parameters, on a model with random weights."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import openai
import pytest

from tests.server.process import CHAT, HELLO

SCHEMA = {
    "type": "object",
    "properties": {"word": {"type": "string", "maxLength": 8}, "n": {"enum": [1, 2, 3]}},
    "required": ["word", "n"],
    "additionalProperties": False,
}
FORMAT = {"type": "json_schema", "json_schema": {"name": "x", "strict": True, "schema": SCHEMA}}
TOOLS = [
    {"type": "function", "function": {"name": "first", "parameters": SCHEMA}},
    {"type": "function", "function": {"name": "second"}},
]


@pytest.mark.parametrize(
    "constraint",
    [
        {"response_format": FORMAT},
        {"response_format": {"type": "json_object", "schema": SCHEMA}},
        {"json_schema": SCHEMA},
    ],
)
def test_each_spelling_of_a_schema_is_enforced(constraint, tiny):
    jsonschema.validate(json.loads(tiny.say(temperature=2, seed=1, **constraint)), SCHEMA)
    reply = tiny.ask("/v1/completions", {"prompt": "x"} | constraint).json["choices"][0]
    jsonschema.validate(json.loads(reply["text"]), SCHEMA)
    assert reply["finish_reason"] == "stop"


def test_json_object(tiny):
    text = tiny.say(response_format={"type": "json_object"}, max_tokens=30)
    assert isinstance(json.loads(text), dict)


def test_a_cut_reply_is_valid_and_says_length(tiny):
    schema = {"type": "array", "items": {"type": "string", "pattern": "^[a-z]*$"}, "minItems": 3}
    reply = tiny.chat(json_schema=schema, max_completion_tokens=14).json
    jsonschema.validate(json.loads(reply["choices"][0]["message"]["content"]), schema)
    assert reply["choices"][0]["finish_reason"] == "length"
    usage = reply["usage"]
    assert usage["total_tokens"] - usage["prompt_tokens"] == usage["completion_tokens"] <= 14


def test_streams_hold_whole_characters(tiny):
    """This vocabulary spells each of these characters in several byte tokens."""
    grammar = r"root ::= [\u2028-\u2030\U0001F600-\U0001F640]{12}"
    ask = {"model": "x", "stream": True, "temperature": 1, "extra_body": {"grammar": grammar}}
    for pieces in (
        [
            c.choices[0].delta.content
            for c in tiny.client.chat.completions.create(messages=HELLO, **ask)
        ],
        [c.choices[0].text for c in tiny.client.completions.create(prompt=["x"], **ask)],
    ):
        pieces = list(filter(None, pieces))
        assert len(pieces) > 1
        assert re.fullmatch("[\u2028-\u2030\U0001f600-\U0001f640]{12}", "".join(pieces))


def test_a_stream_ends_with_usage_and_done(tiny):
    connection = tiny.start_chat(stream=True, stream_options={"include_usage": True}, max_tokens=3)
    response = connection.getresponse()
    assert response.headers["content-type"].startswith("text/event-stream")
    *events, done = response.read().decode().removesuffix("\n\n").split("\n\n")
    connection.close()
    *chunks, last = (json.loads(event.removeprefix("data: ")) for event in events)
    assert done == "data: [DONE]"
    assert (last["choices"], last["usage"]["completion_tokens"]) == ([], 3)
    assert chunks[-1]["choices"][0]["finish_reason"] == "length"
    assert {(chunk["id"], chunk["usage"]) for chunk in chunks} == {(last["id"], None)}


def test_a_seed_repeats(tiny):
    def say(seed):
        return tiny.say(grammar="root ::= [a-z]{20}", temperature=1.5, seed=seed)

    assert say(1) == say(1) != say(2)


def test_concurrent_requests_keep_their_own_grammars(tiny):
    def say(number):
        return tiny.say(grammar=f'root ::= [a-z]{{30}} "-{number % 8}"', temperature=1, seed=number)

    with ThreadPoolExecutor(32) as pool:
        texts = list(pool.map(say, range(64)))
    assert [text[30:] for text in texts] == [f"-{number % 8}" for number in range(64)]
    assert len(set(texts)) == 64


@pytest.mark.parametrize("parallel", [False, True])
def test_tool_calls_match_their_tools(parallel, tiny):
    for choice, names in [
        ("required", {"first", "second"}),
        ({"type": "function", "function": {"name": "first"}}, {"first"}),
        ({"type": "function", "function": {"name": "second"}}, {"second"}),
    ]:
        reply = tiny.chat(tools=TOOLS, tool_choice=choice, parallel_tool_calls=parallel).json
        calls = reply["choices"][0]["message"]["tool_calls"]
        assert reply["choices"][0]["finish_reason"] == "tool_calls"
        assert parallel or len(calls) == 1
        for call in calls:
            name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
            assert name in names
            jsonschema.validate(arguments, SCHEMA if name == "first" else {"const": {}})


def test_neutral_values_and_text_parts_are_accepted(tiny):
    parts = [{"role": "user", "content": [{"type": "text", "text": "Hello"}]}]
    neutral = {"n": 1, "presence_penalty": 0.0, "logprobs": False, "user": "u", "stop": None}
    assert tiny.say(messages=parts, max_tokens=5, **neutral) == tiny.say(max_tokens=5)


@pytest.mark.parametrize(
    ("body", "param"),
    [
        ({"n": 17}, "n"),
        ({"top_logprobs": 2}, "top_logprobs"),
        ({"frequency_penalty": 2.5}, "frequency_penalty"),
        ({"logit_bias": {"one": 5}}, "logit_bias"),
        ({"chat_template_kwargs": {"messages": []}}, "chat_template_kwargs"),
        ({"verbosity": "chatty"}, "verbosity"),
        ({"mirostat": 2}, "mirostat"),
        ({"temperature": -1}, "temperature"),
        ({"temperature": float("nan")}, "temperature"),
        ({"top_p": "1"}, "top_p"),
        ({"max_tokens": 0}, "max_tokens"),
        ({"max_tokens": True}, "max_tokens"),
        ({"max_tokens": 2, "json_schema": SCHEMA, "stream": True}, "max_tokens"),
        ({"stop": [1]}, "stop"),
        ({"stop": "}", "response_format": FORMAT}, "stop"),
        ({"stop": ["}"], "grammar": 'root ::= "}"'}, "stop"),
        ({"stop": ["}"], "tools": TOOLS}, "stop"),
        ({"grammar": 'root ::= "a"', "json_schema": SCHEMA}, "grammar"),
        ({"grammar": "root ::= (", "stream": True}, "grammar"),
        ({"json_schema": False}, "json_schema"),
        ({"response_format": {"type": "xml"}}, "response_format.type"),
        (
            {"response_format": {"type": "json_schema", "json_schema": {}}},
            "response_format.json_schema.schema",
        ),
        ({"tools": [{"type": "web_search"}]}, "tools[0].type"),
        ({"tools": TOOLS + TOOLS}, "tools"),
        ({"tool_choice": "required"}, "tool_choice"),
        (
            {"tools": TOOLS, "tool_choice": {"type": "function", "function": {"name": "third"}}},
            "tool_choice",
        ),
        ({"messages": []}, "messages"),
        ({"messages": ["hi"]}, "messages[0]"),
        ({"messages": [{"role": "king", "content": "x"}]}, "messages[0].role"),
        ({"messages": [{"role": "tool", "content": "x"}]}, "messages[0].tool_call_id"),
        (
            {"messages": [{"role": "user", "content": [{"type": "image_url"}]}]},
            "messages[0].content[0].type",
        ),
        ({"model": "smollm2-1.7b"}, "model"),
        ({"model": "hf:acme/toy/toy.gguf"}, "model"),
    ],
)
def test_what_cannot_be_honoured_is_a_400_that_names_it(body, param, tiny):
    reply = tiny.chat(**body)
    assert (reply.status, reply.json["error"]["param"]) == (400, param)
    assert reply.json["error"]["message"].startswith(f"{param}: ")
    assert not (tiny.home / "models").exists()


@pytest.mark.parametrize(
    ("path", "body"),
    [
        (CHAT, b"{"),
        (CHAT, b"[]"),
        (CHAT, b"\xff"),
        (CHAT, b"[" * 10_000),
        (CHAT, b'{"seed": 1e99999999999999999999}'),
        ("/v1/completions", {"prompt": ["a", "b"]}),
        ("/v1/completions", {"prompt": [10**30]}),
        ("/v1/completions", {"prompt": "a", "logit_bias": {"99999": 1}}),
        ("/v1/extract", {"input": "a"}),
        ("/v1/extract", {"input": "a", "schema": "name", "examples": [3]}),
        ("/v1/extract", {"input": "a", "schema": "name", "min_confidence": 2}),
    ],
    ids=lambda value: str(value)[:24],
)
def test_malformed_bodies_are_400(path, body, tiny):
    assert tiny.ask(path, body).status == 400


def test_a_long_prompt_is_refused_not_cut(tiny):
    with pytest.raises(openai.BadRequestError) as refusal:
        tiny.client.completions.create(model="x", prompt="b" * 40_000, stream=True)
    assert refusal.value.code == "context_length_exceeded"


def test_a_schema_cannot_read_a_file(tiny):
    path = tiny.home / "private.json"
    path.write_text('{"const": "the contents"}')
    for reference in (path.name, str(path), path.as_uri()):
        schema = {"type": "object", "properties": {"a": {"$ref": reference}}, "required": ["a"]}
        tool = {"type": "function", "function": {"name": "f", "parameters": schema}}
        for reply in (
            tiny.chat(json_schema=schema),
            tiny.chat(tools=[tool]),
            tiny.ask("/v1/extract", {"input": "a", "schema": schema}),
        ):
            assert reply.status == 400 and "the contents" not in str(reply.json)
    named = tiny.ask("/v1/extract", {"input": "a", "schema": str(path), "max_tokens": 60})
    assert "the contents" not in str(named.json)


def test_unknown_routes_and_methods(tiny):
    assert tiny.ask("/v1/embeddings", {}).status == 404
    assert (tiny.ask(CHAT).status, tiny.ask("/health", {}).status) == (405, 405)
    assert tiny.client.models.retrieve("tiny.gguf").id == "tiny.gguf"
