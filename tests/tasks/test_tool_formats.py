"""Templates of each shape, written for these tests, with a stand-in for the weights."""

import logging

import jsonschema
import pytest

from edgegram import Sampling, ToolCaller
from edgegram.runtime.chat import Chat
from edgegram.runtime.engine import Engine
from edgegram.tasks.turn import Turn
from tests.runtime.tiny import write_tiny
from tests.tasks import scripted


def template(calls):
    return (
        "{% if tools %}<|im_start|>system\n{{ tools | tojson }}<|im_end|>{% endif %}"
        "{% for m in messages %}<|im_start|>{{ m.role + '\n' + m.content }}"
        f"{{% if m.tool_calls %}}{calls}{{% endif %}}<|im_end|>{{% endfor %}}"
        "{{ '<|im_start|>assistant\n' }}"
    )


PYTHON = template(
    "<calls>[{% for c in m.tool_calls %}{{ c.function.name }}("
    "{% for k, v in c.function.arguments.items() %}{{ k }}="
    "{% if v is string %}'{{ v }}'{% else %}{{ v }}{% endif %}{{ '' if loop.last else ', ' }}"
    "{% endfor %}){{ '' if loop.last else ', ' }}{% endfor %}]</calls>"
)
XML = template(
    "{% for c in m.tool_calls %}{{ '<call>\n<function=' + c.function.name + '>\n' }}"
    "{% for k, v in c.function.arguments.items() %}"
    "{{ '<parameter=' + k + '>\n' + v | string + '\n</parameter>\n' }}{% endfor %}"
    "{{ '</function>\n</call>' }}{% endfor %}"
)
WITH_IDS = (
    "{% for m in messages %}{% for c in m.tool_calls or [] %}"
    "{% if c.id | length != 9 %}{{ raise_exception('nine') }}{% endif %}{% endfor %}"
    "{% if m.role == 'tool' and m.tool_call_id != loop.previtem.tool_calls[0].id %}"
    "{{ raise_exception('another id') }}{% endif %}{% endfor %}"
) + template(
    '{% for c in m.tool_calls %}<call>{"name": "{{ c.function.name }}", "arguments": '
    "{{ c.function.arguments | tojson }}}</call>{% endfor %}"
)


def book(city: str, nights: int, breakfast: bool, guests: list[str], view: str | None = None):
    """Book a hotel room."""


def stop_music():
    """Stop the music."""


REQUEST = "Book 3 nights with breakfast in New York for Ada and Bo, then stop the music"
ARGUMENTS = {"city": "New York", "nights": 3, "breakfast": True, "guests": ["Ada", "Bo"]}
CALLS = [{"name": "book", "arguments": ARGUMENTS}, {"name": "stop_music", "arguments": {}}]
GUESTS = '["Ada", "Bo"]'


def in_python(*pairs):
    return f"<calls>[book({', '.join(map('='.join, pairs))}), stop_music()]</calls>"


def in_xml(*pairs):
    listed = "".join(f"<parameter={key}>\n{value}\n</parameter>\n" for key, value in pairs)
    last = "<call>\n<function=stop_music>\n</function>\n</call>"
    return f"<call>\n<function=book>\n{listed}</function>\n</call>{last}"


@pytest.fixture
def speaking(real_engine, monkeypatch):
    def speaking(text):
        chat = Chat(text, real_engine.tokenizer, real_engine.model.weights.eos, "model.gguf")
        monkeypatch.setattr(real_engine, "chat", chat)
        return real_engine

    return speaking


@pytest.mark.parametrize("ground", [None, False])
@pytest.mark.parametrize(
    ("text", "spell", "city"), [(PYTHON, in_python, '"New York"'), (XML, in_xml, "New York")]
)
def test_arguments_are_asked_for_in_the_models_own_spelling(speaking, text, spell, city, ground):
    pairs = [("city", city), ("nights", "3"), ("breakfast", "True"), ("guests", GUESTS)]
    # Each argument is asked as if it came first, or after those that the model wrote itself.
    wishes = [spell(*pairs), *(spell(*first, x) for x in pairs[1:] for first in ([], pairs[:1]))]
    wishes += [spell(*first, ("view", "None")) for first in ([], pairs[:1])]
    engine = speaking(text)
    caller = ToolCaller([book, stop_music], model=engine, parallel=True, ground=ground)
    result = scripted.run(engine, caller.job(REQUEST), *wishes)
    assert result.value == CALLS
    assert REQUEST[slice(*result.fields["/0/arguments/city"].span)] == "New York"


