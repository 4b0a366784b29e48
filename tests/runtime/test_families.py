"""Dense, sliding-window and recurrent memory, against llama.cpp's plain, unshared decoding."""

import random
import subprocess
import sys

import pytest

from edgegram import Extractor, ToolCaller
from edgegram.models.header import read_header
from edgegram.runtime.engine import Engine
from edgegram.runtime.options import Settings, Techniques
from edgegram.runtime.requests import Look
from edgegram.system import llama
from tests.learning.jobs import ORDER_SCHEMA, order_rows
from tests.runtime.test_loop import ask, oracle_logits, text_tokens
from tests.runtime.tiny import FAMILIES, WIDTH, write_tiny
from tests.tasks.test_tool_calls import TOOLS

pytestmark = pytest.mark.slow

PREFIX = [1, *text_tokens(0, 80)]


@pytest.fixture(scope="module", params=FAMILIES)
def path(request, tmp_path_factory):
    return write_tiny(tmp_path_factory.mktemp("family") / "tiny.gguf", request.param)


def is_plain(path, tokens, rows):
    return rows == pytest.approx(oracle_logits(path, tokens)[-len(rows) :], abs=0.1)


@pytest.mark.parametrize("kept", [81, 75, 60, 20], ids="{} shared".format)
def test_a_prefix_from_disk_is_shared_whole_or_in_part(path, kept):
    first = Engine(path)
    first.submit(ask(Look([*PREFIX, 300])), PREFIX).result(60)
    second, other = Engine(path), [*PREFIX[:kept], *text_tokens(1, 5)]

    def job():
        return (yield Look([*PREFIX, 301])), (yield Look(other, 3))

    after, rewound = second.submit(job(), PREFIX).result(60)
    assert second.stats.reused_tokens >= len(PREFIX)
    assert is_plain(path, [*PREFIX, 301], after) and is_plain(path, other, rewound)
    third = Engine(path)
    third.submit(ask(Look([*PREFIX, 302])), PREFIX).result(60)
    assert is_plain(path, other, third.submit(ask(Look(other)), other[:-9]).result(60))


@pytest.mark.parametrize("settings", [Settings(), Settings(ctx=512)], ids=["grows", "crowded"])
def test_jobs_that_go_back_and_forth_together_get_plain_logits(path, settings):
    def job(seed):
        rng, tokens, found = random.Random(seed), [*PREFIX, *text_tokens(seed, 20 * seed)], []
        for step in range(6):
            kept = len(tokens) - rng.choice([0, 0, 1, 5, 30])
            tokens = [*tokens[:kept], *text_tokens(seed + step, rng.randint(1, 9))]
            found.append((tokens, (yield Look(tokens, rng.randint(1, 2)))))
        return rng.sample(found, 2)

    engine = Engine(path, settings)
    for found in engine.run(map(job, range(1, 13)), PREFIX):
        assert all(is_plain(path, tokens, rows) for tokens, rows in found)
    assert engine.model.batch > 1 and engine.stats.reused_tokens >= 6 * len(PREFIX)


def test_a_model_that_cannot_rewind_answers_alike_from_few_more_tokens(model_path, monkeypatch):
    """Trained weights ask what real jobs ask, so a dense model is denied its rewinding."""
    fed, start_pass = [], llama.Context.start_pass
    monkeypatch.setattr(
        llama.Context, "start_pass", lambda self, x: (fed.append(len(x)), start_pass(self, x))
    )

    def run():
        engine = Engine(model_path, techniques=Techniques(own_kernels=False, disk_cache=False))
        extractor, caller = Extractor(ORDER_SCHEMA, model=engine), ToolCaller(TOOLS, model=engine)
        extractor.extract(".")
        caller.call(".")
        fed.clear()
        orders = [x.value for x in extractor.map(row["input"] for row in order_rows(3))]
        call = caller.call("Set a timer for 15 minutes").value
        return [(x["buyer"]["name"], x["due"], x["total"]) for x in orders], call, sum(fed)

    *dense, dense_tokens = run()
    monkeypatch.setattr(llama.Weights, "can_roll_back", False)
    *recurrent, tokens = run()
    assert recurrent == dense
    assert tokens <= 1.5 * dense_tokens


def test_sizes_are_those_of_the_state_that_llama_cpp_saves(path):
    header, weights = read_header(path), llama.Weights(path)
    context = llama.Context(weights, cells=256, slots=1, pass_tokens=16, threads=1)
    context.start_pass(llama.Entry(300, position, 0, False) for position in range(12))
    expected = 12 * header.kv_bytes_per_token + header.state_bytes
    assert expected >= 4 * WIDTH
    assert 0 <= len(context.save(0)) - expected < 500  # llama.cpp adds positions and headings


def test_a_split_model_is_the_same_model(tmp_path):
    whole = write_tiny(tmp_path / "whole.gguf")
    write_tiny(tmp_path / "split.gguf", split=12)
    first = tmp_path / "split-00001-of-00002.gguf"
    assert read_header(first).weight_bytes == read_header(whole).weight_bytes
    assert is_plain(whole, PREFIX, Engine(first).submit(ask(Look(PREFIX))).result(60))


COUNTING = """
import atexit, sys, threading, llama_cpp
counts = {}
atexit.register(lambda: print(*counts.values()))
def count(name):
    usual, counts[name] = getattr(llama_cpp, name), 0
    def counted(*arguments):
        counts[name] += 1
        return usual(*arguments)
    setattr(llama_cpp, name, counted)
for name in "llama_model_load_from_file llama_model_free llama_init_from_model llama_free".split():
    count(name)
import edgegram
extractor = edgegram.Extractor("name", model=sys.argv[1])
extractor.extract("Ada")
edgegram.generate("Hi", edgegram.Grammar.from_choices("ab".split()), model=sys.argv[1])
"""
WAYS_OUT = {
    "end": "",
    "close": "extractor.close()",
    "error": "raise KeyError",
    "ctrl-c": "raise KeyboardInterrupt",
    "busy": "results = extractor.map(['Ada ' * 99] * 999); next(results); sys.exit(3)",
}


@pytest.mark.parametrize("way", WAYS_OUT)
def test_every_model_and_context_is_freed_on_the_way_out(way, tiny_path):
    command = [sys.executable, "-c", COUNTING + WAYS_OUT[way], tiny_path]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    models, freed_models, contexts, freed_contexts = map(int, done.stdout.split())
    assert (freed_models, freed_contexts) == (models, contexts) and contexts >= 2
    assert done.returncode in (0, 1, 3, -2), done.stderr
