"""The labelled public corpus, as groups of rows that share a schema."""

import json
import lzma
import os
import random
from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

Row = tuple[str, Any]

# The adapter never sees these, so the scorer can learn how far to trust it on unseen schemas.
HELD_OUT = ("advising", "dart", "litbank", "maintie", "mobie", "polyai", "sofc", "viggo")
# In these, a field's name says nothing without its description.
_ASKED_BY_DESCRIPTION = (
    "qamr",
    "tatqa",
    "xquad",
    "wikitables",
    "nl4opt",
    "fewrel",
    "generated described",
)
_SHARE_UNDESCRIBED = 0.3


@dataclass(frozen=True)
class Group:
    source: str
    schema: dict[str, Any]
    rows: list[Row]
    written: tuple[str, ...] = ()
    """The keys whose strings are not copied from the text."""
    tools: list[dict[str, Any]] = field(default_factory=list)
    """If there are any, an output is a list of calls."""


def corpus_path() -> Path:
    shared = Path(os.environ.get("EDGEGRAM_DATA", Path(__file__).parents[2] / "shared"))
    return shared / "corpus" / "groups.jsonl.xz"


@cache
def by_source() -> dict[str, list[Group]]:
    if not corpus_path().exists():
        raise SystemExit(f"{corpus_path()} is missing: set EDGEGRAM_DATA")
    groups = defaultdict(list)
    with lzma.open(corpus_path(), "rt", encoding="utf-8") as lines:
        for each in map(json.loads, lines):
            rows = [(row["input"], row["output"]) for row in each["rows"]]
            groups[each["source"]].append(Group(each["source"], each["schema"], rows))
    return dict(groups)


def as_users_ask(group: Group, rng: random.Random) -> Group:
    """Many users give only names, as in `-s 'name, city'`."""
    if group.source in _ASKED_BY_DESCRIPTION or rng.random() >= _SHARE_UNDESCRIBED:
        return group
    return replace(group, schema=_undescribed(group.schema))


def _undescribed(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return schema
    return {
        key: _undescribed(inner)
        for key, inner in schema.items()
        if not (key == "description" and isinstance(inner, str))
    }
