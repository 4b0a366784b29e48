"""A number is read from the text, and never bent to fit the schema."""

import json
from decimal import Decimal

import pydantic
import pytest

from edgegram import RecordError, ToolCaller
from tests.tasks import scripted

DECIMAL = r"^(?!^[-+.]*$)[+-]?0*\d*\.?\d*$"
RANGE = {"type": "number", "minimum": 5, "maximum": 30}


def one(field, required=True):
    return {"type": "object", "properties": {"x": field}, "required": ["x"] * required}


@pytest.mark.parametrize(
    ("text", "written", "value", "source"),
    [
        ("add 1/3 cup", "1", 0.333, "1/3"),
        ("add 1/3 cup", "0.33", 0.333, "1/3"),
        ("add ⅝ cup", "1", 0.625, "⅝"),
        ("add 2 1/4 cups", "2", 2.25, "2 1/4"),
        ("some 7.5k users", "7.5", 7500, "7.5k"),
        ("soit 7 310,25 €", "7", 7310.25, "7 310,25"),
        ("soit 7 310,25 €", "731025", 7310.25, "7 310,25"),
        ("über 5.120,90 EUR", "5.120", 5120.9, "5.120,90"),
        ("net (18.00)", "18.00", -18, "(18.00)"),
        ("net -18.50", "18.50", -18.5, "-18.50"),
        ("add 400g", "400", 400, "400"),
    ],
)
@pytest.mark.parametrize("nested", [False, True])
def test_the_model_points_and_code_reads(extract, text, written, value, source, nested):
    wish = f'{{"x": {written}}}'
    result = extract("x! float", text, f"[{wish}]" if nested else wish, many=nested).split()[0]
    assert result.value == {"x": value}
    assert text[slice(*result.fields["/x"].span)] == source
    assert result.fields["/x"].grounded


@pytest.mark.parametrize("written", ["1.080", '"1.080,25"'])
@pytest.mark.parametrize(
    "field",
    [
        {"anyOf": [{"type": "number"}, {"type": "string"}]},
        {"anyOf": [{"type": "number"}, {"type": "string", "pattern": DECIMAL}]},
        {"type": "string", "pattern": DECIMAL},
    ],
)
def test_a_decimal_keeps_its_point_and_sign(extract, field, written):
    wishes = f'{{"x": {written}}}', '{"x": 1.080}'
    value = extract(one(field), "fee: -1.080,25 €", *wishes).value
    assert pydantic.create_model("Bill", x=Decimal)(**value).x == Decimal("-1080.25")


def test_a_number_or_a_string_may_still_be_a_string(extract):
    schema = one({"type": ["number", "string"]})
    assert extract(schema, "12 High St", '{"x": "12 High St"}').value == {"x": "12 High St"}


def test_a_judged_number_stays_free(extract):
    schema = "rating {}: infer it"
    assert extract(schema.format("int"), "after 45 min", '{"rating": 1}').value == {"rating": 1}
    assert extract(schema.format("float"), "3/4 from me", '{"rating": 3}').value == {"rating": 3}
    assert extract("x~ float", "1/3", '{"x": 1}').value == {"x": 1}


def test_a_number_that_the_text_lacks_is_null_unless_it_is_needed(extract):
    assert extract("guests int", "a room", '{"guests": 1}').value == {"guests": None}
    assert extract("guests! int", "just Al", '{"guests": 1}').value == {"guests": 1}


def test_a_name_gives_the_unit(extract):
    assert extract("minutes int", "for 3 hours", '{"minutes": 3}').value == {"minutes": 180}
    wishes = '{"hours": 3}', '{"minutes": 5}'
    value = extract("hours int, minutes int", "3 hours 5 minutes", *wishes).value
    assert value == {"hours": 3, "minutes": 5}
    assert extract("millions float", "2.5 million", '{"millions": 2.5}').value == {"millions": 2.5}


@pytest.mark.parametrize("wishes", [['{"x": 52}'], ['{"x": 30}', '{"x": 52}']])
def test_a_stated_value_is_never_bent_into_the_range(extract, wishes):
    text = "make it 52 degrees"
    assert extract(one({**RANGE, "type": ["number", "null"]}), text, *wishes).value == {"x": None}
    result = extract(one(RANGE, required=False), text, *wishes)
    assert (result.value, result.fields) == ({}, {})
    with pytest.raises(RecordError, match="the text gives 52 for /x"):
        extract(one(RANGE), text, *wishes)
    with pytest.raises(RecordError, match="the text gives 52 for /0/x"):
        extract(one(RANGE), text, *(f"[{wish}]" for wish in wishes), many=True)


def test_nor_into_a_sign_an_integer_or_an_option(extract):
    assert extract(one({"type": ["number", "null"], "minimum": 0}), "at -4", '{"x": 4}').value == {
        "x": None
    }
    assert extract("x int", "it is 2.5", '{"x": 2.5}').value == {"x": None}
    with pytest.raises(RecordError, match="the text gives 6 for /x"):
        extract("x! 1|2|3", "for 6", '{"x": 6}')


def test_a_call_that_need_not_be_made_is_not_made(real_engine):
    def call(**options):
        caller = ToolCaller(
            [{"name": "heat", "parameters": one(RANGE)}], model=real_engine, **options
        )
        wish = '{"tool": "heat", "arguments": {"x": 52}}'
        return scripted.run(real_engine, caller.job("heat to 52"), wish)

    assert call(tool_choice="auto").value is None
    with pytest.raises(RecordError, match="the text gives 52"):
        call()


@pytest.mark.parametrize(
    ("text", "wished", "listed"),
    [
        ("see 12 and 34", [12, 34, 35, 36], [12, 34]),
        ("see 12 and 34", [12] * 40, [12]),
        ("v1.4.2 of 2 May 2020, 10:15", [1, 4, 2], []),
        ("v1.4.2, see 12", None, []),
    ],
)
def test_a_list_holds_the_numbers_of_the_text_and_ends(extract, text, wished, listed):
    result = extract("bugs int[]", text, json.dumps({"bugs": wished}))
    assert (result.value, result.finish) == ({"bugs": listed}, "stop")
