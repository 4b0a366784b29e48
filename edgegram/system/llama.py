"""The one wrapper of llama.cpp's C API."""

import ctypes
import logging
import os
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import llama_cpp
import numpy as np

from edgegram.errors import ModelError
from edgegram.system import native

# The binding's annotations describe C pointers too narrowly to be of use.
_c: Any = llama_cpp

VERSION: str = llama_cpp.__version__
_LOG_LEVEL_ERROR = 4
_DEVICE_GPU, _DEVICE_INTEGRATED_GPU = 1, 2
_F32, _F16, _Q8_0, _BF16 = 0, 1, 8, 30  # ggml_type
_NO_FREE_CELL, _ABORTED = 1, 2
_POOL_PARAMS_BYTES = (
    1024  # `ggml_threadpool_params` has a byte for each of 512 CPUs, and a few more.
)

_log = logging.getLogger("edgegram")
_errors: list[str] = []
_errors_lock = threading.Lock()


class Gpu(NamedTuple):
    name: str
    free_bytes: int
    total_bytes: int
    shares_memory: bool = False
    """Whether its memory is the machine's own, as on Apple silicon."""


class Entry(NamedTuple):
    """One token of a pass."""

    token: int
    position: int
    slot: int
    wants_logits: bool


class CacheFull(Exception):
    """The KV cache has too few free cells for a pass, and is unchanged."""


def read_tokens(path: Path | str) -> tuple[list[bytes], list[int], list[int]]:
    """Each token's bytes and `llama_token_attr` bits, and the tokens that end generation."""
    weights = Weights(path, vocab_only=True)
    tokens = range(weights.token_count)
    return (
        [weights.piece(token) for token in tokens],
        [_c.llama_vocab_get_attr(weights.vocab, token) for token in tokens],
        [token for token in tokens if _c.llama_vocab_is_eog(weights.vocab, token)],
    )


def file_type(quantization: str) -> int:
    """The `llama_ftype` of a name such as `Q4_0`."""
    found = getattr(_c, f"LLAMA_FTYPE_MOSTLY_{quantization.upper()}", None)
    if found is None:
        raise ModelError(
            f"llama.cpp has no quantization called {quantization!r}",
            "try Q8_0, Q4_0, Q4_K_M, IQ4_NL or BF16",
        )
    return int(found)


def quantize(source: Path | str, target: Path | str, quantization: str, threads: int) -> None:
    params = _c.llama_model_quantize_default_params()
    params.ftype, params.nthread = file_type(quantization), threads
    with _recording_errors() as errors:
        if _c.llama_model_quantize(os.fsencode(source), os.fsencode(target), ctypes.byref(params)):
            raise ModelError(f"cannot quantize {source}: {errors[0] if errors else 'no cause'}")


def system_info() -> str:
    """The back ends and CPU features that llama.cpp was built with."""
    _start()
    return str(_c.llama_print_system_info().decode())


def gpus() -> list[Gpu]:
    """Those that llama.cpp would use: an integrated one only if there is no other."""
    _start()
    if not _c.llama_supports_gpu_offload():
        return []
    found: dict[int, list[Gpu]] = {_DEVICE_GPU: [], _DEVICE_INTEGRATED_GPU: []}
    for index in range(_ggml("ggml_backend_dev_count", ctypes.c_size_t)()):
        get = _ggml("ggml_backend_dev_get", ctypes.c_void_p)
        device = ctypes.c_void_p(get(ctypes.c_size_t(index)))
        kind = _ggml("ggml_backend_dev_type", ctypes.c_int)(device)
        if kind in found:
            free, total = ctypes.c_size_t(), ctypes.c_size_t()
            _ggml("ggml_backend_dev_memory", None)(device, ctypes.byref(free), ctypes.byref(total))
            name = _ggml("ggml_backend_dev_description", ctypes.c_char_p)(device)
            shares = kind == _DEVICE_INTEGRATED_GPU or sys.platform == "darwin"
            found[kind].append(Gpu(name.decode(errors="replace"), free.value, total.value, shares))
    return found[_DEVICE_GPU] or found[_DEVICE_INTEGRATED_GPU]


