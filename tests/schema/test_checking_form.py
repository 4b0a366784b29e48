"""What the Test Suite leaves out: spellings, older drafts, OpenAPI, pydantic, and hard logic."""

import datetime
import json
from decimal import Decimal
from typing import Annotated, Literal

import pytest

from edgegram.grammar.grammar import Grammar
from edgegram.grammar.schema import validate
from tests.schema.random_schemas import DRAFT_4, DRAFT_7

DRAFT_2019 = "https://json-schema.org/draft/2019-09/schema"
TEXT = {"type": "string"}

CASES = {
    "a constant object in any order and spelling": (
        {"const": {"a": [1, "é"], "b": None}},
        [' { "b" : null ,\n"\\u0061":[ 1.0 , "\\u00e9" ] } '],
        ['{"a":[1,"é"]}', '{"a":[true,"é"],"b":null}'],
    ),
    "draft 4 integers have no fraction": (
        {"$schema": DRAFT_4, "type": "integer", "enum": [1, 2]},
        ["1"],
        ["1.0", "3"],
    ),
    "later integers may": ({"type": "integer"}, ["1.0", "1e2"], ["1.5"]),
    "draft 4 exclusive flags": (
        {"$schema": DRAFT_4, "minimum": 1, "exclusiveMinimum": True, "maximum": 2},
        ["1.5", "2"],
        ["1", "2.1"],
    ),
    "draft 7 ignores what stands beside $ref": (
        {"$schema": DRAFT_7, "$ref": "#/definitions/s", "maxLength": 1, "definitions": {"s": TEXT}},
        ['"abc"'],
        ["1"],
    ),
    "draft 7 tuples": (
        {"$schema": DRAFT_7, "items": [TEXT], "additionalItems": {"type": "null"}},
        ["[]", '["a", null]'],
        ["[null]", '["a", "b"]'],
    ),
    "draft 4 ids": (
        {"$schema": DRAFT_4, "items": {"$ref": "#s"}, "definitions": {"s": {"id": "#s", **TEXT}}},
        ['["a"]'],
        ["[1]"],
    ),
    "older keywords without $schema": (
        {"items": [TEXT], "dependencies": {"a": ["b"], "c": {"required": ["d"]}}},
        ['["a", 1]', '{"a":1,"b":1}', '{"b":1,"d":1}'],
        ["[1]", '{"a":1}', '{"c":1}'],
    ),
    "draft 2019 recursion": (
        {
            "$schema": DRAFT_2019,
            "$id": "https://example.com/strict",
            "$recursiveAnchor": True,
            "$ref": "tree",
            "maxItems": 1,
            "$defs": {
                "tree": {"$id": "tree", "$recursiveAnchor": True, "items": {"$recursiveRef": "#"}}
            },
        },
        ["[[[]]]"],
        ["[[1, 2]]"],
    ),
    "nullable widens the type": ({**TEXT, "nullable": True}, ["null", '"a"'], ["1"]),
    "nullable leaves an enum alone": ({**TEXT, "nullable": True, "enum": ["a"]}, ['"a"'], ["null"]),
    "exact decimal steps": ({"multipleOf": Decimal("0.01")}, ["0.07", "19.99"], ["0.075"]),
    "unique strings, however spelt": (
        {"items": TEXT, "uniqueItems": True, "minItems": 2},
        ['["a", "ab"]'],
        ['["a", "\\u0061"]', '["a"]'],
    ),
    "unique strings with one that is asked for": (
        {"items": TEXT, "uniqueItems": True, "contains": {"const": "x"}},
        ['["a", "x"]'],
        ['["a"]', '["x", "x"]'],
    ),
    "unique items of a few kinds": (
        {"items": {"enum": [1, True, [1], {"a": 1}]}, "uniqueItems": True},
        ['[true, 1, [1], {"a": 1}]'],
        ["[1, 1.0]", "[[1], true, [ 1 ]]"],
    ),
    "some item must repeat": (
        {"items": {"type": "boolean"}, "not": {"uniqueItems": True}},
        ["[true, false, true]"],
        ["[true, false]"],
    ),
    "some key must be undeclared": (
        {"not": {"properties": {"a": True}, "additionalProperties": False}},
        ['{"b": 1}', '{"a": 1, "aa": 1}'],
        ["{}", '{"a": 1}'],
    ),
    "an optional property that could never end": (
        {
            "properties": {"next": {"$ref": "#/$defs/loop"}},
            "$defs": {
                "loop": {
                    "type": "object",
                    "required": ["next"],
                    "properties": {"next": {"$ref": "#/$defs/loop"}},
                }
            },
        },
        ["{}"],
        ['{"next": {}}'],
    ),
    "bounds past any text": ({"maxLength": 2**63, "maxItems": 2**63}, ['"a"', "[1]"], []),
}


