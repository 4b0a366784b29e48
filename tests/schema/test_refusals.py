"""Schemas that are malformed, too large or beyond a grammar; `lenient`; and warnings."""

import json
import logging
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgegram.errors import GrammarError
from edgegram.grammar.grammar import Grammar
from edgegram.grammar.schema import compile_schema, drafts, validate
from edgegram.grammar.schema.limits import MAX_DEPTH
from tests.schema.random_schemas import DRAFT_4

UNIQUE = {"type": "array", "uniqueItems": True}
BACKREFERENCE = r"^(.)\1$"


def nested(depth, wrap, inner=True):
    for _ in range(depth):
        inner = wrap(inner)
    return inner


def in_object(schema):
    return {"type": "object", "properties": {"a": schema}, "required": ["a"]}


def two_ways(count):
    return [{"oneOf": [{"required": [f"a{i}"]}, {"required": [f"b{i}"]}]} for i in range(count)]


REFUSALS = [
    ("{}", "not str"),
    ({"enum": [{1, 2}]}, "not JSON"),
    ({"properties": {"a": "string"}}, "#/properties/a must be a schema"),
    ({"properties": {"a/b": {"type": "int"}}}, "#/properties/a~1b/type"),
    ({"properties": {"a": {"required": True}}}, "#/properties/a/required must be a list"),
    ({"minLength": -1}, "#/minLength"),
    ({"maximum": "3"}, "#/maximum must be a number"),
    ({"maximum": float("nan")}, "#/maximum"),
    ({"multipleOf": 0}, "#/multipleOf"),
    ({"const": "\ud800"}, "#/const"),
    ({"$schema": "http://json-schema.org/draft-03/schema#"}, "draft 3"),
    ({"$ref": "#"}, "reference to itself"),
    ({"anyOf": [{"type": "null"}, {"not": {"$ref": "#"}}]}, "reference to itself"),
    (False, "nothing satisfies"),
    (in_object(in_object({"enum": []})), "'a.a' can have no value"),
    (in_object({"$ref": "#"}), "never ends"),
    ({**UNIQUE, "items": {"enum": ["a", "b"]}, "minItems": 3}, "nothing satisfies"),
    ({"type": "object", "propertyNames": {"pattern": "^[ab]$"}, "minProperties": 3}, "nothing sat"),
    ({"items": UNIQUE}, "#/items/uniqueItems cannot be enforced"),
    ({"items": {"pattern": BACKREFERENCE}}, "#/items/pattern cannot be enforced"),
    ({"items": {"pattern": "(a{1000}){1000}"}}, "#/items/pattern cannot be enforced"),
    ({"type": "object", "allOf": two_ways(40)}, r"#/allOf/\d+/oneOf cannot be enforced"),
    ({"allOf": [{"contains": {"const": i}} for i in range(30)]}, "too many `contains`"),
    ({"not": {"enum": list(range(0, 3000, 3))}}, "more than 512 ranges"),
    (nested(MAX_DEPTH + 1, in_object), "nested"),
    (nested(10_000, lambda inner: {"items": inner}), "nested"),
    ({"const": nested(10_000, lambda inner: [inner])}, "nested"),
]


@pytest.mark.parametrize(("schema", "message"), REFUSALS, ids=range(len(REFUSALS)))
def test_refusal(schema, message):
    with pytest.raises(GrammarError, match=message):
        Grammar.from_schema(schema)


@pytest.mark.parametrize("narrow", [False, True])
def test_the_deepest_schema_compiles(narrow):
    grammar = Grammar.from_schema(nested(MAX_DEPTH, in_object), narrow=narrow)
    assert grammar.matches('{"a":' * MAX_DEPTH + "1" + "}" * MAX_DEPTH)


def test_a_refusal_names_the_file_and_says_what_to_do(tmp_path):
    with pytest.raises(GrammarError) as caught:
        Grammar.from_schema(UNIQUE, path=tmp_path / "order.json")
    assert "order.json: #/uniqueItems" in caught.value.message
    assert "enum" in caught.value.hint
    assert "--lenient" in caught.value.hint


@pytest.mark.parametrize(
    ("schema", "pointer", "valid", "let_through", "still_rejected"),
    [
        ({**UNIQUE, "maxItems": 2}, "#/uniqueItems", [1, 2], [1, 1], [1, 2, 3]),
        ({"type": "array", "not": UNIQUE}, "#/not/uniqueItems", [1, 1], [1, 2], [1]),
        ({"pattern": BACKREFERENCE, "minLength": 2}, "#/pattern", "aa", "ab", "a"),
        ({"not": {"pattern": BACKREFERENCE}}, "#/not/pattern", "ab", "aa", None),
        (
            {"type": "string", "oneOf": [{"pattern": BACKREFERENCE}, {"maxLength": 2}]},
            "#/oneOf/0/pattern",
            "ab",
            "aa",
            1,
        ),
        (
            {"patternProperties": {BACKREFERENCE: {"type": "null"}}, "maxProperties": 1},
            "#/patternProperties/",
            {"ab": 1},
            {"aa": 1},
            {"a": 1, "b": 1},
        ),
        (
            {"type": "object", "allOf": two_ways(10)},
            "#/allOf/9/oneOf",
            {f"a{i}": 0 for i in range(10)},
            {f"a{i}": 0 for i in range(9)},
            {},
        ),
    ],
)
def test_lenient_only_relaxes(schema, pointer, valid, let_through, still_rejected, caplog):
    grammar = Grammar.from_schema(schema, lenient=True)
    (left_out,) = grammar.unenforced
    assert left_out.startswith(pointer)
    assert left_out in caplog.text
    assert grammar.matches(json.dumps(valid))
    assert validate(schema, valid) is None
    assert grammar.matches(json.dumps(let_through))
    assert validate(schema, let_through) is not None
    if still_rejected is not None:
        assert not grammar.matches(json.dumps(still_rejected))


