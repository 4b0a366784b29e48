"""Attention in 16-bit integers, in which each token reads only its own sequence's cells.

The cache is made of pages of 16 cells. For each layer and head, a page has the keys as [pair of
dimensions, cell], the values as [pair of cells, dimension], and then each cell's two scales.
"""

import numpy as np
from llvmlite import ir
from numba import types

from edgegram.forward.kernels.products import IS_WIDE, add_products, dot_shorts, packed
from edgegram.forward.kernels.vectors import (
    F32,
    FLOATS,
    I16,
    I32,
    I64,
    INTS,
    LANES,
    VECTOR,
    Value,
    Variable,
    across,
    apply,
    constant,
    exp,
    larger,
    load,
    loop,
    native,
    smaller,
    store,
    where,
)
from edgegram.mask.jit import device

PAGE = LANES
QUERIES = 4
"""This many queries of one sequence read its cells together."""
LARGEST_HEAD = 128
# With these bounds no sum passes 31 bits, even if rounding doubles the weights' total.
KEY_RANGE, VALUE_RANGE, _WEIGHT_RANGE, _WEIGHT_TOTAL = 4095.0, 1023.0, 32767.0, 2.0**20
_VECTORS = 4 if IS_WIDE else 1
_NEGLIGIBLE = -30.0  # Any lower, and products would be denormal, which is slow.


def head_bytes(head_size: int) -> int:
    """What one head takes in a page."""
    return (head_size + 2) * VECTOR


