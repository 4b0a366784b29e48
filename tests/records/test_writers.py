import csv
import io
import json
import random
import re

import pytest

from edgegram.errors import RecordError, UsageError
from edgegram.files.exact_json import Compactor
from edgegram.records.formats import JsonLines, Separated, Table
from edgegram.records.joining import Join
from edgegram.records.journal import Journal, journal_path
from edgegram.records.output import Output
from edgegram.records.record import Record
from edgegram.records.shape import Shape
from edgegram.records.sink import Sink

STRING = {"type": "string"}
ADDRESS = {"type": "object", "properties": {"city": STRING, "zip": STRING}}
NASTY = "a\x1b[2J\x07\x7f\x9b\r\u202eb"


def shape(**properties):
    return Shape.of_schemas({"type": "object", "properties": properties, "$defs": {"a": ADDRESS}})


def written(style, *rows):
    return style.header() + "".join(map(style.row, rows))


def csv_rows(of, *rows):
    return list(csv.reader(io.StringIO(written(Separated(of, tabs=False), *rows), newline="")))


def test_json_lines_are_compact_and_terminals_get_them_indented():
    value = {"a": [1, 2.5, {}, [], None], "é": {"b": True}}
    assert JsonLines().row(value) == '{"a":[1,2.5,{},[],null],"é":{"b":true}}\n'
    indented = json.dumps(value, indent=2, ensure_ascii=False) + "\n"
    assert JsonLines(on_terminal=True).row(value) == indented
    coloured = JsonLines(on_terminal=True, colour=True).row(value)
    assert coloured != indented
    assert re.sub(r"\x1b\[[\d;]*m", "", coloured) == indented


@pytest.mark.parametrize(
    "style",
    [
        JsonLines(),
        JsonLines(on_terminal=True),
        Separated(shape(**{NASTY: STRING}), tabs=False, on_terminal=True),
        Separated(shape(**{NASTY: STRING}), tabs=True, on_terminal=True),
        Table(shape(**{NASTY: STRING}), 80),
    ],
)
def test_control_characters_never_come_out_raw(style):
    assert not re.search("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]", written(style, {NASTY: NASTY}))


def test_streamed_json_loses_only_the_spaces_between_values():
    value = {"a b": ["\\", '" , "', {"c": " "}]}
    streamed = "".join(map(Compactor().feed, json.dumps(value)))
    assert streamed == json.dumps(value, separators=(",", ":"))


def test_escaping_leaves_json_values_unchanged():
    assert json.loads(JsonLines().row([NASTY])) == [NASTY]


def test_nested_fields_are_flattened_through_references():
    of = shape(name=STRING, home={"anyOf": [{"$ref": "#/$defs/a"}, {"type": "null"}]}, tags={})
    assert csv_rows(
        of, {"name": 'a,"b"\r\nc', "home": {"city": "Oslo"}, "tags": ["x", 1]}, {"home": None}, None
    ) == [
        ["name", "home.city", "home.zip", "tags"],
        ['a,"b"\r\nc', "Oslo", "", '["x",1]'],
        [""] * 4,
        [""] * 4,
    ]


def test_what_has_no_column_of_its_own_is_kept_as_json():
    of = shape(
        open={**ADDRESS, "additionalProperties": STRING},
        either={"anyOf": [ADDRESS, STRING]},
        again={"$ref": "#/properties/again"},
    )
    header, row = csv_rows(of, {"open": {"zip": "1", "x": "y"}, "either": "z", "again": {"a": 1}})
    filled = {name: cell for name, cell in zip(header, row, strict=True) if cell}
    assert filled == {"open.zip": "1", "open": '{"x":"y"}', "either": "z", "again": '{"a":1}'}


def test_a_value_that_is_no_object_has_one_column():
    assert csv_rows(Shape.of_schemas(STRING), "a", None) == [["value"], ["a"], [""]]


