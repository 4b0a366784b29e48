"""Q8_0 weights times inputs that are rounded as llama.cpp rounds them: to bytes, 32 at a time.

Inputs are [group of tokens, block, vector, lane]. A block's vectors are its words, its scale, and
the sum that a product starts from. Every sum of floats is taken in one order, so a token's result
does not depend on the others in its pass.
"""

from collections.abc import Iterator

import numpy as np
from llvmlite import ir

from edgegram.forward.kernels import products
from edgegram.forward.kernels.products import IS_WIDE, MULTIPLIES_BYTES, add_products, packed
from edgegram.forward.kernels.vectors import (
    F32,
    FLOATS,
    I8,
    I16,
    I32,
    INTS,
    LANES,
    VECTOR,
    VOID,
    Value,
    Variable,
    apply,
    builder,
    call,
    constant,
    joined,
    larger,
    load,
    loop,
    native,
    pointer,
    store,
)
from edgegram.mask.jit import device

BLOCK, BLOCK_BYTES = 32, 34  # In the file, a block is a 16-bit float and 32 bytes.
ROWS = 8
"""Rows of weights are staged this many at a time: their words, and then their scales."""
_WORDS = 8 if MULTIPLIES_BYTES else 16
_SCALE, _START = _WORDS * VECTOR, (_WORDS + 1) * VECTOR
BLOCK_VECTORS = _WORDS + 2
STAGED_WORDS = ROWS * (_WORDS + 1)
_STAGED_BYTES = 4 * STAGED_WORDS
_ROW_OF_WORDS = ir.VectorType(I32, _WORDS)
_DOT = products.dot_bytes if MULTIPLIES_BYTES else products.dot_shorts
# The instruction wants one side unsigned, so weights gain this, and the starting sum takes it off.
_OFFSET = 128 if MULTIPLIES_BYTES else 0
# A group with no more tokens than this is faster a token at a time.
FEW = 3 if IS_WIDE else 5
_ROWS_AT_ONCE = ROWS if IS_WIDE else ROWS // 2
_CACHE_LINE = 64


def round_block(values: list[Value], block: Value) -> None:
    top = values[0].like(1e-30)
    for value in values:
        top = larger(apply("fabs", value), top)
    factor = top.like(127.0) / top
    rounded = [(value * factor).to(I32) for value in values]
    each = BLOCK // _WORDS
    for word in range(_WORDS):
        store(block + word * VECTOR, packed(rounded[word * each : (word + 1) * each]))
    store(block + _SCALE, top * (1 / 127))
    store(block + _START, sum(rounded[1:], rounded[0]) * -_OFFSET)


@device
def multiply(
    weights: np.ndarray,
    scale: float,
    inputs: np.ndarray,
    tokens: int,
    sums: np.ndarray,
    first: int,
    rows: int,
    staged: np.ndarray,
) -> None:
    """Add to `rows` of `sums` from `first` on. `weights` starts at the first of those rows.

    `staged` has room for a tile of weights, and then for each of `FEW` tokens.
    """
    blocks, groups = inputs.shape[1], (tokens + LANES - 1 - FEW) // LANES
    left_over, row_bytes = tokens - groups * LANES, blocks * BLOCK_BYTES
    for lane in range(left_over):
        _single_out(inputs[groups], blocks, 4 * lane, staged[1 + lane])
    for row in range(0, rows, ROWS):
        source, group = weights[row * row_bytes :], 0
        ahead = source.ctypes.data + ROWS * row_bytes
        if groups:
            _stage(source, blocks, scale, staged)
        while IS_WIDE and group + 2 <= groups:
            target = sums[group, first + row]
            _two_groups(staged, inputs[group], blocks, target, sums.strides[0], ahead)
            group += 2
        while group < groups:
            _one_group(staged, inputs[group], blocks, sums[group, first + row], 0, ahead)
            group += 1
        for lane in range(left_over):
            target = sums[group, first + row, lane:]
            _one_token(source, scale, staged[1 + lane], blocks, target, ahead)


@native()
def copy_blocks(source: Value, blocks: Value, target: Value) -> None:
    with loop(blocks) as block:
        place = block * BLOCK_BYTES
        store(target + place, load(ir.VectorType(I8, BLOCK_BYTES), source + place))


def _read_block(weights: Value, blocks: Value, block: Value) -> tuple[Iterator[Value], Value]:
    """One block of each row: its words, and all their scales."""
    sources = [weights + (blocks * row + block) * BLOCK_BYTES for row in range(ROWS)]
    halves = joined([load(I16, source) for source in sources])
    halves = halves.bits_as(ir.VectorType(ir.HalfType(), ROWS))
    numbers = (load(ir.VectorType(I8, BLOCK), source + 2) for source in sources)
    words = ((x ^ -_OFFSET if _OFFSET else x.to(I16)).bits_as(_ROW_OF_WORDS) for x in numbers)
    return words, Value(builder().fpext(halves.code, ir.VectorType(F32, ROWS)))