@pytest.mark.parametrize("name", CASES)
def test_case(name):
    schema, accepted, rejected = CASES[name]
    grammar = Grammar.from_schema(schema)
    for text in accepted + rejected:
        assert grammar.matches(text) == (text in accepted), text
        assert (validate(schema, json.loads(text)) is None) == (text in accepted), text


def test_a_key_with_no_possible_value_is_stopped_at_its_quote():
    grammar = Grammar.from_schema(
        {"properties": {"a": {"minimum": 2, "maximum": 1, **TEXT, "enum": [1]}}}
    )
    assert grammar.first_mismatch('{"a": 1}') == 3


def test_equal_subschemas_share_a_rule():
    def rules(count):
        fields = {
            f"f{i}": {"type": "array", "items": {**TEXT, "title": str(i)}} for i in range(count)
        }
        return Grammar.from_schema({"type": "object", "properties": fields}).rules

    assert len(rules(50)) == len(rules(1))


def test_long_unions_with_a_discriminator():
    branches = [
        {"type": "object", "properties": {"op": {"const": i}, f"p{i}": TEXT}, "required": ["op"]}
        for i in range(400)
    ]
    grammar = Grammar.from_schema({"oneOf": branches})
    assert grammar.matches('{"p399": "a", "op": 399}')
    assert not grammar.matches('{"p399": 1, "op": 399}')
    codes = Grammar.from_schema({"oneOf": [{"const": f"c{i % 999}"} for i in range(1000)]})
    assert codes.matches('"c1"')
    assert not codes.matches('"c0"')


def test_many_conditions_on_one_property():
    rules = [
        {"if": {"properties": {"kind": {"const": f"k{i}"}}}, "then": {"required": [f"p{i}"]}}
        for i in range(40)
    ]
    grammar = Grammar.from_schema({"type": "object", "required": ["kind"], "allOf": rules})
    assert grammar.matches('{"kind": "k39", "p39": 1}')
    assert grammar.matches('{"kind": "other"}')
    assert not grammar.matches('{"kind": "k39", "p38": 1}')


def test_pydantic_models_and_adapters():
    pydantic = pytest.importorskip("pydantic")

    class Part(pydantic.BaseModel):
        kind: Literal["bolt", "nut"]
        count: Annotated[int, pydantic.Field(gt=0)]
        due: datetime.date | None = None
        tags: set[str] = pydantic.Field(default_factory=set)
        parts: list["Part"] = pydantic.Field(default_factory=list)

    grammar = Grammar.from_schema(Part)
    text = '{"kind":"nut","count":1,"tags":["a"],"parts":[{"kind":"bolt","count":2,"due":null}]}'
    assert grammar.matches(text)
    assert not grammar.matches(text.replace("2", "0"))
    assert not grammar.matches(text.replace("null", '"2031-02-30"'))
    assert Grammar.from_schema(pydantic.TypeAdapter(list[Part])).matches(f"[{text}]")
