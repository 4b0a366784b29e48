"""An output in progress: the tokens that the model reads, and the matcher that reads their bytes.

Invariant: the matcher's shortest ending fits in the tokens that are left.
"""

from collections.abc import Callable

import numpy as np

from edgegram.mask.matcher import Matcher
from edgegram.runtime.model import Model
from edgegram.runtime.requests import Guide
from edgegram.runtime.sampler import any_allowed
from edgegram.runtime.spacing import Spacing


class Cursor:
    """`tokens` starts as the prompt and never grows past `limit`. `emit` is told all output."""

    def __init__(
        self,
        model: Model,
        tokens: list[int],
        limit: int,
        matcher: Matcher | None,
        guide: Guide,
        emit: Callable[[bytes, float], object],
        spacing: Spacing | None = None,
    ) -> None:
        self.tokens = tokens
        self.limit = limit
        self.matcher = matcher
        self._model = model
        self._guide = guide
        self._emit = emit
        self._spacing = spacing
        self._scratch = model.scratch_mask
        # The last token's text while it may still merge with forced text.
        self._open_piece = b""

    @property
    def is_finished(self) -> bool:
        return self._guide.done or (self.matcher is not None and self.matcher.is_finished)

    def take(self, token: int, logprob: float = 0.0, respelt: bytes | None = None) -> bool:
        """Add an allowed token, unless no ending would fit after it.

        The matcher and the output get `respelt`, if it is given, in place of the token's text.
        """
        if self.matcher is not None and respelt is not None:
            self.matcher.accept_bytes(respelt)
        elif self.matcher is not None:
            self.matcher.accept(token)
        if not self._keep_if_fits(len(self.tokens) + 1):
            return False
        self.tokens.append(token)
        self._open_piece = self._model.vocab.token_bytes(token)
        self._write(self._open_piece, logprob, respelt)
        return True

    def jump(self) -> None:
        """Add the text that is forced, as far as its tokens are beyond doubt."""
        while self.matcher is not None and not self.is_finished and self._jump(self.matcher):
            pass

    def end(self) -> None:
        """Add the shortest ending."""
        if self.matcher is None:
            return
        for token in self.matcher.ending():
            self.matcher.accept(token)
            self.tokens.append(token)
            self._emit(self._model.vocab.token_bytes(token), 0.0)

    def _jump(self, matcher: Matcher) -> bool:
        """Whether the jump reached the end of the forced text, so that more may follow."""
        forced = self._guide.forced_bytes(matcher)
        if self._spacing:
            forced = self._spacing.safe_to_force(forced)
        if not forced:
            return False
        stretches = self._model.forcing.stretches(self._open_piece, forced)
        base, taken = len(self.tokens) - bool(self._open_piece), 0
        for length, tokens, rivals in stretches:
            if length > taken:
                matcher.accept_bytes(forced[taken:length])
                if not self._keep_if_fits(base + len(tokens)):
                    return False
                self.tokens[base:] = tokens
                self._open_piece = self._model.vocab.token_bytes(tokens[-1])
                self._write(forced[taken:length], 0.0)
                taken = length
            if self._guide.done or (rivals is not None and self._allows_any(matcher, rivals)):
                return False
        return taken > 0

    def _write(self, piece: bytes, logprob: float, respelt: bytes | None = None) -> None:
        data = piece if respelt is None else respelt
        if self._spacing:
            self._spacing.advance(piece, data)
        self._emit(data, logprob)

    def _allows_any(self, matcher: Matcher, tokens: np.ndarray) -> bool:
        matcher.fill_mask(self._scratch)
        if not any_allowed(self._scratch, tokens):
            return False
        self._guide.restrict(self._scratch, None)
        return any_allowed(self._scratch, tokens)

    def _keep_if_fits(self, length: int) -> bool:
        """Undo the matcher's last step unless `length` tokens and an ending fit."""
        room = self.limit - length
        if self.matcher is None:
            return room >= 0
        if self.matcher.ending_bound() <= room:
            return True
        self.matcher.rollback(1)
        return False
