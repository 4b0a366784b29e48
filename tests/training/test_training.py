"""What is trained and fitted on is what the product asks, and none of it measures."""

import json
import random
import re
from dataclasses import replace

import jsonschema
import numpy as np
import pytest

from edgegram import Extractor
from edgegram.grounding.values import leaves
from tests.tasks import scripted
from training import packs
from training.corpus import HELD_OUT, Group
from training.generated import GENERATORS, LATER_GENERATORS
from training.regression import Choices
from training.transcripts import answers, transcripts

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", GENERATORS | LATER_GENERATORS)
def test_generated_rows_are_seeded_valid_and_copied_from_their_texts(data, name):
    generate = (GENERATORS | LATER_GENERATORS)[name]
    for seed in range(20):
        group = generate(random.Random(seed))
        assert group == generate(random.Random(seed))
        options = json.dumps([group.schema, group.tools], ensure_ascii=False)
        for text, output in group.rows:
            jsonschema.validate(output, group.schema)
            for _, value in leaves(output):
                is_read = '"format": "date"' in options and re.fullmatch(r"[\d-]{10}", str(value))
                is_given = group.written or is_read or f'"{value}"' in options
                if isinstance(value, str) and not is_given:
                    assert " ".join(value.lower().split()) in " ".join(text.lower().split())


def test_the_adapter_never_sees_the_sources_that_are_held_out():
    assert set(HELD_OUT).isdisjoint(packs._PARTS)


def test_the_product_asks_what_the_adapter_was_taught(tuned_engine, monkeypatch):
    monkeypatch.setattr(scripted, "ANSWER_STARTS", b"assistant")
    text, people = (
        "Ada and Bob left Oslo",
        [{"name": "Ada", "age": None}, {"name": "Bob", "age": None}],
    )
    output = {"city": "Oslo", "firm": None, "people": people, "pets": []}
    extractor = Extractor("city, firm, people {name, age int}[], pets str[]", model=tuned_engine)
    extractor.load()
    extractor._reader.fields.use(replace(scripted.SCORER, hopeless_above=5), {})
    asked = []

    def watched(job):
        reply = None
        while True:
            try:
                request = job.send(reply)
            except StopIteration as end:
                return end.value
            asked.append(request.prompt)
            reply = yield request

    wishes = answers(extractor._reader.fields.at(()).outline, text, output)
    result = scripted.run(tuned_engine, watched(extractor.job(text)), *map(bytes.decode, wishes))
    assert result.value == output
    taught = list(transcripts(tuned_engine, Group("", extractor.schema, [(text, output)]), False))
    for prompt in asked:
        known = any(x.tokens[: len(prompt)] == prompt and len(prompt) in x.taught for x in taught)
        assert known, b"".join(map(tuned_engine.vocab.token_bytes, prompt[-30:]))


def test_the_regression_finds_the_weights_that_made_the_labels():
    rng, weights = np.random.default_rng(0), np.array([1.5, -0.7, 0.0])
    sets = []
    for rows in rng.normal(size=(3000, 3, 3)):
        best = np.argmax(rows @ weights + rng.gumbel(size=3))
        sets.append([(dict(zip("abc", x, strict=True)), at == best) for at, x in enumerate(rows)])
    choices, folds = Choices(sets), np.arange(len(sets)) % 2
    assert choices.fit() == pytest.approx(weights, abs=0.1)
    whole = choices.loss_left_out(folds)
    assert choices.loss_left_out(folds, "b") > whole + 100 > choices.loss_left_out(folds, "c") + 95
