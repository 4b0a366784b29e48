"""What was learned of a job, and the values that it gives new records."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from edgegram.grounding.settling import LIKELY_ENOUGH
from edgegram.grounding.values import Path
from edgegram.learning.columns import Column, Text
from edgegram.learning.form import Findings, Form, Found
from edgegram.learning.kernels.chains import list_spans
from edgegram.learning.kernels.spelling import END, START
from edgegram.learning.linear import KeySet, Linear, Paths, Sites
from edgegram.learning.words import BAG_FEATURES, Words
from edgegram.text.source import Span

_LEAST_CHANCE = 0.02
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
        tracks = self.tagger.paths(word_sites(words, states)) if self.tagger else []
        findings, doubts = [], []
        sites: defaultdict[Path | None, list[tuple[Site, Findings]]] = defaultdict(list)
        for number, candidates in enumerate(self._candidates(words, tracks)):
            found, listed, doubt = self._settled(texts[number], candidates)
            sites[None].append(((number, (0, len(words.of(number)))), found))
            for path, spans in listed.items():
                for item, place in self._items(path, spans):
                    found.setdefault(path, []).append(item)
                    first = int(words.firsts[number])
                    sites[path].append(((number, (place[0] - first, place[1] - first)), item))
            findings.append(found)
            doubts.append(doubt)
        for scope in self.classifiers.keys() & sites.keys():
            for number, chance in self._classify(scope, sites[scope], words, states):
                doubts[number] = max(doubts[number], 1 - chance)
        guesses, strangeness = [], self._strangeness(words, tracks)
        for found, doubt, strange in zip(findings, doubts, strangeness, strict=True):
            evidence: dict[Path, Found] = {}
            guesses.append(
                Guess(self.form.filled(found, (), evidence), evidence, 1 - doubt, strange)
            )
        return guesses

    def _candidates(self, words: Words, tracks: list[Paths]) -> list[list[Any]]:
        """For each text, the likeliest first: chance, column, words and characters."""
        found: list[list[Any]] = [[] for _ in words.texts]
        for paths, columns in zip(tracks, tagged_by_track(self.columns), strict=True):
            spans = np.empty((int(len(words.facts) / _LEAST_CHANCE), 5))
            arrays = paths.odds, paths.moves, words.firsts, paths.before, paths.after
            spans = spans[: list_spans(*arrays, _LEAST_CHANCE, spans)]
            spans = spans[np.argsort(-spans[:, 4], kind="stable")]
            texts, fields, firsts, lasts = spans[:, :4].T.astype(np.intp)
            parts = firsts, lasts + 1, words.facts[firsts, START], words.facts[lasts, END]
            own = (self.columns[columns[field]] for field in fields.tolist())
            rows = zip(spans[:, 4].tolist(), own, *(part.tolist() for part in parts), strict=True)
            for text, row in zip(texts.tolist(), rows, strict=True):
                found[text].append(row)
        return found

    def _settled(
        self, text: Text, candidates: list[Any]
    ) -> tuple[Findings, dict[Path, list[_Span]], float]:
        """The single values, the spans of each list, and the greatest doubt about any."""
        findings: Findings = {}
        listed: dict[Path, list[_Span]] = {}
        taken, track, doubt = 0, 0, 0.0
        base = min((each[2] for each in candidates), default=0)
        for chance, column, first, end, start, stop in candidates:
            if column.track != track:
                taken, track = 0, column.track
            path, bits = column.path, (1 << end - first) - 1 << first - base
            earlier = findings.get(path)
            is_open = earlier is None or earlier.value is None
            is_likely = chance >= LIKELY_ENOUGH or (is_open and path in self._needed)
            read = column.read(text, start, stop) if is_likely and not taken & bits else None
            if read and is_open:
                taken, doubt, found = (
                    taken | bits,
                    max(doubt, 1 - chance),
                    Found(read[0], read[1], chance),
                )
                if column.list_path is None:
                    findings[path] = found
                else:
                    listed.setdefault(column.list_path, []).append(_Span(first, end, column, found))
            elif not (read and earlier and read[0] == earlier.value):
                doubt = max(doubt, chance)
                if is_open and column.list_path is None:
                    left = (earlier.confidence if earlier else 1.0) - chance
                    findings[path] = Found(None, None, max(0.0, left))
        return findings, listed, doubt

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
        bags.append(np.unique(words.features[own][around, :BAG_FEATURES]))
        if states is not None and first < end:
            pooled[index] = (
                states[own][first:end].mean(0),
                states[own][end - 1 : around.stop].mean(0),
            )
    starts, chains = np.cumsum([0, *map(len, bags)]), np.arange(len(sites) + 1)
    flat = None if states is None else pooled.reshape(len(sites), -1)
    return Sites(np.concatenate(bags), starts, chains, flat)
