"""Fills a value of any shape, a question at a time. The schema's matcher says what may come next.

Asked for a whole object, a small model fills each key with whatever it copied last. So each field
of the root is put to it alone, straight after the text. Below the root, it reads what came before.
"""

import math
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from edgegram.files import exact_json
from edgegram.grounding.asker import Asker
from edgegram.grounding.asking import Asking
from edgegram.grounding.choices import chances_of, odds_of_ending, odds_of_null, weigh
from edgegram.grounding.classes import classify
from edgegram.grounding.cues import Cues
from edgegram.grounding.cursor import Cursor
from edgegram.grounding.fields import MOST_CLASSES
from edgegram.grounding.question import Candidate, Features, Kind, Question
from edgegram.grounding.settling import Settlement, settle
from edgegram.grounding.tree import Container, Member, Node, questions, spelt
from edgegram.grounding.values import NULL, spell
from edgegram.grounding.writing import write
from edgegram.mask.matcher import Matcher
from edgegram.runtime.requests import Job, Look

_OPENERS = {
    "string": (b'"',),
    "object": (b"{",),
    "array": (b"[",),
    "boolean": (b"true", b"false"),
    "number": (*(b"%d" % digit for digit in range(10)), b"-"),
}
_DEEPEST = 48
# So many optional objects may be entered, one inside the other, before any value is found.
_MOST_BARREN = 3
# How often an item may recur if it holds no text, as the zeros of a vector do.
_MOST_PLAIN_REPEATS = 16


class _Around(NamedTuple):
    """What the containers around a value say of it."""

    absent: float | None = None
    """The model's log-odds that the value is absent. None if it is needed."""
    features: Features = {}  # noqa: RUF012
    barren: int = 0


def fill(
    asker: Asker, matcher: Matcher, lead: bytes, budget: int, skipped: Collection[str] = ()
) -> Job[Node]:
    """The value after `lead`, in `budget` tokens. The root's `skipped` keys are not asked."""
    if not asker.engine.model.is_tuned:
        yield from classify(asker)
    if not asker.engine.model.can_roll_back:
        # Every question starts so, and a recurrent state is kept where a look ends.
        yield Look(asker.tokens(lead)[: -1 if lead else None])
    count = asker.engine.tokenizer.continuation
    start = Cursor(matcher, lead, lambda data: len(count(data)), budget)
    return (yield from _Filler(asker, skipped).fill(start))


