"""Decides for each field whether its value is copied from the record or written by the model."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property, reduce
from itertools import permutations
from typing import Any

from edgegram.tasks.kinds import kind_named
from edgegram.tasks.mentions import Mentions, topic
from edgegram.tasks.numbers import find_numbers
from edgegram.tasks.outline import Outline
from edgegram.tasks.values import Path, column, comparable, is_number, leaves


class Origin(Enum):
    COPIED = auto()
    """Always from the record: the user or the examples say so."""
    PRESUMED = auto()
    """From the record. If the record seems not to hold it: null, or else free."""
    EITHER = auto()
    """From the record, unless that removes most of the model's probability."""
    FREE = auto()
    """Not grounded, but a fact of the record, which may be absent."""
    WRITTEN = auto()
    """The model's own words or judgement."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_LANGUAGES = """english french german spanish italian portuguese dutch polish russian ukrainian
    turkish arabic hindi chinese japanese korean swedish danish norwegian finnish greek czech"""
# Any of these in a name marks a field that the model writes.
_WRITTEN_WORDS = _words(
    f"""summary synopsis gist tldr overview recap paraphrase rewrite rewritten translation
    translated category categories classification topic topics theme themes sentiment tone mood
    emotion intent reasoning rationale explanation justification analysis assessment verdict
    conclusion suggestion suggestions recommendation recommendations advice reply slug normalized
    normalised corrected inferred takeaway takeaways {_LANGUAGES}"""
)
# Unless it ends in one of these, as `category_id` and `reply_to` do.
_FACT_HEADS = _words("id code number date time url email address to by")
# A text may or may not spell out a field that has one of these as its whole name.
_EITHER_NAMES = _words(
    """title headline subject description abstract type kind class label labels tag tags keywords
    genre language lang status priority severity urgency reason cause answer response question
    comment comments note notes action purpose opinion thought thoughts definition meaning
    department industry domain style text content output result steps level rating score
    stars confidence team queue spam urgent toxic relevant positive negative complaint"""
)
_ASKS_TO_WRITE = re.compile(
    r"\b(summar|translat|paraphras|rephras|rewrit|classif|categori[sz]|explain|inferred"
    r"|(infer|invent|generate|guess|convert)\b|normali[sz]|own words"
    r"|(one|single|short|few|two)[- ](sentence|word)"
    rf"|in(to)? ({'|'.join(_LANGUAGES.split())}))",
    re.IGNORECASE,
)
_ASKS_TO_COPY = re.compile(r"\b(as (print|writt|word|spel|it appear)|verbatim|copied)", re.I)
# Values that other fields are often parts of, as a city is of an address.
_WHOLES = _words("address email url link path message text line quote title subject body sentence")
_NAME_PARTS = _words("name surname full first middle last given family")
_NAME_WORD = re.compile(r"[A-Z]+(?![a-z])|[^\W_][^\W_A-Z]*")
_MOST_REMEMBERED = 4096
# Shares of the examples' values that are in their texts. A rating can be there by chance.
_HALF, _MOST, _NEARLY_ALL = 0.5, 0.75, 0.9


@dataclass(frozen=True, eq=False)
class Field:
    path: Path
    outline: Outline
    mark: bool | None
    """Its own `x-grounded`, or that of the nearest value around it."""
    strings: Origin
    numbers: Origin
    lengths: tuple[int, float] | None
    """The bounds on a string's length, if nothing else constrains it."""
    is_spelt_out: bool
    """Whether the examples show that a text which has this field also has its words."""
    kind: re.Pattern[str] | None
    """How its values are spelt, if its name says and no example disagrees."""
    seen: tuple[str, ...]
    """Its strings in the examples."""

    @cached_property
    def column(self) -> Path:
        return column(self.path)

    @cached_property
    def head(self) -> str:
        """The last word of its name, which says what sort of thing it is."""
        return "".join(name_words(self.path)[-1:])

    @cached_property
    def is_name_part(self) -> bool:
        return self.head in ("name", "surname") and _NAME_PARTS.issuperset(name_words(self.path))

    @property
    def is_judged(self) -> bool:
        """Whether the model may have an answer that the text does not state."""
        origin = self.numbers if self.outline.types == {"number"} else self.strings
        return origin in (Origin.WRITTEN, Origin.EITHER)

    @property
    def grounds_strings(self) -> bool:
        return self.strings not in (Origin.FREE, Origin.WRITTEN)

    @property
    def grounds_numbers(self) -> bool:
        return self.numbers is Origin.COPIED


