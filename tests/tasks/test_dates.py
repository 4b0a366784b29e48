"""The model points at a date, a time or a duration, and code spells it."""

import json
from datetime import date

import pytest

from edgegram import Extractor, RecordError, ToolCaller, UsageError
from tests.tasks import scripted

TEXT = "On 7 March 2024 at 5:30 pm CET, for 1 hour 15 min"
ZOD_DATE_TIME = r"^\d{4}-\d\d-\d\dT(?:[01]\d|2[0-3]):[0-5]\d(?::[0-5]\d(?:\.\d+)?)?Z$"


def one(**keywords):
    return {"properties": {"x": {"type": "string", **keywords}}, "required": ["x"]}


@pytest.mark.parametrize(
    ("keywords", "value"),
    [
        ({"format": "date"}, "2024-03-07"),
        ({"format": "date", "x-grounded": True}, "2024-03-07"),
        ({"format": "time"}, "17:30:00+01:00"),
        ({"format": "date-time"}, "2024-03-07T17:30:00+01:00"),
        ({"format": "date-time", "pattern": ZOD_DATE_TIME}, "2024-03-07T16:30:00Z"),
        ({"format": "duration"}, "PT1H15M"),
        ({"pattern": r"^\d{4}-\d{2}-\d{2}$"}, "2024-03-07"),
        ({"pattern": r"^\d\d\.\d\d\.\d{4}$"}, "07.03.2024"),
        ({"pattern": r"^[0-3]\d/[01]\d/\d{4}$"}, "07/03/2024"),
        ({"pattern": r"^([01]\d|2[0-3]):[0-5]\d$"}, "17:30"),
        ({"pattern": r"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d$"}, "2024-03-07 17:30:00"),
        ({"description": "the day, as DD/MM/YYYY"}, "07/03/2024"),
        ({"description": "yyyy-mm-ddThh:mm"}, "2024-03-07T17:30"),
        ({"description": "a date in ISO 8601"}, "2024-03-07"),
    ],
)
def test_any_model_gets_the_only_moment_right(random_engine, keywords, value):
    result = Extractor(one(**keywords), model=random_engine).extract(TEXT)
    assert result.value == {"x": value}
    assert result.fields["/x"].grounded


@pytest.mark.parametrize("pattern", [r"^[\d-]+$", r"^.{8,}$", r"^[\d\s:-]{5,}$", r"^\d+-\d+-\d+$"])
def test_a_wider_pattern_spells_no_date(pattern):
    assert Extractor(one(pattern=pattern))._reader.fields.at(("x",)).layouts is None


def test_a_stamp_that_is_already_valid_keeps_every_digit(random_engine):
    stamp = "2024-03-07T10:00:01.123456789+00:00"
    assert Extractor("x! datetime", model=random_engine).extract(f"{stamp} ok").value == {
        "x": stamp
    }


def test_a_code_may_have_the_pattern_of_a_date(extract):
    schema = one(pattern=r"^\d{4}-\d{2}-\d{2}$")
    assert extract(schema, "part 4471-88-90", '{"x": "4471-88-90"}').value == {"x": "4471-88-90"}


def test_examples_can_show_the_layout(random_engine):
    examples = [{"input": "on 2 May 2020", "output": {"x": "02.05.2020"}}]
    result = Extractor("x!", model=random_engine, examples=examples).extract(TEXT)
    assert result.value == {"x": "07.03.2024"}


@pytest.mark.parametrize("written", ["9 May 2021", "2021-05-09"])
def test_the_model_points_in_either_spelling(extract, written):
    text = "sent  4 May 2021,\r\npaid 9 May 2021"
    result = extract("x date", text, json.dumps({"x": written}))
    assert result.value == {"x": "2021-05-09"}
    assert text[slice(*result.fields["/x"].span)] == "9 May 2021"


