"""Lets a model write freely before the constraint starts, as a part of a job."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from edgegram.runtime.options import Sampling
from edgegram.runtime.requests import Generate, Job

if TYPE_CHECKING:
    from edgegram.runtime.engine import Engine


class Thought(NamedTuple):
    prompt: list[int]
    """With the thought, closed."""
    text: str = ""


def think(engine: Engine, prompt: Sequence[int], most: int, sampling: Sampling) -> Job[Thought]:
    """After `prompt`, rendered with `thinking=True`, a thought of at most `most` tokens."""
    if not most:
        return Thought(list(prompt))
    marks, tokenizer = engine.chat.thought_marks, engine.tokenizer
    closer = tokenizer.special.get(marks.closer) if marks else None
    thought = yield Generate(
        prompt,
        sampling=replace(sampling, max_tokens=most),
        stop=[marks.closer] if marks else (),
        stop_tokens=() if closer is None else [closer],
    )
    words = tokenizer.continuation(thought.text.rstrip().encode() + b"\n")
    ending = tokenizer.markup(marks.closer + marks.after) if marks else []
    return Thought([*prompt, *words, *ending], thought.text.strip())
