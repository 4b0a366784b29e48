"""The generation form forces no token on a model that it would not write."""

import json

import pytest

import edgegram
from edgegram import Grammar, Sampling
from edgegram.tasks.answer_form import AnswerForm
from edgegram.tasks.generate import schema_instruction
from tests.tasks import scripted

ANY_OBJECT = {"type": "object"}
VALUE = {"a": [1, -2.5, "x, y: z", {"b": None}], "c d": {}, "e": ["f"], "g": 12}
QUESTIONS = [
    (ANY_OBJECT, "Give the colour and size as JSON: a red shirt, size 40."),
    (ANY_OBJECT, "JSON with the keys title and year: Dune came out in 1965."),
    (ANY_OBJECT, 'Return {"fruits": [...]} for: apples and pears.'),
    ({"type": "object", "additionalProperties": {"type": "integer"}}, "Ann is 12 and Raj is 9."),
    ({"type": "array", "items": {"type": "string"}}, "List two planets."),
]


def write(engine, schema, wish, most=200):
    form = AnswerForm(Grammar.from_schema(schema))
    prompt = engine.chat.render([{"role": "user", "content": "x"}])
    job = form.write(form.grammar.compile(engine.vocab), prompt, Sampling(max_tokens=most), None)
    return scripted.run(engine, job, wish).text


@pytest.mark.parametrize(
    "style", [{}, {"indent": 2}, {"indent": "\t"}, {"separators": (",", ":")}, {"indent": 0}]
)
def test_any_layout_gives_the_same_text(real_engine, style):
    text = write(real_engine, ANY_OBJECT, json.dumps(VALUE, **style))
    assert text == json.dumps(VALUE, separators=(",", ":"))


def test_white_space_neither_joins_numbers_nor_loops(real_engine):
    for wish in ('{"a": 1 1}', '{"a": 1\n1}'):
        assert '"a":11' not in write(real_engine, ANY_OBJECT, wish, most=12)
    assert isinstance(json.loads(write(real_engine, ANY_OBJECT, "{" + "\n " * 900, 150)), dict)


def test_extraction_goes_on_after_a_list_under_an_open_key(extract):
    schema = {
        "type": "object",
        "additionalProperties": {"type": "array", "items": {"type": "string"}},
    }
    wish = {"Al": ["tea"], "Bo": ["milk"]}
    assert extract(schema, "Al has tea. Bo has milk.", json.dumps(wish)).value == wish


def test_a_free_answer_that_is_valid_is_the_constrained_answer(default_engine):
    options = {"model": default_engine, "sampling": Sampling(max_tokens=48)}
    compared = 0
    for schema, question in QUESTIONS:
        grammar = Grammar.from_schema(schema)
        free = edgegram.generate(question, system=schema_instruction(grammar), **options).text
        if grammar.matches(free):
            constrained = edgegram.generate(question, grammar, **options).text
            assert json.loads(constrained) == json.loads(free), question
            compared += 1
    assert compared
