"""The keys of an object, or the items of an array of unique strings, as a graph.

GBNF remembers nothing, so a node stands for all that matters of what came before.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from edgegram.errors import GrammarError
from edgegram.grammar.export.rulebook import repeat, sequence
from edgegram.grammar.ir import EMPTY, NOTHING, Expr, Graph, Literal, Members, Sequence

_MAX_EDGES = 50_000
_SKIP_STRIDE = 16
"""Optional keys are skipped this many at a time: llama.cpp limits chains of rules."""

_END = 1


class _Place(NamedTuple):
    progress: int
    """In order, the index of the next declared key. Otherwise a bit for each key written."""
    written: int
    """How many keys, up to the last count that matters."""


_Step = tuple[int | None, int]
"""The declared key to write, if any, and the progress after it."""


def members_graph(
    members: Members, declared: list[Expr], other: Expr, separator: Expr, pointer: str
) -> Graph:
    """`declared` and `other` spell a key with its value. `other` is `NOTHING` if none may come."""
    _refuse_the_inexpressible(members, other, pointer)
    least, most = members.min_count, members.max_count
    required = [index for index, member in enumerate(members.declared) if member.required]
    if least <= len(required):
        least = 0
    if other is NOTHING and most is not None and most >= len(declared):
        most = None
    steps, is_done = (_in_order if members.ordered else _in_any_order)(len(declared), required)

    places = [_Place(0, 0)]
    nodes = {places[0]: 0}
    edges: list[tuple[int, Expr, int]] = []
    for place in places:
        comma = separator if place.written else EMPTY
        for index, progress in steps(place.progress):
            label: Expr = EMPTY
            written = place.written
            if index is not None:
                label = sequence(comma, declared[index]) if written != most else NOTHING
                written = min(written + 1, max(least, 1) if most is None else most)
            if label is not NOTHING:
                following = _Place(progress, written)
                if following not in nodes:
                    nodes[following] = len(places) + 1
                    places.append(following)
                edges.append((nodes[place], label, nodes[following]))
        if is_done(place.progress):
            needed, room = max(least - place.written, 0), most and most - place.written
            edges.append((nodes[place], _others(other, comma, separator, needed, room), _END))
        if len(edges) > _MAX_EDGES:
            raise _too_many(members, pointer)
    return Graph(tuple(edge for edge in edges if edge[1] is not NOTHING), frozenset({_END}))


_Order = tuple[Callable[[int], Iterator[_Step]], Callable[[int], bool]]


def _in_order(count: int, required: list[int]) -> _Order:
    must_write = set(required)

    def steps(start: int) -> Iterator[_Step]:
        stop = min(start + _SKIP_STRIDE, count)
        for index in range(start, stop):
            yield index, index + 1
            if index in must_write:
                return
        if stop < count:
            yield None, stop

    return steps, lambda start: start >= count - _SKIP_STRIDE and start > max(required, default=-1)


def _in_any_order(count: int, required: list[int]) -> _Order:
    wanted = sum(1 << index for index in required)

    def steps(seen: int) -> Iterator[_Step]:
        return ((index, seen | 1 << index) for index in range(count) if not seen >> index & 1)

    return steps, lambda seen: seen & wanted == wanted


def _others(other: Expr, comma: Expr, separator: Expr, least: int, most: int | None) -> Expr:
    if most == 0:
        return NOTHING if least else EMPTY
    if comma is not EMPTY:
        return repeat(sequence(separator, other), least, most)
    rest = repeat(sequence(separator, other), max(least - 1, 0), most and most - 1)
    return repeat(sequence(other, rest), min(least, 1), 1)


def _is_array(members: Members) -> bool:
    opening = members.opening
    return (opening.parts[0] if isinstance(opening, Sequence) else opening) == Literal("[")


def _refuse_the_inexpressible(members: Members, other: Expr, pointer: str) -> None:
    if other is NOTHING:
        return
    if not members.ordered:
        raise _too_many(members, pointer)
    if members.needs:
        raise GrammarError(
            f"{pointer}: GBNF cannot express a not, oneOf or if that calls for an undeclared key",
            "declare the key under properties",
        )
    if members.min_count > 1 + sum(member.required for member in members.declared):
        raise GrammarError(
            f"{pointer}: GBNF cannot express minProperties over undeclared keys, which may repeat",
            "declare the keys and set additionalProperties to false, or drop minProperties",
        )


def _too_many(members: Members, pointer: str) -> GrammarError:
    if _is_array(members):
        keyword, hint = "uniqueItems", "give the items an enum of up to 12 strings, or drop it"
    elif members.ordered:
        keyword, hint = "minProperties or maxProperties", "drop the count"
    else:
        keyword, hint = "properties in any order", "export the narrow form, which fixes the order"
    return GrammarError(f"{pointer}: GBNF cannot express {keyword} over so many choices", hint)
