"""Reads a long document in overlapping chunks, and merges what was found in each."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from edgegram.errors import RecordError
from edgegram.grounding.values import Path, leaves
from edgegram.tasks.reader import Reading
from edgegram.tasks.result import Evidence
from edgegram.text.source import Span, overlap

_OVERLAP = 0.2
_CHARACTERS_PER_TOKEN = 6  # More than most text has: a chunk is shortened until it fits.
# Where to cut, best first.
_BREAKS = [re.compile(text) for text in (r"\n", r"[.!?]\s|[。！？]", r"\s")]


def split(text: str, most_tokens: int, count_tokens: Callable[[str], int]) -> Iterator[Span]:
    """Pieces that cover the text, each of at most `most_tokens`, and each overlapping the last."""
    start = 0
    while True:
        end = min(len(text), start + _CHARACTERS_PER_TOKEN * most_tokens)
        while True:
            if end < len(text):
                end = _last_break(text, start + (end - start) * 4 // 5, end)
            tokens = count_tokens(text[start:end])
            if tokens <= most_tokens or end - start < 2:
                break
            end = start + max(1, min(end - start - 1, (end - start) * most_tokens // tokens))
        yield start, end
        if end == len(text):
            return
        reach = int(_OVERLAP * (end - start))
        start = max(start + 1, _last_break(text, end - 2 * reach, end - reach))


def _last_break(text: str, earliest: int, latest: int) -> int:
    for pattern in _BREAKS:
        if ends := [found.end() for found in pattern.finditer(text, earliest, latest)]:
            return ends[-1]
    return latest


@dataclass
class _Leaf:
    value: Any
    evidence: Evidence
    lack: RecordError | None

    @property
    def rank(self) -> tuple[bool, bool, float]:
        is_found = self.value is not None and not self.lack
        return is_found, self.evidence.grounded, self.evidence.confidence


def merge(readings: list[tuple[int, Reading]]) -> Reading:
    """One reading from those of the chunks, each given with its chunk's offset."""
    trees = [_tree(reading.value, (), reading, offset) for offset, reading in readings]
    merged = Reading(None, {}, any(reading.is_cut for _, reading in readings))
    merged.notices.update(*(reading.notices for _, reading in readings))
    merged.value = _plant(_merged(trees), (), merged)
    return merged


def _tree(value: Any, path: Path, reading: Reading, offset: int) -> Any:
    """The value with each leaf's evidence in its place, in offsets of the whole document."""
    if isinstance(value, dict):
        return {key: _tree(inner, (*path, key), reading, offset) for key, inner in value.items()}
    if isinstance(value, list):
        return [_tree(item, (*path, index), reading, offset) for index, item in enumerate(value)]
    evidence = reading.evidence[path]
    span = evidence.span and (evidence.span[0] + offset, evidence.span[1] + offset)
    return _Leaf(value, replace(evidence, span=span), reading.lacking.get(path))


def _plant(tree: Any, path: Path, reading: Reading) -> Any:
    if isinstance(tree, dict):
        return {key: _plant(inner, (*path, key), reading) for key, inner in tree.items()}
    if isinstance(tree, list):
        return [_plant(item, (*path, index), reading) for index, item in enumerate(tree)]
    reading.evidence[path] = tree.evidence
    if tree.lack:
        reading.lacking[path] = tree.lack
    return tree.value


def _merged(trees: list[Any]) -> Any:
    if arrays := [tree for tree in trees if isinstance(tree, list)]:
        return _joined(arrays)
    if objects := [tree for tree in trees if isinstance(tree, dict)]:
        keys = dict.fromkeys(key for tree in objects for key in tree)
        return {key: _merged([tree[key] for tree in objects if key in tree]) for key in keys}
    return max(trees, key=lambda leaf: leaf.rank)


def _joined(arrays: list[list[Any]]) -> list[Any]:
    items: list[Any] = []
    for array in arrays:
        earlier = list(enumerate(items))
        for item in array:
            twin = next((entry for entry in earlier if _is_same(entry[1], item)), None)
            if twin is None:
                items.append(item)
                continue
            earlier.remove(twin)
            # One of the two may have been cut off by its chunk's edge.
            items[twin[0]] = max(twin[1], item, key=_extent)
    return items


def _is_same(first: Any, second: Any) -> bool:
    """Whether two items stand at the same place, or are equal and stand nowhere."""
    ones, others = _leaves(first), _leaves(second)
    pairs = [(leaf, others[path]) for path, leaf in ones.items() if path in others]
    # Only a grounded span is surely where the model read its value.
    pairs = [pair for pair in pairs if all(leaf.evidence.grounded for leaf in pair)] or pairs
    spans = [(one.evidence.span, other.evidence.span) for one, other in pairs]
    if placed := [overlap(one, other) for one, other in spans if one and other]:
        return all(placed)
    is_equal = ones.keys() == others.keys() and all(a.value == b.value for a, b in pairs)
    return is_equal and not any(map(any, spans))


def _extent(item: Any) -> tuple[int, float]:
    evidence = [leaf.evidence for leaf in _leaves(item).values()]
    length = sum(each.span[1] - each.span[0] for each in evidence if each.span)
    return length, sum(each.confidence for each in evidence)


def _leaves(tree: Any) -> dict[Path, _Leaf]:
    return dict(leaves(tree))
