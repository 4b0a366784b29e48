"""Log lines in layouts that are drawn at random."""

import random
from collections.abc import Callable
from datetime import datetime, timedelta

from training.corpus import Group
from training.generated.parts import digits, handle, named, nullable, pick, record

_STAMPS = (
    "%Y-%m-%d %H:%M:%S|%Y-%m-%dT%H:%M:%SZ|%d/%b/%Y:%H:%M:%S|%b %d %H:%M:%S|%H:%M:%S|%d.%m.%y %H:%M"
)
_FRAMES = ("{}", "{}", "{}", "[{}]", "({})", "{}:", "<{}>", '"{}"')
_Draw = Callable[[random.Random], object]
# Each field with the words that may introduce it.
_FIELDS: dict[str, tuple[str, _Draw]] = {
    "level/severity: the log level": ("level", lambda r: pick("level", r)),
    "service/component/program: what wrote the line": ("app", lambda r: pick("service", r)),
    "host/node/server: the machine": ("host node", lambda r: digits(pick("machine", r), r)),
    "ip/client_ip/source: the caller's address": ("src client", lambda r: digits("1#.#.1##.##", r)),
    "user/account/login: who acted": ("user by", lambda r: handle(pick("person", r))),
    "path/resource/file: what was asked for": ("path uri", lambda r: pick("path", r)),
    "status/code: the result code": ("status rc", lambda r: r.choice([200, 204, 302, 404, 503])),
    "latency_ms/elapsed: how long it took": ("took ms", lambda r: r.randrange(2, 4000)),
    "size/length: bytes sent": ("len bytes", lambda r: r.randrange(20, 90000)),
    "request_id/trace: its identifier": ("id req", lambda r: digits("?#?#-##?", r).lower()),
    "version/release: the software version": ("v ver", lambda r: digits("#.##.#", r)),
    "device/interface: the hardware": ("dev", lambda r: digits(pick("device", r), r)),
    "thread/worker: the thread's number": ("tid thread", lambda r: r.randrange(2, 30000)),
}
_STAMP = "time/timestamp/logged_at: when it happened, as written"
_MESSAGE = "message/event/text: the free text at the end"


def log_lines(rng: random.Random) -> Group:
    shown = rng.sample(list(_FIELDS), rng.randint(3, 5))
    lacking = rng.sample([spec for spec in _FIELDS if spec not in shown], rng.randint(0, 2))
    stamp, gap = rng.choice(_STAMPS.split("|")), rng.choice([" ", " ", " ", " | ", ", ", " - "])
    joint = rng.choice(["=", "=", ":", " "])
    frames = {}
    for spec in shown:
        labels, draw = _FIELDS[spec]
        is_labelled = rng.random() < (0.8 if isinstance(draw(rng), int) else 0.3)
        label = rng.choice(labels.split()) + joint + "{}"
        frames[spec] = label if is_labelled else rng.choice(_FRAMES)
    gaps = [gap if rng.random() < 0.85 else rng.choice("@:#") for _ in shown]
    asked = rng.sample([_STAMP, _MESSAGE, *shown], 4 + (len(shown) > 3)) + lacking
    names = {spec: named(spec, rng) for spec in asked}
    rows = []
    for _ in range(3):
        moment = datetime(2021, 1, 1) + timedelta(seconds=rng.randrange(10**8))
        values: dict[str, object] = {_STAMP: moment.strftime(stamp)}
        line = f"{values[_STAMP]}{gap}"
        for spec, after in zip(shown, gaps, strict=True):
            if rng.random() < 0.88:
                values[spec] = _FIELDS[spec][1](rng)
                line += frames[spec].format(values[spec]) + (gap if spec == shown[-1] else after)
        message = pick("event", rng)
        if lacking and rng.random() < 0.6:
            labels, draw = _FIELDS[lacking[0]]
            values[lacking[0]] = draw(rng)
            message += f"{rng.choice([' ', ', ', ' for '])}{labels.split()[0]} {values[lacking[0]]}"
        values[_MESSAGE] = message
        rows.append((line + message, {names[spec][0]: values.get(spec) for spec in asked}))
    numeric = [spec for spec in _FIELDS if isinstance(_FIELDS[spec][1](rng), int)]
    properties = {
        name: nullable("integer" if spec in numeric else "string", description)
        for spec, (name, description) in names.items()
    }
    return Group("generated logs", record(properties), rows)
