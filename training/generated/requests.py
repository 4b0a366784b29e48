"""Requests to an assistant: as tool calls, as classes, as steps, and in other languages."""

import random
import re
from typing import Any

from training.corpus import Group, Row
from training.generated.parts import (
    digits,
    list_of,
    named,
    nullable,
    pick,
    record,
    remarks,
    templates,
)

_IN_WORDS = dict(enumerate("two three four five six seven eight nine".split(), 2))  # noqa: SIM905


def _without_some(template: str, rng: random.Random) -> str:
    """What stands in square brackets may be left out."""
    return re.sub(r"\[(.*?)\]", lambda found: found[1] * (rng.random() < 0.55), template)


def _argument(spec: str) -> tuple[str, dict[str, Any]]:
    """From "kind: description". A kind is a pool, a range, or options such as `a=words/b`."""
    kind, _, description = spec.partition(": ")
    schema: dict[str, Any] = {"type": "integer" if ".." in kind else "string"}
    if "/" in kind:
        schema["enum"] = [option.partition("=")[0] for option in kind.split("/")]
    return kind, schema | ({"description": description} if description else {})


def _request(name: str, rng: random.Random) -> tuple[str, dict[str, Any]]:
    tool = templates()["tools"][name]
    said, shown, arguments = _without_some(rng.choice(tool["say"]), rng), {}, {}
    for key, spec in tool.get("arguments", {}).items():
        kind = _argument(spec)[0]
        value: Any
        if ".." in kind:
            value = rng.randint(*map(int, kind.split("..")))
            shown[key] = _IN_WORDS.get(value, value) if rng.random() < 0.4 else value
        elif "/" in kind:
            value, _, words = rng.choice(kind.split("/")).partition("=")
            shown[key] = rng.choice((words or value).split(","))
        else:
            value = shown[key] = digits(pick(kind, rng), rng)
        if f"{{{key}}}" in said:
            arguments[key] = value
    return said.format(**shown), arguments


def _properties(name: str) -> dict[str, Any]:
    specs = templates()["tools"][name].get("arguments", {})
    return {key: _argument(spec)[1] for key, spec in specs.items()}


def _required(name: str) -> dict[str, list[str]]:
    always = [re.sub(r"\[.*?\]", "", said) for said in templates()["tools"][name]["say"]]
    keys = [key for key in _properties(name) if all(f"{{{key}}}" in said for said in always)]
    return {"required": keys} if keys else {}


def _neighbours(count: int, rng: random.Random) -> list[str]:
    """Tools that are listed side by side are easily confused."""
    names = list(templates()["tools"])
    start = rng.randrange(len(names))
    near = (names * 2)[start : start + (count + 1) // 2]
    return rng.sample([*near, *rng.sample(sorted({*names} - {*near}), count // 2)], count)


def _opened(text: str, rng: random.Random) -> str:
    text = pick("opener", rng) + text if not text.endswith("?") else text
    return text[0].upper() + text[1:] if rng.random() < 0.6 else text


def tool_calls(rng: random.Random) -> Group:
    names = _neighbours(rng.randint(2, 4), rng)
    tools = [
        {
            "name": name,
            "description": templates()["tools"][name]["does"],
            "parameters": {"type": "object", "properties": _properties(name), **_required(name)},
        }
        for name in names
    ]
    rows: list[Row] = [(rng.choice([pick("chat", rng), rng.choice(remarks())]), []) for _ in "ab"]
    for _ in range(9):
        called = rng.sample(names, 1 + (rng.random() < 0.15))
        made = [_request(name, rng) for name in called]
        calls = [{"name": x, "arguments": y} for x, (_, y) in zip(called, made, strict=True)]
        rows.append((_opened(" and ".join(text for text, _ in made), rng), calls))
    rng.shuffle(rows)
    return Group("generated tools", {}, rows, tools=tools)


def intents(rng: random.Random) -> Group:
    names, other = _neighbours(rng.randint(3, 16), rng), rng.choice(["other", "unknown", "", ""])
    key, description = named("intent/category/action/request_type: what the user wants", rng)
    rows: list[Row] = []
    for name in rng.sample(names, min(7, len(names))):
        rows.append((_opened(_request(name, rng)[0], rng), {key: name}))
    if other:
        rows.insert(rng.randrange(len(rows)), (pick("chat", rng), {key: other}))
    options = {"type": "string", "enum": [*names, *filter(None, [other])]}
    return Group("generated intents", record({key: options | {"description": description}}), rows)


def steps(rng: random.Random) -> Group:
    """A list whose items are each of one of several kinds."""
    names = [name for name in _neighbours(6, rng) if _properties(name)][: rng.randint(2, 3)]
    tag, key = rng.choice(["type", "kind", "action"]), rng.choice(["steps", "actions", "tasks"])
    branches = []
    for name in names:
        own = {x: {**y, "type": [y["type"], "null"]} for x, y in _properties(name).items()}
        own = {x: {**y, "enum": [*y["enum"], None]} if "enum" in y else y for x, y in own.items()}
        branches.append(record({tag: {"const": name}, **own}, templates()["tools"][name]["does"]))
    rows = []
    for _ in range(4):
        chosen = rng.choices(names, k=rng.randint(1, 3))
        made = [_request(name, rng) for name in chosen]
        items = [
            {tag: name, **dict.fromkeys(_properties(name)), **arguments}
            for name, (_, arguments) in zip(chosen, made, strict=True)
        ]
        text = rng.choice([", then ", " and ", ". Also, "]).join(text for text, _ in made)
        rows.append((_opened(text, rng), {key: items}))
    return Group("generated steps", record({key: list_of({"anyOf": branches})}), rows)


def in_other_languages(rng: random.Random) -> Group:
    """The schema is English, and the requests are not."""
    errands = templates()["errands"]
    fields = {kind: named(spec, rng) for kind, spec in errands["fields"].items()}
    asked = {kind: fields[kind] for kind in rng.sample(list(fields), rng.randint(3, 4))}
    properties = {name: nullable("string", description) for name, description in asked.values()}
    if rng.random() < 0.7:
        properties = {"intent": {"type": "string", "enum": errands["intents"]}, **properties}
    rows = []
    for _ in range(5):
        language = rng.choice(errands["language"])
        index = rng.randrange(len(errands["intents"]))
        said = _without_some(language["say"][index], rng)
        values = {kind: rng.choice(language[kind].split("|")) for kind in fields}
        output = {asked[x][0]: values[x] if f"{{{x}}}" in said else None for x in asked}
        output["intent"] = errands["intents"][index]
        rows.append((said.format(**values), {key: output[key] for key in properties}))
    return Group("generated translations", record(properties), rows)
