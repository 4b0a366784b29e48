"""Read a GGUF's header with the standard library: what the model is, and whether it is all there.

The `gguf` package's reader takes seconds on a large vocabulary; this one skips arrays.
"""

import hashlib
import math
import mmap
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from edgegram.errors import ModelError
from edgegram.models.parts import part_paths

_MAGIC = b"GGUF"
_VERSIONS = (2, 3)
_DEFAULT_ALIGNMENT = 32
_STRING, _ARRAY = 8, 9
_SCALARS = {0: "B", 1: "b", 2: "H", 3: "h", 4: "I", 5: "i", 6: "f", 7: "?"}
_SCALARS |= {10: "Q", 11: "q", 12: "d"}
# By `general.file_type`. The `gguf` package has them too, but would make `models list` load numpy.
_FORMATS = """F32 F16 Q4_0 Q4_1 - - - Q8_0 Q5_0 Q5_1 Q2_K Q3_K_S Q3_K_M Q3_K_L Q4_K_S Q4_K_M Q5_K_S
Q5_K_M Q6_K IQ2_XXS IQ2_XS Q2_K_S IQ3_XS IQ3_XXS IQ1_S IQ4_NL IQ3_S IQ3_M IQ2_S IQ2_M IQ4_XS IQ1_M
BF16 - - - TQ1_0 TQ2_0"""
_LENGTH = struct.Struct("<Q")
_MODEL_SAMPLES, _SAMPLE_BYTES = 256, 4096
_MOST_LAYERS = 512
_STATE_VALUE_BYTES = 4
_KV_VALUE_BYTES = 2  # llama.cpp keeps keys and values as F16
# What a GPU back end needs beside weights and the KV cache: its context and compute buffers.
_VIDEO_RESERVE = 600 * 10**6


class Tensor(NamedTuple):
    shape: tuple[int, ...]
    """The length of a row comes first."""
    kind: int
    start: int


@dataclass(frozen=True)
class Header:
    metadata: dict[str, Any]
    """Scalars and strings by key. An array gives its length, unless it is one number a layer."""
    tensor_bytes: dict[str, int]
    tensors: dict[str, Tensor] = field(default_factory=dict)

    def setting(self, key: str, default: int = 0) -> int:
        """A number that is filed under the architecture's name, such as `block_count`."""
        value = self.metadata.get(f"{self.metadata.get('general.architecture')}.{key}")
        value = max(value, default=0) if isinstance(value, tuple) else value
        return value if isinstance(value, int) else default

    def by_layer(self, key: str, default: int = 0) -> list[int]:
        value = self.metadata.get(f"{self.metadata.get('general.architecture')}.{key}")
        listed = value if isinstance(value, tuple) else ()
        return [*listed, *[self.setting(key, default)] * min(self.layers, _MOST_LAYERS)][
            : self.layers
        ]

    @property
    def layers(self) -> int:
        return self.setting("block_count")

    @property
    def is_text_generator(self) -> bool:
        has_parts = self.tensor_bytes and self.layers and "tokenizer.ggml.tokens" in self.metadata
        return bool(
            has_parts and self.setting("attention.causal", 1) and self.setting("pooling_type") <= 0
        )

    @property
    def weight_bytes(self) -> int:
        return sum(self.tensor_bytes.values())

    @property
    def layer_bytes(self) -> list[int]:
        sizes: dict[int, int] = {}
        for name, size in self.tensor_bytes.items():
            if block := re.match(r"blk\.(\d+)\.", name):
                sizes[int(block[1])] = sizes.get(int(block[1]), 0) + size
        return [size for _, size in sorted(sizes.items())]

    @property
    def kv_bytes_per_token(self) -> int:
        """Layers differ: a recurrent one has no cells, and some models share the last ones'."""
        heads = self.setting("attention.head_count")
        head_size = self.setting("embedding_length") // heads if heads else 0
        sizes = [self.setting(f"attention.{part}_length", head_size) for part in ("key", "value")]
        in_window = sum(
            self.setting(f"attention.{part}_length_swa", size)
            for part, size in zip(("key", "value"), sizes, strict=True)
        )
        slides = self.by_layer("attention.sliding_window_pattern")
        widths = [
            count * (in_window if slide == 1 else sum(sizes))
            for count, slide in zip(self._cached_heads, slides, strict=True)
        ]
        own = max(0, self.layers - self.setting("attention.shared_kv_layers"))
        return sum(widths[:own]) * _KV_VALUE_BYTES

    @property
    def state_bytes(self) -> int:
        """What one sequence takes in the recurrent layers, however long it is."""
        width, inner = self.setting("embedding_length"), self.setting("ssm.inner_size")
        state, groups = self.setting("ssm.state_size"), self.setting("ssm.group_count")
        size = max(0, self.setting("ssm.conv_kernel") - 1) * (inner + 2 * groups * state)
        size += state * inner + max(0, self.setting("shortconv.l_cache") - 1) * width
        if head_size := self.setting("wkv.head_size"):
            size += width * (head_size + self.setting("token_shift_count", 2))
        return (self._cached_heads.count(0) or self.layers) * size * _STATE_VALUE_BYTES

    @property
    def _cached_heads(self) -> list[int]:
        counts = self.by_layer("attention.head_count_kv", self.setting("attention.head_count"))
        every = self.setting("full_attention_interval") or 1
        return [0 if (layer + 1) % every else count for layer, count in enumerate(counts)]

    def gpu_layers(self, free_video_bytes: int, context_tokens: int) -> int:
        """llama.cpp's `n_gpu_layers` for as much of the model as fits.

        llama.cpp offloads the output layer first and then blocks from the last, each with its
        share of the KV cache.
        """
        kv_share = self.kv_bytes_per_token * context_tokens // max(1, self.layers)
        sizes = self.tensor_bytes
        output = sizes.get("output.weight") or sizes.get("token_embd.weight", 0)
        room = free_video_bytes - _VIDEO_RESERVE
        costs = [output, *(size + kv_share for size in reversed(self.layer_bytes))]
        for layers, cost in enumerate(costs):
            room -= cost
            if room < 0:
                return layers
        return len(costs)


