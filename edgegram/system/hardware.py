"""What this process may really use: cores and memory."""

import math
import os
import platform
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from edgegram.errors import UsageError

_ROOT = Path("/")
# The last figure is what NumPy, LLVM and llama.cpp take. It counts even before they are imported.
_ADDRESS_LIMITS = (
    ("Max address space", "VmSize:", 330 * 10**6),
    ("Max data size", "VmData:", 100 * 10**6),
)


def usable_threads() -> int:
    """The threads to run the model on: EDGEGRAM_THREADS, else `usable_cores`."""
    setting = os.environ.get("EDGEGRAM_THREADS", "").strip()
    if not setting:
        return usable_cores()
    if not re.fullmatch(r"0*[1-9][0-9]{0,3}", setting):
        raise UsageError(f"EDGEGRAM_THREADS is {setting!r}, which is not a number of threads")
    return int(setting)


def usable_cores() -> int:
    """Physical cores within the affinity mask and the cgroup's quota.

    llama.cpp's threads spin at barriers, so one thread too many costs more than one too few.
    """
    cores = physical_cores()
    quota = cpu_quota()
    return cores if quota is None else max(1, min(cores, math.floor(quota)))


def physical_cores() -> int:
    """Without efficiency cores, which would hold the others back."""
    if sys.platform == "darwin":
        return _sysctl("hw.perflevel0.physicalcpu") or _sysctl("hw.physicalcpu") or 1
    if not hasattr(os, "sched_getaffinity"):
        return max(1, (os.cpu_count() or 1) // 2)
    allowed = os.sched_getaffinity(0)
    # Linux lists the performance cores here on Intel's hybrid CPUs, and on no others.
    fast = allowed & _cpu_list(_read("sys/devices/cpu_core/cpus"))
    siblings = {
        _read(f"sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list") or str(cpu)
        for cpu in fast or allowed
    }
    return len(siblings)


def _cpu_list(text: str) -> set[int]:
    """The CPUs of a list such as `0-7,16`."""
    ranges = re.findall(r"(\d+)(?:-(\d+))?", text)
    return {cpu for first, last in ranges for cpu in range(int(first), int(last or first) + 1)}


def cpu_quota() -> float | None:
    """How many CPUs' worth of time the cgroups allow, if they set a limit."""
    quotas = []
    for group in _cgroups("cpu"):
        quota, _, period = _read(group / "cpu.max").partition(" ")
        quota = quota or _read(group / "cpu.cfs_quota_us")
        period = period or _read(group / "cpu.cfs_period_us")
        if quota.isdigit() and period.isdigit():
            quotas.append(int(quota) / int(period))
    return min(quotas, default=None)


def free_memory() -> int | None:
    """Bytes that could be taken without swapping, page cache included. None where unknown."""
    if sys.platform == "darwin":
        return _darwin_free_memory()
    available = _field(_read("proc/meminfo"), "MemAvailable:")
    rooms = [] if available is None else [available * 1024]
    for limit, group in _memory_limits():
        used = _read(group / "memory.current") or _read(group / "memory.usage_in_bytes")
        if used.isdigit():
            stat = _read(group / "memory.stat")
            reclaimable = sum(
                _field(stat, f"total_{pages}") or _field(stat, pages) or 0
                for pages in ("active_file", "inactive_file")
            )
            rooms.append(max(0, limit - max(0, int(used) - reclaimable)))
    rooms += [max(0, cap - taken) for cap, taken in address_caps()]
    return min(rooms, default=None)


def address_caps() -> Iterator[tuple[int, int]]:
    """Each limit that `ulimit` sets on memory, with what this process takes of it."""
    limits, status = _read("proc/self/limits"), _read("proc/self/status")
    for limit, used, libraries in _ADDRESS_LIMITS:
        if cap := _field(limits, limit):
            yield cap, max(libraries, 1024 * (_field(status, used) or 0))


def total_memory() -> int | None:
    """What the machine has, or the cgroups allow. None where unknown."""
    limits = [limit for limit, _ in _memory_limits()]
    if hasattr(os, "sysconf"):
        total = _field(_read("proc/meminfo"), "MemTotal:")
        pages = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        limits.append(total * 1024 if total else pages)
    return min(limits, default=None)


def _memory_limits() -> Iterator[tuple[int, Path]]:
    for group in _cgroups("memory"):
        limit = _read(group / "memory.max") or _read(group / "memory.limit_in_bytes")
        if limit.isdigit():
            yield int(limit), group


def is_x86() -> bool:
    return platform.machine().lower() in ("x86_64", "amd64")


def cpu_name() -> str:
    if sys.platform == "darwin":
        return _run("sysctl", "-n", "machdep.cpu.brand_string")
    match = re.search(r"^(?:model name|Model)\s*:\s*(.+)", _read("proc/cpuinfo"), re.MULTILINE)
    return match[1] if match else ""


def _cgroups(controller: str) -> Iterator[Path]:
    """This process's cgroup and those above it, in version 1 or 2: any of them may set a limit."""
    for line in _read("proc/self/cgroup").splitlines():
        _, controllers, name = line.split(":", 2)
        if controllers and controller not in controllers.split(","):
            continue
        mount = Path("sys/fs/cgroup", controller if controllers else "")
        group = Path(name.lstrip("/"))
        yield from (mount / level for level in (group, *group.parents))


def _read(path: str | Path) -> str:
    try:
        return (_ROOT / path).read_text(errors="replace").strip()
    except OSError:
        return ""


def _field(table: str, name: str) -> int | None:
    match = re.search(rf"^{re.escape(name)}\s+(\d+)", table, re.MULTILINE)
    return int(match[1]) if match else None


def _run(*command: str) -> str:
    try:
        return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()
    except OSError:
        return ""


def _sysctl(name: str) -> int | None:
    value = _run("sysctl", "-n", name)
    return int(value) if value.isdigit() else None


def _darwin_free_memory() -> int | None:
    table = _run("vm_stat")
    pages = sum(
        _field(table, f"Pages {kind}:") or 0 for kind in ("free", "inactive", "speculative")
    )
    return pages * os.sysconf("SC_PAGE_SIZE") or None
