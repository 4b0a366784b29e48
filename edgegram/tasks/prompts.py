"""The words that ask a model for an extraction."""

import json
from collections.abc import Iterator
from typing import Any

from edgegram.grammar.schema.outline import Outline
from edgegram.grounding.values import spell
from edgegram.text.source import for_model

Message = dict[str, Any]

_ASK_FOR_FIELDS = (
    "Extract the fields from the text as JSON. Copy values exactly. "
    "Leave out fields that the text does not mention."
)
_ASK_FOR_LIST = (
    "Find every item in the text, and list them all as a JSON array. Copy values exactly."
)
_ASK_FOR_VALUE = "Answer about the text with JSON that matches the schema."
_DEEPEST = 4
_MOST_OPTIONS = 64
_BOUNDS = {"minimum": "from", "maximum": "to", "format": "format", "pattern": "pattern"}


class Conversation:
    """The turns that come before each record, which are read once and then reused."""

    def __init__(self, system: str, heading: str, examples: list[tuple[str, list[Message]]]):
        """`heading` opens the first user turn. An example is a text and the turns that answer."""
        self._turns: list[Message] = [{"role": "system", "content": system}] if system else []
        self._heading = heading
        for text, answer in examples:
            self._turns = [*self.about(text), *answer]
            self._heading = heading.rpartition("\n")[2]

    def about(self, text: str) -> list[Message]:
        heading, shown = self._heading, for_model(text)
        if "\n" in shown and heading.endswith(" "):
            # The first line then has the tokens in which the model would copy it, as the others do.
            heading = heading[:-1] + "\n"
        return [*self._turns, {"role": "user", "content": heading + shown}]


def extraction(root: Outline, instruction: str, examples: list[tuple[str, Any]]) -> Conversation:
    item = root.child(0) if root.types == {"array"} else root
    if item.keys and not item.has("anyOf", "oneOf"):
        ask = _ASK_FOR_FIELDS if item is root else _ASK_FOR_LIST
        title = "Fields:" if item is root else "Fields of each item:"
        described = "\n".join([*filter(None, [item.description]), title, *field_lines(item)])
    else:
        ask = _ASK_FOR_VALUE
        described = "Schema: " + json.dumps(root.root, ensure_ascii=False, default=float)
    answered = [
        (text, [{"role": "assistant", "content": spell(output)}]) for text, output in examples
    ]
    heading = "\n\n".join(filter(None, [instruction, described, "Text: "]))
    return Conversation(ask, heading, answered)


def field_lines(outline: Outline, ancestors: tuple[int, ...] = ()) -> Iterator[str]:
    """A line for each property: far fewer tokens than the schema, and easier for a small model."""
    for key in outline.keys:
        field = outline.child(key)
        inner = field.child(0) if field.types == {"array"} else field
        notes = [field.description or inner.description, _notes(field, inner)]
        about = " ".join(filter(None, notes))
        yield f"{'  ' * len(ancestors)}- {key}" + (f": {about}" if about else "")
        identity = id(inner.first("properties"))
        if identity not in ancestors and len(ancestors) < _DEEPEST:
            yield from field_lines(inner, (*ancestors, identity))


def _notes(field: Outline, inner: Outline) -> str:
    notes = ["list"] if inner is not field else []
    if options := inner.options:
        notes += [spell(option) for option in options[:_MOST_OPTIONS]]
    elif inner.types == {"number"}:
        notes.append("number")
    for keyword, word in _BOUNDS.items():
        if (bound := inner.first(keyword)) is not None:
            notes.append(f"{word} {bound}")
    return f"({', '.join(notes)})" if notes else ""
