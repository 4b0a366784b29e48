"""Small requests of the kinds that users bring, run through the command as they would type them."""

import json
import math
import subprocess
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bench.accuracy.data import stored
from bench.accuracy.ours import our_version
from bench.common import data_folder, notice, read_lines, table

_PATIENCE = 900  # seconds


def everyday(model: Path) -> str:
    cases = read_lines(data_folder() / "cases" / "everyday.jsonl")
    requests = [json.dumps([case["argv"], case["input"]]) for case in cases]
    outputs = stored(["everyday", *our_version(model)], requests, lambda each: _run(model, each))
    missed: defaultdict[str, list[str]] = defaultdict(list)
    for case, output in zip(cases, outputs, strict=True):
        if output is None or not is_wanted(case["want"], _value(case, output)):
            missed[case["kind"]].append(case["name"].rpartition("-")[2])
            notice(f"{case['name']}: {output}")
    rows = [
        [kind, f"{count - len(missed[kind])} of {count}", ", ".join(missed[kind])]
        for kind, count in Counter(case["kind"] for case in cases).items()
    ]
    right = len(cases) - sum(map(len, missed.values()))
    return table(["kind", "right", "missed"], [*rows, ["all", f"{right} of {len(cases)}", ""]])


def is_wanted(want: Any, got: Any) -> bool:
    """Keys that `want` leaves out are not judged, and a number may come as a decimal string."""
    if isinstance(want, dict):
        return isinstance(got, dict) and all(is_wanted(want[key], got.get(key)) for key in want)
    if isinstance(want, list):
        return isinstance(got, list) and len(got) == len(want) and all(map(is_wanted, want, got))
    if isinstance(want, int | float) and not isinstance(want, bool):
        try:
            return not isinstance(got, bool) and math.isclose(float(got), want, abs_tol=0.005)
        except (TypeError, ValueError):
            return False
    return bool(want == got)


def _value(case: dict[str, Any], output: str) -> Any:
    values = [json.loads(line) for line in output.splitlines()]
    return values if "--many" in case["argv"] else values[0]


def _run(model: Path, requests: list[str]) -> Iterator[str | None]:
    """What each command writes, or None if it fails."""
    for arguments, text in map(json.loads, requests):
        command = [sys.executable, "-m", "edgegram", *arguments, "--model", str(model)]
        done = subprocess.run(command, input=text.encode(), capture_output=True, timeout=_PATIENCE)
        yield None if done.returncode else done.stdout.decode()
