"""Sets of texts as minimal, trimmed DFAs over code points, and their algebra.

Results are cached on the identity of the arguments. Any operation may raise `GrammarError`
at the size limits of `table`.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache

from edgegram.grammar.ir import ANY_TEXT, MAX_CODE_POINT, REJECT, CharDfa, Chars, Graph
from edgegram.grammar.ranges import is_surrogate
from edgegram.grammar.table import NO_TEXT as NO_TEXT
from edgegram.grammar.table import Alphabet, Row, build_dfa, minimal_dfa

_DEAD = -1
_CACHED = 256


def is_empty(dfa: CharDfa) -> bool:
    return dfa.labels[0] == REJECT and not dfa.edges[0]


def label_of(dfa: CharDfa, text: str) -> int:
    state = 0
    for char in text:
        code = ord(char)
        edges = dfa.edges[state]
        index = bisect_right(edges, (code, MAX_CODE_POINT + 1)) - 1
        if index < 0 or edges[index][1] < code:
            return REJECT
        state = edges[index][2]
    return dfa.labels[state]


def accepts(dfa: CharDfa, text: str) -> bool:
    return label_of(dfa, text) != REJECT


def from_literals(texts: Iterable[str]) -> CharDfa:
    """Texts with a lone surrogate are left out: UTF-8 cannot spell them."""
    spelt = [text for text in texts if not any(map(is_surrogate, map(ord, text)))]
    classes = {char: ((ord(char), ord(char)),) for char in set().union(*spelt)}
    alphabet = Alphabet(classes.values())
    masks = {char: alphabet.mask(ranges) for char, ranges in classes.items()}
    children: dict[tuple[int, str], int] = {}
    rows: list[Row] = [{}]
    labels = [REJECT]
    for text in spelt:
        state = 0
        for char in text:
            child = children.setdefault((state, char), len(rows))
            if child == len(rows):
                rows[state][child] = masks[char]
                rows.append({})
                labels.append(REJECT)
            state = child
        labels[state] = 0
    return minimal_dfa(alphabet, rows, labels)


@lru_cache(_CACHED)
def intersect(first: CharDfa, second: CharDfa) -> CharDfa:
    if first is ANY_TEXT:
        first, second = second, first
    if (second is ANY_TEXT or second is first) and max(first.labels) <= 0:
        return first
    return _product(first, second, lambda a, b: REJECT if REJECT in (a, b) else 0)


@lru_cache(_CACHED)
def union(first: CharDfa, second: CharDfa) -> CharDfa:
    return _product(first, second, lambda a, b: REJECT if a == b == REJECT else 0)


@lru_cache(_CACHED)
def difference(first: CharDfa, second: CharDfa) -> CharDfa:
    return _product(first, second, lambda a, b: 0 if a != REJECT and b == REJECT else REJECT)


def complement(dfa: CharDfa) -> CharDfa:
    return difference(ANY_TEXT, dfa)


def classify(dfas: Iterable[CharDfa]) -> tuple[CharDfa, list[frozenset[int]]]:
    """A DFA that accepts every text, and for each of its labels the inputs that accept it too."""
    sorter, classes = _classify(tuple(dfas))
    return sorter, list(classes)


def relabel(dfa: CharDfa, new_labels: Sequence[int]) -> CharDfa:
    """`new_labels[label]` replaces each label, and may be `REJECT`."""
    labels = [REJECT if label == REJECT else new_labels[label] for label in dfa.labels]
    if tuple(labels) == dfa.labels:
        return dfa
    alphabet = Alphabet(dfa.edges)
    return minimal_dfa(alphabet, [alphabet.row(edges) for edges in dfa.edges], labels)


@lru_cache(_CACHED)
def restrict_length(dfa: CharDfa, least: int, most: int | None) -> CharDfa:
    """Keeps labels. It multiplies the states by the bound, which a `Text` avoids."""
    if least == 0 and most is None:
        return dfa
    alphabet = Alphabet(dfa.edges)
    rows = [alphabet.row(edges) for edges in dfa.edges]

    def moves(place: tuple[int, int]) -> Iterator[tuple[int, tuple[int, int]]]:
        state, length = place
        if length != most:
            length = min(length + 1, least) if most is None else length + 1
            for target, mask in rows[state].items():
                yield mask, (target, length)

    return build_dfa(
        alphabet, (0, 0), moves, lambda place: dfa.labels[place[0]] if place[1] >= least else REJECT
    )


def dfa_graph(dfa: CharDfa) -> Graph:
    edges = []
    for state, spans in enumerate(dfa.edges):
        classes: dict[int, list[tuple[int, int]]] = {}
        for first, last, target in spans:
            classes.setdefault(target, []).append((first, last))
        edges += [(state, Chars(tuple(ranges)), target) for target, ranges in classes.items()]
    accepting = frozenset(state for state, label in enumerate(dfa.labels) if label != REJECT)
    return Graph(tuple(edges), accepting)


@lru_cache(_CACHED)
def _classify(dfas: tuple[CharDfa, ...]) -> tuple[CharDfa, tuple[frozenset[int], ...]]:
    if not dfas:
        return ANY_TEXT, (frozenset(),)
    if len(dfas) == 1:
        left, left_classes = _classify(())
        right, right_classes, offset = dfas[0], (frozenset({0}),) * (max(dfas[0].labels) + 1), 0
    else:
        offset = len(dfas) // 2
        left, left_classes = _classify(dfas[:offset])
        right, right_classes = _classify(dfas[offset:])
    labels: dict[frozenset[int], int] = {}

    def combine(left_label: int, right_label: int) -> int:
        members = () if right_label == REJECT else right_classes[right_label]
        both = left_classes[left_label].union(offset + member for member in members)
        return labels.setdefault(both, len(labels))

    return _product(left, right, combine), tuple(labels)


def _product(first: CharDfa, second: CharDfa, combine: Callable[[int, int], int]) -> CharDfa:
    """Runs both at once. `combine` makes one label of the two that some text has."""
    alphabet = Alphabet({*first.edges, *second.edges})
    first_rows, second_rows = _total_rows(first, alphabet), _total_rows(second, alphabet)
    first_labels, second_labels = (*first.labels, REJECT), (*second.labels, REJECT)

    def moves(pair: tuple[int, int]) -> Iterator[tuple[int, tuple[int, int]]]:
        second_row = second_rows[pair[1]].items()
        for first_target, first_mask in first_rows[pair[0]].items():
            for second_target, second_mask in second_row:
                if shared := first_mask & second_mask:
                    yield shared, (first_target, second_target)

    return build_dfa(
        alphabet, (0, 0), moves, lambda pair: combine(first_labels[pair[0]], second_labels[pair[1]])
    )


def _total_rows(dfa: CharDfa, alphabet: Alphabet) -> list[Row]:
    """Rows with an edge for every character. The last is that of `_DEAD`."""
    rows = [alphabet.row(edges) for edges in (*dfa.edges, ())]
    for row in rows:
        if missing := alphabet.everything - sum(row.values()):
            row[_DEAD] = missing
    return rows
