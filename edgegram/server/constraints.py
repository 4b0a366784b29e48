"""What a request may ask its output to match, as recipes that another process can follow.

No recipe takes a path, so a request's schema cannot refer to a file.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from edgegram.files import exact_json
from edgegram.grammar.grammar import Grammar
from edgegram.grammar.schema.outline import Outline
from edgegram.mask.compiled import CompiledGrammar
from edgegram.runtime.engine import Engine
from edgegram.runtime.requests import Job, Output
from edgegram.tasks.answer_form import AnswerForm
from edgegram.tasks.call import ToolCaller
from edgegram.tasks.extract import Extractor
from edgegram.tasks.generate import schema_instruction
from edgegram.tasks.prompts import field_lines
from edgegram.tasks.schemas import generation_grammar
from edgegram.tasks.turn import Turn


class Shape:
    """A grammar for a whole reply, and what the model is told about it."""

    compiled: CompiledGrammar

    def __init__(self, grammar: Grammar, instruction: str = "") -> None:
        self._form, self.instruction = AnswerForm(grammar, is_compact=True), instruction

    @property
    def grammars(self) -> list[Grammar]:
        return [self._form.grammar]

    def bind(self, engine: Engine) -> None:
        self.compiled = self._form.grammar.compile(engine.vocab)
        self.compiled.matcher().ending_bound()
        if self._form.check:
            self._form.check.load()

    @property
    def is_json(self) -> bool:
        return self._form.check is not None

    def write(self, prompt: list[int], turn: Turn) -> Job[Output]:
        return self._form.write(self.compiled, prompt, turn.sampling, turn.on_text, turn.steering)


Constraint = Shape | Extractor | ToolCaller


@dataclass(frozen=True)
class Recipe:
    param: str
    """The request's parameter that an error is laid to."""
    maker: Callable[..., Constraint]
    arguments: str
    """As JSON, which is also the key under which the result is shared."""

    @classmethod
    def of(cls, param: str, maker: Callable[..., Constraint], **arguments: Any) -> "Recipe":
        return cls(param, maker, exact_json.dumps(arguments))

    def make(self) -> Constraint:
        return self.maker(**exact_json.loads(self.arguments))


def from_gbnf(text: str) -> Shape:
    return Shape(Grammar.from_gbnf(text))


def from_schema(schema: Any, description: str = "") -> Shape:
    grammar = generation_grammar(schema, lenient=False)
    return Shape(grammar, "\n\n".join(filter(None, [description, _describe(grammar)])))


def _describe(grammar: Grammar) -> str:
    """A list of fields where that says it all: every request's attention pays for this text."""
    outline = Outline.of(grammar.schema)
    if not outline.keys or outline.has("anyOf", "oneOf"):
        return schema_instruction(grammar)
    lines = [outline.description, "Answer with JSON that has these fields:", *field_lines(outline)]
    return "\n".join(filter(None, lines))


def make_ready(constraint: Constraint, engine: Engine) -> None:
    """Attach the engine and map the masks, so that no request does that in the decode loop."""
    constraint.bind(engine)
    if not isinstance(constraint, Shape):
        constraint.load()
