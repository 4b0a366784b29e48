"""What awkward schemas and texts cost at ten times the size: python -m bench.growth [--write]"""

import argparse
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from bench.common import REPORTS, machine, notice, table, write_section
from edgegram import EdgegramError, Evidence, Extractor, Grammar
from edgegram.runtime.engine import Engine
from edgegram.tasks import windows
from edgegram.tasks.generate import open_engine
from edgegram.tasks.reader import Reading

Work = Callable[[], object]


def _field(schema: Any) -> dict[str, Any]:
    return {"type": "object", "properties": {"part": schema}, "required": ["part"]}


def _enum(count: int) -> dict[str, Any]:
    return _field({"enum": [f"{n * 7919 % 100_003:x} bolt {n}" for n in range(count)]})


def enum_loading(engine: Engine, count: int) -> Work:
    return lambda: Extractor(_enum(count), model=engine).load()


def enum_record(engine: Engine, count: int) -> Work:
    (extractor := Extractor(_enum(count), model=engine)).extract("Send a bolt.")
    return partial(extractor.extract, "Send a 1eef bolt 1.")


def merging(_: Engine, count: int) -> Work:
    items = [{"name": f"n{at}"} for at in range(10)]
    evidence = {(at, "name"): Evidence((9 * at, 9 * at + 5), 0.9, True) for at in range(10)}
    readings = [(81 * n, Reading(items, dict(evidence))) for n in range(count // 10)]  # type: ignore[arg-type]
    return partial(windows.merge, readings)


def definitions(_: Engine, count: int) -> Work:
    links = {f"to_{n}": {"$ref": f"#/$defs/d{n}"} for n in range(count)}
    parts = {
        f"d{n}": {
            "type": "object",
            "properties": {x: links[x] for x in [*links, *links][n : n + 5]},
        }
        for n in range(count)
    }
    return partial(Extractor, {"$defs": parts, "type": "object", "properties": links})


def long_key(_: Engine, count: int) -> Work:
    return partial(Grammar.from_schema({"type": "object"}).matches, f'{{"{"k" * count}": 1}}')


def nesting(_: Engine, count: int) -> Work:
    return partial(Grammar.from_schema(True).matches, '{"a":[' * (count // 2) + "]}" * (count // 2))


def refusal(keyword: str, kind: str, engine: Engine, count: int) -> Work:
    def work() -> None:
        with suppress(EdgegramError):
            Extractor(_field({"type": kind, keyword: count}), model=engine).extract("x")
            raise RuntimeError("it was not refused")

    return work


_CASES: dict[str, tuple[Callable[[Engine, int], Work], int]] = {
    "options of an enum: loading": (enum_loading, 2000),
    "options of an enum: one record": (enum_record, 2000),
    "items merged from chunks": (merging, 2000),
    "definitions that refer to each other": (definitions, 20),
    "`check`: characters of a key": (long_key, 10_000),
    "`check`: a key that fills several arenas": (long_key, 400_000),
    "`check`: levels of nesting": (nesting, 1000),
    "`check`: nesting that fills several arenas": (nesting, 100_000),
    "refusing a `minLength`": (partial(refusal, "minLength", "string"), 1_000_000),
    "refusing a `minItems`": (partial(refusal, "minItems", "array"), 20_000),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="update docs/benchmarks/schemas.md")
    options = parser.parse_args()
    logging.getLogger("edgegram").setLevel(logging.ERROR)
    engine, rows = open_engine("smollm2-135m"), []
    for name, (case, size) in _CASES.items():
        seconds = []
        for count in (size - 1, size, 10 * size):  # The first only warms it.
            work, started = case(engine, count), time.perf_counter()
            work()
            seconds.append(time.perf_counter() - started)
        times = (f"{each * 1000:,.0f} ms" for each in seconds[1:])
        rows.append([name, f"{size:,}", *times, f"{seconds[2] / seconds[1]:.1f} ×"])
        notice(str(rows[-1]))
    header = "what grows", "size", "time", "at ten times the size", "ratio"
    text = f"{table(header, rows)}\n\n`make bench-growth`, with `smollm2-135m`, on {machine()}."
    print(text)
    if options.write:
        write_section(REPORTS / "schemas.md", "growth", text)


if __name__ == "__main__":
    main()
