"""The loop's mechanics, on a tiny model. llama-cpp-python's own loop is the oracle."""

import json
import random
import threading
import time
from concurrent.futures import wait
from unittest.mock import patch

import jsonschema
import llama_cpp
import numpy as np
import pytest

from edgegram import Grammar, generate
from edgegram.errors import ModelError, RecordError
from edgegram.models.header import read_format
from edgegram.runtime.engine import Engine
from edgegram.runtime.logits import log_softmax
from edgegram.runtime.options import Sampling, Settings, Techniques
from edgegram.runtime.requests import Generate, Guide, Look, single
from edgegram.runtime.scoring import score
from edgegram.runtime.thinking import think
from edgegram.system import llama
from tests.runtime.tiny import CHATML, write_quantized, write_tiny

PERSON = {
    "type": "object",
    "properties": {
        "name": {"type": "string", "minLength": 3},
        "city": {"enum": ["Zürich", "東京", None]},
        "pets": {"type": "array", "items": {"type": "integer"}, "minItems": 2},
    },
    "required": ["name", "city", "pets"],
}


@pytest.fixture(scope="module", params=[write_tiny, write_quantized], ids=["llama.cpp", "own"])
def tiny_path(request, tmp_path_factory):
    return request.param(tmp_path_factory.mktemp("tiny") / "tiny.gguf")


def text_tokens(seed, count):
    return random.Random(seed).choices(range(263, 350), k=count)


def matcher(engine, grammar):
    return grammar.compile(engine.vocab, cache=False).matcher()


def answer(engine, *arguments, **options):
    return engine.submit(single(Generate(*arguments, **options))).result(60)


def ask(request):
    return (yield request)


def oracle_logits(path, tokens):
    params = llama_cpp.llama_model_default_params()
    params.use_extra_bufts = False  # ggml's AMX kernels can crash.
    with patch("llama_cpp.llama_cpp.llama_model_default_params", lambda: params):
        model = llama_cpp.Llama(
            str(path), n_ctx=1024, n_threads=1, n_threads_batch=1, logits_all=True, verbose=False
        )
    model.eval(tokens)
    return model.scores[: len(tokens)].copy()


def endless(engine, **options):
    never_ends = matcher(engine, Grammar.from_regex("[a-z]{3000}"))
    return single(Generate([1, 300], never_ends, **options))


@pytest.mark.parametrize(
    "settings",
    [Settings(), Settings(batch=1), Settings(batch=3), Settings(ctx=512), Settings(batch=100)],
    ids=["grows", "alone", "three", "crowded", "wide"],
)
@pytest.mark.slow
def test_every_token_is_the_best_by_the_oracle(tiny_path, settings):
    """Jobs share and lose cells, the cache grows and drafts fail, yet no logit is misplaced."""
    engine = Engine(tiny_path, settings)
    prefixes = [[1, *text_tokens(-group, 150 + 40 * group)] for group in (1, 2, 3)]
    prompts = [prefixes[n % 3] + text_tokens(n, 1 + 13 * n) for n in range(12)]
    letters = Grammar.from_regex("[a-e]{90}")
    tickets = [
        engine.submit(single(Generate(prompt, matcher(engine, letters))), prefixes[n % 3])
        for n, prompt in enumerate(prompts)
    ]
    first = engine.vocab.new_mask()
    matcher(engine, letters).fill_mask(first)
    allowed = np.flatnonzero(np.unpackbits(first.view(np.uint8), bitorder="little"))
    for prompt, ticket in zip(prompts, tickets, strict=True):
        output = ticket.result(60)
        rows = oracle_logits(tiny_path, prompt + output.tokens)[len(prompt) - 1 : -1]
        regret = rows[:, allowed].max(axis=1) - rows[range(len(rows)), output.tokens]
        assert len(output.text) == 90
        # Q8_0 rounds every layer's inputs. A misplaced row would cost about 1.
        assert regret.max() < (0.15 if read_format(tiny_path) == "Q8_0" else 0.05)
    assert engine.stats.reused_tokens > 0
    assert engine.stats.kept_draft_tokens > 0 or settings.batch != 1


