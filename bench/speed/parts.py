"""The parts of the speed benchmark. Each measures, and returns Markdown."""

from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

from bench.accuracy.scores import field_f1
from bench.common import REPORTS, Task, load_task, notice, table
from bench.speed import ours, peers, processes
from bench.speed.plot import plot_rates
from edgegram.models import TUNED_MODEL, resolve
from edgegram.runtime.options import Techniques

PEERS = ("llama-cpp-python, grammar", "llama-cpp-python, no grammar", "llama-server")
SHORT_TASKS = ("weather", "restaurant")
_NO_PREFIX = Techniques(prefix_reuse=False, disk_cache=False)
_MB = 10**6
_RECORDS = 30
_FORMATS = ("Q8_0", "Q4_0", "IQ4_NL", "Q4_K_M", "BF16")


@dataclass(frozen=True)
class Plan:
    model: str | None
    records: int | None
    only: str | None
    write: bool

    def path(self, usual: str = TUNED_MODEL) -> Path:
        return resolve(self.model or usual)

    def task(self, name: str, usual_records: int) -> Task:
        return load_task(name, self.records or usual_records)

    def short_tasks(self, usual_records: int) -> list[Task]:
        return [self.task(name, usual_records) for name in SHORT_TASKS if self.only in (None, name)]


def against_peers(plan: Plan) -> str:
    tasks = plan.short_tasks(_RECORDS)
    return _race(plan, tasks, REPORTS / "speed.svg" if plan.write else None)


def on_long_records(plan: Plan) -> str:
    return _race(plan, [plan.task("receipts", _RECORDS)], None)


def _race(plan: Plan, tasks: list[Task], plot: Path | None) -> str:
    model, rates = plan.path(), {}
    for task in tasks:
        rates[task.name] = [ours.extract(model, task).rate, *_peer_rates(model, task)]
        notice(f"{task.name}: {rates[task.name]}")
    if plot:
        plot_rates(rates, ("edgegram", *PEERS), plot)
    return _rate_table(tasks, rates)


def with_the_large_model(plan: Plan) -> str:
    large = replace(plan, model=plan.model or "smollm2-1.7b")
    return _race(large, plan.short_tasks(_RECORDS), None)


def with_the_former_model(plan: Plan) -> str:
    former = replace(plan, model=plan.model or "smollm2-360m")
    return _race(former, [plan.task(name, _RECORDS) for name in ("weather", "receipts")], None)


def formats(plan: Plan) -> str:
    tasks, rows = plan.short_tasks(_RECORDS), []
    for name in _FORMATS:
        with processes.pulled(plan.model or TUNED_MODEL, name) as model:
            runs = [ours.extract(model, task) for task in tasks]
            size = model.stat().st_size
        f1 = fmean(field_f1(x.outputs, y.values) for x, y in zip(tasks, runs, strict=True))
        rows.append([name, f"{size / _MB:.0f} MB", *(f"{x.rate:.2f}" for x in runs), f"{f1:.1f}"])
        notice(str(rows[-1]))
    return table(("format", "size", *(f"{x.name}, a second" for x in tasks), "mean F1"), rows)


def kernels(plan: Plan) -> str:
    model, task = plan.path(), plan.task("weather", _RECORDS)
    runs = {
        "nothing": ours.extract(model, task),
        "few logits": ours.extract(model, task, Techniques(few_logits=False)),
        "own kernels": ours.extract(model, task, Techniques(own_kernels=False)),
    }
    rows = [
        [name, f"{run.rate:.2f}", f"{runs['nothing'].rate / run.rate:.2f} ×"]
        for name, run in runs.items()
    ]
    return table(("turned off", "records a second", "slower by"), rows)


