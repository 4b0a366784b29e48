"""Lets a model write freely before the constraint starts, as a part of a job."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from edgegram.runtime.chat import THINK_CLOSE
from edgegram.runtime.options import Sampling
from edgegram.runtime.requests import Generate, Job

if TYPE_CHECKING:
    from edgegram.runtime.engine import Engine


def think(engine: Engine, prompt: Sequence[int], most: int, sampling: Sampling) -> Job[list[int]]:
    """`prompt`, rendered with `thinking=True`, and a closed thought of at most `most` tokens."""
    if not most:
        return list(prompt)
    tagged = THINK_CLOSE in (engine.chat.template or "")
    closer = engine.tokenizer.special.get(THINK_CLOSE)
    thought = yield Generate(
        prompt,
        sampling=replace(sampling, max_tokens=most),
        stop=[THINK_CLOSE] if tagged else (),
        stop_tokens=() if closer is None else [closer],
    )
    words = engine.tokenizer.continuation(thought.text.rstrip().encode() + b"\n")
    return [*prompt, *words, *engine.tokenizer.markup(f"{THINK_CLOSE}\n\n" if tagged else "")]
