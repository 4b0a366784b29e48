import llama_cpp
import numpy as np
import pytest

from edgegram.errors import UsageError
from edgegram.runtime.options import Sampling, Settings
from edgegram.runtime.sampler import NO_TOKEN, Sampler, best_token, log_mass

SIZE = 1003  # The last mask word is partial.


def pack(allowed):
    bits = np.zeros(-(-len(allowed) // 32) * 32, bool)
    bits[: len(allowed)] = allowed
    return np.packbits(bits, bitorder="little").view(np.uint32)


def case(seed, spread=3.0):
    random = np.random.default_rng(seed)
    allowed = random.random(SIZE) < random.choice([0.01, 0.5, 1.0])
    allowed[random.integers(SIZE)] = True
    return random.normal(0, spread, SIZE).astype(np.float32), allowed


def draws(sampling, logits, allowed, count, prompt=(1, 2)):
    sampler, mask = Sampler(sampling, prompt, np.empty(len(logits), np.float32)), pack(allowed)
    return [sampler.choose(logits, mask, position) for position in range(count)]


def llama_cpp_probabilities(sampling, logits, allowed):
    ids = np.flatnonzero(allowed)
    data = (llama_cpp.llama_token_data * len(ids))(*((i, logits[i], 0.0) for i in ids))
    candidates = llama_cpp.llama_token_data_array(data, len(ids), -1, False)
    for stage in (
        llama_cpp.llama_sampler_init_temp(sampling.temperature),
        llama_cpp.llama_sampler_init_top_k(sampling.top_k),
        llama_cpp.llama_sampler_init_top_p(sampling.top_p, 1),
        llama_cpp.llama_sampler_init_min_p(sampling.min_p, 1),
        llama_cpp.llama_sampler_init_dist(0),
    ):
        llama_cpp.llama_sampler_apply(stage, candidates)
        llama_cpp.llama_sampler_free(stage)
    probabilities = np.zeros(len(logits))
    for candidate in candidates.data[: candidates.size]:
        probabilities[candidate.id] = candidate.p
    return probabilities


@pytest.mark.parametrize("seed", range(30))
def test_greedy_and_mass_agree_with_numpy(seed):
    logits, allowed = case(seed)
    assert best_token(logits, pack(allowed)) == np.where(allowed, logits, -np.inf).argmax()
    expected = np.logaddexp.reduce(logits[allowed].astype(float))
    assert log_mass(logits, pack(allowed)) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    "options",
    [
        {"temperature": 1},
        {"temperature": 0.4},
        {"temperature": 2, "top_k": 5},
        {"temperature": 1.5, "top_p": 0.6},
        {"temperature": 1.5, "min_p": 0.2},
        {"temperature": 3, "top_k": 20, "top_p": 0.7, "min_p": 0.05},
        {"temperature": 3, "top_k": 1},
        {"temperature": 1, "top_k": 10**12, "top_p": 0},
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_draws_follow_the_distribution_of_llama_cpp(options, seed):
    logits, allowed = case(seed)
    sampling, count = Sampling(seed=seed, **options), 6000
    oracle = Sampling(**{**options, "top_k": min(sampling.top_k, SIZE)})
    expected = llama_cpp_probabilities(oracle, logits, allowed) * count
    seen = np.bincount(draws(sampling, logits, allowed, count), minlength=SIZE)
    assert not seen[expected == 0].any()
    assert (abs(seen - expected) <= 5 * np.sqrt(expected) + 4).all()
    rare = expected < 5
    assert abs(seen[rare].sum() - expected[rare].sum()) <= 5 * np.sqrt(expected[rare].sum())


@pytest.mark.parametrize("value", [np.nan, -np.inf, np.inf])
@pytest.mark.parametrize("options", [{}, {"temperature": 1}, {"temperature": 1, "top_p": 0.5}])
def test_broken_logits_never_open_the_mask(value, options):
    allowed = np.zeros(SIZE, bool)
    allowed[[40, 1002]] = True
    logits = np.where(allowed, value, 9).astype(np.float32)
    assert set(draws(Sampling(**options), logits, allowed, 20)) <= {40, 1002}
    assert draws(Sampling(**options), logits, allowed & False, 1) == [NO_TOKEN]


def test_draws_depend_on_the_seed_and_the_prompt_alone():
    logits, allowed = case(1, spread=1)

    def run(seed, prompt=(1, 2)):
        return draws(Sampling(temperature=1, seed=seed), logits, allowed, 40, prompt)

    assert run(7) == run(7)
    runs = [run(7), run(-7), run(2**80), run(7, (1, 3)), run(None), run(None)]
    assert len({tuple(tokens) for tokens in runs}) == len(runs)


def test_rounding_noise_rarely_changes_a_draw():
    logits, allowed = case(2, spread=1)
    noisy = logits + np.random.default_rng(0).normal(0, 0.01, SIZE).astype(np.float32)
    sampling = Sampling(temperature=1, seed=0)
    first, second = (draws(sampling, row, allowed, 1000) for row in (logits, noisy))
    assert np.not_equal(first, second).sum() < 30


@pytest.mark.parametrize(
    ("options", "name", "value"),
    [
        (Sampling, "temperature", -1),
        (Sampling, "temperature", float("nan")),
        (Sampling, "temperature", float("inf")),
        (Sampling, "top_p", 1.5),
        (Sampling, "min_p", "0.1"),
        (Sampling, "top_k", 1.5),
        (Sampling, "seed", "x"),
        (Sampling, "max_tokens", 0),
        (Settings, "threads", 0),
        (Settings, "batch", 1000),
        (Settings, "ctx", True),
        (Settings, "gpu_layers", -2),
    ],
)
def test_bad_options_are_named(options, name, value):
    with pytest.raises(UsageError, match=name):
        options(**{name: value})
