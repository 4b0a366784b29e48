"""Has the model write one value freely, under the schema's matcher alone."""

from dataclasses import replace

import numpy as np

from edgegram.grounding.asker import Asker
from edgegram.grounding.cursor import Cursor
from edgegram.grounding.position import Position
from edgegram.grounding.question import Candidate
from edgegram.grounding.values import NULL, spell
from edgegram.mask.vocabulary import Vocabulary
from edgegram.runtime.requests import Generate, Guide, Job
from edgegram.runtime.spacing import Spacing, closing_mask

_STRING_CLOSERS, _NUMBER_CLOSERS = b'"', b",]})"
_LOOP_BYTES = 24
_SHUNNED_WORDS = 2


def write(
    asker: Asker, cursor: Cursor, opening: bytes = b"", shunned: bytes = b""
) -> Job[Candidate]:
    """The value starts with `opening`, and not with the first words of `shunned`."""
    vocab, start = asker.engine.vocab, cursor.after(opening) if opening else cursor
    if start.slack <= 0:
        data = cursor.shortest(vocab, opening)
        return Candidate(data, -np.inf, is_cut=True)
    if opening and not cursor.quote and (bare := (yield from _bare(asker, cursor, start.slack))):
        return bare
    follower = _Follower(vocab, opening, shunned)
    sampling = replace(asker.sampling, max_tokens=start.matcher.ending_bound() + start.slack)
    prompt, spacing = asker.tokens(start.lead), Spacing(vocab, follower.position.in_string)
    output = yield Generate(prompt, start.matcher.clone(), sampling, follower, spacing=spacing)
    data = bytes(follower.position.data.strip())
    return Candidate(data, follower.logprob, is_cut=output.finish == "budget")


def _bare(asker: Asker, cursor: Cursor, most: int) -> Job[Candidate | None]:
    """A string with no quotes, if the schema takes it. No JSON mask fits one as it is written."""
    assert cursor.style
    sampling, listener = replace(asker.sampling, max_tokens=most), _Listener()
    stops = [(cursor.style.end or cursor.style.between).decode()]
    output = yield Generate(asker.tokens(cursor.lead), None, sampling, listener, stops)
    data = spell(output.text).encode(errors="replace")
    if output.data.startswith(cursor.shown(NULL) + cursor.end) and cursor.allows(NULL):
        data = NULL
    is_valid = output.finish == "stop" and cursor.allows(data) and cursor.fits(data)
    return Candidate(data, listener.logprob) if is_valid else None


class _Listener(Guide):
    logprob = 0.0

    def advance(self, data: bytes, logprob: float) -> None:
        self.logprob += logprob


class _Follower(Guide):
    """Ends the request where the value ends."""

    def __init__(self, vocab: Vocabulary, opening: bytes, shunned: bytes) -> None:
        self.position, self.logprob = Position(opening), 0.0
        self._vocab, self._shunned = vocab, shunned.split()[:_SHUNNED_WORDS]

    @property
    def done(self) -> bool:
        return self.position.is_done

    def restrict(self, mask: np.ndarray, logits: np.ndarray | None) -> None:
        if logits is None or not (scalar := self.position.scalar):
            return
        if self._shunned:
            self._shun(mask)
        closers = _STRING_CLOSERS if self.position.in_string else _NUMBER_CLOSERS
        best = int(logits.argmax())
        is_refused = not mask[best >> 5] >> (best & 31) & 1
        # If the model would end the value but in a way that the schema refuses, it still ends.
        wants_to_close = is_refused and self._vocab.token_bytes(best).lstrip()[:1] in closers
        if wants_to_close or _is_looping(scalar):
            closing = mask & closing_mask(self._vocab, closers)
            if closing.any():
                mask[:] = closing

    def advance(self, data: bytes, logprob: float) -> None:
        if not self.done:
            self.position.extend(data)
            # Whether a comma or a brace follows says nothing of the value.
            self.logprob += 0.0 if self.done and data[:1] in b'",]}' else logprob

    def _shun(self, mask: np.ndarray) -> None:
        others = mask.copy()
        for word in self._shunned:
            found = self._vocab.tokens_along(word, word.swapcase())
            for token in found[found[:, 0] == 0, 1].tolist():
                others[token >> 5] &= ~np.uint32(1 << (token & 31))
        self._shunned = []
        if others.any():
            mask[:] = others


def _is_looping(text: bytearray) -> bool:
    """Whether a string ends in a phrase that it has had twice before."""
    # A loop is caught sooner where punctuation gives the string a natural end.
    length = _LOOP_BYTES if text[-1] in b".!?,;" else 4 * _LOOP_BYTES
    return text.count(text[-length:]) > 2
