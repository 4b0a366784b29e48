"""F1 and speed on the tasks that have training rows."""

import time
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean, geometric_mean
from typing import Any

import edgegram
from bench.accuracy.scores import field_f1
from bench.common import Task, data_folder, load_task, notice, read_lines, table
from bench.learning import classic
from edgegram.runtime.engine import Engine

FLAT = (
    "flights",
    "ingredients",
    "music_entities",
    "reminders_multilingual",
    "ssh_log",
    "work_intents",
)
NESTED = "review_aspects"
SIZES = (8, 32, 200)


@dataclass
class Figures:
    learned: list[float] = field(default_factory=list)
    classic: list[float] = field(default_factory=list)
    extract: float = 0.0
    extract_rate: float = 0.0
    rate: float = 0.0
    seconds: float = 0.0
    sent: float = 0.0
    with_model: float = 0.0
    needs_model: bool = True


def training_rows(name: str) -> list[dict[str, Any]]:
    return read_lines(data_folder() / "extraction" / name / "train.jsonl")


def timed(extractor: edgegram.Extractor, task: Task) -> tuple[float, float]:
    """Its F1 and its records a second, once another text has warmed it."""
    list(extractor.map([task.examples[0]["input"]]))
    started = time.perf_counter()
    values = [result.value for result in extractor.map(task.texts)]
    return field_f1(task.outputs, values), len(values) / (time.perf_counter() - started)


def measure(engine: Engine, name: str, records: int) -> Figures:
    task, rows, figures = load_task(name, records), training_rows(name), Figures()
    for size in SIZES:
        started = time.perf_counter()
        learned = edgegram.learn(task.schema, rows[:size], model=engine)
        figures.seconds, figures.needs_model = time.perf_counter() - started, learned.needs_model
        with edgegram.Extractor(learned=learned, model=engine, ask_below=0) as alone:
            score, figures.rate = timed(alone, task)
            # What would break the schema has gone to the model, and must not count as learned.
            if alone.routes["invalid"]:
                notice(f"{name}, {size} rows: {alone.routes['invalid']} went to the model")
        figures.learned.append(score)
        if name != NESTED:
            values = classic.predictions(task.schema, rows[:size], task.texts)
            figures.classic.append(field_f1(task.outputs, values))
    with edgegram.Extractor(learned=learned, model=engine) as usual:
        figures.with_model = timed(usual, task)[0]
        figures.sent = 1 - usual.routes["learned"] / sum(usual.routes.values())
    prompted = edgegram.Extractor(task.schema, examples=task.examples, model=engine)
    figures.extract, figures.extract_rate = timed(prompted, task)
    notice(f"{name}: {figures}")
    return figures


def accuracy_table(found: dict[str, Figures]) -> str:
    def row(name: str, each: list[Figures]) -> list[str]:
        scores = [
            [*x.learned, x.classic[-1] if x.classic else 0, x.extract, x.with_model] for x in each
        ]
        means = [
            f"{fmean(column):.1f}" if any(column) else "-" for column in zip(*scores, strict=True)
        ]
        return [name, *means, f"{fmean(x.sent for x in each):.0%}"]

    rows = [row(name, [found[name]]) for name in FLAT]
    rows += [
        row("**mean of the flat tasks**", [found[x] for x in FLAT]),
        row(NESTED, [found[NESTED]]),
    ]
    learned = (f"learned from {size}" for size in SIZES)
    others = (
        "CRF or TF-IDF, 200",
        "`extract`, 8 examples",
        "200, with the model's help",
        "sent to it",
    )
    return table(("F1", *learned, *others), rows)


def speed_table(found: dict[str, Figures]) -> str:
    rows = [
        [
            name,
            "states" if each.needs_model else "lexical",
            f"{each.rate:,.0f}",
            f"{each.extract_rate:.1f}",
            f"{each.rate / each.extract_rate:,.0f} ×",
            f"{each.seconds:.1f} s",
            f"{each.seconds * each.extract_rate:.0f}",
        ]
        for name, each in found.items()
    ]
    ratios = [x.rate / x.extract_rate for name in FLAT if (x := found[name]).needs_model]
    rows.append(
        ["**flat tasks with states**", "", "", "", f"{geometric_mean(ratios):.0f} ×", "", ""]
    )
    rates = "records a second", "`extract`", "ratio"
    return table(("", "features", *rates, "learning 200 rows", "as records of `extract`"), rows)


def growth(engine: Engine) -> str:
    seconds, task, rows = [], load_task(FLAT[0]), training_rows(FLAT[0])
    for size in (50, 500):
        started = time.perf_counter()
        edgegram.learn(task.schema, rows[:size], model=engine)
        seconds.append(time.perf_counter() - started)
    return (
        f"Learning `{task.name}` takes {seconds[0]:.1f} s from 50 rows and {seconds[1]:.1f} s from "
        f"500: {seconds[1] / seconds[0]:.1f} times as long."
    )


def plot_curve(found: dict[str, Figures], path: Path) -> None:
    from matplotlib.figure import Figure

    from bench.speed.plot import save

    figure, flat = Figure(figsize=(6, 3.2), layout="constrained"), [found[name] for name in FLAT]
    panel = figure.subplots()
    for label, scores, colour in (
        ("learned", [x.learned for x in flat], "#1f6feb"),
        ("CRF or TF-IDF", [x.classic for x in flat], "#9aa4af"),
    ):
        means = [fmean(each) for each in zip(*scores, strict=True)]
        panel.plot(SIZES, means, "o-", color=colour, label=label)
    level = fmean(x.extract for x in flat)
    panel.axhline(level, color="#d29922", linestyle="--", label="extract, 8 examples")
    panel.set(xscale="log", xlabel="labelled rows", ylabel="mean F1 of the flat tasks")
    panel.set_xticks(SIZES, list(map(str, SIZES)))
    panel.minorticks_off()
    panel.spines[["top", "right"]].set_visible(False)
    panel.legend(frameon=False, loc="lower right")
    save(figure, path)
