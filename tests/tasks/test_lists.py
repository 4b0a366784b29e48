"""A list has every thing that the model can name, and nothing else."""

import json

import jsonschema
import pytest

from edgegram import Extractor

PEOPLE = [{"name": "Ada", "age": 36}, {"name": "Bob", "age": 41}]
TEXT = "so Ada is 36 and Bob is 41"


def test_a_list_goes_on_if_the_model_can_name_another_thing(extract):
    wishes = json.dumps(PEOPLE[:1]), json.dumps(PEOPLE)
    assert extract("name, age int", TEXT, *wishes, many=True).value == PEOPLE
    wishes = '{"names": ["Ada"]}', '{"names": ["Ada", "Bob"]}'
    assert extract("names! str[]", TEXT, *wishes).value == {"names": ["Ada", "Bob"]}


def test_it_ends_if_the_model_would_repeat_or_invent(extract):
    for more in ("Ada", "Zoe"):
        wishes = '{"names": ["Ada"]}', json.dumps({"names": ["Ada", more]})
        result = extract("names! str[]", "Ada met Bob, said Ada", *wishes)
        assert (result.value, list(result.fields)) == ({"names": ["Ada"]}, ["/names/0"])


def test_it_does_not_go_on_past_the_schema(extract):
    schema = {"type": "array", "items": {"type": "string"}, "maxItems": 1}
    value = extract(schema, TEXT, '["Ada"]', '["Ada", "Bob"]').value
    jsonschema.validate(value, schema)
    assert value == ["Ada"]


def test_it_does_not_go_on_with_the_value_of_another_field(extract):
    wishes = '{"host": "Bob"}', '{"guests": ["Ada"]}', '{"guests": ["Ada", "Bob"]}'
    assert extract("host, guests! str[]", TEXT, *wishes).value == {"host": "Bob", "guests": ["Ada"]}


def test_an_item_needs_its_name(extract):
    assert extract("name, age int", "rain", '[{"name": "Jo", "age": 25}]', many=True).value == []


def test_the_real_model_finds_both(real_engine):
    result = Extractor("name, age int", model=real_engine, many=True).extract(
        "Ada is 36 and Bob is 41."
    )
    assert result.value == PEOPLE


@pytest.mark.parametrize("text", ["Oslo", "oslo", "New York"])
def test_a_record_may_be_nothing_but_the_value(real_engine, text):
    assert Extractor("city", model=real_engine, many=True).extract(text).value == [{"city": text}]
    assert Extractor("city", model=real_engine).extract(text).value == {"city": text}
