"""Accuracy on labelled tasks, beside llama-cpp-python, and on everyday cases.

    python -m bench.accuracy [tasks] [everyday] [documents] [--quick] [--write]

Predictions are kept, so a stopped run goes on where it was. Ours are made again whenever the model,
llama.cpp or any file of the package changes.
"""

import argparse
import shlex
import sys
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from bench.accuracy import scores
from bench.accuracy.data import GROUPS, UNSEEN, held_out
from bench.accuracy.documents import documents
from bench.accuracy.everyday import everyday
from bench.accuracy.ours import our_details
from bench.accuracy.peer import peer_predictions
from bench.common import REPORTS, data_folder, table, write_section
from edgegram.models import TUNED_MODEL, resolve

_OTHER_PARTS = {"everyday": everyday, "documents": documents}
_PARTS = ("tasks", *_OTHER_PARTS)
_ROWS, _QUICK_ROWS = 48, 9


class Run(NamedTuple):
    """One task, with or without examples."""

    rows: int
    f1: float
    exact: float
    against_peer: tuple[float, float] | None
    """Our F1 and the peer's, on the peer's rows."""
    confidences: list[tuple[float, bool]]
    right_tools: list[bool]


def run(model: Path, name: str, with_examples: bool, rows: int, peer_rows: int) -> Run:
    task = held_out(name, with_examples, rows)
    details = our_details(model, task)
    expected, ours, against_peer = task.outputs, [each["value"] for each in details], None
    if peer_rows:
        peers = peer_predictions(model, held_out(name, with_examples, min(rows, peer_rows)))
        shared = expected[: len(peers)]
        against_peer = scores.field_f1(shared, ours[: len(peers)]), scores.field_f1(shared, peers)
    pairs = zip(expected, ours, strict=True)
    is_call = isinstance(task.schema, list)
    return Run(
        len(expected),
        scores.field_f1(expected, ours),
        scores.exact(expected, ours),
        against_peer,
        scores.confidences(expected, details),
        [one["name"] == (other or {}).get("name") for one, other in pairs if is_call],
    )


def tasks(model: Path, rows: int, peer_rows: int) -> str:
    names = [name for group in GROUPS.values() for name in group]
    plain, shown = (
        {name: run(model, name, with_examples, rows, peer_rows) for name in names}
        for with_examples in (False, True)
    )
    lines = []
    for label, group in GROUPS.items():
        for name in group:
            lines.append([name, plain[name].rows, *_cells([plain[name]]), *_cells([shown[name]])])
        means = (_cells([runs[name] for name in group]) for runs in (plain, shown))
        lines.append([f"**mean of {label}**", "", *(f"**{c}**" for each in means for c in each)])
    columns = ["F1", "exact", "ours / peer's"]
    header = ["task", "rows", *columns, *(f"with examples: {columns[0]}", *columns[1:])]
    notes = [_note(label, runs) for label, runs in (("Without", plain), ("With", shown))]
    return "\n".join([table(header, lines), "", *notes])


def _cells(runs: list[Run]) -> list[Any]:
    pairs = [each.against_peer for each in runs if each.against_peer]
    return [
        f"{fmean(each.f1 for each in runs):.1f}",
        f"{fmean(each.exact for each in runs):.0f}%",
        " / ".join(f"{fmean(side):.0f}" for side in zip(*pairs, strict=True)) or "-",
    ]


def _note(label: str, runs: dict[str, Run]) -> str:
    scored = [each for name in UNSEEN for each in runs[name].confidences]
    tools = [each for one in runs.values() for each in one.right_tools]
    return (
        f"- {label} examples: AUROC {scores.auroc(scored):.2f} and calibration error "
        f"{scores.calibration_error(scored):.3f} over {len(scored)} values of the unseen tasks, "
        f"and the right tool in {sum(tools)} of {len(tools)} requests."
    )


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.accuracy", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(_PARTS)}; by default all")
    parser.add_argument("--model", default=TUNED_MODEL, help="a name or a GGUF file")
    parser.add_argument("--rows", type=int, help=f"of each task; by default {_ROWS}")
    parser.add_argument("--peer-rows", type=int, help="the first of those rows; by default all")
    parser.add_argument("--quick", action="store_true", help=f"{_QUICK_ROWS} rows, and no peer")
    parser.add_argument("--write", action="store_true", help="update docs/benchmarks/accuracy.md")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(_PARTS):
        parser.error(f"no part is named {unknown.pop()!r}")
    data_folder()
    model, rows = resolve(options.model), options.rows or (_QUICK_ROWS if options.quick else _ROWS)
    peer_rows = (0 if options.quick else rows) if options.peer_rows is None else options.peer_rows
    flags = [word for word in sys.argv[1:] if word not in (*_PARTS, "--write")]
    for part in options.parts or _PARTS:
        text = tasks(model, rows, peer_rows) if part == "tasks" else _OTHER_PARTS[part](model)
        command = ["python", "-m", "bench.accuracy", part, *(flags if part == "tasks" else ())]
        print(text := f"{text}\n\n`{shlex.join(command)}`", end="\n\n", flush=True)
        if options.write:
            write_section(REPORTS / "accuracy.md", part, text)


if __name__ == "__main__":
    main()
