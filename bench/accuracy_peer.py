"""The accuracy peer: llama-cpp-python's `response_format`, set up as the data's SOURCE.md says."""

import json
import os
from functools import cached_property
from pathlib import Path
from typing import Any

from bench.accuracy_data import Task, stored

SYSTEM = (
    "Extract the fields from the text as JSON that matches this schema. "
    "Use null when a field is absent."
)
MAX_TOKENS = 256  # Twice the longest labelled output; without a cap, a looping answer never ends.


def schema_of_tools(tools: list[dict[str, Any]]) -> dict[str, Any]:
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


class Peer:
    def __init__(
        self, model: Path, schema: dict[str, Any], examples: list[dict[str, Any]], constrained: bool
    ) -> None:
        self._model = model
        self._format: Any = {"type": "json_object", "schema": schema} if constrained else None
        self._messages: list[Any] = [
            {"role": "system", "content": f"{SYSTEM}\n{json.dumps(schema)}"}
        ]
        for example in examples:
            output = json.dumps(example["output"], ensure_ascii=False)
            self._messages.append({"role": "user", "content": example["input"]})
            self._messages.append({"role": "assistant", "content": output})

    @cached_property
    def _llama(self) -> Any:
        from llama_cpp import Llama

        threads = int(os.environ.get("EDGEGRAM_THREADS", os.cpu_count() or 1))
        return Llama(
            str(self._model), n_ctx=4096, n_threads=threads, n_threads_batch=threads, verbose=False
        )

    def predict(self, text: str) -> Any:
        """The parsed answer, or None if it is not JSON."""
        reply = self._llama.create_chat_completion(
            [*self._messages, {"role": "user", "content": text}],
            response_format=self._format,
            temperature=0,
            max_tokens=MAX_TOKENS,
        )
        try:
            return json.loads(reply["choices"][0]["message"]["content"], strict=False)
        except ValueError:
            return None


def peer_predictions(model: Path, task: Task, constrained: bool = True) -> list[Any]:
    schema = schema_of_tools(task.spec) if task.name == "tools" else task.spec
    peer = Peer(model, schema, task.examples, constrained)
    key = ["peer", model.name, model.stat().st_size, schema, task.examples, constrained]
    return stored(key, task.inputs, lambda texts: map(peer.predict, texts))
