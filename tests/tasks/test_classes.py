"""A class depends on the text, and not on the order of options or examples."""

import random

import pytest

from edgegram import Extractor
from edgegram.grammar.schema.outline import Outline
from edgegram.tasks.prompts import field_lines

TOPICS = {
    "sports": "The keeper saved two penalties in the final.",
    "politics": "Parliament rejected the budget by four votes.",
    "weather": "Heavy snow and gales are expected overnight.",
    "cooking": "Simmer the onions, then stir in the rice.",
}
DESCRIBED = {
    "properties": {
        "queue": {
            "oneOf": [
                {"const": "Q1", "description": "wants money back"},
                {"const": "Q2", "description": "asks about opening hours"},
            ]
        }
    },
    "required": ["queue"],
}


@pytest.mark.parametrize("shorthand", ["topic {}", "name, kind! {}", "parts! {{topic! {}}}[]"])
def test_order_changes_nothing(real_engine, shorthand):
    chooser, answers = random.Random(0), []
    for _ in range(3):
        options = chooser.sample(sorted(TOPICS), len(TOPICS))
        schema = shorthand.format("|".join(options))
        examples = [{"input": TOPICS[x], "output": {"topic": x}} for x in options if x < "s"]
        extractor = Extractor(
            schema, model=real_engine, examples=examples if schema.startswith("topic") else ()
        )
        answers.append((extractor.prefix, extractor.extract(TOPICS["sports"]).value))
    assert answers[0] == answers[1] == answers[2]


def test_the_default_model_classifies(default_engine):
    extractor = Extractor(f"topic {'|'.join(TOPICS)}", model=default_engine)
    assert [result.value["topic"] for result in extractor.map(TOPICS.values())] == list(TOPICS)


def test_a_class_may_be_the_whole_value_or_lie_deeper(extract):
    assert extract({"enum": ["cold", "warm"]}, "x", "label: warm").value == "warm"
    value = extract("day! {feel! cold|warm}", "x", "day feel: warm").value
    assert value == {"day": {"feel": "warm"}}


def test_descriptions_reach_the_model(default_engine):
    results = Extractor(DESCRIBED, model=default_engine).map(
        ["Are you open on Sunday?", "Please refund my order."]
    )
    assert [result.value["queue"] for result in results] == ["Q2", "Q1"]
    assert list(field_lines(Outline.of(DESCRIBED))) == [
        '- queue: ("Q1" for wants money back, "Q2" for asks about opening hours)'
    ]


def test_the_prompts_of_a_class_and_of_the_other_fields_are_each_read_once(real_engine):
    extractor = Extractor("city, topic sports|politics", model=real_engine)
    extractor.extract("Rome won the cup.")
    before = real_engine.stats.prompt_tokens + real_engine.stats.forced_tokens
    extractor.extract("Oslo has a new mayor.")
    assert real_engine.stats.prompt_tokens + real_engine.stats.forced_tokens - before < 45
