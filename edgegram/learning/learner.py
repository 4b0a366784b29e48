"""What was learned of a job, and the values that it gives new records."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from edgegram.grounding.values import Path
from edgegram.learning.columns import Column, Text
from edgegram.learning.form import Findings, Form, Found
from edgegram.learning.kernels.spelling import END, START
from edgegram.learning.linear import KeySet, Linear, Paths, Sites
from edgegram.learning.tagging import Tagging, candidates, settled
from edgegram.learning.words import Words
from edgegram.text.source import Span

_MOST_REMEMBERED, _MOST_REMEMBERED_TAGS = 10_000, 32
# An item's class is read from so many words on either side of it.
_REACH = 4
# Added to a text's count of words and pairs, so that a short one needs more that is new.
_BENEFIT_OF_DOUBT = 4

Site = tuple[int, Span]
"""A text's number, and a range of its words."""


class Guess(NamedTuple):
    value: Any
    evidence: dict[Path, Found]
    confidence: float
    """In the least sure of its choices."""
    strangeness: float
    """The share of its wording that no labelled row has."""


class _Span(NamedTuple):
    first: int
    end: int
    column: Column
    found: Found


@dataclass(frozen=True, eq=False)
class Learner:
    columns: list[Column]
    left_out: list[str]
    """The keys of the root that the model writes."""
    form: Form
    tagger: Linear | None
    classifiers: dict[Path | None, Linear]
    """By the scope of their columns."""
    wording: np.ndarray
    leaders: dict[Path, Path]
    """For each list, the column with which its items tend to start in the text."""
    distinct: frozenset[Path]
    """The lists of plain values that never have one twice."""

    def guesses(
        self, texts: Sequence[Text], words: Words, states: np.ndarray | None
    ) -> list[Guess]:
        """`states` has a row for each word."""
        tagged = self._remembered(words) if states is None else self._tagged(words, states)
        starts, ends = words.facts[:, START].copy().data, words.facts[:, END].copy().data
        findings, doubts, firsts = [], [], words.firsts.tolist()
        sites: defaultdict[Path | None, list[tuple[Site, Findings]]] = defaultdict(list)
        for number, (text, ((tags, nulls, doubt), _)) in enumerate(zip(texts, tagged, strict=True)):
            found: Findings = nulls.copy()
            listed: dict[Path, list[_Span]] = {}
            base = firsts[number]
            for column, first, last, chance in tags:
                read = column.read(text, starts[base + first], ends[base + last])
                if read is None or column.path in found:
                    is_repeat = read is not None and read[0] == found[column.path].value
                    doubt = doubt if is_repeat else max(doubt, chance)
                elif column.list_path is None:
                    found[column.path] = Found(read[0], read[1], chance)
                else:
                    span = _Span(first, last + 1, column, Found(read[0], read[1], chance))
                    listed.setdefault(column.list_path, []).append(span)
            for path, spans in listed.items():
                for item, place in self._items(path, spans):
                    found.setdefault(path, []).append(item)
                    sites[path].append(((number, place), item))
            if self.classifiers:
                sites[None].append(((number, (0, firsts[number + 1] - base)), found))
            findings.append(found)
            doubts.append(doubt)
        for scope in self.classifiers.keys() & sites.keys():
            for number, chance in self._classify(scope, sites[scope], words, states):
                doubts[number] = max(doubts[number], 1 - chance)
        guesses = []
        for found, doubt, (_, strangeness) in zip(findings, doubts, tagged, strict=True):
            evidence: dict[Path, Found] = {}
            value = self.form.filled(found, (), evidence)
            guesses.append(Guess(value, evidence, 1 - doubt, strangeness))
        return guesses

    def _remembered(self, words: Words) -> list[tuple[Tagging, float]]:
        """Most lines of a log differ from an earlier one only in their digits."""
        patterns, memory = words.patterns(), self._memory
        known = {pattern: memory.get(pattern) for pattern in patterns}
        if new := {x: text for x, text in zip(patterns, words.texts, strict=True) if not known[x]}:
            found = dict(zip(new, self._tagged(Words(list(new.values())), None), strict=True))
            if len(memory) > _MOST_REMEMBERED:
                memory.clear()
            memory |= {x: y for x, y in found.items() if len(y[0].tags) <= _MOST_REMEMBERED_TAGS}
            known |= found
        return [each for pattern in patterns if (each := known[pattern])]

    def _tagged(self, words: Words, states: np.ndarray | None) -> list[tuple[Tagging, float]]:
        """Each text's tags, and its strangeness."""
        tracks = self.tagger.paths(word_sites(words, states)) if self.tagger else []
        columns = ([self.columns[at] for at in each] for each in tagged_by_track(self.columns))
        found = candidates(words, list(zip(tracks, columns, strict=False)))
        taggings = (settled(each, self._needed) for each in found)
        return list(zip(taggings, self._strangeness(words, tracks), strict=True))

    def _items(self, path: Path, spans: list[_Span]) -> Iterator[tuple[Findings, Span]]:
        """An item ends before a column that it has already, or one that starts items."""
        groups: list[list[_Span]] = []
        for span in sorted(spans, key=lambda span: span.first):
            is_first = not groups or span.column.path == self.leaders.get(path)
            if is_first or any(other.column is span.column for other in groups[-1]):
                groups.append([])
            groups[-1].append(span)
        seen = set()
        for group in groups:
            if path not in self.distinct or group[0].found.value not in seen:
                seen.add(group[0].found.value)
                yield {x.column.path: x.found for x in group}, (group[0].first, group[-1].end)

    def _classify(
        self,
        scope: Path | None,
        sites: list[tuple[Site, Findings]],
        words: Words,
        states: np.ndarray | None,
    ) -> Iterator[tuple[int, float]]:
        """Add each site's classes to its findings. Yields a text's number with each confidence."""
        tracks = self.classifiers[scope].paths(bag_sites(words, states, [x for x, _ in sites]))
        for index, paths in zip(classes_of(self.columns, scope), tracks, strict=True):
            column, chances = self.columns[index], paths.chances
            if column.path in self._needed:
                chances[:, 0] = 0
            picks = zip(sites, chances.argmax(1).tolist(), chances.max(1).tolist(), strict=True)
            for ((number, _), findings), best, chance in picks:
                found = Found(column.values[best], None, chance)
                if column.list_path == scope:
                    findings[column.path] = found
                elif best:
                    findings.setdefault(column.path[:-1], []).append({column.path: found})
                yield number, chance

    def _strangeness(self, words: Words, tracks: list[Paths]) -> list[float]:
        is_value = tracks[0].before[:, 0] * tracks[0].after[:, 0] < 0.5 if tracks else None
        keys, texts = words.wording(is_value)
        unknown = np.bincount(texts, self._wording.rows(keys) == 0)
        return list((unknown / (np.bincount(texts) + _BENEFIT_OF_DOUBT)).tolist())

    @cached_property
    def _memory(self) -> dict[int, tuple[Tagging, float]]:
        return {}

    @cached_property
    def _wording(self) -> KeySet:
        return KeySet(self.wording)

    @cached_property
    def _needed(self) -> set[Path]:
        return {each.path for each in self.columns if self.form.needs(each.path)}


