"""Damaged caches, forks and memory caps, each in a process of its own."""

import subprocess
import sys

import pytest

from tests.runtime.tiny import write_quantized, write_tiny

pytestmark = pytest.mark.slow

KERNEL = """
from edgegram.mask.jit import kernel

@kernel
def answer(number):
    return number * 6

print(answer(7), len(answer.stats.cache_hits))
"""


def run(*arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=600, **options)


@pytest.mark.parametrize("suffix", ["nbc", "nbi"])
def test_a_damaged_kernel_is_compiled_again(tmp_path, suffix):
    (script := tmp_path / "script.py").write_text(KERNEL)
    assert run(script).stdout == "42 0\n"
    (file,) = tmp_path.rglob(f"*.{suffix}")
    data = file.read_bytes()
    # A block of zeros inside the machine code leaves a pickle that still loads.
    start = data.index(b"ELF") + 64 if b"ELF" in data else len(data) // 2
    file.write_bytes(data[:start] + bytes(200) + data[start + 200 :])
    assert [run(script).stdout for _ in range(2)] == ["42 0\n", "42 1\n"]


FORKING = """
import multiprocessing, sys, edgegram
extractor = edgegram.Extractor("name!", model=sys.argv[1], ground=True)
results = extractor.map(["Ada " * 200] * 400)
next(results)
def child():
    print(extractor.extract("Bo").value["name"], flush=True)
    extractor.close()
for _ in range(3):
    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join(120)
    print(process.exitcode, flush=True)
print(next(results).error)
"""


@pytest.mark.parametrize("write", [write_tiny, write_quantized], ids=["llama.cpp", "own"])
def test_a_child_that_is_forked_during_decoding_works(write, tmp_path):
    done = run("-c", FORKING, write(tmp_path / "model.gguf"))
    assert done.stdout.split() == ["Bo", "0"] * 3 + ["None"], done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces this limit")
@pytest.mark.parametrize("limit", ["RLIMIT_AS", "RLIMIT_DATA"])
def test_under_any_memory_cap_it_works_or_says_what_it_needs(model_path, limit):
    import resource

    def extract(cap):
        return run(
            *("-m", "edgegram", "extract", "-m", model_path, "-s", "city"),
            input="Ada lives in London",
            preexec_fn=lambda: resource.setrlimit(getattr(resource, limit), (cap, cap)),
        )

    assert extract(resource.RLIM_INFINITY).returncode == 0
    outcomes = [extract(megabytes * 10**6) for megabytes in range(90, 1000, 100)]
    for done in outcomes:
        assert done.returncode == 0 or (done.returncode == 2 and "needs" in done.stderr), (
            done.stderr
        )
    assert (outcomes[0].returncode, outcomes[-1].returncode) == (2, 0)