@pytest.mark.parametrize("architecture", ["llama", "mamba"])
def test_looking_and_scoring_rewind_a_slot(tmp_path, architecture):
    path = write_tiny(tmp_path / "model.gguf", architecture)
    engine, prompt = Engine(path), [1, *text_tokens(0, 200)]
    options = [[300, 301, 302], [300, 301], [300, 305, 306, 307], [310], [], [311, 312]]

    def job():
        rows = yield Look(prompt, last=150)
        return rows, (yield from score(prompt[:90], options))

    rows, scores = engine.submit(job(), prompt[:50]).result(60)
    assert rows == pytest.approx(oracle_logits(path, prompt)[-150:], abs=0.1)
    for tokens, found in zip(options, scores, strict=True):
        expected = log_softmax(oracle_logits(path, prompt[:90] + tokens))[89:]
        assert found == pytest.approx([expected[n, t] for n, t in enumerate(tokens)], abs=0.1)


def test_jobs_that_want_different_tokens_share_passes(tiny):
    def job(seed):
        prompt, among = [1, *text_tokens(seed, 9 + seed)], np.unique(text_tokens(-seed, 3 * seed))
        few = yield Look(prompt, 3, among=among)
        others = yield Look(prompt, among=among + 1)
        return few, others, (yield Look(prompt, 3)), among

    for few, others, whole, among in tiny.run(map(job, range(1, 20))):
        assert few == pytest.approx(whole[:, among], abs=0.05)
        assert others == pytest.approx(whole[-1:, among + 1], abs=0.05)


def test_a_margin_skips_hopeless_options(tiny):
    prompt = [1, *text_tokens(0, 20)]
    row = tiny.submit(ask(Look(prompt))).result()[0]
    options = [[int(row.argmin()), 300, 301], [int(row.argmax())]]
    assert list(map(len, tiny.submit(score(prompt, options, margin=1)).result())) == [1, 1]


@pytest.mark.parametrize("temperature", [0, 2])
@pytest.mark.slow
def test_every_budget_ends_in_valid_output_or_is_refused_at_once(tiny, temperature):
    grammar, finishes = Grammar.from_schema(PERSON, narrow=True), set()
    shortest = len(matcher(tiny, grammar).ending())
    for budget in range(shortest - 2, shortest + 40):
        sampling, passes = Sampling(temperature, seed=budget, max_tokens=budget), tiny.stats.passes
        if budget < shortest:
            with pytest.raises(RecordError, match=f"the shortest takes {shortest}"):
                answer(tiny, [1, 300], matcher(tiny, grammar), sampling)
            assert tiny.stats.passes == passes
            continue
        output = answer(tiny, [1, 300], matcher(tiny, grammar), sampling)
        jsonschema.validate(json.loads(output.data.decode()), PERSON)
        assert len(output.tokens) <= budget
        assert b"".join(map(tiny.vocab.token_bytes, output.tokens)) == output.data
        finishes.add(output.finish)
    assert "budget" in finishes


def test_the_context_bounds_prompt_and_output(tiny_path):
    engine, grammar = Engine(tiny_path, Settings(ctx=256)), Grammar.from_regex("[a-z]{300}|a{5}")
    output = answer(engine, text_tokens(0, 240), matcher(engine, grammar))
    assert (output.text, len(output.tokens) <= 16) == ("aaaaa", True)
    assert len(answer(engine, text_tokens(0, 250)).tokens) <= 6
    for length in (252, 257):
        with pytest.raises(RecordError, match=f"too long: it has {length} tokens"):
            answer(engine, text_tokens(0, length), matcher(engine, grammar))


@pytest.mark.parametrize("settings", [Settings(ctx=2), Settings(ctx=8, batch=192)])
def test_the_smallest_contexts_work(tiny_path, settings):
    assert len(answer(Engine(tiny_path, settings), [300]).tokens) == settings.ctx - 1


def test_long_records_write_in_passes_of_their_own(tiny_path, monkeypatch):
    tiny = Engine(tiny_path, techniques=Techniques(own_kernels=False))
    passes, start_pass = [], llama.Context.start_pass
    monkeypatch.setattr(
        llama.Context, "start_pass", lambda self, e: (passes.append(e), start_pass(self, e))
    )
    sampling = Sampling(max_tokens=30)
    list(tiny.run(single(Generate(text_tokens(n, 500), None, sampling)) for n in range(6)))
    slots_seen = [len({entry.slot for entry in entries}) for entries in passes]
    assert max(slots_seen) > 3
    assert all(n <= 2 for n, entries in zip(slots_seen, passes, strict=True) if len(entries) == 64)


