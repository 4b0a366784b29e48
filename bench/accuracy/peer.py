"""The accuracy peer: llama-cpp-python's `response_format`, set up as the data's SOURCE.md says."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from bench.accuracy.data import stored
from bench.common import Task, notice
from edgegram.models.header import model_digest
from edgegram.system import hardware, llama

MAX_TOKENS = 256  # Twice the longest labelled output; without a cap, a looping answer never ends.


def peer_predictions(model: Path, task: Task) -> list[Any]:
    """Each record's parsed answer, or None where it is not JSON."""
    if isinstance(task.schema, list):
        task = replace(task, schema=schema_of_tools(task.schema))
    key = ["peer", llama.VERSION, model_digest(model), MAX_TOKENS, task.peer_messages("")]
    return stored(key, task.texts, lambda texts: _predict(model, task, texts))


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


def _predict(model: Path, task: Task, texts: list[str]) -> Iterator[Any]:
    from llama_cpp import Llama

    notice(f"the peer: {task.name}, {len(task.examples)} examples, {len(texts)} rows")
    threads = hardware.usable_threads()
    peer: Any = Llama(
        str(model), n_ctx=4096, n_threads=threads, n_threads_batch=threads, verbose=False
    )
    for text in texts:
        reply = peer.create_chat_completion(
            task.peer_messages(text),
            response_format={"type": "json_object", "schema": task.schema},
            temperature=0,
            max_tokens=MAX_TOKENS,
        )
        try:
            yield json.loads(reply["choices"][0]["message"]["content"], strict=False)
        except ValueError:
            yield None
