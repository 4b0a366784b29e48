"""The leaves of a value that is being written, and the places in the record that they hold."""

from edgegram.grounding.session import Leaf, Session
from edgegram.grounding.values import Path, column
from edgegram.text.source import Span, overlap

_LONGEST_JOINT = len(", and an ")


class Placed:
    def __init__(self, session: Session) -> None:
        self._session = session
        self.leaves: dict[Path, Leaf] = {}

    def drop(self, path: Path) -> None:
        self.leaves = {at: leaf for at, leaf in self.leaves.items() if at[: len(path)] != path}

    def of_rivals(self, path: Path) -> list[Span]:
        """What the other members of the same array or object have copied."""
        return [
            leaf.span
            for other, leaf in self.leaves.items()
            if leaf.span and leaf.grounded and other[:-1] == path[:-1]
            if isinstance(path[-1], int) or not self._session.fields.may_share(path, other)
        ]

    def used_before(self, path: Path) -> list[Span]:
        """The spans that other items have in the same field."""
        return [
            leaf.span
            for other, leaf in self.leaves.items()
            if leaf.span and other != path and column(other) == column(path)
        ]

    def first_unused(self, path: Path, spans: list[Span]) -> Span:
        used = self.used_before(path)
        return next((s for s in spans if not any(overlap(s, u) for u in used)), spans[0])

    def said_before(self, path: Path) -> list[Span]:
        """Every mention of what other items have in the same field."""
        source = self._session.source
        texts = {source.text[start:end] for start, end in self.used_before(path)}
        return [span for text in texts for span in source.find(text)]

    def may_follow(self, path: Path, spans: list[Span]) -> bool:
        """Where each key or item has a list of its own, an unasked thing must follow its last."""
        depth = max(at for at, step in enumerate(path) if isinstance(step, int))
        if not self._session.fields.is_one_of_many(path[:depth]):
            return True
        own = (leaf for other, leaf in self.leaves.items() if other[:depth] == path[:depth])
        ends = [leaf.span[1] for leaf in own if leaf.span]
        return any(0 <= span[0] - end <= _LONGEST_JOINT for span in spans for end in ends)
