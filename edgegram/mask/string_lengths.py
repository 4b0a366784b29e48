"""How many bytes it takes to finish a JSON string, by each of the ways that it can end."""

import heapq
import json
from collections.abc import Iterator
from math import inf

from edgegram.mask import layout as at

_SHORT_ESCAPES = b'"\\\b\f\n\r\t'
# The search cannot see where part of a character leads, so it avoids such characters.
_PENALTY = 1000
_PARTIAL_BYTES = {at.BETWEEN: 0, at.ESCAPE: 0, at.PAIR_BACKSLASH: 6, at.PAIR_U: 5}


def _cheapest_char(low: int, high: int) -> int:
    """The fewest bytes that spell a character of the range, plus any penalty."""
    if low >= 0x80:
        return _PENALTY + len(chr(low).encode())
    chars = range(low, min(high, 0x7F) + 1)
    return min(
        2 if char in _SHORT_ESCAPES else _PENALTY + 6 if char < 0x20 else 1 for char in chars
    )


class StringLengths:
    """Lengths include the closing quote."""

    def __init__(self, words: memoryview) -> None:
        self._words = words
        self._to_label: dict[int, dict[int, dict[int, int]]] = {}

    def literal(self, row: int, depth: int) -> int:
        start = self._words[row + at.CHARS]
        chars = self._words[start + depth : start + self._words[row + at.LENGTH]]
        return len(json.dumps("".join(map(chr, chars)), ensure_ascii=False).encode()) - 1

    def others(self, table: int, state: int, count: int) -> Iterator[tuple[int, int]]:
        """Each label that the DFA can still reach, and the length to it."""
        words = self._words
        missing = row = max(words[table + at.MIN_LENGTH] - count, 0)
        rows, loop = words[table + at.SLACK_ROWS], words[table + at.SLACK_LOOP]
        if row >= rows:
            row = loop + (row - loop) % (rows - loop)
        slack = words[words[table + at.SLACK] + row * words[table + at.DFA_SIZE] + state]
        for label, lengths in self._lengths_by_label(table).items():
            if state in lengths:
                yield label, 1 + max(lengths[state], missing + slack)

    def partial(self, cursor: int) -> int:
        """What an unfinished character adds. A backslash adds nothing: the escape may be due."""
        phase = self._words[cursor + at.PHASE]
        if phase in _PARTIAL_BYTES:
            return _PARTIAL_BYTES[phase]
        return phase & at.STILL_TO_COME

    def awaits_char(self, cursor: int) -> bool:
        """Whether the cursor is part-way through a character that it has not yet counted."""
        phase = self._words[cursor + at.PHASE]
        family = phase & ~at.STILL_TO_COME
        return phase != at.BETWEEN and family not in (at.UTF8_TAKEN, at.HEX_TAKEN)

    def rest_of_char(self, cursor: int, row: int) -> float:
        """The bytes that make the awaited character the literal's next."""
        words = self._words
        phase, bits = words[cursor + at.PHASE], words[cursor + at.PARTIAL]
        count, to_come = words[cursor + at.CHAR_COUNT], phase & at.STILL_TO_COME
        if count == words[row + at.LENGTH]:
            return inf
        char = words[words[row + at.CHARS] + count]
        if phase - to_come == at.UTF8:
            return to_come if char >= 0x80 and char >> 6 * to_come == bits else inf
        units = chr(char).encode("utf-16-be")
        pair_bytes = 6 * (len(units) > 2)
        if phase == at.ESCAPE:
            return 1 if char < 0x80 and char in _SHORT_ESCAPES else 5 + pair_bytes
        high = int.from_bytes(units[:2], "big")
        if phase - to_come == at.HEX:
            return to_come + pair_bytes if high >> 4 * to_come == bits else inf
        if phase in _PARTIAL_BYTES:
            return _PARTIAL_BYTES[phase] if high == bits else inf
        return to_come if int.from_bytes(units, "big") >> 4 * to_come == bits else inf

    def _lengths_by_label(self, table: int) -> dict[int, dict[int, int]]:
        words = self._words
        dfa = words[table + at.DFA]
        if dfa not in self._to_label:
            sources: dict[int, list[tuple[int, int]]] = {}
            ends: dict[int, list[tuple[int, int]]] = {}
            for state in range(words[table + at.DFA_SIZE]):
                first, end, label = words[dfa + state * at.DFA_STATE_SIZE :][: at.OPENNESS]
                if label >= 0:
                    ends.setdefault(label, []).append((0, state))
                for span in range(dfa + first, dfa + end, at.RANGE_SIZE):
                    low, high, target = words[span : span + at.RANGE_CLASSES]
                    sources.setdefault(target, []).append((_cheapest_char(low, high), state))
            self._to_label[dfa] = {label: _spread(seeds, sources) for label, seeds in ends.items()}
        return self._to_label[dfa]


def _spread(
    queue: list[tuple[int, int]], sources: dict[int, list[tuple[int, int]]]
) -> dict[int, int]:
    lengths: dict[int, int] = {}
    while queue:
        length, state = heapq.heappop(queue)
        if state not in lengths:
            lengths[state] = length
            for step, source in sources.get(state, ()):
                heapq.heappush(queue, (length + step, source))
    return lengths