def test_columns_of_one_name_are_refused():
    with pytest.raises(UsageError, match=r"'a\.city'"):
        Separated(shape(**{"a": ADDRESS, "a.city": STRING}), tabs=False)


@pytest.mark.parametrize("text", ["=1+1", "+1", "-2+3", "@SUM(A1)", " =1", "\t1", '"=1"', "＝1"])
def test_formulas_stay_text(text):
    assert csv_rows(shape(**{text: STRING}), {text: text}) == [["'" + text]] * 2
    assert Separated(shape(a=STRING), tabs=True).row({"a": text}).startswith("'")


def test_negative_numbers_stay_numbers():
    assert csv_rows(shape(a={}, b={}), {"a": -5, "b": "-4.10"})[1] == ["-5", "-4.10"]


def test_a_tsv_row_is_one_line():
    style = Separated(shape(a=STRING, b={}), tabs=True)
    assert written(style, {"a": "x\ty\nz\\", "b": True}) == "a\tb\nx\\ty\\nz\\\\\ttrue\n"


def test_a_table_wraps_and_loses_nothing():
    rows = [{"a": "one two three", "b": "北京北京北京"}, {"b": 1}]
    assert written(Table(shape(a=STRING, b={}), 20), *rows).splitlines() == [
        "a          b",
        "---------  ---------",
        "one two    北京北京",
        "three      北京",
        "           1",
    ]


def test_join_refuses_a_clash_whenever_it_shows():
    join = Join(shape(name=STRING))
    with pytest.raises(UsageError, match=r"f:2.*'name'"):
        join.expect([Record("f", 1, row={"id": 1}), Record("f", 2, row={"name": 1})])
    with pytest.raises(RecordError, match="'id'"):
        join.joined(Record("f", 1, row={"id": 1}), {"name": "a", "id": 2})
    assert join.joined(Record("f", 3), {"name": "a"}) == {"file": "f", "line": 3, "name": "a"}


ROWS = [[{"a": f"row\n{n}"}] * (n % 3) for n in range(12)]


def run_job(path, job="same"):
    sink, journal = Sink(str(path)), Journal(str(path), {"input": job})
    try:
        journal.recover()
        done = journal.records
        output = Output(sink, Separated(shape(a=STRING), tabs=False), journal)
        for index in range(done, len(ROWS)):
            output.add(ROWS[index], failed=index == 1)
            output.flush()
        output.finish()
        return done, journal.failures
    finally:
        sink.close()
        journal.close()


def test_resuming_after_any_power_cut_loses_and_doubles_nothing(tmp_path):
    path, rng = tmp_path / "out.csv", random.Random(0)
    run_job(path)
    journal = journal_path(str(path))
    whole, entries = path.read_bytes(), journal.read_bytes()
    assert run_job(path) == (len(ROWS), 1)
    resumed_at = set()
    for _ in range(150):
        for file, data, safe in [(path, whole, 0), (journal, entries, entries.index(b"\n") + 1)]:
            file.write_bytes(data[: rng.randint(safe, len(data))] + bytes(rng.choice([0, 0, 40])))
        resumed_at.add(run_job(path)[0])
        assert (path.read_bytes(), journal.read_bytes()) == (whole, entries)
    assert len(resumed_at) > 8


def test_resuming_refuses_what_it_cannot_trust(tmp_path):
    path = tmp_path / "out.csv"
    run_job(path)
    whole = path.read_bytes()
    with pytest.raises(UsageError, match="the input changed"):
        run_job(path, "other")
    journal_path(str(path)).write_bytes(b"\0" * 50)
    with pytest.raises(UsageError, match="damaged"):
        run_job(path)
    journal_path(str(path)).unlink()
    with pytest.raises(UsageError, match="missing"):
        run_job(path)
    assert path.read_bytes() == whole


def test_two_jobs_cannot_share_a_file(tmp_path):
    first = Sink(str(tmp_path / "out"))
    with pytest.raises(UsageError, match="another job"):
        Sink(str(tmp_path / "out"))
    first.close()
