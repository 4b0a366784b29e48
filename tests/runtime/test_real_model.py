"""With a real model, the techniques change the work done and not the output."""

import json

import numpy as np
import pytest

from edgegram import Grammar, generate
from edgegram.errors import UsageError
from edgegram.runtime.engine import Engine
from edgegram.runtime.options import Sampling, Settings, Techniques
from edgegram.runtime.requests import Generate, Guide, single

TRIP = {
    "type": "object",
    "properties": {
        "traveller": {"type": "string"},
        "destination": {"type": "string"},
        "by_train": {"type": "boolean"},
    },
    "required": ["traveller", "destination", "by_train"],
}
EXAMPLE = [
    {"role": "system", "content": "Extract the trip as JSON."},
    {"role": "user", "content": "Tom Baker flew to Rome."},
    {
        "role": "assistant",
        "content": '{"traveller":"Tom Baker","destination":"Rome","by_train":false}',
    },
]
TEXTS = [
    "Wilhelmina Featherstonehaugh took the train to Ouagadougou.",
    "Ada Lovelace flew to London.",
    "On Monday, Bartholomew Szczepanski drove all the way to Ljubljana.",
    "Chen Wei went by rail to São Paulo.",
]
# Batch shapes round differently, which moves these logits by up to about this much.
NEAR_TIE = 0.5


class Margins(Guide):
    """Records, by output offset, how far the best allowed token led the second."""

    def __init__(self):
        self.length, self.leads = 0, {}

    def restrict(self, mask, logits):
        if logits is not None:
            allowed = np.unpackbits(mask.view(np.uint8), bitorder="little")[: len(logits)]
            top = np.sort(logits[allowed.astype(bool)])[-2:]
            self.leads[self.length] = top[-1] - top[0] if len(top) == 2 else np.inf

    def advance(self, data, logprob):
        self.length += len(data)


def extract(path, batch, sampling=None, texts=TEXTS, **techniques):
    engine = Engine(path, Settings(batch=batch), Techniques(**techniques))
    compiled = Grammar.from_schema(TRIP, narrow=True).compile(engine.vocab, cache=False)
    guides = [Margins() for _ in texts]
    jobs = [
        single(
            Generate(
                engine.chat.render([*EXAMPLE, {"role": "user", "content": text}]),
                compiled.matcher(),
                sampling or Sampling(max_tokens=60),
                guide,
            )
        )
        for text, guide in zip(texts, guides, strict=True)
    ]
    prefix = engine.chat.prefix([*EXAMPLE, {"role": "user", "content": ""}])
    outputs = list(engine.run(jobs, prefix))
    return outputs, guides, engine


@pytest.fixture(scope="module")
def plain(model_path):
    return extract(model_path, 1, prefix_reuse=False, disk_cache=False, speculation=False)


def assert_unchanged(outputs, plain):
    """Equal, unless the first choice that differs was a near-tie; and at most one is."""
    different = 0
    for output, expected, margins in zip(outputs, plain[0], plain[1], strict=True):
        if output.data != expected.data:
            pairs = enumerate(zip(output.data, expected.data, strict=False))
            offset = next(index for index, (ours, theirs) in pairs if ours != theirs)
            assert margins.leads[max(at for at in margins.leads if at <= offset)] < NEAR_TIE
            different += 1
    assert different <= 1


def test_batching(model_path, plain):
    outputs, _, engine = extract(model_path, 4, speculation=False, disk_cache=False)
    assert_unchanged(outputs, plain)
    assert engine.stats.passes < plain[2].stats.passes / 2


def test_speculation(model_path, plain):
    outputs, _, engine = extract(model_path, 1, prefix_reuse=False)
    assert_unchanged(outputs, plain)
    assert engine.stats.kept_draft_tokens >= 8
    assert engine.stats.passes < plain[2].stats.passes


def test_the_prefix_in_memory_and_on_disk(model_path, plain):
    cold, _, first = extract(model_path, 1, speculation=False)
    warm, _, second = extract(model_path, 1, speculation=False)
    assert_unchanged(cold, plain)
    assert warm == cold
    assert second.stats.prompt_tokens < first.stats.prompt_tokens < plain[2].stats.prompt_tokens / 2


def test_a_seeded_record_does_not_depend_on_its_neighbours(model_path):
    sampling = Sampling(temperature=1.3, seed=5, max_tokens=30)
    together = extract(model_path, 4, sampling)[0]
    apart = extract(model_path, 1, sampling, TEXTS[::-1])[0][::-1]
    reseeded = extract(model_path, 4, Sampling(temperature=1.3, seed=6, max_tokens=30))[0]
    assert sum(first == second for first, second in zip(together, apart, strict=True)) >= 3
    assert reseeded != together


def test_forced_text_is_tokenised_as_the_model_writes_it(plain):
    outputs, _, engine = plain
    for output in outputs:
        canonical = engine.tokenizer.continuation(output.data)
        pieces = [engine.vocab.token_bytes(token) for token in output.tokens]
        assert pieces[:5] == [engine.vocab.token_bytes(token) for token in canonical[:5]]
        assert pieces.count(b'","') == 2
    assert json.loads(outputs[1].text)["destination"] == "London"
    assert engine.stats.forced_tokens >= 8 * len(outputs)


def test_generate_streams_its_answer(model_path):
    pieces = []
    grammar = Grammar.from_regex("答案: (Paris|Berlin|Madrid) 🙂")
    result = generate(
        "What is the capital of France?", grammar, model=model_path, on_text=pieces.append
    )
    assert (result.text, result.finish) == ("答案: Paris 🙂", "stop")
    assert len(pieces) > 1 and "".join(pieces) == result.text


def test_generate_narrows_a_schema_and_checks_the_budget_first(model_path):
    engine, grammar = Engine(model_path), Grammar.from_schema(TRIP)
    with pytest.raises(UsageError, match="no valid output fits in 3 tokens"):
        generate(TEXTS[1], grammar, model=engine, sampling=Sampling(max_tokens=3))
    assert engine.stats.passes == 0
    result = generate(TEXTS[1], grammar, model=engine, sampling=Sampling(max_tokens=40))
    assert Grammar.from_schema(TRIP, narrow=True).matches(result.text)
