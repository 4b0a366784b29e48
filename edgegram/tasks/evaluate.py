"""Scores a task's answers against known ones."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple, Protocol

from edgegram.errors import UsageError
from edgegram.grounding.values import Path, identity, leaves, pointer
from edgegram.tasks.result import Result

_MOST_MISSES = 100


class Scorable(Protocol):
    def load(self) -> None: ...

    def map(self, records: Iterable[str | None]) -> Iterator[Result]: ...


@dataclass(frozen=True)
class Score:
    """Over non-null values. A wrong one counts against both precision and recall."""

    precision: float
    recall: float
    f1: float
    support: int
    """How many values were expected."""


@dataclass(frozen=True)
class Miss:
    record: int
    """Counted from 1."""
    field: str
    expected: Any
    got: Any
    confidence: float
    text: str


@dataclass(frozen=True)
class Report:
    fields: dict[str, Score]
    overall: Score
    records: int
    exact: float
    """The share of records with every value right."""
    valid: float
    """The share of records that gave a value, which always matches the schema."""
    records_per_second: float
    misses: list[Miss]
    """The errors that the model was surest of, worst first."""

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def evaluate(task: Scorable, labelled: Iterable[Mapping[str, Any]]) -> Report:
    """Run an Extractor or ToolCaller on `{"input": ..., "output": ...}` rows.

    Strings are compared on their letters and digits, without case, and numbers by value. Null and
    absent are the same, and the order of an array does not count.
    """
    rows = checked_rows(labelled, "labelled row")
    if not rows:
        raise UsageError("there are no labelled rows to score")
    task.load()
    started = time.perf_counter()
    results = list(task.map(row["input"] for row in rows))
    return report(rows, results, time.perf_counter() - started)


def checked_rows(rows: Iterable[Any], noun: str) -> list[dict[str, Any]]:
    checked = []
    for number, row in enumerate(rows, 1):
        if not (isinstance(row, Mapping) and isinstance(row.get("input"), str) and "output" in row):
            raise UsageError(f'{noun} {number}: expected {{"input": text, "output": value}}')
        checked.append({"input": row["input"], "output": row["output"]})
    return checked


def report(rows: list[dict[str, Any]], results: list[Result], seconds: float) -> Report:
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    misses: list[Miss] = []
    exact = 0
    for number, (row, result) in enumerate(zip(rows, results, strict=True), 1):
        expected, got = _by_field(row["output"]), _by_field(result.value)
        earlier_misses = len(misses)
        for name in {**expected, **got}:
            lacking, extra = _differences(expected[name], got[name])
            right = len(got[name]) - len(extra)
            counts[name].update(right=right, got=len(got[name]), expected=len(expected[name]))
            while lacking or extra:
                wanted, written = (side.pop(0) if side else None for side in (lacking, extra))
                evidence = result.fields.get(pointer(written.path) if written else f"/{name}")
                confidence = evidence.confidence if evidence else 0.0
                values = wanted and wanted.value, written and written.value
                misses.append(Miss(number, name, *values, confidence, row["input"]))
        exact += len(misses) == earlier_misses and result.error is None
    # A wrong value does more harm than a missing one.
    misses.sort(key=lambda miss: (miss.got is None, -miss.confidence))
    return Report(
        {name: _score(count) for name, count in counts.items()},
        _score(sum(counts.values(), Counter())),
        len(rows),
        exact / len(rows),
        sum(result.error is None for result in results) / len(rows),
        len(rows) / seconds if seconds else 0.0,
        misses[:_MOST_MISSES],
    )


class _Leaf(NamedTuple):
    path: Path
    value: Any

    @property
    def key(self) -> Any:
        return identity(self.value)


def _by_field(value: Any) -> defaultdict[str, list[_Leaf]]:
    fields = defaultdict(list)
    for path, leaf in leaves(value):
        if leaf is not None:
            name = ".".join(step for step in path if isinstance(step, str))
            fields[name or "value"].append(_Leaf(path, leaf))
    return fields


def _differences(expected: list[_Leaf], got: list[_Leaf]) -> tuple[list[_Leaf], list[_Leaf]]:
    lacking, extra = list(expected), []
    for leaf in got:
        if match := next((other for other in lacking if other.key == leaf.key), None):
            lacking.remove(match)
        else:
            extra.append(leaf)
    return lacking, extra


def _score(count: Counter[str]) -> Score:
    right, got, expected = count["right"], count["got"], count["expected"]
    if not right:
        return Score(0.0, 0.0, 0.0, expected)
    return Score(right / got, right / expected, 2 * right / (got + expected), expected)
