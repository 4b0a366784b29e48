"""Has the model write one JSON value of any shape, with its grounded parts copied.

The model writes under the schema's matcher until a grounded value starts. That value is then
chosen apart, and writing goes on after it. Since a job may rewind, no choice is a dead end.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edgegram.grammar import exact_json
from edgegram.grounding import moments, nested
from edgegram.grounding.follower import Follower, Stop
from edgegram.grounding.freeing import grounding_removes_most, is_miscopied
from edgegram.grounding.naming import Origin
from edgegram.grounding.odds import ABSENT_BELOW, Trail, confidence, odds_of, odds_so_far
from edgegram.grounding.placed import Placed
from edgegram.grounding.position import Container, Position
from edgegram.grounding.session import NULL, Leaf, Part, Session, Spot, null_part
from edgegram.grounding.span_guide import Hopeless
from edgegram.grounding.spans import Copy, copy_span, quoted
from edgegram.grounding.values import Path, comparable, leaves, spell, value_at
from edgegram.runtime.requests import Generate, Job, Look
from edgegram.runtime.scoring import log_softmax
from edgegram.runtime.spacing import Spacing
from edgegram.text.source import Span, overlap

# The odds that the first value of an item needs, if the model began the item, and if it did not.
_LISTED_ABOVE, _UNASKED_ABOVE = -1.0, 0.3
_ROOM_FOR_AN_ITEM = 24  # tokens
# How often an item may recur if it holds no text, as the zeros of a vector do.
_MOST_PLAIN_REPEATS = 16
# A number as a string, perhaps with its currency.
_NUMERAL = re.compile(r"[-(]?(?:[$€£¥₹]|[A-Z]{3} )?-?\d[\d.,' ]*(?: ?[$€£]| [A-Z]{3})?\)?")


def write_value(session: Session, spot: Spot, is_free: bool = False) -> Job[Part]:
    """With `is_free`, nothing is grounded. A string that repeats its description is asked again."""
    part = yield from _Writing(session, spot, is_free).run()
    assert part is not None
    if part.data == NULL and not is_free and _is_list_of_numbers(session, spot):
        return (yield from _Writing(session, spot, is_free).unasked_list())
    if not _repeats_description(session, spot, part):
        return part
    again = _Writing(session, spot, is_free=True).open_string(shunned=part.value.encode())
    return (yield from again.run()) or part


def _is_list_of_numbers(session: Session, spot: Spot) -> bool:
    is_list = session.fields.at(spot.path).outline.types == {"array"} and spot.allows(b"[]")
    return is_list and spot.slack > 0 and session.fields.at((*spot.path, 0)).is_listed_number


def _repeats_description(session: Session, spot: Spot, part: Part) -> bool:
    field = session.fields.at(spot.path)
    if not (part.data.startswith(b'"') and field.is_judged) or field.outline.options:
        return False
    described = comparable(field.outline.description)
    is_repeated = bool(described) and comparable(part.value) == described
    return is_repeated and not part.leaves[spot.path].span


def write_likely(session: Session, spot: Spot, floor: float) -> Job[Part | None]:
    """A free value, unless its log-probability falls below `floor`."""
    return (yield from _Writing(session, spot, is_free=True).run(floor))


def write_string(
    session: Session, spot: Spot, blocked: Sequence[Span], hopeless: Hopeless | None
) -> Job[tuple[Part | None, Copy | None]]:
    """A span, or a free string where the field allows that and the model prefers it.

    Without `hopeless`, the field must have a value, so an unlikely span is better than none.
    """
    origin = session.fields.at(spot.path).strings
    may_be_free = origin is Origin.EITHER or (origin is Origin.PRESUMED and hopeless is None)
    copy = yield from copy_span(session, spot, blocked, None if may_be_free else hopeless)
    part = None
    if copy and copy.spans:
        odds = odds_of(copy.trail, session.cues(spot.path), copy.spans[0])
        leaf = Leaf(confidence(odds), copy.spans[0], grounded=True)
        part = Part(quoted(session.source, copy.spans[0]), {spot.path: leaf}, copy.is_cut)
    if may_be_free and copy and not copy.is_cut and grounding_removes_most(copy.trail, origin):
        free = yield from _Writing(session, spot, is_free=True).open_string().run()
        if not (free and part and is_miscopied(free.value, part.value, session, spot)):
            return free, None
    return part, copy


def _write_if_likely(
    session: Session, spot: Spot, blocked: Sequence[Span], floor: float
) -> Job[tuple[Part | None, Copy | None]]:
    cues = session.cues(spot.path)

    def is_unlikely(trail: Trail, span: Span) -> bool:
        return odds_so_far(trail, cues, span[0]) < floor

    part, copy = yield from write_string(session, spot, blocked, is_unlikely)
    is_doubted = part and copy and odds_of(copy.trail, cues, copy.spans[0]) < floor
    is_judged = session.fields.at(spot.path).is_judged
    return (None if is_doubted and not is_judged else part), copy


class _Writing:
    def __init__(self, session: Session, spot: Spot, is_free: bool) -> None:
        self._session, self._start, self._is_free = session, spot, is_free
        self._limit = len(spot.matcher.ending()) + spot.slack
        self._position = Position(spot.path)
        self._placed = Placed(session)
        self._is_cut = self._number_is_whole = False
        self._tail = self._shunned = b""

    def open_string(self, shunned: bytes = b"") -> "_Writing":
        """Settle that the value is a string, and not null or the end of an array."""
        self._position.extend(self._start.gap + b'"')
        self._placed.leaves[self._start.path], self._shunned = Leaf(), shunned
        return self

    def unasked_list(self) -> Job[Part]:
        """A list of numbers in place of null: empty, unless the text names some for it."""
        self._position.extend(self._start.gap + b"[")
        yield from self._try_one_more()
        return (yield from self.run()) or self._part()

    def run(self, floor: float = -math.inf) -> Job[Part | None]:
        while not self._position.is_done:
            self._tail = self._tail or (yield from self._next_mark())
            follower = self._follower(floor)
            if not follower.done:
                spot = self._spot()
                sampling = self._session.limited(len(spot.matcher.ending()) + spot.slack)
                prompt = self._session.tokens(spot.lead)
                spacing = Spacing(self._session.engine.vocab, self._position.in_string)
                output = yield Generate(prompt, spot.matcher, sampling, follower, spacing=spacing)
                if output.finish == "budget":
                    self._is_cut = True
                    self._position.extend(follower.unread)
                if output.finish == "budget" or not follower.done:
                    self._position.end_scalar()
                    break
            if follower.stop is Stop.HOPELESS:
                return None
            if follower.stop is Stop.REPEAT:
                self._close(self._position.containers[-1], drop_last=True)
            elif follower.stop is Stop.LAST_ITEM:
                depth = len(self._position.containers)
                yield from self._try_one_more()
                if len(self._position.containers) < depth:
                    self._tail = follower.unread[1:]
            elif follower.stop:
                yield from self._ground(follower.stop)
        return self._part()

    def _next_mark(self) -> Job[bytes]:
        """After a value that code has ended: a comma, or the end of what holds it.

        Models write `",` as one token. Left after a lone quote or bracket, they would always close.
        """
        position = self._position
        if position.in_string or not position.data.endswith((b'"', b"]", b"}")):
            return b""
        spot, closer = self._spot(), b"]" if position.containers[-1].is_array else b"}"
        if not (spot.slack and all(map(spot.matcher.allowed_length, (b",", closer)))):
            return b""
        tokens, vocab = self._session.tokens(spot.lead + b","), self._session.engine.vocab
        if not (ending := vocab.token_bytes(tokens[-1])[:-1]):
            return b""  # This vocabulary has the comma apart, so the model can still write it.
        chances = np.exp(log_softmax((yield Look(tokens[:-1]))[0]))
        going_on = chances[[tokens[-1], *vocab.tokens_starting_with(ending + b",")]].sum()
        closing = chances[vocab.tokens_starting_with(ending)].sum() - going_on
        return b"," if going_on > closing else b""

    def _follower(self, floor: float) -> Follower:
        fields = None if self._is_free else self._session.fields
        vocab = self._session.engine.vocab
        follower = Follower(
            vocab, self._position, self._placed.leaves, fields, self._is_repeat, floor
        )
        follower.must_close, self._number_is_whole = self._number_is_whole, False
        follower.shunned = self._shunned
        if self._position.data and not self._position.in_string:
            # What the model wrote after the last value, or else what is forced there, goes into
            # the same token as that value's end.
            matcher = self._spot().matcher
            tail = self._tail[: matcher.allowed_length(self._tail)] or matcher.forced_bytes()[:1]
            follower.advance(tail, 0.0)
        self._tail = b""
        return follower

    def _spot(self, gap: bytes = b"") -> Spot:
        """The place where the text ends, but before its last `gap`."""
        data, matcher = bytes(self._position.data.removesuffix(gap)), self._start.matcher.clone()
        slack = self._start.slack
        if data:
            matcher.accept_bytes(data)
            slack = self._limit - self._session.cost(data) - len(matcher.ending())
        return Spot(self._position.path, self._start.lead + data, matcher, max(0, slack), gap)

    def _try_one_more(self) -> Job[None]:
        """Small models end a list early, but name the next thing if they are made to go on."""
        position, session = self._position, self._session
        array, keys = position.containers[-1], session.fields.at(position.path).outline.keys
        opening = b", " if array.members else b""
        if session.fields.at(position.path).is_listed_number:
            yield from self._try_one_more_number(array, opening)
            return
        opening += b"{" + spell(keys[0]).encode() + b": " if keys else b""
        if self._spot().matcher.allowed_length(opening + b'"') <= len(opening):
            position.extend(b"]")
            return
        position.extend(opening)
        spot = self._spot(b" " if opening else b"")
        if spot.slack >= _ROOM_FOR_AN_ITEM:
            blocked = [*session.copied, *self._placed.said_before(spot.path)]
            part, copy = yield from _write_if_likely(session, spot, blocked, _UNASKED_ABOVE)
            if part and copy and not copy.is_cut and self._placed.may_follow(spot.path, copy.spans):
                self._take(spot, part, copy)
                return
        self._close(array)

    def _try_one_more_number(self, array: Container, opening: bytes) -> Job[None]:
        before, path = self._spot(), (*self._position.path[:-1], len(array.members))
        spans = nested.unasked_numbers(self._session, self._placed, path)
        may_go_on = any(
            before.matcher.allowed_length(opening + bytes([byte])) > len(opening)
            for byte in b"-0123456789"
        )
        if not (spans and may_go_on and before.slack >= _ROOM_FOR_AN_ITEM):
            self._position.extend(b"]")
            return
        self._position.extend(opening)
        spot = self._spot(b" " if opening else b"")
        if part := (yield from nested.number_among(self._session, spot, spans)):
            self._take(spot, part, None)
        else:
            self._close(array)

    def _ground(self, kind: Stop) -> Job[None]:
        session, spot = self._session, self._spot(b" " if self._position.data[-1:] == b" " else b"")
        field, part, copy = session.fields.at(spot.path), None, None
        if kind is Stop.NUMERAL:
            part = yield from _Writing(session, spot, is_free=True).open_string().run()
            kind = Stop.NUMBER if part and _NUMERAL.fullmatch(part.value) else Stop.STRING
        if kind is Stop.OPTION:
            part = yield from nested.option(session, self._placed, spot)
            part = part or (yield from write_stand_in(session, spot, is_lacking=False))
        elif kind is Stop.NUMBER:
            part = yield from self._read_number(spot)
        elif kind is Stop.MOMENT:
            part = yield from self._read_moment(spot)
        elif field.grounds_strings:
            part, copy = yield from self._copy(spot)
        if part is None:
            part, copy = (yield from self._without_a_value(spot, kind, copy)), None
        if part:
            self._take(spot, part, copy)

    def _copy(self, spot: Spot) -> Job[tuple[Part | None, Copy | None]]:
        session, taken = self._session, self._placed.of_rivals(spot.path)
        array = self._array_that_could_end()
        if array or self._may_be_null(spot):
            floor = _LISTED_ABOVE if array else ABSENT_BELOW
            part, copy = yield from _write_if_likely(session, spot, taken, floor)
        else:
            part, copy = yield from write_string(session, spot, taken * self._is_item, None)
        self._is_cut |= bool(copy and copy.is_cut)
        return part, copy

    def _read_number(self, spot: Spot) -> Job[Part | None]:
        field, may_be_null = self._session.fields.at(spot.path), self._may_be_null(spot)
        part = yield from nested.number(self._session, self._placed, spot, may_be_null)
        if part and field.is_listed_number and self._array_that_could_end():
            part = part if part.leaves[spot.path].span else None
        if part is None and not (may_be_null or field.is_listed_number or field.grounds_numbers):
            return (yield from write_stand_in(self._session, spot, is_lacking=False))
        return self._if_it_fits(part)

    def _read_moment(self, spot: Spot) -> Job[Part | None]:
        session, layouts = self._session, self._session.fields.at(spot.path).layouts
        is_spare = self._may_be_null(spot) or bool(self._is_item and self._array_that_could_end())
        part = yield from nested.moment(session, self._placed, spot, is_spare)
        if part is None and layouts and layouts.is_guessed:
            taken = self._placed.of_rivals(spot.path) + self._placed.used_before(spot.path)
            return (yield from _write_if_likely(session, spot, taken, ABSENT_BELOW))[0]
        return self._if_it_fits(part)

    def _if_it_fits(self, part: Part | None) -> Part | None:
        self._is_cut |= bool(part and part.is_cut)
        return None if part and part.is_cut else part

    def _without_a_value(self, spot: Spot, kind: Stop, copy: Copy | None) -> Job[Part | None]:
        """Null or a stand-in; or None, if the array or the object has ended here instead."""
        containers, array = self._position.containers, self._array_that_could_end()
        is_name = kind is Stop.STRING and array is not None and self._is_named_by(spot.path)
        if array and (is_name or not self._may_be_null(spot)) and self._close(array):
            return None
        if spot.allows(NULL):
            return null_part(spot.path, copy.trail.first if copy else -math.inf)
        if containers and not (self._is_item or copy) and self._close(containers[-1]):
            return None
        part = yield from write_stand_in(self._session, spot, kind is not Stop.NUMBER and not copy)
        return moments.note_guess(self._session, spot, part) if kind is Stop.MOMENT else part

    @property
    def _is_item(self) -> bool:
        return bool(self._position.containers) and self._position.containers[-1].is_array

    def _may_be_null(self, spot: Spot) -> bool:
        return not self._is_item and spot.allows(NULL)

    def _take(self, spot: Spot, part: Part, copy: Copy | None) -> None:
        containers = self._position.containers
        if copy:
            leaf = part.leaves[spot.path]
            leaf.span = self._placed.first_unused(spot.path, copy.spans)
            part.data, self._tail = quoted(self._session.source, leaf.span), copy.tail
        self._is_cut |= part.is_cut
        self._placed.leaves.update(part.leaves)
        self._position.extend(part.data)
        self._number_is_whole = self._position.in_scalar
        if not containers:
            self._position.end_scalar()
        elif containers[-1].is_array and not self._number_is_whole and self._is_repeat():
            self._close(containers[-1], drop_last=True)

    def _array_that_could_end(self) -> Container | None:
        """The array whose next item the coming value would begin, if it may end without it."""
        for container in reversed(self._position.containers):
            if container.is_array:
                return container if self._may_close(container, container.settled) else None
            if container.members:
                break
        return None

    def _is_named_by(self, path: Path) -> bool:
        """Whether this is its item's name, or the only thing that it copies."""
        fields = self._session.fields
        others = (fields.at((*path[:-1], key)) for key in fields.at(path[:-1]).outline.keys)
        copied = sum(each.outline.types == {"string"} and not each.is_judged for each in others)
        return copied == 1 or path[-1] == "name"

    def _may_close(self, container: Container, end: int) -> bool:
        text = bytes(self._position.data[:end]) + (b"]" if container.is_array else b"}")
        return self._start.matcher.allowed_length(text) == len(text)

    def _close(self, container: Container, drop_last: bool = False) -> bool:
        """End `container` after its last whole member, or the one before, if the schema agrees."""
        end = _end_before_last(container) if drop_last else container.settled
        if not self._may_close(container, end):
            return False
        text = bytes(self._position.data[:end]) + (b"]" if container.is_array else b"}")
        depth = len(self._start.path) + self._position.containers.index(container)
        self._placed.drop(self._position.path[: depth + 1])
        self._position, self._tail = Position(self._start.path, text), b""
        return True

    def _is_repeat(self) -> bool:
        """Whether the item just written adds nothing, and its array could end without it."""
        array, path = self._position.containers[-1], self._position.path
        *earlier, text = (self._position.data[start:end] for start, end in array.members)
        item = exact_json.loads(text)
        values = [value for _, value in leaves(item) if value is not None]
        counts = [len(self._session.places(value)) for value in values if isinstance(value, str)]
        most = min(filter(None, counts), default=1 if counts else _MOST_PLAIN_REPEATS)
        reuses = [
            any(overlap(leaf.span, span) for span in self._placed.used_before(inner))
            for inner, leaf in self._placed.leaves.items()
            if leaf.span and leaf.grounded and inner[: len(path)] == path
        ]
        is_blank = isinstance(item, dict) and bool(item) and not values
        adds_nothing = is_blank or earlier.count(text) >= most or (bool(reuses) and all(reuses))
        return adds_nothing and self._may_close(array, _end_before_last(array))

    def _part(self) -> Part:
        part = Part(bytes(self._position.data.lstrip()), {}, self._is_cut)
        value, depth = part.value, len(self._start.path)
        for path, _ in leaves(value, self._start.path):
            # The ending that a budget adds is not the model's choice.
            leaf = part.leaves[path] = self._placed.leaves.setdefault(path, Leaf(-math.inf))
            if leaf.span is None and (
                places := self._session.places(value_at(value, path[depth:]))
            ):
                leaf.span = self._placed.first_unused(path, places)
        return part


def write_stand_in(session: Session, spot: Spot, is_lacking: bool) -> Job[Part]:
    """A free value where a grounded one is needed but none was found."""
    is_lacking &= session.fields.at(spot.path).strings is Origin.COPIED
    part = yield from write_value(session, replace(spot, slack=0) if is_lacking else spot, True)
    for leaf in part.leaves.values():
        leaf.is_lacking = is_lacking
    part.is_cut &= not is_lacking
    return part


def _end_before_last(array: Container) -> int:
    return array.members[-2][1] if len(array.members) > 1 else array.start + 1