class Weights:
    """A loaded GGUF file. It is immutable, so threads may share it."""

    def __init__(self, path: Path | str, *, vocab_only: bool = False, gpu_layers: int = 0) -> None:
        file_size(Path(path))
        params = _c.llama_model_default_params()
        params.vocab_only, params.n_gpu_layers = vocab_only, gpu_layers
        no_devices = (ctypes.c_void_p * 1)()
        if not gpu_layers:
            params.devices = ctypes.cast(no_devices, ctypes.c_void_p)
        _start()
        # ggml's AMX kernels can die of an illegal instruction: llama.cpp's pull request 26954.
        params.use_extra_bufts = "AMX" not in system_info()
        if not (vocab_only or gpu_layers or _is_used_in_place(path)):
            params.load_mode = _c.LLAMA_LOAD_MODE_NONE
        self.handle = _c.llama_model_load_from_file(os.fsencode(path), params)
        if not self.handle:
            with _recording_errors() as errors:
                self.handle = _c.llama_model_load_from_file(os.fsencode(path), params)
                if not self.handle:
                    raise _load_error(path, errors)
        self.use = native.Use(self, _c.llama_model_free, self.handle)
        self.vocab = _c.llama_model_get_vocab(self.handle)
        if _c.llama_vocab_type(self.vocab) == _c.LLAMA_VOCAB_TYPE_NONE:
            raise ModelError(f"{path} is not a text generator: it has no vocabulary")
        self.token_count: int = _c.llama_vocab_n_tokens(self.vocab)
        self.bos: int = _c.llama_vocab_bos(self.vocab)
        self.eos: int = _c.llama_vocab_eos(self.vocab)
        self.adds_bos: bool = _c.llama_vocab_get_add_bos(self.vocab)

    @property
    def generates_text(self) -> bool:
        """False for embedding, reranking, encoder-decoder and diffusion models."""
        return (
            _c.llama_model_has_decoder(self.handle)
            and not _c.llama_model_has_encoder(self.handle)
            and not _c.llama_model_is_diffusion(self.handle)
            and self.setting("attention.causal") != "false"
            and self.setting("pooling_type") in (None, "0")
        )

    @property
    def can_roll_back(self) -> bool:
        """False for recurrent and hybrid models, whose state is not a list of tokens."""
        handle = self.handle
        return not (_c.llama_model_is_recurrent(handle) or _c.llama_model_is_hybrid(handle))

    @property
    def trained_context(self) -> int:
        return int(_c.llama_model_n_ctx_train(self.handle))

    @property
    def width(self) -> int:
        return int(_c.llama_model_n_embd(self.handle))

    def metadata(self, key: str) -> str | None:
        size = _c.llama_model_meta_val_str(self.handle, key.encode(), None, 0)
        if size < 0:
            return None
        text = ctypes.create_string_buffer(size + 1)
        _c.llama_model_meta_val_str(self.handle, key.encode(), text, size + 1)
        return text.value.decode(errors="replace")

    def setting(self, name: str) -> str | None:
        """Metadata under the model's architecture, such as `block_count`."""
        return self.metadata(f"{self.metadata('general.architecture')}.{name}")

    def piece(self, token: int) -> bytes:
        """A token's bytes; a control token gives its spelling."""
        size = 64
        while True:
            piece = ctypes.create_string_buffer(size)
            with self.use:
                length = _c.llama_token_to_piece(self.vocab, token, piece, size, 0, True)
            if length >= 0:
                return piece.raw[:length]
            size = -length

    def tokenize(self, text: bytes) -> list[int]:
        """Tokens of valid UTF-8, with no BOS added and no control token recognised."""
        size = len(text) + 4
        while True:
            tokens = (ctypes.c_int32 * size)()
            with self.use:
                count = _c.llama_tokenize(self.vocab, text, len(text), tokens, size, False, False)
            if count >= 0:
                return list(tokens[:count])
            size = -count