@native()
def round_head(values: Value, size: Value, largest: Value, target: Value) -> None:
    """Write a group's floats as pairs of 16-bit integers, and after them the scale."""
    top = Variable(constant(FLOATS, 1e-30))
    with loop(size) as index:
        top.value = larger(apply("fabs", load(FLOATS, values + index * VECTOR)), top.value)
    factor = top.value.like(largest) / top.value
    with loop(size // 2) as pair:
        both = [load(FLOATS, values + (pair * 2 + x) * VECTOR) for x in range(2)]
        store(target + pair * VECTOR, packed([(each * factor).to(I32) for each in both]))
    store(target + (size // 2) * VECTOR, top.value / largest)


@native()
def keep_key(rounded: Value, size: Value, head: Value, cell: Value) -> None:
    """`rounded` is the token's lane of what `round_head` wrote, and `head` its place in a page."""
    with loop(size // 2) as pair:
        store(head + pair * VECTOR + cell * 4, load(I32, rounded + pair * VECTOR))
    store(head + size * VECTOR + cell * 4, load(F32, rounded + (size // 2) * VECTOR))


@native()
def keep_value(rounded: Value, size: Value, head: Value, cell: Value) -> None:
    first = head + (size // 2) * VECTOR + (cell // 2) * size * 4 + (cell & 1) * 2
    with loop(size // 2) as pair:
        for x in range(2):
            store(first + (pair * 2 + x) * 4, load(I16, rounded + pair * VECTOR + 2 * x))
    store(head + (size + 1) * VECTOR + cell * 4, load(F32, rounded + (size // 2) * VECTOR))


@device
def attend(
    asked: np.ndarray,
    count: int,
    pages: np.ndarray,
    head: int,
    size: int,
    scale: float,
    scores: np.ndarray,
    mixed: np.ndarray,
) -> None:
    """`asked` is the address, the number of cells and the result's address of `count` queries.

    `pages` are their sequence's addresses, and `head` is an offset into each.
    """
    used, apart = 0, scores.strides[0]
    for query in range(QUERIES):
        if query >= count:
            asked[query, 0] = asked[0, 0]
        else:
            used = max(used, (asked[query, 1] + PAGE - 1) // PAGE)
    page = 0
    while IS_WIDE and page + _VECTORS <= used:
        _score_pages(asked, pages[page:], head, size, scores[0, page], apart)
        page += _VECTORS
    while page < used:
        _score_page(asked, pages[page:], head, size, scores[0, page], apart)
        page += 1
    for query in range(count):
        scales = head + size * VECTOR
        factor = _weigh(asked[query], size, scale, pages, used, scales, scores[query])
        mixed[query, size] = factor
    _mix(scores, apart, pages, used, head, size, mixed, mixed.strides[0])
    for query in range(count):
        _hand_over(mixed[query], size, asked[query, 2])


def _score(
    count: int, asked: Value, pages: Value, head: Value, size: Value, scores: Value, apart: Value
) -> None:
    queries = [load(I64, asked + 24 * query) for query in range(QUERIES)]
    keys = [load(I64, pages + 8 * page) + head for page in range(count)]
    sums = [Variable(constant(INTS, 0)) for _ in range(QUERIES * count)]
    with loop(size // 2) as pair:
        offset = pair * VECTOR
        add_products(dot_shorts, sums, [x + offset for x in queries], [x + offset for x in keys])
    for index, total in enumerate(sums):
        store(scores + apart * (index // count) + index % count * VECTOR, total.value)


@native()
def _score_page(*arguments: Value) -> None:
    _score(1, *arguments)


@native()
def _score_pages(*arguments: Value) -> None:
    _score(_VECTORS, *arguments)


@native(types.float32)
def _weigh(
    asked: Value, size: Value, scale: Value, pages: Value, used: Value, scales: Value, scores: Value
) -> Value:
    """Turn scores into 16-bit weights, times each value's scale. Returns the weights' own scale."""
    scale *= load(F32, load(I64, asked) + (size // 2) * VECTOR)
    cells, lanes = load(I64, asked + 8), Value(ir.Constant(INTS, list(range(LANES))))
    top = Variable(constant(FLOATS, -np.inf))
    with loop(used) as page:
        place, is_seen = scores + page * VECTOR, lanes < (cells - page * PAGE).to(I32)
        of_keys = load(FLOATS, load(I64, pages + page * 8) + scales)
        score = where(is_seen, load(INTS, place).to(F32) * of_keys * scale, -np.inf)
        store(place, score)
        top.value = larger(score, top.value)
    best = across(larger, top.value)
    mass, total, most = (Variable(constant(FLOATS, x)) for x in (0.0, 0.0, 1e-30))
    with loop(used) as page:
        place, is_seen = scores + page * VECTOR, lanes < (cells - page * PAGE).to(I32)
        share = exp(larger(load(FLOATS, place) - best, _NEGLIGIBLE))
        of_values = load(FLOATS, load(I64, pages + page * 8) + scales + VECTOR)
        store(place, weight := where(is_seen, share * of_values, 0.0))
        mass.value += where(is_seen, share, 0.0)
        total.value += weight
        most.value = larger(weight, most.value)
    unit = across(larger, most.value) / _WEIGHT_RANGE
    unit = larger(across(Value.__add__, total.value) / _WEIGHT_TOTAL, unit)
    factor = unit.like(1.0) / unit
    with loop(used) as page:
        weight = smaller(load(FLOATS, scores + page * VECTOR) * factor, _WEIGHT_RANGE)
        store(scores + page * (2 * PAGE), weight.to(I32).to(I16))
    return unit / across(Value.__add__, mass.value)


@native()
def _mix(
    weights: Value,
    apart: Value,
    pages: Value,
    used: Value,
    head: Value,
    size: Value,
    mixed: Value,
    mixed_apart: Value,
) -> None:
    with loop(size // (_VECTORS * LANES)) as part:
        offset = part * (_VECTORS * VECTOR)
        sums = [Variable(constant(INTS, 0)) for _ in range(QUERIES * _VECTORS)]
        with loop(used) as page:
            values = load(I64, pages + page * 8) + head + (size // 2) * VECTOR + offset
            with loop(PAGE // 2) as pair:
                words = [weights + apart * x + page * (2 * PAGE) + pair * 4 for x in range(QUERIES)]
                vectors = [values + pair * size * 4 + x * VECTOR for x in range(_VECTORS)]
                add_products(dot_shorts, sums, words, vectors)
        for index, total in enumerate(sums):
            target = mixed + mixed_apart * (index // _VECTORS) + index % _VECTORS * VECTOR
            store(target + offset, total.value.to(F32))


@native()
def _hand_over(mixed: Value, size: Value, lane: Value) -> None:
    factor = load(F32, mixed + size * 4)
    with loop(size) as index:
        store(lane + index * VECTOR, load(F32, mixed + index * 4) * factor)
