"""A GGUF file as our kernels read it: mapped, so that processes share one copy of the weights."""

import copy
import mmap
from pathlib import Path

import numpy as np

from edgegram.errors import ModelError
from edgegram.forward.kernels import attention, layers, products
from edgegram.forward.kernels.layers import ITEM_ROWS, TENSORS
from edgegram.forward.kernels.matrices import BLOCK, BLOCK_BYTES
from edgegram.mask.jit import digest_of
from edgegram.models.header import Header

_ARCHITECTURES = ("llama", "granite")
_F32, _Q8_0 = 0, 8  # ggml_type
_EMBEDDING, _OUTPUT, _SLOWER_TURNS = "token_embd.weight", "output.weight", "rope_freqs.weight"
_NEEDED = {"block_count", "context_length", "embedding_length", "feed_forward_length"}
_NEEDED |= {"attention.head_count", "attention.layer_norm_rms_epsilon"}
# Any other setting may change the arithmetic, so it leaves the model to llama.cpp.
_KNOWN = _NEEDED | {"attention.head_count_kv", "attention.key_length", "attention.value_length"}
_KNOWN |= {"rope.dimension_count", "rope.freq_base", "vocab_size"}
_OF_GRANITE = {"attention.scale", "embedding_scale", "residual_scale", "logit_scale"}


def obstacle(header: Header) -> str | None:
    """Why our kernels cannot run this model here, if they cannot."""
    architecture, settings = header.metadata.get("general.architecture"), _settings(header)
    if not products.CAN_RUN:
        return "the CPU has no AVX2"
    if architecture not in _ARCHITECTURES:
        return f"its architecture is {architecture}"
    known = _KNOWN | _OF_GRANITE if architecture == "granite" else _KNOWN
    if odd := sorted((settings.keys() - known) | (_NEEDED - settings.keys())):
        return f"of its setting {odd[0]}"
    if not all(isinstance(x, int | float) and x > 0 for x in settings.values()):
        return "of its settings"
    heads, kv_heads, size = _heads(header)
    lengths = ("attention.key_length", "attention.value_length", "rope.dimension_count")
    is_regular = all(settings.get(name, size) == size for name in lengths) and kv_heads
    wanted = _shapes(header) if is_regular and header.layers < len(header.tensors) else {}
    sides = [side for name, shape in wanted.items() if name != _SLOWER_TURNS for side in shape]
    if (
        not wanted
        or {name: tensor.shape for name, tensor in header.tensors.items()} != wanted
        or any(not side or side % ITEM_ROWS for side in [size, *sides])
        or heads % kv_heads
        or size > attention.LARGEST_HEAD
    ):
        return "of the shapes of its tensors"
    if any(x.kind != (_Q8_0 if x.shape[1:] else _F32) for x in header.tensors.values()):
        return "its weights are not all Q8_0"
    return None


class Network:
    """It is immutable, so threads may share it."""

    def __init__(self, path: Path, header: Header) -> None:
        try:
            with path.open("rb") as opened:
                file = np.frombuffer(mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ), "u1")
        except OSError as error:
            raise ModelError(f"cannot map {path} into memory: {error.strerror}") from None
        settings, tensors = _settings(header), header.tensors
        self.heads, self.kv_heads, self.head_size = _heads(header)
        self.width, self.token_count = tensors[_EMBEDDING].shape
        self.hidden_width = header.setting("feed_forward_length")
        self.page_bytes = header.layers * self.kv_heads * attention.head_bytes(self.head_size)
        self.cell_bytes = self.page_bytes // attention.PAGE
        self.trained_context = header.setting("context_length")
        names = [[f"blk.{layer}.{x}.weight" for x in TENSORS] for layer in range(header.layers)]
        output = _OUTPUT if _OUTPUT in tensors else _EMBEDDING
        names.append(["output_norm.weight", *[output] * (len(TENSORS) - 1)])
        self.for_kernels = layers.Network(
            file,
            np.array([[tensors[name].start for name in row] for row in names], np.int64),
            self.heads,
            self.kv_heads,
            self.head_size,
            float(settings["attention.layer_norm_rms_epsilon"]),
            float(settings.get("attention.scale", self.head_size**-0.5)),
            float(settings.get("residual_scale", 1)),
            1 / settings.get("logit_scale", 1),
        )
        table = file[tensors[_EMBEDDING].start :][: header.tensor_bytes[_EMBEDDING]]
        self._embeddings = table.reshape(self.token_count, self.width // BLOCK, BLOCK_BYTES)
        self._embedding_scale = np.float32(settings.get("embedding_scale", 1))
        base, pairs = settings.get("rope.freq_base", 10_000), self.head_size // 2
        self._rates = float(base) ** -(np.arange(pairs) / pairs)
        if _SLOWER_TURNS in tensors:
            self._rates /= np.frombuffer(file, "<f4", pairs, tensors[_SLOWER_TURNS].start)

    @property
    def state_format(self) -> str:
        """What a saved KV state depends on, beside the model and the tokens."""
        return digest_of(Path(layers.__file__).parent)

    def up_to(self, layers: int) -> "Network":
        """The same, with only its first layers."""
        shallow, offsets = copy.copy(self), self.for_kernels.offsets
        shallow.for_kernels = self.for_kernels._replace(offsets=offsets[[*range(layers), -1]])
        shallow.page_bytes = self.page_bytes // (len(offsets) - 1) * layers
        return shallow

    def embed(self, tokens: np.ndarray) -> np.ndarray:
        blocks = self._embeddings[tokens]
        scales = blocks[..., :2].copy().view("<f2").astype(np.float32) * self._embedding_scale
        return (blocks[..., 2:].view(np.int8) * scales).reshape(len(tokens), self.width)

    def turns(self, positions: np.ndarray) -> np.ndarray:
        """RoPE's cosine and sine for each pair of dimensions."""
        return np.exp(1j * np.outer(positions, self._rates)).astype(np.complex64).view(np.float32)


def _settings(header: Header) -> dict[str, float]:
    start = f"{header.metadata.get('general.architecture')}."
    return {key[len(start) :]: x for key, x in header.metadata.items() if key.startswith(start)}


def _heads(header: Header) -> tuple[int, int, int]:
    heads = header.setting("attention.head_count")
    size = header.setting("embedding_length") // max(1, heads)
    return heads, header.setting("attention.head_count_kv", heads), size


def _shapes(header: Header) -> dict[str, tuple[int, ...]]:
    width, hidden = header.setting("embedding_length"), header.setting("feed_forward_length")
    (heads, kv_heads, size), tokens = (
        _heads(header),
        header.metadata.get("tokenizer.ggml.tokens", 0),
    )
    queries, keys = (width, heads * size), (width, kv_heads * size)
    layer: list[tuple[int, ...]] = [(width,), queries, keys, keys, queries[::-1]]
    layer += [(width,), (width, hidden), (width, hidden), (hidden, width)]
    optional = {_OUTPUT: (width, tokens), _SLOWER_TURNS: (size // 2,)}
    return {
        _EMBEDDING: (width, tokens),
        "output_norm.weight": (width,),
        **{name: shape for name, shape in optional.items() if name in header.tensors},
        **{
            f"blk.{index}.{name}.weight": shape
            for index in range(header.layers)
            for name, shape in zip(TENSORS, layer, strict=True)
        },
    }