class _Filler:
    def __init__(self, asker: Asker, skipped: Collection[str]) -> None:
        self._asker, self._fields, self._skipped = asker, asker.fields, skipped
        self._cues = Cues(asker.fields, asker.source, asker.mentions)
        self._so_far = Settlement(asker.fields)

    def fill(self, start: Cursor) -> Job[Node]:
        """Its answers are settled together, unless only those given on the way are valid."""
        # Dropped values give their tokens back, so the budget alone would not end the work.
        self._effort = start.budget + len(self._asker.source.text)
        root = yield from self._value(start, _Around())
        asked = list(questions(root))
        first = [(each.answer, each.chance, each.is_new) for each in asked]
        before = spelt(root)
        settle(self._fields, asked)
        data = spelt(root)
        if data != before and not (data and start.allows(data) and start.fits(data)):
            for each, state in zip(asked, first, strict=True):
                each.answer, each.chance, each.is_new = state
        return root

    def _value(self, cursor: Cursor, around: _Around) -> Job[Node]:
        self._effort -= 1
        field, is_needed = self._fields.at(cursor.path), around.absent is None
        types = [
            name
            for name, openers in _OPENERS.items()
            if name in field.outline.types or field.outline.is_entangled
            if any(cursor.takes(cursor.gap + opener) for opener in openers)
        ]
        if not types or self._effort < 0 or len(cursor.path) > _DEEPEST:
            self._asker.is_cut |= bool(types)
            return self._unasked(cursor, is_needed)
        type_name = types[0]
        if types[1:] and not (field.is_decimal or field.outline.options):
            type_name = yield from self._likeliest_type(cursor, types)
        opened = type_name in ("object", "array") and cursor.after(_OPENERS[type_name][0])
        if opened and not field.outline.has("enum", "const"):
            if opened.slack < min(0, cursor.slack):
                self._asker.is_cut = True
                return self._unasked(cursor, is_needed)
            filling = self._object if type_name == "object" else self._array
            return (yield from filling(opened, around))
        return (yield from self._scalar(cursor, type_name, around))

    def _scalar(self, cursor: Cursor, type_name: str, around: _Around) -> Job[Question]:
        path, answered = cursor.path, self._so_far.answered
        listed = next((path[:at] for at in range(len(path))[::-1] if isinstance(path[at], int)), 0)
        earlier = [
            (each.path, each.answer)
            for each in answered
            if each.answer and isinstance(listed, tuple) and each.path[: len(listed)] == listed
        ]
        fellows = [answer.data for other, answer in earlier if other[:-1] == path[:-1] == listed]
        blocked = self._so_far.taken_by_list(path)
        asking = Asking(self._asker, cursor, around.absent is None, fellows, blocked)
        question = yield from asking.question(type_name)
        question.features |= around.features
        if around.absent is not None:
            is_later = bool(fellows)
            question.features["ended" if is_later else "absent"] = around.absent
            if question.kind is Kind.WRITTEN:
                question.is_needed = around.absent < 0
        previous = next((x.span for _, x in reversed(earlier) if x.is_grounded), None)
        for each in question.candidates:
            if previous and each.span:
                each.features["before_previous"] = each.span[0] < previous[0]
        self._cues.add_to(question)
        self._so_far.answer(question)
        return question

    def _object(self, at: Cursor, around: _Around) -> Job[Container]:
        outline, style = self._fields.at(at.path).outline, None if at.path else self._asker.style
        opening = at.lead[:-1] + style.opening if style else at.lead
        at = replace(at, style=None)
        whole, shown = Container(False, around.absent is None), b""
        is_alone, comma, asked = not (at.path or outline.branches), b"", set[str]()
        features = dict(around.features)
        if around.absent is not None:
            features["container_absent"] = around.absent
        barren = around.barren + (around.absent is not None)
        while step := (yield from self._next_key(at, comma, opening + shown, asked)):
            key, may_omit, absent = step
            asked.add(key)
            name = spell(key).encode() + b":"
            lead, path = opening + shown + name, (*at.path, key)
            cursor = replace(at.after(comma + name), lead=lead, path=path, gap=b" ")
            if style:
                cursor = replace(
                    cursor.after(b""), lead=opening + shown + style.key(key), style=style
                )
            if may_omit and cursor.slack < 0:
                self._asker.is_cut = True
                continue
            member = yield from self._member(cursor, may_omit, _Around(absent, features, barren))
            whole.members.append(member)
            if data := spelt(member.node) or member.if_absent:
                at, comma = replace(cursor.after(data), path=at.path, style=None), b", "
            elif absent is not None:
                break
            inside = list(questions(member.node))
            # A key of the model's own must be seen, or it would give that one again.
            if not is_alone or key not in outline.keys or any(map(_is_own_words, inside)):
                seen = spelt(member.node, for_model=True) or member.if_absent or NULL
                pair = style and style.key(key) + style.value(seen) + style.between
                shown += pair or name + b" " + seen + b", "
            if copied := [each for each in inside if each.is_of_the_text]:
                support = max(each.chance * each.is_new for each in copied)
                barren *= not any(each.answer for each in copied)
                if around.absent is not None:
                    features["unsupported"] = min(features.get("unsupported", 1), 1 - support)
        whole.is_certain |= (around.absent or 0) < 0 and _stands_on_the_model(whole)
        return whole

    def _next_key(
        self, at: Cursor, comma: bytes, lead: bytes, asked: set[str]
    ) -> Job[tuple[str, bool, float | None] | None]:
        """A key, whether it may be left out, and for an open one the odds that there is none."""
        outline = self._fields.at(at.path).outline

        def allowed(keys: list[str]) -> str | None:
            names = (key for key in keys if key not in asked)
            return next((x for x in names if at.takes(comma + spell(x).encode() + b":")), None)

        orders = [each.keys for each in outline.branches or [outline]]
        keys = [key for key in dict.fromkeys(map(allowed, orders)) if key is not None]
        if keys[1:]:
            style = None if at.path else self._asker.style
            names = [style.key(key) if style else spell(key).encode() for key in keys]
            scores = yield from weigh(self._asker, lead, names, [0.0] * len(keys), end=b":")
            return keys[int(scores.argmax())], False, None
        may_close = at.takes(b"}")
        if keys:
            may_omit = may_close or keys[0] not in outline.required
            if not may_close and (outline.is_entangled or outline.has("anyOf")):
                may_omit = allowed([key for key in outline.keys if key != keys[0]]) is not None
            return keys[0], may_omit, None
        is_map = isinstance(outline.first("additionalProperties"), dict) or not outline.keys
        is_open = (is_map or outline.has("patternProperties")) and at.takes(comma + b'"')
        absent = None
        if may_close:
            if not is_open:
                return None
            absent = yield from odds_of_ending(self._asker, lead.removesuffix(b", "), b"}", comma)
            if absent > 0 or at.after(comma + b'"').slack <= 0 or self._effort < 0:
                self._asker.is_cut |= absent <= 0
                return None
        written = yield from write(self._asker, replace(at.after(comma), lead=lead), b'"')
        self._asker.is_cut |= written.is_cut
        key = exact_json.loads(written.data)
        return None if may_close and (key in asked or written.is_cut) else (key, may_close, absent)

    def _member(self, cursor: Cursor, may_omit: bool, around: _Around) -> Job[Member]:
        field, key = self._fields.at(cursor.path), str(cursor.path[-1])
        is_list = field.outline.types == {"array"}
        is_nullable = cursor.allows(NULL) and (not may_omit or cursor.fits(NULL))
        if_absent = NULL if is_nullable else None
        if is_list and cursor.allows(b"[]") and (is_nullable or not may_omit):
            if_absent = b"[]" if cursor.fits(b"[]") else if_absent
        if may_omit and (self._fields.is_call or around.absent is not None):
            if_absent = None
        is_spare = may_omit or if_absent is not None
        if len(cursor.path) == 1 and key in self._skipped:
            return Member(key, self._unasked(cursor, not is_spare), if_absent)
        absent = around.absent
        is_container = not field.outline.types.isdisjoint(("array", "object"))
        if is_spare and absent is None and is_list:
            absent = -math.inf  # The list asks about its first item.
        elif is_spare and absent is None and (is_container or not self._always_answers(cursor)):
            absent = yield from odds_of_null(self._asker, cursor)
        is_barren = is_container and around.barren >= _MOST_BARREN
        if absent is not None and (is_barren or self._is_hopeless(cursor, absent)):
            unasked = self._unasked(cursor, False)
            unasked.features["absent"] = absent
            return Member(key, unasked, if_absent)
        node = yield from self._value(cursor, around._replace(absent=absent))
        return Member(key, node, if_absent)

    def _array(self, at: Cursor, around: _Around) -> Job[Container]:
        whole, lead, path = Container(True, around.absent is None), at.lead, at.path
        items: list[bytes] = []
        while not items or at.takes(b","):
            comma, gap = (b",", b" ") if items else (b"", b"")
            inner = (*path, len(items))
            cursor = replace(at.after(comma), lead=lead + comma, path=inner, gap=gap, style=None)
            may_end, absent = at.takes(b"]") or not (items or whole.is_certain), None
            is_judged = self._fields.at(inner).is_judged
            if may_end and (items or not self._always_answers(cursor)):
                absent = yield from odds_of_ending(self._asker, lead, b"]", comma)
                if absent > (0 if is_judged else self._fields.scorer.hopeless_above):
                    break
            if may_end and (cursor.slack <= 0 or self._effort < 0):
                self._asker.is_cut |= (absent or -1) < 0
                break
            if may_end and not any(cursor.takes(gap + x) for y in _OPENERS.values() for x in y):
                break
            inside = around._replace(absent=None if is_judged else absent)
            node = yield from self._value(cursor, inside)
            data = spelt(node)
            if data and may_end and _is_a_repeat(node, data, items):
                break
            whole.members.append(Member(None, node))
            if not data:
                break
            items.append(data)
            at, lead = cursor.after(data), cursor.lead + gap + (spelt(node, for_model=True) or data)
        return whole

    def _is_hopeless(self, cursor: Cursor, absent: float) -> bool:
        """The model may not take a sign for a currency's code, so then the scorer is heard."""
        options = self._fields.at(cursor.path).outline.options or ()
        few = options if len(options) <= MOST_CLASSES else ()
        signs = (self._asker.mentions.of_currency(str(option)) for option in few)
        return absent > self._fields.scorer.hopeless_above and not any(signs)

    def _always_answers(self, cursor: Cursor) -> bool:
        field = self._fields.at(cursor.path)
        is_scalar = field.outline.types.isdisjoint(("array", "object"))
        return is_scalar and cursor.slack > 0 and self._fields.always_answers(field)

    def _likeliest_type(self, cursor: Cursor, types: list[str]) -> Job[str]:
        openers = [(name, cursor.gap + opener) for name in types for opener in _OPENERS[name]]
        chances = yield from chances_of(self._asker, cursor.lead, [text for _, text in openers])
        return max(zip(chances, openers, strict=True))[1][0]

    def _unasked(self, cursor: Cursor, is_needed: bool) -> Question:
        stand_in = [Candidate(cursor.shortest(self._asker.engine.vocab), -math.inf)] * is_needed
        return Question(cursor.path, Kind.WRITTEN, stand_in, is_needed, answer=[*stand_in, None][0])


def _is_own_words(question: Question) -> bool:
    """Later fields may build on these, as an answer does on its reasoning."""
    answer = question.answer
    return question.kind is Kind.WRITTEN and answer is not None and answer.logprob > -math.inf


def _stands_on_the_model(whole: Container) -> bool:
    """Whether it has values, and neither its first nor any that it needs comes from the text."""
    inside = list(questions(whole))
    leading = [each for index, each in enumerate(inside) if not index or each.is_needed]
    is_copied = any(each.is_of_the_text for each in leading)
    is_blank = bool(inside) and not inside[0].answer
    return not (is_copied or is_blank)


def _is_a_repeat(node: Node, data: bytes, items: list[bytes]) -> bool:
    """Items that were copied from other places are no repeats, even if they are equal."""
    if any(each.answer and each.answer.is_grounded and each.is_new for each in questions(node)):
        return False
    return items.count(data) >= (1 if b'"' in data else _MOST_PLAIN_REPEATS)
