"""Whether a field holds a date, a time or a duration, and how it spells one."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timezone

from edgegram.grammar.schema.backtracking import PatternError, search
from edgegram.grammar.schema.outline import Outline
from edgegram.text.durations import Duration
from edgegram.text.moments import Kind

# In a layout, F is any fraction of a second, f is milliseconds, and Z is the zone. A layout that
# ends in a plain Z is in UTC.
_ISO_DAY = "{Y}-{M}-{D}"
_DAYS = (
    *(_ISO_DAY, "{Y}/{M}/{D}", "{Y}.{M}.{D}", "{D}.{M}.{Y}", "{Y}-{M}"),
    *("{M}/{D}/{Y}", "{D}/{M}/{Y}", "{D}-{M}-{Y}", "{M}-{D}-{Y}"),
)
_CLOCKS = tuple(
    clock + zone
    for clock in ("{h}:{m}:{s}{F}", "{h}:{m}:{s}", "{h}:{m}:{s}.{f}", "{h}:{m}")
    for zone in ("", "{Z}", "Z")
)
_LAYOUTS = {
    Kind.DATE: _DAYS,
    Kind.TIME: (*_CLOCKS, "{i}:{m} {P}"),
    Kind.DATE_TIME: tuple(_ISO_DAY + joint + clock for joint in "T " for clock in _CLOCKS),
}
_SAMPLE = datetime(2025, 11, 23, 10, 45, 36)
_DESCRIBED = re.compile(
    r"""\b(?:(?P<day>(?:yyyy|mm|dd)(?P<mark>[-/.])(?:mm|dd)(?:(?P=mark)(?:yyyy|dd))?)
    (?:(?P<joint>[t\ ])(?=hh)|\b))?(?P<clock>hh:mm(?::ss)?(?:z|\ am/pm)?\b)?(?<=[a-z])""",
    re.IGNORECASE | re.VERBOSE,
)
_NAMES_A_STANDARD = re.compile(r"\b(?:iso[- ]?8601|rfc[- ]?3339)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Layouts:
    kind: Kind
    layouts: tuple[str, ...]
    is_guessed: bool = False
    """Whether only a pattern says so. Such a pattern may also be that of a code."""

    def spellings(self, value: datetime | Duration, order: str | None) -> list[str]:
        """The best first: with the zone if the text gives one, and else without."""
        if isinstance(value, Duration):
            return [value.iso()]
        has_zone = value.tzinfo is not None

        def rank(layout: str) -> tuple[bool, bool]:
            is_against_order = layout.startswith("{M}") and order == "DMY"
            return layout.endswith(("Z", "{Z}")) != has_zone, is_against_order

        return [_spelt(value, layout) for layout in sorted(self.layouts, key=rank)]


def layouts_of(outline: Outline, name: list[str], examples: Sequence[str]) -> Layouts | None:
    """By its format, its description, its pattern, or `examples` that are not in their texts."""
    if "string" not in outline.types or outline.has("enum", "const"):
        return None
    for kind in Kind:
        if outline.first("format") == kind.value:
            return Layouts(kind, _LAYOUTS.get(kind, ()))
    if outline.has("format"):
        return None
    if described := _described(outline.description, name):
        return described
    if isinstance(pattern := outline.first("pattern"), str):
        with suppress(PatternError):
            return _of_pattern(pattern)
    shapes = {re.sub(r"\d", "0", value) for value in examples}
    for kind, layouts in _LAYOUTS.items() if examples else ():
        if fitting := [x for x in layouts if {re.sub(r"\d", "0", _spelt(_SAMPLE, x))} == shapes]:
            return Layouts(kind, tuple(fitting))
    return None


def _described(description: str, name: list[str]) -> Layouts | None:
    for found in _DESCRIBED.finditer(description):
        day, clock = (found["day"] or "").lower(), (found["clock"] or "").lower()
        day = day.replace("yyyy", "{Y}").replace("mm", "{M}").replace("dd", "{D}")
        clock = clock.replace("hh", "{i}" if "am/pm" in clock else "{h}").replace("am/pm", "{P}")
        clock = clock.replace("mm", "{m}").replace("ss", "{s}").replace("z", "Z")
        if day and clock:
            return Layouts(Kind.DATE_TIME, (day + found["joint"].upper() + clock,))
        if day or clock:
            return Layouts(Kind.DATE if day else Kind.TIME, (day or clock,))
    if not _NAMES_A_STANDARD.search(description):
        return None
    words = {*name, *re.findall(r"[a-z]+", description.lower())}
    kind = Kind.DATE_TIME if words & {"time", "datetime", "timestamp"} else Kind.DATE
    kind = Kind.DURATION if "duration" in words else kind
    return Layouts(kind, _LAYOUTS.get(kind, ())[: 1 if kind is Kind.DATE else 2])


def _of_pattern(pattern: str) -> Layouts | None:
    """A pattern spells a date if it takes one, and not the same with other marks or lengths."""
    if any(search(pattern, sample) for sample in ("PT1H30M", "P3D")):
        is_narrow = not any(search(pattern, other) for other in ("AB1C30D", "A3B"))
        return Layouts(Kind.DURATION, (), is_guessed=True) if is_narrow else None
    for kind, layouts in _LAYOUTS.items():
        samples = {layout: _spelt(_SAMPLE, layout) for layout in layouts}
        fitting = [
            layout
            for layout, sample in samples.items()
            if search(pattern, sample) and not any(search(pattern, x) for x in _mangled(sample))
        ]
        if fitting:
            return Layouts(kind, tuple(fitting), is_guessed=True)
    return None


def _mangled(sample: str) -> Iterator[str]:
    yield from (re.sub(r"\d+", "1", sample), re.sub(r"\D", "0", sample), re.sub(r"\d", "a", sample))


def _spelt(value: datetime, layout: str) -> str:
    if layout.endswith("Z") and value.tzinfo:
        value = value.astimezone(timezone.utc)
    fraction = f"{value.microsecond:06}"
    return layout.format(
        **{"Y": f"{value.year:04}", "M": f"{value.month:02}", "D": f"{value.day:02}"},
        **{"h": f"{value.hour:02}", "m": f"{value.minute:02}", "s": f"{value.second:02}"},
        F=f".{fraction.removesuffix('000')}" if value.microsecond else "",
        f=fraction[:3],
        i=f"{(value.hour - 1) % 12 + 1:02}",
        P="AM" if value.hour < 12 else "PM",
        Z=value.isoformat()[-6:] if value.utcoffset() else "Z",
    )
