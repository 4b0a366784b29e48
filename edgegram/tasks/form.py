"""Reads an object field by field, and lets the fields compete for the record's words.

Asked for a whole object, a small model fills each key with whatever it copied last. Asked for one
key alone, how likely it is to write a span says well whether that span is the field's value. So
each field that may be absent is put to it alone, straight after the text, and no null is ever fed.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

from edgegram.mask.matcher import Matcher
from edgegram.runtime.requests import Job
from edgegram.tasks.choices import copy_number
from edgegram.tasks.mentions import stems
from edgegram.tasks.options import choose_option
from edgegram.tasks.result import Span
from edgegram.tasks.session import NULL, Part, Session, Spot, null_part
from edgegram.tasks.source import overlap
from edgegram.tasks.spans import Hopeless
from edgegram.tasks.values import is_number, spell
from edgegram.tasks.writing import (
    is_unlikely,
    write_likely,
    write_stand_in,
    write_string,
    write_value,
)

# In nats: how much likelier a later field must be to take an earlier one's span, and how much more
# is asked of a field's second choice.
_INCUMBENCY, _SECOND_CHOICE = 0.1, 1.0
# A free value is given up below the first. If the text has few of its words, it needs the second.
_FREE_FLOOR, _UNSUPPORTED_FLOOR = -8.0, math.log(0.5)
_PLACEHOLDERS = frozenset({"", "n/a", "na", "none", "null", "unknown", "not specified"})


@dataclass
class _Answer:
    part: Part
    strength: float = math.inf
    """Of two answers with overlapping spans, the stronger stays."""
    span: Span | None = None
    is_option: bool = False
    cost: int = 0


def read_form(session: Session, start: Spot, is_call: bool) -> Job[Part]:
    """In a tool call, an optional argument needs evidence, and is left out rather than null."""
    return (yield from _Form(session, start, is_call).read())


class _Form:
    def __init__(self, session: Session, start: Spot, is_call: bool) -> None:
        self._session, self._start, self._is_call = session, start, is_call
        self._outline = session.fields.at(()).outline
        self._answers: dict[str, _Answer] = {}
        self._written_as_null: set[str] = set()
        self._is_cut = False
        fields = [session.fields.at((key,)) for key in self._outline.keys]
        # With only options to choose, the text is being classified, and need not name them.
        self._classifies = not is_call and all(field.outline.options for field in fields)

    def read(self) -> Job[Part]:
        # The matcher has read a valid start of the object. The model sees only settled fields.
        matcher, comma = _after(self._start.matcher, self._start.gap + b"{"), b""
        lead = self._start.lead + self._start.gap + b"{"
        for key in self._outline.keys:
            name = spell(key).encode() + b":"
            if matcher.allowed_length(comma + name) < len(comma + name):
                continue
            slack = self._start.slack - sum(answer.cost for answer in self._answers.values())
            spot = Spot((key,), lead + name, _after(matcher, comma + name), max(0, slack), b" ")
            is_required, is_nullable = key in self._outline.required, spot.allows(NULL)
            if is_nullable and (is_required or not self._is_call):
                self._written_as_null.add(key)
            answer = yield from self._ask(spot, is_required, is_nullable)
            if not is_required and answer.part.data != NULL:
                answer.cost += self._session.cost(b", " + name)
            self._record(key, answer)
            if answer.strength == math.inf and answer.part.data != NULL:
                lead += name + b" " + answer.part.data + b", "
            if is_required:
                data = NULL if is_nullable else answer.part.data
                matcher, comma = _after(spot.matcher, b" " + data), b", "
        return self._whole()

    def _ask(self, spot: Spot, is_required: bool, is_nullable: bool) -> Job[_Answer]:
        session, field = self._session, self._session.fields.at(spot.path)
        may_be_absent = is_nullable or not is_required
        is_judged = field.is_judged and (is_required or not self._is_call)
        types, answer = field.outline.types, None
        if not types:
            answer = _Answer(null_part(spot.path))
        elif not is_required and session.cost(spell(spot.path[0]).encode()) + 4 > spot.slack:
            answer = _Answer(replace(null_part(spot.path), is_cut=True))
        elif types == {"string"} and field.grounds_strings:
            answer = yield from self._ask_span(spot, may_be_absent)
        elif types == {"number"} and field.grounds_numbers:
            answer = yield from self._ask_number(spot, may_be_absent)
        elif field.outline.options and not session.sampling.temperature:
            if not (is_judged and is_nullable and session.fields.has_null(spot.path)):
                needs_evidence = may_be_absent and not (is_judged or self._classifies)
                answer = yield from self._ask_option(spot, needs_evidence)
        elif may_be_absent and not is_judged and types <= {"string", "number"}:
            is_plain = not (field.outline.options or (len(types) > 1 and field.grounds_strings))
            answer = (yield from self._ask_free(spot)) if is_plain else None
        if answer is None:
            answer = _Answer((yield from write_value(session, spot)))
            is_found = any(leaf.span for leaf in answer.part.leaves.values())
            if not (is_required or is_judged or is_found or field.outline.options):
                answer.part = replace(null_part(spot.path), is_cut=answer.part.is_cut)
        answer.cost = self._session.cost(b" " + answer.part.data) - 1
        return answer

    def _ask_span(self, spot: Spot, may_be_absent: bool) -> Job[_Answer]:
        session, path = self._session, spot.path
        if not may_be_absent:
            part, copy = yield from write_string(session, spot, [], None)
            part = part or (yield from write_stand_in(session, spot, is_lacking=copy is None))
            return _Answer(part, span=part.leaves[path].span if copy else None)
        rivals = [answer for _, answer in self._rivals(path[0]) if not answer.is_option]
        blocked: list[Span] = []
        best = -math.inf
        for handicap in (0.0, _SECOND_CHOICE):
            hopeless = self._hopeless(rivals, handicap)
            part, copy = yield from write_string(session, spot, blocked, hopeless)
            self._is_cut |= bool(copy and copy.is_cut)
            if part and not copy:
                return _Answer(part)
            if copy is None:
                break
            for span in copy.spans if part and not is_unlikely(copy.logprob, copy.tokens) else ():
                if part and not _is_beaten(span, copy.logprob, rivals):
                    part.leaves[path].span = span
                    part.data = spell(session.source.text[span[0] : span[1]]).encode()
                    return _Answer(part, copy.logprob, span)
            best = max(best, copy.logprob - math.log(2))
            blocked = [rival.span for rival in rivals if rival.span]
            if not blocked or is_unlikely(copy.logprob, copy.tokens):
                break
        return _Answer(null_part(path, best))

    def _hopeless(self, rivals: list[_Answer], handicap: float) -> Hopeless:
        def hopeless(logprob: float, tokens: int, span: Span | None) -> bool:
            # A span only grows and gets less likely, so one that has lost stays lost.
            is_beaten = span is not None and _is_beaten(span, logprob, rivals)
            return is_beaten or is_unlikely(logprob - handicap, tokens)

        return hopeless

    def _ask_number(self, spot: Spot, may_be_absent: bool) -> Job[_Answer | None]:
        part = yield from copy_number(self._session, spot, [])
        if part and may_be_absent:
            return self._if_likely(spot, part, [])
        if part:
            return _Answer(part, span=part.leaves[spot.path].span)
        if may_be_absent:
            return _Answer(null_part(spot.path))
        return _Answer((yield from write_value(self._session, spot, is_free=True)))

    def _ask_option(self, spot: Spot, needs_evidence: bool) -> Job[_Answer | None]:
        rivals = [answer for _, answer in self._rivals(spot.path[0]) if answer.is_option]
        blocked: list[Span] = []
        while choice := (yield from choose_option(self._session, spot, needs_evidence, blocked)):
            span = choice.part.leaves[spot.path].span
            if choice.part.is_cut:
                self._is_cut = True
                return _Answer(null_part(spot.path)) if needs_evidence else None
            if not needs_evidence:
                return _Answer(choice.part)
            if span is None or not _is_beaten(span, choice.strength, rivals):
                return _Answer(choice.part, choice.strength, span, is_option=True)
            blocked.append(span)
        return None

    def _ask_free(self, spot: Spot) -> Job[_Answer]:
        part = yield from write_likely(self._session, spot, _FREE_FLOOR)
        if part is None:
            return _Answer(null_part(spot.path))
        self._is_cut |= part.is_cut
        leaf, value = part.leaves[spot.path], part.value
        if leaf.span:
            return self._if_likely(spot, part, self._session.places(value))
        is_placeholder = value is None or str(value).lower() in _PLACEHOLDERS
        is_likely = leaf.logprob >= _UNSUPPORTED_FLOOR or _is_supported(value, self._session)
        if is_placeholder or not is_likely:
            return _Answer(null_part(spot.path, -math.inf if is_placeholder else leaf.logprob))
        return _Answer(part, leaf.logprob)

    def _if_likely(self, spot: Spot, part: Part, places: list[Span]) -> _Answer:
        leaf = part.leaves[spot.path]
        rivals = [answer for _, answer in self._rivals(spot.path[0]) if not answer.is_option]
        for span in places or self._session.places(part.value):
            is_beaten = _is_beaten(span, leaf.logprob, rivals)
            if not is_beaten and not is_unlikely(leaf.logprob, self._session.cost(part.data)):
                leaf.span = span
                return _Answer(part, leaf.logprob, span)
        return _Answer(null_part(spot.path, leaf.logprob - math.log(2)))

    def _rivals(self, key: str | int) -> list[tuple[str, _Answer]]:
        return [
            (other, answer)
            for other, answer in self._answers.items()
            if answer.span and not self._session.fields.may_share((key,), (other,))
        ]

    def _record(self, key: str, answer: _Answer) -> None:
        """Add an answer, and take its span from the fields that had it and may be absent."""
        self._is_cut |= answer.part.is_cut
        for other, rival in self._rivals(key):
            if not (answer.span and rival.span and overlap(answer.span, rival.span)):
                continue
            if answer.is_option != rival.is_option:
                # A name may hold an option's word, but is not just that word.
                loser = other if answer.is_option else key
                if answer.span != rival.span:
                    continue
            else:
                loser = other
            lost = rival if loser == other else answer
            if lost.strength < math.inf:
                logprob = lost.part.leaves[loser,].logprob
                lost.part, lost.span, lost.cost = (
                    null_part((loser,), logprob - math.log(2)),
                    None,
                    0,
                )
        self._answers[key] = answer

    def _whole(self) -> Part:
        members, whole = [], Part(b"", is_cut=self._is_cut)
        for key, answer in self._answers.items():
            if answer.part.data != NULL or key in self._written_as_null:
                members.append(spell(key).encode() + b": " + answer.part.data)
                whole.leaves.update(answer.part.leaves)
        whole.data = b"{" + b", ".join(members) + b"}"
        return whole


def _after(matcher: Matcher, data: bytes) -> Matcher:
    after = matcher.clone()
    after.accept_bytes(data)
    return after


def _is_beaten(span: Span, strength: float, rivals: list[_Answer]) -> bool:
    return any(
        rival.span and overlap(span, rival.span) and rival.strength + _INCUMBENCY >= strength
        for rival in rivals
    )


def _is_supported(value: Any, session: Session) -> bool:
    """Whether the text has a good part of a string, as it has of a date in another form."""
    if is_number(value):
        return False
    known = {stem.lstrip("0") for stem in stems(session.source.text)}
    known |= {str(number.value) for number in session.numbers}
    words = [stem.lstrip("0") for stem in stems(str(value)) if stem.strip("0")]
    found = [word for word in words if word in known]
    return 2 * len(found) >= len(words) > 0 or any(map(str.isdigit, found))
