"""Which weight format a checkpoint gets on this machine. docs/benchmarks/speed.md has the cause."""

from typing import NamedTuple

from edgegram.models.catalog import Entry
from edgegram.system import hardware, llama

_EXACT, _SMALL = "Q8_0", "Q4_0"
_BITS = {_EXACT: 8.5, _SMALL: 4.5}
# A model leaves the rest of the memory to its KV cache, the process and other programs.
_SHARE_OF_MEMORY = 0.5


class Format(NamedTuple):
    name: str
    reason: str


def pick(entry: Entry) -> Format:
    if entry.base and (name := entry.base.stored_format):
        return Format(name, f"{entry.base.name} has it")
    memory = hardware.total_memory()
    if not (entry.is_bundled and entry.gguf_size and memory):
        return Format(entry.quantization, "its entry says so")
    if entry.gguf_size * _BITS[_EXACT] / _BITS[entry.quantization] > memory * _SHARE_OF_MEMORY:
        return Format(_SMALL, f"{_EXACT} would take over half of the memory")
    if "AVX2 = 1" in llama.system_info():
        return Format(_EXACT, "with AVX2 it is the fastest, and loses the least")
    if entry.quantization == _EXACT:
        return Format(_EXACT, "4 bits are a risk for a small model")
    return Format(entry.quantization, "this CPU runs it faster")
