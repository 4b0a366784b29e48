"""What only a whole process shows: start-up time and peak memory."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path

from bench.common import Task
from bench.speed import peer_script
from edgegram.system.hardware import usable_threads

_EDGEGRAM = [sys.executable, "-m", "edgegram"]
# Runs the command in this process, and then reports what the process used.
_MEASURED = """
import atexit, runpy, sys
from edgegram.runtime import engine, stats

engines, start = [], engine.Engine.__init__
engine.Engine.__init__ = lambda self, *rest: (engines.append(self), start(self, *rest))[1]
atexit.register(lambda: print(stats.peak_memory(), engines[0].stats.cache_bytes, file=sys.stderr))
runpy.run_module("edgegram", run_name="__main__")
"""


def help_seconds(repeats: int = 9) -> tuple[float, float]:
    """The median time of `edgegram --help`, and of importing typer and rich."""
    commands = [*_EDGEGRAM, "--help"], [sys.executable, "-c", "import typer, rich.console"]
    return _medians([(command, "") for command in commands], repeats)


def one_record_seconds(model: Path, task: Task, repeats: int) -> tuple[float, float]:
    """The median time of a new process with warm caches, for edgegram and for the peer."""
    text = task.texts[0]
    request = json.dumps({"messages": task.peer_messages(text), "schema": task.schema})
    script = [sys.executable, peer_script.__file__, str(model), str(usable_threads())]
    with _extract_arguments(model, task) as arguments:
        _seconds([*_EDGEGRAM, *arguments], task.examples[0]["input"])
        return _medians([([*_EDGEGRAM, *arguments], text), (script, request)], repeats)


def peak_memory(model: Path, task: Task, records: int) -> tuple[int, int]:
    """The peak resident bytes of `edgegram extract --lines`, and the KV cache's share of them."""
    lines = "".join(f"{' '.join(text.split())}\n" for text in islice(cycle(task.texts), records))
    with _extract_arguments(model, task) as arguments:
        command = [sys.executable, "-c", _MEASURED, *arguments, "--lines"]
        done = subprocess.run(command, input=lines, capture_output=True, text=True, check=True)
    if len(done.stdout.splitlines()) != records:
        raise RuntimeError("edgegram lost records")
    peak, cache = map(int, done.stderr.split()[-2:])
    return peak, cache


@contextmanager
def _extract_arguments(model: Path, task: Task) -> Iterator[list[str]]:
    with tempfile.TemporaryDirectory() as folder:
        schema, examples = Path(folder, "schema.json"), Path(folder, "examples.jsonl")
        schema.write_text(json.dumps(task.schema))
        examples.write_text("".join(f"{json.dumps(example)}\n" for example in task.examples))
        yield ["extract", "-m", str(model), "-s", str(schema), "--examples", str(examples)]


def _medians(pair: list[tuple[list[str], str]], repeats: int) -> tuple[float, float]:
    """The two commands take turns, so that a change in the machine's mood hits both."""
    rounds = [[_seconds(command, stdin) for command, stdin in pair] for _ in range(repeats)]
    first, second = map(statistics.median, zip(*rounds, strict=True))
    return first, second


def _seconds(command: list[str], stdin: str) -> float:
    # An installed package has its bytecode, so these processes may write theirs.
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    started = time.perf_counter()
    subprocess.run(command, input=stdin.encode(), capture_output=True, check=True, env=environment)
    return time.perf_counter() - started


@contextmanager
def pulled(model: str, quantization: str) -> Iterator[Path]:
    """A copy in a folder of its own, so that the user's stays as it is."""
    with tempfile.TemporaryDirectory() as home:
        command = [*_EDGEGRAM, "models", "pull", model, "--quantization", quantization]
        subprocess.run(command, env=os.environ | {"EDGEGRAM_HOME": home}, check=True)
        yield next(Path(home).rglob("*.gguf"))
