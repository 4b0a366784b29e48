"""One record with llama-cpp-python alone: `peer_script.py MODEL THREADS < request.json`."""

import json
import sys
from typing import Any

from llama_cpp import Llama

# Several times the longest right answer. It only keeps a loop from counting against a peer.
MOST_TOKENS = 200
CONTEXT = 3072  # Two example receipts, a long record and its answer.


def load(model: str, threads: int) -> Any:
    # Flash attention is off by default here, and faster when on.
    return Llama(
        model,
        n_ctx=CONTEXT,
        n_threads=threads,
        n_threads_batch=threads,
        flash_attn=True,
        verbose=False,
    )


def complete(llama: Any, messages: list[dict[str, str]], schema: dict[str, Any] | None) -> str:
    reply = llama.create_chat_completion(
        messages,
        response_format=schema and {"type": "json_object", "schema": schema},
        temperature=0,
        max_tokens=MOST_TOKENS,
    )
    return str(reply["choices"][0]["message"]["content"])


if __name__ == "__main__":
    print(complete(load(sys.argv[1], int(sys.argv[2])), **json.load(sys.stdin)))
