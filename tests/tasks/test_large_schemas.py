"""Work is counted here, not timed: bench/growth.py has the times."""

import pytest

from edgegram import Extractor, Grammar, Sampling, UsageError, generate
from edgegram.grammar.schema.outline import Outline
from edgegram.runtime.tokenizer import Tokenizer
from edgegram.tasks.checking import Check
from edgegram.tasks.prompts import field_lines
from edgegram.tasks.reader import Reading
from edgegram.tasks.result import Evidence


def field(schema):
    return {"type": "object", "properties": {"part": schema}, "required": ["part"]}


def counted(monkeypatch, owner, name):
    calls, usual = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: (calls.append(0), usual(*given))[1])
    return calls


def test_a_record_looks_at_few_of_twenty_thousand_options(tuned_engine, monkeypatch):
    options = [f"bolt {number}" for number in range(20_000)] + ["wing nut", "Oslo"]
    extractor = Extractor(field({"enum": options}), model=tuned_engine)
    extractor.load()
    calls = counted(monkeypatch, Tokenizer, "continuation")
    assert extractor.extract("Please send me a wing nut.").value == {"part": "wing nut"}
    assert extractor.extract("Please send me bolt 17342.").value == {"part": "bolt 17342"}
    assert len(calls) < 200


def test_each_definition_is_described_once():
    links = {name: {"$ref": f"#/$defs/{name}"} for name in "abcdefgh"}
    parts = {x: {"properties": {f"{x}_id": {"type": "string"}, **links}} for x in links}
    lines = list(field_lines(Outline.of({"$defs": parts, "properties": links})))
    assert [sum(f"- {name}_id" in line for line in lines) for name in links] == [1] * 8
    assert "  - a: (like a)" in lines and len(lines) == 8 + 8 * 9


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "string", "minLength": 1_000_000},
        {"type": "array", "minItems": 20_000},
        {"type": "object", "minProperties": 100_000},
    ],
    ids=str,
)
def test_what_cannot_fit_is_refused_without_being_written(schema, real_engine, monkeypatch):
    from edgegram.mask.arena import Arena

    steps = counted(monkeypatch, Arena, "moves")
    with pytest.raises(UsageError, match="no valid output fits"):
        Extractor(field(schema), model=real_engine).extract("x")
    with pytest.raises(UsageError, match="no valid output fits"):
        generate(
            "x", Grammar.from_schema(schema), model=real_engine, sampling=Sampling(max_tokens=99)
        )
    assert len(steps) < 5000


def test_a_long_list_of_doubtful_items_is_checked_a_few_times(monkeypatch):
    item = {"properties": {"a": {"type": ["string", "null"]}, "b": {"type": "string"}}}
    extractor = Extractor({"type": "array", "items": item})
    evidence = {(at, key): Evidence((0, 1), 0.1) for at in range(500) for key in "ab"}
    reading = Reading([{"a": "x", "b": "y"} for _ in range(500)], evidence)
    checks = counted(monkeypatch, Check, "mismatch")
    extractor._reader.settle(reading, 0.5)
    assert reading.value == [{"a": None, "b": "y"}] * 500 and reading.evidence[499, "b"].doubtful
    assert len(checks) == 3
