"""The narrow form: what it leaves out, and that it never leaves nothing."""

import pytest

from bench.walks import small_vocabulary
from edgegram.grammar.grammar import Grammar

NUMBER = {"type": "integer"}
PAIR = {"type": "object", "properties": {"b": NUMBER, "a": NUMBER}}

CASES = {
    "schema order and fixed spacing": (
        PAIR,
        ["{}", '{"a":1}', '{"b":1,"a":2}'],
        ['{"a":1,"b":2}', '{"b": 1}', ' {"b":1}', '{"b":1}\n', '{"\\u0062":1}', '{"c":1}'],
    ),
    "a required name counts as declared": (
        {**PAIR, "required": ["c"]},
        ['{"a":1,"c":"x"}'],
        ['{"c":1,"d":1}'],
    ),
    "an object that declares nothing stays open": ({"type": "object"}, ['{"x":[1,{}]}'], []),
    "a schema for other keys asks for them": (
        {**PAIR, "additionalProperties": NUMBER},
        ['{"a":1,"c":1}'],
        ['{"c":1,"a":1}'],
    ),
    "patterns ask only for their own keys": (
        {**PAIR, "patternProperties": {"^x": NUMBER}},
        ['{"a":1,"xy":1}'],
        ['{"y":1}'],
    ),
    "a count that the declared keys can meet": (
        {**PAIR, "minProperties": 2},
        ['{"b":1,"a":1}'],
        ['{"b":1,"c":1}'],
    ),
    "a count that they cannot": ({**PAIR, "minProperties": 3}, ['{"b":1,"c":1,"d":1}'], []),
    "a count that they could meet only for ever": (
        {"type": "object", "properties": {"a": {"$ref": "#"}}, "minProperties": 1},
        ['{"a":{"z":1}}'],
        [],
    ),
    "merged schemas keep their order": (
        {"required": ["a"], "allOf": [PAIR], "properties": {"c": NUMBER}},
        ['{"b":1,"a":1,"c":1}'],
        ['{"a":1,"b":1}', '{"c":1,"a":1}'],
    ),
    "a branch of oneOf is not offered the keys of another": (
        {
            "oneOf": [
                {"type": "object", "properties": {name: NUMBER}, "required": [name]}
                for name in "ab"
            ]
        },
        ['{"a":1}', '{"b":1}'],
        ['{"a":1,"b":"x"}'],
    ),
    "a root without a type is what it describes": ({"properties": {"a": NUMBER}}, ["{}"], ["1"]),
    "known strings have one spelling": ({"enum": ["é\n"]}, ['"é\\n"'], ['"\\u00e9\\n"']),
    "free strings have many": ({"type": "string"}, ['"é"', '"\\u00e9"'], []),
    "numbers are bounded": ({"type": "number"}, ["-12.5"], ["1" * 400, "0." + "1" * 400]),
    "no leap seconds": ({"format": "time"}, ['"23:59:59Z"'], ['"23:59:60Z"']),
    "unless nothing else will do": (
        {"type": "string", "format": "time", "pattern": ":60"},
        ['"23:59:60Z"'],
        [],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_case(name):
    schema, kept, left_out = CASES[name]
    wide, narrow = Grammar.from_schema(schema), Grammar.from_schema(schema, narrow=True)
    for text in kept + left_out:
        assert wide.matches(text), text
        assert narrow.matches(text) == (text in kept), text


def test_spaced():
    schema = {"type": "array", "items": PAIR}
    grammar = Grammar.from_schema(schema, narrow=True, spaced=True)
    assert grammar.matches('[{"b": 1, "a": 2}, {}]')
    assert not grammar.matches('[{"b":1}]')


@pytest.mark.parametrize("narrow", [False, True])
def test_an_ending_is_found_inside_a_key_of_fixed_length(narrow):
    schema = {
        "patternProperties": {"^[a-f0-9]{24}$": {**PAIR, "required": ["b", "a"]}},
        "additionalProperties": False,
    }
    vocabulary = small_vocabulary()
    matcher = Grammar.from_schema(schema, narrow=narrow).compile(vocabulary, cache=False).matcher()
    matcher.accept_bytes(b'{"4e5d')
    ending = b"".join(map(vocabulary.token_bytes, matcher.ending()))
    assert len(ending) == 20 + len('":{"b":0,"a":0}}')
