"""Where the model is unsure, the record's layout and the schema's words decide."""

import json

import pytest

from edgegram.text import addresses, times
from edgegram.text.kinds import kind_named


def wishes(key, *values):
    """Each value is a little likelier than the next."""
    return [json.dumps({key: value}) for value in values]


@pytest.mark.parametrize(
    ("schema", "text", "likelier", "right"),
    [
        ("near", "Alpha is near Omega", "Alpha", "Omega"),
        ("size: such as huge", "green and huge", "green", "huge"),
        ("shop", "Harlow Finch\nthanks", "Finch", "Harlow Finch"),
        ("when", "ring room 12 ten minutes from now", "12", "ten minutes from now"),
    ],
)
def test_a_cue_outweighs_a_slight_preference(extract, schema, text, likelier, right):
    key = schema.partition(":")[0]
    assert extract(schema, text, *wishes(key, likelier, right)).value == {key: right}


def test_a_cue_does_not_outweigh_a_sure_model(extract):
    assert extract("near", "Alpha is near Omega", '{"near": "Alpha"}').value == {"near": "Alpha"}


def test_the_examples_show_what_comes_before_a_value(extract):
    example = {"input": "sent via Acme", "output": {"x": "Acme"}}
    wanted = "so Bob wrote via Zed", *wishes("x", "Bob", "Zed")
    assert extract("x", *wanted).value == {"x": "Bob"}
    assert extract("x", *wanted, examples=[example]).value == {"x": "Zed"}


def test_a_word_is_not_ended_as_the_shorter_one_that_it_starts_with(extract):
    result = extract("state", "snow in Indiana", '{"state": "In"}', '{"state": "Indiana"}')
    assert result.value == {"state": "Indiana"}


def test_a_field_that_loses_its_span_takes_its_second_choice(extract):
    wanted = '{"b": "Rome"}', '{"a": "Rome"}', '{"a": "Oslo"}'
    for schema in ("a, b", "a!, b!"):
        assert extract(schema, "see Oslo or Rome", *wanted).value == {"a": "Oslo", "b": "Rome"}


def test_needed_fields_share_a_span_if_there_is_no_other(extract):
    value = extract("a!, b!", "to Rome", '{"a": "Rome"}', '{"b": "Rome"}').value
    assert value == {"a": "Rome", "b": "Rome"}


def test_a_whole_may_hold_another_value_but_not_be_just_that(extract):
    wanted = '{"city": "Rome"}', '{"address": "1 Via Po, Rome"}'
    value = extract("city, address", "at 1 Via Po, Rome", *wanted).value
    assert value == {"city": "Rome", "address": "1 Via Po, Rome"}
    wanted = '{"city": "Rome"}', '{"address": "Rome"}', '{"address": "Nice"}'
    assert extract("city, address", "in Rome", *wanted).value == {"city": "Rome", "address": None}


def test_a_text_with_no_at_sign_has_no_email(extract):
    assert extract("email", "ask Sam", '{"email": "Sam"}').value == {"email": None}
    wish = '{"to": {"email": "Sam"}}'
    assert extract("to! {email}", "ask Sam", wish).value == {"to": {"email": None}}


def test_an_address_is_widened_only_as_far_as_the_schema_allows(extract):
    text, wish = "221 Birch Road\nLeeds LS6 2QT\nPaper 4.00", '{"address": "221 Birch Road"}'
    assert extract("address", text, wish).value == {"address": "221 Birch Road Leeds LS6 2QT"}
    short = {"properties": {"address": {"type": "string", "maxLength": 20}}, "type": "object"}
    assert extract(short, text, wish).value == {"address": "221 Birch Road"}


@pytest.mark.parametrize(
    "marked",
    [
        "Acme\n[<8 rue Haute>\n69003 Lyon]\nBread 24,00",
        "Acme Ltd,\n[Unit 4,\n<Dock Lane>\nBristol BS1 6XN]\nTel: 12345",
        "[<12000 Main St>]\nPhone: 55501",
        "Send it to [<12 High Street>, Leeds LS1 4AB]. Thanks",
        "I live at [<4 Elm Road>] and my order is 44120",
        "[<Rose Cottage>]",
        "[<4 Elm Road>]\n12 March 2024",
    ],
)
def test_a_whole_address(marked):
    """The model has copied what is in <>, and the address is what is in []."""

    def span(brackets, others):
        text = marked.translate(dict.fromkeys(map(ord, others)))
        return text.index(brackets[0]), text.index(brackets[1]) - 1

    text = marked.translate(dict.fromkeys(map(ord, "<>[]")))
    assert addresses.whole(text, span("<>", "[]")) == span("[]", "<>")


@pytest.mark.parametrize(
    ("name", "description", "is_postal"),
    [
        ("billing address", "", True),
        ("ship to", "full delivery address", True),
        ("ip address", "", False),
        ("street address", "", False),
        ("address city", "", False),
        ("sender", "the email address", False),
    ],
)
def test_which_fields_are_postal(name, description, is_postal):
    assert addresses.is_called_for(name.split(), description) is is_postal


@pytest.mark.parametrize(
    ("text", "phrases"),
    [
        ("next Tuesday at 3pm", ["next Tuesday", "3pm"]),
        ("by Feb. twenty-first, 2031, or 4 May", ["Feb. twenty-first, 2031", "4 May"]),
        ("1 hour and ten minutes ago", ["1 hour and ten minutes ago"]),
        ("at five o'clock or 17:05:30", ["five o'clock", "17:05:30"]),
        ("in 3 days, in an hour from now", ["in 3 days", "an hour from now"]),
        ("you may know 2 amps of snow", []),
    ],
)
def test_phrases_for_a_time(text, phrases):
    assert [text[start:end] for start, end in times.find(text, ["time"])] == phrases


def test_a_duration_is_only_the_length():
    assert times.find("done in two days", ["duration"]) == [(8, 16)]


def test_amounts_have_cents_and_keep_a_sign_that_touches_them():
    text = "3 x 1,234.50 EUR, $4.00 or £7, 6.00% on 24.12.2020"
    assert kind_named(["amount", "due"]).findall(text) == ["1,234.50", "$4.00", "£7"]


def test_a_total_is_an_amount_only_on_a_bill(extract):
    assert extract("total", "9 at 5.00 makes 45", '{"total": "45"}').value == {"total": "45"}
    bill = "2 items\nTea 1.00\nBun 3.00\nTotal 4.00"
    assert extract("total", bill, '{"total": "2"}').value == {"total": "4.00"}


def test_a_poor_copy_of_a_needed_value_is_not_left_free(extract):
    wanted = wishes("shop", "Ristorant Wani Shah", "RESTORAN WAN SHENG")
    far_behind = [wanted[0], *["{}"] * 5, wanted[1]]
    assert extract("shop!", "RESTORAN WAN SHENG", *far_behind).value == {
        "shop": "RESTORAN WAN SHENG"
    }


def test_the_description_is_no_value(extract):
    wanted = wishes("shop", "who sold it", "Acme")
    far_behind = [wanted[0], *["{}"] * 5, wanted[1]]
    assert extract("shop!: who sold it", "from Acme", *far_behind).value == {"shop": "Acme"}
