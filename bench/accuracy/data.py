"""The rows that measure each task, and a store of predictions so that no run is repeated."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable
from typing import Any

from bench.common import Task, data_folder, read_lines
from edgegram.system.paths import cache_folder

UNSEEN = ("ingredients", "music_entities", "reminders_multilingual", "review_aspects", "ssh_log")
"""Nothing was trained or fitted on these or their sources, and no rule answers anything in them."""
GROUPS = {
    "unseen": UNSEEN,
    "those from SGD": ("flights", "booking_calls", "trip_tools"),
    "those once tuned on": ("weather", "restaurant", "receipts"),
    "the rest": ("tools", "work_intents"),
}
"""docs/benchmarks/accuracy.md says why each is apart."""
LONG = ("receipts", "booking_calls")
_TUNING_ROWS = 100  # These rows of some tasks shaped the code, so reports use only the rest.
_SHORT_ROWS_PER_LONG = 3


def held_out(name: str, with_examples: bool, rows: int) -> Task:
    """A task of long texts gets a third of the rows. A list of tools stands in for a schema."""
    folder = data_folder() / "extraction" / name
    schema = json.loads(next(folder.glob("*.json")).read_bytes())
    examples = read_lines(folder / "examples.jsonl")[: 2 if name in LONG else 8]
    count = max(1, rows // _SHORT_ROWS_PER_LONG) if name in LONG else rows
    records = read_lines(folder / "dev.jsonl")[_TUNING_ROWS:][:count]
    return Task(name, schema, examples if with_examples else [], records)


def stored(key: Any, inputs: list[str], predict: Callable[[list[str]], Iterable[Any]]) -> list[Any]:
    """One prediction for each input; `predict` gets those that are not yet stored under `key`."""
    folder = cache_folder().with_name("edgegram-predictions")
    os.makedirs(folder, exist_ok=True)
    path = folder / f"{hashlib.sha256(json.dumps(key).encode()).hexdigest()[:16]}.jsonl"
    known = {line["input"]: line["output"] for line in read_lines(path)} if path.exists() else {}
    missing = [text for text in inputs if text not in known]
    if missing:
        with path.open("a", encoding="utf-8") as file:
            for text, output in zip(missing, predict(missing), strict=True):
                known[text] = output
                line = json.dumps({"input": text, "output": output}, default=float)
                print(line, file=file, flush=True)
    return [known[text] for text in inputs]
