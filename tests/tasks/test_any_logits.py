"""Whatever the weights say, a result is valid and its grounded values are spans."""

import json
import random
import re

import jsonschema
import pytest

from edgegram import Extractor, Sampling, ToolCaller
from edgegram.grammar.shorthand import parse_shorthand
from edgegram.grounding.values import leaves, pointer

pytestmark = pytest.mark.slow

TEXT = {"type": "string", "maxLength": 12}
SCHEMAS = [
    parse_shorthand("name, age int, city!, tags str[], mood happy|sad, ok bool, total= float"),
    parse_shorthand("items! {name!, count= int, parts str[]}[], when date, title"),
    {"type": "array", "items": TEXT, "minItems": 2, "maxItems": 5, "uniqueItems": True},
    {
        "properties": {"a/b": TEXT, 'q"': {"enum": [1, 12, "x", None]}, "no": False},
        "required": ["z"],
    },
    {"anyOf": [{"type": "string"}, {"type": "integer", "x-grounded": True}]},
    {"type": "object", "additionalProperties": TEXT, "propertyNames": {"maxLength": 2}},
    {"properties": {"name": TEXT, "next": {"$ref": "#"}}, "type": "object"},
    {
        "type": "object",
        "properties": {"a": {"type": ["string", "null"]}, "b": {"type": "string"}},
        "required": ["a", "b"],
        "if": {"properties": {"a": {"type": "null"}}},
        "then": {"properties": {"b": {"maxLength": 3}}},
        "additionalProperties": False,
    },
    {
        "type": "array",
        "prefixItems": [TEXT, {"type": "number", "x-grounded": True}],
        "items": False,
    },
    {"type": "integer", "minimum": 3, "x-grounded": True},
    {
        "type": "array",
        "items": {
            "anyOf": [
                {"properties": {"k": {"const": 1}, "a": TEXT}, "required": ["k", "a"]},
                {
                    "properties": {"b": {"type": "array"}, "a": {"type": "integer"}},
                    "required": ["a"],
                },
                {"enum": [[1], {"z": None}]},
            ]
        },
        "minItems": 1,
    },
    {"type": "object", "properties": {"a": TEXT}, "minProperties": 2},
    parse_shorthand("ns float[], days date[], at datetime, rows {n! float, k! a|b, d! date}[]"),
]
WORDS = [
    "Ada",
    "ß",
    "北京",
    '"',
    "\\",
    "12",
    "-3.5",
    "ten",
    "4 May 2021",
    ",",
    "\n",
    "  ",
    "e\u0301",
    "\x01",
    "😀",
]


def texts(seed, count=4):
    chooser = random.Random(seed)
    return ["", *(" ".join(chooser.choices(WORDS, k=chooser.randint(1, 9))) for _ in range(count))]


def check(schema, text, result):
    if result.error:
        assert re.match("no span of the text|the text gives", result.error.message)
        return
    jsonschema.validate(result.value, schema)
    values = {pointer(path): value for path, value in leaves(result.value)}
    assert values.keys() == result.fields.keys()
    for where, evidence in result.fields.items():
        assert 0 <= evidence.confidence <= 1
        if evidence.grounded and isinstance(values[where], str) and "2021-" not in values[where]:
            assert " ".join(text[slice(*evidence.span)].split()) == values[where]
    json.dumps(result.details(), allow_nan=False)


@pytest.mark.parametrize("ground", [None, True, False])
@pytest.mark.parametrize("number", range(len(SCHEMAS)))
def test_results_are_valid_and_grounded(random_engine, number, ground):
    for temperature in (0, 2):
        sampling = Sampling(temperature=temperature, seed=number, max_tokens=130)
        extractor = Extractor(
            SCHEMAS[number], model=random_engine, ground=ground, sampling=sampling
        )
        records = texts(number + temperature)
        results = list(extractor.map(records))
        assert any(result.error is None for result in results)
        for text, result in zip(records, results, strict=True):
            check(SCHEMAS[number], text, result)


@pytest.mark.parametrize("number", range(len(SCHEMAS)))
def test_the_least_budget_gives_a_valid_value(random_engine, number):
    least = len(Extractor(SCHEMAS[number]).grammar.compile(random_engine.vocab).matcher().ending())
    for extra in (0, 1, 5):
        sampling = Sampling(temperature=1, seed=extra, max_tokens=least + extra)
        extractor = Extractor(SCHEMAS[number], model=random_engine, sampling=sampling)
        for text, result in zip(texts(extra), extractor.map(texts(extra)), strict=True):
            check(SCHEMAS[number], text, result)


@pytest.mark.parametrize("parallel", [False, True])
def test_calls_are_valid(random_engine, parallel):
    tools = {"get": SCHEMAS[0], "get_all": SCHEMAS[7], 'né"e': {"type": "object"}}
    listed = [{"name": name, "parameters": schema} for name, schema in tools.items()]
    sampling = Sampling(temperature=1, seed=1, max_tokens=300)
    caller = ToolCaller(listed, model=random_engine, parallel=parallel, think=3, sampling=sampling)
    for result in caller.map(texts(0)):
        for call in result.split():
            jsonschema.validate(call.value["arguments"], tools[call.value["name"]])


def test_an_object_that_can_only_be_null(random_engine):
    schema = {"type": ["object", "null"], "properties": {"a": False}, "required": ["a"]}
    assert Extractor(schema, model=random_engine).extract("x").value is None
