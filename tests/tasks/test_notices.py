"""A job whose answers look alike, or empty, says so."""

from edgegram import Extractor
from edgegram.tasks.sameness import SamenessWatch


def test_one_value_in_every_record_of_a_long_job(random_engine, caplog):
    schema = {
        "properties": {
            "word": {"type": "string", "x-grounded": True},
            "day": {"type": ["string", "null"], "format": "date"},
            "version": {"const": 1},
        },
        "required": ["word", "day", "version"],
    }
    extractor = Extractor(schema, model=random_engine)
    list(extractor.map(f"w{number}" for number in range(19)))
    assert not caplog.messages
    list(extractor.map(f"w{number}" for number in range(20)))
    [message] = caplog.messages
    assert message.startswith("/day is null in all 20 records")


def test_a_job_that_never_ends_is_told_too():
    watch = SamenessWatch(lambda path: True)
    said = [watch.add([{"a": 1, "b": number}]) for number in range(300)]
    assert [(at, len(each)) for at, each in enumerate(said, 1) if each] == [(100, 1)]


def test_many_that_finds_nothing_in_a_long_text(extract):
    assert not extract("name!", "It rains.", "[]", many=True)._notices
    [notice] = extract("name!", "It rains. " * 110, "[]", many=True)._notices
    assert "found nothing" in notice
