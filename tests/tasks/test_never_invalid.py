"""What is written matches the user's own schema, however that was composed and spelt."""

import json
from decimal import Decimal

import pydantic
import pytest

import edgegram
from edgegram import Extractor, Grammar, RecordError, Sampling, ToolCaller
from edgegram.grammar.schema.compose import list_of
from edgegram.tasks import answer_form
from edgegram.tasks import extract as extracting
from edgegram.tasks.tools import read_tools
from tests.schema.referring_schemas import WAYS, referring_schema, two_levels, validate

pytestmark = pytest.mark.slow

SEEDS = range(2 * len(WAYS))
LONG = Decimal("0.12345678901234567890123")


@pytest.mark.parametrize("seed", SEEDS)
def test_references_keep_their_meaning_in_a_list(seed):
    schema = referring_schema(seed)
    validate(value := two_levels(schema), schema)
    grammar = Grammar.from_schema(list_of(schema))
    assert grammar.matches(json.dumps([value, value]))
    assert not grammar.matches(json.dumps([{**value, "next": [[value]]}]))
    if schema.get("$id") != "#top":  # jsonschema takes no anchor from an id that has an address.
        validate([value], list_of(schema))


@pytest.mark.parametrize("seed", SEEDS)
def test_random_weights_give_valid_values_on_every_path(random_engine, seed):
    schema, texts = referring_schema(seed), ["a", "b 1", "2 a b"]
    options = {"model": random_engine, "sampling": Sampling(2, seed=seed, max_tokens=120)}
    for result in Extractor(schema, **options).map(texts):
        validate(result.value, schema)
    for result in Extractor(schema, many=True, **options).map(texts):
        assert result.error is None
        for thing in result.value:
            validate(thing, schema)
    for result in ToolCaller([{"name": "f", "parameters": schema}], **options).map(texts):
        validate(result.value["arguments"], schema)


@pytest.mark.parametrize("seed", range(len(WAYS)))
def test_many_can_follow_a_reference_to_the_root(extract, seed):
    schema = referring_schema(seed)
    wish = [two_levels(schema)]
    assert extract(schema, "a 1 1", json.dumps(wish), many=True).value == wish


def test_a_fault_in_composing_fails_the_record(extract, monkeypatch):
    monkeypatch.setattr(extracting, "list_of", lambda schema: {"type": "array", "items": schema})
    boss = {"anyOf": [{"$ref": "#"}, {"type": "null"}]}
    schema = {"type": "object", "properties": {"id": {"type": "integer"}, "boss": boss}}
    with pytest.raises(RecordError, match="breaks the schema: /0/boss"):
        extract(schema, "1 and 2", '[{"id": 1, "boss": [{"id": 2, "boss": null}]}]', many=True)


def test_a_fault_in_narrowing_fails_a_generation(random_engine, monkeypatch):
    wrong = Grammar.from_schema({"const": 2}, narrow=True, spaced=True)
    monkeypatch.setattr(answer_form, "generation_grammar", lambda *_: wrong)
    with pytest.raises(RecordError, match="breaks the schema"):
        edgegram.generate("x", Grammar.from_schema({"const": 1}), model=random_engine)


def test_the_models_of_a_function_keep_their_own_definitions():
    def owner(kind):
        return pydantic.create_model("Owner", item=(pydantic.create_model("Item", x=kind), ...))

    def link(first: owner(int), second: owner(str)):
        pass

    grammar = Grammar.from_schema(read_tools([link])[0].parameters)
    number, word = ({"item": {"x": x}} for x in (1, "a"))
    assert grammar.matches(json.dumps({"first": number, "second": word}))
    assert not grammar.matches(json.dumps({"first": number, "second": number}))
    assert not grammar.matches(json.dumps({"first": word, "second": word}))


@pytest.mark.parametrize("number", ["1e400", "-1e-400", str(LONG), "123456789012345678901.5"])
def test_a_number_keeps_its_digits(random_engine, number):
    schema = f'{{"properties": {{"x": {{"const": {number}}}}}, "required": ["x"]}}'
    assert Extractor(schema, model=random_engine).extract("x").value == {"x": Decimal(number)}


def test_a_number_is_a_float_wherever_that_is_the_same_number(extract):
    assert type(extract("x float", "only 12.50", '{"x": 12.50}').value["x"]) is float
    assert extract("x float", f"x is {LONG}", f'{{"x": {LONG}}}').value == {"x": LONG}
