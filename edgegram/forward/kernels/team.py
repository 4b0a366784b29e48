"""How threads share a pass: each claims the next item, and waits for the stages before it.

No thread is ever waited for unless it holds an item. So one that is slow, late or missing, as on a
hybrid CPU or a busy machine, only does less of the work.
"""

import sys

import numpy as np
from numba import types

from edgegram.forward.kernels.vectors import I32, I64, VOID, Value, builder, call, native, pointer
from edgegram.mask.jit import device

CLAIMED, DONE, COUNTERS = 0, 16, 32  # Each has cache lines of its own.
_SPINS_BEFORE_YIELDING = 200


@native(types.int64)
def count_up(counter: Value) -> Value:
    """Add one, and return what it was."""
    return Value(builder().atomic_rmw("add", pointer(I64, counter), I64(1), "acq_rel"))


@device
def wait_for(counters: np.ndarray, items: int, stop: np.ndarray) -> bool:
    """False if `stop` was set first."""
    spins = 0
    while not _read(stop):
        if _read(counters[DONE:]) >= items:
            return True
        spins += 1
        if spins > _SPINS_BEFORE_YIELDING:
            _yield_core()
        else:
            _pause()
    return False


@native(types.int64)
def _read(counter: Value) -> Value:
    return Value(builder().load_atomic(pointer(I64, counter), "acquire", 8))


@native()
def _pause() -> None:
    call("llvm.x86.sse2.pause", VOID)


@native()
def _yield_core() -> None:
    call("SwitchToThread" if sys.platform == "win32" else "sched_yield", I32)
