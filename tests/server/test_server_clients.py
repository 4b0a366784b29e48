"""The official client and an agent framework, unmodified, against the real test model."""

import json
from typing import Annotated, Literal

import openai
import pytest
from pydantic import BaseModel, Field
from pydantic_ai import Agent, NativeOutput
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

MODEL = "smollm2-135m"
MARIE = [{"role": "user", "content": "Marie Curie is 44 years old and works in Paris."}]
FRANCE = [{"role": "user", "content": "What is the capital of France?"}]
WEATHER = [{"role": "user", "content": "What is the weather in Paris?"}]


class Person(BaseModel):
    name: Annotated[str, Field(max_length=30)]
    age: int
    city: Literal["Paris", "London"]


class get_weather(BaseModel):
    """Get the current weather in a city."""

    city: Annotated[str, Field(max_length=30)]


TOOLS = [openai.pydantic_function_tool(get_weather)]


def test_models(smol):
    assert [model.id for model in smol.client.models.list()] == [MODEL]


def test_parse_with_a_pydantic_model(smol):
    reply = smol.client.chat.completions.parse(model="any", messages=MARIE, response_format=Person)
    assert reply.choices[0].message.parsed == Person(name="Marie Curie", age=44, city="Paris")
    assert reply.choices[0].finish_reason == "stop"


def test_a_stream_equals_the_whole_reply(smol):
    ask = {"model": "any", "messages": FRANCE, "max_tokens": 12}
    whole = smol.client.chat.completions.create(**ask)
    with smol.client.chat.completions.stream(**ask, stream_options={"include_usage": True}) as s:
        pieces = [event.delta for event in s if event.type == "content.delta"]
        streamed = s.current_completion_snapshot
    assert len(pieces) > 3 and "Paris" in whole.choices[0].message.content
    assert "".join(pieces) == whole.choices[0].message.content
    assert streamed.usage == whole.usage
    assert streamed.choices[0].finish_reason == whole.choices[0].finish_reason


@pytest.mark.parametrize("stream", [False, True])
def test_stop_ends_before_its_text(stream, smol):
    reply = smol.client.chat.completions.create(
        model="any", messages=FRANCE, stop=["of Fra"], stream=stream, max_tokens=30
    )
    choices = [chunk.choices[0] for chunk in reply] if stream else reply.choices
    text = "".join((c.delta if stream else c.message).content or "" for c in choices)
    assert (text, choices[-1].finish_reason) == ("The capital ", "stop")


def test_completions(smol):
    reply = smol.client.completions.create(model="any", prompt="One, two, three,", max_tokens=2)
    assert (reply.choices[0].text, reply.choices[0].finish_reason) == (" four,", "length")
    assert (reply.usage.prompt_tokens, reply.usage.completion_tokens) == (6, 2)


def test_a_two_turn_tool_loop(smol):
    ask = {"model": "any", "tools": TOOLS, "max_tokens": 40}
    first = smol.client.chat.completions.parse(messages=WEATHER, **ask).choices[0]
    assert (first.finish_reason, first.message.content) == ("tool_calls", None)
    (call,) = first.message.tool_calls
    assert call.function.parsed_arguments == get_weather(city="Paris")

    result = {"role": "tool", "tool_call_id": call.id, "content": "It is 23 degrees and foggy."}
    for choice in ("auto", "none"):
        second = smol.client.chat.completions.create(
            messages=[*WEATHER, first.message, result], tool_choice=choice, **ask
        ).choices[0]
        assert second.message.tool_calls is None
        assert "23" in second.message.content or "fog" in second.message.content


def test_a_streamed_tool_call(smol):
    with smol.client.chat.completions.stream(
        model="any", messages=WEATHER, tools=TOOLS, tool_choice="required"
    ) as stream:
        choice = stream.get_final_completion().choices[0]
    assert choice.finish_reason == "tool_calls"
    assert json.loads(choice.message.tool_calls[0].function.arguments) == {"city": "Paris"}


def test_extract_gives_spans_and_confidence(smol):
    text = "Ada Lovelace, 36, lives in London"
    reply = smol.ask("/v1/extract", {"input": text, "schema": "name!, city!", "ground": True}).json
    assert list(reply["value"]) == ["name", "city"] and "Ada" in reply["value"]["name"]
    for name, value in reply["value"].items():
        evidence = reply["fields"][f"/{name}"]
        assert text[slice(*evidence["span"])] == value and 0 < evidence["confidence"] <= 1
    assert reply["finish"] == "stop" and reply["usage"]["completion_tokens"] > 0


@pytest.fixture
def agent_model(smol):
    return OpenAIChatModel(MODEL, provider=OpenAIProvider(base_url=smol.url, api_key="unused"))


@pytest.mark.parametrize("output_type", [Person, NativeOutput(Person)], ids=["tool", "native"])
def test_an_agent_needs_no_retry_for_typed_output(output_type, agent_model):
    result = Agent(agent_model, output_type=output_type, retries=0).run_sync(MARIE[0]["content"])
    assert (result.output.age, result.output.city) == (44, "Paris")


def test_an_agent_runs_its_tool(agent_model):
    asked = []

    def get_weather(city: str) -> str:
        """Get the current weather in a city."""
        asked.append(city)
        return "It is 23 degrees and foggy."

    agent = Agent(agent_model, tools=[get_weather], retries=0, model_settings={"max_tokens": 40})
    answer = agent.run_sync(WEATHER[0]["content"]).output
    assert asked == ["Paris"]
    assert "23" in answer or "fog" in answer
