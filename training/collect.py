"""Puts a sample of labelled rows to a model, and keeps its candidates with their labels."""

import pickle
import random
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from edgegram.files import exact_json
from edgegram.grammar.schema.outline import Outline
from edgegram.grounding.asker import Asker
from edgegram.grounding.cues import Cues
from edgegram.grounding.fields import Fields
from edgegram.grounding.filler import fill
from edgegram.grounding.question import Kind, Question
from edgegram.grounding.scorer import Scorer
from edgegram.grounding.tree import Container, Node, questions, spelt
from edgegram.grounding.values import comparable, is_number, leaves
from edgegram.runtime.engine import Engine
from edgegram.runtime.options import Sampling
from edgegram.runtime.requests import Job
from edgegram.tasks import prompts
from edgegram.tasks.schemas import generation_grammar
from edgegram.text.languages import language_of
from edgegram.text.mentions import Mentions
from edgegram.text.source import Source
from training.corpus import HELD_OUT, Group, by_source
from training.generated import GENERATORS
from training.packs import groups_of

# It follows the model, so that what is collected depends on no earlier fit.
NEUTRAL = Scorer(
    choice={"logprob": 1, "reused": -0.1},
    trust={"bias": 2, "absent": -1, "ended": -1, "opening": 1, "stay": 1, "repeats_value": -20}
    | {"container_absent": -1},
    written={"bias": -20},
    hopeless_above=7,
)
_SHARE_WITH_EXAMPLES, _SHARE_UNGROUNDED = 0.35, 0.06
_ROWS_BESIDE_EXAMPLES, _BUDGET = 3, 400
_LONGEST = 600  # characters
_SKIPPED = ("taskmaster", "tatqa", "nl4opt", "generated tools", "generated writing")
# Each source's part of the rows, where it is not 1.
_PARTS = dict.fromkeys(HELD_OUT, 4.0) | {"uner": 5, "sgd": 3, "xquad": 0.5, "redocred": 0.5}
_ROWS_OF_A_LANGUAGE = 16

# A group of one row, its examples and `ground`.
Planned = tuple[Group, list[dict[str, Any]], bool | None]


@dataclass
class Asked:
    """One row, as a model answered it."""

    source: str
    text: str
    fields: Fields
    questions: list[Question]
    right: list[Counter[bytes]]
    """For each question, its right candidates' data, and how often its list may have each."""
    expected: int
    """How many values the row has."""


def collected(engine: Engine, plan: Iterable[Planned], folder: Path) -> list[Asked]:
    """What an earlier run left in `folder` is not asked again."""
    folder.mkdir(parents=True, exist_ok=True)
    planned = list(plan)
    files = [folder / f"{index}.pickle" for index in range(len(planned))]
    missing = [index for index, file in enumerate(files) if not file.exists()]
    jobs = (_ask(engine, *planned[index]) for index in missing)
    for index, result in zip(missing, engine.run(jobs), strict=True):
        if isinstance(result, Exception):
            raise result
        files[index].write_bytes(pickle.dumps(result))
        print(f"\r{folder.name}: {index + 1} of {len(files)} rows", end="", file=sys.stderr)
    found = []
    for (group, examples, ground), file in zip(planned, files, strict=True):
        (text, output), tree = group.rows[0], pickle.loads(file.read_bytes())
        labelled = [each for each in _labelled(tree, [output]) if each[0].candidates]
        asked, right = [x for x, _ in labelled], [x for _, x in labelled]
        expected = sum(value is not None for _, value in leaves(output))
        fields = Fields(group.schema, ground, examples, "")
        cues = Cues(fields, source := Source(text), Mentions(source.lines))
        for question in asked:
            cues.add_to(question)
        found.append(Asked(group.source, text, fields, asked, right, expected))
    return found


def sample(rows: int) -> Iterator[Planned]:
    rng, taken = random.Random(1), Counter[str]()
    sources = [each for each in (*by_source(), *GENERATORS) if each not in _SKIPPED]
    streams = {source: groups_of(source, rng) for source in sources}
    while taken.total() < rows:
        source = min(sources, key=lambda each: taken[each] / _PARTS.get(each, 1))
        group = next(streams[source])
        short = [row for row in group.rows if len(row[0]) <= _LONGEST]
        count = len(short) - _ROWS_BESIDE_EXAMPLES
        count = count if count > 1 and rng.random() < _SHARE_WITH_EXAMPLES else 0
        examples = [{"input": text, "output": output} for text, output in short[:count]]
        ground = False if rng.random() < _SHARE_UNGROUNDED else None
        for row in short[count:]:
            taken[source] += 1
            yield replace(group, rows=[row]), examples, ground


def in_each_language() -> Iterator[Planned]:
    """From the two sources that have many, in the languages for which there are enough rows."""
    groups, found = [*by_source()["uner"], *by_source()["xquad"]], defaultdict(list)
    for group in random.Random(3).sample(groups, len(groups)):
        if len(text := group.rows[0][0]) <= _LONGEST:
            found[language_of(text)].append(replace(group, rows=group.rows[:1]))
    for language, rows in found.items():
        if language and len(rows) >= _ROWS_OF_A_LANGUAGE:
            yield from ((group, [], None) for group in rows[:_ROWS_OF_A_LANGUAGE])


def _ask(
    engine: Engine, group: Group, examples: list[dict[str, Any]], ground: bool | None
) -> Job[Node]:
    text, shown = group.rows[0][0], [(row["input"], row["output"]) for row in examples]
    conversation = prompts.extraction(Outline.of(group.schema), "", shown)
    prompt, blank = (engine.chat.render(conversation.about(each)) for each in (text, ""))
    fields = Fields(group.schema, ground, examples, "")
    fields.use(NEUTRAL, {})
    matcher = generation_grammar(group.schema, False).compile(engine.vocab, cache=False).matcher()
    asker = Asker(engine, prompt, Source(text), fields, Sampling(), blank_prompt=blank)
    return (yield from fill(asker, matcher, b"", _BUDGET))


def _labelled(node: Node, wanted: list[Any]) -> Iterator[tuple[Question, Counter[bytes]]]:
    """Any of `wanted` is right for this node."""
    if isinstance(node, Question):
        values = {each.data: exact_json.loads(each.data) for each in node.candidates}
        exact, close = (
            +Counter({data: keys.count(_key(x, way)) for data, x in values.items()})
            for way in (str.casefold, comparable)
            for keys in [[_key(each, way) for each in wanted]]
        )
        yield node, exact or close
    elif node.is_array:
        left = [item for each in wanted for item in each or ()]
        for member in node.members:
            twin = max(left, key=lambda item: _matches(member.node, item), default=None)
            is_found = isinstance(member.node, Container) and _matches(member.node, twin) > 0
            yield from _labelled(member.node, [twin] if is_found else left)
            if is_found:
                left.remove(twin)
    else:
        for key, inner, _ in node.members:
            yield from _labelled(inner, [each.get(key) for each in wanted if each])


def _matches(node: Node, item: Any) -> int:
    """How many of an item's values the object has. An option alone proves nothing."""
    wanted = [_key(value, comparable) for _, value in leaves(item)]
    asked = [each for each in questions(node) if each.kind is not Kind.OPTION]
    given = (exact_json.loads(data) for data in map(spelt, asked) if data)
    return sum(_key(value, comparable) in wanted for value in given)


def _key(value: Any, way: Any) -> Any:
    if is_number(value):
        return "number", float(value)
    return way(" ".join(value.split())) if isinstance(value, str) else value
