"""Which words a tagger gives to which column. It reads no value."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from edgegram.grounding.settling import LIKELY_ENOUGH
from edgegram.grounding.values import Path
from edgegram.learning.columns import Column
from edgegram.learning.form import Found
from edgegram.learning.kernels.chains import list_spans
from edgegram.learning.linear import Paths
from edgegram.learning.words import Words

_LEAST_CHANCE = 0.02


class Tag(NamedTuple):
    column: Column
    first: int
    last: int
    """Words are counted from their text's start."""
    chance: float


class Tagging(NamedTuple):
    tags: list[Tag]
    """The likeliest first. A column of one value has further tags if that may be repeated."""
    nulls: dict[Path, Found]
    doubt: float
    """The greatest chance that one of its choices is wrong."""


def candidates(words: Words, tracks: list[tuple[Paths, list[Column]]]) -> list[list[Tag]]:
    """For each text, by track and then the likeliest first."""
    found: list[list[Tag]] = [[] for _ in words.texts]
    for paths, columns in tracks:
        spans = np.empty((int(len(words.facts) / _LEAST_CHANCE), 5))
        arrays = paths.odds, paths.moves, words.firsts, paths.before, paths.after
        spans = spans[: list_spans(*arrays, _LEAST_CHANCE, spans)]
        spans = spans[np.argsort(-spans[:, 4], kind="stable")]
        places = spans[:, :4].astype(np.intp)
        places[:, 2:] -= words.firsts[places[:, :1]]
        for (text, field, first, last), chance in zip(
            places.tolist(), spans[:, 4].tolist(), strict=True
        ):
            found[text].append(Tag(columns[field], first, last, chance))
    return found


def settled(found: list[Tag], needed: Collection[Path]) -> Tagging:
    """No two tags of a track overlap. A column that is `needed` takes its best at any odds."""
    tags, nulls, filled = [], dict[Path, Found](), set()
    taken, track, doubt = 0, 0, 0.0
    for tag in found:
        column, first, last, chance = tag
        if column.track != track:
            taken, track = 0, column.track
        path, bits = column.path, (2 << last) - (1 << first)
        is_open = column.list_path is not None or path not in filled
        if not taken & bits and (chance >= LIKELY_ENOUGH or (is_open and path in needed)):
            taken, doubt = taken | bits, max(doubt, (1 - chance) * is_open)
            tags.append(tag)
            filled.add(path)
            continue
        doubt = max(doubt, chance)
        if column.list_path is None:
            left = (nulls[path].confidence if path in nulls else 1.0) - chance
            nulls[path] = Found(None, None, max(0.0, left))
    return Tagging(tags, {path: x for path, x in nulls.items() if path not in filled}, doubt)
