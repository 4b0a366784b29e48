"""Short requests with many fields, most of them absent, that only their descriptions tell apart."""

import random
import re

from training.corpus import Group
from training.generated.parts import digits, named, nullable, pick, record, templates

_VALUE = re.compile(r"<(.*?)>")


def wishes(rng: random.Random) -> Group:
    domain = rng.choice(templates()["wishes"])
    slots = {spec: phrases.split("|") for spec, phrases in domain["slots"].items()}
    asked, properties = {}, {}
    for spec in rng.sample(list(slots), rng.randint(4, len(slots))):
        asked[spec], description = named(spec, rng)
        if description.endswith("such as"):
            shown = (_value(each, rng)[1] for each in rng.sample(slots[spec], rng.randint(1, 2)))
            description += " " + " or ".join(shown)
        properties[asked[spec]] = nullable("string", description)
    rows = []
    for _ in range(4):
        said = {
            x: _value(rng.choice(slots[x]), rng) for x in rng.sample(list(slots), rng.randint(1, 3))
        }
        text = " ".join([rng.choice(domain["open"].split("|")), *(x for x, _ in said.values())])
        rows.append((text, {key: said[x][1] if x in said else None for x, key in asked.items()}))
    return Group("generated wishes", record(properties), rows)


def _value(phrase: str, rng: random.Random) -> tuple[str, str]:
    """The phrase as it is said, and its value, which the template has in angle brackets."""
    phrase = digits(re.sub(r"\{(\w+)\}", lambda found: pick(found[1], rng), phrase), rng)
    return _VALUE.sub(r"\1", phrase), _VALUE.findall(phrase)[0]
