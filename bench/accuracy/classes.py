"""How much of a model's prior to take out of a class's scores, on texts that measure nothing else.

    python -m bench.accuracy.classes [MODEL]

The texts of classes.jsonl are model-written and model-labelled.
"""

import math
import sys
from collections import Counter
from pathlib import Path
from typing import Any
from unittest.mock import patch

from bench.common import REPORTS, read_lines, table, write_section
from edgegram import Sampling
from edgegram.grounding import classes
from edgegram.grounding.asker import Asker
from edgegram.grounding.fields import Fields
from edgegram.models import DEFAULT_MODEL, resolve
from edgegram.runtime.engine import Engine
from edgegram.runtime.requests import Job
from edgegram.text.source import Source

_SHARES = (0, 0.25, 0.5, 0.75, 1)


def right_by_share(engine: Engine, task: dict[str, Any]) -> Counter[float]:
    name, texts = task["field"], task["texts"]
    field = {"enum": list(texts), "description": task["description"], "x-grounded": False}
    fields = Fields({"properties": {name: field}, "required": [name]}, None, [], "")

    def shares_that_get(text: str, label: str) -> Job[list[float]]:
        asker = Asker(engine, [], Source(text), fields, Sampling())
        yield from classes.classify(asker)
        [prior] = fields.priors.values()
        scored = list(zip(asker.classes[name,].items(), prior, strict=True))
        best = {x: max(scored, key=lambda each: each[0][1] - x * each[1])[0][0] for x in _SHARES}
        return [share for share in _SHARES if best[share] == label]

    jobs = (shares_that_get(text, label) for label in texts for text in texts[label])
    tickets = [engine.submit(job) for job in jobs]
    return Counter(share for ticket in tickets for share in ticket.result())


def main() -> None:
    engine = Engine(resolve(sys.argv[1] if sys.argv[1:] else DEFAULT_MODEL))
    tasks = read_lines(Path(__file__).with_name("classes.jsonl"))
    # Every option is read to its end, and the prior is taken out here.
    with patch.multiple(classes, _PRIOR_OF_A_NAME=0.0, _MARGIN=math.inf):
        right = sum((right_by_share(engine, task) for task in tasks), Counter[float]())
    count = sum(len(texts) for task in tasks for texts in task["texts"].values())
    row = [f"right, of {count}", *(right[share] for share in _SHARES)]
    print(text := table(["share of the prior taken out", *_SHARES], [row]))
    write_section(REPORTS / "accuracy.md", "classes", text)


if __name__ == "__main__":
    main()
