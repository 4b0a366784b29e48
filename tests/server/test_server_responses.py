"""The Responses API and the frameworks that users bring, each with its default settings."""

import asyncio

import openai
import pytest
from openai.types.responses import Response

from tests.server.test_server_clients import MARIE, MODEL, TOOLS, WEATHER, Person

QUESTION, CURIE = MARIE[0]["content"], (44, "Paris")


@pytest.fixture
def local(smol, monkeypatch):
    """Clients find the server as they would find OpenAI's."""
    for name in ("OPENAI_BASE_URL", "OPENAI_API_BASE"):
        monkeypatch.setenv(name, smol.url)
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")  # Traces would go to OpenAI.


@pytest.fixture
def weather():
    def get_weather(city: str) -> str:
        """Get the current weather in a city."""
        get_weather.asked.append(city)
        return "It is 23 degrees and foggy."

    get_weather.asked = []
    return get_weather


def test_a_response_has_openais_shape_whole_and_streamed(smol):
    ask = {"model": "any", "input": "What is the capital of France?", "max_output_tokens": 16}
    whole = Response.model_validate(smol.ask("/v1/responses", ask).json)
    with smol.client.responses.stream(**ask) as stream:
        events = list(stream)
    pieces = [event.delta for event in events if event.type == "response.output_text.delta"]
    assert "Paris" in whole.output_text and len(pieces) > 3
    assert "".join(pieces) == events[-1].response.output_text == whole.output_text
    assert [event.sequence_number for event in events] == list(range(len(events)))
    cut = smol.client.responses.create(**ask | {"max_output_tokens": 2})
    assert (cut.status, cut.incomplete_details.reason) == ("incomplete", "max_output_tokens")


def test_parse_and_a_tool_loop(smol):
    person = smol.client.responses.parse(model="any", input=MARIE, text_format=Person).output_parsed
    assert (person.age, person.city) == CURIE
    with smol.client.responses.stream(model="any", input=WEATHER, tools=TOOLS) as stream:
        (call,) = stream.get_final_response().output
    assert (call.name, call.parsed_arguments.city) == ("get_weather", "Paris")
    result = {"type": "function_call_output", "call_id": call.call_id, "output": "23 degrees, fog"}
    second = smol.client.responses.parse(model="any", input=[*WEATHER, call, result], tools=TOOLS)
    assert "23" in second.output_text or "fog" in second.output_text


@pytest.mark.parametrize(
    ("body", "param"),
    [
        ({"previous_response_id": "resp_1"}, "previous_response_id"),
        ({"background": True}, "background"),
        ({"tools": [{"type": "web_search"}]}, "tools[0].type"),
        ({"text": {"format": {"type": "json_schema", "schema": False}}}, "text.format"),
        ({"max_output_tokens": 0}, "max_output_tokens"),
        ({"input": [{"type": "item_reference", "id": "x"}]}, "input[0].type"),
        ({"messages": []}, "messages"),
    ],
)
def test_what_cannot_be_honoured_is_named(tiny, body, param):
    reply = tiny.ask("/v1/responses", {"input": "Hi"} | body)
    assert (reply.status, reply.json["error"]["param"]) == (400, param)


def test_pydantic_ai(local, weather):
    from pydantic_ai import Agent

    person = Agent(f"openai:{MODEL}", output_type=Person).run_sync(QUESTION).output
    answer = Agent(f"openai:{MODEL}", tools=[weather]).run_sync(WEATHER[0]["content"]).output
    assert (person.age, person.city) == CURIE
    assert weather.asked == ["Paris"] and ("23" in answer or "fog" in answer)


def test_the_openai_agents_sdk(local, weather):
    from agents import Agent, Runner, function_tool

    async def run():
        typed = await Runner.run(Agent("reader", output_type=Person), QUESTION)
        agent = Agent("forecaster", tools=[function_tool(weather)])
        streamed = Runner.run_streamed(agent, WEATHER[0]["content"])
        assert [event async for event in streamed.stream_events()]
        return typed.final_output, streamed.final_output

    person, answer = asyncio.run(run())
    assert (person.age, person.city) == CURIE
    assert weather.asked == ["Paris"] and ("23" in answer or "fog" in answer)


@pytest.mark.parametrize("options", [{}, {"use_responses_api": True}], ids=["chat", "responses"])
def test_langchain(local, weather, options):
    from langchain_openai import ChatOpenAI

    model = ChatOpenAI(model=MODEL, **options)
    person = model.with_structured_output(Person).invoke(QUESTION)
    (call,) = model.bind_tools([weather]).invoke(WEATHER[0]["content"]).tool_calls
    assert (person.age, person.city, call["args"]) == (*CURIE, {"city": "Paris"})
    assert "Paris" in "".join(x.text for x in model.stream("What is the capital of France?"))


def test_instructor(local):
    import instructor

    client = instructor.from_openai(openai.OpenAI())
    person = client.create(model=MODEL, response_model=Person, messages=MARIE)
    assert (person.age, person.city) == CURIE
