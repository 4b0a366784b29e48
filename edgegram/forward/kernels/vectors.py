"""Vector code for Numba, which has no vector types of its own.

A `@native` function runs once, while a kernel compiles, and its operations on `Value`s write LLVM
code. So a Python `for` in it unrolls, and only `loop` repeats at run time. An array arrives as its
address, and addresses count bytes.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 16
VECTOR = 4 * LANES  # bytes
I8, I16, I32, I64 = (ir.IntType(bits) for bits in (8, 16, 32, 64))
F32, VOID = ir.FloatType(), ir.VoidType()
FLOATS, INTS = ir.VectorType(F32, LANES), ir.VectorType(I32, LANES)

_builders: list[Any] = []  # Numba compiles under one lock.


class Value:
    def __init__(self, code: Any) -> None:
        self.code, self.type = code, code.type
        self.lanes: int = getattr(code.type, "count", 0)
        self.is_float = getattr(code.type, "element", code.type) == F32

    def __add__(self, other: "Value | float") -> "Value":
        return self._with("fadd" if self.is_float else "add", other)

    def __sub__(self, other: "Value | float") -> "Value":
        return self._with("fsub" if self.is_float else "sub", other)

    def __mul__(self, other: "Value | float") -> "Value":
        return self._with("fmul" if self.is_float else "mul", other)

    def __truediv__(self, other: "Value | float") -> "Value":
        return self._with("fdiv", other)

    def __floordiv__(self, other: int) -> "Value":
        return self._with("udiv", other)

    def __and__(self, other: int) -> "Value":
        return self._with("and_", other)

    def __or__(self, other: "Value") -> "Value":
        return self._with("or_", other)

    def __xor__(self, other: int) -> "Value":
        return self._with("xor", other)

    def __lshift__(self, other: int) -> "Value":
        return self._with("shl", other)

    def __lt__(self, other: "Value | float") -> "Value":
        compare = builder().fcmp_ordered if self.is_float else builder().icmp_signed
        return Value(compare("<", self.code, self.like(other).code))

    def like(self, other: "Value | float") -> "Value":
        """A number or a scalar, in this value's type."""
        if not isinstance(other, Value):
            return constant(self.type, other)
        return other.spread(self.lanes) if self.lanes and not other.lanes else other

    def spread(self, lanes: int = LANES) -> "Value":
        return joined([self]).pick([0] * lanes)

    def pick(self, lanes: Sequence[int], other: "Value | None" = None) -> "Value":
        """These lanes. Those of `other` are numbered after its own."""
        order = ir.Constant(ir.VectorType(I32, len(lanes)), list(lanes))
        return Value(builder().shuffle_vector(self.code, (other or self).code, order))

    def lane(self, index: int) -> "Value":
        return Value(builder().extract_element(self.code, I32(index)))

    def to(self, element: Any) -> "Value":
        """Converted, lane by lane. Floats round to the nearest integer."""
        target = ir.VectorType(element, self.lanes) if self.lanes else element
        if self.is_float:
            return Value(builder().fptosi(apply("rint", self).code, target))
        if element == F32:
            return Value(builder().sitofp(self.code, target))
        is_wider = element.width > getattr(self.type, "element", self.type).width
        return Value((builder().sext if is_wider else builder().trunc)(self.code, target))

    def bits_as(self, kind: Any) -> "Value":
        return Value(builder().bitcast(self.code, kind))

    def _with(self, operation: str, other: "Value | float") -> "Value":
        return Value(getattr(builder(), operation)(self.code, self.like(other).code))


class Variable:
    """What a `loop` carries from one round to the next."""

    def __init__(self, first: Value) -> None:
        self._place = cgutils.alloca_once(builder(), first.type)
        self.value = first

    @property
    def value(self) -> Value:
        return Value(builder().load(self._place))

    @value.setter
    def value(self, new: Value) -> None:
        builder().store(new.code, self._place)


