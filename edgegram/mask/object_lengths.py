"""How many bytes it takes to close an object, given the keys that it has seen."""

from collections.abc import Callable, Iterator
from itertools import islice
from math import inf

from edgegram.mask import layout as at
from edgegram.mask.string_lengths import StringLengths


class ObjectLengths:
    """For one key table. Lengths include the closing bracket."""

    def __init__(
        self,
        words: memoryview,
        table: int,
        strings: StringLengths,
        length_of: Callable[[int], float],
    ) -> None:
        self._words, self._table, self._strings, self._length_of = words, table, strings, length_of
        self.separator = length_of(words[table + at.SEPARATOR_NODE])
        self._closing = length_of(words[table + at.CLOSING_NODE])
        first = words[table + at.LITERALS]
        self._rows = range(
            first, first + words[table + at.LITERAL_COUNT] * at.LITERAL_SIZE, at.LITERAL_SIZE
        )
        # What a whole member adds, separator included.
        self._declared = {
            row: self.separator + 1 + min(length for length, _ in self._declared_ways(row, 0))
            for row in self._rows
            if words[row + at.TAILS]
        }
        others = self._other_ways(0, 0) if words[table + at.DFA] else ()
        self._others = [(self.separator + 1 + length, meets) for length, meets in others]
        self._rests: dict[tuple[int, int, int], float] = {}

    def whole(self) -> float:
        """From just after the opening bracket."""
        rest = self.after_member(0)
        return rest if rest in (self._closing, inf) else rest - self.separator

    def after_member(self, frame: int, extra: int = 0, meets: int = 0) -> float:
        """From between members, as if `extra` optional ones that meet `meets` had been added.

        Frame 0 stands for one that has seen nothing.
        """
        if (frame, extra, meets) not in self._rests:
            self._rests[frame, extra, meets] = self._rest(frame, extra, meets)
        return self._rests[frame, extra, meets]

    def before_key(self, frame: int) -> float:
        state = 0 if self._others else at.NO_STATE
        return 1 + self.inside_key(frame, self._rows, state, 0)

    def inside_key(self, frame: int, rows: range, state: int, count: int) -> float:
        words, best = self._words, inf
        in_turn = self._words[frame + at.REQUIRED_LEFT]
        ordered = words[self._table + at.ORDERED]
        for row in rows:
            if self._is_open(frame, row) and not (
                ordered and words[row + at.REQUIRED_FROM] != in_turn
            ):
                required = words[row + at.REQUIRED]
                for length, meets in self._declared_ways(row, count):
                    rest = self.after_member(frame, 1 - required, meets)
                    best = min(best, length + rest - required * self._declared[row])
        if state != at.NO_STATE:
            for length, meets in self._other_ways(state, count):
                best = min(best, length + self.after_member(frame, 1, meets))
        return best

    def _rest(self, frame: int, extra: int, meets: int) -> float:
        words, table = self._words, self._table
        required: list[float] = []
        optional: list[float] = []
        for row, length in self._declared.items():
            if self._is_open(frame, row):
                (required if words[row + at.REQUIRED] else optional).append(length)
        needs = words[frame + at.NEEDS_LEFT if frame else table + at.NEEDS] & ~meets
        for bit in range(needs.bit_length()):
            if needs >> bit & 1:
                length, met = min(way for way in self._others if way[1] >> bit & 1)
                required.append(length)
                needs &= ~met
        count = (words[frame + at.KEY_COUNT] if frame else 0) + extra + len(required)
        missing = max(words[table + at.MIN_COUNT] - count, 0)
        other = min(self._others, default=(inf, 0))[0]
        fillers = list(islice((length for length in sorted(optional) if length <= other), missing))
        unfilled = (missing - len(fillers)) * other if missing > len(fillers) else 0
        return sum(required) + sum(fillers) + unfilled + self._closing

    def _is_open(self, frame: int, row: int) -> bool:
        words, rank = self._words, self._words[row + at.RANK]
        if not frame or row not in self._declared:
            return row in self._declared
        if words[self._table + at.ORDERED]:
            return rank >= words[frame + at.NEXT_RANK]
        word, bit = divmod(rank, at.BITS_PER_WORD)
        return not words[frame + at.SEEN_BITS + word] >> bit & 1

    def _declared_ways(self, row: int, count: int) -> Iterator[tuple[float, int]]:
        return self._ways(self._strings.literal(row, count), self._words[row + at.TAILS])

    def _other_ways(self, state: int, count: int) -> Iterator[tuple[float, int]]:
        for label, length in self._strings.others(self._table, state, count):
            yield from self._ways(
                length, self._words[self._words[self._table + at.OTHER_TAILS] + label]
            )

    def _ways(self, key_length: int, tails: int) -> Iterator[tuple[float, int]]:
        """For each tail, the length of the key's rest plus the tail's, and the needs it meets."""
        words = self._words
        for tail in range(tails + 1, tails + 1 + words[tails] * at.TAIL_SIZE, at.TAIL_SIZE):
            call = words[words[tail + at.TAIL_NODE] + at.FIRST_EDGE]
            length = self._length_of(words[call + at.EDGE_ARGUMENT]) if call else inf
            yield key_length + length, words[tail + at.TAIL_MEETS]
