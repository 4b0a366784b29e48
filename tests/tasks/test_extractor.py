import json
import pickle
import subprocess
import sys
import threading

import jsonschema
import pydantic
import pytest

from edgegram import Extractor, GrammarError, Sampling, UsageError, evaluate
from edgegram.text.source import for_model

ADA = "Ada Lovelace, 36, lives in London"


def test_the_first_example(real_engine):
    result = Extractor("name, age int, city", model=real_engine).extract(ADA)
    assert result.value == {"name": "Ada Lovelace", "age": 36, "city": "London"}
    details = result.details()
    assert (details["finish"], details["fields"]["/city"]["span"]) == ("stop", [27, 33])


def test_a_pydantic_model_is_a_schema(real_engine):
    class Place(pydantic.BaseModel):
        city: str

    class Person(pydantic.BaseModel):
        name: str = pydantic.Field(max_length=40)
        home: Place | None = None

    for many in (False, True):
        result = Extractor(Person, model=real_engine, many=many).extract(ADA)
        assert Person(**result.split()[0].value).name == "Ada Lovelace"


def test_the_prompt_shows_descriptions_options_instruction_and_examples(real_engine):
    example = {"input": "Bob is glad", "output": {"name": "Bob", "mood": "happy"}}
    extractor = Extractor(
        "name: who it is, mood happy|sad",
        model=real_engine,
        instruction="Mind the gap.",
        examples=[example],
    )
    prompt = b"".join(map(real_engine.vocab.token_bytes, extractor.prefix)).decode()
    for shown in ("name: who it is", '"happy", "sad"', "Mind the gap.", "Bob is glad", '"Bob"'):
        assert shown in prompt


def test_files_saved_in_other_ways_give_the_same_prompt():
    assert for_model("a\xa0b  \r\n\x1b[1mc\x1b[0m\rd\n") == "a b\nc\nd"


@pytest.mark.parametrize(
    ("example", "message"),
    [
        ({"input": "x", "output": {"name": "A", "age": "36"}}, "example 1 .* /age is not allowed"),
        ({"input": "x", "output": {"name": "A"}}, "example 1 .* /age is missing"),
        ({"input": "x", "output": {"name": "A", "age": float("nan")}}, "not JSON"),
        ({"output": {}}, "example 1: expected"),
    ],
)
def test_a_bad_example_is_refused_before_any_model_loads(example, message):
    with pytest.raises(UsageError, match=message):
        Extractor("name, age int", model="no-such-model", examples=[example])


def test_a_bad_schema_is_refused():
    with pytest.raises(GrammarError):
        Extractor({"type": "nothing"})


def test_a_budget_that_holds_no_output_is_refused_before_generating(real_engine):
    extractor = Extractor("name, age int", model=real_engine, sampling=Sampling(max_tokens=3))
    with pytest.raises(UsageError, match="no valid output fits in 3 tokens"):
        next(extractor.map([ADA]))


def test_empty_input_loads_no_model():
    extractor = Extractor("name", model="no-such-model")
    assert [result.value for result in extractor.map([None, None])] == [None, None]
    assert extractor.stats is None


def test_importing_loads_neither_numba_nor_llama():
    code = "import sys, edgegram; edgegram.Extractor('a'); edgegram.ToolCaller; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numba", "llama_cpp"} & set(loaded)


def test_it_pickles_without_its_model(real_engine):
    extractor = Extractor("name, age int", model=real_engine)
    expected = extractor.extract(ADA).value
    with pickle.loads(pickle.dumps(extractor)) as copy:
        assert copy.stats is None
        assert copy.extract(ADA).value == expected


def test_one_bad_record_does_not_stop_the_rest(real_engine):
    digits = {"type": "string", "pattern": "^\\d+$", "x-grounded": True}
    results = list(Extractor(digits, model=real_engine).map(["a 1", "none", None, 7, "b 22"]))
    assert [result.value for result in results] == ["1", None, None, None, "22"]
    assert [result.error is not None for result in results] == [False, True, False, True, False]


def test_map_does_not_wait_for_a_slow_producer(real_engine):
    answered = threading.Event()

    def records():
        yield "Ada Lovelace"
        assert answered.wait(60)
        yield "Alan Turing"

    results = Extractor("name!", model=real_engine).map(records())
    assert next(results).value == {"name": "Ada Lovelace"}
    answered.set()
    assert [result.value for result in results] == [{"name": "Alan Turing"}]


@pytest.fixture
def weather(data):
    folder = data / "extraction" / "weather"
    rows = [json.loads(line) for line in (folder / "dev.jsonl").read_bytes().splitlines()]
    return json.loads((folder / "schema.json").read_bytes()), rows


def test_weather_is_valid_at_a_high_temperature_and_a_low_budget(real_engine, weather):
    schema, rows = weather
    sampling = Sampling(temperature=2, max_tokens=80, seed=0)
    extractor = Extractor(schema, model=real_engine, sampling=sampling)
    for result in extractor.map(row["input"] for row in rows[:6]):
        jsonschema.validate(result.value, schema)
        assert result.usage[1] <= 80


def test_weather_is_read_far_better_than_under_the_schema_alone(real_engine, weather):
    schema, rows = weather
    report = evaluate(Extractor(schema, model=real_engine), rows[:12])
    assert report.valid == 1
    assert report.overall.f1 > 0.3
