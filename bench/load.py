"""Load `edgegram serve` and llama-server with the same requests from 32 clients.

python -m bench.load [--only speed|memory] [--write]
"""

import argparse
import http.client
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from bench.common import REPORTS, machine, notice, table, write_section
from bench.load_traffic import Request, Traffic, Verdict, send
from edgegram import models
from edgegram.system import hardware

CLIENTS = 32
PAGE = REPORTS / "server.md"
_PEER_TOKENS_PER_SLOT = 1024
_MEMORY_SAMPLES = 6


@dataclass(frozen=True)
class Server:
    pid: int
    port: int


@dataclass(frozen=True)
class Run:
    seconds: float
    verdicts: Counter[Verdict]

    @property
    def rate(self) -> float:
        """Only replies that a client waited for, and that match its schema, count."""
        return (self.verdicts["good"] + self.verdicts["miscopied"]) / self.seconds

    @property
    def faults(self) -> int:
        return sum(self.verdicts[name] for name in ("invalid", "crossed", "not refused"))


@contextmanager
def running(*command: object) -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    arguments = [*map(str, command), "--host", "127.0.0.1", "--port", str(port)]
    process = subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        while not is_ready(port):
            if process.poll() is not None:
                sys.exit(f"error: this did not start: {' '.join(arguments)}")
            time.sleep(0.2)
        yield Server(process.pid, port)
    finally:
        process.kill()
        process.wait()


def is_ready(port: int) -> bool:
    with suppress(OSError), closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    return False


def play(server: Server, requests: list[Request], tickets: set[int]) -> Run:
    started = time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as pool:
        verdicts = Counter(pool.map(lambda request: send(server.port, request, tickets), requests))
    return Run(time.perf_counter() - started, verdicts)


def megabytes(pid: int) -> float:
    """The resident memory of a process and its descendants."""
    folder = Path("/proc", str(pid))
    resident = re.findall(r"VmRSS:\s+(\d+)", (folder / "status").read_text())
    children = [
        child for file in folder.glob("task/*/children") for child in file.read_text().split()
    ]
    return sum(map(int, resident)) * 1024 / 1e6 + sum(megabytes(int(child)) for child in children)


def ours(model: Path) -> tuple[object, ...]:
    return sys.executable, "-m", "edgegram", "serve", "-m", model


def measure_speed(options: argparse.Namespace) -> tuple[str, int]:
    races = [race(name, options) for name in options.model]
    header = ["model", "server", "replies a second", "edgegram's lead", "invalid", "crossed"]
    header += ["miscopied", "bad schemas accepted", "memory, MB"]
    about = f"{options.requests} requests after {options.warm_up} to warm up, on {machine()}."
    rows = [row for each, _ in races for row in each]
    return f"{about}\n\n{table(header, rows)}", sum(faults for _, faults in races)


def race(label: str, options: argparse.Namespace) -> tuple[list[list[object]], int]:
    model = models.resolve(label)
    commands = {"edgegram": ours(model)}
    if peer := os.environ.get("LLAMA_SERVER") or shutil.which("llama-server"):
        for slots in options.slots:
            commands[f"llama-server, {slots} slots"] = (
                *(peer, "-m", model, "-t", hardware.usable_threads()),
                *("-np", slots, "-c", slots * _PEER_TOKENS_PER_SLOT),
            )
    else:
        notice("llama-server is skipped: put it on PATH, or set LLAMA_SERVER")
    runs, rows = [], []
    for name, command in commands.items():
        traffic = Traffic()
        with running(*command) as server:
            play(server, traffic.take(options.warm_up), traffic.tickets)
            runs.append(run := play(server, traffic.take(options.requests), traffic.tickets))
            memory = f"{megabytes(server.pid):.0f}"
        notice(f"{name}: {run.seconds:.1f} s, {dict(run.verdicts)}")
        counts = [run.verdicts[kind] for kind in ("invalid", "crossed", "miscopied", "not refused")]
        lead = f"{runs[0].rate / run.rate:.2f} ×"
        rows.append([label, name, f"{run.rate:.2f}", lead, *counts, memory])
    return rows, runs[0].faults


def measure_memory(options: argparse.Namespace) -> tuple[str, int]:
    model = models.resolve(options.model[0])
    traffic, step = Traffic(), options.soak // _MEMORY_SAMPLES
    rows, faults = [], 0
    with running(*ours(model)) as server:
        for sample in range(1, _MEMORY_SAMPLES + 1):
            faults += play(server, traffic.take(step), traffic.tickets).faults
            rows.append([sample * step, f"{megabytes(server.pid):.0f}", faults])
            notice(f"after {rows[-1][0]} requests: {rows[-1][1]} MB")
    header = ["requests so far", "memory, MB", "invalid, crossed or wrongly accepted"]
    return f"`{options.model[0]}`, edgegram alone.\n\n{table(header, rows)}", faults


def main() -> None:
    parts = {"speed": measure_speed, "memory": measure_memory}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--model", nargs="+", default=[models.DEFAULT_MODEL, "smollm2-360m"])
    parser.add_argument("--requests", type=int, default=60)
    parser.add_argument("--warm-up", type=int, default=20)
    parser.add_argument("--soak", type=int, default=300, help="requests in the memory part")
    parser.add_argument("--slots", type=int, nargs="*", default=[8], help="for llama-server")
    parser.add_argument("--write", action="store_true", help=f"update {PAGE.name}")
    options = parser.parse_args()

    Traffic()  # Without the data, this ends the run before any download.
    faults = 0
    for name in [options.only] if options.only else parts:
        text, found = parts[name](options)
        faults += found
        print(text, flush=True)
        if options.write:
            write_section(PAGE, name, text)
    if faults:
        sys.exit(f"error: {faults} of edgegram's replies were wrong")


if __name__ == "__main__":
    main()
