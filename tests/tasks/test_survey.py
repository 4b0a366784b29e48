"""The model tells which fields to write, where their names are on no list."""

import math

import pytest

from edgegram import Extractor
from edgegram.grammar.shorthand import parse_shorthand
from edgegram.grounding.fields import Fields
from edgegram.grounding.scorer import fitted
from edgegram.grounding.survey import likeness_to_comments
from edgegram.system import store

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


def test_only_undecided_fields_are_asked_about():
    schema = parse_shorthand("a, b= , c~, d int, e date, f {g: so, h str[]}")
    undecided = {("a",): "", ("d",): "", ("f", "g"): "so", ("f", "h", 0): ""}
    assert Fields(schema, None, [], "").undecided() == undecided
    assert Fields(schema, True, [], "").undecided() == {("d",): ""}
    assert ("a",) not in Fields(
        schema, None, [{"input": "x", "output": {"a": "x"}}], ""
    ).undecided()


def test_a_schema_that_refers_to_itself_is_walked_once():
    schema = {"type": "object", "properties": {f"k{n}": {"$ref": "#"} for n in range(40)}}
    schema["properties"]["a"] = {"type": "string"}
    assert list(Fields(schema, None, [], "").undecided()) == [("a",)]


@pytest.mark.parametrize("is_tuned", [False, True])
@pytest.mark.parametrize(("likeness", "is_judged"), [(0.1, False), (math.nan, False), (1.2, True)])
def test_the_answer_reaches_every_item(likeness, is_judged, is_tuned):
    fields = Fields(parse_shorthand("xs {a}[]"), None, [], "")
    fields.use(fitted(is_tuned), dict.fromkeys(fields.undecided(), likeness))
    assert fields.at(("xs", 5, "a")).is_judged is is_judged
