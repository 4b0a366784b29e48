"""Rows of the corpus, put to other uses. None comes from a source that is held out."""

import random
import textwrap
from dataclasses import replace
from functools import cache
from typing import Any

from edgegram.grounding.values import leaves, spell
from training.corpus import Group, by_source
from training.generated.parts import named, nullable, record, templates

_LONGEST = 200  # characters


def topics(rng: random.Random) -> Group:
    """Each source is a class."""
    labels = templates()["topics"]
    sources = rng.sample(list(labels), rng.randint(3, 7))
    options = {source: rng.choice(labels[source].split("|")) for source in sources}
    if rng.random() < 0.3:
        options[sources[0]] = "other"
    key, description = named("topic/category/domain/subject: what the text is about", rng)
    rows = []
    for source in rng.choices(sources, k=5):
        text = rng.choice(rng.choice(by_source()[source]).rows)[0]
        rows.append((text[:_LONGEST], {key: options[source]}))
    schema = {"type": "string", "enum": list(options.values()), "description": description}
    return Group("generated topics", record({key: schema}), rows)


@cache
def _lists_of_objects(source: str) -> list[tuple[Group, str]]:
    return [
        (group, key)
        for group in by_source()[source]
        for key, schema in group.schema["properties"].items()
        if "properties" in schema.get("items", {})
    ]


def many(rng: random.Random) -> Group:
    """A list of objects as the whole answer."""
    group, key = rng.choice(_lists_of_objects(rng.choice(["uner", "wlp", "rnnlg", "wikitables"])))
    rows = [(text, output[key]) for text, output in group.rows[:4]]
    return Group("generated many", group.schema["properties"][key], rows)


def paragraphs(rng: random.Random) -> Group:
    """Several rows as one text, with their lists joined."""
    while True:
        group = rng.choice(by_source()[rng.choice(["uner", "uner", "wlp", "btc", "phee"])])
        lists = {
            key: schema
            for key, schema in group.schema["properties"].items()
            if schema["type"] == "array"
        }
        if lists and len(group.rows) > 2:
            break
    rows = group.rows[: rng.randint(3, 5)]
    output = {
        key: list({spell(item): item for _, each in rows for item in each[key]}.values())
        for key in lists
    }
    text = " ".join(text for text, _ in rows)
    return Group("generated paragraphs", record(lists), [(text, output)])


def _plain_group(rng: random.Random) -> Group:
    sources = ["phee", "oamine", "wlp", "stackner", "rnnlg", "uner", "fewrel", "redocred", "btc"]
    group = rng.choice(by_source()[rng.choice(sources)])
    return replace(group, rows=group.rows[:4])


def wrapped(rng: random.Random) -> Group:
    """Lines end where the paper does, even inside a value."""
    group, width = _plain_group(rng), rng.randint(24, 48)
    rows = [
        (textwrap.fill(text, width, break_long_words=False, break_on_hyphens=False), output)
        for text, output in group.rows
    ]
    return replace(group, source="generated wrapped", rows=rows)


def described(rng: random.Random) -> Group:
    """Descriptions give a sample of the values, and some names say nothing."""
    group, properties, names = _plain_group(rng), {}, {}
    others = rng.sample(by_source()[group.source], 60)
    for index, (key, schema) in enumerate(group.schema["properties"].items()):
        values = (output.get(key) for other in others for _, output in other.rows)
        known = [value for _, value in leaves(list(values)) if isinstance(value, str)]
        description = schema.get("description", key)
        if known and "enum" not in str(schema) and "properties" not in str(schema):
            description += ", such as " + " or ".join(rng.sample(known, min(2, len(known))))
        names[key] = f"{rng.choice(['col', 'slot_', 'f'])}{index}" if rng.random() < 0.3 else key
        properties[names[key]] = schema | {"description": description}
    rows = [(text, {names[x]: y for x, y in output.items()}) for text, output in group.rows]
    return Group("generated described", record(properties), rows)


def writing(rng: random.Random) -> Group:
    """Fields that are written rather than copied, so that the model keeps that skill."""
    specs, rows = templates()["written"], []
    kind = rng.choice(list(specs))
    key, description = named(specs[kind], rng)
    for _ in range(3):
        if kind == "translation":
            english, *others = templates()["errands"]["language"]
            other, index = rng.choice(others), rng.randrange(len(english["say"]))
            choices = {slot: rng.randrange(4) for slot in templates()["errands"]["fields"]}
            answer, text = (_in_full(each, index, choices) for each in (english, other))
        else:
            group = rng.choice(by_source()["qamr" if kind == "question" else "rnnlg"])
            text, output = rng.choice(group.rows)
            facts = {name: value for name, value in output.items() if value}
            if not facts:
                continue
            if kind == "question":
                answer = group.schema["properties"][next(iter(facts))]["description"]
            else:
                text, answer = "; ".join(f"{x}: {y}" for x, y in facts.items()), text
        rows.append((text, {key: answer}))
    return Group("generated writing", record({key: nullable("string", description)}), rows, (key,))


def _in_full(language: dict[str, Any], index: int, choices: dict[str, int]) -> str:
    said = language["say"][index].replace("[", "").replace("]", "")
    return str(said.format(**{slot: language[slot].split("|")[at] for slot, at in choices.items()}))
