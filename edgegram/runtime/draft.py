"""Guesses the next tokens, so that one pass can verify several.

A guess continues the output as the same bytes went on before: in the record, in the examples or in
recent outputs. The grammar removes impossible guesses and adds the text that a guess forces. Drafts
never change the output, only the number of passes.
"""

from bisect import bisect_left
from collections import Counter, deque
from collections.abc import Callable, Iterator
from functools import cache
from itertools import accumulate
from typing import NamedTuple

from edgegram.runtime.cursor import Cursor
from edgegram.runtime.model import Model
from edgegram.runtime.requests import Guide, Hint
from edgegram.runtime.writer import Writer

_LONGEST_MATCH = 4  # tokens
_MOST_VOTES = 16
_RECENT_TOKENS = 512
_NOT_TEXT = b"\0"
_BY_GUIDE = 0  # Any other kind of evidence is the length of a match.


class Guess(NamedTuple):
    position: int
    token: int
    evidence: tuple[int, int]
    """Its kind, and how strongly the sources agree. Hit rates are learnt for each."""


class Draft(NamedTuple):
    tokens: list[int]
    rows: list[int]
    """The positions of drafted tokens that a choice follows."""
    guesses: list[Guess]


NO_DRAFT = Draft([], [], [])


class Corpus:
    """Tokens that can be searched by their bytes, since a copy may be tokenised differently."""

    def __init__(self, tokens: list[int], pieces: list[bytes]) -> None:
        self._tokens = tokens
        self._text = b"".join(pieces)
        self._starts = [0, *accumulate(map(len, pieces))]

    def followers(self, text: bytes) -> list[int]:
        """The tokens that come right after `text`, latest first."""
        found: list[int] = []
        end = len(self._text)
        for _ in range(4 * _MOST_VOTES):
            start = self._text.rfind(text, 0, end)
            if start < 0 or len(found) == _MOST_VOTES:
                break
            index = bisect_left(self._starts, start + len(text))
            if index < len(self._tokens) and self._starts[index] == start + len(text):
                found.append(self._tokens[index])
            end = start + len(text) - 1
        return found


class Drafter:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._piece = cache(lambda token: model.vocab.token_bytes(token) or _NOT_TEXT)
        self._recent: deque[int] = deque(maxlen=_RECENT_TOKENS)
        self._hits: Counter[tuple[int, int]] = Counter()
        self._tries: Counter[tuple[int, int]] = Counter()

    def remember(self, output: list[int]) -> None:
        self._recent.extend(output)

    def corpus(self, writer: Writer) -> Corpus:
        tokens = [*self._recent, *writer.tokens]
        return Corpus(tokens, list(map(self._piece, tokens)))

    def draft(
        self, writer: Writer, corpus: Callable[[], Corpus], pass_cost: float, most: int
    ) -> Draft:
        """Up to `most` tokens that are worth feeding, if a pass costs as much as `pass_cost`."""
        start, matcher = len(writer.tokens), writer.cursor.matcher
        trial = Cursor(
            self._model,
            list(writer.tokens),
            writer.cursor.limit,
            matcher and matcher.clone(),
            Guide(),
            lambda data, logprob: None,
        )
        hints = writer.guide.draft()
        guesses = self._from_corpus(trial, corpus()) if hints is None else _from_guide(trial, hints)
        draft, chance = Draft([], [], []), 1.0
        for guess in guesses:
            chance *= self._hit_rate(guess.evidence)
            if chance * pass_cost < 1 - chance or not trial.take(guess.token):
                break
            if self._model.techniques.jump_forward:
                trial.jump()
            added = len(trial.tokens) - guess.position
            is_worth_it = chance * pass_cost >= (1 - chance) * added
            # The last choice of all saves nothing: what follows it is never fed.
            if trial.is_finished or len(trial.tokens) - start > most or not is_worth_it:
                break
            draft.tokens[:] = trial.tokens[start:]
            draft.rows.append(len(trial.tokens) - 1)
            draft.guesses.append(guess._replace(token=trial.tokens[guess.position]))
        return draft

    def learn(self, draft: Draft, tokens: list[int]) -> None:
        """Count the guesses that were put to the test, given the tokens really chosen."""
        for guess in draft.guesses:
            hit = tokens[guess.position : guess.position + 1] == [guess.token]
            self._tries[guess.evidence] += 1
            self._hits[guess.evidence] += hit
            if not hit:
                break

    def _hit_rate(self, evidence: tuple[int, int]) -> float:
        kind, agreement = evidence
        prior = agreement / 4 * (0.97 if kind == _BY_GUIDE else 0.5 + kind / 10)
        return (self._hits[evidence] + 8 * prior) / (self._tries[evidence] + 8)

    def _from_corpus(self, trial: Cursor, corpus: Corpus) -> Iterator[Guess]:
        while guess := self._guess(trial, corpus):
            yield guess

    def _guess(self, trial: Cursor, corpus: Corpus) -> Guess | None:
        position, matcher = len(trial.tokens), trial.matcher

        def allowed(token: int) -> bool:
            is_text = self._piece(token) != _NOT_TEXT
            return is_text and (matcher is None or matcher.allows(token))

        pieces = list(map(self._piece, trial.tokens[-_LONGEST_MATCH:]))
        for length in range(len(pieces), 0, -1):
            votes = Counter(corpus.followers(b"".join(pieces[-length:])))
            valid = [(token, count) for token, count in votes.most_common() if allowed(token)]
            if valid:
                token, count = valid[0]
                agreement = round(4 * count / sum(count for _, count in valid))
                return Guess(position, token, (length, agreement))
        return None


def _from_guide(trial: Cursor, hints: list[Hint]) -> Iterator[Guess]:
    for token, certainty in hints:
        yield Guess(len(trial.tokens), token, (_BY_GUIDE, certainty))
