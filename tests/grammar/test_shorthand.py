import jsonschema
import pytest

from edgegram import GrammarError
from edgegram.grammar.shorthand import parse_shorthand

STRING = {"type": "string"}


def test_every_field_is_present_and_nullable_unless_marked():
    assert parse_shorthand("name!, age int, tags str[], email: a hint, mood happy|sad") == {
        "type": "object",
        "properties": {
            "name": STRING,
            "age": {"type": ["integer", "null"]},
            "tags": {"type": ["array", "null"], "items": STRING},
            "email": {"type": ["string", "null"], "description": "a hint"},
            "mood": {"type": ["string", "null"], "enum": ["happy", "sad", None]},
        },
        "required": ["name", "age", "tags", "email", "mood"],
        "additionalProperties": False,
    }


@pytest.mark.parametrize(
    ("field", "schema"),
    [
        ("x! float", {"type": "number"}),
        ("x Bool!: is it so?", {"type": "boolean", "description": "is it so?"}),
        ("x![]", {"type": "array", "items": STRING}),
        ("x[]!", {"type": "array", "items": STRING}),
        ("x! url", {**STRING, "format": "uri"}),
        ("x!=", {**STRING, "x-grounded": True}),
        ("x~!: a summary", {**STRING, "description": "a summary", "x-grounded": False}),
        ('x!: "red, or else: blue"', {**STRING, "description": "red, or else: blue"}),
        ('x!: "quoted" at first', {**STRING, "description": '"quoted" at first'}),
        ('x! very good | n/a | "a, b"', {**STRING, "enum": ["very good", "n/a", "a, b"]}),
        ('x! "int"|str', {**STRING, "enum": ["int", "str"]}),
        ("x! 1|2|-3", {"type": "integer", "enum": [1, 2, -3]}),
        ("x! 01|2", {**STRING, "enum": ["01", "2"]}),
        ("x! (a|b)[]", {"type": "array", "items": {**STRING, "enum": ["a", "b"]}}),
        ("x! a|b[]", {"type": "array", "items": {**STRING, "enum": ["a", "b"]}}),
    ],
)
def test_fields(field, schema):
    assert parse_shorthand(field)["properties"] == {"x": schema}


def test_names_lines_and_nested_objects():
    schema = parse_shorthand(
        '"first name"\n größe int,\nitems! {name!: what, price float: cost}[],'
    )
    jsonschema.Draft202012Validator.check_schema(schema)
    validator = jsonschema.Draft202012Validator(schema)
    value = {"first name": None, "größe": 3, "items": [{"name": "tea", "price": None}]}
    assert validator.is_valid(value)
    assert not validator.is_valid({**value, "items": [{"name": None, "price": 1}]})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" ", "expected a field's name"),
        ("age itn", r"(?s)1:5: unknown type 'itn'.*did you mean 'int'"),
        ("name age city", "unknown type 'age city'"),
        ("a, b, a", "1:7: the field 'a' is given twice"),
        ("age int|null", "joins choices, not types"),
        ("mood happy|", "expected a choice"),
        ("tags str[", "expected ','"),
        ("a=~", "both = and ~"),
        ("a {b", "never closed"),
        ("a}", "closes nothing"),
        ("a {" * 10_000, "nest"),
        ("a" + "[]" * 10_000, "nest"),
    ],
    ids=lambda value: value[:24],
)
def test_errors(text, message):
    with pytest.raises(GrammarError, match=message):
        parse_shorthand(text)
