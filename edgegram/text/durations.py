"""The lengths of time that a text names. Each pattern reads the text's gloss."""

import re
from dataclasses import dataclass
from fractions import Fraction

from edgegram.text.source import Span

SECONDS_IN = {"week": 604800, "day": 86400, "hour": 3600, "minute": 60, "second": 1}
UNITS = ("year", "month", *SECONDS_IN)
# The unit that takes a fraction of each, and how many of it make one.
_SMALLER = {
    **{"year": ("month", 12), "month": ("day", 30), "week": ("day", 7), "day": ("hour", 24)},
    **{"hour": ("minute", 60), "minute": ("second", 60)},
}
_SPELLINGS = {
    "year": "years?|yrs?",
    "month": "months?",
    "week": "weeks?|wks?|w",
    "day": "days?|nights?|d",
    "hour": "hours?|hrs?|h",
    "minute": "minutes?|mins?|m|分|분",
    "second": "seconds?|secs?|s|秒|초",
}
_UNIT = "|".join(f"(?P<{unit}>{spelt})" for unit, spelt in _SPELLINGS.items())
_PART = re.compile(
    rf"""(?:(?<![\d.,])(?P<count>\d{{1,9}}(?:[.,]\d{{1,3}})?)
    (?P<half>\ and\ a\ half|\ ?½|\ 1/2)?[-\ ]{{0,2}}
    |\b(?P<share>half|quarter|3\ quarters)[-\ ](?:of\ )?(?:an?\ )?(?=[a-z]{{3}})
    |\ban?\ (?=[a-z]{{3}}))(?:{_UNIT})(?![a-z])(?P<more>\ and\ a\ half)?""",
    re.VERBOSE,
)
_SHARES = {"half": Fraction(1, 2), "quarter": Fraction(1, 4), "3 quarters": Fraction(3, 4)}
_JOINT = re.compile(r" *,? *(?:and )?")
_BARE_MINUTES = re.compile(r" ?([0-5]\d)(?![\d:.,]| ?[a-z])")
_ISO = re.compile(
    r"""\bp(?=t?\d)(?:(\d{1,9})y)?(?:(\d{1,9})m)?(?:(\d{1,9})w)?(?:(\d{1,9})d)?
    (?:t(?:(\d{1,9})h)?(?:(\d{1,9})m)?(?:(\d{1,9})s)?)?(?<=[ymwdhs])\b""",
    re.VERBOSE,
)
_COLONS = re.compile(
    r"(?<![\d:])(?<!\bat )(?<!# )(\d{1,3}):([0-5]\d)(?::([0-5]\d))?(?![\d:]| ?[ap]\.?m)"
)


@dataclass(frozen=True)
class Duration:
    counts: dict[str, Fraction]
    """By unit, as the text gives them."""
    span: Span
    """In the gloss."""

    def seconds(self) -> Fraction | None:
        """None if it has months or years, which have no one length."""
        if not self.counts.keys() <= SECONDS_IN.keys():
            return None
        return sum((count * SECONDS_IN[unit] for unit, count in self.counts.items()), Fraction())

    def iso(self) -> str:
        """As RFC 3339 has it: whole numbers, no unit skipped, and weeks only by themselves."""
        counts = {unit: self.counts.get(unit, Fraction()) for unit in UNITS}
        if self.counts.keys() == {"week"} and counts["week"].denominator == 1:
            return f"P{counts['week']}W"
        for unit, (smaller, ratio) in _SMALLER.items():
            moved = counts[unit] if unit == "week" else counts[unit] % 1
            counts[unit] -= moved
            counts[smaller] += moved * ratio
        day = _run([counts[unit] for unit in ("year", "month", "day")], "YMD")
        clock = _run([counts[unit] for unit in ("hour", "minute", "second")], "HMS")
        return f"P{day}T{clock}" if clock else f"P{day or 'T0S'}"


def find_durations(text: str) -> list[Duration]:
    """If the text has no other, "3:45" is one, with two readings."""
    found = [_by_position(UNITS, each) for each in _ISO.finditer(text)]
    text = _ISO.sub(lambda each: "#" * len(each[0]), text)
    for part in _PART.finditer(text):
        unit = next(unit for unit in UNITS if part[unit])
        count = _SHARES.get(part["share"]) or Fraction((part["count"] or "1").replace(",", "."))
        counts, (start, end) = {unit: count}, part.span()
        counts[unit] += Fraction(1, 2) * bool(part["half"] or part["more"])
        if unit == "hour" and (minutes := _BARE_MINUTES.match(text, end)):
            counts["minute"], end = Fraction(minutes[1]), minutes.end()
        is_joined = found and _JOINT.fullmatch(text, found[-1].span[1], start)
        if is_joined and max(map(UNITS.index, found[-1].counts)) < UNITS.index(unit):
            earlier = found.pop()
            counts, start = earlier.counts | counts, earlier.span[0]
        found.append(Duration(counts, (start, end)))
    for each in () if found else _COLONS.finditer(text):
        found += [] if each[3] else [_by_position(("minute", "second"), each)]
        found.append(_by_position(("hour", "minute", "second"), each))
    return sorted(found, key=lambda duration: duration.span)


def _by_position(units: tuple[str, ...], found: re.Match[str]) -> Duration:
    pairs = zip(units, found.groups(), strict=False)
    return Duration({unit: Fraction(count) for unit, count in pairs if count}, found.span())


def _run(counts: list[Fraction], letters: str) -> str:
    used = [index for index, count in enumerate(counts) if round(count)]
    kept = range(used[0], used[-1] + 1) if used else ()
    return "".join(f"{round(counts[index])}{letters[index]}" for index in kept)