class Context:
    """A KV cache whose cells are shared by numbered slots. One thread may use it at a time."""

    def __init__(
        self,
        weights: Weights,
        *,
        cells: int,
        slots: int,
        pass_tokens: int,
        threads: int,
        layers: int = 0,
    ) -> None:
        """With `layers`, a pass stops after so many, and is good only for `states`."""
        params = _c.llama_context_default_params()
        self._states: list[np.ndarray] = []
        if layers:
            params.cb_eval = self._tap = _tap(f"l_out-{layers - 1}", weights.width, self._states)
        params.n_ctx, params.n_seq_max, params.kv_unified = cells, slots, True
        params.n_batch = params.n_ubatch = pass_tokens
        params.n_threads = params.n_threads_batch = threads
        params.swa_full = True  # Or a sliding window would drop cells that a prefix shares.
        _start()
        self._weights = weights
        with weights.use:
            self._handle = _c.llama_init_from_model(weights.handle, params)
        if not self._handle:
            raise ModelError(
                f"not enough memory for a context of {cells} tokens",
                "pass a smaller --ctx or --batch, or use a smaller model",
            )
        self._batch = _c.llama_batch_ext_init(self._handle)
        self._memory = _c.llama_get_memory(self._handle)
        self._window = _c.llama_model_n_swa(weights.handle)
        # Built without OpenMP, as on macOS, ggml would start its threads anew for every pass.
        pool = _thread_pool(threads)
        _ggml("llama_attach_threadpool", None)(ctypes.c_void_p(self._handle), pool, pool)
        self._use = native.Use(self, _free_context, self._handle, self._batch, pool, weights)
        self.close = self._use.free
        self.cells: int = _c.llama_n_ctx(self._handle)
        self._logits_type: Any = ctypes.c_float * weights.token_count
        # llama.cpp polls a callback after each graph node. One in Python would fight for the
        # GIL, so C's strlen reads a flag instead: it returns 0 until the flag is set.
        self._abort_flag = ctypes.create_string_buffer(2)
        libc = ctypes.CDLL("msvcrt" if sys.platform == "win32" else None)
        callback = ctypes.cast(libc.strlen, _c.ggml_abort_callback)
        _c.llama_set_abort_callback(self._handle, callback, self._abort_flag)

    @property
    def is_open(self) -> bool:
        return self._use.is_open

    def abort(self) -> None:
        """Stop the running pass and all later ones. Any thread may call this."""
        self._abort_flag.value = b"!"

    def start_pass(self, entries: Iterable[Entry]) -> None:
        """Feed tokens. A GPU goes on computing after this returns; `finish_pass` waits for it."""
        batch, position = self._batch, ctypes.c_int32()
        _c.llama_batch_ext_clear(batch)
        for entry in entries:
            index = _c.llama_batch_ext_add_token(batch, entry.slot, entry.token)
            if index < 0:
                raise ModelError(f"llama.cpp refused token {entry.token} (code {index})")
            position.value = entry.position
            _c.llama_batch_ext_set_pos(batch, index, ctypes.byref(position))
            if entry.wants_logits:
                _c.llama_batch_ext_set_output_logits(batch, index, True)
        code = _c.llama_process(self._handle, _c.LLAMA_PROCESS_TYPE_DECODE, batch)
        if code == _NO_FREE_CELL:
            raise CacheFull
        if code == _ABORTED:
            raise ModelError("the model has been closed")
        if code:
            raise ModelError(f"llama.cpp failed to run the model (code {code})", "try --verbose")

    def finish_pass(self) -> None:
        _c.llama_synchronize(self._handle)

    def logits(self, index: int) -> np.ndarray:
        """The logits after entry `index`, in llama.cpp's own buffer: valid until the next pass."""
        row = _c.llama_get_logits_ith(self._handle, index)
        if not row:
            raise ModelError("the model gave no logits: it is not a text generator")
        address = ctypes.addressof(row.contents)
        return np.frombuffer(self._logits_type.from_address(address), np.float32)

    def states(self, entries: Iterable[Entry]) -> np.ndarray:
        """Run a pass of one slot's tokens, and give what its last layer made of each."""
        self._states.clear()
        with self._use:
            self.start_pass(entries)
            self.finish_pass()
        if not self._states:
            raise ModelError("llama.cpp does not show this model's layers, so it cannot learn")
        return np.concatenate(self._states)

    def share(self, source: int, target: int, length: int) -> None:
        """Let the empty slot `target` use the first cells of `source`. Nothing is copied."""
        _c.llama_memory_seq_cp(self._memory, source, target, 0, length)

    def shortest_cut(self, slot: int) -> int:
        """The fewest of its tokens, other than none, that a slot can be cut or shared down to.

        llama.cpp neither saves the cells behind a sliding window, nor keeps them when it is full.
        """
        first = _c.llama_memory_seq_pos_min(self._memory, slot) if self._window else 0
        return int(first + self._window if first > 0 else 0)

    def truncate(self, slot: int, length: int) -> None:
        """Keep only a slot's first tokens. A recurrent state can keep none but all."""
        if not _c.llama_memory_seq_rm(self._memory, slot, length or -1, -1):
            raise ModelError("llama.cpp could not rewind the model's memory")

    def save(self, slot: int | None = None) -> np.ndarray:
        """The state of one slot, or of all."""
        if slot is None:
            state = np.empty(_c.llama_state_get_size(self._handle), np.uint8)
            return state[: _c.llama_state_get_data(self._handle, _pointer(state), state.size)]
        state = np.empty(_c.llama_state_seq_get_size(self._handle, slot), np.uint8)
        return state[: _c.llama_state_seq_get_data(self._handle, _pointer(state), state.size, slot)]

    def restore(self, state: np.ndarray, slot: int | None = None) -> bool:
        if slot is None:
            return bool(_c.llama_state_set_data(self._handle, _pointer(state), state.size))
        return bool(_c.llama_state_seq_set_data(self._handle, _pointer(state), state.size, slot))