class Fields:
    """`ground` is True for all plain strings, False for none, and None to decide for each."""

    def __init__(
        self, schema: Any, ground: bool | None, examples: list[dict[str, Any]], instruction: str
    ) -> None:
        self._root, self._ground = Outline.of(schema), ground
        self._is_told_to_write = bool(_ASKS_TO_WRITE.search(instruction))
        self._known: dict[Path, Field] = {}
        self._in_text: defaultdict[tuple[Path, bool], list[bool]] = defaultdict(list)
        self._sharing: set[tuple[Path, Path]] = set()
        self._strings: defaultdict[Path, list[str]] = defaultdict(list)
        self._nulls: set[Path] = set()
        for example in examples:
            self._learn(example["input"], example["output"])

    def at(self, path: Path) -> Field:
        if path not in self._known:
            if len(self._known) >= _MOST_REMEMBERED:
                self._known.clear()
            self._known[path] = self._decide(path)
        return self._known[path]

    def has_null(self, path: Path) -> bool:
        """Whether an example has null here."""
        return column(path) in self._nulls

    def may_be_absent(self, key: str) -> bool:
        """Whether the schema seems to let a property of the root be null or left out."""
        return key not in self._root.required or self.at((key,)).outline.is_nullable

    def may_share(self, first: Path, second: Path) -> bool:
        """Whether two fields may have overlapping spans."""
        one, other = self.at(first), self.at(second)
        if (one.column, other.column) in self._sharing:
            return True
        if one.kind and other.kind:
            return False
        is_whole = one.head in _WHOLES or other.head in _WHOLES
        return one.head != other.head if is_whole else one.is_name_part and other.is_name_part

    def _learn(self, text: str, output: Any) -> None:
        letters, numbers = comparable(text), {float(n.value) for n in find_numbers(text)}
        strings = []
        for path, value in leaves(output):
            if value is None:
                self._nulls.add(column(path))
            elif is_number(value):
                self._in_text[column(path), True].append(value in numbers)
            elif isinstance(value, bool):
                is_named = bool(Mentions(text).of_any(topic_of(path, self._outline(path))))
                self._in_text[column(path), False].append(is_named)
            elif isinstance(value, str) and (spelt := comparable(value)):
                self._in_text[column(path), False].append(spelt in letters)
                self._strings[column(path)].append(value)
                strings.append((column(path), spelt))
        for (outer, whole), (inner, part) in permutations(strings, 2):
            if part in whole and letters.count(part) == 1:
                self._sharing |= {(outer, inner), (inner, outer)}

    def _outline(self, path: Path) -> Outline:
        return reduce(Outline.child, path, self._root)

    def _decide(self, path: Path) -> Field:
        parent = self.at(path[:-1]) if path else None
        outline = parent.outline.child(path[-1]) if parent else self._root
        mark = outline.first("x-grounded")
        if not isinstance(mark, bool):
            mark = parent.mark if parent else None
        is_plain = not outline.has("enum", "const", "pattern", "format")
        named = _origin_by_name(path, outline, parent)
        ungrounded = Origin.WRITTEN if named in (Origin.WRITTEN, Origin.EITHER) else Origin.FREE
        spelt = self._share_in_text(path, of_numbers=False)
        if mark is not None:
            strings = numbers = Origin.COPIED if mark else Origin.WRITTEN
        else:
            strings = ungrounded
            if is_plain and "string" in outline.types:
                strings = self._origin_of_strings(path, named)
            elif spelt is not None:
                strings = Origin.WRITTEN if spelt < _HALF and outline.options else Origin.FREE
            numbers = self._origin_of_numbers(path) or ungrounded
        lengths = _lengths(outline) if is_plain else None
        kind = kind_named(name_words(path)) if lengths == (0, math.inf) else None
        seen = tuple(self._strings.get(column(path), ()))
        if kind and not all(map(kind.fullmatch, seen)):
            kind = None
        return Field(
            path, outline, mark, strings, numbers, lengths, (spelt or 0) >= _MOST, kind, seen
        )

    def _origin_of_strings(self, path: Path, named: Origin) -> Origin:
        if self._ground:
            return Origin.COPIED
        origin = named
        if (share := self._share_in_text(path, of_numbers=False)) is not None:
            origin = Origin.WRITTEN if share < _HALF else Origin.EITHER
            if share >= _MOST and named is not Origin.WRITTEN:
                origin = Origin.COPIED
        elif named is Origin.PRESUMED and self._is_told_to_write:
            origin = Origin.EITHER
        if self._ground is None:
            return origin
        return Origin.WRITTEN if origin in (Origin.WRITTEN, Origin.EITHER) else Origin.FREE

    def _origin_of_numbers(self, path: Path) -> Origin | None:
        share = self._share_in_text(path, of_numbers=True)
        if share is None:
            return None
        if share >= _NEARLY_ALL and self._ground is not False:
            return Origin.COPIED
        return Origin.WRITTEN if share < _HALF else Origin.FREE

    def _share_in_text(self, path: Path, of_numbers: bool) -> float | None:
        found = self._in_text.get((column(path), of_numbers))
        return sum(found) / len(found) if found else None