@pytest.mark.parametrize("text", [PYTHON, XML])
def test_any_weights_give_valid_calls_in_any_style(text, tmp_path):
    properties = {"code": {"type": "string", "pattern": "^[A-Z]{3}$"}, "note": {"type": "string"}}
    properties |= {"size": {"enum": ["S", 2, None]}, "extra": {"type": "object"}}
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    engine = Engine(write_tiny(tmp_path / "model.gguf", template=text))
    for seed in range(6):
        sampling = Sampling(temperature=seed % 3, seed=seed, max_tokens=90 + 9 * seed)
        tools = [{"name": "note", "parameters": schema}]
        caller = ToolCaller(tools, model=engine, ground=False, sampling=sampling)
        jsonschema.validate(caller.call('a "b" OSL').value["arguments"], schema)
    assert caller._format.style


def history(call_id):
    function = {"name": "stop_music", "arguments": "{}"}
    return [
        {"role": "user", "content": "Stop the music"},
        {"role": "assistant", "content": "", "tool_calls": [{"id": call_id, "function": function}]},
        {"role": "tool", "tool_call_id": call_id, "content": "stopped"},
    ]


AGAIN = '<call>{"name": "stop_music", "arguments": {}}</call>'


def test_a_call_that_was_made_already_does_not_leak_into_the_reply(speaking):
    engine, pieces = speaking(WITH_IDS), []
    caller = ToolCaller([book, stop_music], model=engine, tool_choice="auto")
    job = caller.chat_job(history("call_" + "x" * 24), Turn(on_text=pieces.append))
    result = scripted.run(engine, job, AGAIN)
    assert not result.value and "<call" not in result.text + "".join(pieces)


def test_a_call_after_some_words_is_a_call(speaking):
    engine = speaking(WITH_IDS)
    caller = ToolCaller([book, stop_music], model=engine, tool_choice="auto")
    result = scripted.run(engine, caller.chat_job(history("1")[:1]), "One moment.\n" + AGAIN)
    assert (result.text, result.value) == ("One moment.\n", CALLS[1])


def test_a_template_that_leaves_calls_out_is_known_by_its_tokens(tmp_path):
    marks = ["<|tool_call_start|>", "<|tool_call_end|>"]
    engine = Engine(write_tiny(tmp_path / "lfm.gguf", template=template(""), controls=marks))
    examples = [{"input": "Quiet!" + marks[0], "output": CALLS[1]}]
    prefix = ToolCaller([stop_music], model=engine, examples=examples).prefix
    assert f"{marks[0]}[stop_music()]{marks[1]}" in "".join(
        map(engine.tokenizer.spelling, prefix)
    ).replace("> [", ">[")
    assert prefix.count(engine.tokenizer.special[marks[0]]) == 1


def test_an_unknown_spelling_is_announced(tmp_path, caplog):
    engine = Engine(
        write_tiny(tmp_path / "odd.gguf", template=template("{{ m.tool_calls[0].function.name }}"))
    )
    with caplog.at_level(logging.WARNING, "edgegram"):
        assert ToolCaller([stop_music], model=engine).call("Stop").value == CALLS[1]
    assert "plain list of tools" in caplog.text


def test_tools_of_the_mcp_sdk_are_taken_as_they_are(real_engine):
    from mcp.types import ListToolsResult, Tool

    from edgegram.tasks.tools import read_tools

    schema = {"type": "object", "properties": {"city": {"type": "string"}}}
    tool = Tool(name="weather", description="The forecast.", inputSchema=schema)
    for given in (tool, [tool], ListToolsResult(tools=[tool])):
        (read,) = read_tools(given)
        assert (read.name, read.description, read.parameters) == (
            "weather",
            "The forecast.",
            schema,
        )


def test_the_right_one_of_hundreds_is_called_from_a_short_prompt(tuned_engine):
    from bench.other_tools import other_tools
    from tests.tasks.test_tool_calls import get_weather

    caller = ToolCaller([*other_tools(200), get_weather], model=tuned_engine)
    result = caller.call("Will it rain in Oslo?")
    assert result.value == {"name": "get_weather", "arguments": {"city": "Oslo"}}
    assert result.usage[0] < 1200
