"""The held-out rows of each task, and a store of predictions so that no run is repeated."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any, cast

from bench.common import Task, data_folder, read_lines
from edgegram.paths import cache_folder

ROWS = {"weather": 50, "restaurant": 50, "receipts": 20}
TUNING_ROWS = 100  # Prompts and decision rules were chosen on these; reports use only the rest.


def held_out(name: str, with_examples: bool, rows: int) -> Task:
    """For `tools`, the task's schema is the list of tools."""
    folder = data_folder() / "extraction" / name
    schema = json.loads(
        (folder / ("tools.json" if name == "tools" else "schema.json")).read_bytes()
    )
    count = (2 if name == "receipts" else 8) if with_examples else 0
    examples = read_lines(folder / "examples.jsonl")[:count]
    return Task(name, schema, examples, read_lines(folder / "dev.jsonl")[TUNING_ROWS:][:rows])


def tools_as_tasks(rows: int) -> Iterator[Task]:
    """Each tool but the weather's as an extraction of nullable fields, with no examples."""
    calls = held_out("tools", False, rows)
    for tool in (each["function"] for each in cast(Any, calls.schema)):
        fields = {
            key: {**field, "type": ["string", "null"]}
            for key, field in tool["parameters"]["properties"].items()
        }
        schema = {**tool["parameters"], "properties": fields, "required": list(fields)}
        records = [
            {"input": record["input"], "output": record["output"]["arguments"]}
            for record in calls.records
            if record["output"]["name"] == tool["name"]
        ]
        if tool["name"] != "get_weather":
            yield Task(tool["name"], schema, [], records)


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
                print(json.dumps({"input": text, "output": output}), file=file, flush=True)
    return [known[text] for text in inputs]
