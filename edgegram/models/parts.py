"""A model may be split over several files, which llama.cpp finds by the first one's name."""

import re
from pathlib import Path

_NUMBERED = re.compile(r"(?P<stem>.*)-\d{5}-of-(?P<count>\d{5})\.gguf", re.DOTALL)


def part_names(name: str) -> list[str]:
    """All the parts of the model that has this file, in order. Most have only the one."""
    found = _NUMBERED.fullmatch(name)
    numbers = range(1, int(found["count"]) + 1) if found else ()
    return [f"{found['stem']}-{n:05}-of-{found['count']}.gguf" for n in numbers if found] or [name]


def part_paths(path: Path) -> list[Path]:
    return [path.with_name(name) for name in part_names(path.name)]


def numbering(name: str) -> str:
    """What the first part's name has before `.gguf`, if there are parts."""
    found = _NUMBERED.fullmatch(name)
    return f"-00001-of-{found['count']}" if found else ""
