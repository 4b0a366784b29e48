import json
import pickle
import random
import threading
import zipfile
from pathlib import Path

import jsonschema
import numpy as np
import pytest

import edgegram
from edgegram import Extractor, ModelError, UsageError
from edgegram.learning import sampling
from edgegram.learning.words import Words
from edgegram.runtime.engine import Engine
from edgegram.runtime.options import Techniques
from edgegram.runtime.states import StateReader
from tests.learning.jobs import LOG_SCHEMA, ORDER_SCHEMA, log_rows, order_rows
from tests.runtime.tiny import write_quantized, write_tiny

NO_MODEL = "/no/such/model.gguf"


@pytest.fixture(scope="module")
def log_job():
    return edgegram.learn(LOG_SCHEMA, log_rows(80), model=NO_MODEL)


@pytest.fixture(scope="module")
def topics(real_engine):
    """No word tells the class of a new text, so only the model's states can."""
    things = {
        "animal": "dog cat horse lion tiger sheep goat rabbit wolf monkey zebra mouse cow bear fox",
        "country": "France Japan Brazil Kenya Spain Egypt Peru Italy India Chile Norway Iran Cuba",
    }
    rows = [
        {"input": f"I read about {thing}", "output": {"topic": topic}}
        for topic, listed in things.items()
        for thing in listed.split()
    ]
    return edgegram.learn("topic animal|country", rows, model=real_engine)


def test_a_log_is_learned_and_read_with_no_model(log_job):
    rows, extractor = log_rows(600, seed=1), Extractor(learned=log_job, model=NO_MODEL)
    results = list(extractor.map(row["input"] for row in rows))
    assert not log_job.needs_model
    assert [result.value for result in results] == [row["output"] for row in rows]
    assert list(results[0].value) == ["time", "host", "level", "user", "port", "message"]
    assert extractor.routes == {"learned": 600, "unsure": 0, "unfamiliar": 0, "invalid": 0}
    for row, result in zip(rows, results, strict=True):
        for key, value in row["output"].items():
            span = result.fields[f"/{key}"].span
            assert (span and row["input"][slice(*span)]) == (value and str(value))


def test_spacing_colours_and_the_month_change_nothing(log_job):
    text = "Jan  3 09:41 aaa [\x1b[31mWARN\x1b[0m]\tbad  password, user=zed\r\n"
    result = Extractor(learned=log_job, model=NO_MODEL).extract(text)
    assert (result.value["time"], result.value["message"]) == (
        "Jan 3 09:41",
        "bad password, user=zed",
    )
    assert [text[slice(*result.fields[x].span)] for x in ("/level", "/user")] == ["WARN", "zed"]


def test_nested_objects_lists_classes_dates_and_numbers(real_engine, tmp_path):
    edgegram.learn(ORDER_SCHEMA, order_rows(100), model=real_engine).save(tmp_path / "job")
    extractor, rows = Extractor(learned=tmp_path / "job", model=NO_MODEL), order_rows(30, seed=1)
    assert [extractor.extract(row["input"]).value for row in rows] == [x["output"] for x in rows]


def test_many_things_in_a_record(real_engine, tmp_path):
    rows = [{**row, "output": row["output"]["items"]} for row in order_rows(80)]
    schema = ORDER_SCHEMA["properties"]["items"]["items"]
    edgegram.learn(schema, rows[:70], many=True, model=real_engine).save(tmp_path / "job")
    results = Extractor(learned=tmp_path / "job", ask_below=0).map(x["input"] for x in rows[70:])
    assert [[x.value for x in each.split()] for each in results] == [x["output"] for x in rows[70:]]


def test_a_new_kind_of_line_goes_to_the_model_and_order_is_kept(log_job, real_engine):
    known = log_rows(2, seed=2)
    texts = [
        known[0]["input"],
        "Dec 11 09:30 aaa [WARN] fan stopped by mia",
        None,
        known[1]["input"],
    ]
    extractor = Extractor(learned=log_job, model=real_engine)
    first, new, blank, last = (result.value for result in extractor.map(texts))
    assert (first, blank, last) == (known[0]["output"], None, known[1]["output"])
    assert (
        new
        == Extractor(LOG_SCHEMA, model=real_engine, examples=log_job.options["examples"])
        .extract(texts[1])
        .value
    )
    assert (extractor.routes["unfamiliar"], extractor.routes["learned"]) == (1, 2)
    Extractor(learned=log_job, model=NO_MODEL, ask_below=0).extract(texts[1])


def test_a_value_that_breaks_the_schema_goes_to_the_model(real_engine):
    port = {"type": ["integer", "null"], "maximum": 60000}
    schema = {"type": "object", "properties": {"port": port}, "required": ["port"]}
    rows = [{**row, "output": {"port": row["output"]["port"]}} for row in log_rows(60)]
    extractor = Extractor(learned=edgegram.learn(schema, rows), model=real_engine, ask_below=0)
    jsonschema.validate(
        extractor.extract("Dec 11 09:30 aaa [INFO] listening on port 99999").value, schema
    )
    assert extractor.routes["invalid"] == 1


def test_a_field_that_cannot_be_learned_is_named_and_written(real_engine):
    rows = log_rows(40)
    for number, row in enumerate(rows):
        row["output"]["summary"] = f"Something happened, for the {number}th time."
    learned = edgegram.learn(LOG_SCHEMA + ", summary!", rows, model=real_engine)
    assert list(learned.unlearned) == ["summary"]
    (row,) = log_rows(1, seed=3)
    extractor = Extractor(
        learned=learned, model=real_engine, sampling=edgegram.Sampling(max_tokens=90)
    )
    value = extractor.extract(row["input"]).value
    assert isinstance(value.pop("summary"), str)
    assert value == row["output"]


