"""Running under `ulimit` or a cgroup. Native code aborts when it cannot allocate."""

import ctypes
import os

from edgegram.errors import ModelError
from edgegram.system import hardware
from edgegram.system.sizes import format_size

# What the command takes before it has a model: resident, and more addresses than its libraries.
_LEAST_RESIDENT, _LEAST_ROOM = 150 * 10**6, 70 * 10**6
_M_ARENA_MAX = -8
_HINT = "raise the limit on memory, or close other programs"


def prepare_process() -> None:
    """For the command, before NumPy and Numba are imported. A library leaves its host as it is."""
    for cap, taken in hardware.address_caps():
        if cap < taken + _LEAST_ROOM:
            raise _too_little("edgegram", taken + _LEAST_ROOM, f"ulimit allows {format_size(cap)}")
        # For each thread, OpenBLAS reserves 40 MB and glibc 64 MB, which they hardly touch.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
            mallopt(_M_ARENA_MAX, 1)
    if (total := hardware.total_memory()) and total < _LEAST_RESIDENT:
        raise _too_little("edgegram", _LEAST_RESIDENT, f"it may have {format_size(total)}")


def require(needed: int, work: str) -> None:
    if (free := hardware.free_memory()) is not None and free < needed:
        raise _too_little(work, needed, f"{format_size(free)} is free")


def _too_little(work: str, needed: int, there_is: str) -> ModelError:
    return ModelError(f"{work} needs {format_size(needed)} of memory, and {there_is}", _HINT)
