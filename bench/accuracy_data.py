"""The labelled tasks, their split, and a store of predictions so that no run is repeated."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edgegram.paths import cache_folder

DATA = Path(os.environ.get("EDGEGRAM_DATA", Path(__file__).parents[2] / "shared")) / "extraction"
STORE = Path(os.environ.get("EDGEGRAM_PREDICTIONS", cache_folder().parent / "edgegram-predictions"))
TUNING_ROWS = 100  # Prompts and decision rules were chosen on these; reports use only the rest.
EXAMPLES = {"weather": 8, "restaurant": 8, "receipts": 2, "tools": 8}


@dataclass(frozen=True)
class Task:
    name: str
    spec: Any  # The schema, or the list of tools.
    examples: list[dict[str, Any]]
    rows: list[dict[str, Any]]

    @property
    def inputs(self) -> list[str]:
        return [row["input"] for row in self.rows]


def load_task(name: str, with_examples: bool, rows: int, start: int = TUNING_ROWS) -> Task:
    folder = DATA / name
    spec = json.loads((folder / ("tools.json" if name == "tools" else "schema.json")).read_bytes())
    examples = _read_lines(folder / "examples.jsonl")[: EXAMPLES[name]] if with_examples else []
    return Task(name, spec, examples, _read_lines(folder / "dev.jsonl")[start : start + rows])


def stored(key: Any, inputs: list[str], predict: Callable[[list[str]], Iterable[Any]]) -> list[Any]:
    """One prediction for each input; `predict` gets those that are not yet stored under `key`."""
    STORE.mkdir(parents=True, exist_ok=True)
    path = STORE / f"{hashlib.sha256(json.dumps(key).encode()).hexdigest()[:16]}.jsonl"
    known = {line["input"]: line["output"] for line in _read_lines(path)} if path.exists() else {}
    missing = [text for text in inputs if text not in known]
    if missing:
        with path.open("a", encoding="utf-8") as file:
            for text, output in zip(missing, predict(missing), strict=True):
                known[text] = output
                print(json.dumps({"input": text, "output": output}), file=file, flush=True)
    return [known[text] for text in inputs]


def _read_lines(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]
