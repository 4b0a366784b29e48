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
from edgegram.grounding import moments
from edgegram.grounding.follower import Follower, Stop
from edgegram.grounding.freeing import grounding_removes_most, is_miscopied
from edgegram.grounding.naming import Origin
from edgegram.grounding.numbers import read_number
from edgegram.grounding.odds import ABSENT_BELOW, Trail, confidence, odds_of, odds_so_far
from edgegram.grounding.options import choose_option
from edgegram.grounding.position import Container, Position
from edgegram.grounding.session import NULL, Leaf, Part, Session, Spot, null_part
from edgegram.grounding.span_guide import Hopeless
from edgegram.grounding.spans import Copy, copy_span, quoted
from edgegram.grounding.values import Path, column, comparable, leaves, spell, value_at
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
        self._leaves: dict[Path, Leaf] = {}
        self._is_cut = self._number_is_whole = False
        self._tail = self._shunned = b""

    def open_string(self, shunned: bytes = b"") -> "_Writing":
        """Settle that the value is a string, and not null or the end of an array."""
        self._position.extend(self._start.gap + b'"')
        self._leaves[self._start.path], self._shunned = Leaf(), shunned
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
        follower = Follower(vocab, self._position, self._leaves, fields, self._is_repeat, floor)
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
            blocked = [*session.copied, *self._said_before(spot.path)]
            part, copy = yield from _write_if_likely(session, spot, blocked, _UNASKED_ABOVE)
            if part and copy and not copy.is_cut and self._belongs(spot.path, copy.spans):
                self._take(spot, part, copy)
                return
        self._close(array)

    def _belongs(self, path: Path, spans: list[Span]) -> bool:
        """Where each key or item has a list of its own, an unasked thing must follow its last."""
        depth = max(at for at, step in enumerate(path) if isinstance(step, int))
        if not self._session.fields.is_one_of_many(path[:depth]):
            return True
        own = (leaf for other, leaf in self._leaves.items() if other[:depth] == path[:depth])
        ends = [leaf.span[1] for leaf in own if leaf.span]
        return any(0 <= span[0] - end <= len(", and an ") for span in spans for end in ends)

    def _try_one_more_number(self, array: Container, opening: bytes) -> Job[None]:
        """A number that the model did not ask for must have the list's name beside it."""
        session, path, before = self._session, self._position.path, self._spot()
        taken = [*self._used_before((*path[:-1], len(array.members))), *session.pieces(path)]
        labelled = [
            number.span
            for number in session.numbers
            if session.label_odds(path, number.span)
            and not any(overlap(number.span, span) for span in taken)
        ]
        may_go_on = any(
            before.matcher.allowed_length(opening + bytes([byte])) > len(opening)
            for byte in b"-0123456789"
        )
        if not (labelled and may_go_on and before.slack >= _ROOM_FOR_AN_ITEM):
            self._position.extend(b"]")
        else:
            self._position.extend(opening)
            spot = self._spot(b" " if opening else b"")
            others = [number.span for number in session.numbers if number.span not in labelled]
            others = [span for span in others if not any(overlap(span, x) for x in labelled)]
            part = yield from read_number(session, spot, False, [*taken, *others])
            if part and part.leaves[spot.path].is_read and not part.is_cut:
                self._take(spot, part, None)
            else:
                self._close(array)

    def _ground(self, kind: Stop) -> Job[None]:
        spot = self._spot(b" " if self._position.data.endswith(b" ") else b"")
        session, containers = self._session, self._position.containers
        taken = self._spans_of_rivals(spot.path)
        is_item = bool(containers) and containers[-1].is_array
        may_be_null = not is_item and spot.allows(NULL)
        array = self._array_that_could_end()
        copy = None
        if kind is Stop.OPTION:
            self._take(spot, (yield from self._choose(spot)), None)
            return
        if kind is Stop.NUMERAL:
            free = yield from _Writing(session, spot, is_free=True).open_string().run()
            kind = Stop.NUMBER if free and _NUMERAL.fullmatch(free.value) else Stop.STRING
            if free and kind is Stop.STRING and not session.fields.at(spot.path).grounds_strings:
                self._take(spot, free, None)
                return
        if kind is Stop.NUMBER:
            part = yield from self._read_number(spot, may_be_null)
        elif kind is Stop.MOMENT:
            part = yield from self._point(spot, is_item, may_be_null)
        elif may_be_null or array:
            floor = _LISTED_ABOVE if array else ABSENT_BELOW
            part, copy = yield from _write_if_likely(session, spot, taken, floor)
        else:
            part, copy = yield from write_string(session, spot, taken if is_item else [], None)
        self._is_cut |= bool(copy and copy.is_cut)
        if part is None:
            if array and (not may_be_null or self._is_named_by(spot.path)) and self._close(array):
                return
            if spot.allows(NULL):
                part = null_part(spot.path, copy.trail.first if copy else -math.inf)
            elif containers and not is_item and not copy and self._may_leave_out(kind, spot):
                self._close(containers[-1])
                return
            else:
                is_lacking = kind is not Stop.NUMBER and not copy
                part = yield from write_stand_in(session, spot, is_lacking)
                part = moments.note_guess(session, spot, part) if kind is Stop.MOMENT else part
            copy = None
        self._take(spot, part, copy)

    def _may_leave_out(self, kind: Stop, spot: Spot) -> bool:
        """Closing the object also leaves out the keys that would follow."""
        inner = self._position.containers[-1]
        is_free = kind is Stop.NUMBER and not self._session.fields.at(spot.path).grounds_numbers
        return not is_free and self._may_close(inner, inner.settled)

    def _choose(self, spot: Spot) -> Job[Part]:
        session, choice = self._session, None
        if not session.sampling.temperature:
            choice = yield from choose_option(session, spot, False, self._used_before(spot.path))
        if choice and not choice.part.is_cut:
            return choice.part
        return (yield from write_stand_in(session, spot, is_lacking=False))

    def _read_number(self, spot: Spot, may_be_null: bool) -> Job[Part | None]:
        """A list holds the numbers that the text gives, each once, unless they are judgements."""
        session, field = self._session, self._session.fields.at(spot.path)
        is_copied = field.is_listed_number
        used = self._used_before(spot.path)
        blocked = [*used, *session.pieces(spot.path)] if is_copied else []
        part = yield from read_number(session, spot, may_be_null, blocked)
        if part is None or part.is_cut:
            self._is_cut |= part is not None
            return None if is_copied or may_be_null or part else (yield from self._free(spot))
        leaf = part.leaves[spot.path]
        if leaf.span in used and not part.is_refused:
            leaf.span = self._first_unused(spot.path, [leaf.span, *session.places(part.value)])
        return None if is_copied and not leaf.span and self._array_that_could_end() else part

    def _free(self, spot: Spot) -> Job[Part | None]:
        if self._session.fields.at(spot.path).grounds_numbers:
            return None
        return (yield from write_stand_in(self._session, spot, is_lacking=False))

    def _point(self, spot: Spot, is_item: bool, may_be_null: bool) -> Job[Part | None]:
        """Other items may have the same date, but the other fields of one item may not."""
        session, layouts = self._session, self._session.fields.at(spot.path).layouts
        assert layouts is not None
        may_be_absent = may_be_null or (is_item and self._array_that_could_end() is not None)
        pointed = yield from moments.point(session, spot, may_be_absent)
        taken = [
            leaf.span
            for other, leaf in self._leaves.items()
            if leaf.span and other[:-1] == spot.path[:-1]
            if (theirs := session.fields.at(other).layouts) and theirs.kind is layouts.kind
        ]
        free = next((each for each in pointed if each.span not in taken), None)
        if chosen := free or (pointed[0] if pointed and not may_be_absent else None):
            self._is_cut |= chosen.part.is_cut
            return None if chosen.part.is_cut else moments.accept(session, chosen)
        if layouts.is_guessed and not pointed:
            return (yield from _write_if_likely(session, spot, taken, ABSENT_BELOW))[0]
        return None

    def _take(self, spot: Spot, part: Part, copy: Copy | None) -> None:
        containers = self._position.containers
        if copy:
            leaf = part.leaves[spot.path]
            leaf.span = self._first_unused(spot.path, copy.spans)
            part.data, self._tail = quoted(self._session.source, leaf.span), copy.tail
        self._is_cut |= part.is_cut
        self._leaves.update(part.leaves)
        self._position.extend(part.data)
        self._number_is_whole = self._position.in_scalar
        if not containers:
            self._position.end_scalar()
        elif containers[-1].is_array and not self._number_is_whole and self._is_repeat():
            self._close(containers[-1], drop_last=True)

    def _spans_of_rivals(self, path: Path) -> list[Span]:
        """The spans of the other members of the same array or object."""
        return [
            leaf.span
            for other, leaf in self._leaves.items()
            if leaf.span and leaf.grounded and other[:-1] == path[:-1]
            if isinstance(path[-1], int) or not self._session.fields.may_share(path, other)
        ]

    def _first_unused(self, path: Path, spans: list[Span]) -> Span:
        used = self._used_before(path)
        return next((s for s in spans if not any(overlap(s, u) for u in used)), spans[0])

    def _used_before(self, path: Path) -> list[Span]:
        """The spans that other items have in the same field."""
        return [
            leaf.span
            for other, leaf in self._leaves.items()
            if leaf.span and other != path and column(other) == column(path)
        ]

    def _said_before(self, path: Path) -> list[Span]:
        """Every mention of what other items have in the same field."""
        source = self._session.source
        texts = {source.text[start:end] for start, end in self._used_before(path)}
        return [span for text in texts for span in source.find(text)]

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
        dropped = self._position.path[: depth + 1]
        self._leaves = {p: leaf for p, leaf in self._leaves.items() if p[: depth + 1] != dropped}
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
            any(overlap(leaf.span, span) for span in self._used_before(inner))
            for inner, leaf in self._leaves.items()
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
            leaf = part.leaves[path] = self._leaves.setdefault(path, Leaf(-math.inf))
            if leaf.span is None and (
                places := self._session.places(value_at(value, path[depth:]))
            ):
                leaf.span = self._first_unused(path, places)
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
