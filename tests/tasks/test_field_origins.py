import pytest

from edgegram.grammar.shorthand import parse_shorthand
from edgegram.grounding.fields import Fields
from edgegram.grounding.naming import Origin
from edgegram.text.kinds import kind_named


def field(shorthand, *path, ground=None, examples=(), instruction=""):
    rows = [{"input": text, "output": output} for text, output in examples]
    return Fields(parse_shorthand(shorthand), ground, rows, instruction).at(path)


@pytest.mark.parametrize(
    ("shorthand", "origin"),
    [
        ("x", Origin.PRESUMED),
        ("shortSummary", Origin.WRITTEN),
        ("french", Origin.WRITTEN),
        ("x: the text translated", Origin.WRITTEN),
        ("category: as printed", Origin.COPIED),
        ("category_id", Origin.PRESUMED),
        ("x: its inventory number", Origin.PRESUMED),
        ("title", Origin.EITHER),
        ("job_title", Origin.PRESUMED),
        ("x a|b", Origin.FREE),
        ("x email", Origin.FREE),
        ("x= email", Origin.COPIED),
    ],
)
def test_without_examples_the_schema_decides(shorthand, origin):
    key = next(iter(parse_shorthand(shorthand)["properties"]))
    assert field(shorthand, key).strings is origin


def test_an_instruction_to_rewrite_lets_fields_go_free():
    assert field("x", "x", instruction="Translate it all").strings is Origin.EITHER


def test_a_mark_on_an_array_reaches_its_items():
    assert field("xs= {n int}[]", "xs", 3, "n").grounds_numbers


def test_examples_show_what_is_copied():
    examples = [
        ("Ada paid twelve", {"who": "Ada", "code": "A", "sum": 12, "points": 4}),
        ("Bob paid 1,000", {"who": "bob", "code": "B-7", "sum": 1000, "points": 2}),
        ("Cy paid 3", {"who": "Cy", "code": "C-9", "sum": 3, "points": 3}),
    ]
    schema = "who, code, sum int, points int"
    assert field(schema, "who", examples=examples).strings is Origin.COPIED
    assert field(schema, "code", examples=examples).strings is Origin.WRITTEN
    assert field(schema, "sum", examples=examples).grounds_numbers
    assert not field(schema, "points", examples=examples).grounds_numbers
    assert not field(schema, "sum", examples=examples, ground=False).grounds_numbers


def test_references_and_unions_are_followed():
    schema = {
        "$defs": {"P": {"properties": {"n": {"anyOf": [{"type": "string"}, {"type": "null"}]}}}},
        "properties": {"p": {"anyOf": [{"$ref": "#/$defs/P"}, {"type": "null"}]}},
    }
    found = Fields(schema, None, [], "").at(("p", "n"))
    assert (found.outline.types, found.outline.is_nullable) == ({"string"}, True)


@pytest.mark.parametrize(
    ("name", "text", "found"),
    [
        ("due date", "by 3rd of March, 2024 at 10", "3rd of March, 2024"),
        ("date of birth", "born Dec. 10, 1815", "Dec. 10, 1815"),
        ("date", "2024-02-29T10:00", "2024-02-29"),
        ("email address", "to a.b+c@x.co.uk.", "a.b+c@x.co.uk"),
        ("phone number", "on 2024-02-29 call +44 (20) 7946-0958.", "+44 (20) 7946-0958"),
        ("website", "see https://x.org/a?b=1, then", "https://x.org/a?b=1"),
    ],
)
def test_a_name_calls_for_a_kind_of_value(name, text, found):
    assert kind_named(name.split()).search(text)[0] == found
