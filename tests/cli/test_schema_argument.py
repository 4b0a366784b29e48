import json

import pytest

from edgegram.cli.constraints import ConstraintOptions
from edgegram.errors import UsageError
from edgegram.tasks.loading import load_schema

SCHEMA = {"type": "object", "properties": {"a": {"type": "integer"}}}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "order.json").write_text(json.dumps(SCHEMA), "utf-16")
    (tmp_path / "city").mkdir()
    return tmp_path


def test_a_file_inline_json_and_yaml_agree(folder):
    (folder / "a.yaml").write_text("type: object\nproperties:\n  a: {type: integer}\n")
    for argument in ["order.json", "a.yaml", json.dumps(SCHEMA)]:
        assert load_schema(argument).value == SCHEMA


def test_a_bundled_name():
    assert "merchant" in load_schema("receipt").value["properties"]


@pytest.mark.parametrize(
    "wrapped",
    [
        {"type": "json_schema", "json_schema": {"name": "x", "strict": True, "schema": SCHEMA}},
        {"response_format": {"type": "json_schema", "json_schema": {"schema": SCHEMA}}},
        {"type": "json_schema", "name": "x", "schema": SCHEMA},
        {"type": "json_object", "schema": SCHEMA},
        {"name": "x", "schema": SCHEMA},
    ],
)
def test_openai_wrappers_are_removed(wrapped):
    assert load_schema(json.dumps(wrapped)).value == SCHEMA


@pytest.mark.parametrize(
    ("shorthand", "fields"),
    [
        ("city", ["city"]),
        ("order str", ["order"]),
        ("file: a name like a/b.json", ["file"]),
        ("unit km/h|mph", ["unit"]),
        ("name, age int", ["name", "age"]),
    ],
)
def test_shorthands_are_not_taken_for_files(shorthand, fields):
    assert list(load_schema(shorthand).value["properties"]) == fields


@pytest.mark.parametrize(
    ("argument", "words"),
    [
        ("ordr.json", "no such file\nhint: did you mean 'order.json'"),
        ("order.jsn", "no such file\nhint: did you mean 'order.json'"),
        ("my order.yaml", "no such file"),
        ("schemas/order", "no such file"),
        ("receipt.json", "no such file\nhint: did you mean 'receipt'"),
        ("order", "did you mean 'order.json'"),
        ("reciept", "did you mean 'receipt'"),
        ("arithmetic", "--grammar arithmetic"),
        ('{"type": "object",}', "not valid JSON"),
    ],
)
def test_a_mistyped_name_does_not_pass_for_a_shorthand(argument, words):
    with pytest.raises(UsageError, match=words):
        load_schema(argument)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "exactly one"),
        ({"regex": "a", "choice": "a"}, "exactly one"),
        ({"choice": "a,,b"}, "empty choice"),
        ({"grammar": "arithmatic"}, "did you mean 'arithmetic'"),
        ({"grammar": "receipt"}, "--schema receipt"),
        ({"grammar": "order.json"}, "--schema order.json"),
    ],
)
def test_an_unusable_constraint_is_explained(options, words):
    with pytest.raises(UsageError, match=words):
        ConstraintOptions(**options).load(narrow=True)


def test_choices_may_hold_commas():
    grammar = ConstraintOptions(choice=r"yes, no\, never").load(narrow=True)
    assert [grammar.matches(text) for text in ("yes", "no, never", "no")] == [True, True, False]


def test_bounds_keep_all_their_digits():
    schema = '{"maximum": 0.30000000000000000001}'
    grammar = ConstraintOptions(schema=schema).load(narrow=False)
    assert grammar.matches("0.30000000000000000001")
    assert not grammar.matches("0.30000000000000000002")
