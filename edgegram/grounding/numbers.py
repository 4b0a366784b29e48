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
from edgegram.grounding.choices import weigh
from edgegram.grounding.field import Field
from edgegram.grounding.session import Leaf, Part, Session, Spot, refused_part
from edgegram.mask.compiled import CompiledGrammar
from edgegram.mask.vocabulary import Vocabulary
from edgegram.runtime.requests import Generate, Guide, Job
from edgegram.text.durations import SECONDS_IN, Duration
from edgegram.text.moments import Kind
from edgegram.text.numbers import Number
from edgegram.text.source import Span

_NUMBER = r"-?\d{1,30}(?:\.\d{1,30})?"
_ENDING = r'[,}\]/\n ][,}\]"\n ]{0,8}'
_WHOLE = re.compile(rf"\s*(null|{_NUMBER}(?=[^\d.]))".encode())
# Against a number that the text lacks, one that it has needs this share of the probability: if the
# schema allows it, and if not, where the model will have been shy of it.
_ENOUGH, _ENOUGH_IF_REFUSED = math.log(0.1), math.log(0.01)
# A rounded fraction, as models write it: 0.66 or 0.67 for two thirds.
_ROUNDING = Decimal("0.01")
_MOST_WEIGHED = 64


def read_number(
    session: Session, spot: Spot, may_be_absent: bool, blocked: Sequence[Span] = ()
) -> Job[Part | None]:
    """The record's number or, with no span, one that the model worked out and the schema allows."""
    field = session.fields.at(spot.path)
    numbers = unblocked(_numbers(session, field), blocked)
    if field.grounds_numbers and not numbers:
        return None
    wish, logprob = yield from _wish(session, spot, may_be_absent and not field.grounds_numbers)
    if wish is None:
        return None
    matches = _in_order(session, spot, list(_matches(wish, numbers, session, spot)))
    if matches and (part := _read(session, spot, matches[0], numbers, logprob)):
        return part
    rivals = _in_order(session, spot, [number for number in numbers if not number.better])
    if field.grounds_numbers:
        rivals = [number for number in rivals if _spelling(spot, field, number)]
    elif field.may_be_worked_out:
        rivals = [number for number in rivals if session.label_odds(spot.path, number.span)]
    if rivals:
        rival, score, lead = yield from _best_rival(session, spot, rivals[:_MOST_WEIGHED], wish)
        enough = _ENOUGH if _spelling(spot, field, rival) else _ENOUGH_IF_REFUSED
        # A model that cannot read `¾` still means it.
        is_misread = bool(wish) and _is_hard(_text(session, rival))
        is_listed = field.is_listed_number and session.label_odds(spot.path, rival.span)
        if field.grounds_numbers or lead >= enough or is_misread or is_listed:
            score = max(score, logprob + _ENOUGH) if is_misread else score
            if part := _read(session, spot, rival, numbers, score):
                return part
    data = _spelling(spot, field, Number(wish, (0, 0)))
    return _part(session, spot, data, Leaf(logprob)) if data and not field.grounds_numbers else None


def unblocked(numbers: list[Number], blocked: Sequence[Span]) -> list[Number]:
    taken = {at for span in blocked for at in range(*span)}
    return [number for number in numbers if taken.isdisjoint(range(*number.span))]


class _Listener(Guide):
    def __init__(self) -> None:
        self.data, self.logprob = b"", 0.0

    @property
    def done(self) -> bool:
        return bool(_WHOLE.match(self.data))

    def advance(self, data: bytes, logprob: float) -> None:
        self.data += data
        # Whether a comma or a brace follows says nothing of the value.
        self.logprob += logprob if not self.done or self.data.endswith(b"null") else 0.0


def _wish(session: Session, spot: Spot, may_be_null: bool) -> Job[tuple[Decimal | None, float]]:
    is_copied = session.fields.at(spot.path).grounds_numbers
    sampling = replace(session.sampling, max_tokens=None)
    sampling = replace(sampling, temperature=0.0) if is_copied else sampling
    matcher = _any_number(session.engine.vocab, spot.gap, may_be_null).matcher()
    listener = _Listener()
    yield Generate(session.tokens(spot.lead), matcher, sampling, listener)
    found = _WHOLE.match(listener.data + b",")
    assert found is not None
    return None if found[1] == b"null" else Decimal(found[1].decode()), listener.logprob


@lru_cache(maxsize=8)
def _any_number(vocab: Vocabulary, gap: bytes, may_be_null: bool) -> CompiledGrammar:
    pattern = f"{gap.decode()}(?:{_NUMBER}(?:{_ENDING})?{'|null' * may_be_null})"
    return Grammar.from_regex(pattern).compile(vocab, cache=False)


