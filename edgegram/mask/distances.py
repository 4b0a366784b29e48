"""How many bytes a state is from the end of the text.

The estimates steer the search for an ending. They are exact but for rare corners, such as a short
key that is already taken, where the search only has to look a little further.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from math import inf

from edgegram.mask import layout as at
from edgegram.mask.arena import Arena
from edgegram.mask.object_lengths import ObjectLengths
from edgegram.mask.string_lengths import StringLengths


class Distances:
    def __init__(self, arena: Arena) -> None:
        self._words = arena.words
        self._strings = StringLengths(arena.words)
        self._to_end = self._measure_nodes()
        self._objects: dict[int, ObjectLengths] = {}
        self._places: dict[tuple[int, ...], float] = {}
        self._items: dict[int, float] = {}
        self._contexts: dict[int, dict[int, float]] = {at.OUTERMOST: defaultdict(float)}

    def of_state(self, state: int) -> float:
        if self._words[state + at.STATE_FLAGS] & at.ACCEPTING:
            return 0
        return min(map(self._of_item, self._fields(state)[at.STATE_ITEMS :]))

    def _fields(self, record: int) -> memoryview:
        return self._words[record : record + (self._words[record + at.SHAPE] >> at.KIND_BITS)]

    def _edges(self, node: int) -> Iterator[list[int]]:
        edge = self._words[node + at.FIRST_EDGE]
        while edge:
            yield self._words[edge : edge + at.NEXT_EDGE].tolist()
            edge = self._words[edge + at.NEXT_EDGE]

    def _measure_nodes(self) -> dict[int, float]:
        """Each node's distance to the end of its rule, or of its iteration inside a loop."""
        lengths: dict[int, float] = {at.END_NODE: 0}
        readers: dict[int, set[int]] = defaultdict(set)
        nodes = self._words[self._words[at.NODE_LIST] : self._words[at.PROGRAM_END]]
        pending = dict.fromkeys(nodes)
        reader = 0

        def length_of(node: int) -> float:
            readers[node].add(reader)
            return lengths.get(node, inf)

        while pending:
            batch, pending = pending, {}
            for reader in reversed(batch):
                pending.pop(reader, None)
                best = min(
                    (self._across(edge, length_of) for edge in self._edges(reader)), default=inf
                )
                if best < lengths.get(reader, inf):
                    lengths[reader] = best
                    pending.update(dict.fromkeys(readers[reader]))
        return lengths

    def _across(self, edge: list[int], length_of: Callable[[int], float]) -> float:
        kind, argument, _, target = edge
        if kind in (at.BYTES, at.TOKENS, at.QUOTE):
            return 1 + length_of(target)
        if kind == at.SKIP:
            return length_of(target)
        if kind == at.CALL:
            return length_of(argument) + length_of(target)
        if kind == at.LOOP_ENTER:
            return self._iterations(
                argument, max(self._words[argument + at.LOOP_LEAST], 1), length_of
            )
        if kind == at.FRAME_OPEN:
            return ObjectLengths(self._words, argument, self._strings, length_of).whole()
        if kind == at.STRING and target == at.END_NODE:
            first, count = self._words[argument + at.LITERALS :][:2]
            rows = range(first, first + count * at.LITERAL_SIZE, at.LITERAL_SIZE)
            state = 0 if self._words[argument + at.DFA] else at.NO_STATE
            return self._inside_value(argument, rows, state, 0)
        return 0 if kind == at.LOOP_LEAVE else inf

    def _iterations(self, loop: int, count: int, length_of: Callable[[int], float]) -> float:
        body, after = self._words[loop + at.LOOP_BODY], self._words[loop + at.LOOP_AFTER]
        return (count * length_of(body) if count > 0 else 0) + length_of(after)

    def _inside_value(self, table: int, rows: range, state: int, count: int) -> float:
        lengths = [self._strings.literal(row, count) for row in rows]
        if state != at.NO_STATE:
            lengths += (length for _, length in self._strings.others(table, state, count))
        return min(lengths, default=inf)

    def _length_of(self, node: int) -> float:
        return self._to_end.get(node, inf)

    def _object(self, table: int) -> ObjectLengths:
        if table not in self._objects:
            self._objects[table] = ObjectLengths(self._words, table, self._strings, self._length_of)
        return self._objects[table]

    def _within_rule(self, node: int, count: int, data: int) -> float:
        words = self._words
        if not data:
            loop = words[node + at.NODE_LOOP]
            if not loop:
                return self._length_of(node)
            owed = words[loop + at.LOOP_LEAST] - (count >> 1) - 1
            return self._length_of(node) + self._iterations(loop, owed, self._length_of)
        kind, argument, _, target = next(self._edges(node))
        if kind == at.CALL:
            return self._length_of(argument) + self._within_rule(target, count, data)
        if kind == at.QUOTE:
            return self._object(argument).before_key(data)
        if kind != at.STRING:
            return self._object(argument).after_member(data)
        first, end, state, chars = words[data : data + at.SEEN_SUFFIXES]
        frame, partial = words[data + at.CURSOR_FRAME], self._strings.partial(data)
        if not self._strings.awaits_char(data):
            return self._inside(argument, frame, first, end, state, chars) + partial
        ways = [self._inside(argument, frame, 0, 0, state, chars) + partial]
        for row in range(first, end, at.LITERAL_SIZE):
            if (rest := self._strings.rest_of_char(data, row)) < inf:
                only = row, row + at.LITERAL_SIZE
                ways.append(rest + self._inside(argument, frame, *only, at.NO_STATE, chars + 1))
        return min(ways)

    def _inside(
        self, table: int, frame: int, first: int, end: int, state: int, at_char: int
    ) -> float:
        # Keys that differ only in their text are equally far from the end.
        place, rows = (table, frame, first, end, state, at_char), range(first, end, at.LITERAL_SIZE)
        if place not in self._places and frame:
            self._places[place] = self._object(table).inside_key(frame, rows, state, at_char)
        elif place not in self._places:
            self._places[place] = self._inside_value(table, rows, state, at_char)
        return self._places[place]

    def _of_item(self, item: int) -> float:
        if item not in self._items:
            node, count, data, callee, context = self._fields(item)
            self._items[item] = self._within_rule(node, count, data) + self._after(context)[callee]
        return self._items[item]

    def _after(self, context: int) -> dict[int, float]:
        """For each rule that the context called, the distance from that rule's end."""
        unknown, pending = set(), [context]
        while pending:
            record = pending.pop()
            if record != at.HERE and record not in self._contexts and record not in unknown:
                unknown.add(record)
                pending += (self._words[item + at.ITEM_CONTEXT] for item in self._fields(record))
        for record in sorted(unknown):  # A context refers only to itself and to older ones.
            self._contexts[record] = self._solve(record)
        return self._contexts[context]

    def _solve(self, context: int) -> dict[int, float]:
        distances: dict[int, float] = defaultdict(lambda: inf)
        calls = []
        for item in self._fields(context):
            node, count, data, callee, outer = self._fields(item)
            onward = distances if outer == at.HERE else self._contexts[outer]
            for kind, rule, _, target in self._edges(node):
                if kind == at.CALL:
                    calls.append((rule, self._within_rule(target, count, data), onward, callee))
        changed = True
        while changed:
            changed = False
            for rule, length, onward, callee in calls:
                if length + onward[callee] < distances[rule]:
                    distances[rule] = length + onward[callee]
                    changed = True
        return distances
