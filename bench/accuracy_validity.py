"""Checks with jsonschema that every output on `weather` is valid, also when sampled wildly.

    python -m bench.accuracy_validity [--rows N] [MODEL...]

Writes its table to docs/benchmarks/accuracy.md, and exits with 1 if any output is invalid.
"""

import argparse

import jsonschema

from bench.common import REPORTS, load_task, notice, table, write_section
from edgegram import Extractor, Sampling

SAMPLINGS = {
    "greedy": Sampling(),
    "temperature 2, at most 80 tokens": Sampling(temperature=2.0, max_tokens=80, seed=0),
}
MOST_ROWS = {"smollm2-135m": 200, "smollm2-360m": 200, "smollm2-1.7b": 20}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(MOST_ROWS))
    parser.add_argument("--rows", type=int, default=200)
    options = parser.parse_args()
    rows, invalid = [], 0
    for model in options.models:
        task = load_task("weather", min(options.rows, MOST_ROWS.get(model, options.rows)))
        validator = jsonschema.Draft202012Validator(task.schema)
        for label, sampling in SAMPLINGS.items():
            with Extractor(task.schema, model=model, sampling=sampling) as extractor:
                results = list(extractor.map(task.texts))
            valid = sum(validator.is_valid(result.value) for result in results)
            cut = sum(result.finish == "budget" for result in results)
            rows.append([f"`{model}`", label, f"{valid} of {len(results)}", cut])
            notice(str(rows[-1]))
            invalid += len(results) - valid
    print(text := table(["model", "sampling", "valid", "cut short"], rows))
    write_section(REPORTS / "accuracy.md", "validity", text)
    return 1 if invalid else 0


if __name__ == "__main__":
    raise SystemExit(main())
