import dataclasses
import enum
import json
import pickle
from typing import Annotated, Literal

import jsonschema
import pytest

from edgegram import GrammarError, Sampling, ToolCaller, UsageError
from edgegram.runtime.engine import Engine
from edgegram.tasks.call_format import CallFormat
from edgegram.tasks.native_format import call_format
from edgegram.tasks.tools import read_tools
from tests.runtime.tiny import write_tiny
from tests.tasks import scripted

# The shape of Qwen's and Hermes' templates.
NATIVE = (
    "{% if tools %}<|im_start|>system\n{{ tools | tojson }}<|im_end|>{% endif %}"
    "{% for m in messages %}<|im_start|>{{ m.role + '\n' + m.content }}"
    "{% for c in m.tool_calls or [] %}{{ '' if loop.first else '\n' }}"
    '<call>{"name": "{{ c.function.name }}", "args": {{ c.function.arguments | tojson }}}</call>'
    "{% endfor %}<|im_end|>{% endfor %}{{ '<|im_start|>assistant\n' }}"
)


def get_weather(city: str, unit: Literal["celsius", "fahrenheit"] = "celsius"):
    """Get the weather forecast.

    Args:
        city: where to look
    """


def get_weather_alerts(region: str):
    """List storm warnings."""


def set_timer(minutes: int):
    """Start a countdown timer."""


TOOLS = [get_weather, get_weather_alerts, set_timer]
OSLO = {"name": "get_weather", "arguments": {"city": "Oslo"}}


def test_every_format_gives_the_same_tool():
    schema = {"type": "object", "properties": {"a": {"type": "string"}}}
    flat = {"name": "f", "description": "d", "parameters": schema}
    mcp = {"tools": [{"name": "f", "description": "d", "inputSchema": schema}]}
    forms = [[{"type": "function", "function": flat}], mcp, {"jsonrpc": "2.0", "result": mcp}]
    assert [read_tools(form) for form in forms] == [read_tools([flat])] * 3


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([], "at least one"),
        ([{"name": "a"}, {"name": "a"}], "two tools"),
        ([{"description": "x"}], "tool 1 needs a name"),
        ([{"type": "web_search"}], "web_search"),
        ([{"name": "a", "parameters": {"type": "string"}}], "schema of an object"),
        ([lambda x: x], "no type annotation"),
    ],
)
def test_bad_tools_are_refused(given, message):
    with pytest.raises(UsageError, match=message):
        read_tools(given)


def test_errors_name_the_tool_or_the_example():
    with pytest.raises(GrammarError, match="the tool 'a'"):
        ToolCaller([{"name": "a", "parameters": {"properties": {"x": {"type": "nothing"}}}}])
    with pytest.raises(UsageError, match="did you mean 'set_timer'"):
        ToolCaller(TOOLS, tool_choice="set_time")
    with pytest.raises(UsageError, match=r"example 1 .* /minutes is missing"):
        ToolCaller(TOOLS, examples=[{"input": "x", "output": {"name": "set_timer"}}])


class Colour(enum.Enum):
    RED = "red"


@dataclasses.dataclass
class Point:
    x: float
    y: float = 0


def test_a_function_is_described_by_its_types_and_docstring():
    def draw(points: list[Point], colour: Colour | None, size: Annotated[int, "in mm"] = 1):
        pass

    weather, drawing = read_tools([get_weather, draw])
    assert weather.description == "Get the weather forecast."
    assert weather.parameters["properties"]["city"]["description"] == "where to look"
    assert drawing.parameters["properties"]["size"]["description"] == "in mm"
    is_valid = jsonschema.Draft202012Validator(drawing.parameters).is_valid
    assert is_valid({"points": [{"x": 1}], "colour": "red"})
    assert not is_valid({"points": [{"y": 1}], "colour": None})
    assert not is_valid({"points": []})


@pytest.fixture
def call(real_engine):
    def call(text, *wishes, **options):
        caller = pickle.loads(pickle.dumps(ToolCaller(TOOLS, **options)))
        caller.bind(real_engine)
        job = caller.job(text) if isinstance(text, str) else caller.chat_job(text)
        wishes = (
            wish if isinstance(wish, str) else json.dumps(wish).replace('"name"', '"tool"')
            for wish in wishes
        )
        return scripted.run(real_engine, job, *wishes)

    return call


def test_whole_names_are_scored(call):
    alerts = {"name": "get_weather_alerts", "arguments": {"region": "Oslo"}}
    assert call("Oslo", alerts, OSLO).value == alerts
    assert call("Oslo", OSLO, alerts).value == OSLO


def test_arguments_are_copied_unless_told_otherwise(call):
    assert call("in OSLO", OSLO, ground=False).value == OSLO
    result = call("in OSLO", OSLO)
    assert result.value["arguments"] == {"city": "OSLO"}
    assert result.fields["/arguments/city"].span == (3, 7)


def test_a_named_tool_is_the_only_choice(call):
    timer = {"name": "set_timer", "arguments": {"minutes": 5}}
    assert call("Oslo", OSLO, timer, tool_choice="set_timer").value == timer


def test_auto_may_call_nothing(call):
    nothing = {"name": "(none)", "arguments": {}}
    assert call("Hello", nothing, tool_choice="auto").value is None
    assert call("Hello", [nothing], tool_choice="auto", parallel=True).value == []


def test_parallel_calls_end_before_a_repeat(call):
    rome = {"name": "get_weather", "arguments": {"city": "Rome"}}
    result = call("Oslo and Rome", [OSLO, rome, OSLO, rome], parallel=True)
    assert result.value == [OSLO, rome]
    assert result.fields["/1/arguments/city"].span == (9, 13)


def test_after_a_tool_result_the_model_replies(call):
    made = {"id": "1", "function": {"name": "get_weather", "arguments": '{"city": "Oslo"}'}}
    messages = [
        {"role": "user", "content": "Weather in Oslo?"},
        {"role": "assistant", "content": None, "tool_calls": [made]},
        {"role": "tool", "tool_call_id": "1", "content": "rain"},
    ]
    result = call(messages, "It rains.", OSLO, tool_choice="auto")
    assert (result.value, result.text) == (None, "It rains.")


def test_a_real_model_calls_the_right_tool(real_engine):
    caller = ToolCaller(TOOLS, model=real_engine)
    assert caller.call("Set a timer for 15 minutes").value == {
        "name": "set_timer",
        "arguments": {"minutes": 15},
    }


def test_a_template_with_tools_gives_its_own_format(tmp_path):
    engine = Engine(write_tiny(tmp_path / "native.gguf", template=NATIVE))
    found = call_format(engine, parallel=True)
    assert found == CallFormat(
        '<call>{"name": "', '", "args": ', '}</call>\n<call>{"name": "', found.closing, True
    )
    assert found.closing.startswith("}</call><|im_end|>")
    examples, sampling = [{"input": "Oslo?", "output": OSLO}], Sampling(max_tokens=90)
    caller = ToolCaller(TOOLS, model=engine, examples=examples, parallel=True, sampling=sampling)
    prompt = "".join(map(engine.tokenizer.spelling, caller.prefix))
    assert '"description": "Get the weather forecast."' in prompt
    assert '<call>{"name": "get_weather", "args": {"city": "Oslo"}}</call>' in prompt
    assert caller.call("Rome").value[0]["name"] in {tool.__name__ for tool in TOOLS}
    engine.close()
