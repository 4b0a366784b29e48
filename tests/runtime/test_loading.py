import gc
import logging
import signal
import subprocess
import sys
import time
import weakref
from pathlib import Path

import pytest

from edgegram.errors import ModelError
from edgegram.runtime.engine import Engine
from edgegram.runtime.model import PROCESS_MEMORY
from edgegram.runtime.options import Settings
from edgegram.system import hardware, llama
from tests.runtime.tiny import write_tiny


def refusal(path, settings=None):
    with pytest.raises(ModelError) as caught:
        Engine(path, settings)
    assert "\n" not in str(caught.value)
    assert path.name in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize("kept", [4, 20, 3000, -30000, -1000])
def test_a_truncated_model(tiny_path, tmp_path, kept, capfd):
    path = tmp_path / "cut.gguf"
    path.write_bytes(tiny_path.read_bytes()[:kept])
    assert "truncated" in refusal(path)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("content", [b"", b"<html>Not found</html>"])
def test_a_file_that_is_no_gguf(tmp_path, content):
    (path := tmp_path / "page.gguf").write_bytes(content)
    assert "not a GGUF" in refusal(path)


def test_models_that_generate_no_text(tmp_path, data):
    assert "not a text generator" in refusal(write_tiny(tmp_path / "embed.gguf", causal=False))
    assert "not a text generator" in refusal(data / "vocab" / "llama2-spm.gguf")


def test_free_memory_bounds_the_model_and_the_context(tiny_path, monkeypatch):
    fixed = tiny_path.stat().st_size + PROCESS_MEMORY
    monkeypatch.setattr(hardware, "free_memory", lambda: fixed - 1)
    assert "too large" in refusal(tiny_path)
    monkeypatch.setattr(hardware, "free_memory", lambda: fixed + 2000 * 512)
    assert Engine(tiny_path).context_size == 1024
    assert Engine(tiny_path, Settings(ctx=2000)).context_size == 2000
    assert "with --ctx 4000" in refusal(tiny_path, Settings(ctx=4000))


def test_a_dropped_engine_frees_its_model_at_once(tiny_path):
    engine = Engine(tiny_path)
    engine.chat.render([{"role": "user", "content": "Hi"}])
    weights = weakref.ref(engine.model.weights)
    gc.disable()
    try:
        del engine
        assert weights() is None
    finally:
        gc.enable()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_weights_that_are_rearranged_are_not_also_mapped(tiny_path, tmp_path):
    llama.quantize(tiny_path, quantized := tmp_path / "q4.gguf", "Q4_0", 1)
    engines = Engine(tiny_path), Engine(quantized)
    mapped = Path("/proc/self/maps").read_text()
    assert [str(engine.path) in mapped for engine in engines] == [True, False]


def test_native_logs_appear_only_when_verbose(tiny_path, capfd, caplog):
    Engine(tiny_path)
    assert (capfd.readouterr(), caplog.messages) == (("", ""), [])
    with caplog.at_level(logging.DEBUG, "edgegram"):
        Engine(tiny_path)
    assert any("llama_model_loader" in message for message in caplog.messages)


@pytest.mark.parametrize(
    ("free_bytes", "attempts", "notice"),
    [(2**33, [3, 0], "as the GPU failed"), (2**20, [0], "video memory is free")],
)
def test_a_gpu_that_cannot_serve_falls_back(
    tiny_path, monkeypatch, caplog, free_bytes, attempts, notice
):
    asked = []

    class Weights(llama.Weights):
        def __init__(self, path, vocab_only=False, gpu_layers=0):
            asked.extend([] if vocab_only else [gpu_layers])
            if gpu_layers:
                raise ModelError("out of video memory")
            super().__init__(path, vocab_only=vocab_only)

    monkeypatch.setattr(llama, "Weights", Weights)
    monkeypatch.setattr(llama, "gpus", lambda: [llama.Gpu("card", free_bytes, 2**33)])
    assert Engine(tiny_path).model.gpu_layers == 0
    assert asked == attempts
    assert notice in caplog.text


def test_asking_for_a_missing_gpu_gives_a_notice(tiny_path, monkeypatch, caplog):
    monkeypatch.setattr(llama, "gpus", list)
    Engine(tiny_path, Settings(gpu_layers=-1))
    assert "finds no GPU" in caplog.text


INTERRUPTED = """
import sys, threading, time
from edgegram import generate
from edgegram.runtime.engine import Engine

def announce():
    while not engine.stats.passes:
        time.sleep(0.01)
    print(flush=True)

engine = Engine(sys.argv[1])
threading.Thread(target=announce, daemon=True).start()
try:
    generate("word " * 7000, model=engine)
except KeyboardInterrupt:
    print(engine.stats.prompt_tokens)
"""


def test_ctrl_c_ends_a_program_inside_a_long_prompt(model_path):
    def restore_ctrl_c():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    command = [sys.executable, "-c", INTERRUPTED, str(model_path)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, preexec_fn=restore_ctrl_c) as process:
        process.stdout.readline()
        time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        assert int(process.stdout.read()) < 1000
        assert process.wait() == 0
