"""MaskBench: which real schemas each engine gets right, and what its masks cost.

    python -m bench.maskbench [--every N] [--slow-every N] [--write]

With --write, a whole run rewrites the verdicts beside this file and the table in the docs.
"""

import argparse
import gc
import json
import logging
import lzma
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from time import perf_counter_ns
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bench.capped import Capped
from bench.common import REPORTS, data_folder, machine, notice, table, write_section
from bench.mask_engines import Engine, Glrmask, LlamaSampler, Llguidance, Ours, Tokens, Xgrammar
from bench.mask_steps import EVERY_STEP, Figures, run_text

VERDICTS = Path(__file__).with_name("maskbench.tsv")
PASS, REFUSED, REJECTS_VALID, ACCEPTS_INVALID, CAPPED = KINDS = (
    "pass",
    "refused",
    "rejects valid",
    "accepts invalid",
    "over the caps",
)
SECONDS_CAP = 10.0
NOT_RUN = "not run"
# These are slow, so they get one schema in so many. llama.cpp is timed on a text's first steps.
_SLOW_PEERS = {LlamaSampler.name: 100, Xgrammar.name: 100, Glrmask.name: 10}
_LLAMA_TIMED_STEPS = 2


class Case(NamedTuple):
    number: int
    name: str
    schema: Any
    texts: list[tuple[list[int], bool]]


class Outcome(NamedTuple):
    verdict: str
    first_mask: int = 0
    steps: tuple[NDArray[np.int64], ...] = ()
    """The times of each text's steps."""


def read_cases(tokens: Tokens, every: int) -> Iterator[Case]:
    with lzma.open(data_folder() / "schemas/maskbench.jsonl.xz") as lines:
        for number, line in enumerate(lines):
            if number % every == 0:
                row = json.loads(line)
                texts = [
                    (tokens.of(json.dumps(test["data"], ensure_ascii=False)), test["valid"])
                    for test in row["tests"]
                ]
                yield Case(number, row["name"], row["schema"], texts)


def judge(engine: Engine, end: int, case: Case) -> Outcome:
    timed = _LLAMA_TIMED_STEPS if isinstance(engine, LlamaSampler) else EVERY_STEP
    started = perf_counter_ns()
    try:
        start = engine.from_schema(case.schema)
        start().fill()
    except Exception:  # Each engine refuses in its own way.
        return Outcome(REFUSED)
    first_mask = perf_counter_ns() - started

    verdict, steps = PASS, []
    for tokens, valid in case.texts:
        times: list[int] = []
        accepted = run_text(start(), tokens, end, times, timed)
        steps.append(np.array(times, np.int64))
        if accepted != valid and verdict != ACCEPTS_INVALID:
            verdict = ACCEPTS_INVALID if accepted else REJECTS_VALID
    return Outcome(verdict, first_mask, tuple(steps))


def load_engines(tokens: Tokens) -> list[Engine]:
    engines: list[Engine] = [Ours(tokens), LlamaSampler(tokens)]
    for peer in (Xgrammar, Glrmask, Llguidance):
        try:
            engines.insert(1, peer(tokens))
        except ImportError:
            notice(f"skipped: {peer.name} is not installed")
    return engines


def coverage_table(outcomes: dict[str, list[Outcome]], tested: list[bool]) -> str:
    rows = []
    for name, results in outcomes.items():
        verdicts = np.array([result.verdict for result in results])
        counts, was_run = Counter(verdicts.tolist()), verdicts != NOT_RUN
        shares = [(verdicts[among] == PASS).mean() for among in (was_run, was_run & tested)]
        failures = (counts[kind] for kind in KINDS[1:])
        rows.append((name, f"{was_run.sum():,}", *(f"{share:.1%}" for share in shares), *failures))
    return table(("engine", "schemas", "pass", "of those with tests", *KINDS[1:]), rows)


def speed_table(outcomes: dict[str, list[Outcome]]) -> str:
    rows = []
    for peer in list(outcomes)[1:]:
        pairs = [
            (ours, theirs)
            for ours, theirs in zip(outcomes[Ours.name], outcomes[peer], strict=True)
            if ours.verdict == theirs.verdict == PASS
        ]
        texts = [
            text for ours, theirs in pairs for text in zip(ours.steps, theirs.steps, strict=True)
        ]
        if not texts:
            continue
        steps = [
            Figures.of(np.concatenate([text[side][: min(map(len, text))] for text in texts]))
            for side in (0, 1)
        ]
        firsts = [Figures.of([pair[side].first_mask for pair in pairs], 1e6) for side in (0, 1)]
        for label, (ours, theirs) in (
            ("step, mean (µs)", [figures.mean for figures in steps]),
            ("step, p99 (µs)", [figures.p99 for figures in steps]),
            ("step, worst (µs)", [figures.worst for figures in steps]),
            ("first mask, median (ms)", [figures.median for figures in firsts]),
            ("first mask, p99 (ms)", [figures.p99 for figures in firsts]),
        ):
            figures = (f"{ours:,.1f}", f"{theirs:,.1f}", f"{ours / theirs:.2g} ×")
            rows.append((f"{peer} ({len(pairs):,} schemas)", label, *figures))
    return table(("peer", "measure", "edgegram", "the peer", "ratio"), rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every", type=int, default=1, help="use one schema in N")
    parser.add_argument("--slow-every", type=int, help="the same, for slow peers")
    parser.add_argument("--write", action="store_true")
    options = parser.parse_args()
    if options.write and options.every != 1:
        parser.error("--write needs a whole run")
    logging.getLogger("edgegram").setLevel(logging.ERROR)

    tokens = Tokens(data_folder() / "vocab/llama3.gguf")
    engines = load_engines(tokens)
    gc.freeze()
    judges = {e.name: Capped(partial(judge, e, tokens.end), SECONDS_CAP) for e in engines}
    outcomes: dict[str, list[Outcome]] = {name: [] for name in judges}
    names, tested = [], []
    for case in read_cases(tokens, options.every):
        names.append(case.name)
        tested.append(bool(case.texts))
        for name, run in judges.items():
            every = options.slow_every or _SLOW_PEERS.get(name, 1)
            is_skipped = name in _SLOW_PEERS and case.number % every
            outcomes[name].append(Outcome(NOT_RUN) if is_skipped else run(case) or Outcome(CAPPED))
        if len(names) % 500 == 0:
            notice(f"{len(names):,} schemas")

    report = f"On {machine()}.\n\n{coverage_table(outcomes, tested)}\n\n{speed_table(outcomes)}"
    print(report)
    verdicts = {name: ours.verdict for name, ours in zip(names, outcomes[Ours.name], strict=True)}
    if options.write:
        VERDICTS.write_text("".join(f"{name}\t{verdicts[name]}\n" for name in sorted(verdicts)))
        write_section(REPORTS / "masks.md", "maskbench", report)
        return
    known = dict(line.split("\t") for line in VERDICTS.read_text().splitlines())
    changed = [name for name in names if verdicts[name] != known.get(name)]
    for name in changed:
        notice(f"{name}: was '{known.get(name)}', is now '{verdicts[name]}'")
    raise SystemExit(any(known.get(name) == PASS for name in changed))


if __name__ == "__main__":
    main()