def test_lenient_keeps_simple_logic_after_the_limits_are_spent(monkeypatch):
    monkeypatch.setattr("edgegram.grammar.schema.solver.MAX_WORK", 5000)
    monkeypatch.setattr("edgegram.grammar.schema.limits.MAX_TOTAL_STATES", 10)
    properties = {
        "hard": {"type": "object", "allOf": two_ways(40)},
        "long": {"pattern": "abcdefghijklm"},
        "easy": {"anyOf": [{"type": "string"}, {"type": "null"}]},
    }
    grammar = Grammar.from_schema({"properties": properties}, lenient=True)
    assert {message.split("/")[2] for message in grammar.unenforced} == {"hard", "long"}
    assert not grammar.matches('{"easy": 1}')


def test_recursive_schemas_cannot_merge_without_end(monkeypatch):
    monkeypatch.setattr("edgegram.grammar.schema.solver.MAX_SUBSCHEMAS", 1000)
    periods = (2, 3, 5, 7, 11, 13, 17, 19)
    rings = {
        f"{n}-{i}": {"items": {"$ref": f"#/$defs/{n}-{(i + 1) % n}"}}
        for n in periods
        for i in range(n)
    }
    schema = {"allOf": [{"$ref": f"#/$defs/{n}-0"} for n in periods], "$defs": rings}
    with pytest.raises(GrammarError, match="merges into more than"):
        Grammar.from_schema(schema, lenient=True)


@pytest.mark.parametrize("pattern", ["(a", "((a{1000}){1000}){1000}"])
def test_a_pattern_that_nothing_can_check_is_refused_even_when_lenient(pattern):
    with pytest.raises(GrammarError, match="#/pattern") as caught:
        Grammar.from_schema({"pattern": pattern}, lenient=True)
    assert "--lenient" not in str(caught.value)


@pytest.mark.parametrize(
    ("schema", "warning"),
    [
        ({"maxlength": 3}, "did you mean 'maxLength'"),
        ({"items": {"additonalProperties": False}}, "#/items/additonalProperties"),
        ({"requried": ["a"]}, "did you mean 'required'"),
        ({"min_items": 1}, "did you mean 'minItems'"),
        ({"ref": "#"}, "did you mean '$ref'"),
        ({"format": "datetime"}, "did you mean 'date-time'"),
        ({"$schema": DRAFT_4, "const": 1}, "no such keyword"),
        ({"name": "Ada"}, "any JSON matches"),
    ],
)
def test_likely_mistakes_get_a_warning(schema, warning, caplog):
    compile_schema(schema)
    (record,) = (record for record in caplog.records if record.levelno == logging.WARNING)
    assert warning in record.getMessage()


def test_annotations_are_listed_without_a_warning(caplog):
    schema = {"title": "t", "x-type": 1, "name": "n", "example": 1, "items": {"format": "int32"}}
    with caplog.at_level(logging.DEBUG, "edgegram"):
        compiled = compile_schema(schema)
    assert compiled.annotations == ("#/x-type", "#/name", "#/example", "#/items/format (int32)")
    assert [record.levelno for record in caplog.records] == [logging.DEBUG] * 4


def test_compiling_does_not_import_jsonschema():
    program = (
        "import sys; from edgegram.grammar.schema import compile_schema;"
        "compile_schema({'uniqueItems': True}, lenient=True); sys.exit('jsonschema' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True).returncode == 0


WORDS = sorted({*drafts.VALIDATING, "$id", "$defs", "$anchor", "$schema", "$dynamicAnchor"})
JUNK = st.recursive(
    st.sampled_from([None, True, False, -1, 0, 2, 0.5, 1e300, "", "#", "#/items", "string", "//["]),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(WORDS), inner, max_size=4)
    ),
    max_leaves=8,
)


@settings(max_examples=250, derandomize=True, deadline=None)
@given(st.dictionaries(st.sampled_from(WORDS), JUNK, max_size=3), st.booleans())
def test_any_json_compiles_or_raises_grammar_error(schema, narrow):
    try:
        compiled = compile_schema(schema, narrow=narrow)
    except GrammarError as error:
        assert "#" in error.message
    else:
        assert "root" in compiled.rules
