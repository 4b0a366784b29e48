"""A model that is ready to run: weights, vocabulary, template, and sizes that fit the machine."""

import logging
import math
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from edgegram.errors import ModelError
from edgegram.models.header import Header, read_header
from edgegram.models.parts import part_paths
from edgegram.runtime.options import Settings, Techniques
from edgegram.runtime.stats import Stats
from edgegram.system import hardware, llama
from edgegram.system.sizes import format_size

if TYPE_CHECKING:
    from edgegram.forward import context as own
    from edgegram.forward.network import Network
    from edgegram.mask.vocabulary import Vocabulary

    Context = llama.Context | own.Context

# Python, Numba, llama.cpp's compute buffers and the mask tables.
PROCESS_MEMORY = 250 * 10**6
# The cache starts at this size, which holds most single records, and grows as jobs need it.
FIRST_CELLS = 1024
_FEWEST_CELLS = 512
_CELL_STEP = 256
# Attention over a context this long already costs a small model more than its weights do.
_USUAL_MOST_CELLS = 16384
_USUAL_BATCH = 32
_IDLE_SLOTS = 32
# For a recurrent model: the copies of its state that a job may keep, and those for prefixes.
CHECKPOINTS, _IDLE_STATES = 3, 4
_MOST_STATE_BYTES, _MOST_SEQUENCES = 512 * 10**6, 256
# One tile of attention is as fast for each token as any more on a CPU. A GPU needs more to be busy.
_CPU_PASS_TOKENS, _GPU_PASS_TOKENS = 64, 512
# With more, the inputs of our own kernels fall out of a core's cache.
_OWN_PASS_TOKENS = 128

_log = logging.getLogger("edgegram")