def test_two_fields_do_not_take_one_date(extract):
    wishes = '{"a": "4 May 2021"}', '{"b": "4 May 2021"}', '{"b": "9 May 2021"}'
    value = extract("a date, b date", "4 May 2021, 9 May 2021", *wishes).value
    assert value == {"a": "2021-05-04", "b": "2021-05-09"}
    assert extract("a date, b date", "4 May 2021", *wishes).value == {"a": "2021-05-04", "b": None}
    assert extract("a! date, b! date", "4 May 2021", *wishes).value["b"] == "2021-05-04"


def test_dates_in_lists_and_items(extract):
    text, days = "4 May 2021 and 9 May 2021", ["2021-05-04", "2021-05-09"]
    wish = json.dumps({"days": [*days, "2021-05-04"]})
    assert extract("days date[]", text, wish).value == {"days": days}
    items = [{"day": day} for day in days]
    assert extract("day date", text, json.dumps(items), many=True).value == items


def test_with_no_date_a_field_is_null_or_fails_or_is_marked(extract, random_engine, caplog):
    wish = '{"x": "2023-01-01"}'
    assert extract("x date", "not yet known", wish).value == {"x": None}
    assert extract("x~ date", "not yet known", wish).value == {"x": "2023-01-01"}
    with pytest.raises(RecordError, match="no span of the text can fill /x"):
        extract("x!= date", "not yet known", wish)
    evidence = Extractor("x! date", model=random_engine).extract("not yet known").fields["/x"]
    assert (evidence.confidence, evidence.grounded) == (0, False)
    assert "made one up" in caplog.text


def test_a_date_outside_the_pattern_is_not_bent_into_it(extract):
    with pytest.raises(RecordError, match="the text gives 7 March 2024 for /x"):
        extract(one(format="date", pattern="^2025"), TEXT)


def test_an_ambiguous_date_is_less_sure_and_said_once(random_engine, caplog):
    texts = ["01/02/2024", "05/06/2024", "25/06/2024"]
    results = list(Extractor("x! date", model=random_engine).map(texts))
    assert all(result.fields["/x"].confidence <= 0.5 for result in results[:2])
    assert caplog.text.count("--date-order") == 1
    caplog.clear()
    result = Extractor("x! date", model=random_engine, date_order="DMY").extract(texts[0])
    assert (result.value, caplog.text) == ({"x": "2024-02-01"}, "")


@pytest.mark.parametrize(
    "options",
    [
        {"today": date(2024, 2, 28)},
        {"today": "28 Feb 2024"},
        {"instruction": "Today is 2024-02-28."},
        {"today": "2024-02-28", "instruction": "Today is 1999-01-01."},
    ],
)
def test_today_reaches_extraction_and_calls(random_engine, options):
    schema = one(format="date")
    assert Extractor(schema, model=random_engine, **options).extract("next Friday").value == {
        "x": "2024-03-01"
    }
    caller = ToolCaller([{"name": "f", "parameters": schema}], model=random_engine, **options)
    assert caller.call("tomorrow").value["arguments"] == {"x": "2024-02-29"}


@pytest.mark.parametrize(
    "options", [{"today": "soon"}, {"today": "01/02/2024"}, {"today": 5}, {"date_order": "DYM"}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(UsageError):
        Extractor("x date", **options)


def test_a_call_counts_from_the_day_in_its_conversation(real_engine):
    tool = {"name": "f", "parameters": {"properties": {"x": {"type": "string", "format": "date"}}}}
    caller = ToolCaller([tool], model=real_engine)

    def arguments(request):
        turns = [("system", "Today is 28 February 2024."), ("user", request)]
        job = caller.chat_job([{"role": role, "content": text} for role, text in turns])
        wish = '{"tool": "f", "arguments": {"x": "2023-12-01"}}'
        return scripted.run(real_engine, job, wish).value["arguments"]

    assert arguments("Book it for next Friday") == {"x": "2024-03-01"}
    assert arguments("Book it") == {}
