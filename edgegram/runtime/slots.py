"""The KV cache as slots of tokens, which share the cells of what they begin with.

Invariant: a slot's `tokens` are exactly what the context holds for it. A slot that no job holds is
idle, and keeps its tokens for whoever begins the same way until its room is needed.

A recurrent state can be copied whole, but not cut. So a job keeps a few copies in further slots,
and goes back to the last of these checkpoints that it can use.
"""

from collections import deque
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from edgegram.runtime.model import CHECKPOINTS, Model
from edgegram.runtime.prefix_file import PrefixFile
from edgegram.runtime.tokenizer import common_length

if TYPE_CHECKING:
    from edgegram.runtime.model import Context

# Evaluating fewer tokens takes about as long as reading their file.
_SHORTEST_SAVED = 16
# The cache grows to keep this many tokens of idle prefixes; past it, the stalest go.
_KEPT_PREFIX_TOKENS = 4096
# To end a pass early costs about as much as to feed this many tokens again.
_WORTH_A_PASS = 4


@dataclass(eq=False)
class Slot:
    number: int
    tokens: list[int] = field(default_factory=list)
    is_prefix: bool = False
    checkpoints: list["Slot"] = field(default_factory=list)
    """Each holds a beginning of its tokens, the shortest first."""
    fork: int = 0
    """Where its job wanted to go back to, and could not. A pass ends there, for a checkpoint."""


