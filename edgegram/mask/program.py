"""The flat form of a grammar that the kernels read, while it is being written."""

from array import array
from collections.abc import Iterable

import numpy as np

from edgegram.errors import GrammarError
from edgegram.mask import layout as at
from edgegram.mask.token_table import Table

_MOST_WORDS = 1 << 24


class ProgramWriter:
    def __init__(self) -> None:
        self.words = array("i", bytes(4 * (at.END_NODE + at.NODE_SIZE)))
        self.nodes = [at.END_NODE]
        self.loop = 0  # The counted loop that new nodes belong to.

    def add(self, values: Iterable[int]) -> int:
        """Append `values`, and return where they start."""
        start = len(self.words)
        if start > _MOST_WORDS:
            raise GrammarError(
                f"the grammar is too large: its tables pass {4 * _MOST_WORDS >> 20} MB",
                "split it up, or use fewer large classes, patterns and enums",
            )
        self.words.extend(values)
        return start

    def node(self) -> int:
        node = self.add((0, 0, self.loop))
        self.nodes.append(node)
        return node

    def edge(self, source: int, kind: int, target: int, argument: int = 0, extra: int = 0) -> None:
        words = self.words
        edge = len(words)
        words.extend((kind, argument, extra, target, words[source]))
        words[source] = edge

    def finish(self, root: int) -> Table:
        self.words[at.ROOT_NODE] = root
        self.words[at.NODE_LIST] = self.add(self.nodes)
        self.words[at.PROGRAM_END] = len(self.words)
        return np.frombuffer(self.words, np.int32)


def upper_bound(bound: int | None) -> int:
    """No text is long enough to pass `UNBOUNDED`, so a larger bound is none."""
    return at.UNBOUNDED if bound is None else min(bound, at.UNBOUNDED)


def lower_bound(bound: int) -> int:
    if bound >= at.UNBOUNDED:
        raise GrammarError(f"a minimum of {bound:,} is too large: texts are limited to 1 GiB")
    return bound
