"""Forms with blanks, invoices, rosters, and lists from which something is excepted."""

import random
from typing import Any

from training.corpus import Group
from training.generated.parts import (
    digits,
    email,
    list_of,
    named,
    nullable,
    pick,
    record,
    remarks,
    templates,
)

_CURRENCIES = {"USD": "${}", "EUR": "€{}", "GBP": "£{}", "JPY": "¥{}", "INR": "₹{}", "PLN": "{} zł"}


def _value(kind: str, rng: random.Random) -> str:
    if kind == "email":
        return email(pick("person", rng), rng)
    if kind == "address":
        return digits(f"{pick('street', rng)}, {pick('place', rng)} #####", rng)
    return digits(pick(kind, rng), rng)


def forms(rng: random.Random) -> Group:
    entries = rng.sample(templates()["form"], rng.randint(5, 7))
    asked = {entry["pool"]: named(entry["field"], rng) for entry in rng.sample(entries, 4)}
    language = rng.choice([0, 0, 0, 0, 1, 2, 3, 4])
    joint, gap = rng.choice([": ", ": ", " - ", " = ", "\t"]), rng.choice(["\n", "\n", "; ", " | "])
    rows = []
    for _ in range(4):
        lines, values = [], {}
        is_unlabelled = rng.random() < 0.25
        for entry in rng.sample(entries, len(entries) - rng.randint(1, 2)):
            label, kind = entry["labels"].split("|")[language], entry["pool"]
            if is_unlabelled and not entry.get("plain"):
                continue
            if is_unlabelled or rng.random() < 0.78:
                values[kind] = _value(kind, rng)
            shown = values.get(kind) or pick("blank", rng)
            lines.append(shown if is_unlabelled else label + joint + shown)
        text = gap.join(lines) or rng.choice(remarks())
        rows.append((text, {name: values.get(kind) for kind, (name, _) in asked.items()}))
    properties = {name: nullable("string", description) for name, description in asked.values()}
    return Group("generated forms", record(properties), rows)


def invoices(rng: random.Random) -> Group:
    seller, buyer = rng.choice([("seller", "buyer"), ("supplier", "client"), ("vendor", "bill_to")])
    what, count = rng.choice(["product", "description", "name"]), rng.choice(["qty", "quantity"])
    price, listed = rng.choice(["price", "unit_price", "each"]), rng.choice(["lines", "items"])
    detail = rng.choice(["email", "city"])
    party = record({"name": nullable("string"), detail: nullable("string")})
    item = record({what: {"type": "string"}, count: nullable("integer"), price: nullable("number")})
    currencies = rng.sample(list(_CURRENCIES), 3)
    optional = {
        "number": nullable("string", "the document's number"),
        seller: party,
        buyer: party,
        "total": nullable("number", "the sum to pay"),
        "tax": nullable("number"),
        "currency": {"enum": [*currencies, None]},
    }
    properties = {key: each for key, each in optional.items() if rng.random() < 0.65}
    properties |= {listed: list_of(item)} if rng.random() < 0.8 or len(properties) < 2 else {}
    rows = []
    for _ in range(2):
        layout, currency = rng.choice(templates()["invoice"]), rng.choice(currencies)
        money = (_CURRENCIES[currency] if rng.random() < 0.8 else "{}").format
        found: dict[str, Any] = {"number": digits(pick("reference", rng), rng)}
        found["currency"] = currency if money(1) != "1" else None
        shown = {"number": found["number"]}
        for key, role in ((seller, "seller"), (buyer, "buyer")):
            name = pick("firm" if key == seller else rng.choice(["firm", "person"]), rng)
            extra = email(name, rng) if detail == "email" else pick("place", rng)
            found[key] = {"name": name, detail: extra if rng.random() < 0.6 else None}
            shown[role] = rng.choice([", ", "\n"]).join(filter(None, found[key].values()))
        lines, found[listed], total = [], [], 0.0
        for _ in range(rng.randint(1, 4)):
            thing, many, each = pick("goods", rng), rng.randint(1, 12), rng.randint(80, 9000) / 100
            total += many * each
            prices = {"each": money(f"{each:.2f}"), "sum": money(f"{many * each:.2f}")}
            lines.append(layout["line"].format(thing=thing, many=many, **prices))
            found[listed].append({what: thing, count: many, price: each})
        found["tax"] = round(total * 0.2, 2) if "{tax}" in layout["text"] else None
        found["total"] = round(total + (found["tax"] or 0), 2)
        sums = {"net": total, "tax": found["tax"] or 0, "total": found["total"]}
        shown |= {key: money(f"{each:.2f}") for key, each in sums.items()}
        text = layout["text"].format(lines="\n".join(lines), **shown)
        rows.append((text, {key: found[key] for key in properties}))
    return Group("generated invoices", record(properties), rows)


def rosters(rng: random.Random) -> Group:
    """Things of one kind in running text, asked for as with `--many`."""
    roster = rng.choice(templates()["roster"])
    first, *others = roster["fields"]
    kinds = [first, *rng.sample(others, rng.randint(1, 2))]
    asked = {kind: named(roster["fields"][kind], rng) for kind in kinds}
    rows = []
    for _ in range(3):
        sentences, items = [], []
        for _ in range(rng.randint(1, 4)):
            if rng.random() < 0.35:
                sentences.append(pick("filler", rng))
                continue
            values = {kind: digits(pick(kind, rng), rng) for kind in roster["fields"]}
            said = rng.choice(roster["say"])
            sentences.append(said.format(**values))
            items.append({asked[x][0]: values[x] if f"{{{x}}}" in said else None for x in kinds})
        rows.append((" ".join(sentences), items))
    item = record({name: nullable("string", description) for name, description in asked.values()})
    return Group("generated rosters", list_of(item), rows)


def lists_with_exceptions(rng: random.Random) -> Group:
    subjects = rng.sample(templates()["list"], 2)
    names = [named(subject["field"], rng) for subject in subjects]
    properties: dict[str, Any] = {}
    pools = []
    for subject, (name, description) in zip(subjects, names, strict=True):
        pools.append(rng.sample(subject["things"].split("|"), 6))
        item = {"enum": pools[-1]} if rng.random() < 0.3 else {"type": "string"}
        properties[name] = list_of(item, description)
    flag = rng.choice(templates()["flag"])
    properties[flag["field"]] = nullable("boolean")
    rows = []
    for _ in range(5):
        sentences: list[str] = []
        output: dict[str, Any] = {}
        for subject, (name, _), things in zip(subjects, names, pools, strict=True):
            *kept, excepted = rng.sample(things, rng.randint(2, 5))
            joined = " and ".join(filter(None, [", ".join(kept[:-1]), kept[-1]]))
            said = rng.choice([*subject["say"], ""])
            sentences.append(said.format(yes=joined, no=excepted))
            output[name] = kept if "{yes}" in said else []
        answer = output[flag["field"]] = rng.choice([True, False, None])
        if answer is not None:
            sentences.append(rng.choice(flag["yes" if answer else "no"].split("|")))
        rng.shuffle(sentences)
        rows.append((" ".join(filter(None, sentences)) or rng.choice(remarks()), output))
    return Group("generated lists", record(properties), rows)
