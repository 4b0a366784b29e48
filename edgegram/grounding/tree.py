"""A value in the making: containers, with a question at each leaf."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from edgegram.grounding.question import Question
from edgegram.grounding.settling import LIKELY_ENOUGH
from edgegram.grounding.values import NULL, Path, spell


class Member(NamedTuple):
    key: str | None
    """None in an array."""
    node: "Node"
    if_absent: bytes | None = None
    """What stands there if the node has no value. None leaves the member out."""


@dataclass
class Container:
    is_array: bool
    is_certain: bool
    """If not, it stands only while a value in it is likely, and is not another item's."""
    members: list[Member] = field(default_factory=list)


Node = Question | Container


def questions(node: Node) -> Iterator[Question]:
    if isinstance(node, Question):
        yield node
    else:
        for member in node.members:
            yield from questions(member.node)


def spelt(node: Node, for_model: bool = False) -> bytes | None:
    """Its JSON, or None if it is absent. The model reads a null where a key is left out."""
    if isinstance(node, Question):
        return node.answer.data if node.answer else None
    pieces = []
    for key, inner, if_absent in node.members:
        data = spelt(inner, for_model) or if_absent or (NULL if for_model and key else None)
        if data:
            pieces.append(data if key is None else spell(key).encode() + b": " + data)
    if node.is_array:
        return b"[" + b", ".join(pieces) + b"]" if pieces or node.is_certain else None
    stands = node.is_certain or any(map(_is_evidence, questions(node)))
    return b"{" + b", ".join(pieces) + b"}" if stands else None


def placed(node: Node, path: Path = ()) -> Iterator[tuple[Path, Question]]:
    """Each question with its path, now that absent items have left their lists."""
    if isinstance(node, Question):
        yield path, node
        return
    present = [member for member in node.members if member.key is not None or spelt(member.node)]
    for index, (key, inner, _) in enumerate(present):
        if isinstance(inner, Question) or spelt(inner):
            yield from placed(inner, (*path, index if key is None else key))


def _is_evidence(question: Question) -> bool:
    answer = question.answer
    is_likely = question.is_of_the_text and question.chance >= LIKELY_ENOUGH
    return bool(answer and answer.span and is_likely and question.is_new)
