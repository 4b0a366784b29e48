"""What the generators share: names from the corpus, word pools, and schemas."""

import random
import re
import sys
from functools import cache
from pathlib import Path
from typing import Any

from training.corpus import by_source

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

_NAMED_IN = {"person": "person", "firm": "organi[sz]ation", "place": "location"}


@cache
def templates() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("templates.toml").read_text("utf-8"))


@cache
def pool(name: str) -> list[str]:
    if name not in _NAMED_IN:
        return list(templates()["pools"][name].split("|"))
    found = set()
    for group in by_source()["uner"]:
        for key, schema in group.schema["properties"].items():
            if re.search(_NAMED_IN[name], schema.get("description", ""), re.IGNORECASE):
                for _, output in group.rows:
                    found |= set(map(str, output[key] if schema["type"] == "array" else []))
    words = "{0,1}" if name == "place" else "{1}" if name == "person" else "{1,2}"
    return sorted(x for x in found if re.fullmatch(rf"[A-Z]\w+(?: [A-Z]\w+){words}", x))


def pick(name: str, rng: random.Random) -> str:
    return rng.choice(pool(name))


@cache
def remarks() -> list[str]:
    """Texts that name nothing."""
    texts = (text for group in by_source()["goemotions"] for text, _ in group.rows)
    return [text for text in texts if re.fullmatch(r".[a-z ,.!?'’I]{15,70}", text)]


def handle(name: str) -> str:
    return re.sub(r"[^a-z.]", "", name.lower().replace(" ", "."))


def email(name: str, rng: random.Random) -> str:
    return f"{handle(name)}@{handle(pick('place', rng))}.{rng.choice(['com', 'org', 'example'])}"


def digits(layout: str, rng: random.Random) -> str:
    """`layout` with a digit for each #, and a capital for each ?."""
    pools = {"#": "123456789", "?": "ABCDEFGHKMNPRSTX"}
    return "".join(rng.choice(pools[char]) if char in pools else char for char in layout)


def nullable(kind: str, description: str = "") -> dict[str, Any]:
    return {"type": [kind, "null"], **({"description": description} if description else {})}


def record(properties: dict[str, Any], description: str = "") -> dict[str, Any]:
    return {
        "type": "object",
        **({"description": description} if description else {}),
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def list_of(item: dict[str, Any], description: str = "") -> dict[str, Any]:
    return {"type": "array", "items": item, **({"description": description} if description else {})}


def named(spec: str, rng: random.Random) -> tuple[str, str]:
    """One of the names in "a/b: description", and the description."""
    names, _, description = spec.partition(": ")
    return rng.choice(names.split("/")), description
