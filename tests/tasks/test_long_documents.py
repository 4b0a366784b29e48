import pytest

from edgegram import Evidence, Extractor, RecordError, Settings
from edgegram.grounding.values import leaves
from edgegram.tasks import windows
from edgegram.tasks.reader import Reading


def reading(value, *evidence):
    found = (Evidence(span, confidence, span is not None) for span, confidence in evidence)
    return Reading(value, dict(zip((path for path, _ in leaves(value)), found, strict=True)))


@pytest.mark.parametrize("text", ["word " * 400, "x" * 2000, "A line.\n" * 250])
def test_chunks_cover_the_text_and_overlap(text):
    spans = list(windows.split(text, 100, len))
    assert (spans[0][0], spans[-1][1]) == (0, len(text))
    assert all(end - start <= 100 for start, end in spans)
    assert all(a < c < b for (a, b), (c, _) in zip(spans, spans[1:], strict=False))  # noqa: RUF007
    assert len(spans) < 45


@pytest.mark.parametrize("in_objects", [False, True])
def test_an_object_counts_once_at_one_place_and_a_string_anywhere(in_objects):
    def items(*names):
        return [{"name": name} if in_objects else name for name in names]

    first = reading(items("Ada", "Bob"), ((0, 3), 0.9), ((96, 99), 0.9))
    second = reading(items("Bob Ross", "Ada"), ((16, 24), 0.5), ((40, 43), 0.9))
    merged = windows.merge([(0, first), (80, second)])
    assert merged.value == items("Ada", "Bob Ross", *["Ada"] * in_objects)
    spans = [(0, 3), (96, 104), *[(120, 123)] * in_objects]
    assert [each.span for each in merged.evidence.values()] == spans


def test_a_heading_joins_its_paragraph_and_a_long_one_is_split():
    text = f"Title\r\n\r\n{'a' * 30}\n \n{'b' * 30}\nb\n\n{'word ' * 30}\n\nEnd"
    pieces = [text[start:end] for start, end in windows.paragraphs(text, 100, len)]
    assert [piece.split()[0] for piece in pieces] == ["Title", "b" * 30, "word", "word", "End"]


def test_lists_are_read_by_paragraph_and_other_fields_from_the_whole(extract):
    text = f"Ada spoke first. {FILLER}\n\n{FILLER}\n\nBob spoke last, in Oslo. {FILLER}"
    wishes = '{"city": "Oslo"}', '{"people": ["Ada"]}', '{"people": ["Bob"]}'
    result = extract("city, people str[]", text, *wishes)
    assert result.value == {"city": "Oslo", "people": ["Ada", "Bob"]}
    assert text[slice(*result.fields["/people/1"].span)] == "Bob"


def test_a_single_field_takes_the_most_confident_value():
    first = reading({"a": "x", "b": None}, ((0, 1), 0.4), (None, 0.99))
    second = reading({"a": "y", "b": "z"}, ((0, 1), 0.8), ((2, 3), 0.2))
    assert windows.merge([(0, first), (9, second)]).value == {"a": "y", "b": "z"}


FILLER = "The weather stayed dull and nothing else happened. " * 14


def test_a_value_past_the_context_is_found(tuned_engine, caplog):
    text = f"{FILLER * 2}Write to ada@engine.org for more. {FILLER}"
    with Extractor("email", model=tuned_engine.path, settings=Settings(ctx=256)) as extractor:
        result = extractor.extract(text)
    assert result.value == {"email": "ada@engine.org"}
    assert text[slice(*result.fields["/email"].span)] == "ada@engine.org"
    assert "in chunks" in caplog.text


def test_a_merged_value_that_breaks_the_schema_fails(random_engine):
    schema = {"type": "array", "items": {"type": "string"}, "minItems": 1, "maxItems": 1}
    extractor = Extractor(schema, model=random_engine.path, ground=True, settings=Settings(ctx=512))
    with extractor, pytest.raises(RecordError, match="merged from chunks breaks the schema"):
        extractor.extract(" ".join(f"n{number}" for number in range(300)))


def test_a_prompt_that_leaves_no_room_for_text_is_an_error(random_engine):
    extractor = Extractor("name", model=random_engine, instruction="word " * 2000)
    with pytest.raises(RecordError, match="the prompt is too long"):
        extractor.extract("Ada")