def _tap(name: str, width: int, found: list[np.ndarray]) -> Any:
    """A callback that copies out the graph's node of this name, and skips the nodes after it."""
    name_of, wanted = _ggml("ggml_get_name", ctypes.c_char_p), name.encode()

    def on_node(address: int, is_asking: bool, _data: object) -> bool:
        node = ctypes.c_void_p(address)
        if is_asking:
            return bool(name_of(node) == wanted)
        states = np.empty(_ggml("ggml_nelements", ctypes.c_int64)(node), np.float32)
        sizes = ctypes.c_size_t(0), ctypes.c_size_t(states.nbytes)
        _ggml("ggml_backend_tensor_get", None)(node, _pointer(states), *sizes)
        found.append(states.reshape(-1, width))
        return False

    return _c.ggml_backend_sched_eval_callback(on_node)


def _pointer(array: np.ndarray) -> Any:
    return array.ctypes.data_as(ctypes.POINTER(ctypes.c_uint8))


def _thread_pool(threads: int) -> ctypes.c_void_p:
    params = ctypes.create_string_buffer(_POOL_PARAMS_BYTES)
    _ggml("ggml_threadpool_params_init", None)(params, threads)
    return ctypes.c_void_p(_ggml("ggml_threadpool_new", ctypes.c_void_p)(params))


def _free_context(handle: int, batch: int, pool: ctypes.c_void_p, _outlives_it: Weights) -> None:
    _c.llama_batch_ext_free(batch)
    _c.llama_free(handle)
    _ggml("ggml_threadpool_free", None)(pool)


