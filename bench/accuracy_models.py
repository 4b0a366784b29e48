"""Scores and speeds of several models on the same held-out rows."""

from pathlib import Path
from statistics import fmean

from bench import accuracy_scores as scores
from bench.accuracy_data import ROWS, held_out
from bench.accuracy_ours import our_details
from bench.common import table
from edgegram.models import resolve


def models(names: list[str], scale: float) -> str:
    rows = []
    for name in names:
        for with_examples in (False, True):
            f1s, speeds = [], []
            for task_name, count in ROWS.items():
                task = held_out(task_name, with_examples, round(count * scale))
                details = our_details(resolve(name), task)
                f1s.append(scores.field_f1(task.outputs, [each["value"] for each in details]))
                speeds.append(len(details) / sum(each["seconds"] for each in details))
            label = f"`{Path(name).name.removesuffix('.gguf')}`"
            cells = [f"{f1:.0f}" for f1 in (*f1s, fmean(f1s))]
            rates = " / ".join(f"{speed:.2f}" for speed in speeds)
            rows.append([label, "yes" if with_examples else "no", *cells, rates])
    return table(["model", "examples", *ROWS, "mean", "records a second"], rows)
