"""Integer dot products, in the widest instructions that this CPU has."""

from collections.abc import Callable, Sequence

from llvmlite import ir
from numba import config
from numba.core.codegen import get_host_cpu_features

from edgegram.forward.kernels.vectors import I16, I32, INTS, Value, Variable, call, load

_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
_HAS = {name[1:] for name in _FEATURES.split(",") if name.startswith("+")}
CAN_RUN = {"avx2", "fma", "f16c"} <= _HAS and not config.DISABLE_JIT
IS_WIDE = {"avx512vnni", "avx512vl", "avx512bw"} <= _HAS
"""Whether there are 32 registers of 16 lanes, and not 16 of 8."""
MULTIPLIES_BYTES = IS_WIDE or "avxvnni" in _HAS
INSTRUCTIONS = "AVX-512 VNNI" if IS_WIDE else "AVX-VNNI" if MULTIPLIES_BYTES else "AVX2"

Dot = Callable[[Value, Value, Value], Value]


def dot_bytes(sums: Value, unsigned: Value, signed: Value) -> Value:
    """Each lane gains the products of its four bytes."""
    if sums.lanes > 8 and not IS_WIDE:
        return _in_halves(dot_bytes, sums, unsigned, signed)
    return call(f"llvm.x86.avx512.vpdpbusd.{32 * sums.lanes}", sums.type, sums, unsigned, signed)


def dot_shorts(sums: Value, left: Value, right: Value) -> Value:
    """Each lane gains the products of its two 16-bit halves."""
    if sums.lanes > 8 and not IS_WIDE:
        return _in_halves(dot_shorts, sums, left, right)
    if MULTIPLIES_BYTES:
        return call(f"llvm.x86.avx512.vpdpwssd.{32 * sums.lanes}", sums.type, sums, left, right)
    shorts = ir.VectorType(I16, 16)
    return sums + call(
        "llvm.x86.avx2.pmadd.wd", sums.type, *(x.bits_as(shorts) for x in (left, right))
    )


def _in_halves(dot: Dot, *vectors: Value) -> Value:
    low, high = (dot(*(x.pick(range(start, start + 8)) for x in vectors)) for start in (0, 8))
    return low.pick(range(16), high)


def add_products(
    dot: Dot, sums: Sequence[Variable], words: Sequence[Value], vectors: Sequence[Value]
) -> None:
    """Multiply the word at each address by the vector at each. `sums` go word by word."""
    loaded, left = [load(INTS, address) for address in vectors], iter(sums)
    for address in words:
        word = load(I32, address).spread()
        for vector, total in zip(loaded, left, strict=False):
            total.value = dot(total.value, word, vector)


def packed(numbers: Sequence[Value]) -> Value:
    """Two or four vectors of small integers, side by side in each lane."""
    bits = 32 // len(numbers)
    word = numbers[-1] << (32 - bits)
    for index, number in enumerate(numbers[:-1]):
        word |= (number & (2**bits - 1)) << (bits * index)
    return word
