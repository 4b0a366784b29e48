import pytest

from edgegram import Evidence, Extractor, RecordError, Settings
from edgegram.grounding.values import leaves
from edgegram.tasks import chunks
from edgegram.tasks.reader import Reading


def reading(value, *evidence):
    found = (Evidence(span, confidence, span is not None) for span, confidence in evidence)
    return Reading(value, dict(zip((path for path, _ in leaves(value)), found, strict=True)))


@pytest.mark.parametrize("text", ["word " * 400, "x" * 2000, "A line.\n" * 250])
def test_chunks_cover_the_text_and_overlap(text):
    spans = list(chunks.split(text, 100, len))
    assert (spans[0][0], spans[-1][1]) == (0, len(text))
    assert all(end - start <= 100 for start, end in spans)
    assert all(a < c < b for (a, b), (c, _) in zip(spans, spans[1:], strict=False))  # noqa: RUF007
    assert len(spans) < 45


def test_arrays_drop_only_what_was_found_twice_at_one_offset():
    first = reading(["Ada", "Bob"], ((0, 3), 0.9), ((96, 99), 0.9))
    second = reading(["Bob Ross", "Ada"], ((16, 24), 0.5), ((40, 43), 0.9))
    merged = chunks.merge([(0, first), (80, second)])
    assert merged.value == ["Ada", "Bob Ross", "Ada"]
    assert [each.span for each in merged.evidence.values()] == [(0, 3), (96, 104), (120, 123)]


def test_a_single_field_takes_the_most_confident_value():
    first = reading({"a": "x", "b": None}, ((0, 1), 0.4), (None, 0.99))
    second = reading({"a": "y", "b": "z"}, ((0, 1), 0.8), ((2, 3), 0.2))
    assert chunks.merge([(0, first), (9, second)]).value == {"a": "y", "b": "z"}


FILLER = "The weather stayed dull and nothing else happened. " * 14


def test_a_value_past_the_context_is_found(model_path, caplog):
    text = f"{FILLER * 2}Write to ada@engine.org for more. {FILLER}"
    with Extractor("email", model=model_path, settings=Settings(ctx=256)) as extractor:
        result = extractor.extract(text)
    assert result.value == {"email": "ada@engine.org"}
    assert text[slice(*result.fields["/email"].span)] == "ada@engine.org"
    assert "in chunks" in caplog.text


def test_a_merged_value_that_breaks_the_schema_fails(random_engine):
    schema = {"type": "array", "items": {"type": "string"}, "minItems": 1, "maxItems": 1}
    extractor = Extractor(schema, model=random_engine.path, ground=True, settings=Settings(ctx=512))
    with extractor, pytest.raises(RecordError, match="merged from chunks breaks the schema"):
        extractor.extract(FILLER * 2)


def test_a_prompt_that_leaves_no_room_for_text_is_an_error(random_engine):
    extractor = Extractor("name", model=random_engine, instruction="word " * 2000)
    with pytest.raises(RecordError, match="the prompt is too long"):
        extractor.extract("Ada")
