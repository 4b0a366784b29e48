"""Watches the model write JSON under the schema's matcher, and stops it where grounding starts."""

import math
from collections.abc import Callable
from enum import Enum, auto

import numpy as np

from edgegram.grounding.fields import Fields
from edgegram.grounding.position import Position
from edgegram.grounding.session import Leaf
from edgegram.grounding.values import Path
from edgegram.mask.vocabulary import Vocabulary
from edgegram.runtime.requests import Guide
from edgegram.runtime.spacing import closing_mask

_STRING_CLOSERS, _NUMBER_CLOSERS = b'"', b",]}"
_LOOP_BYTES = 24
_SHUNNED_WORDS = 2


class Stop(Enum):
    STRING = auto()
    """A grounded string is about to open."""
    NUMBER = auto()
    NUMERAL = auto()
    """A string is about to open where a number may stand too."""
    MOMENT = auto()
    OPTION = auto()
    REPEAT = auto()
    """An array's last item adds nothing."""
    LAST_ITEM = auto()
    """An array of copied things is about to close."""
    HOPELESS = auto()


class Follower(Guide):
    """Moves `position`, and adds each token's log-probability to the leaf that it is part of.

    `fields` is None if nothing is to be grounded. `is_repeat` is asked after each item of an array.
    """

    def __init__(
        self,
        vocab: Vocabulary,
        position: Position,
        leaves: dict[Path, Leaf],
        fields: Fields | None,
        is_repeat: Callable[[], bool],
        floor: float = -math.inf,
    ) -> None:
        self.stop: Stop | None = None
        self.unread = b""
        """What was written after the stop."""
        self.must_close = False
        """Whether the number in progress is whole."""
        self.shunned = b""
        """The first token may not begin one of its first words, unless nothing else is allowed."""
        self._vocab, self._position, self._leaves = vocab, position, leaves
        self._fields, self._is_repeat, self._floor = fields, is_repeat, floor

    @property
    def done(self) -> bool:
        return self.stop is not None or self._position.is_done

    def restrict(self, mask: np.ndarray, logits: np.ndarray | None) -> None:
        position = self._position
        if logits is None or not position.in_scalar:
            return
        if self.shunned:
            self._shun(mask)
        closers = _STRING_CLOSERS if position.in_string else _NUMBER_CLOSERS
        best = int(logits.argmax())
        is_refused = not mask[best >> 5] >> (best & 31) & 1
        # If the model would end the value but in a way that the schema refuses, it still ends.
        wants_to_close = is_refused and self._vocab.token_bytes(best).lstrip()[:1] in closers
        if self.must_close or wants_to_close or _is_looping(position.scalar):
            closing = mask & closing_mask(self._vocab, closers)
            if closing.any():
                mask[:] = closing

    def advance(self, data: bytes, logprob: float) -> None:
        position = self._position
        for index, byte in enumerate(data):
            if position.ends_bare_scalar(byte):
                logprob = 0.0  # Whether a comma or a brace follows says nothing of the value.
                self.must_close = False
                position.end_scalar()
                self._stop_at_repeat()
            if not self.done and position.starts_value(byte):
                self.stop = self._stop_before(byte)
                if not self.stop and byte not in b"[{":
                    self._leaves[position.path] = Leaf()
            if not self.done and byte == ord("]") and self._ends_a_list():
                self.stop = Stop.LAST_ITEM
            if self.done:
                self.unread += data[index:]
                return
            position.take(byte)
            self._stop_at_repeat()
            if position.in_scalar and logprob:
                leaf = self._leaves[position.path]
                leaf.logprob, logprob = leaf.logprob + logprob, 0.0
                if leaf.logprob < self._floor:
                    self.stop = Stop.HOPELESS

    def _shun(self, mask: np.ndarray) -> None:
        words, others, vocab = self.shunned.split()[:_SHUNNED_WORDS], mask.copy(), self._vocab
        self.shunned = b""
        for spelling in {form for word in words for form in (word.lower(), word.capitalize())}:
            node = vocab._trie_root
            for byte in spelling:
                node = node and vocab._child(node, byte)
                if node and (token := vocab._token_at(node)) >= 0:
                    others[token >> 5] &= ~np.uint32(1 << (token & 31))
        if others.any():
            mask[:] = others

    def _stop_at_repeat(self) -> None:
        containers = self._position.containers
        if containers and not self.stop:
            inner = containers[-1]
            is_new = inner.members and inner.settled == len(self._position.data)
            if is_new and inner.is_array and self._is_repeat():
                self.stop = Stop.REPEAT

    def _ends_a_list(self) -> bool:
        position = self._position
        if self._fields is None or position.in_string:
            return False
        item = self._fields.at(position.path)
        if item.is_listed_number:
            return True
        first = self._fields.at((*item.path, *item.outline.keys[:1]))
        return first.outline.types == {"string"} and first.grounds_strings and not first.is_judged

    def _stop_before(self, byte: int) -> Stop | None:
        if self._fields is None:
            return None
        field = self._fields.at(self._position.path)
        if byte != ord('"'):
            return Stop.NUMBER if byte in b"-0123456789" and field.reads_numbers else None
        if field.layouts:
            return Stop.MOMENT
        if field.is_decimal:
            return Stop.NUMBER
        if field.is_number_or_string:
            return Stop.NUMERAL
        if field.grounds_strings:
            return Stop.STRING
        return Stop.OPTION if field.has_worded_options and not field.is_item else None


def _is_looping(text: bytearray) -> bool:
    """Whether a string ends in a phrase that it has had twice before."""
    # A loop is caught sooner where punctuation gives the string a natural end.
    length = _LOOP_BYTES if text[-1] in b".!?,;" else 4 * _LOOP_BYTES
    return text.count(text[-length:]) > 2
