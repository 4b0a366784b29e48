"""Walks at random through the masks of every MaskBench schema, in both of its forms.

No walk may reach a dead end, and jsonschema must accept the text of each.
"""

import argparse
import json
import logging
import lzma
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from bench.common import REPORTS, data_folder, notice, table, write_section
from bench.walks import DeadEnd, Walker, parse
from edgegram.errors import EdgegramError, GrammarError
from edgegram.grammar.grammar import Grammar
from edgegram.grammar.schema.validation import checker

STEPS = (8, 40, 150)


def read_maskbench(folder: Path, every: int = 1) -> Iterator[dict[str, Any]]:
    with lzma.open(folder / "schemas" / "maskbench.jsonl.xz") as lines:
        yield from map(json.loads, islice(lines, 0, None, every))


def faults(grammar: Grammar, seed: int) -> Iterator[str]:
    """What went wrong in one walk of each length in `STEPS`."""
    check, walker = checker(grammar.schema), Walker(grammar, seed)
    for steps in STEPS:
        try:
            text = walker.walk(steps)
            if problem := check(parse(text)):
                yield f"{problem}: {text[:500]!r}"
        except (DeadEnd, EdgegramError, ValueError) as error:
            yield repr(error)[:500]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every", type=int, default=1, help="take only every nth schema")
    parser.add_argument("--name", default="", help="take only names that match this regex")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    logging.getLogger("edgegram").setLevel(logging.ERROR)
    counts = {"checking": Counter[str](), "generation": Counter[str]()}
    for case in read_maskbench(data_folder(), options.every):
        if not re.search(options.name, case["name"]):
            continue
        for form, count in counts.items():
            try:
                grammar = Grammar.from_schema(case["schema"], narrow=form == "generation")
            except GrammarError:
                count["refused"] += 1
                continue
            count.update(schemas=1, walks=len(STEPS))
            for fault in faults(grammar, options.seed):
                count["faults"] += 1
                notice(f"{case['name']} ({form}): {fault}")
    columns = ("schemas", "refused", "walks", "faults")
    rows = [[form, *(f"{count[name]:,}" for name in columns)] for form, count in counts.items()]
    report = table(["form", "schemas walked", "refused", "walks", "dead ends or invalid"], rows)
    print(report)
    if options.every == 1 and not options.name:
        write_section(REPORTS / "schemas.md", "walks", report)
    return any(count["faults"] for count in counts.values())


if __name__ == "__main__":
    raise SystemExit(main())
