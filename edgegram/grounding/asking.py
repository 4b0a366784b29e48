"""Asks for one string, number or boolean, in the way that its field calls for."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace

from edgegram.files import exact_json
from edgegram.grounding.asker import Asker
from edgegram.grounding.cursor import Cursor
from edgegram.grounding.moments import moment_candidates
from edgegram.grounding.numbers import number_candidates
from edgegram.grounding.options import option_candidates
from edgegram.grounding.question import Candidate, Kind, Question
from edgegram.grounding.spans import SpanSearch
from edgegram.grounding.values import NULL, comparable, pointer
from edgegram.grounding.writing import write
from edgegram.runtime.requests import Job
from edgegram.text.english import PLACEHOLDER
from edgegram.text.mentions import stems
from edgegram.text.source import Span

# A string that may be written is, if the model has under this probability of keeping to the record.
_LEAVES_THE_RECORD = math.log(0.1)
# Unless it only respells a span: this share of its words are the record's or the description's.
_MOSTLY = 0.85
_MOST_PLACES = 8
# A number as a string, perhaps with its currency.
_NUMERAL = re.compile(r'"[-(]?(?:[$€£¥₹]|[A-Z]{3} )?-?\d[\d.,\' ]*(?: ?[$€£]| [A-Z]{3})?\)?"')

_OF_THE_TEXT = (Kind.SPAN, Kind.NUMBER, Kind.MOMENT, Kind.FREE)
_Found = tuple[Kind, list[Candidate]]


class Asking:
    """`fellows` are the values that its list has already, and `blocked` their spans."""

    def __init__(
        self,
        asker: Asker,
        cursor: Cursor,
        is_needed: bool,
        fellows: Sequence[bytes],
        blocked: Sequence[Span],
    ) -> None:
        self._asker, self._cursor, self._field = asker, cursor, asker.fields.at(cursor.path)
        self._is_needed, self._fellows, self._blocked = is_needed, fellows, blocked

    def question(self, type_name: str) -> Job[Question]:
        """One that is needed has a candidate, and every candidate fits the schema and budget."""
        question = yield from self._question(type_name)
        question.is_of_the_text |= self._field.is_copied or question.kind in _OF_THE_TEXT
        return question

    def _question(self, type_name: str) -> Job[Question]:
        asker, cursor, field = self._asker, self._cursor, self._field
        kind, found = yield from self._collect(type_name)
        fitting = [each for each in found if kind is Kind.WRITTEN or cursor.fits(each.data)]
        asker.is_cut |= bool(found) and max(found, key=lambda x: x.logprob) not in fitting
        if fitting or not self._is_needed:
            return Question(cursor.path, kind, fitting, self._is_needed)
        is_lacking = field.is_strict and kind in (Kind.SPAN, Kind.MOMENT) and not asker.is_cut
        if is_lacking or found or cursor.allows(NULL):
            is_lacking &= not cursor.allows(NULL)
            data = NULL if cursor.allows(NULL) else cursor.shortest(asker.engine.vocab)
            stand_in = [Candidate(data, -math.inf)]
            return Question(cursor.path, Kind.WRITTEN, stand_in, is_lacking=is_lacking)
        guess = yield from self._write(type_name)
        if kind is Kind.MOMENT and not guess.span:
            guess.logprob, where = -math.inf, pointer(field.column) or "the value"
            guess.notice = (
                f"a record has no date or time for {where}, so the model made one up: "
                "let the field be null"
            )
        return Question(cursor.path, Kind.WRITTEN, [guess], is_of_the_text=not field.is_judged)

    def _collect(self, type_name: str) -> Job[_Found]:
        asker, cursor, field = self._asker, self._cursor, self._field
        options, is_string = field.outline.options, type_name == "string"
        if field.layouts and is_string:
            found = yield from moment_candidates(asker, cursor)
            if not found and field.layouts.is_guessed and (spans := (yield from self._spans())):
                return Kind.SPAN, spans
            return Kind.MOMENT, found
        if is_string and field.is_copied:
            kind, found = yield from self._copy()
            is_numeral = bool(found) and _NUMERAL.fullmatch(found[0].data.decode())
            if not (is_numeral and field.is_number_or_string):
                return kind, found
        if (type_name == "number" or field.is_number_or_string or field.is_decimal) and (
            field.reads_numbers and (field.is_copied or not is_string or field.is_decimal)
        ):
            found = yield from number_candidates(asker, cursor, self._blocked)
            if found or not (options and self._is_needed):
                return Kind.NUMBER, found
        if options:
            used = () if self._is_needed else self._fellows
            found = yield from option_candidates(asker, cursor, used)
            if self._is_needed and len({each.data for each in found}) == 1:
                return Kind.WRITTEN, found[:1]
            return Kind.OPTION, found
        written = yield from self._write(type_name)
        if self._is_needed and (field.is_judged or not written.span):
            return Kind.WRITTEN, [written]
        return Kind.FREE, self._at_each_place(written)

    def _spans(self) -> Job[list[Candidate]]:
        is_needed = self._is_needed or self._field.may_be_written
        found = yield from SpanSearch(self._asker, self._cursor, is_needed, self._blocked).run()
        for each in found:
            each.luck = self._asker.luck()
        return found

    def _copy(self) -> Job[_Found]:
        field, spans = self._field, (yield from self._spans())
        may_write = field.may_be_written or (self._is_needed and not field.is_strict)
        if may_write and spans and not spans[0].is_cut:
            features = spans[0].features
            if features["opening"] + features["stay"] < _LEAVES_THE_RECORD:
                written = yield from self._write("string")
                if not self._is_miscopied(exact_json.loads(written.data) or ""):
                    return Kind.WRITTEN, [written]
        return Kind.SPAN, spans

    def _is_miscopied(self, text: str) -> bool:
        """Whether it only respells the record or the description, or is a figure."""
        known, words = (
            set(stems(f"{self._asker.source.text} {self._field.description}")),
            stems(text),
        )
        is_figure = any(map(str.isdigit, text)) and sum(map(str.isalpha, words)) <= 1
        if is_figure and any(map(str.isdigit, self._asker.source.text)):
            return True
        return sum(word in known for word in words) >= _MOSTLY * len(words)

    def _write(self, type_name: str) -> Job[Candidate]:
        """A string that repeats its description is asked again."""
        asker, cursor = self._asker, self._cursor
        opening = b'"' if type_name == "string" and cursor.takes(cursor.gap + b'"') else b""
        written = yield from write(asker, cursor, opening)
        value, described = exact_json.loads(written.data), comparable(self._field.description)
        if opening and described and comparable(value) == described and not asker.places(value):
            written = yield from write(asker, cursor, opening, shunned=value.encode())
        written.span = next(iter(asker.places(exact_json.loads(written.data))), None)
        return written

    def _at_each_place(self, written: Candidate) -> list[Candidate]:
        if PLACEHOLDER.fullmatch(written.data.decode()) and not self._is_needed:
            return []
        places = self._asker.places(exact_json.loads(written.data))[:_MOST_PLACES]
        return [replace(written, span=span, features={}) for span in places] or [written]
