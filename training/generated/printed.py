"""Papers as a scanner gives them: values that run over lines, among others that look like them."""

import random
import textwrap
from collections.abc import Callable
from typing import Any

from training.corpus import Group
from training.generated.parts import digits, email, named, nullable, pick, record, templates

_ALWAYS_PRINTED = ("issuer", "address", "date", "total")


def papers(rng: random.Random) -> Group:
    specs = templates()["printed"]["fields"]
    kinds = rng.sample(list(specs), rng.randint(2, 4))
    kinds += [each for each in _ALWAYS_PRINTED if each not in kinds and rng.random() < 0.6]
    asked = {kind: named(rng.choice(specs[kind].split("|")), rng) for kind in kinds}
    rows = []
    for _ in range(2):
        text, values = _paper(rng)
        spelt: Callable[[str], str] = rng.choice([str.__str__, str.upper])
        found = {kind: " ".join(spelt(value).split()) for kind, value in values.items()}
        rows.append((spelt(text), {name: found.get(kind) for kind, (name, _) in asked.items()}))
    properties = {name: nullable("string", description) for name, description in asked.values()}
    return Group("generated papers", record(properties), rows)


def _paper(rng: random.Random) -> tuple[str, dict[str, str]]:
    words: dict[str, Any] = templates()["printed"]
    values: dict[str, str] = {}

    def some(name: str) -> str:
        line = rng.choice(words[name].split("|"))
        return digits(line.format(place=pick("place", rng), who=pick("person", rng)), rng)

    def entry(kind: str, value: str, share: float) -> list[str]:
        if rng.random() >= share:
            return []
        values[kind] = value
        return [f"{some(f'{kind}_label')}{rng.choice(joints)}{value}".lstrip(": \n")]

    joints = rng.choice([(": ", " "), (" : ", ": "), ("\n", ": ", " ")])
    values["issuer"] = textwrap.fill(some("issuer") + some("form"), rng.choice([22, 60, 60]))
    parts = [some(each) for each in ("building", "street", "district", "town", "region")]
    parts = [part for part in parts if part]
    values["address"] = parts[0] + "".join(rng.choice([", ", ",\n", "\n"]) + x for x in parts[1:])
    rest = entry("phone", digits(pick("phone", rng), rng), 0.6)
    rest += entry("email", email(pick("person", rng), rng), 0.15)
    ids = entry("tax_id", some("tax_id"), 0.4)
    before = [some("registration"), *ids] if (is_early := rng.random() < 0.5) else []
    head = [some("greeting"), values["issuer"], *before, values["address"], *rest]
    head += [*(() if is_early else ids), some("title")]
    moment = entry("date", some("date"), 1)
    if rng.random() < 0.7:
        values["time"] = some("time")
        moment[0] += rng.choice([" ", " ", "\n", " Time: "]) + values["time"]
    details = moment + entry("number", digits(pick("reference", rng), rng), 0.6)
    details += entry("clerk", pick("person", rng), 0.35)
    rng.shuffle(details)
    money = rng.choice(["{:.2f}", "{:.2f}", "{:.2f}", "${:.2f}", "£{:.2f}", "€{:.2f}"]).format
    prices = [rng.randint(90, 4000) / 100 for _ in range(rng.randint(1, 3))]
    gap = "\n" if "\n" in joints else " "
    goods = [f"{pick('goods', rng)}{gap}{money(each)}" for each in prices]
    sums = entry("subtotal", money(sum(prices)), 0.6)
    sums += entry("tax", money(sum(prices) * 0.07), 0.6)
    total = sum(prices) * (1.07 if "tax" in values else 1)
    sums += entry("total", money(total), 1)
    paid = (total // 10 + 1) * 10
    if tendered := entry("paid", money(paid), 0.6):
        sums += tendered + entry("change", money(paid - total), 1)
    body = details + goods + sums if rng.random() < 0.7 else goods + sums + details
    return "\n".join(filter(None, head + body)), values
