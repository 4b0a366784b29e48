"""What happens to a group of tokens' floats between two matrices."""

from edgegram.forward.kernels.matrices import BLOCK, BLOCK_VECTORS, round_block
from edgegram.forward.kernels.vectors import (
    F32,
    FLOATS,
    LANES,
    VECTOR,
    Value,
    Variable,
    apply,
    constant,
    exp,
    larger,
    load,
    loop,
    native,
    smaller,
    store,
)


@native()
def clear(values: Value, count: Value) -> None:
    with loop(count) as index:
        store(values + index * VECTOR, constant(FLOATS, 0.0))


@native()
def normalise(state: Value, width: Value, gains: Value, epsilon: Value, target: Value) -> None:
    squares = Variable(constant(FLOATS, 0.0))
    with loop(width) as index:
        value = load(FLOATS, state + index * VECTOR)
        squares.value = apply("fma", value, value, squares.value)
    factor = constant(FLOATS, 1.0) / apply("sqrt", squares.value / width.to(F32) + epsilon)
    with loop(width) as index:
        value = load(FLOATS, state + index * VECTOR) * factor
        store(target + index * VECTOR, value * load(F32, gains + index * 4))


@native()
def rotate(head: Value, size: Value, turns: Value) -> None:
    """RoPE on neighbouring dimensions. `turns` has a cosine and a sine for each pair."""
    with loop(size // 2) as pair:
        places = [(pair * 2 + x) * VECTOR for x in range(2)]
        (x, y), (cos, sin) = ([load(FLOATS, of + at) for at in places] for of in (head, turns))
        store(head + places[0], x * cos - y * sin)
        store(head + places[1], x * sin + y * cos)


@native()
def gate(values: Value, count: Value) -> None:
    """SwiGLU, in place: `count` gates are followed by what they let through."""
    with loop(count) as index:
        place = values + index * VECTOR
        opening = load(FLOATS, place)
        closed = exp(smaller(larger(opening * -1.0, -40.0), 40.0))
        store(place, opening / (closed + 1.0) * load(FLOATS, place + count * VECTOR))


@native()
def round_blocks(values: Value, count: Value, blocks: Value) -> None:
    with loop(count // BLOCK) as block:
        first = values + block * (BLOCK * VECTOR)
        loaded = [load(FLOATS, first + index * VECTOR) for index in range(BLOCK)]
        round_block(loaded, blocks + block * (BLOCK_VECTORS * VECTOR))


@native()
def spread_out(values: Value, count: Value, rows: Value, apart: Value, tokens: Value) -> None:
    """Give each of the first `tokens` lanes a row of its own."""
    with loop(count // LANES) as square:
        first = values + square * (LANES * VECTOR)
        vectors = [load(FLOATS, first + index * VECTOR) for index in range(LANES)]
        for _ in range(LANES.bit_length() - 1):
            pairs = list(zip(vectors[::2], vectors[1::2], strict=True))
            vectors = [x.pick(range(odd, 2 * LANES, 2), y) for odd in range(2) for x, y in pairs]
        for index, vector in enumerate(vectors):
            store(first + index * VECTOR, vector)
        with loop(tokens) as token:
            store(rows + token * apart + square * VECTOR, load(FLOATS, first + token * VECTOR))