def is_form(fields: Fields) -> bool:
    """Whether the schema is an object whose properties are valid or not each by itself."""
    root = fields.at(()).outline
    has_others = isinstance(root.first("additionalProperties"), dict)
    is_simple = not (root.is_entangled or root.has("enum", "const", "anyOf") or has_others)
    return is_simple and root.types == {"object"} and bool(root.keys)


def shown_in_example(fields: Fields, text: str, output: Any) -> Any:
    """An example's output as the model will be asked: what may be absent, in the text's order."""
    if not is_form(fields):
        return output

    def place(key: str) -> int:
        is_movable = not fields.at((key,)).is_judged and fields.may_be_absent(key)
        values = [value for _, value in leaves(output[key])] if is_movable else []
        return text.lower().find(str(values[0]).lower()) % (len(text) + 1) if values else -1

    keys = [key for key in fields.at(()).outline.keys if key in output]
    shown = (key for key in keys if output[key] is not None or fields.at((key,)).is_judged)
    return {key: output[key] for key in sorted(shown, key=place)}


def name_words(path: Path) -> list[str]:
    """The words of the last key in the path."""
    name = next((step for step in reversed(path) if isinstance(step, str)), "")
    return [word.lower() for word in _NAME_WORD.findall(name)]


def topic_of(path: Path, outline: Outline) -> frozenset[str]:
    return topic(" ".join([*name_words(path), outline.description]))


def _origin_by_name(path: Path, outline: Outline, parent: Field | None) -> Origin:
    words, description = name_words(path), outline.description
    if parent and isinstance(path[-1], int):
        description += " " + parent.outline.description
    if _ASKS_TO_COPY.search(description):
        return Origin.COPIED
    is_named_so = not _WRITTEN_WORDS.isdisjoint(words) and words[-1] not in _FACT_HEADS
    if is_named_so or _ASKS_TO_WRITE.search(description):
        return Origin.WRITTEN
    is_open = not words or " ".join(words).removeprefix("is ") in _EITHER_NAMES
    return Origin.EITHER if is_open else Origin.PRESUMED


def _lengths(outline: Outline) -> tuple[int, float] | None:
    bounded = [part for part in outline.parts if "minLength" in part or "maxLength" in part]
    if outline.is_entangled or len(bounded) > 1:
        return None
    least, most = outline.first("minLength"), outline.first("maxLength")
    return int(least or 0), math.inf if most is None else most
