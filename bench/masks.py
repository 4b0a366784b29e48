"""What a mask costs: against llama.cpp on the JSON grammar, precompiled, and as things grow.

python -m bench.masks [--write]
"""

import argparse
import json
import logging
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numba
import numpy as np

from bench.common import REPORTS, data_folder, load_task, machine, notice, table, write_section
from bench.mask_engines import Glrmask, LlamaSampler, Ours, Start, Steps, Tokens
from bench.mask_sharing import sharing_table
from bench.mask_steps import Figures, run_text
from bench.maskbench import read_cases
from edgegram import Grammar, GrammarError
from edgegram.mask.compiled_file import load_grammar, precompile
from edgegram.system.paths import bundled

VOCABULARIES = ("llama2-spm", "llama3", "qwen2", "gemma4")
TASKS = ("weather", "restaurant", "receipts")
_PRECOMPILED_EVERY = 60


def step_times(start: Start, texts: Iterable[list[int]], end: int) -> list[int]:
    times: list[int] = []
    for text in texts:
        if not run_text(start(), text, end, times):
            raise RuntimeError("a valid text was rejected")
    return times


def labels(records: int, **layout: Any) -> list[str]:
    tasks = [load_task(name, records) for name in TASKS]
    return [
        json.dumps(row["output"], ensure_ascii=False, **layout) for t in tasks for row in t.records
    ]


def json_grammar_table(tokens: Tokens) -> str:
    source = (bundled("grammars") / "json.gbnf").read_text("utf-8")
    texts = [tokens.of(text) for text in labels(2)]
    theirs = Figures.of(step_times(LlamaSampler(tokens).from_gbnf(source), texts, tokens.end))
    rows = [("llama.cpp's grammar sampler", f"{theirs.mean:,.0f}", "1 ×")]
    start = Ours(tokens).from_grammar(Grammar.from_gbnf(source))
    for label in ("edgegram, nothing cached", "edgegram, masks cached"):
        ours = Figures.of(step_times(start, texts, tokens.end))
        rows.append((label, f"{ours.mean:,.1f}", f"{theirs.mean / ours.mean:,.0f} ×"))
    return table((f"`json` grammar, {sum(map(len, texts))} steps", "mean step (µs)", "speed"), rows)


@numba.njit
def _copy(source: Any, target: Any) -> None:
    for index in range(len(target)):
        target[index] = source[index]


def copy_time(tokens: Tokens) -> float:
    """One native call that copies a mask, between the same clock readings as a step."""
    copy = partial(_copy, tokens.vocabulary.new_mask(), tokens.mask)
    copy()
    times: list[int] = []
    run_text(Steps(copy, bool, int), [1] * 20_000, 1, times)
    return Figures.of(times).mean


def precompiled_table(tokens: Tokens) -> str:
    generated = [
        (
            task.schema,
            [tokens.of(json.dumps(x["output"], ensure_ascii=False)) for x in task.records],
        )
        for task in map(load_task, TASKS)
    ]
    checked = [
        (case.schema, [text for text, valid in case.texts if valid])
        for case in read_cases(tokens, _PRECOMPILED_EVERY)
    ]
    ours, peer, copy = Ours(tokens), Glrmask(tokens), copy_time(tokens)
    rows = []
    for label, narrow, jobs in (("generation", True, generated), ("MaskBench", False, checked)):
        times: list[list[list[int]]] = []
        for schema, texts in jobs:
            # Only the schemas that both engines pass are timed.
            with (
                tempfile.TemporaryDirectory() as folder,
                suppress(ValueError, GrammarError, RuntimeError),
            ):
                # GLRMask takes no other spacing.
                grammar = Grammar.from_schema(schema, narrow=narrow, spaced=narrow)
                path = Path(folder, "a.egc")
                theirs = step_times(peer.from_schema(schema), texts, tokens.end)
                cold = step_times(ours.from_grammar(grammar), texts, tokens.end)
                precompile(grammar, tokens.vocabulary, path)
                warm = step_times(ours.from_grammar(load_grammar(path)), texts, tokens.end)
                times.append([warm, cold, theirs])
        figures, unwarmed, peers = (
            Figures.of([*chain(*each)]) for each in zip(*times, strict=True)
        )
        mean = [f"{figures.mean / x:.2f} ×" for x in (copy, unwarmed.mean, peers.mean)]
        p99 = f"{figures.p99:.1f}", f"{figures.p99 / peers.p99:.2f} ×"
        rows.append((f"{label}, {len(times)} schemas", f"{figures.mean:.1f}", *mean, *p99))
    means = "mean step (µs)", f"to a native copy ({copy:.2f} µs)", "to cold", "to GLRMask's"
    return table(("precompiled", *means, "p99 (µs)", "to GLRMask's"), rows)


def growth_table(llama3: Tokens) -> str:
    def mean_step(tokens: Tokens, schema: Any, texts: list[str]) -> float:
        spelt = [tokens.of(text) for text in texts]
        runs = (step_times(Ours(tokens).from_schema(schema), spelt, tokens.end) for _ in range(5))
        return float(np.median([Figures.of(times).mean for times in runs]))

    rows = []
    task = load_task("restaurant", 5)
    texts = [json.dumps(row["output"]) for row in task.records]
    base = None
    for name in VOCABULARIES:
        tokens = Tokens(data_folder() / f"vocab/{name}.gguf")
        cost, size = mean_step(tokens, task.schema, texts), len(tokens.vocabulary)
        base = base or (cost, size)
        rows.append(
            (
                f"{name}, {size:,} tokens",
                f"{size / base[1]:.1f} ×",
                f"{cost:.1f}",
                f"{cost / base[0]:.2f} ×",
            )
        )

    node = {"type": "object", "properties": {"name": {"type": "string"}, "next": {"$ref": "#"}}}
    shapes = {
        "items": ({"items": task.schema}, lambda n: f"[{', '.join((texts * n)[:n])}]"),
        "levels": (node, lambda n: '{"name": "Ada", "next": ' * n + "{}" + "}" * n),
    }
    for unit, (schema, text) in shapes.items():
        costs = {count: mean_step(llama3, schema, [text(count)]) for count in (20, 200)}
        for count, cost in costs.items():
            rows.append(
                (
                    f"{count} {unit}",
                    f"{count / 20:.0f} ×",
                    f"{cost:.1f}",
                    f"{cost / costs[20]:.2f} ×",
                )
            )
    return table(("nothing cached", "size", "mean step (µs)", "cost"), rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="rewrite the tables in the docs")
    options = parser.parse_args()
    logging.getLogger("edgegram").setLevel(logging.ERROR)
    path = data_folder() / "vocab/llama3.gguf"
    tokens = Tokens(path)
    print(f"On {machine()}.")
    for name, measure in (
        ("json", partial(json_grammar_table, tokens)),
        ("precompiled", partial(precompiled_table, tokens)),
        ("growth", partial(growth_table, tokens)),
        ("sharing", partial(sharing_table, path)),
    ):
        try:
            report = measure()
        except (ImportError, NotImplementedError) as error:
            notice(f"skipped {name}: {error}")
            continue
        print(f"\n{report}", flush=True)
        if options.write:
            write_section(REPORTS / "masks.md", name, report)


if __name__ == "__main__":
    main()
