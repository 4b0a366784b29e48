"""Checks with jsonschema that every output on `weather` is valid, also when sampled wildly.

    python -m bench.accuracy.validity [greedy] [wild]

Writes its tables to docs/benchmarks/accuracy.md, and exits with 1 if any output is invalid.
"""

import argparse

import jsonschema

from bench.common import REPORTS, load_task, notice, table, write_section
from edgegram import Extractor, Sampling
from edgegram.models import TUNED_MODEL

SAMPLINGS = {"greedy": Sampling(), "wild": Sampling(temperature=2.0, max_tokens=80, seed=0)}
ROWS = 200


def check(part: str, models: list[str], count: int) -> bool:
    rows, is_sound = [], True
    for model in models:
        task = load_task("weather", count)
        validator = jsonschema.Draft202012Validator(task.schema)
        with Extractor(task.schema, model=model, sampling=SAMPLINGS[part]) as extractor:
            results = list(extractor.map(task.texts))
        valid = sum(validator.is_valid(result.value) for result in results)
        cut = sum(result.finish == "budget" for result in results)
        rows.append([f"`{model}`", f"{valid} of {count}", cut])
        notice(f"{model}, {part}: {valid} of {count} valid, {cut} cut")
        is_sound &= valid == count
    print(text := table(["model", "valid", "cut short"], rows), end="\n\n")
    write_section(REPORTS / "accuracy.md", part, text)
    return is_sound


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="greedy or wild; by default both")
    parser.add_argument("--models", nargs="+", default=[TUNED_MODEL], help="names or GGUF files")
    parser.add_argument("--rows", type=int, default=ROWS)
    options = parser.parse_args()
    parts = options.parts or list(SAMPLINGS)
    if unknown := set(parts) - SAMPLINGS.keys():
        parser.error(f"no part is named {unknown.pop()!r}")
    return 1 if [part for part in parts if not check(part, options.models, options.rows)] else 0


if __name__ == "__main__":
    raise SystemExit(main())
