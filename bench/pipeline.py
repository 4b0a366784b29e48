"""Time and peak memory of `extract` at ten times the records, and ten times the record size.

    python -m bench.pipeline [--write]

Each job is a new process that reads a CSV file and writes JSON Lines with `--keep -o`. The model
hides the cost of everything else, so the readers and writers are also run without it, on far more.
"""

import argparse
import csv
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from bench.common import REPORTS, load_task, machine, notice, table, write_section
from edgegram.cli.job import run_job
from edgegram.cli.outputs import OutputOptions
from edgegram.records.job import Work
from edgegram.records.shape import Shape
from edgegram.records.source import Layout, Reading, Source
from edgegram.tasks.result import Result

MODEL = "smollm2-135m"
SCHEMA = "name=, area="
_CHUNKED = ("--ctx", "512")


class Size(NamedTuple):
    records: int
    characters: int
    options: tuple[str, ...] = ()


class Cost(NamedTuple):
    seconds: float
    megabytes: float


# (what grows, whether the model runs, the smaller job, the larger job)
COMPARISONS = [
    ("records", True, Size(16, 60), Size(160, 60)),
    ("record size", True, Size(3, 300), Size(3, 3_000)),
    ("record size, in chunks", True, Size(1, 2_000, _CHUNKED), Size(1, 20_000, _CHUNKED)),
    ("records", False, Size(5_000, 100), Size(50_000, 100)),
    ("record size", False, Size(400, 30_000), Size(400, 300_000)),
]


class _NoModel:
    _has_more_ready = False

    def map(self, records: Iterable[str | None]) -> Iterator[Result]:
        return (Result({"name": (text or "")[:20], "area": None}) for text in records)


def _run_without_model(source: str, output: str) -> None:
    shape = Shape({"name": Shape(), "area": Shape()})
    work = Work(_NoModel(), {"model": MODEL}, SCHEMA, shape, [])
    options = OutputOptions(file=output, keep=True)
    sys.exit(run_job(work, Source([source], Reading(Layout.CSV, "text")), options))


def _write_input(path: Path, size: Size) -> None:
    text = " ".join(load_task("restaurant").texts)
    repeated = text * (2 + size.characters // len(text))
    with open(path, "w", encoding="utf-8", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["id", "text"])
        for number in range(size.records):
            start = number * size.characters % len(text)
            rows.writerow([number, repeated[start : start + size.characters]])


def measure(with_model: bool, size: Size) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, "in.csv"), Path(folder, "out.jsonl")
        _write_input(source, size)
        extract = ["edgegram", "extract", "-q", "-m", MODEL, "-s", SCHEMA, "--keep"]
        extract += ["--csv", "--field", "text", str(source), "-o", str(output), *size.options]
        alone = ["bench.pipeline", "--without-model", str(source), str(output)]
        started = time.perf_counter()
        process = subprocess.Popen([sys.executable, "-m", *(extract if with_model else alone)])
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        with open(output, "rb") as lines:
            if process.returncode or sum(1 for _ in lines) != size.records:
                raise SystemExit(f"the job of {size} failed")
    return Cost(seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))


def report() -> str:
    smallest = Size(1, 20)
    measure(True, smallest)  # fills the caches
    start_up = {with_model: measure(with_model, smallest).seconds for with_model in (True, False)}
    rows = []
    for grown, with_model, *sizes in COMPARISONS:
        notice(f"{grown}, {'with' if with_model else 'without'} the model")
        small, large = (measure(with_model, size) for size in sizes)
        work = [cost.seconds - start_up[with_model] for cost in (small, large)]
        rows.append(
            [
                f"{grown}, {MODEL if with_model else 'no model'}",
                " → ".join(f"{size.records:,} × {size.characters:,}" for size in sizes),
                f"{work[0]:.2f} → {work[1]:.2f}",
                f"{work[1] / work[0]:.1f}",
                f"{small.megabytes:.0f} → {large.megabytes:.0f}",
                f"{large.megabytes / small.megabytes:.2f}",
            ]
        )
    header = ["ten times the", "records × characters", "seconds", "ratio", "peak MB", "ratio"]
    return (
        f"{table(header, rows)}\n\nOn {machine()}. Start-up, taken off the times above, was "
        f"{start_up[True]:.2f} s with the model and {start_up[False]:.2f} s without."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="update docs/benchmarks/pipeline.md")
    parser.add_argument("--without-model", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.without_model:
        _run_without_model(*arguments.without_model)
    text = report()
    print(text)
    if arguments.write:
        write_section(REPORTS / "pipeline.md", "scaling", text)


if __name__ == "__main__":
    main()