class Model:
    most_cells: int
    context_size: int

    def __init__(self, path: Path, settings: Settings, techniques: Techniques) -> None:
        started = time.perf_counter()
        self.path, self.techniques, self.stats = path, techniques, Stats()
        self._settings = settings
        self.threads = settings.threads or hardware.usable_threads()
        try:
            self._header = read_header(path)
        except ModelError:  # llama.cpp says what is wrong with the file, or can read it after all.
            self._header = Header({}, {})
        self.gpu_layers = self._choose_gpu_layers()
        self._size = sum(map(llama.file_size, part_paths(path)))
        # Before the weights are mapped, which `ulimit -v` counts.
        self._free = hardware.free_memory()
        self._room()
        is_own = techniques.own_kernels and not self.gpu_layers
        self.network = _network(path, self._header) if is_own else None
        """The weights for our own kernels. With them, llama.cpp only tokenises."""
        # llama.cpp loads without the GIL, so Python's share of the start runs beside it.
        with ThreadPoolExecutor(1, "edgegram-load") as pool:
            loading = pool.submit(self._load)
            try:
                self.vocab = _load_vocabulary(path)
                if self.network:
                    from edgegram.forward.context import load_kernels

                    load_kernels(self.network)
            finally:
                self.first_context = loading.result()
        from edgegram.runtime.chat import Chat
        from edgegram.runtime.forcing import Forcing
        from edgegram.runtime.tokenizer import Tokenizer

        self.tokenizer = Tokenizer(self.weights, self.vocab.kinds)
        self.forcing = Forcing(self.tokenizer, self.vocab)
        template = self.weights.metadata("tokenizer.chat_template")
        self.chat = Chat(template, self.tokenizer, self.weights.eos, path.name)
        self.is_tuned = self.weights.metadata("edgegram.adapter") is not None
        """Whether it was trained on the questions that extraction asks."""
        self.end_tokens = frozenset(map(int, self.vocab.end_tokens))
        # Only the loop's thread uses these.
        self.scratch_mask = self.vocab.new_mask()
        self.scratch, self.scratch_logits = np.zeros((2, len(self.vocab)), np.float32)
        self.stats.load_seconds = time.perf_counter() - started

    @cached_property
    def free_mask(self) -> np.ndarray:
        """What text under no grammar may hold: every token of text, and the end tokens."""
        from edgegram.runtime.tokenizer import CONTROL, UNKNOWN, UNUSED

        allowed = np.zeros(32 * self.vocab.mask_words, bool)
        allowed[: len(self.vocab)] = self.vocab.kinds & (CONTROL | UNKNOWN | UNUSED) == 0
        allowed[list(self.end_tokens)] = True
        return np.packbits(allowed, bitorder="little").view("<u4").astype(np.uint32)

    @cached_property
    def state_key(self) -> str:
        """All that a sequence's KV state depends on, beside its tokens."""
        status = self.path.stat()
        file = self.path.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns
        if self.network:
            return repr((file, self.network.state_format))
        return repr((file, llama.VERSION, llama.system_info(), self.gpu_layers, self.pass_tokens))

    def larger(self, context: "Context", cells: int) -> "Context":
        """The same cache with `cells`, or as many as may be."""
        if not isinstance(context, llama.Context):
            context.cells = self._count_cells(cells)
            return context
        state, before = context.save(), context.cells
        context.close()
        context = self._llama_context(cells, at_least=before)
        if not context.restore(state):
            raise ModelError("llama.cpp could not move its KV cache to a larger one")
        return context

    def first_layers(self, share: float) -> int:
        return max(1, round(share * self._header.layers))

    def shallow_context(self, layers: int, cells: int) -> tuple["Context", int]:
        """One more context, whose passes stop after `layers`, and its number of slots."""
        sizes = {"pass_tokens": self.pass_tokens, "threads": self.threads}
        if not self.network:
            # With more slots, llama.cpp may put a pass's tokens in another order.
            return llama.Context(self.weights, cells=cells, slots=1, layers=layers, **sizes), 1
        from edgegram.forward.context import Context

        shallow, slots = self.network.up_to(layers), _USUAL_BATCH
        return Context(shallow, cells=slots * cells, slots=slots, **sizes), slots

    def _count_cells(self, cells: int) -> int:
        cells = min(cells, self.most_cells)
        cells += -cells % _CELL_STEP  # llama.cpp needs at least a cell for each slot.
        self.stats.cache_bytes = cells * self._cell_bytes
        return cells

    def _llama_context(self, cells: int, at_least: int = 0) -> llama.Context:
        """If memory is short, `at_least` cells will do."""
        cells = self._count_cells(cells)
        try:
            return llama.Context(
                self.weights,
                cells=cells,
                slots=self.slot_count,
                pass_tokens=max(self.pass_tokens, self.slot_count),
                threads=self.threads,
            )
        except ModelError:
            if not 0 < at_least < cells:
                raise
            self.most_cells = at_least
            self.context_size = min(self.context_size, at_least)
            return self._llama_context(at_least)

    def _load(self) -> "Context":
        if self.gpu_layers:
            try:
                return self._load_as_planned()
            except ModelError as error:
                self.__dict__.pop("weights", None)
                self.gpu_layers = 0
                context = self._load_as_planned()
                _log.warning("running on the CPU, as the GPU failed: %s", error.message)
                return context
        return self._load_as_planned()

    def _room(self) -> int | None:
        """The free memory, if it bounds the model. Raises ModelError if that cannot fit."""
        # Only a GPU with memory of its own takes the weights and the cache out of ours.
        free = self._free if not self.gpu_layers or llama.gpus()[0].shares_memory else None
        if free is not None and self._size + PROCESS_MEMORY > free:
            raise self._too_large(self._size + PROCESS_MEMORY, free)
        return free

    def _load_as_planned(self) -> "Context":
        free = self._room()
        self.weights = llama.Weights(
            self.path, vocab_only=bool(self.network), gpu_layers=self.gpu_layers
        )
        if not (self.network or self.weights.generates_text):
            raise ModelError(f"{self.path} is not a text generator")
        self.can_roll_back = bool(self.network) or self.weights.can_roll_back
        sizes, header = self.network or self.weights, self._header
        self.width, self.trained_context = sizes.width, sizes.trained_context
        self._cell_bytes = self.network.cell_bytes if self.network else header.kv_bytes_per_token
        self._count_slots(free)
        self._size_context(self._size + self.slot_count * header.state_bytes, free)
        return self.new_context()

    def new_context(self) -> "Context":
        if self.network:
            from edgegram.forward.context import Context

            self.pass_tokens = _OWN_PASS_TOKENS
            return Context(
                self.network,
                cells=self._count_cells(FIRST_CELLS),
                slots=self.slot_count,
                pass_tokens=self.pass_tokens,
                threads=self.threads,
            )
        self.pass_tokens = _GPU_PASS_TOKENS if self.gpu_layers else _CPU_PASS_TOKENS
        self.pass_tokens = min(self.pass_tokens, max(self.most_cells, _CELL_STEP))
        return self._llama_context(FIRST_CELLS)

    def _count_slots(self, free: int | None) -> None:
        self.batch = self._settings.batch or _USUAL_BATCH
        self.slot_count = self.batch + _IDLE_SLOTS
        if not self.can_roll_back:
            # Every slot has a whole recurrent state, whether it is used or not.
            room = min(_MOST_STATE_BYTES, (free or math.inf) / 8)
            fitting = min(_MOST_SEQUENCES, int(room / max(1, self._header.state_bytes)))
            self.batch = max(1, min(self.batch, (fitting - _IDLE_STATES) // (1 + CHECKPOINTS)))
            self.slot_count = self.batch * (1 + CHECKPOINTS) + _IDLE_STATES

    def _size_context(self, size: int, free: int | None) -> None:
        asked = self._settings.ctx
        self.most_cells = asked or _USUAL_MOST_CELLS
        if free is not None and self._cell_bytes:
            fixed = size + PROCESS_MEMORY
            fitting = (free - fixed) // self._cell_bytes
            if fitting < (asked or _FEWEST_CELLS):
                raise self._too_large(fixed + (asked or _FEWEST_CELLS) * self._cell_bytes, free)
            # While the cache grows, a copy of the old one lives beside it.
            usable = max(_FEWEST_CELLS, fitting * 3 // 5 // _CELL_STEP * _CELL_STEP)
            self.most_cells = asked or min(self.most_cells, usable)
        self.context_size = min(self.most_cells, self.trained_context or self.most_cells)

    def _too_large(self, needed: int, free: int) -> ModelError:
        with_context = f" with --ctx {self._settings.ctx}" if self._settings.ctx else ""
        return ModelError(
            f"{self.path} is too large for this machine's memory: it needs "
            f"{format_size(needed)}{with_context}, and {format_size(free)} is free"
        )

    def _choose_gpu_layers(self) -> int:
        asked = self._settings.gpu_layers
        gpus = llama.gpus() if asked != 0 else []
        if not gpus:
            if asked:
                _log.warning("running on the CPU: this build of llama-cpp-python finds no GPU")
            return 0
        if asked is not None:
            return asked
        free = sum(gpu.free_bytes for gpu in gpus)
        layers = self._header.gpu_layers(free, self._settings.ctx or 4096)
        if not layers:
            _log.warning("running on the CPU: only %s of video memory is free", format_size(free))
        return layers


def _network(path: Path, header: Header) -> "Network | None":
    if not hardware.is_x86():
        return None  # Spared the import of Numba, llama.cpp starts to load sooner.
    from edgegram.forward.network import Network, obstacle

    return None if obstacle(header) else Network(path, header)


def _load_vocabulary(path: Path) -> "Vocabulary":
    from edgegram.mask import arena
    from edgegram.mask.vocabulary import Vocabulary
    from edgegram.runtime import sampler

    vocab = Vocabulary.from_gguf(path)
    arena.load_kernels()
    sampler.load_kernels()
    return vocab
