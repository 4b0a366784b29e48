"""Runs passes in our own kernels. It has the methods of `llama.Context`."""

import threading
import weakref
from collections.abc import Sequence
from queue import SimpleQueue

import numpy as np

from edgegram.errors import ModelError
from edgegram.forward.kernels import layers
from edgegram.forward.kernels.attention import PAGE, QUERIES
from edgegram.forward.kernels.layers import ITEM_ROWS, Pass, Scratch
from edgegram.forward.kernels.matrices import BLOCK, BLOCK_BYTES, BLOCK_VECTORS, FEW, STAGED_WORDS
from edgegram.forward.kernels.team import COUNTERS
from edgegram.forward.kernels.vectors import LANES
from edgegram.forward.network import Network
from edgegram.forward.pages import Pages, aligned
from edgegram.system.llama import Entry

_Inbox = SimpleQueue[tuple[Pass, Pages] | None]


class Context:
    """One thread may use it at a time. `cells` is only a limit, and may be raised."""

    def __init__(
        self, network: Network, *, cells: int, slots: int, pass_tokens: int, threads: int
    ) -> None:
        self.cells = cells
        self._network, self._pages = network, Pages(network.page_bytes, slots)
        self._groups = groups = -(-pass_tokens // LANES)
        self._normalised, self._attended, self._gated = (
            aligned((groups, width // BLOCK, BLOCK_VECTORS, LANES), np.int32)
            for width in (network.width, network.heads * network.head_size, network.hidden_width)
        )
        self._queries = aligned((groups, network.heads, network.head_size // 2 + 1, LANES), "i4")
        self._every_token = np.arange(network.token_count)
        self._logits = aligned((0,))
        self._stop = np.zeros(1, np.int64)
        self._rows: list[int] = []
        self._worker = _Worker(network, groups)
        self._inboxes: list[_Inbox] = [SimpleQueue() for _ in range(threads - 1)]
        for inbox in self._inboxes:
            helper = _Worker(network, groups)
            threading.Thread(None, helper.serve, "edgegram-pass", (inbox,), daemon=True).start()
        self._dismiss = weakref.finalize(self, _dismiss, self._inboxes)
        self._dismiss.atexit = False

    @property
    def is_open(self) -> bool:
        return self._dismiss.alive

    def close(self) -> None:
        self._dismiss()
        self._pages = Pages(0, len(self._pages.lengths))

    def abort(self) -> None:
        """Stop the running pass and all later ones. Any thread may call this."""
        self._stop[0] = 1

    def start_pass(self, entries: Sequence[Entry], among: np.ndarray | None = None) -> None:
        """Feed tokens. The other threads begin at once, and this one joins in `finish_pass`.

        Rows of logits will start with those of the tokens `among`, which are in order.
        """
        network, table = self._network, np.array(entries, np.int64)
        order = np.argsort(-table[:, 3], kind="stable")
        tokens, positions, slots, wanted = table[order].T.copy()
        lengths = {entry.slot: entry.position + 1 for entry in entries}
        self._pages.extend(lengths, self.cells)
        pages: list[int] = []
        first_pages = np.zeros(len(self._pages.lengths), np.int64)
        for slot in lengths:
            first_pages[slot] = len(pages)
            pages += self._pages.addresses(slot)
        self._rows = np.argsort(order).tolist()
        among = self._every_token if among is None else np.pad(among, (0, -len(among) % ITEM_ROWS))
        size = int(wanted.sum()) * len(among)
        if size > len(self._logits):
            self._logits = aligned((size,))
        self._pass = Pass(
            aligned((COUNTERS,), np.int64),
            self._stop,
            positions,
            first_pages[slots],
            np.array(pages, np.int64),
            _in_lanes(network.turns(positions)),
            _in_lanes(network.embed(tokens)),
            self._normalised,
            self._queries,
            self._attended,
            self._gated,
            self._logits[:size].reshape(wanted.sum(), len(among)),
            among,
        )
        for inbox in self._inboxes:
            if inbox.qsize() < 2:  # A thread that is far behind would only keep passes alive.
                inbox.put((self._pass, self._pages))

    def finish_pass(self) -> None:
        if not self._worker.run(self._pass):
            raise ModelError("the model has been closed")

    def logits(self, index: int) -> np.ndarray:
        """The logits after entry `index`: valid until the next pass."""
        return self._pass.logits[self._rows[index]]

    def states(self, entries: Sequence[Entry]) -> np.ndarray:
        """Run a pass, and give what its last layer made of each token."""
        self.start_pass([x._replace(wants_logits=True) for x in entries], self._every_token[:0])
        self.finish_pass()
        return self._pass.states.transpose(0, 2, 1).reshape(-1, self._network.width)[: len(entries)]

    def share(self, source: int, target: int, length: int) -> None:
        self._pages.share(source, target, length)

    def shortest_cut(self, slot: int) -> int:
        return 0

    def truncate(self, slot: int, length: int) -> None:
        self._pages.truncate(slot, length)

    def save(self, slot: int) -> np.ndarray:
        return self._pages.save(slot)

    def restore(self, state: np.ndarray, slot: int) -> bool:
        return self._pages.restore(state, slot, self.cells)


def load_kernels(network: Network) -> None:
    """Load or compile the pass, so that it does not while records wait."""
    context = Context(network, cells=PAGE, slots=1, pass_tokens=1, threads=1)
    context.start_pass([Entry(0, 0, 0, False)])
    context.abort()
    context._worker.run(context._pass)


class _Worker:
    def __init__(self, network: Network, groups: int) -> None:
        self._network, size = network.for_kernels, network.head_size
        widest = max(network.width, network.hidden_width, network.heads * size)
        gathered = aligned((ITEM_ROWS * network.width // BLOCK * BLOCK_BYTES,), np.uint8)
        gathered.flags.writeable = False  # As the file is, so that Numba compiles for one type.
        self._scratch = Scratch(
            gathered=gathered,
            sums=aligned((groups, max(2 * ITEM_ROWS, size), LANES)),
            floats=aligned((widest, LANES)),
            staged=aligned((1 + FEW, widest // BLOCK, STAGED_WORDS), np.int32),
            rounded=aligned((size // 2 + 1, LANES), np.int32),
            asked=np.zeros((QUERIES, 3), np.int64),
            scores=aligned((QUERIES, 0, PAGE)),
            mixed=aligned((QUERIES, size + LANES)),
        )

    def run(self, work: Pass) -> bool:
        pages = int(work.positions.max()) // PAGE + 1
        if pages > self._scratch.scores.shape[1]:
            self._scratch = self._scratch._replace(scores=aligned((QUERIES, 2 * pages + 1, PAGE)))
        return layers.run(self._network, work, self._scratch)

    def serve(self, inbox: _Inbox) -> None:
        # A pass has only the pages' addresses, so they come along to stay alive while it runs.
        while sent := inbox.get():
            self.run(sent[0])


def _dismiss(inboxes: list[_Inbox]) -> None:
    for inbox in inboxes:
        inbox.put(None)


def _in_lanes(rows: np.ndarray) -> np.ndarray:
    """[token, number] as [group, number, lane]."""
    groups = aligned((-(-len(rows) // LANES), rows.shape[1], LANES))
    for index, group in enumerate(groups):
        part = rows[index * LANES : (index + 1) * LANES]
        group[:, : len(part)] = part.T
    return groups
