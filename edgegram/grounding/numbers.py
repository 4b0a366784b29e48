"""Has the model point at one of the record's numbers, which code then reads.

The model writes a number with no regard to the schema, whose mask would bend 45 into 5. What it
wrote is then looked for in the record, where 2 may be the start of `2/3` or of `2k`.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import lru_cache

import numpy as np

from edgegram.grammar.grammar import Grammar
from edgegram.grounding.asker import Asker
from edgegram.grounding.choices import weigh_values
from edgegram.grounding.cues import is_labelled
from edgegram.grounding.cursor import Cursor
from edgegram.grounding.field import Field
from edgegram.grounding.question import Candidate, Refused
from edgegram.mask.compiled import CompiledGrammar
from edgegram.mask.vocabulary import Vocabulary
from edgegram.runtime.requests import Generate, Guide, Job
from edgegram.text.durations import SECONDS_IN, Duration
from edgegram.text.english import PARTS_OF_A_DATE
from edgegram.text.mentions import stems
from edgegram.text.moments import Kind
from edgegram.text.numbers import Number, find_codes
from edgegram.text.source import Span

_NUMBER = r"-?\d{1,30}(?:\.\d{1,30})?"
_ENDING = r'[,})\]/\n ][,})\]"\n ]{0,8}'
_WHOLE = re.compile(rf"\s*({_NUMBER})(?=[^\d.])".encode())
# Against a number that the text lacks, one that it has needs this share of the probability: if the
# schema allows it, and if not, where the model will have been shy of it.
_ENOUGH, _ENOUGH_IF_REFUSED = math.log(0.1), math.log(0.01)
# A rounded fraction, as models write it: 0.66 or 0.67 for two thirds.
_ROUNDING = Decimal("0.01")
_MOST_WEIGHED, _MOST_PLACES = 64, 8
_LABELLED = 3.0  # nats


def number_candidates(
    asker: Asker, cursor: Cursor, blocked: Sequence[Span]
) -> Job[list[Candidate]]:
    """The record's number at each of its places or, with no span, one that the model worked out."""
    field = asker.fields.at(cursor.path)
    is_listed = field.is_item and not field.is_judged
    numbers = _unblocked(_numbers(asker, field), [*blocked, *(_pieces(asker, field) * is_listed)])
    if (field.is_strict or is_listed) and not numbers:
        return []
    wish, logprob = yield from _wish(asker, cursor)
    matches = _in_order(asker, field, list(_matches(wish, numbers, asker, cursor)))
    read = (_read(asker, cursor, each, numbers, logprob) for each in matches[:_MOST_PLACES])
    if found := [each for each in read if each]:
        return [each for each in found if each.data == found[0].data]
    rivals = _in_order(asker, field, [number for number in numbers if not number.better])
    if field.is_strict:
        rivals = [number for number in rivals if _spelling(cursor, field, number)]
    elif field.is_judged:
        rivals = [number for number in rivals if _is_labelled(asker, field, number)]
    if rivals:
        rival, score, lead = yield from _best_rival(asker, cursor, rivals[:_MOST_WEIGHED], wish)
        enough = _ENOUGH if _spelling(cursor, field, rival) else _ENOUGH_IF_REFUSED
        # A model that cannot read `¾` still means it.
        is_misread = bool(wish) and _is_hard(_text(asker, rival))
        if field.is_strict or is_listed or lead >= enough or is_misread:
            score = max(score, logprob + _ENOUGH) if is_misread else score
            if candidate := _read(asker, cursor, rival, numbers, score):
                return [candidate]
    data = _spelling(cursor, field, Number(wish, (0, 0)))
    return [Candidate(data, logprob, None, {"unstated": 1})] if data and not field.is_strict else []


def _unblocked(numbers: list[Number], blocked: Sequence[Span]) -> list[Number]:
    taken = {at for span in blocked for at in range(*span)}
    return [number for number in numbers if taken.isdisjoint(range(*number.span))]


def _pieces(asker: Asker, field: Field) -> list[Span]:
    """For a list: the versions, addresses, dates and times, whose digits are no numbers."""
    if not field.is_item:
        return []
    is_temporal = not field.label.isdisjoint(stems(PARTS_OF_A_DATE))
    dates = [] if is_temporal else asker.moments(field).of(Kind.DATE_TIME)
    return [*find_codes(asker.source.text), *(x.span for x in dates if not x.is_relative)]


class _Listener(Guide):
    def __init__(self) -> None:
        self.data, self.logprob = b"", 0.0

    @property
    def done(self) -> bool:
        return bool(_WHOLE.match(self.data))

    def advance(self, data: bytes, logprob: float) -> None:
        self.data += data
        # Whether a comma or a brace follows says nothing of the value.
        self.logprob += 0.0 if self.done else logprob


def _wish(asker: Asker, cursor: Cursor) -> Job[tuple[Decimal, float]]:
    sampling = replace(asker.sampling, max_tokens=None)
    if asker.fields.at(cursor.path).is_strict:
        sampling = replace(sampling, temperature=0.0)
    matcher = _any_number(asker.engine.vocab, cursor.gap).matcher()
    listener = _Listener()
    yield Generate(asker.tokens(cursor.lead), matcher, sampling, listener)
    found = _WHOLE.match(listener.data + b",")
    assert found is not None
    return Decimal(found[1].decode()), listener.logprob


