"""One position in a grammar's language."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol, TypeAlias, TypeVar

import numpy as np

from edgegram.errors import TokenError, UsageError
from edgegram.mask import layout as at
from edgegram.mask.arena import Arena
from edgegram.mask.endings import Endings
from edgegram.mask.kernels.memory import ArenaFull
from edgegram.mask.layout import ACCEPT_TOKEN, DEAD, FILL_MASK
from edgegram.mask.vocabulary import Mask, Vocabulary

Result = TypeVar("Result")
History: TypeAlias = "tuple[int, History] | None"
"""Earlier states, latest first. Clones share it."""

_FORCED_ROOM = 1024
_FEED_SIZE = 1 << 12  # Bytes for one kernel call: few enough that their states fit an arena.
_NO_MASK = object()


class _ArenaOwner(Protocol):
    """A compiled grammar, as its matchers see it."""

    vocabulary: Vocabulary

    def _replace(self, full: Arena, grow: bool) -> Arena: ...


class Matcher:
    """Says which tokens may come next, and takes one. Use one from one thread at a time."""

    __slots__ = (
        "_address",
        "_arena",
        "_compiled",
        "_history",
        "_mask",
        "_mask_address",
        "_mask_size",
        "_run",
        "_state",
    )

    def __init__(self, compiled: _ArenaOwner, arena: Arena) -> None:
        self._compiled = compiled
        self._arena, self._address, self._run = arena, arena.address, arena.run
        self._state: int = arena.words[at.START_STATE]
        self._history: History = None
        self._mask: object = _NO_MASK
        self._mask_address = self._mask_size = 0

    def fill_mask(self, mask: Mask) -> None:
        """Set the allowed tokens' bits and clear the rest: t is bit t & 31 of word t >> 5."""
        if mask is not self._mask:
            self._use_mask(mask)
        try:
            self._run(self._address, FILL_MASK, self._state, self._mask_size, self._mask_address)
        except ArenaFull:
            self._retry(lambda: self._call(FILL_MASK, self._mask_size, self._mask_address))

    def accept(self, token: int) -> None:
        """Take a token. If it is not allowed, raise `TokenError` and stay in place."""
        try:
            state = self._run(self._address, ACCEPT_TOKEN, self._state, token, 0)
        except ArenaFull:
            state = self._after(token)
        if state == DEAD:
            raise TokenError(self._refusal(token))
        self._history = self._state, self._history
        self._state = state

    def allows(self, token: int) -> bool:
        return self._after(token) != DEAD

    def accept_bytes(self, data: bytes) -> None:
        """Take text as one step. If it is not allowed, raise `TokenError` and stay in place."""
        before = self._state, self._history, self._arena
        self._history = self._state, self._history
        taken = self._feed(data)
        if taken < len(data):
            self._state, self._history, arena = before
            self._stand_in(arena)
            raise TokenError(f"the grammar does not allow {data[taken : taken + 20]!r} here")

    def allowed_length(self, data: bytes) -> int:
        """How many leading bytes of `data` could be accepted."""
        scout = self.clone()
        scout._history = None
        return scout._feed(data)

    def forced_bytes(self) -> bytes:
        """Bytes that every continuation starts with. They may stop inside a character."""
        buffer = np.empty(at.FORCED_START + _FORCED_ROOM, np.int32)
        count = self._retry(lambda: self._arena.call(at.FORCED_BYTES, self._state, buffer))
        return bytes(buffer[at.FORCED_START : at.FORCED_START + count].tolist()) if count else b""

    @property
    def is_complete(self) -> bool:
        """Whether the text may end here."""
        return bool(self._arena.words[self._state + at.STATE_FLAGS] & at.ACCEPTING)

    @property
    def is_finished(self) -> bool:
        """Whether nothing but an end token can follow."""
        return self._arena.words[self._state + at.SHAPE] >> at.KIND_BITS == at.STATE_ITEMS

    def ending(self) -> list[int]:
        """Few tokens that complete the text, without an end token."""
        return self._retry(lambda: self._endings().tokens(self._state))

    def ending_bound(self) -> int:
        """How many tokens `ending` would give, without listing them."""
        return self._retry(lambda: self._endings().length(self._state))

    def _rough_ending(self) -> int:
        """About `ending_bound` for a long ending, in far less time. 0 for a short or known one."""
        return self._retry(lambda: self._endings().rough_length(self._state))

    def clone(self) -> Matcher:
        """An independent matcher at the same place, in constant time."""
        twin = Matcher(self._compiled, self._arena)
        twin._state, twin._history = self._state, self._history
        return twin

    __copy__ = clone

    def rollback(self, steps: int = 1) -> None:
        """Undo the last calls of `accept` and `accept_bytes`."""
        state, history = self._state, self._history
        if steps < 0:
            raise UsageError(f"cannot roll back {steps} steps")
        for taken in range(steps):
            if history is None:
                raise UsageError(f"cannot roll back {steps} steps: only {taken} were taken")
            state, history = history
        self._state, self._history = state, history

    def _use_mask(self, mask: Mask) -> None:
        """Check an array once, and hold it so that its address stays good."""
        words = self._compiled.vocabulary.mask_words
        if not (
            isinstance(mask, np.ndarray)
            and mask.dtype in (np.uint32, np.int32)
            and mask.ndim == 1
            and mask.flags.carray
            and mask.size >= words
        ):
            raise UsageError(f"a mask must be a writable, contiguous array of {words} uint32")
        self._mask, self._mask_address, self._mask_size = mask, mask.ctypes.data, mask.size

    def _refusal(self, token: int) -> str:
        vocabulary = self._compiled.vocabulary
        if not 0 <= token < len(vocabulary):
            return f"no token {token} in a vocabulary of {len(vocabulary)}"
        return f"the grammar does not allow token {token} ({vocabulary._spelling(token)!r}) here"

    def _call(self, action: int, argument: int, buffer: int) -> int:
        return self._run(self._address, action, self._state, argument, buffer)

    def _after(self, token: int) -> int:
        return self._retry(lambda: self._call(ACCEPT_TOKEN, token, 0))

    def _feed(self, data: bytes) -> int:
        """Move past the leading bytes that are allowed, and count them."""
        for start in range(0, len(data), _FEED_SIZE):
            taken = self._feed_piece(data[start : start + _FEED_SIZE])
            if taken < _FEED_SIZE:
                return start + taken
        return len(data)

    def _feed_piece(self, piece: bytes) -> int:
        taken, self._state = self._retry(lambda: self._arena.feed(self._state, piece))
        return taken

    def _endings(self) -> Endings:
        if self._arena.endings is None:
            self._arena.endings = Endings(self._arena)
        return self._arena.endings

    def _retry(self, attempt: Callable[[], Result]) -> Result:
        """Run `attempt`, moving to a fresh arena, and then to larger ones, until it fits."""
        grow = False
        while True:
            try:
                return attempt()
            except ArenaFull:
                self._move(grow)
                grow = True

    def _move(self, grow: bool) -> None:
        states, history = [self._state], self._history
        while history is not None:
            state, history = history
            states.append(state)
        arena = self._compiled._replace(self._arena, grow)
        while True:
            try:
                top = arena.words[at.TOP]
                moved = arena.adopt(self._arena, states)
                # With less than half left, moving would soon cost more than matching.
                if 2 * (arena.words[at.TOP] - top) < arena.heap_words:
                    break
            except ArenaFull:
                pass
            arena = self._compiled._replace(arena, grow=True)
        for state in reversed(states[1:]):
            history = moved[state], history
        self._state, self._history = moved[self._state], history
        self._stand_in(arena)

    def _stand_in(self, arena: Arena) -> None:
        self._arena, self._address = arena, arena.address