def tagged_by_track(columns: list[Column]) -> list[list[int]]:
    tagged = [index for index, each in enumerate(columns) if each.reading != "class"]
    tracks = sorted({columns[index].track for index in tagged})
    return [[index for index in tagged if columns[index].track == track] for track in tracks]


def classes_of(columns: list[Column], scope: Path | None) -> list[int]:
    return [at for at, x in enumerate(columns) if x.reading == "class" and x.scope == scope]


def word_sites(words: Words, states: np.ndarray | None) -> Sites:
    count, width = words.features.shape
    return Sites(words.features.ravel(), np.arange(count + 1) * width, words.firsts, states)


def bag_sites(words: Words, states: np.ndarray | None, sites: list[Site]) -> Sites:
    """A site has the words in and around its range, the range's mean state and the last one's."""
    bags, pooled = [], np.zeros((len(sites), 2, 0 if states is None else states.shape[1]), "f4")
    for index, (text, (first, end)) in enumerate(sites):
        own = slice(words.firsts[text], words.firsts[text + 1])
        around = slice(max(0, first - _REACH), end + _REACH)
        bags.append(np.unique(words.bags[own][around]))
        if states is not None and first < end:
            pooled[index] = (
                states[own][first:end].mean(0),
                states[own][end - 1 : around.stop].mean(0),
            )
    starts, chains = np.cumsum([0, *map(len, bags)]), np.arange(len(sites) + 1)
    flat = None if states is None else pooled.reshape(len(sites), -1)
    return Sites(np.concatenate(bags), starts, chains, flat)