class Slots:
    def __init__(self, model: Model, context: "Context") -> None:
        self._model = model
        self.context = context
        self._all = [Slot(number) for number in range(model.slot_count)]
        self._idle = list(self._all)  # The one used longest ago is first.
        self._not_on_disk: deque[list[int]] = deque(maxlen=model.slot_count)
        self.shares = model.techniques.prefix_reuse

    def acquire(self) -> Slot:
        """An empty slot, at the cost of the least valuable idle one."""
        slot = min(self._idle, key=lambda slot: (slot.is_prefix, bool(slot.tokens)))
        self._idle.remove(slot)
        self.truncate(slot, 0)
        return slot

    def release(self, slot: Slot) -> None:
        """The first checkpoint, which tends to be a whole prompt, may serve the next job."""
        self._drop_checkpoints(slot, slot.checkpoints[1:])
        self._idle += [*slot.checkpoints, slot]
        slot.checkpoints, slot.fork = [], 0

    def truncate(self, slot: Slot, length: int) -> None:
        """Keep at most `length` tokens: fewer, if the model cannot go back to just there."""
        if length >= len(slot.tokens):
            return
        self._drop_checkpoints(slot, [x for x in slot.checkpoints if len(x.tokens) > length])
        kept = length if self._can_cut(slot, length) else 0
        self.context.truncate(slot.number, kept)
        del slot.tokens[kept:]
        if slot.checkpoints:
            self._share(slot.checkpoints[-1], slot, len(slot.checkpoints[-1].tokens))
        is_far = length - len(slot.tokens) >= _WORTH_A_PASS and not self._model.can_roll_back
        slot.is_prefix, slot.fork = False, length if is_far else 0

    def checkpoint(self, slot: Slot) -> None:
        """Keep a recurrent state. Of too many, the one that saves the fewest tokens goes."""
        lengths = [0, *(len(each.tokens) for each in slot.checkpoints)]
        if self._model.can_roll_back or len(slot.tokens) == lengths[-1]:
            return
        if len(slot.checkpoints) == CHECKPOINTS:
            self._drop_checkpoints(slot, [slot.checkpoints[int(np.diff(lengths).argmin())]])
        slot.checkpoints.append(self.acquire())
        self._share(slot, slot.checkpoints[-1], len(slot.tokens))

    def _drop_checkpoints(self, slot: Slot, dropped: list[Slot]) -> None:
        for each in dropped:
            slot.checkpoints.remove(each)
            self.truncate(each, 0)
            self._idle.append(each)

    def _can_cut(self, slot: Slot, length: int) -> bool:
        """Whether the context has all that a token after the slot's first `length` would read."""
        if length in (0, len(slot.tokens)):
            return True
        return self._model.can_roll_back and length >= self.context.shortest_cut(slot.number)

    def reuse(self, slot: Slot, tokens: list[int], most: int) -> None:
        """Let `slot` begin with as many of `tokens` as any slot holds, up to `most`."""
        best, length = slot, len(slot.tokens)
        for other in self._all if self.shares else ():
            # One comparison rules out most slots.
            could_win = length < min(most, len(other.tokens))
            if could_win and other.tokens[length] == tokens[length]:
                common = min(common_length(other.tokens, tokens), most)
                if common > length and self._can_cut(other, common):
                    best, length = other, common
        if best is not slot:
            fork = slot.fork
            self.truncate(slot, 0)
            self._share(best, slot, length)
            slot.fork = fork

    def holds_prefix(self, prefix: list[int]) -> bool:
        """Whether `prefix` needs no keeping: it is kept already, or cannot be."""
        for slot in self._idle:
            if slot.is_prefix and slot.tokens == prefix:
                self._idle.remove(slot)
                self._idle.append(slot)
                return True
        return not (self.shares and prefix)

    def keep_prefix(self, source: Slot, prefix: list[int]) -> None:
        """Keep `prefix`, which `source` begins with, beyond the job that holds `source`."""
        if not self._can_cut(source, len(prefix)):
            return
        slot = self.acquire()
        self._share(source, slot, len(prefix))
        slot.is_prefix = True
        self.release(slot)
        if prefix in self._not_on_disk:
            self._not_on_disk.remove(prefix)
            PrefixFile(self._model.state_key, prefix).write(self.context.save(slot.number))

    def load_prefix(self, prefix: list[int]) -> bool:
        """Take `prefix` from the disk. If it is not there, `keep_prefix` will put it there."""
        is_worth_a_file = self._model.techniques.disk_cache and len(prefix) >= _SHORTEST_SAVED
        if not is_worth_a_file or prefix in self._not_on_disk:
            return False
        state = PrefixFile(self._model.state_key, prefix).read()
        if state is None or not self._restore_prefix(prefix, state):
            self._not_on_disk.append(prefix)
            return False
        return True

    def _restore_prefix(self, prefix: list[int], state: np.ndarray) -> bool:
        slot = self.acquire()
        try:
            while not self.context.restore(state, slot.number):
                self.context.truncate(slot.number, 0)
                # With room to spare, the state itself is at fault.
                held = sum(len(other.tokens) for other in self._all) + len(prefix)
                if held <= self.context.cells or not self.make_room(len(prefix)):
                    return False
            slot.tokens, slot.is_prefix = list(prefix), True
            return True
        finally:
            self.release(slot)

    def make_room(self, wanted: int) -> bool:
        """Free or add some cells; `wanted` is a guess at how many. False if jobs hold them all."""
        idle = [slot for slot in self._idle if slot.tokens]
        prefixes = [slot for slot in idle if slot.is_prefix and not self._is_in_use(slot)]
        victim = next((slot for slot in idle if not slot.is_prefix), None)
        if victim is None and sum(len(slot.tokens) for slot in prefixes[:-1]) > _KEPT_PREFIX_TOKENS:
            victim = prefixes[0]
        if victim is None and self._grow(wanted):
            return True
        victim = victim or next(iter(prefixes), None)
        if victim is not None:
            self.truncate(victim, 0)
        return victim is not None

    def clear(self) -> None:
        for slot in self._all:
            self.context.truncate(slot.number, 0)
            slot.tokens, slot.is_prefix = [], False
        for slot in self._all:
            self._drop_checkpoints(slot, list(slot.checkpoints))

    def _grow(self, wanted: int) -> bool:
        cells = self.context.cells
        if cells >= self._model.most_cells:
            return False
        self.context = self._model.larger(self.context, cells + max(wanted, cells // 2))
        return True

    def _share(self, source: Slot, target: Slot, length: int) -> None:
        self.context.share(source.number, target.number, length)
        target.tokens = source.tokens[:length]

    def _is_in_use(self, prefix: Slot) -> bool:
        """Whether a job shares all of its cells, so that dropping it would free none."""
        busy = (slot for slot in self._all if slot not in self._idle)
        return any(slot.tokens[: len(prefix.tokens)] == prefix.tokens for slot in busy)
