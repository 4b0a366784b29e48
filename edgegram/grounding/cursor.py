"""A place in the JSON that is being written."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from edgegram.grounding.position import Position
from edgegram.grounding.style import Style
from edgegram.grounding.values import Path
from edgegram.mask.matcher import Matcher
from edgegram.mask.vocabulary import Vocabulary

# Tokens are counted over at most about this many bytes at a time.
_LONGEST_RECOUNTED = 512
_OPENERS = [bytes([byte]) for byte in b'n0123456789-"tf[{']


@dataclass(frozen=True)
class Cursor:
    """The matcher has read a valid start of the output. The model may have read another."""

    matcher: Matcher
    lead: bytes
    """What the model reads after the prompt."""
    count_tokens: Callable[[bytes], int]
    budget: int
    """The tokens that are left, but for those of `uncounted`."""
    uncounted: bytes = b""
    path: Path = ()
    gap: bytes = b""
    """The space before a value. It is in neither yet, as it may be part of the value's token."""
    style: Style | None = None
    """How the model spells a value here, if not as JSON."""

    @property
    def quote(self) -> bytes:
        """What the model opens a string with."""
        return self.style.quote if self.style else b'"'

    @property
    def end(self) -> bytes:
        """The byte with which the model goes on after a value."""
        return self.style.between[:1] if self.style else b","

    def shown(self, value: bytes) -> bytes:
        return self.style.value(value) if self.style else value

    @cached_property
    def slack(self) -> int:
        """The tokens that may be spent beyond those of the matcher's shortest ending."""
        return self.budget - self.count_tokens(self.uncounted) - self.matcher.ending_bound()

    def takes(self, data: bytes) -> bool:
        return self.matcher.allowed_length(data) == len(data)

    def after(self, data: bytes) -> "Cursor":
        """Past the gap and `data`."""
        data, matcher = self.gap + data, self.matcher.clone()
        matcher.accept_bytes(data)
        budget, uncounted = self.budget, self.uncounted + data
        if len(uncounted) > _LONGEST_RECOUNTED:
            budget, uncounted = budget - self.count_tokens(uncounted), b""
        lead = self.lead + data
        return replace(
            self, matcher=matcher, lead=lead, budget=budget, uncounted=uncounted, gap=b""
        )

    def allows(self, value: bytes) -> bool:
        """Whether the schema takes this whole value here."""
        value = self.gap + value
        if any(self.takes(value + end) for end in (b",", b"}", b"]")):
            return True
        return not self.path and self.takes(value) and self.after(value).matcher.is_complete

    def fits(self, value: bytes) -> bool:
        """Whether the budget holds a value that the schema takes."""
        return len(value) < self.slack or self.after(value).slack >= min(0, self.slack)

    def shortest(self, vocab: Vocabulary, opening: bytes = b"") -> bytes:
        """The value in the matcher's shortest ending."""
        if not (opening or self.gap) and self.takes(b"]"):
            opening = next(each for each in _OPENERS if self.takes(each))
        matcher = self.after(opening).matcher if opening else self.matcher
        ending = b"".join(map(vocab.token_bytes, matcher.ending()))
        return bytes(Position(opening + ending).data.strip())
