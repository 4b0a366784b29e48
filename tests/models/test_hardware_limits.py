import os
import sys

import pytest

from edgegram.errors import UsageError
from edgegram.models import find
from edgegram.models.formats import pick
from edgegram.models.header import Header
from edgegram.runtime.diagnosis import describe_fit, describe_format
from edgegram.system import hardware

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc and /sys")
GB = 10**9


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Lay out /proc and /sys for 4 cores of 2 threads each, with further files as given."""

    def build(files, allowed=range(8)):
        topology = "sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
        files = {topology.format(cpu): f"{cpu % 4},{cpu % 4 + 4}" for cpu in range(8)} | files
        for name, text in ({"proc/meminfo": "MemAvailable:  8000000 kB"} | files).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        monkeypatch.setattr(hardware, "_ROOT", tmp_path)
        monkeypatch.setattr(os, "sched_getaffinity", lambda pid: set(allowed))
        monkeypatch.delenv("EDGEGRAM_THREADS", raising=False)

    return build


@pytest.mark.parametrize(("allowed", "threads"), [(range(8), 4), ([0, 4], 1), ([0, 1, 5], 2)])
def test_hyperthreads_count_once(allowed, threads, machine):
    machine({}, allowed)
    assert hardware.usable_threads() == threads


@pytest.mark.parametrize(("allowed", "threads"), [(range(8), 2), ([0, 2, 3], 1), ([2, 3], 2)])
def test_efficiency_cores_count_only_if_there_are_no_others(allowed, threads, machine):
    machine({"sys/devices/cpu_core/cpus": "0-1,4,5"}, allowed)
    assert hardware.usable_threads() == threads


@pytest.mark.parametrize(
    ("name", "features", "memory", "expected"),
    [
        ("smollm2-1.7b", "AVX2 = 1", 8 * GB, "Q8_0"),
        ("smollm2-1.7b", "AVX2 = 1", 2 * GB, "Q4_0"),
        ("smollm2-1.7b", "NEON = 1", 8 * GB, "Q4_0"),
        ("granite-4.0-350m", "NEON = 1", GB, "Q8_0"),
        ("granite-4.0-350m", "NEON = 1", GB // 2, "Q4_0"),
    ],
)
def test_the_format_suits_the_machine(name, features, memory, expected, home, machine, monkeypatch):
    machine({"proc/meminfo": f"MemTotal: {memory // 1024} kB"})
    monkeypatch.setattr("edgegram.system.llama.system_info", lambda: features)
    assert pick(find(name)).name == expected
    assert describe_format(find(name)).startswith(f"{expected}, as ")


@pytest.mark.parametrize(
    ("groups", "files", "threads"),
    [
        ("0::/", {"cpu.max": "max 100000"}, 4),
        ("0::/", {"cpu.max": "250000 100000"}, 2),
        ("0::/", {"cpu.max": "10000 100000"}, 1),
        ("0::/", {"cpu.max": "1600000 100000"}, 4),
        ("0::/a/b", {"a/cpu.max": "200000 100000", "a/b/cpu.max": "300000 100000"}, 2),
        ("3:cpu,cpuacct:/docker/x", {"cpu/cpu.cfs_quota_us": 300, "cpu/cpu.cfs_period_us": 100}, 3),
        ("3:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100}, 4),
    ],
)
def test_cgroup_quotas_limit_threads(groups, files, threads, machine):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    machine({"proc/self/cgroup": groups} | files)
    assert hardware.usable_threads() == threads


def test_the_variable_overrides_threads(monkeypatch):
    monkeypatch.setenv("EDGEGRAM_THREADS", "7")
    assert hardware.usable_threads() == 7
    monkeypatch.setenv("EDGEGRAM_THREADS", "0")
    with pytest.raises(UsageError, match="EDGEGRAM_THREADS"):
        hardware.usable_threads()


@pytest.mark.parametrize(
    ("groups", "files", "free"),
    [
        ("0::/", {"memory.max": "max", "memory.current": GB}, 8000000 * 1024),
        ("0::/a", {"a/memory.max": 3 * GB, "a/memory.current": 2 * GB}, GB),
        (
            "0::/",
            {
                "memory.max": GB,
                "memory.current": GB,
                "memory.stat": "active_file 1\ninactive_file 2",
            },
            3,
        ),
        (
            "5:memory:/",
            {"memory/memory.limit_in_bytes": 3 * GB, "memory/memory.usage_in_bytes": GB},
            2 * GB,
        ),
    ],
)
def test_cgroups_limit_free_memory(groups, files, free, machine):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    machine({"proc/self/cgroup": groups} | files)
    assert hardware.free_memory() == free


@pytest.mark.parametrize(
    ("free", "context", "layers"),
    [(0, 0, 0), (2 * GB, 0, 1), (4 * GB, 0, 3), (4 * GB, 500_000, 2), (80 * GB, 1000, 5)],
)
def test_gpu_layers_that_fit(free, context, layers):
    settings = {"block_count": 4, "embedding_length": 250, "attention.head_count": 1}
    header = Header(
        {"general.architecture": "x"} | {f"x.{key}": value for key, value in settings.items()},
        {"token_embd.weight": GB} | {f"blk.{layer}.ffn_up.weight": GB for layer in range(4)},
    )
    assert header.gpu_layers(free, context) == layers


def test_which_models_fit_a_small_machine(home, machine, monkeypatch):
    machine({"proc/meminfo": "MemAvailable:  1000000 kB"})
    monkeypatch.setattr("edgegram.system.llama.gpus", list)
    names = ["smollm2-360m", "smollm2-1.7b", "qwen3-0.6b"]
    assert [describe_fit(find(name))[1] for name in names] == ["yes", "no", "unknown until pulled"]


def test_doctor_reports_this_machine(home, run, monkeypatch):
    monkeypatch.setenv("EDGEGRAM_THREADS", "3")
    result = run("doctor")
    assert (result.returncode, result.stderr) == (0, "")
    facts = dict(line.split("  ", 1) for line in result.stdout.splitlines() if line)
    assert facts["threads"].split()[0] == "3"
    assert "CPU" in facts["back end"] and facts["memory"].endswith("B free")
    assert facts["features"].strip() and "smollm2-360m" in facts