@native()
def _stage(weights: Value, blocks: Value, scale: Value, staged: Value) -> None:
    with loop(blocks) as block:
        (rows, scales), target = _read_block(weights, blocks, block), staged + block * _STAGED_BYTES
        for row, words in enumerate(rows):
            store(target + row * 4 * _WORDS, words)
        store(target + ROWS * 4 * _WORDS, scales * scale)


def _prefetch(ahead: Value, block: Value) -> None:
    """The next rows come from memory while these are multiplied."""
    for offset in range(0, ROWS * BLOCK_BYTES, _CACHE_LINE):
        address = Value(pointer(I8, ahead + block * (ROWS * BLOCK_BYTES) + offset))
        call("llvm.prefetch.p0", VOID, address, *(constant(I32, x) for x in (0, 2, 1)))


def _groups(
    count: int, staged: Value, inputs: Value, blocks: Value, sums: Value, apart: Value, ahead: Value
) -> None:
    with loop(blocks) as block:
        _prefetch(ahead, block)
        weights = staged + block * _STAGED_BYTES
        groups = [inputs + (blocks * x + block) * (BLOCK_VECTORS * VECTOR) for x in range(count)]
        for top in range(0, ROWS, _ROWS_AT_ONCE):
            rows = range(top, top + _ROWS_AT_ONCE)
            totals = [Variable(load(INTS, group + _START)) for _ in rows for group in groups]
            with loop(_WORDS) as word:
                words = [weights + (word + row * _WORDS) * 4 for row in rows]
                add_products(_DOT, totals, words, [group + word * VECTOR for group in groups])
            scales, left = [load(FLOATS, group + _SCALE) for group in groups], iter(totals)
            for row in rows:
                of_row = load(F32, weights + (ROWS * _WORDS + row) * 4)
                for index, scale in enumerate(scales):
                    target = sums + apart * index + row * VECTOR
                    scaled = next(left).value.to(F32) * scale
                    store(target, apply("fma", scaled, of_row, load(FLOATS, target)))


@native()
def _one_group(*arguments: Value) -> None:
    _groups(1, *arguments)


@native()
def _two_groups(*arguments: Value) -> None:
    _groups(2, *arguments)


@native()
def _single_out(inputs: Value, blocks: Value, lane: Value, target: Value) -> None:
    with loop(blocks * BLOCK_VECTORS) as index:
        store(target + index * 4, load(I32, inputs + index * VECTOR + lane))


@native()
def _one_token(
    weights: Value, scale: Value, inputs: Value, blocks: Value, sums: Value, ahead: Value
) -> None:
    """Here a lane is a word, and then a row."""
    targets = [sums + row * VECTOR for row in range(ROWS)]
    total = Variable(joined([load(F32, target) for target in targets]))
    with loop(blocks) as block:
        _prefetch(ahead, block)
        source = inputs + block * (BLOCK_VECTORS * 4)
        words, (rows, scales) = load(_ROW_OF_WORDS, source), _read_block(weights, blocks, block)
        whole = _sum_of_each([_row_times(row, words) for row in rows])
        whole += load(I32, source + _START // LANES)
        scaled = whole.to(F32) * load(F32, source + _SCALE // LANES)
        total.value = apply("fma", scaled, scales * scale, total.value)
    for row, target in enumerate(targets):
        store(target, total.value.lane(row))


def _row_times(row: Value, words: Value) -> Value:
    total = constant(ir.VectorType(I32, 8), 0)
    for start in range(0, _WORDS, 8):
        total = _DOT(total, *(each.pick(range(start, start + 8)) for each in (row, words)))
    return total


def _sum_of_each(rows: list[Value]) -> Value:
    """Each shuffle is one cheap instruction. Sums of neighbours would become a slow one."""
    for left, right in (
        ([0, 8, 1, 9, 4, 12, 5, 13], [2, 10, 3, 11, 6, 14, 7, 15]),
        ([0, 1, 8, 9, 4, 5, 12, 13], [2, 3, 10, 11, 6, 7, 14, 15]),
        ([0, 1, 2, 3, 12, 13, 14, 15], [4, 5, 6, 7, 8, 9, 10, 11]),
    ):
        pairs = zip(rows[::2], rows[1::2], strict=True)
        rows = [one.pick(left, other) + one.pick(right, other) for one, other in pairs]
    return rows[0]
