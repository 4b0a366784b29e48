"""edgegram's predictions, with default options."""

import hashlib
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import edgegram
from bench.accuracy.data import stored
from bench.common import Task, notice
from edgegram.models.header import model_digest
from edgegram.system import llama


def our_details(model: Path, task: Task) -> list[dict[str, Any]]:
    """What `--details` writes for each record. One that fails has the value None."""

    def predict(texts: list[str]) -> Iterator[dict[str, Any]]:
        notice(f"{model.name}: {task.name}, {len(task.examples)} examples, {len(texts)} rows")
        kind = edgegram.ToolCaller if isinstance(task.schema, list) else edgegram.Extractor
        with kind(task.schema, model=model, examples=task.examples) as worker:
            for result in worker.map(texts):
                yield result.details()

    return stored([*our_version(model), task.schema, task.examples], task.texts, predict)


@cache
def our_version(model: Path) -> tuple[str, ...]:
    """All that a prediction depends on, beside what is asked."""
    package, digest = Path(edgegram.__file__).parent, hashlib.sha256()
    for file in sorted(package.rglob("*")):
        if file.is_file() and "__pycache__" not in file.parts:
            digest.update(b"%s\0%s\0" % (bytes(file.relative_to(package)), file.read_bytes()))
    return digest.hexdigest(), llama.VERSION, model_digest(model)