def file_size(path: Path) -> int:
    """The size of a GGUF file. Raises ModelError for anything else."""
    try:
        with path.open("rb") as file:
            magic, size = file.read(4), os.fstat(file.fileno()).st_size
    except OSError as error:
        raise ModelError(f"cannot read the model {path}: {error.strerror}") from None
    if magic != b"GGUF":
        raise ModelError(f"{path} is not a GGUF file")
    return size


class _GgufOptions(ctypes.Structure):
    _fields_ = (("no_alloc", ctypes.c_bool), ("context", ctypes.c_void_p))


def _is_used_in_place(path: Path | str) -> bool:
    """Whether the CPU computes with the weights as they are in the file.

    It rearranges the others at load, and a map of the file would then hold them a second time.
    """
    load = _ggml("gguf_init_from_file", ctypes.c_void_p)
    header = ctypes.c_void_p(load(os.fsencode(path), _GgufOptions(True, None)))
    if not header:
        return True
    count = _ggml("gguf_get_n_tensors", ctypes.c_int64)(header)
    type_of = _ggml("gguf_get_tensor_type", ctypes.c_int)
    middle = (type_of(header, ctypes.c_int64(index)) for index in range(count)[count // 2 :][:16])
    in_place = {_F32, _F16, _BF16} | ({_Q8_0} if "AVX" in system_info() else set())
    is_used_in_place = set(middle) <= in_place
    _ggml("gguf_free", None)(header)
    return is_used_in_place


def _load_error(path: Path | str, errors: list[str]) -> ModelError:
    said = " ".join(errors)
    if any(sign in said for sign in ("file bounds", "failed to read", "end of file", "exceeds")):
        return ModelError(f"{path} is truncated or damaged: download it again")
    if "alloc" in said or "mmap failed" in said:
        return ModelError(f"{path} is too large for the free memory")
    if "'token_embd.weight' not found" in said or "CLIP" in said:
        return ModelError(f"{path} is not a text generator: it lacks the weights of one")
    cause = errors[0].split(": ", 1)[-1] if errors else "llama.cpp gave no cause"
    return ModelError(f"cannot load {path}: {cause}")


@cache
def _ggml(name: str, result: Any) -> Any:
    """A function that the binding lacks, from whichever library of this build exports it."""
    from llama_cpp._ctypes_extensions import load_shared_library

    folder = _c.llama_cpp._base_path
    libraries = (
        load_shared_library(stem, folder) for stem in ("ggml", "ggml-base", "llama", "ggml-cpu")
    )
    function = next(getattr(library, name) for library in libraries if hasattr(library, name))
    function.restype = result
    return function


@_c.llama_log_callback
def _on_log(level: int, text: bytes, _data: object) -> None:
    line = text.decode(errors="replace").strip()
    if level == _LOG_LEVEL_ERROR:
        _errors.append(line)
        del _errors[8:]
    if line.strip("."):
        _log.debug("llama.cpp: %s", line)


def _start() -> None:
    """Route native logs by the logger's present level, and start the back ends."""
    # A callback in Python takes the GIL for each of a load's thousand lines, so silence is a
    # C function that ignores its arguments.
    silence = ctypes.cast(_c.llama_max_devices, _c.llama_log_callback)
    wanted = _log.isEnabledFor(logging.DEBUG) or _errors_lock.locked()
    _c.llama_log_set(_on_log if wanted else silence, None)
    _start_back_ends()


@cache
def _start_back_ends() -> None:
    os.environ.setdefault("GGML_NO_BACKTRACE", "1")  # Or a failed assertion would start gdb.
    _c.llama_backend_init()


@contextmanager
def _recording_errors() -> Iterator[list[str]]:
    try:
        with _errors_lock:
            _errors.clear()
            _start()
            yield _errors
    finally:
        _start()