def _numbers(session: Session, field: Field) -> list[Number]:
    """For a field such as `minutes`, each length of time is a number too."""
    if field.time_unit is None:
        return session.numbers
    lengths = []
    for moment in session.moments(field.path).of(Kind.DURATION):
        if isinstance(moment.value, Duration) and (seconds := moment.value.seconds()):
            count = seconds / SECONDS_IN[field.time_unit]
            exact = Decimal(count.numerator) / count.denominator
            lengths.append(Number(round(exact, 3).normalize() + 0, moment.span))
    # Beside `hours`, a field for `minutes` has only its own part.
    wholes = [] if session.fields.has_other_time_unit(field) else lengths
    inside = {at: length for length in wholes for at in range(*length.span)}
    return [
        *(n._replace(better=inside.get(n.span[0], n.better)) for n in session.numbers),
        *lengths,
    ]


def _matches(
    wish: Decimal, numbers: list[Number], session: Session, spot: Spot
) -> Iterator[Number]:
    """The numbers that the model may have meant: it may stop at a separator, or leave that out."""
    field, digits = session.fields.at(spot.path), re.sub(r"\D", "", f"{wish:f}")
    yield from (n for n in numbers if abs(n.value - wish) <= _ROUNDING * n.is_rounded)
    for number in numbers:
        if not number.better and len(groups := re.findall(r"\d+", _text(session, number))) > 1:
            whole = "".join(groups)
            is_start = len(digits) >= len(groups[0]) and whole.startswith(digits)
            # All the digits of 12.50 are a right answer for a whole number of cents.
            if is_start and (digits != whole or _spelling(spot, field, number)):
                yield number


def _in_order(session: Session, spot: Spot, numbers: list[Number]) -> list[Number]:
    """First those beside the field's name, then those that stand by themselves."""

    def rank(number: Number) -> tuple[float, bool]:
        return -session.label_odds(spot.path, number.best.span), _is_hard(
            _text(session, number.best)
        )

    return sorted(numbers, key=rank)


def _read(
    session: Session, spot: Spot, number: Number, numbers: list[Number], logprob: float
) -> Part | None:
    """None if the schema refuses it, and the text does not surely give it for this field."""
    field, best = session.fields.at(spot.path), number.best
    text = _text(session, best)
    # A rating of 3/4 is 3, and `revenue_millions` for "2 million" is 2.
    is_as_written = ("/" in text and field.is_judged) or (
        field.names_a_scale and text[-1].isalpha()
    )
    readings = [number if is_as_written else best]
    readings += [other for other in numbers if other.span == best.span]
    readings += [number] if re.search(r"[/(]", text) else []
    if session.source.text[best.span[1] : best.span[1] + 2].lstrip().startswith("%"):
        readings.append(Number(best.value / 100, best.span))
    for reading in readings:
        if data := _spelling(spot, field, reading):
            return _part(session, spot, data, Leaf(logprob, reading.span, is_read=True))
    if field.may_be_worked_out and not session.label_odds(spot.path, best.span):
        return None
    return refused_part(session, spot, text, best.span, best.value)


def _best_rival(
    session: Session, spot: Spot, rivals: list[Number], wish: Decimal
) -> Job[tuple[Number, float, float]]:
    """The likeliest of `rivals`, its log-probability, and how far it is ahead of `wish`."""
    by_text: dict[bytes, Number] = {}
    for number in rivals:
        by_text.setdefault(number.spellings()[0].encode(), number)
    values = [*by_text, *{f"{wish:f}".encode()} - by_text.keys()]
    labels = [session.label_odds(spot.path, number.span) for number in by_text.values()]
    bonuses = [*labels, 0.0][: len(values)]
    scores = yield from weigh(session, spot.lead + spot.gap, values, bonuses)
    best = int(np.argmax(scores[: len(labels)] + labels))
    lead = scores[best] + labels[best] - scores[values.index(f"{wish:f}".encode())]
    return by_text[values[best]], float(scores[best]), float(lead)


def _spelling(spot: Spot, field: Field, number: Number) -> bytes | None:
    """A number where the schema has one, even if it would also take a string, as for a Decimal."""
    quote = "" if "number" in field.outline.types else '"'
    texts = (f"{quote}{text}{quote}".encode() for text in number.spellings())
    return next((text for text in texts if spot.allows(text)), None)


def _part(session: Session, spot: Spot, data: bytes, leaf: Leaf) -> Part:
    return Part(data, {spot.path: leaf}, session.cost(data) > spot.slack + 1)


def _text(session: Session, number: Number) -> str:
    return session.source.text[slice(*number.span)]


def _is_hard(text: str) -> bool:
    """Whether it takes more than copying its digits."""
    return not re.fullmatch(r"-?\d+(?:\.\d+)?|[^\W\d¼-¾⅐-⅞]+", text)