def test_states_tell_what_no_word_does(topics, real_engine):
    extractor = Extractor(learned=topics, model=real_engine, ask_below=0)
    results = extractor.map(f"I read about {x}" for x in ("elephant", "Germany", "deer", "Mexico"))
    assert [result.value["topic"] for result in results] == ["animal", "country"] * 2
    assert topics.needs_model and topics.overall > 0.8
    assert (
        pickle.loads(pickle.dumps(extractor)).extract("I read about Poland").value["topic"]
        == "country"
    )


def test_another_model_is_refused(topics, tmp_path):
    with pytest.raises(ModelError, match="learned on smollm2-135m"):
        Extractor(learned=topics, model=write_tiny(tmp_path / "other.gguf")).extract("a dog")


def test_it_teaches_itself_and_says_so(tuned_engine):
    rows = [row for row in log_rows(90) if row["output"]["port"]]
    texts = (row["input"] for row in rows)
    learned = edgegram.learn("port int", records=texts, sample=16, model=tuned_engine)
    confidences = [row["confidence"] for row in learned.labels]
    assert learned.is_self_taught and len(confidences) == 16 and confidences == sorted(confidences)
    results = Extractor(learned=learned, model=tuned_engine).map(row["input"] for row in rows)
    assert [result.value["port"] for result in results] == [row["output"]["port"] for row in rows]


def test_a_rare_kind_is_in_the_sample():
    texts = [f"user {n} logged in from home" for n in range(500)] + [
        "disk 1 failed",
        "disk 2 failed",
    ]
    assert {texts[at][:4] for at in sampling.varied(texts, 3)} == {"user", "disk"}


def test_a_result_comes_before_the_next_record(log_job):
    (row,), answered = log_rows(1), threading.Event()

    def slow():
        yield row["input"]
        assert answered.wait(60)
        raise UsageError("the pipe broke")

    results = Extractor(learned=log_job).map(slow())
    assert next(results).value == row["output"]
    answered.set()
    with pytest.raises(UsageError, match="the pipe broke"):
        next(results)


def test_any_text_gives_a_valid_value(log_job):
    rng, letters = random.Random(0), "ab Z9 \n\t-.,:[]=é東😀\ud800\x00\x1b\u0301"
    texts = ["", " ", *("".join(rng.choices(letters, k=rng.randrange(30))) for _ in range(300))]
    extractor = Extractor(learned=log_job, model=NO_MODEL, ask_below=0)
    for result in [*extractor.map(texts), extractor.extract("")]:
        jsonschema.validate(result.value, extractor.schema)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (log_rows(5), "at least 8 different rows, and there are 5"),
        (log_rows(1) * 20, "there are 1"),
        ([*log_rows(9), {"input": "x", "output": {"port": "x"}}], "example 10 does not match"),
    ],
)
def test_unusable_rows_are_refused(rows, message):
    with pytest.raises(UsageError, match=message):
        edgegram.learn(LOG_SCHEMA, rows, model=NO_MODEL)


def test_a_damaged_file_is_refused_or_whole(log_job, tmp_path):
    log_job.save(path := tmp_path / "job")
    data, rng, (row,) = path.read_bytes(), random.Random(0), log_rows(1, seed=5)
    refused = 0
    for at in [*rng.sample(range(len(data)), 30), *range(len(data) - 300, len(data), 7)]:
        for damaged in (data[:at], data[:at] + bytes([data[at] ^ 0x55]) + data[at + 1 :]):
            path.write_bytes(damaged)
            try:
                assert Extractor(learned=path).extract(row["input"]).value == row["output"]
            except UsageError as error:
                refused += "damaged" in error.message
    assert refused > 100


def test_a_newer_format_is_named(tmp_path):
    with zipfile.ZipFile(tmp_path / "job", "w") as archive:
        archive.writestr("description.json", json.dumps({"format": 2}))
    with pytest.raises(UsageError, match="newer edgegram"):
        Extractor(learned=tmp_path / "job")


def test_a_file_of_the_first_format_gives_its_values():
    rows, extractor = log_rows(50, seed=7), Extractor(learned=Path(__file__).with_name("log-1.egl"))
    assert [x.value for x in extractor.map(x["input"] for x in rows)] == [x["output"] for x in rows]
    assert extractor.routes["learned"] == 50


def states_of(engine, texts):
    words, reader = Words(texts), StateReader(engine.model, 1)
    return reader.read([words.for_model(number) for number in range(len(texts))])


def test_our_states_are_those_of_llama_cpp(tmp_path):
    path, texts = write_quantized(tmp_path / "model.gguf"), ["a city", "", "name: é " * 120, "x"]
    ours, theirs = (Engine(path, techniques=Techniques(own_kernels=x)) for x in (True, False))
    for one, other in zip(states_of(ours, texts), states_of(theirs, texts), strict=True):
        assert one.shape == other.shape
        assert np.all((one * other).sum(1) > 0.99)


@pytest.mark.parametrize("architecture", ["llama", "mamba"])
def test_a_text_has_the_same_states_in_any_company(tmp_path, architecture):
    engine = Engine(write_tiny(tmp_path / "model.gguf", architecture))
    alone, beside = states_of(engine, ["a name"]), states_of(engine, ["the city", "a name"])
    assert alone[0] == pytest.approx(beside[1], abs=1e-4)
    assert alone[0] != pytest.approx(beside[0], abs=1e-2)
