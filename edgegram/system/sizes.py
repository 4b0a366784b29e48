"""Byte counts as people read and write them."""

import re

_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}


def format_size(size: float) -> str:
    if size >= 999.5e6:
        return f"{size / 1e9:.1f} GB"
    if size >= 999.5e3:
        return f"{size / 1e6:.0f} MB"
    return f"{size / 1e3:.0f} kB" if size >= 1e3 else f"{size:.0f} B"


def parse_size(text: str) -> int | None:
    """The bytes in "500MB", "1.5 G" or "2GiB"; None if the text is not a size."""
    match = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]+)?) *(?:([kmgt])(i?))?b?", text.strip().lower())
    if not match:
        return None
    unit = match[2] or ""
    return int(float(match[1]) * (1024 ** list(_UNITS).index(unit) if match[3] else _UNITS[unit]))
