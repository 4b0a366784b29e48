"""Collects the spans that the model would copy for a field.

From its first token, each place in the record gets a probability. The likeliest places are then fed
a word at a time, and each point at which the model could close the string gives a candidate.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgegram.grounding.asker import Asker
from edgegram.grounding.choices import Row, chances_after, starting_with
from edgegram.grounding.cursor import Cursor
from edgegram.grounding.question import Candidate
from edgegram.runtime.requests import Job
from edgegram.text.source import Span

# Under a pattern or a format, the matcher is asked about each span of up to this many characters.
LONGEST_CHECKED = 400
# A copy is followed while it is at least this part as likely as the best span so far.
_MARGIN = math.log(1 / 8)
# And, if the field may be absent, while the model has this much probability on the record.
_HOPELESS = math.log(1 / 500)
_MOST_DETOURS, _MOST_PLACES, _MOST_CANDIDATES = 2, 128, 12
_MOST_DRAFTED, _PLANNED_BYTES = 8, 96
_TINY = 1e-30


class _Copy(NamedTuple):
    """One place that is being copied. All but `stay` are among what the record allows."""

    start: int
    at: int
    ends: np.ndarray
    """Where the schema lets it end."""
    begin: float
    """The log-probability of starting here."""
    follow: float = 0.0
    """Of going on as far as `at`."""
    stay: float = 0.0
    """That no token after the first leaves the record."""


class _Branch(NamedTuple):
    tokens: list[int]
    copies: list[_Copy]
    """The places that these tokens spell, the likeliest first."""

    @property
    def logprob(self) -> float:
        return self.copies[0].begin + self.copies[0].follow


class SpanSearch:
    def __init__(self, asker: Asker, cursor: Cursor, is_needed: bool, blocked: Sequence[Span]):
        self._asker, self._cursor, self._text = asker, cursor, asker.copyable
        self._vocab, self._floor = asker.engine.vocab, -math.inf if is_needed else _HOPELESS
        field = asker.fields.at(cursor.path)
        self._lengths, self._closer = field.lengths, cursor.quote or cursor.end
        # Whether the model would rather write than copy depends on all that it might write.
        self._shortlist = None if field.may_be_written else asker.shortlist
        self._weights = self._text.start_weights.copy()
        for start, end in blocked:
            self._weights[self._text.byte_of[start] : self._text.byte_of[end]] = 0
        self._walls = np.array(sorted([*(start for start, _ in blocked), len(asker.source.text)]))
        self._found: list[Candidate] = []
        self._waiting: list[_Branch] = []
        self._opening, self._best = 0.0, -math.inf

    def run(self) -> Job[list[Candidate]]:
        """The likeliest first."""
        cursor, prompt = self._cursor, self._asker.prompt
        if not (self._weights.any() and cursor.takes(cursor.gap + b'"')):
            return []
        head = self._asker.engine.tokenizer.continuation(cursor.lead + cursor.gap + cursor.quote)
        self._most_tokens = len(head) + max(0, cursor.slack) + 1
        self._begin(head, *(yield from chances_after(prompt + head, 2, self._shortlist)))
        detours = -1
        while self._waiting and (detours < _MOST_DETOURS or not self._found):
            branch: _Branch | None = self._waiting.pop()
            detours += 1
            while branch and self._is_worth_it(branch):
                draft = self._draft(branch, len(branch.tokens) - len(head))
                tokens = prompt + branch.tokens + draft
                rows = yield from chances_after(tokens, 1 + len(draft), self._shortlist)
                for row, drafted in zip(rows, [*draft, None], strict=True):
                    branch = self._step(branch, row, drafted)
                    if not (branch and branch.tokens[-1] == drafted and self._is_worth_it(branch)):
                        break
        self._found.sort(key=lambda candidate: -candidate.logprob)
        least = self._best + 3 * _MARGIN
        return [each for each in self._found[:_MOST_CANDIDATES] if each.logprob >= least]

    def _begin(self, head: list[int], before: Row, after: Row) -> None:
        """`before` and `after` are the probabilities on either side of the opening quote."""
        text, weights = self._text, self._weights

        def chances(tokens: np.ndarray) -> np.ndarray:
            return after[tokens] * before[head[-1]] + _TINY

        shares = weights * np.bincount(text.starts, chances(text.tokens), len(weights))
        kept = chances(np.unique(text.tokens[weights[text.starts] == 1])).sum()
        # A first mark, as of `$5`, may be in the quote's own token.
        merged: dict[int, tuple[int, int]] = {}
        longer = starting_with(self._vocab, quote := self._vocab.token_bytes(head[-1]))
        for token in longer[before[longer] > shares.max() * math.exp(2 * _MARGIN)].tolist():
            if (marks := self._vocab.token_bytes(token)[len(quote) :]) and marks in text.data:
                kept += before[token]
                for start in np.flatnonzero(weights).tolist():
                    if text.data.startswith(marks, start) and before[token] > shares[start]:
                        merged[start], shares[start] = (token, start + len(marks)), before[token]
        kept = max(kept, shares.max(), _TINY)
        self._opening = min(0.0, math.log(kept / (before[longer].sum() + _TINY)))
        branches: defaultdict[tuple[int, ...], list[_Copy]] = defaultdict(list)
        count, least = 0, _TINY / 1e9
        for start in np.argsort(-shares, kind="stable").tolist():
            if shares[start] < least or count == _MOST_PLACES:
                break
            ends = self._ends_from(start)
            tokens, reached = text.along(start, ends[-1] if len(ends) else start)
            if not len(tokens):
                continue
            best = after[tokens].argmax()
            fed, at = (*head, int(tokens[best])), int(reached[best])
            if start in merged and merged[start][1] <= ends[-1]:
                fed, at = (*head[:-1], merged[start][0]), merged[start][1]
            branches[fed].append(_Copy(start, at, ends, math.log(shares[start] / kept)))
            count, least = count + 1, max(least, shares[start] * math.exp(2 * _MARGIN))
        self._waiting = [_Branch(list(fed), each) for fed, each in reversed(branches.items())]

    def _step(self, branch: _Branch, chances: Row, drafted: int | None) -> _Branch | None:
        """Note the spans that close here, and return the likeliest way on."""
        text, copies = self._text, branch.copies
        ways = [text.along(copy.at, copy.ends[-1]) for copy in copies]
        going_on = [chances[tokens].sum() + _TINY for tokens, _ in ways]
        total = chances[np.unique(np.concatenate([tokens for tokens, _ in ways]))].sum() + _TINY
        closings = [
            (
                copy,
                marks,
                (chances[starting_with(self._vocab, marks + self._closer)].sum() + _TINY) * weight,
            )
            for copy in copies
            for marks in (b"", *text.marks(copy.at))
            if (weight := text.end_weights[end := copy.at + len(marks)]) and end in copy.ends
        ]
        # Places that close with the same marks share that probability: the largest counts, once.
        total += sum({marks: x for _, marks, x in sorted(closings, key=lambda x: x[2])}.values())
        # A model joins lines with a comma or an escape. That is no wish to end the value.
        if joined := [x.at in text.line_ends and x.at < x.ends[-1] for x in copies]:
            joint = sum(chances[starting_with(self._vocab, x)].sum() for x in (b",", b"\\"))
            going_on = [share + joint * x for share, x in zip(going_on, joined, strict=True)]
            total += joint * any(joined)
        for copy, marks, share in closings:
            stayed = copy._replace(stay=copy.stay + math.log(total))
            self._close(stayed, copy.at + len(marks), math.log(share / total))
        onward: defaultdict[int, list[_Copy]] = defaultdict(list)
        for copy, (tokens, reached), share in zip(copies, ways, going_on, strict=True):
            if len(tokens):
                best = chances[tokens].argmax()
                # The drafted token has been fed, so it stands unless the model ends a word sooner.
                for index in np.flatnonzero(tokens == drafted):
                    if reached[index] == reached[best] or text.end_weights[reached[best]] < 1:
                        best = index
                follow, stay = copy.follow + math.log(share / total), copy.stay + math.log(total)
                moved = copy._replace(at=int(reached[best]), follow=follow, stay=stay)
                onward[int(tokens[best])].append(moved)
        branches = [
            _Branch([*branch.tokens, token], sorted(each, key=lambda x: -x.begin - x.follow))
            for token, each in onward.items()
        ]
        branches.sort(key=lambda each: each.logprob)
        if branches[:-1]:
            self._waiting = sorted(self._waiting + branches[:-1], key=lambda each: each.logprob)
        return branches[-1] if branches else None

    def _is_worth_it(self, branch: _Branch) -> bool:
        copy = branch.copies[0]
        if branch.logprob < self._best + _MARGIN or self._opening + copy.stay < self._floor:
            return False
        if is_too_long := len(branch.tokens) > self._most_tokens:
            self._close(copy, copy.at, 0.0, is_cut=True)
        return not is_too_long

    def _draft(self, branch: _Branch, copied: int) -> list[int]:
        """The rest of the word, and more the longer the copy has gone on."""
        text, copy = self._text, branch.copies[0]
        rest = text.data[copy.at : min(copy.ends[-1], copy.at + _PLANNED_BYTES)]
        draft: list[int] = []
        at, spare = copy.at, min(_MOST_DRAFTED, copied // 2)
        planned = self._asker.engine.tokenizer.continuation(rest) if at in text.byte_of else []
        for token in planned[: self._most_tokens - len(branch.tokens)]:
            if text.end_weights[at] == 1 and (len(draft) >= spare or at in text.line_ends):
                break
            draft.append(token)
            at = min(at + len(self._vocab.token_bytes(token)), len(text.data))
        return draft

    def _close(self, copy: _Copy, end: int, close: float, is_cut: bool = False) -> None:
        """A span that the budget does not hold goes back to the last word that it does."""
        text, cursor = self._text, self._cursor
        close += 0.0 if is_cut else math.log(text.end_weights[end])
        logprob = copy.begin + copy.follow + close
        if logprob < self._best + 2 * _MARGIN:
            return
        earlier = copy.ends[(copy.ends <= end) & (text.end_weights[copy.ends] == 1)].tolist()
        for at in reversed(earlier if is_cut else [*earlier, end]):
            data = b'"' + text.data[copy.start : at] + b'"'
            if not cursor.allows(data):
                return
            if cursor.fits(data):
                features = {"opening": self._opening, "begin": copy.begin, "stay": copy.stay}
                span, is_cut = (text.character(copy.start), text.character(at)), is_cut or at < end
                self._found.append(Candidate(data, logprob, span, features, True, is_cut))
                self._best = max(self._best, logprob)
                return
        self._asker.is_cut |= logprob > self._best

    def _ends_from(self, start: int) -> np.ndarray:
        text, first = self._text, self._text.character(start)
        least, most = self._lengths or (1, LONGEST_CHECKED)
        last = int(min(self._walls[self._walls.searchsorted(first, "right")], first + most))
        low, high = text.byte_of[[min(first + max(least, 1), last + 1) - 1, last]]
        ends = text.ends[
            text.ends.searchsorted(low, "right") : text.ends.searchsorted(high, "right")
        ]
        if self._lengths:
            return ends
        scout, at, allowed = self._cursor.after(b'"').matcher, start, []
        for end in ends.tolist():
            length = scout.allowed_length(text.data[at:end] + b'"')
            if length < end - at:
                break
            allowed += [end] * (length > end - at)
            scout.accept_bytes(text.data[at:end])
            at = end
        return np.array(allowed, int)
