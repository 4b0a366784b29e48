import pytest

from edgegram.grammar.shorthand import parse_shorthand
from edgegram.grounding.fields import Fields
from tests.tasks.scripted import SCORER


def field(shorthand, *path, ground=None, examples=(), instruction="", scorer=None):
    rows = [{"input": text, "output": output} for text, output in examples]
    fields = Fields(parse_shorthand(shorthand), ground, rows, instruction)
    if scorer:
        fields.use(scorer, {})
    return fields.at(path)


@pytest.mark.parametrize(
    ("shorthand", "is_copied", "is_judged"),
    [
        ("x", True, False),
        ("shortSummary", False, True),
        ("french", False, True),
        ("x: the text translated", False, True),
        ("category_id", True, False),
        ("job_title", True, False),
        ("x a|b", False, False),
        ("x email", False, False),
        ("x= email", True, False),
    ],
)
def test_without_examples_the_schema_decides(shorthand, is_copied, is_judged):
    found = field(shorthand, next(iter(parse_shorthand(shorthand)["properties"])))
    assert (found.is_copied, found.is_judged) == (is_copied, is_judged)


def test_an_instruction_to_rewrite_lets_fields_go_free():
    assert not field("city", "city", scorer=SCORER).may_be_written
    assert field("city", "city", instruction="Translate it all", scorer=SCORER).may_be_written


def test_a_mark_on_an_array_reaches_its_items():
    assert field("xs= {n int}[]", "xs", 3, "n").is_strict


def test_examples_show_what_is_copied():
    examples = [
        ("Ada paid twelve", {"summary": "Ada", "code": "A", "sum": 12, "points": 4}),
        ("Bob paid 1,000", {"summary": "bob", "code": "B-7", "sum": 1000, "points": 2}),
        ("Cy paid 3", {"summary": "Cy", "code": "C-9", "sum": 3, "points": 3}),
    ]
    schema = "summary, code, sum int, points int"
    assert field(schema, "summary", examples=examples).is_strict
    assert field(schema, "code", examples=examples).is_judged
    assert field(schema, "sum", examples=examples).is_strict
    assert field(schema, "points", examples=examples).is_judged
    assert not field(schema, "sum", examples=examples, ground=False).is_strict


def test_references_and_unions_are_followed():
    schema = {
        "$defs": {"P": {"properties": {"n": {"anyOf": [{"type": "string"}, {"type": "null"}]}}}},
        "properties": {"p": {"anyOf": [{"$ref": "#/$defs/P"}, {"type": "null"}]}},
    }
    found = Fields(schema, None, [], "").at(("p", "n"))
    assert (found.outline.types, found.outline.is_nullable) == ({"string"}, True)