@lru_cache(maxsize=8)
def _any_number(vocab: Vocabulary, gap: bytes) -> CompiledGrammar:
    pattern = f"{gap.decode()}{_NUMBER}(?:{_ENDING})?"
    return Grammar.from_regex(pattern).compile(vocab, cache=False)


def _numbers(asker: Asker, field: Field) -> list[Number]:
    """For a field such as `minutes`, each length of time is a number too."""
    if field.time_unit is None:
        return asker.numbers
    lengths = []
    for moment in asker.moments(field).of(Kind.DURATION):
        if isinstance(moment.value, Duration) and (seconds := moment.value.seconds()):
            count = seconds / SECONDS_IN[field.time_unit]
            exact = Decimal(count.numerator) / count.denominator
            lengths.append(Number(round(exact, 3).normalize() + 0, moment.span))
    # Beside `hours`, a field for `minutes` has only its own part.
    units = {other.time_unit for other in asker.fields.beside(field)} - {None, field.time_unit}
    wholes = [] if units else lengths
    inside = {at: length for length in wholes for at in range(*length.span)}
    return [
        *(n._replace(better=inside.get(n.span[0], n.better)) for n in asker.numbers),
        *lengths,
    ]


def _matches(
    wish: Decimal, numbers: list[Number], asker: Asker, cursor: Cursor
) -> Iterator[Number]:
    """The numbers that the model may have meant: it may stop at a separator, or leave that out."""
    field, digits = asker.fields.at(cursor.path), re.sub(r"\D", "", f"{wish:f}")
    yield from (n for n in numbers if abs(n.value - wish) <= _ROUNDING * n.is_rounded)
    for number in numbers:
        if not number.better and len(groups := re.findall(r"\d+", _text(asker, number))) > 1:
            whole = "".join(groups)
            is_start = len(digits) >= len(groups[0]) and whole.startswith(digits)
            # All the digits of 12.50 are a right answer for a whole number of cents.
            if is_start and (digits != whole or _spelling(cursor, field, number)):
                yield number


def _in_order(asker: Asker, field: Field, numbers: list[Number]) -> list[Number]:
    """First those beside the field's name, then those that stand by themselves."""

    def rank(number: Number) -> tuple[bool, bool]:
        return not _is_labelled(asker, field, number.best), _is_hard(_text(asker, number.best))

    return sorted(numbers, key=rank)


def _is_labelled(asker: Asker, field: Field, number: Number) -> bool:
    return is_labelled(asker.fields, asker.mentions, field, number.span)


def _read(
    asker: Asker, cursor: Cursor, number: Number, numbers: list[Number], logprob: float
) -> Candidate | None:
    """None if the schema refuses it, and the text does not surely give it for this field."""
    field, best = asker.fields.at(cursor.path), number.best
    text = _text(asker, best)
    # A rating of 3/4 is 3, and `revenue_millions` for "2 million" is 2.
    is_as_written = ("/" in text and field.is_judged) or (
        field.names_a_scale and text[-1].isalpha()
    )
    readings = [number if is_as_written else best]
    readings += [other for other in numbers if other.span == best.span]
    readings += [number] if re.search(r"[/(]", text) else []
    if asker.source.text[best.span[1] : best.span[1] + 2].lstrip().startswith("%"):
        readings.append(Number(best.value / 100, best.span))
    for reading in readings:
        if data := _spelling(cursor, field, reading):
            return Candidate(data, logprob, reading.span, is_grounded=True)
    if field.is_judged and not _is_labelled(asker, field, best):
        return None
    stand_in, refused = cursor.shortest(asker.engine.vocab), Refused(text, best.value)
    return Candidate(stand_in, logprob, best.span, refused=refused)


def _best_rival(
    asker: Asker, cursor: Cursor, rivals: list[Number], wish: Decimal
) -> Job[tuple[Number, float, float]]:
    """The likeliest of `rivals`, its log-probability, and how far it is ahead of `wish`."""
    by_text: dict[bytes, Number] = {}
    for number in rivals:
        by_text.setdefault(number.spellings()[0].encode(), number)
    values = [*by_text, *{f"{wish:f}".encode()} - by_text.keys()]
    field = asker.fields.at(cursor.path)
    labels = [_LABELLED * _is_labelled(asker, field, number) for number in by_text.values()]
    bonuses = [*labels, 0.0][: len(values)]
    scores = yield from weigh_values(asker, cursor, values, bonuses)
    best = int(np.argmax(scores[: len(labels)] + labels))
    lead = scores[best] + labels[best] - scores[values.index(f"{wish:f}".encode())]
    return by_text[values[best]], float(scores[best]), float(lead)


def _spelling(cursor: Cursor, field: Field, number: Number) -> bytes | None:
    """A number where the schema has one, even if it would also take a string, as for a Decimal."""
    quote = "" if "number" in field.outline.types else '"'
    texts = (f"{quote}{text}{quote}".encode() for text in number.spellings())
    return next((text for text in texts if cursor.allows(text)), None)


def _text(asker: Asker, number: Number) -> str:
    return asker.source.text[slice(*number.span)]


def _is_hard(text: str) -> bool:
    """Whether it takes more than copying its digits."""
    return not re.fullmatch(r"-?\d+(?:\.\d+)?|[^\W\d¼-¾⅐-⅞]+", text)
