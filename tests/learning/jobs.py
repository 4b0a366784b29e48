"""Made-up labelled rows, drawn from a seed."""

import random

USERS = ["root", "ada", "backup", "www-data", "grace", "linus", "guest", "oracle"]
LOG_SCHEMA = "time, host, level INFO|WARN, user, port int, message"


def log_rows(count, seed=0):
    rng, rows = random.Random(seed), []
    for _ in range(count):
        user, port = rng.choice(USERS) + rng.choice(["", "2"]), rng.randrange(1024, 60000)
        level, message, has_user, has_port = rng.choice(
            [
                ("INFO", f"accepted key for {user} on port {port}", True, True),
                ("WARN", f"bad password, user={user}", True, False),
                ("INFO", f"listening on port {port}", False, True),
                ("WARN", "disk is nearly full", False, False),
            ]
        )
        time, host = (
            f"Dec {rng.randrange(10, 29)} 09:{rng.randrange(10, 60)}",
            rng.choice("abc") * 3,
        )
        output = {"time": time, "host": host, "level": level, "message": message}
        output |= {"user": user if has_user else None, "port": port if has_port else None}
        rows.append({"input": f"{time} {host} [{level}] {message}", "output": output})
    return rows


def _object(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


ORDER_SCHEMA = _object(
    buyer=_object(name={"type": "string"}, city={"type": ["string", "null"]}),
    due={"type": "string", "format": "date"},
    total={"type": "number"},
    urgent={"type": "boolean"},
    flags={"type": "array", "items": {"enum": ["gift", "fragile"]}},
    items={
        "type": "array",
        "items": _object(
            count={"type": "integer"}, thing={"type": "string"}, size={"enum": ["S", "L"]}
        ),
    },
)


def order_rows(count, seed=0):
    rng, rows = random.Random(seed), []
    for _ in range(count):
        name = rng.choice(["Ada", "Zoë", "Bo", "Ivan"]) + rng.choice([" King", " Müller", " Li"])
        city, day = rng.choice(["Oslo", "Lima", "New Delhi", None]), rng.randrange(13, 29)
        total, urgent = rng.randrange(100_001, 999_999) / 100, rng.random() < 0.5
        flags = [flag for flag in ("fragile", "gift") if rng.random() < 0.5]
        things = rng.sample(["lamp", "oak table", "rug", "mirror", "sofa"], rng.randint(1, 3))
        items = [
            {"count": number, "thing": thing, "size": rng.choice("SL")}
            for number, thing in zip(rng.sample(range(2, 10), 3), things, strict=False)
        ]
        sizes, notes = {"S": "tiny", "L": "huge"}, {"gift": " Wrap it.", "fragile": " It breaks."}
        listed = ", and after that ".join(
            f"{x['count']} x {x['thing']} ({sizes[x['size']]} as usual)" for x in items
        )
        text = (
            f"Order by {name}{f' from {city}' if city else ''}: {listed}. Pay ${total:,.2f} by "
            f"{day} March 2025.{' Hurry!' * urgent}{''.join(map(notes.get, flags))}"
        )
        output = {"buyer": {"name": name, "city": city}, "due": f"2025-03-{day}", "total": total}
        rows.append(
            {"input": text, "output": output | {"urgent": urgent, "flags": flags, "items": items}}
        )
    return rows
