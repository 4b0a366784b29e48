"""A prompt to text, under a grammar or free."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from queue import SimpleQueue
from typing import TYPE_CHECKING

from edgegram.runtime.options import Sampling, Settings
from edgegram.runtime.requests import Finish, Generate, Output, single
from edgegram.runtime.stats import Stats
from edgegram.system.forks import ProcessLock

if TYPE_CHECKING:
    from edgegram.grammar.grammar import Grammar
    from edgegram.runtime.engine import Engine
    from edgegram.tasks.answer_form import AnswerForm

_loading = ProcessLock()
_last_loaded: dict[object, Engine] = {}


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
    the answer as it is written, in whole characters. The model stays loaded for the next call.
    """
    answer = None if grammar is None else _answer_for(grammar)
    if grammar is not None:
        system = "\n\n".join(filter(None, [system, schema_instruction(grammar)]))
    engine, before = _engine_for(model, settings)
    turns = [{"role": "system", "content": system}] if system else []
    fixed = f"{prompt}\n\n" if prompt and text else ""
    tokens = engine.chat.render([*turns, {"role": "user", "content": fixed + (text or prompt)}])
    prefix = engine.chat.prefix([*turns, {"role": "user", "content": fixed}])
    output = _write(engine, tokens, prefix, answer, sampling or Sampling(), on_text)
    return Generation(output.text, output.finish, engine.stats.since(before))


def schema_instruction(grammar: Grammar) -> str:
    """What tells the model of a grammar's schema, if it has one."""
    if grammar.kind != "schema":
        return ""
    from edgegram.grammar.schema.outline import Outline
    from edgegram.grounding.values import spell
    from edgegram.tasks.prompts import map_lines, with_sorted_options

    outline = Outline.of(grammar.schema)
    if (values := outline.other_values) is not None:
        lines = [outline.description, "Answer with a JSON object.", *map_lines(values)]
        return "\n".join(filter(None, lines))
    schema = spell(with_sorted_options(outline.schema))
    return f"Answer with JSON that matches this schema:\n{schema}"


@lru_cache(maxsize=8)
def _answer_for(grammar: Grammar) -> AnswerForm:
    from edgegram.tasks.answer_form import AnswerForm

    return AnswerForm(grammar)


def _engine_for(
    model: str | os.PathLike[str] | Engine | None, settings: Settings | None
) -> tuple[Engine, Stats]:
    """The engine, and its totals before this call. The last model loaded is kept for the next."""
    from edgegram.models import resolve

    if model is not None and not isinstance(model, str | os.PathLike):
        return model, replace(model.stats)
    path = resolve(model).absolute()
    key = path, path.stat().st_ctime_ns, settings
    with _loading:
        if key in _last_loaded:
            return _last_loaded[key], replace(_last_loaded[key].stats)
        _last_loaded.clear()
        _last_loaded[key] = open_engine(path, settings)
        return _last_loaded[key], Stats()


def _write(
    engine: Engine,
    prompt: list[int],
    prefix: list[int],
    answer: AnswerForm | None,
    sampling: Sampling,
    on_text: Callable[[str], object] | None,
) -> Output:
    from edgegram.runtime.writer import check_budget

    pieces: SimpleQueue[str | None] = SimpleQueue()
    if answer is None:
        job = single(Generate(prompt, None, sampling, on_text=pieces.put))
    else:
        compiled = answer.grammar.compile(engine.vocab)
        check_budget(compiled.matcher(), sampling, engine.context_size)
        job = answer.write(compiled, prompt, sampling, pieces.put)
    ticket = engine.submit(job, prefix)
    ticket.add_done_callback(lambda _: pieces.put(None))
    try:
        while (piece := pieces.get()) is not None:
            if on_text:
                on_text(piece)
        return ticket.result()
    finally:
        ticket.cancel()
