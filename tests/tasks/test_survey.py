"""The model tells which fields to write, where their names are on no list."""

import math

import pytest

from edgegram import Extractor, store
from edgegram.grammar.shorthand import parse_shorthand
from edgegram.grounding.fields import Fields
from edgegram.grounding.naming import Origin
from edgegram.grounding.survey import likeness_to_comments

ASKED = [("resumen", ""), ("ciudad", "")]


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(store.paths, "cache_folder", lambda: tmp_path)
    return tmp_path / "surveys"


def test_written_and_copied_fields_in_another_language(real_engine):
    text = "Ana Ruiz abrió una panadería en Sevilla, y ya vende cien panes al día."
    result = Extractor("nombre, ciudad, resumen", model=real_engine).extract(text)
    assert result.value["resumen"]
    assert not result.fields["/resumen"].grounded
    assert (result.value["ciudad"], result.fields["/ciudad"].grounded) == ("Sevilla", True)


def test_a_comment_is_written_and_a_missing_detail_is_not(extract):
    wishes = '{"key_insight": "Mind the gap"}', '{"key_insight": "Mind the gap", "city": "Rome"}'
    value = extract("key_insight, city", "Ada fell", *wishes).value
    assert value == {"key_insight": "Mind the gap", "city": None}


def test_answers_are_kept_and_a_damaged_file_is_a_miss(real_engine, own_cache):
    first = likeness_to_comments(real_engine, ASKED)
    assert first[0] > 0.6 > first[1]
    passes = real_engine.stats.passes
    assert likeness_to_comments(real_engine, ASKED) == first
    assert real_engine.stats.passes == passes
    for damage in (lambda data: data[::-1], lambda data: data[:5]):
        for file in own_cache.iterdir():
            file.write_bytes(damage(file.read_bytes()))
        assert likeness_to_comments(real_engine, ASKED) == pytest.approx(first, abs=0.1)


def test_a_model_that_cannot_tell_has_no_say(random_engine):
    assert all(map(math.isnan, likeness_to_comments(random_engine, ASKED)))


def test_only_undecided_strings_are_asked_about():
    schema = parse_shorthand("a, b= , c~, d int, e x|y, summary, shop_name, f {g: so, h str[]}")
    assert Fields(schema, None, [], "").undecided() == {
        ("a",): "",
        ("e",): "",
        ("f", "g"): "so",
        ("f", "h", 0): "",
    }
    assert not Fields(schema, True, [], "").undecided()
    assert not Fields(schema, None, [{"input": "x", "output": {"a": "x"}}], "").undecided()


def test_a_schema_that_refers_to_itself_is_walked_once():
    schema = {"type": "object", "properties": {f"k{n}": {"$ref": "#"} for n in range(40)}}
    schema["properties"]["a"] = {"type": "string"}
    assert list(Fields(schema, None, [], "").undecided()) == [("a",)]


@pytest.mark.parametrize(
    ("likeness", "origin"),
    [
        (0.1, Origin.PRESUMED),
        (math.nan, Origin.PRESUMED),
        (0.7, Origin.EITHER),
        (1, Origin.WRITTEN),
    ],
)
def test_the_answer_reaches_every_item(likeness, origin):
    fields = Fields(parse_shorthand("xs {a}[]"), None, [], "")
    fields.take_survey(dict.fromkeys(fields.undecided(), likeness))
    assert fields.at(("xs", 5, "a")).strings is origin
