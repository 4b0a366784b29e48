"""The facts behind `edgegram doctor`."""

import platform
import re

from edgegram.errors import ModelError
from edgegram.forward.kernels.products import INSTRUCTIONS
from edgegram.forward.network import obstacle
from edgegram.models.catalog import Entry
from edgegram.models.formats import pick
from edgegram.models.header import read_header
from edgegram.runtime.model import PROCESS_MEMORY
from edgegram.system import hardware, llama, paths
from edgegram.system.sizes import format_size

CONTEXT_TOKENS = 2048
# Of a model that is not here, only the size is known. SmolLM2 1.7B, with no grouped attention,
# has the largest KV cache for its size among the named models: 0.4 of its weights.
_KV_SHARE_OF_WEIGHTS = 0.4


def describe_machine() -> list[tuple[str, str]]:
    quota, memory = hardware.cpu_quota(), hardware.free_memory()
    cores = f"physical cores allowed: {hardware.physical_cores()}"
    cores += "" if quota is None else f", cgroup quota: {quota:g}"
    gpus = [
        ("GPU", f"{gpu.name}, {format_size(gpu.free_bytes)} of {format_size(gpu.total_bytes)} free")
        for gpu in llama.gpus()
    ]
    build = llama.system_info()
    back_ends = re.findall(r"(\w+) : ", build)
    return [
        ("system", f"{platform.system()} {platform.machine()}, Python {platform.python_version()}"),
        ("CPU", hardware.cpu_name() or "unknown"),
        ("features", " ".join(re.findall(r"(\w+) = 1\b", build)) or "none"),
        ("back end", f"{', '.join(back_ends) or 'CPU'} (llama-cpp-python {llama.VERSION})"),
        *(gpus or [("GPU", "none that this build can use")]),
        ("threads", f"{hardware.usable_threads()} ({cores})"),
        ("memory", "unknown" if memory is None else f"{format_size(memory)} free"),
        ("models", str(paths.models_folder())),
        ("cache", str(paths.cache_folder())),
    ]


def describe_fit(entry: Entry) -> tuple[str, str]:
    """The memory that a model needs with `CONTEXT_TOKENS` of context, and whether it is free."""
    if entry.is_pulled:
        try:
            header = read_header(entry.path)
        except ModelError:
            return "-", f"damaged: run `edgegram models pull {entry.name}`"
        needed = header.weight_bytes + header.kv_bytes_per_token * CONTEXT_TOKENS
    elif entry.stored_size:
        needed = int(entry.stored_size * (1 + _KV_SHARE_OF_WEIGHTS))
    else:
        return "-", "unknown until pulled"
    needed += PROCESS_MEMORY
    free = hardware.free_memory()
    if free is None:
        return format_size(needed), "unknown"
    free += sum(gpu.free_bytes for gpu in llama.gpus() if not gpu.shares_memory)
    return format_size(needed), "yes" if needed <= free else "no"


def describe_format(entry: Entry) -> str:
    """The weights that a model has or would get, and what runs them."""
    if not entry.is_pulled:
        return "{}, as {}".format(*pick(entry)) if entry.needs_conversion else entry.quantization
    try:
        header = read_header(entry.path)
    except ModelError:
        return ""
    name = entry.stored_format or "unknown"
    if cause := obstacle(header):
        runner = f"run by llama.cpp, because {cause}"
    else:
        runner = f"run by edgegram's {INSTRUCTIONS} kernels"
    if not entry.needs_conversion:
        return f"{name}, {runner}"
    best = pick(entry)
    if best.name.upper() == name:
        return f"{name}, as {best.reason}; {runner}"
    return f"{name}, {runner}; a new pull would pick {best.name}, as {best.reason}"
