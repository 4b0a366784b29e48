"""Our own kernels, with llama.cpp as the oracle."""

import os
import random
import subprocess
import sys

import numpy as np
import pytest

from edgegram import Grammar, generate
from edgegram.errors import ModelError
from edgegram.forward.context import Context
from edgegram.forward.kernels import products
from edgegram.forward.network import Network, obstacle
from edgegram.models.header import read_header
from edgegram.runtime.engine import Engine
from edgegram.runtime.logits import log_softmax
from edgegram.runtime.options import Sampling, Techniques
from edgegram.system import llama
from edgegram.system.llama import CacheFull, Entry
from tests.runtime.tiny import write_quantized, write_tiny

pytestmark = pytest.mark.skipif(not products.CAN_RUN, reason="the kernels need AVX2")
GRANITE = {"attention_scale": 0.1, "embedding_scale": 3, "residual_scale": 0.5, "logit_scale": 0.7}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return write_quantized(tmp_path_factory.mktemp("own") / "tiny.gguf")


def ours(path, threads=2, cells=1024):
    network = Network(path, read_header(path))
    return Context(network, cells=cells, slots=4, pass_tokens=128, threads=threads)


def theirs(path):
    return llama.Context(llama.Weights(path), cells=1024, slots=1, pass_tokens=128, threads=2)


def some_tokens(seed, count):
    return random.Random(seed).choices(range(384), k=count)


def read(context, tokens, step=128, slot=0, start=0):
    entries = [Entry(token, at, slot, True) for at, token in enumerate(tokens, start)]
    rows = []
    for first in range(0, len(entries), step):
        context.start_pass(part := entries[first : first + step])
        context.finish_pass()
        rows += [context.logits(index).copy() for index in range(len(part))]
    return np.array(rows)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"heads": (3, 1, 64), "tied": True, "rope_freq_base": 1e5},
        {"heads": (5, 1, 128)},
        {"heads": (2, 2, 64), "architecture": "granite", **GRANITE},
    ],
    ids=["grouped", "tied", "wide heads", "granite"],
)
def test_logits_are_those_of_llama_cpp(tmp_path, options):
    path, tokens = write_quantized(tmp_path / "model.gguf", **options), some_tokens(0, 300)
    assert obstacle(read_header(path)) is None
    expected = read(theirs(path), tokens)
    assert np.abs(read(ours(path), tokens) - expected).max() < 0.12 * expected.std()


def test_a_trained_model_gives_the_probabilities_of_llama_cpp(default_engine):
    path, text = default_engine.path, "The night train left Zürich at 21:40, ten minutes late. " * 4
    tokens = default_engine.tokenizer.plain(text)
    own, expected = (log_softmax(read(each(path), tokens)) for each in (ours, theirs))
    assert default_engine.model.network
    assert (np.exp(expected) * (expected - own)).sum(axis=1).mean() < 0.01


@pytest.mark.parametrize(("step", "threads"), [(1, 1), (3, 2), (7, 5), (17, 2), (50, 3)])
def test_the_shape_of_a_pass_changes_no_bit(path, step, threads):
    tokens = some_tokens(1, 150)
    assert np.array_equal(read(ours(path, threads), tokens, step), read(ours(path), tokens))


def test_neither_do_its_other_sequences_or_the_logits_that_are_left_out(path):
    context, texts = ours(path), [some_tokens(slot, 30) for slot in range(4)]
    among = np.array([*range(5, 75), *range(80, 384, 3)])
    entries = [
        Entry(token, at, slot, at % 7 == slot)
        for slot, text in enumerate(texts)
        for at, token in enumerate(text)
    ]
    context.start_pass(entries, among)
    context.finish_pass()
    alone = [read(ours(path), text) for text in texts]
    for index, (_, at, slot, is_wanted) in enumerate(entries):
        if is_wanted:
            assert np.array_equal(context.logits(index)[: len(among)], alone[slot][at, among])


def test_slots_that_share_cut_and_restore_pages_keep_their_own_tokens(path):
    context, fresh, rng = ours(path), ours(path), random.Random(0)
    held = [[] for _ in range(4)]
    for turn in range(150):
        slot, other = rng.sample(range(4), 2)
        length = rng.randint(0, len(held[other]))
        if turn % 3 == 0:
            context.truncate(slot, 0)
            context.share(other, slot, length)
            held[slot] = held[other][:length]
        elif turn % 7 == 0 and held[other]:
            assert context.restore(context.save(other), slot)
            held[slot] = list(held[other])
        else:
            context.truncate(other, length)
            del held[other][length:]
        more = some_tokens(turn, rng.randint(1, 20))
        found = read(context, more, slot=slot, start=len(held[slot]))
        held[slot] += more
        fresh.truncate(0, 0)
        assert np.array_equal(found, read(fresh, held[slot])[-len(more) :])


def test_a_full_cache_is_left_as_it_was(path):
    context, tokens = ours(path, cells=64), some_tokens(0, 80)
    read(context, tokens[:60])
    with pytest.raises(CacheFull):
        read(context, tokens[60:], start=60)
    assert not context.restore(context.save(0)[:-1], 1)
    context.cells = 80
    assert np.array_equal(read(context, tokens[60:], start=60), read(ours(path), tokens)[60:])


def test_an_aborted_pass_ends(path):
    (context := ours(path)).abort()
    with pytest.raises(ModelError, match="closed"):
        read(context, [1])


def test_what_the_kernels_do_not_know_is_left_to_llama_cpp(tmp_path):
    def reason(**options):
        return obstacle(read_header(write_quantized(tmp_path / "odd.gguf", **options)))

    assert "architecture" in reason(architecture="qwen2")
    assert "rope.scaling.factor" in reason(rope_scaling_factor=2.0)
    assert "logit_scale" in reason(logit_scale=2.0)
    assert "shapes" in reason(rope_dimension_count=32)
    assert "shapes" in reason(heads=(8, 2, 32))
    assert Engine(tmp_path / "odd.gguf").model.network is None
    assert Engine(write_tiny(tmp_path / "floats.gguf")).model.network is None


@pytest.mark.parametrize("sampling", [Sampling(), Sampling(temperature=2, top_p=0.9, seed=1)])
def test_a_mask_spares_rows_of_the_output_layer_and_changes_no_token(path, monkeypatch, sampling):
    def write(few_logits):
        engine = Engine(path, techniques=Techniques(few_logits=few_logits, speculation=False))
        return generate("Hi", Grammar.from_regex("[0-9]{40}"), model=engine, sampling=sampling).text

    expected, sizes, start_pass = write(False), [], Context.start_pass

    def counted(self, entries, among=None):
        sizes.append(384 if among is None else len(among))
        start_pass(self, entries, among)

    monkeypatch.setattr(Context, "start_pass", counted)
    assert write(True) == expected
    assert sizes[-39:] == [20] * 39  # Each digit is a token, and a byte too.


@pytest.mark.slow
def test_a_cpu_with_only_avx2():
    if not products.MULTIPLIES_BYTES:
        pytest.skip("the other tests have run on AVX2")
    older = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+f16c,+sse4.2"}
    command = [sys.executable, "-m", "pytest", __file__, "-k", "those_of_llama or no_bit"]
    done = subprocess.run(command, env=os.environ | older, capture_output=True, text=True)
    assert "9 passed" in done.stdout, done.stdout