def test_a_full_cache_keeps_the_prefix_that_jobs_share(tiny_path):
    engine, prefix = Engine(tiny_path, Settings(ctx=512)), text_tokens(0, 400)
    sampling = Sampling(max_tokens=20)
    jobs = (single(Generate(prefix + text_tokens(n, 20), None, sampling)) for n in range(1, 21))
    assert len(list(engine.run(jobs, prefix))) == 20
    assert engine.stats.prompt_tokens < 400 + 2 * 20 * 20


def test_generate_keeps_its_model_and_checks_what_was_left_unenforced(tiny_path):
    first, second = (generate("Hi", Grammar.from_regex("[ab]"), model=tiny_path) for _ in "12")
    assert first.stats.load_seconds > second.stats.load_seconds == 0
    assert first.stats.sampled_tokens == second.stats.sampled_tokens == 1
    schema = {"enum": ["ab"], "type": "string", "pattern": r"^(.)\1$"}
    with pytest.raises(RecordError, match="breaks the schema"):
        generate("Hi", Grammar.from_schema(schema, lenient=True), model=tiny_path)


def test_wholly_forced_output_needs_no_pass(tiny):
    output = answer(tiny, [1], matcher(tiny, Grammar.from_choices(['{"name":"東京"}'])))
    assert (output.text, output.finish, tiny.stats.passes) == ('{"name":"東京"}', "stop", 0)


def test_free_text_stops_at_a_string_or_at_its_budget(tiny):
    sampling, pieces = Sampling(max_tokens=30), []
    whole = answer(tiny, [1, 300], None, sampling)
    assert (whole.finish, len(whole.tokens)) == ("budget", 30)
    stop = whole.text[12:15]
    cut = answer(tiny, [1, 300], None, sampling, stop=[stop], on_text=pieces.append)
    assert (cut.finish, cut.text) == ("stop", whole.text.partition(stop)[0])
    assert "".join(pieces) == cut.text


def test_a_guide_narrows_forces_and_ends(tiny):
    only = [token for token in range(263, 350) if tiny.vocab.token_bytes(token) in (b"x", b"y")]

    class Chooser(Guide):
        def __init__(self):
            self.text, self.logprobs = b"", []

        done = property(lambda self: len(self.text) == 5)

        def restrict(self, mask, logits):
            kept = np.zeros_like(mask)
            np.bitwise_or.at(kept, np.array(only) >> 5, (1 << np.array(only) % 32).astype("u4"))
            mask &= kept

        def advance(self, data, logprob):
            self.text += data
            self.logprobs.append(logprob)

        def forced_bytes(self, matcher):
            return b"-+-" if len(self.text) == 1 else b""

    guide = Chooser()
    output = answer(tiny, [1, 300], matcher(tiny, Grammar.from_regex(".*")), guide=guide)
    assert output.data == guide.text
    assert output.text.replace("y", "x") == "x-+-x"
    row = log_softmax(tiny.submit(ask(Look([1, 300]))).result()[0, only])
    assert guide.logprobs[:2] == [pytest.approx(row.max(), abs=0.01), 0]


def test_a_thought_is_bounded_and_closed(tmp_path):
    engine = Engine(
        write_tiny(tmp_path / "thinker.gguf", template=CHATML + "{# </think> #}<think>")
    )
    prompt = engine.chat.render([{"role": "user", "content": "Why?"}], thinking=True)
    tokens = engine.submit(think(engine, prompt, 10, Sampling())).result().prompt
    assert tokens[: len(prompt)] == prompt
    assert 0 < engine.stats.sampled_tokens <= 10
    assert tokens.count(engine.tokenizer.special["</think>"]) == 1


def test_a_slow_producer_gets_each_answer_before_its_next_record(tiny):
    answered = threading.Semaphore(0)

    def jobs():
        for token in (300, 301, 302):
            yield single(Generate([1, token], sampling=Sampling(max_tokens=3)))
            assert answered.acquire(timeout=30)

    results = []
    for result in tiny.run(jobs()):
        results.append(result)
        answered.release()
    assert len(results) == 3


def test_results_keep_their_order_and_failures_their_place(tiny):
    def job(number):
        yield Generate(
            [1, 300] * (5000 if number == 3 else 1), None, Sampling(max_tokens=40 - number)
        )
        return number

    def jobs():
        yield from map(job, range(20))
        raise OSError("the disk is gone")

    results = []
    with pytest.raises(OSError, match="disk is gone"):
        results.extend(tiny.run(jobs()))
    assert isinstance(results.pop(3), RecordError)
    assert results == [0, 1, 2, *range(4, 20)]


