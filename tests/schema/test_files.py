"""References to the files beside a schema."""

import json

import pytest

from edgegram.errors import GrammarError
from edgegram.grammar.grammar import Grammar
from edgegram.grammar.schema import validate


@pytest.fixture
def folder(tmp_path):
    files = {
        "secret.json": {"type": "null"},
        "schemas/parts/a town.json": {
            "properties": {"zip": {"$ref": "#zip"}, "mayor": {"$ref": "../person.json"}},
            "$defs": {"zip": {"$anchor": "zip", "$ref": "codes.yaml#/zip"}},
        },
    }
    for name, schema in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(json.dumps(schema), "utf-16")
    (tmp_path / "schemas/parts/codes.yaml").write_text("zip: {type: string, maxLength: 5}\n")
    (tmp_path / "schemas/broken.json").write_text("{")
    (tmp_path / "schemas/link.json").symlink_to(tmp_path / "secret.json")
    return tmp_path / "schemas"


@pytest.mark.parametrize("identity", [{}, {"$id": "https://example.com/v1/person.json"}])
def test_files_are_followed_and_bundled(folder, identity):
    schema = {**identity, "type": "object", "properties": {"home": {"$ref": "parts/a%20town.json"}}}
    before = json.dumps(schema)
    (folder / "person.json").write_text(before)
    grammar = Grammar.from_schema(schema, path=folder / "person.json")
    assert json.dumps(schema) == before
    for zip_code, valid in (("12345", True), ("123456", False)):
        value = {"home": {"mayor": {"home": {"zip": zip_code}}}}
        assert grammar.matches(json.dumps(value)) == valid
        assert Grammar.from_schema(grammar.schema).matches(json.dumps(value)) == valid
        assert (validate(grammar.schema, value) is None) == valid


@pytest.mark.parametrize(
    "reference", ["../secret.json", "link.json", "missing.json", "broken.json", "parts", "a%00"]
)
def test_only_readable_files_in_the_folder(folder, reference):
    with pytest.raises(GrammarError, match=r"#/\$ref points at"):
        Grammar.from_schema({"$ref": reference}, path=folder / "person.json")


def test_no_file_is_read_without_a_path(folder, monkeypatch):
    monkeypatch.chdir(folder.parent)
    for reference in ("secret.json", (folder.parent / "secret.json").as_uri()):
        with pytest.raises(GrammarError, match="outside the schema"):
            Grammar.from_schema({"$ref": reference})
        assert "cannot be checked" in validate({"$ref": reference}, None)


def test_an_error_in_a_file_names_it(folder):
    (folder / "odd.json").write_text('{"items": {"type": "strnig"}}')
    with pytest.raises(GrammarError, match=r"odd\.json#/items/type"):
        Grammar.from_schema({"$ref": "odd.json"}, path=folder / "person.json")


def test_a_pointer_from_the_top_inside_an_id_is_rewritten_for_other_validators():
    part = {"$id": "part", "items": {"$ref": "#/$defs/name"}}
    schema = {"$ref": "#/$defs/part", "$defs": {"part": part, "name": {"type": "string"}}}
    grammar = Grammar.from_schema(schema)
    assert grammar.matches('["a"]')
    assert not grammar.matches("[1]")
    assert validate(grammar.schema, ["a"]) is None
