"""Labelled rows as the product's own prompts and questions, each with its right answer."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from edgegram.grammar.schema.outline import Outline
from edgegram.grounding.layouts import layouts_of
from edgegram.grounding.values import spell
from edgegram.runtime.engine import Engine
from edgegram.tasks import prompts
from edgegram.tasks.native_format import call_format
from edgegram.tasks.tools import read_tools
from edgegram.text.dates import Calendar
from edgegram.text.moments import Moments
from training.corpus import Group

# Code writes the keys, so the model is not taught them.
_KEY = re.compile(rb'(?:(?<=\{)|(?<=,)) ?\{?"[^"]*":|^\{(?=")')


@dataclass(frozen=True)
class Transcript:
    tokens: list[int]
    taught: list[int]
    """The positions of the tokens that the model is to predict."""


def transcripts(engine: Engine, group: Group, with_examples: bool) -> Iterator[Transcript]:
    """With examples, those of each row are the rows before it."""
    if group.tools:
        yield from _of_calls(engine, group)
        return
    root = Outline.of(group.schema)
    for index, (text, output) in enumerate(group.rows):
        examples = group.rows[:index] if with_examples else []
        prompt = engine.chat.render(prompts.extraction(root, "", examples).about(text))
        for answer in answers(root, text, output, group.written):
            yield _taught(engine, prompt, b"", answer)


def answers(root: Outline, text: str, output: Any, written: tuple[str, ...] = ()) -> list[bytes]:
    """Each field of the root stands alone, after any that the model wrote in its own words."""
    if not isinstance(output, dict):
        return [spell(output).encode()]
    found, opening = [], "{"
    for key in root.keys:
        member = f"{spell(key)}: {spell(_pointed_at(root.child(key), text, output.get(key)))},"
        found.append((opening + member).encode())
        opening += member + " " if key in written else ""
    return found


def _pointed_at(outline: Outline, text: str, value: Any) -> Any:
    """The model only points at a date: code reads and spells it."""
    if layouts := layouts_of(outline, [], ()):
        for moment in Moments(text, Calendar()).of(layouts.kind):
            if value in layouts.spellings(moment.value, None):
                return text[slice(*moment.span)]
    return value


def _of_calls(engine: Engine, group: Group) -> Iterator[Transcript]:
    spelling, tools = call_format(engine, True), read_tools(group.tools)
    roots = {tool.name: Outline.of(tool.parameters) for tool in tools}
    shown, markup = [tool.for_template() for tool in tools], engine.tokenizer.markup
    for text, calls in group.rows:
        prompt = engine.chat.render([{"role": "user", "content": text}], shown)
        if not calls:
            yield Transcript(prompt + markup("I"), [len(prompt)])
        before = spelling.opening
        for call in calls:
            opening = markup(before + call["name"] + spelling.middle.rstrip())
            taught = range(len(prompt), len(prompt) + len(opening))
            yield Transcript(prompt + opening, list(taught))
            for answer in answers(roots[call["name"]], text, call["arguments"]):
                yield _taught(engine, prompt + opening, b" ", answer)
            before += call["name"] + spelling.middle + spell(call["arguments"])
            if len(calls) > 1 and call is calls[-1]:
                whole = prompt + markup(before + spelling.closing)
                end = max(at for at, x in enumerate(whole) if x in engine.model.end_tokens)
                yield Transcript(whole[: end + 1], [end])
            before += spelling.separator or ""


def _taught(engine: Engine, prompt: list[int], gap: bytes, answer: bytes) -> Transcript:
    tokens = engine.tokenizer.continuation(gap + answer)
    ends = list(accumulate(len(engine.vocab.token_bytes(token)) for token in tokens))
    given = {len(gap) + at for key in _KEY.finditer(answer) for at in range(*key.span())}
    given |= set(range(len(gap)))
    taught = [
        len(prompt) + index
        for index, (start, end) in enumerate(zip([0, *ends], ends, strict=False))
        if not given.issuperset(range(start, end))
    ]
    return Transcript(prompt + tokens, taught)
