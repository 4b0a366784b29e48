"""A prompt to text, under a grammar or free."""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from queue import SimpleQueue
from typing import TYPE_CHECKING

from edgegram.runtime.options import Sampling, Settings
from edgegram.runtime.requests import Finish, Generate, single
from edgegram.runtime.stats import Stats

if TYPE_CHECKING:
    from edgegram.grammar.grammar import Grammar
    from edgegram.runtime.engine import Engine

_SCHEMA_INSTRUCTION = "Answer with JSON that matches this schema:\n"


@dataclass(frozen=True)
class Generation:
    text: str
    finish: Finish
    """"budget" if `max_tokens` or the context cut the text short. It still matches the grammar."""
    stats: Stats = field(repr=False, compare=False)


def open_engine(
    model: str | os.PathLike[str] | Engine | None, settings: Settings | None = None
) -> Engine:
    """Load a model by name or path, pulling it on first use. A loaded one passes through."""
    from edgegram.models import resolve
    from edgegram.runtime.engine import Engine

    return model if isinstance(model, Engine) else Engine(resolve(model), settings)


def generate(
    prompt: str,
    grammar: Grammar | None = None,
    *,
    text: str = "",
    model: str | os.PathLike[str] | Engine | None = None,
    system: str | None = None,
    sampling: Sampling | None = None,
    settings: Settings | None = None,
    on_text: Callable[[str], object] | None = None,
) -> Generation:
    """The model's answer to `prompt`, which matches `grammar`.

    `text` follows the prompt after a blank line. Calls that differ only in it evaluate the rest
    once, also across processes. A grammar made from a schema is shown to the model. `on_text` gets
    the answer as it is written, in whole characters.
    """
    if grammar is not None and grammar.kind == "schema":
        schema = json.dumps(grammar.schema, ensure_ascii=False, separators=(",", ":"))
        system = "\n\n".join(filter(None, [system, _SCHEMA_INSTRUCTION + schema]))
        grammar = grammar.narrowed()
    sampling = sampling or Sampling()
    engine = open_engine(model, settings)
    matcher = None
    if grammar is not None:
        from edgegram.runtime.writer import check_budget

        matcher = grammar.compile(engine.vocab).matcher()
        check_budget(matcher, sampling)
    turns = [{"role": "system", "content": system}] if system else []
    fixed = f"{prompt}\n\n" if prompt and text else ""
    tokens = engine.chat.render([*turns, {"role": "user", "content": fixed + (text or prompt)}])
    prefix = engine.chat.prefix([*turns, {"role": "user", "content": fixed}])
    pieces: SimpleQueue[str | None] = SimpleQueue()
    ticket = engine.submit(single(Generate(tokens, matcher, sampling, on_text=pieces.put)), prefix)
    ticket.add_done_callback(lambda _: pieces.put(None))
    try:
        while (piece := pieces.get()) is not None:
            if on_text:
                on_text(piece)
        output = ticket.result()
    finally:
        ticket.cancel()
    return Generation(output.text, output.finish, engine.stats)
