"""Extraction and tool-call accuracy on held-out rows, against llama-cpp-python.

    python -m bench.accuracy [extraction] [others] [tools] [models] [prompts]

Writes its tables to docs/benchmarks/accuracy.md. Predictions are kept, so a stopped run goes on
where it was; ours are made again whenever a file in edgegram/tasks changes. Ours are timed, so keep
the machine idle.
"""

import argparse
from pathlib import Path
from statistics import fmean
from typing import Any

import jsonschema

import edgegram
from bench import accuracy_scores as scores
from bench.accuracy_data import ROWS, held_out, tools_as_tasks
from bench.accuracy_models import models
from bench.accuracy_ours import our_details
from bench.accuracy_peer import peer_predictions, schema_of_tools
from bench.common import REPORTS, Task, table, write_section
from edgegram.models import resolve
from edgegram.runtime.engine import Engine

TOOL_ROWS, UNCONSTRAINED_ROWS = 49, 21  # The seven tools take turns.
OTHER_ROWS = 100
MODELS = ["smollm2-135m", "smollm2-360m", "smollm2-1.7b"]


def extraction(model: Path, scale: float) -> str:
    rows, means, confidences = [], [], []
    for with_examples in (False, True):
        f1s = []
        for name, count in ROWS.items():
            task = held_out(name, with_examples, round(count * scale))
            details, peers = our_details(model, task), peer_predictions(model, task)
            expected, ours = task.outputs, [each["value"] for each in details]
            f1s.append([scores.field_f1(expected, got) for got in (ours, peers)])
            confidences += (scored := _confidences(task, details))
            made_up = [scores.invented(task.texts, got) for got in (ours, peers)]
            rows.append(
                [
                    *(name, len(task.examples), len(expected)),
                    *(f"{f1:.1f}" for f1 in f1s[-1]),
                    " / ".join(f"{scores.exact(expected, got):.0f}%" for got in (ours, peers)),
                    "" if name == "restaurant" else " / ".join(f"{a} of {b}" for a, b in made_up),
                    "{} of {}".format(*_misplaced(task, details)),
                    f"{scores.auroc(scored):.2f}",
                ]
            )
        ours_mean, peer_mean = map(fmean, zip(*f1s, strict=True))
        means.append(
            f"- Mean F1 {'with' if with_examples else 'without'} examples: {ours_mean:.1f}, "
            f"against the peer's {peer_mean:.1f} ({ours_mean - peer_mean:+.1f})."
        )
    header = ["task", "examples", "rows", "F1", "peer's F1", "exact, ours / peer's"]
    header += ["invented, ours / peer's", "grounded but not in the input", "AUROC"]
    pooled = f"- AUROC over all {len(confidences)} values: {scores.auroc(confidences):.2f}."
    return "\n".join([table(header, rows), "", *means, pooled])


def tools(model: Path, scale: float) -> str:
    task = held_out("tools", True, round(TOOL_ROWS * scale))
    validator = jsonschema.Draft202012Validator(schema_of_tools(task.schema))
    fewer, rows = held_out("tools", True, round(UNCONSTRAINED_ROWS * scale)), []
    for label, got in [
        ("edgegram `--ground`", [each["value"] for each in our_details(model, task)]),
        ("llama-cpp-python with a schema", peer_predictions(model, task)),
        ("llama-cpp-python, unconstrained", peer_predictions(model, fewer, constrained=False)),
    ]:
        expected = task.outputs[: len(got)]
        calls = [call if isinstance(call, dict) else {} for call in got]
        named = [one["name"] == call.get("name") for one, call in zip(expected, calls, strict=True)]
        arguments = ([call.get("arguments") for call in side] for side in (expected, calls))
        rows.append(
            [
                *(label, len(calls)),
                f"{scores.percent([validator.is_valid(call) for call in got]):.0f}%",
                f"{scores.percent(named):.0f}%",
                f"{scores.field_f1(*arguments):.1f}",
            ]
        )
    return table(["", "rows", "valid calls", "right tool", "argument F1"], rows)


def other_tasks(model: Path, scale: float) -> str:
    rows, all_expected, all_ours, all_peers = [], [], [], []
    for task in tools_as_tasks(round(OTHER_ROWS * scale)):
        ours = [each["value"] for each in our_details(model, task)]
        peers = peer_predictions(model, task)
        rows.append(_compared(task.name, task.outputs, ours, peers))
        all_expected += task.outputs
        all_ours += ours
        all_peers += peers
    rows.append(_compared("all", all_expected, all_ours, all_peers))
    return table(["task", "rows", "F1", "peer's F1"], rows)


def _compared(name: str, expected: list[Any], *predictions: list[Any]) -> list[object]:
    return [name, len(expected), *(f"{scores.field_f1(expected, got):.0f}" for got in predictions)]


def prompts(model: Path) -> str:
    """The tokens that come before a record's text."""
    engine, rows = Engine(model), []
    for name in ROWS:
        for with_examples in (False, True):
            task = held_out(name, with_examples, 0)
            ours = edgegram.Extractor(task.schema, model=engine, examples=task.examples).prefix
            peers = engine.chat.prefix(task.peer_messages(""))
            rows.append([name, len(task.examples), len(ours), len(peers)])
    engine.close()
    return table(["task", "examples", "tokens", "peer's tokens"], rows)


def _confidences(task: Task, details: list[dict[str, Any]]) -> list[tuple[float, bool]]:
    return [
        (each["fields"][f"/{key}"]["confidence"], (key, value) in scores.pairs(output))
        for output, each in zip(task.outputs, details, strict=True)
        for key, value in scores.pairs(each["value"])
    ]


def _misplaced(task: Task, details: list[dict[str, Any]]) -> tuple[int, int]:
    """How many grounded values differ from the text at their span, and how many there are."""
    agrees = [
        " ".join(text[slice(*evidence["span"])].split()) == each["value"][pointer[1:]]
        for text, each in zip(task.texts, details, strict=True)
        for pointer, evidence in each["fields"].items()
        if evidence["grounded"]
    ]
    return agrees.count(False), len(agrees)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", help="extraction, others, tools, models or prompts; by default all"
    )
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the number of rows")
    parser.add_argument("--models", nargs="+", default=MODELS, help="names or GGUF files")
    options = parser.parse_args()
    parts = {
        "extraction": lambda: extraction(resolve("smollm2-360m"), options.scale),
        "others": lambda: other_tasks(resolve("smollm2-360m"), options.scale),
        "tools": lambda: tools(resolve("smollm2-360m"), options.scale),
        "models": lambda: models(options.models, options.scale),
        "prompts": lambda: prompts(resolve("smollm2-360m")),
    }
    if unknown := set(options.parts) - parts.keys():
        parser.error(f"no part is named {unknown.pop()!r}")
    for part in options.parts or parts:
        print(text := parts[part](), end="\n\n", flush=True)
        write_section(REPORTS / "accuracy.md", part, text)


if __name__ == "__main__":
    main()
