"""The shortest way to finish from a state: found in bytes, then spelt in the fewest tokens."""

import heapq
import weakref
from collections.abc import Hashable
from itertools import count
from math import inf
from typing import NamedTuple

from edgegram.errors import RecordError
from edgegram.mask import layout as at
from edgegram.mask.arena import Arena
from edgegram.mask.distances import Distances

_MOST_STATES = 200_000
_LONG_ENDING, _SAMPLED_BYTES = 4096, 256
# Where any of several bytes will do, these make the least strange text.
_BYTES_BY_LIKING = dict.fromkeys(
    [*b'"a0A -', *range(ord("_"), 0x7F), *range(0x20, 256), *range(0x20)]
)
_NO_BYTE = -1


class _Step(NamedTuple):
    """A state's way on: the next byte (if it is not a whole token), and the next token."""

    byte: int
    after_byte: int
    token: int
    after_token: int
    tokens_left: float


_DONE = _Step(_NO_BYTE, 0, at.NO_TOKEN, 0, 0)


class Endings:
    """Endings share their tails, so a new state costs only the bytes up to a known one."""

    def __init__(self, arena: Arena) -> None:
        self._arena: Arena = weakref.proxy(arena)  # No cycle, so an evicted arena goes at once.
        self._distances = Distances(arena)
        self._steps: dict[int, _Step] = {}
        vocabulary = arena.vocabulary

        def lacks_token(byte: int) -> bool:
            node = vocabulary._child(vocabulary._trie_root, byte)
            return not node or vocabulary._token_at(node) == at.NO_TOKEN

        self._by_rank = sorted(_BYTES_BY_LIKING, key=lacks_token)
        self._ranks = sorted(range(256), key=self._by_rank.__getitem__)

    def length(self, state: int) -> int:
        if state not in self._steps:
            self._search(state)
        if self._steps[state].tokens_left == inf:
            raise RecordError("the model's tokens cannot spell an ending that the grammar allows")
        return int(self._steps[state].tokens_left)

    def rough_length(self, state: int) -> int:
        """From the tokens that its first bytes take."""
        total = 0 if state in self._steps else self._distances.of_state(state)
        if not _LONG_ENDING <= total < inf:
            return 0
        vocabulary, tokens, node = self._arena.vocabulary, 0, 0
        for _ in range(_SAMPLED_BYTES):
            if not (moves := self._moves(state)):
                return 0
            byte, _, state = min(reversed(moves), key=lambda x: self._distances.of_state(x[2]))
            if not (node := vocabulary._child(node, byte) if node and byte != _NO_BYTE else 0):
                tokens, node = tokens + 1, vocabulary._child(vocabulary._trie_root, max(byte, 0))
        return int(total * tokens / _SAMPLED_BYTES)

    def tokens(self, state: int) -> list[int]:
        tokens = []
        for _ in range(self.length(state)):
            tokens.append(self._steps[state].token)
            state = self._steps[state].after_token
        return tokens

    def _search(self, start: int) -> None:
        """Best first by distance; among equals the newest, so that it runs straight ahead."""
        came_from = {start: (0, _NO_BYTE, at.NO_TOKEN)}
        visited = {self._without_key_text(start)}
        newest_first = count(0, -1)
        queue = [(self._distances.of_state(start), 0, start)]
        untried: dict[int, list[tuple[int, int, int]]] = {}
        while queue and len(came_from) < _MOST_STATES and not _MOST_STATES < queue[0][0] < inf:
            distance, _, state = queue[0]
            if self._arena.words[state + at.STATE_FLAGS] & at.ACCEPTING:
                self._steps[state] = _DONE
            if state in self._steps:
                while state != start:
                    before, byte, token = came_from[state]
                    self._steps.setdefault(before, self._step(byte, token, state))
                    state = before
                return
            if state not in untried:
                untried[state] = self._moves(state)
            if not untried[state]:
                heapq.heappop(queue)
            # The first move that gets closer is taken; the others wait in case it leads astray.
            while untried[state]:
                byte, token, after = untried[state].pop()
                if (place := self._without_key_text(after)) not in visited:
                    visited.add(place)
                    came_from[after] = state, byte, token
                    onward = self._distances.of_state(after)
                    heapq.heappush(queue, (onward, next(newest_first), after))
                    if onward < distance:
                        break
        raise RecordError("the shortest ending that the grammar allows is too long to write")

    def _without_key_text(self, state: int) -> Hashable:
        """Ever longer keys are all new states: told apart, they could hold the search for good."""
        arena, items = self._arena, []
        for item in arena.items(state):
            fields = arena.fields(item)
            if cursor := arena.cursor(item):
                inside = arena.fields(cursor)
                inside[at.KEY_TEXT] = fields[at.ITEM_DATA] = 0
                fields += inside
            items.append(tuple(fields))
        return arena.words[state + at.STATE_FLAGS], frozenset(items)

    def _moves(self, state: int) -> list[tuple[int, int, int]]:
        """The state's moves as (byte, token, next state), the most welcome last."""
        ranked = []
        for low, high, after in self._arena.moves(state):
            if low == at.NO_TOKEN:
                ranked.append((-1, _NO_BYTE, high, after))
            else:
                rank = min(self._ranks[low : high + 1])
                ranked.append((rank, self._by_rank[rank], at.NO_TOKEN, after))
        return [move[1:] for move in sorted(ranked, reverse=True)]

    def _step(self, byte: int, token: int, after: int) -> _Step:
        """The step into `after`, with the first token that leaves the fewest."""
        if byte == _NO_BYTE:
            return _Step(byte, after, token, after, 1 + self._steps[after].tokens_left)
        vocabulary = self._arena.vocabulary
        best = _Step(byte, after, at.NO_TOKEN, 0, inf)
        node, state = vocabulary._child(vocabulary._trie_root, byte), after
        while node:
            token, onward = vocabulary._token_at(node), self._steps[state]
            if token != at.NO_TOKEN and 1 + onward.tokens_left <= best.tokens_left:
                best = _Step(byte, after, token, state, 1 + onward.tokens_left)
            node = 0 if onward.byte == _NO_BYTE else vocabulary._child(node, onward.byte)
            state = onward.after_byte
        return best
