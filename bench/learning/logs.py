"""A log that is learned from 8 examples and its own unlabelled lines."""

import random
import re
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from itertools import cycle, islice
from pathlib import Path
from statistics import fmean
from typing import Any

import edgegram
from bench.common import load_task, table
from bench.learning.tasks import timed, training_rows
from edgegram.runtime.engine import Engine
from training.generated.logs import log_lines

_TASK = "ssh_log"
_MEASURED = """
import atexit, runpy, sys
from edgegram.runtime.stats import peak_memory
atexit.register(lambda: print(peak_memory(), file=sys.stderr))
runpy.run_module("edgegram", run_name="__main__")
"""


def self_taught(engine: Engine) -> str:
    task, lines = load_task(_TASK), [row["input"] for row in training_rows(_TASK)]
    learned = edgegram.learn(task.schema, task.examples, lines, model=engine)
    prompted = edgegram.Extractor(task.schema, examples=task.examples, model=engine)
    rate = timed(prompted, load_task(_TASK, 40))[1]
    score = timed(edgegram.Extractor(learned=learned, model=engine, ask_below=0), task)[0]
    usual = edgegram.Extractor(learned=learned, model=engine)
    helped = timed(usual, task)[0]
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        learned.save(Path(folder, "job.egl"))
        for count in (10_000, 100_000):
            seconds, peak = _command(Path(folder), task.texts, count)
            ratio = f"{count / seconds / rate:,.0f} ×"
            rows.append([f"{count:,}", f"{count / seconds:,.0f}", ratio, f"{peak / 1e6:.0f} MB"])
    sent = 1 - usual.routes["learned"] / sum(usual.routes.values())
    return (
        f"F1 is {score:.1f}, with {'the' if learned.needs_model else 'no'} model loaded. At the "
        f"default threshold it is {helped:.1f}, and {sent:.1%} of the lines are sent on.\n\n"
    ) + table(("lines", "a second", f"to `extract`'s {rate:.1f}", "peak memory"), rows)


def _command(folder: Path, texts: list[str], count: int) -> tuple[float, int]:
    """The whole process, start included. Addresses, ports and process ids are drawn anew."""
    rng = random.Random(0)

    def redrawn(number: re.Match[str]) -> str:
        return str(rng.randrange(256) if len(number[0]) <= 3 else rng.randrange(1024, 65536))

    varying = re.compile(r"\d{4,}|\d+(?=\.\d)|(?<=\d\.)\d+")
    lines = (varying.sub(redrawn, text) + "\n" for text in islice(cycle(texts), count))
    Path(folder, "in.log").write_text("".join(lines))
    arguments = ["extract", "--learned", "job.egl", "--ask-below", "0", "--lines", "in.log"]
    started = time.perf_counter()
    with Path(folder, "out").open("w") as out:
        command = [sys.executable, "-c", _MEASURED, *arguments]
        done = subprocess.run(command, stdout=out, stderr=subprocess.PIPE, cwd=folder, check=True)
    seconds = time.perf_counter() - started
    if Path(folder, "out").read_bytes().count(b'"host"') != count:
        raise RuntimeError("edgegram lost lines")
    return seconds, int(done.stderr.split()[-1])


def new_kinds(engine: Engine) -> str:
    task, rows = load_task(_TASK), training_rows(_TASK)
    kinds = defaultdict(list)
    for row in task.records:
        kinds[_kind(row)].append(row["input"])
    shares = [
        _share_sent(task.schema, [row for row in rows if _kind(row) != kind][:200], texts, engine)
        for kind, texts in kinds.items()
    ]
    others = [text for seed in range(100) for text, _ in log_lines(random.Random(seed)).rows]
    cases = {
        f"one of {len(kinds)} kinds of message, left out in turn": fmean(shares),
        "generated logs in other layouts": _share_sent(task.schema, rows[:200], others, engine),
        "the kinds that it saw": _share_sent(task.schema, rows[:200], task.texts, engine),
    }
    return table(("lines", "sent to the model"), ((x, f"{y:.1%}") for x, y in cases.items()))


def _kind(row: dict[str, Any]) -> str:
    """Its message without its values."""
    message = row["output"]["message"]
    for value in filter(None, (row["output"]["remote_host"], row["output"]["user"])):
        message = re.sub(rf"(?<=[ =\[]){re.escape(value)}(?!\w)(?!=)", "*", message)
    return re.sub(r"\d+|\S+\.[a-z]{2,}\b", "0", message)


def _share_sent(schema: Any, rows: list[dict[str, Any]], texts: list[str], engine: Engine) -> float:
    """Counted where the learner decides, so that the model need not answer them all."""
    extractor = edgegram.Extractor(learned=edgegram.learn(schema, rows, model=engine), model=engine)
    extractor.load()
    assert extractor._learned
    return fmean(answer is None for answer in extractor._learned.answers(texts, 0))