def techniques(plan: Plan) -> str:
    model, task = plan.path(), plan.task("restaurant", 16)
    few = replace(task, records=task.records[: max(1, len(task.records) // 4)])
    together, alone = ours.generate(model, task), ours.generate(model, task, batch=1)
    runs = [
        ("nothing", together, together),
        ("jump forward", ours.generate(model, task, Techniques(jump_forward=False)), together),
        ("prefix reuse", ours.generate(model, few, _NO_PREFIX), together),
        ("batching", alone, together),
        (
            "batching, speculation",
            ours.generate(model, task, Techniques(speculation=False), 1),
            alone,
        ),
        (
            "batching, jump forward",
            ours.generate(model, task, Techniques(jump_forward=False), 1),
            alone,
        ),
    ]
    rows = [
        [
            name,
            len(run.values),
            f"{run.rate:.2f}",
            f"{run.stats.passes / len(run.values):.1f}",
            "" if run is base else f"{base.rate / run.rate:.2f} ×",
        ]
        for name, run, base in runs
    ]
    return table(
        ("turned off", "records", "records a second", "passes a record", "slower by"), rows
    )


def constraint_share(plan: Plan) -> str:
    model, task = plan.path("smollm2-135m"), plan.task("weather", 32)
    few = replace(task, records=task.records[: max(1, len(task.records) // 4)])
    runs = {
        "whole objects, one at a time": ours.generate(model, few, batch=1),
        "whole objects, batched": ours.generate(model, task),
        "`extract`, batched, with grounding": ours.extract(model, task),
    }
    rows = [
        [name, len(run.values), _share(run.stats.constraint_seconds, run), _per_record(run)]
        for name, run in runs.items()
    ]
    return table(("work", "records", "share of the time", "for each record"), rows)


def start_up(plan: Plan) -> str:
    record, script = processes.one_record_seconds(plan.path(), load_task("weather", 1), repeats=3)
    help_time, imports = processes.help_seconds()
    rows = [
        ["one record", f"{record:.2f} s", f"{script:.2f} s", f"{record / script:.2f}"],
        ["`--help`", f"{help_time:.3f} s", f"{imports:.3f} s", f"{help_time / imports:.2f}"],
    ]
    return table(("new process", "edgegram", "reference", "ratio"), rows)


def memory(plan: Plan) -> str:
    model, task, most = plan.path(), load_task("weather"), plan.records or 2000
    size, rows = model.stat().st_size, []
    for records in (most // 10, most):
        peak, cache = processes.peak_memory(model, task, records)
        parts = peak, size, cache, peak - size - cache
        rows.append([records, *(f"{part / _MB:.0f} MB" for part in parts)])
    return table(("records", "peak", "model", "KV cache", "the rest"), rows)


def agreement(plan: Plan) -> str:
    model, plain, rows = plan.path(), Techniques(speculation=False), []
    for task in plan.short_tasks(100):
        few = replace(task, records=task.records[: max(1, len(task.records) // 10)])
        expected = ours.extract(model, task, plain, batch=1).values
        runs = [
            ours.extract(model, task, plain),
            ours.extract(model, task, batch=1),
            ours.extract(model, few, replace(_NO_PREFIX, speculation=False), batch=1),
            ours.extract(model, few, replace(plain, disk_cache=False), batch=1),
        ]
        changed = (sum(a != b for a, b in zip(r.values, expected, strict=False)) for r in runs)
        rows.append(
            [task.name, *(f"{n} of {len(r.values)}" for n, r in zip(changed, runs, strict=True))]
        )
    return table(
        ("records changed by", "batching", "speculation", "prefix reuse", "the disk cache"), rows
    )


def _peer_rates(model: Path, task: Task) -> list[float | None]:
    program = peers.find_llama_server()
    if program is None:
        notice("skipped llama-server: put it on the PATH, or name it in LLAMA_SERVER")
    server = peers.llama_server(program, model, task) if program else None
    return [*peers.llama_cpp_python(model, task), server]


def _rate_table(tasks: list[Task], rates: dict[str, list[float | None]]) -> str:
    rows = []
    for task in tasks:
        own, *others = rates[task.name]
        cells = [
            f"{rate:.2f} ({own / rate:.1f} ×)" if own and rate else "skipped" for rate in others
        ]
        rows.append([task.name, len(task.records), f"{own:.2f}", *cells])
    return table(("records a second", "records", "edgegram", *PEERS), rows)


def _share(seconds: float, run: ours.Run) -> str:
    return f"{seconds / run.seconds:.2%}"


def _per_record(run: ours.Run) -> str:
    return f"{run.stats.constraint_seconds / len(run.values) * 1000:.1f} ms"
