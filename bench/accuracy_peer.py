"""The accuracy peer: llama-cpp-python's `response_format`, set up as the data's SOURCE.md says."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from bench.accuracy_data import stored
from bench.common import Task
from edgegram.runtime import hardware

MAX_TOKENS = 256  # Twice the longest labelled output; without a cap, a looping answer never ends.


def peer_predictions(model: Path, task: Task, constrained: bool = True) -> list[Any]:
    """Each record's parsed answer, or None where it is not JSON."""
    if task.name == "tools":
        task = replace(task, schema=schema_of_tools(task.schema))
    key = ["peer", model.name, model.stat().st_size, task.schema, task.examples, constrained]
    return stored(key, task.texts, lambda texts: _predict(model, task, texts, constrained))


def schema_of_tools(tools: Any) -> dict[str, Any]:
    return {
        "anyOf": [
            {
                "type": "object",
                "properties": {
                    "name": {"const": tool["function"]["name"]},
                    "arguments": tool["function"]["parameters"],
                },
                "description": tool["function"]["description"],
                "required": ["name", "arguments"],
                "additionalProperties": False,
            }
            for tool in tools
        ]
    }


def _predict(model: Path, task: Task, texts: list[str], constrained: bool) -> Iterator[Any]:
    from llama_cpp import Llama

    threads = hardware.usable_threads()
    llama: Any = Llama(
        str(model), n_ctx=4096, n_threads=threads, n_threads_batch=threads, verbose=False
    )
    for text in texts:
        reply = llama.create_chat_completion(
            task.peer_messages(text),
            response_format={"type": "json_object", "schema": task.schema} if constrained else None,
            temperature=0,
            max_tokens=MAX_TOKENS,
        )
        try:
            yield json.loads(reply["choices"][0]["message"]["content"], strict=False)
        except ValueError:
            yield None