def test_reading_ahead_is_bounded(tiny):
    taken = []

    def jobs():
        while True:
            taken.append(None)
            yield ask(Look([1, 300]))

    results = tiny.run(jobs())
    next(results)
    count = 0
    while count < len(taken):
        count = len(taken)
        time.sleep(0.3)
        assert count < 400
    results.close()


def test_cancelling_frees_the_slot(tiny_path):
    engine, started, cancelled = (
        Engine(tiny_path, Settings(batch=1)),
        *(threading.Event() for _ in "ab"),
    )
    running = engine.submit(endless(engine, on_text=lambda _: (started.set(), cancelled.wait())))
    queued, last = engine.submit(endless(engine)), engine.submit(ask(Look([1])))
    assert started.wait(30)
    assert running.cancel() and queued.cancel()
    cancelled.set()
    assert last.result(30).shape == (1, len(engine.vocab))
    assert not wait([running, queued], 30).not_done
    assert engine.stats.passes < 5


def test_a_fault_in_one_job_spares_the_others(tiny):
    faulty = tiny.submit(endless(tiny, on_text=lambda _: 1 / 0))
    bad_token = tiny.submit(ask(Look([1, 10**6])))
    sound = tiny.submit(single(Generate([1, 300], sampling=Sampling(max_tokens=20))))
    assert isinstance(faulty.exception(30), ZeroDivisionError)
    assert isinstance(bad_token.exception(30), RecordError)
    assert len(sound.result(30).tokens) == 20


def test_a_metered_job_may_not_hold_up_the_loop(tiny):
    def slow(_):
        started = time.thread_time()
        while time.thread_time() - started < 0.1:
            pass

    sampling = Sampling(max_tokens=12)
    tickets = [
        tiny.submit(single(Generate([1, 300], None, sampling, on_text=on_text)), metered=metered)
        for on_text, metered in ((slow, True), (None, True))
    ]
    assert "too slow" in str(tickets[0].exception(30))
    assert len(tickets[1].result(30).tokens) == 12


def test_closing_fails_what_is_left(tiny):
    ticket = tiny.submit(endless(tiny))
    tiny.close()
    assert isinstance(ticket.exception(30), ModelError)
    with pytest.raises(ModelError, match="closed"):
        tiny.submit(endless(tiny))


class TestPrefixFiles:
    PREFIX = (1, *text_tokens(0, 1500))  # More than the cache starts with.

    def run(self, path, prefix=PREFIX, persist=True):
        engine = Engine(path)
        rows = engine.submit(ask(Look([*prefix, 300])), prefix, persist).result(60)
        return rows.tolist(), engine.stats.prompt_tokens

    def test_the_next_engine_reads_only_the_record(self, tiny_path):
        rows, evaluated = self.run(tiny_path)
        assert evaluated == len(self.PREFIX) + 1
        assert self.run(tiny_path) == (rows, 1)
        assert self.run(tiny_path, (*self.PREFIX[:-1], 7))[1] == evaluated

    @pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-9], lambda b: b[:-1] + b"?"])
    def test_a_damaged_file_is_rebuilt(self, tiny_path, prefix_folder, damage):
        cold = self.run(tiny_path)
        (file,) = prefix_folder.iterdir()
        file.write_bytes(damage(file.read_bytes()))
        assert self.run(tiny_path) == cold
        assert self.run(tiny_path) == (cold[0], 1)

    def test_a_batch_rounds_the_same_cold_and_warm(self, tiny_path):
        def logits():
            engine, gate = Engine(tiny_path), threading.Event()

            def job(seed):
                gate.wait()
                return (yield Look([*self.PREFIX, *text_tokens(seed, 25 - seed)])).tolist()

            tickets = [engine.submit(job(seed), self.PREFIX) for seed in range(1, 20)]
            gate.set()
            return [ticket.result(60) for ticket in tickets]

        assert logits() == logits()

    def test_a_changed_model_is_a_miss(self, tmp_path):
        path = write_tiny(tmp_path / "model.gguf")
        rows, evaluated = self.run(path)
        path.write_bytes(path.read_bytes()[:-4000] + bytes(4000))
        changed = self.run(path)
        assert changed[0] != rows and changed[1] == evaluated

    def test_a_disk_that_cannot_be_written_costs_only_speed(self, tiny_path, prefix_folder):
        prefix_folder.write_text("a file where the folder should be")
        assert self.run(tiny_path) == self.run(tiny_path)

    def test_nothing_is_saved_unless_asked(self, tiny_path, prefix_folder):
        self.run(tiny_path, persist=False)
        assert not prefix_folder.exists()
