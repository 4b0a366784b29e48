"""The words that ask a model for an extraction."""

import zlib
from collections.abc import Iterator
from typing import Any, TypeVar

from edgegram.grammar.schema.outline import Outline
from edgegram.grounding.values import is_number, leaves, spell
from edgegram.text.source import for_model

Message = dict[str, Any]
Example = TypeVar("Example")

_ASK_FOR_FIELDS = (
    "Extract the fields from the text as JSON. Copy values exactly. "
    "Leave out fields that the text does not mention."
)
_ASK_FOR_LIST = (
    "Find every item in the text, and list them all as a JSON array. Copy values exactly."
)
_ASK_FOR_VALUE = "Answer about the text with JSON that matches the schema."
_ASK_FOR_MAP = "Extract the facts in the text as one JSON object. Copy values exactly."
_KEYS_OF_A_MAP = "Each key is a thing that the text mentions."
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


def in_fixed_order(examples: list[Example]) -> list[Example]:
    """Shuffled by their content, so that no answer depends on the order in which they came."""
    return sorted(examples, key=lambda each: zlib.crc32(ascii(each).encode()))


def with_sorted_options(schema: Any) -> Any:
    """The schema to show, so that no answer depends on the order of its options."""
    if isinstance(schema, list):
        return [with_sorted_options(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    shown = {key: with_sorted_options(value) for key, value in schema.items()}
    for key in ("enum", "oneOf", "anyOf"):
        if isinstance(listed := shown.get(key), list) and (
            key == "enum" or all(isinstance(each, dict) and "const" in each for each in listed)
        ):
            shown[key] = sorted(listed, key=_option_order)
    return shown


def _option_order(option: Any) -> tuple[bool, Any, str]:
    value = option.get("const") if isinstance(option, dict) else option
    return value is None, value if is_number(value) else 0, spell(value)


def extraction(root: Outline, instruction: str, examples: list[tuple[str, Any]]) -> Conversation:
    item = root.child(0) if root.types == {"array"} else root
    if item.keys and item.types == {"object"}:
        ask = _ASK_FOR_FIELDS if item is root else _ASK_FOR_LIST
        title = "Fields:" if item is root else "Fields of each item:"
        described = "\n".join([*filter(None, [item.description]), title, *field_lines(item)])
    elif (values := root.other_values) is not None:
        ask = _ASK_FOR_MAP
        keys = _KEYS_OF_A_MAP if values.parts else ""
        described = "\n".join(filter(None, [root.description, keys, *map_lines(values)]))
    else:
        ask = _ASK_FOR_VALUE
        described = "Schema: " + spell(with_sorted_options(root.schema))
    answered = [
        (text, [{"role": "assistant", "content": spell(shown_in_example(root, text, output))}])
        for text, output in examples
    ]
    heading = "\n\n".join(filter(None, [instruction, described, "Text: "]))
    return Conversation(ask, heading, answered)


def shown_in_example(root: Outline, text: str, output: Any) -> Any:
    """Without nulls, and in the text's order, so that any key may come first, as when asked."""
    if not (isinstance(output, dict) and root.keys):
        return output

    def place(key: str) -> int:
        may_be_absent = key not in root.required or root.child(key).is_nullable
        values = [value for _, value in leaves(output[key])] if may_be_absent else []
        return text.lower().find(str(values[0]).lower()) % (len(text) + 1) if values else -1

    keys = dict.fromkeys(key for key in (*root.keys, *output) if output.get(key) is not None)
    return {key: output[key] for key in sorted(keys, key=place)}


def map_lines(values: Outline) -> list[str]:
    """What an object with open keys holds. Shown such a schema, a small model only copies it."""
    if not values.parts:
        return []
    inner = values.child(0) if values.types == {"array"} else values
    about = " ".join(
        filter(None, [values.description, _notes(inner, inner) * inner.has(*_BOUNDS, "enum")])
    )
    return [
        f"Every value is a {_sort_of(values)}. {about}".strip(),
        *field_lines(inner),
    ]


def _sort_of(values: Outline) -> str:
    return " or ".join(sorted(values.types)).replace("array", "list")


def field_lines(outline: Outline) -> Iterator[str]:
    """A line for each property: far fewer tokens than the schema, and easier for a small model."""
    return _lines(outline, 0, {})


def _lines(outline: Outline, depth: int, described: dict[int, str]) -> Iterator[str]:
    """An object that several fields refer to is described once, under the name in `described`."""

    def entry(name: str, about: str, inner: Outline) -> Iterator[str]:
        keywords = ("anyOf", "oneOf") if inner.branches else ("properties",)
        parts = next(filter(None, map(inner.first, keywords)), None)
        earlier = described.get(id(parts)) if parts else None
        about = " ".join(filter(None, [about, earlier and f"(like {earlier})"]))
        yield f"{'  ' * depth}- {name}" + (f": {about}" if about else "")
        if depth < _DEEPEST and not earlier:
            described[id(parts)] = name
            yield from _lines(inner, depth + 1, described)

    for branch in outline.branches:
        yield from entry("either", branch.description, branch)
    for key in [] if outline.branches else outline.keys:
        field = outline.child(key)
        inner = field.child(0) if field.types == {"array"} else field
        notes = [field.description or inner.description, _notes(field, inner)]
        yield from entry(key, " ".join(filter(None, notes)), inner.other_values or inner)


def _notes(field: Outline, inner: Outline) -> str:
    notes = ["list"] if inner is not field else []
    if options := inner.options:
        shown = sorted(options, key=_option_order)
        # A long list that is cut short passes for the whole, and the model keeps to it.
        if is_sample := len(shown) > _MOST_OPTIONS:
            shown = shown[:: len(shown) // _MOST_OPTIONS + 1]
        spelt = [" for ".join(filter(None, [spell(x), inner.meaning(x)])) for x in shown]
        notes += [f"such as {', '.join(spelt)}"] if is_sample else spelt
    elif inner.types == {"number"}:
        notes.append("number")
    elif (values := inner.other_values) is not None:
        notes.append(
            f"object that maps names to a {_sort_of(values)}" if values.parts else "object"
        )
    for keyword, word in _BOUNDS.items():
        if (bound := inner.first(keyword)) is not None:
            notes.append(f"{word} {bound}")
    return f"({', '.join(notes)})" if notes else ""
