"""edgegram's predictions, with default options."""

import hashlib
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import edgegram
from bench.accuracy_data import stored
from bench.common import ROOT, Task, notice


def our_details(model: Path, task: Task) -> list[dict[str, Any]]:
    """What `--details` writes for each record, and the `seconds` since the one before."""

    def predict(texts: list[str]) -> Iterator[dict[str, Any]]:
        notice(f"{model.name}: {task.name}, {len(task.examples)} examples, {len(texts)} rows")
        worker: edgegram.Extractor | edgegram.ToolCaller
        if task.name == "tools":
            worker = edgegram.ToolCaller(
                task.schema, model=model, examples=task.examples, ground=True
            )
        else:
            worker = edgegram.Extractor(task.schema, model=model, examples=task.examples)
        with worker:
            list(worker.map(["."]))  # Loads the model and reads the shared prefix.
            last = time.perf_counter()
            for result in worker.map(texts):
                before, last = last, time.perf_counter()
                yield {**result.details(), "seconds": last - before}

    return stored([_code_version(), model.name, task.schema, task.examples], task.texts, predict)


@cache
def _code_version() -> str:
    files = sorted((ROOT / "edgegram" / "tasks").glob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