def native(returns: Any = types.void) -> Callable[[Callable[..., Any]], Any]:
    def decorate(function: Callable[..., Any]) -> Any:
        def write(context: Any, into: Any, signature: Any, packed: Any) -> Any:
            pairs = zip(signature.args[0], cgutils.unpack_tuple(into, packed[0]), strict=True)
            _builders.append(into)
            try:
                result = function(*(_argument(context, *pair) for pair in pairs))
            finally:
                _builders.pop()
            return context.get_dummy_value() if result is None else result.code

        def typed(_context: Any, *arguments: Any) -> Any:
            return returns(types.StarArgTuple(tuple(map(types.unliteral, arguments)))), write

        typed.__name__ = function.__name__
        return intrinsic(typed)

    return decorate


def _argument(context: Any, kind: Any, code: Any) -> Value:
    if isinstance(kind, types.Array):
        data = context.make_array(kind)(context, builder(), code).data
        return Value(builder().ptrtoint(data, I64))
    wanted = types.float32 if isinstance(kind, types.Float) else types.int64
    return Value(context.cast(builder(), code, kind, wanted))


def builder() -> Any:
    return _builders[-1]


@contextmanager
def loop(count: Value | int) -> Iterator[Value]:
    stop = count.code if isinstance(count, Value) else I64(count)
    with cgutils.for_range(builder(), stop) as repeated:
        yield Value(repeated.index)


def constant(kind: Any, number: float) -> Value:
    return Value(ir.Constant(kind, [number] * kind.count if hasattr(kind, "count") else number))


def joined(scalars: Sequence[Value]) -> Value:
    vector = ir.Constant(ir.VectorType(scalars[0].type, len(scalars)), None)
    for index, scalar in enumerate(scalars):
        vector = builder().insert_element(vector, scalar.code, I32(index))
    return Value(vector)


def pointer(kind: Any, address: Value) -> Any:
    return builder().inttoptr(address.code, kind.as_pointer())


def load(kind: Any, address: Value) -> Value:
    return Value(builder().load(pointer(kind, address), align=1))


def store(address: Value, value: Value) -> None:
    builder().store(value.code, pointer(value.type, address), align=1)


def call(name: str, result: Any, *arguments: Value) -> Value:
    kind = ir.FunctionType(result, [each.type for each in arguments])
    function = cgutils.get_or_insert_function(builder().module, kind, name)
    return Value(builder().call(function, [each.code for each in arguments]))


def apply(name: str, first: Value, *others: Value | float) -> Value:
    """One of LLVM's functions of floats, such as `fma` or `sqrt`."""
    suffix = f"v{first.lanes}f32" if first.lanes else "f32"
    return call(f"llvm.{name}.{suffix}", first.type, first, *map(first.like, others))


def where(condition: Value, chosen: Value, otherwise: Value | float) -> Value:
    return Value(builder().select(condition.code, chosen.code, chosen.like(otherwise).code))


def larger(left: Value, right: Value | float) -> Value:
    return where(left.like(right) < left, left, right)


def smaller(left: Value, right: Value | float) -> Value:
    return where(left < right, left, right)


def across(combine: Callable[[Value, Value], Value], vector: Value) -> Value:
    """All lanes combined into a scalar."""
    while (half := vector.lanes // 2) > 0:
        vector = combine(vector.pick(range(half)), vector.pick(range(half, 2 * half)))
    return vector.lane(0)


def exp(power: Value) -> Value:
    """To 4 parts in a million, for powers from -80 to 80."""
    twos = apply("rint", power * 1.442695041)
    rest = apply("fma", twos, -0.693147181, power)
    series = rest.like(1 / 120)
    for term in (1 / 24, 1 / 6, 1 / 2, 1.0, 1.0):
        series = apply("fma", series, rest, term)
    return (series.bits_as(INTS) + (twos.to(I32) << 23)).bits_as(FLOATS)
