"""The KV cache of our kernels: pages of cells, which slots share until one of them writes."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from edgegram.forward.kernels.attention import PAGE
from edgegram.forward.kernels.vectors import VECTOR
from edgegram.system.llama import CacheFull


def aligned(shape: tuple[int, ...], kind: Any = np.float32) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = math.prod(shape) * np.dtype(kind).itemsize
    raw = np.zeros(size + VECTOR, np.uint8)
    return raw[-raw.ctypes.data % VECTOR :][:size].view(kind).reshape(shape)


@dataclass(eq=False)
class _Page:
    data: np.ndarray
    address: int
    holders: int = 0


class Pages:
    def __init__(self, page_bytes: int, slots: int) -> None:
        self._page_bytes = page_bytes
        self._held: list[list[_Page]] = [[] for _ in range(slots)]
        self._free: list[_Page] = []
        self._in_use = 0
        self.lengths = [0] * slots

    def extend(self, lengths: dict[int, int], cells: int) -> None:
        """Make these slots so long, and theirs alone to write. Or raise CacheFull, unchanged."""
        wanted = sum(
            -(-length // PAGE) - len(self._held[slot]) + self._shares_end(slot)
            for slot, length in lengths.items()
        )
        # Each slot's last page may be nearly empty, and that must not count against `cells`.
        spare = sum(bool(pages) or slot in lengths for slot, pages in enumerate(self._held)) - 1
        if self._in_use + wanted > cells // PAGE + spare or max(lengths.values()) > cells:
            raise CacheFull
        for slot, length in lengths.items():
            pages = self._held[slot]
            if self._shares_end(slot):
                shared, pages[-1] = pages[-1], self._take()
                pages[-1].data[:] = shared.data
                shared.holders -= 1
            pages += [self._take() for _ in range(-(-length // PAGE) - len(pages))]
            self.lengths[slot] = length

    def addresses(self, slot: int) -> list[int]:
        return [page.address for page in self._held[slot]]

    def share(self, source: int, target: int, length: int) -> None:
        self._held[target] = self._held[source][: -(-length // PAGE)]
        self.lengths[target] = length
        for page in self._held[target]:
            page.holders += 1

    def truncate(self, slot: int, length: int) -> None:
        pages, self.lengths[slot] = self._held[slot], min(length, self.lengths[slot])
        while len(pages) > -(-length // PAGE):
            page = pages.pop()
            page.holders -= 1
            if not page.holders:
                self._free.append(page)
                self._in_use -= 1

    def save(self, slot: int) -> np.ndarray:
        length = np.array([self.lengths[slot]], "<i8").view(np.uint8)
        return np.concatenate([length, *(page.data for page in self._held[slot])])

    def restore(self, state: np.ndarray, slot: int, cells: int) -> bool:
        length, data = int.from_bytes(state[:8].tobytes(), "little"), state[8:]
        if not length or len(data) != -(-length // PAGE) * self._page_bytes:
            return False
        self.truncate(slot, 0)
        try:
            self.extend({slot: length}, cells)
        except CacheFull:
            return False
        for page, saved in zip(self._held[slot], data.reshape(-1, self._page_bytes), strict=True):
            page.data[:] = saved
        return True

    def _shares_end(self, slot: int) -> bool:
        return self.lengths[slot] % PAGE > 0 and self._held[slot][-1].holders > 1

    def _take(self) -> _Page:
        if not self._free:
            data = aligned((self._page_bytes,), np.uint8)
            self._free.append(_Page(data, data.ctypes.data))
        page = self._free.pop()
        page.holders, self._in_use = 1, self._in_use + 1
        return page
