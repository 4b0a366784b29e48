"""Writes the adapter's training set: `python -m training.packs OUT.jsonl`.

A pack is a tree of tokens. What several questions start with is read once, as in the product.
"""

import json
import random
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from edgegram.grounding.values import leaves
from edgegram.runtime.engine import Engine
from edgegram.tasks.generate import open_engine
from training.corpus import Group, as_users_ask, by_source
from training.generated import GENERATORS, LATER_GENERATORS
from training.generated.parts import remarks
from training.transcripts import Transcript, transcripts

BASE_MODEL = "granite-4.0-350m"
_PACK_TOKENS = 420
_MOST_ROWS = 6
_SHARE_WITH_EXAMPLES, _SHARE_WITH_A_REMARK = 0.22, 0.12
# Each source's part of the tokens. Long texts teach less for a token, and noisy sources get little.
_PARTS = {
    **{"sgd": 11, "uner": 8, "rnnlg": 4, "oamine": 5, "phee": 5, "wlp": 5, "stackner": 4},
    **{"fewrel": 3, "redocred": 4, "qamr": 3, "xquad": 3, "wikitables": 3, "btc": 2, "star": 2},
    **{"goemotions": 2, "recognizers": 1, "tatqa": 1, "nl4opt": 1, "taskmaster": 0.5},
    **dict.fromkeys(GENERATORS, 1),
    **{"generated tools": 5, "generated logs": 3, "generated invoices": 3},
    **{"generated forms": 2, "generated intents": 2, "generated translations": 2},
    **{"generated rosters": 2, "generated paragraphs": 2, "generated writing": 1},
}
_LATER_PARTS = {
    **{"generated papers": 26, "generated wishes": 16},
    **{"generated wrapped": 12, "generated described": 24},
}
# The tokens of each round, and its parts. The second teaches layout, and to read descriptions.
_ROUNDS = [(1_200_000, _PARTS), (300_000, _PARTS | _LATER_PARTS)]


class Pack:
    def __init__(self) -> None:
        self.nodes: dict[tuple[int, int], int] = {}
        """By parent and token. The first token's parent is -1."""
        self.targets: set[tuple[int, int]] = set()
        """A node, and the token that is to follow it."""

    def add(self, transcript: Transcript) -> None:
        node, taught = -1, set(transcript.taught)
        for position, token in enumerate(transcript.tokens[: max(taught, default=-1) + 1]):
            if position in taught:
                self.targets.add((node, token))
            if position < transcript.taught[-1]:
                node = self.nodes.setdefault((node, token), len(self.nodes))


def groups_of(source: str, rng: random.Random) -> Iterator[Group]:
    while generate := (GENERATORS | LATER_GENERATORS).get(source):
        yield as_users_ask(generate(rng), rng)
    while True:
        for group in rng.sample(by_source()[source], len(by_source()[source])):
            rows = group.rows[:_MOST_ROWS]
            has_nulls = any(value is None for row in rows for _, value in leaves(row[1]))
            if has_nulls and source != "sgd" and rng.random() < _SHARE_WITH_A_REMARK:
                fields = group.schema["properties"].items()
                nothing: Any = {key: [] if x["type"] == "array" else None for key, x in fields}
                rows = [*rows, (rng.choice(remarks()), nothing)]
            yield as_users_ask(replace(group, rows=rows), rng)


def packs(engine: Engine, round_number: int) -> Iterator[Pack]:
    (tokens, parts), rng, fed = _ROUNDS[round_number], random.Random(round_number), Counter[str]()
    streams = {source: groups_of(source, rng) for source in parts}
    while fed.total() < tokens:
        pack = Pack()
        while len(pack.nodes) < _PACK_TOKENS:
            source = min(parts, key=lambda each: fed[each] / parts[each])
            before, with_examples = len(pack.nodes), rng.random() < _SHARE_WITH_EXAMPLES
            for transcript in transcripts(engine, next(streams[source]), with_examples):
                pack.add(transcript)
            fed[source] += len(pack.nodes) - before
        yield pack


def main() -> None:
    target, engine = Path(sys.argv[1]), open_engine(BASE_MODEL)
    target.parent.mkdir(parents=True, exist_ok=True)
    lines = [
        json.dumps({"round": number, "nodes": list(pack.nodes), "targets": sorted(pack.targets)})
        for number in range(len(_ROUNDS))
        for pack in packs(engine, number)
    ]
    target.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
