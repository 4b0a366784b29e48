"""Cuts a long document into windows, and merges what was found in each."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any

from edgegram.errors import RecordError
from edgegram.grounding.values import Path, leaves, spell
from edgegram.tasks.reader import Reading
from edgegram.tasks.result import Evidence
from edgegram.text.source import Span, overlap

_OVERLAP = 0.2
_CHARACTERS_PER_TOKEN = 6  # More than most text has: a chunk is shortened until it fits.
# Where to cut, best first.
_BREAKS = [re.compile(text) for text in (r"\n", r"[.!?]\s|[。！？]", r"\s")]
_PARAGRAPH = re.compile(r"\S.*?(?=\n[^\S\n]*\n|\Z)", re.DOTALL)


def paragraphs(text: str, most_tokens: int, count_tokens: Callable[[str], int]) -> Iterator[Span]:
    """A short one, such as a heading, joins the next, and a long one is split."""
    start = None
    found = [each.span() for each in _PARAGRAPH.finditer(text)]
    for first, end in found:
        start = first if start is None else start
        if end == found[-1][1] or count_tokens(text[start:end]) >= most_tokens // 4:
            pieces = split(text[start:end], most_tokens, count_tokens)
            yield from ((start + low, start + high) for low, high in pieces)
            start = None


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
    """One reading from those of the windows, each given with its offset."""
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
    """An item counts once if two windows have it at one place. So does a string, wherever it is."""
    items: list[Any] = []
    seen: set[str] = set()
    last: list[int] = []  # Only the window before overlaps this one.
    for array in arrays:
        earlier, last, keys = last, [], set()
        for item in array:
            twin = next((at for at in earlier if _is_at_one_place(items[at], item)), None)
            if twin is not None:
                earlier.remove(twin)
                # One of the two may have been cut off by its window's edge.
                items[twin] = max(items[twin], item, key=_extent)
            elif _key(item) not in seen:
                items.append(item)
            last.append(len(items) - 1 if twin is None else twin)
            keys |= {key} if (key := _key(item)) else set()
        seen |= keys
    return items


def _key(item: Any) -> str | None:
    """For a string, or an item that stands nowhere in the text."""
    found = _leaves(item)
    is_string = isinstance(item, _Leaf) and isinstance(item.value, str)
    if is_string or not any(leaf.evidence.span for leaf in found.values()):
        return spell([[*path, leaf.value] for path, leaf in found.items()])
    return None


def _is_at_one_place(first: Any, second: Any) -> bool:
    ones, others = _leaves(first), _leaves(second)
    pairs = [(leaf, others[path]) for path, leaf in ones.items() if path in others]
    # Only a grounded span is surely where the model read its value.
    pairs = [pair for pair in pairs if all(leaf.evidence.grounded for leaf in pair)] or pairs
    spans = [(one.evidence.span, other.evidence.span) for one, other in pairs]
    placed = [overlap(one, other) for one, other in spans if one and other]
    return bool(placed) and all(placed)


def _extent(item: Any) -> tuple[int, float]:
    evidence = [leaf.evidence for leaf in _leaves(item).values()]
    length = sum(each.span[1] - each.span[0] for each in evidence if each.span)
    return length, sum(each.confidence for each in evidence)


def _leaves(tree: Any) -> dict[Path, _Leaf]:
    return dict(leaves(tree))


def with_keys_from(whole: Reading, other: Reading, keys: Collection[str]) -> Reading:
    """`whole`, but that these keys of the root are as `other` has them."""
    tree, given = (_tree(each.value, (), each, 0) for each in (whole, other))
    joined = Reading(None, {}, whole.is_cut or other.is_cut)
    joined.notices = whole.notices | other.notices
    joined.value = _plant(tree | {key: given[key] for key in keys if key in given}, (), joined)
    return joined