def read_header(path: Path) -> Header:
    """Raises ModelError if the file is unreadable, not a GGUF, or shorter than it says."""
    headers = []
    for part in part_paths(path):
        with _reading(part) as reader:
            headers.append(reader.header())
    sizes = {name: size for header in headers for name, size in header.tensor_bytes.items()}
    return Header(headers[0].metadata, sizes, headers[0].tensors)


def read_format(path: Path) -> str | None:
    """The name of its quantization, if the file says."""
    with _reading(path) as reader:
        number = reader.start()[1].get("general.file_type", -1)
    return {at: name for at, name in enumerate(_FORMATS.split()) if name != "-"}.get(number)


def model_digest(path: Path) -> str:
    """Of the size and of blocks from all over: other weights differ nearly everywhere."""
    size = path.stat().st_size
    digest = hashlib.sha256(b"%d" % size)
    with open(path, "rb") as file:
        for sample in range(_MODEL_SAMPLES + 1):
            file.seek(max(size - _SAMPLE_BYTES, 0) * sample // _MODEL_SAMPLES)
            digest.update(file.read(_SAMPLE_BYTES))
    return digest.hexdigest()


@contextmanager
def _reading(path: Path) -> Iterator["_Reader"]:
    try:
        with path.open("rb") as file:
            if file.read(len(_MAGIC)) != _MAGIC:
                raise ModelError(f"{path} is not a GGUF file")
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                yield _Reader(path, data)
    except OSError as error:
        raise ModelError(f"cannot read {path}: {error.strerror}") from error
    except (struct.error, OverflowError) as error:
        raise _truncated(path) from error
    except (KeyError, TypeError, ZeroDivisionError) as error:
        raise ModelError(f"{path} is damaged, or too new a kind of GGUF") from error


def _truncated(path: Path) -> ModelError:
    return ModelError(f"{path} is truncated: download or copy it again")


class _Reader:
    def __init__(self, path: Path, data: mmap.mmap) -> None:
        self.path, self.data, self.at = path, data, len(_MAGIC)

    def start(self) -> tuple[int, dict[str, Any]]:
        """The number of tensors, and the metadata."""
        version, tensor_count, key_count = self.unpack("IQQ")
        if version not in _VERSIONS:
            raise ModelError(f"{self.path} has GGUF version {version}, which cannot be read")
        return tensor_count, {self.string(): self.value() for _ in range(key_count)}

    def header(self) -> Header:
        tensor_count, metadata = self.start()
        tensors = [self.tensor() for _ in range(tensor_count)]
        start = self.at + -self.at % metadata.get("general.alignment", _DEFAULT_ALIGNMENT)
        if any(start + tensor.start + size > len(self.data) for _, tensor, size in tensors):
            raise _truncated(self.path)
        placed = {name: tensor._replace(start=start + tensor.start) for name, tensor, _ in tensors}
        return Header(metadata, {name: size for name, _, size in tensors}, placed)

    def unpack(self, layout: str) -> tuple[Any, ...]:
        values = struct.unpack_from(f"<{layout}", self.data, self.at)
        self.at += struct.calcsize(f"<{layout}")
        return values

    def string(self) -> str:
        (length,) = self.unpack("Q")
        return str(self.unpack(f"{length}s")[0], "utf-8", "replace")

    def value(self) -> Any:
        (kind,) = self.unpack("I")
        if kind == _STRING:
            return self.string()
        if kind != _ARRAY:
            return self.unpack(_SCALARS[kind])[0]
        kind, count = self.unpack("IQ")
        if kind != _STRING:
            numbers = self.unpack(f"{count}{_SCALARS[kind]}")
            return numbers if count <= _MOST_LAYERS else count
        data, at, length_at = self.data, self.at, _LENGTH.unpack_from
        for _ in range(count):
            at += _LENGTH.size + length_at(data, at)[0]
        if at > len(data):
            raise _truncated(self.path)
        self.at = at
        return count

    def tensor(self) -> tuple[str, Tensor, int]:
        from gguf.constants import GGML_QUANT_SIZES

        name = self.string()
        (rank,) = self.unpack("I")
        *shape, kind, offset = self.unpack(f"{rank}QIQ")
        values_per_block, bytes_per_block = GGML_QUANT_SIZES[kind]
        size = math.prod(shape) // values_per_block * bytes_per_block
        return name, Tensor(tuple(shape), kind, offset), size
