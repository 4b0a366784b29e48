"""Tool calls in a template's own format, by a model that was trained on it."""

import json

import pytest

from edgegram import ToolCaller
from edgegram.tasks.native_format import call_format
from tests.tasks.test_tool_calls import OSLO, get_weather, set_timer


@pytest.fixture(scope="module")
def caller(default_engine):
    tools = [get_weather, set_timer]
    return ToolCaller(tools, model=default_engine, tool_choice="auto", parallel=True)


def test_the_format_is_read_off_the_template(default_engine):
    found = call_format(default_engine, parallel=True)
    assert (found.opening, found.is_native) == ('<tool_call>\n{"name": "', True)
    assert found.separator == '}\n</tool_call>\n<tool_call>\n{"name": "'


def test_it_calls_once_or_twice_or_not_at_all(caller):
    requests = ["Set a timer for 15 minutes", "Weather in Oslo and in Rome?", "Hi, how are you?"]
    timer, weather, greeting = (result.value for result in caller.map(requests))
    assert timer == [{"name": "set_timer", "arguments": {"minutes": 15}}]
    assert [call["arguments"]["city"] for call in weather] == ["Oslo", "Rome"]
    assert greeting == []


def test_it_replies_in_words_once_it_has_the_result(caller, default_engine):
    function = {"name": OSLO["name"], "arguments": json.dumps(OSLO["arguments"])}
    messages = [
        {"role": "user", "content": "Weather in Oslo?"},
        {"role": "assistant", "tool_calls": [{"id": "1", "function": function}]},
        {"role": "tool", "tool_call_id": "1", "content": "17 degrees"},
    ]
    result = default_engine.submit(caller.chat_job(messages), caller.prefix).result()
    assert not result.value
    assert "17" in result.text and "<tool_call>" not in result.text
