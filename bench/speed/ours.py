"""edgegram on a task."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from bench.common import Task
from bench.speed.peer_script import MOST_TOKENS
from edgegram import Extractor, Grammar, Sampling
from edgegram.runtime.engine import Engine
from edgegram.runtime.options import Settings, Techniques
from edgegram.runtime.requests import Generate, Job
from edgegram.runtime.stats import Stats


@dataclass(frozen=True)
class Run:
    seconds: float
    values: list[Any]
    stats: Stats
    """Of the timed part alone."""

    @property
    def rate(self) -> float:
        return len(self.values) / self.seconds


def extract(
    model: Path, task: Task, techniques: Techniques | None = None, batch: int | None = None
) -> Run:
    """What `edgegram extract` does."""
    engine = Engine(model, Settings(batch=batch), techniques)
    extractor = Extractor(task.schema, examples=task.examples, model=engine)
    return _timed(engine, task, lambda texts: [_sound(r).value for r in extractor.map(texts)])


def generate(
    model: Path, task: Task, techniques: Techniques | None = None, batch: int | None = None
) -> Run:
    """The decode loop alone: the peers' prompt, and the whole object under the schema's grammar."""
    engine = Engine(model, Settings(batch=batch), techniques)
    compiled = Grammar.from_schema(task.schema, narrow=True, spaced=True).compile(engine.vocab)
    prefix, sampling = engine.chat.prefix(task.peer_messages("")), Sampling(max_tokens=MOST_TOKENS)

    def job(text: str) -> Job[Any]:
        prompt = engine.chat.render(task.peer_messages(text))
        return json.loads((yield Generate(prompt, compiled.matcher(), sampling)).text)

    return _timed(
        engine, task, lambda texts: list(map(_sound, engine.run(map(job, texts), prefix)))
    )


def _timed(engine: Engine, task: Task, work: Callable[[list[str]], list[Any]]) -> Run:
    """Time the records, after a text that is not among them has warmed the prefix."""
    if engine.model.techniques.prefix_reuse:
        work(["."])
    before, started = replace(engine.stats), time.perf_counter()
    values = work(task.texts)
    seconds = time.perf_counter() - started
    engine.close()
    return Run(seconds, values, engine.stats.since(before))


def _sound(result: Any) -> Any:
    if error := result if isinstance(result, Exception) else getattr(result, "error", None):
        raise error
    return result
