"""Merges the adapter for extraction into a copy of its model, so that it costs nothing to run."""

import shutil
import struct
from pathlib import Path

import gguf
import numpy as np

_COUNTS = struct.Struct("<4sIQQ")  # The magic, the version, and the counts of tensors and keys.
_MARK = b"edgegram.adapter"


def merge(base: Path, adapter: Path, target: Path) -> None:
    """Each matrix NAME gains the product of the adapter's NAME.b and NAME.a."""
    _copy_with_mark(base, target, adapter.stem.encode())
    file = gguf.GGUFReader(target, "r+")
    with np.load(adapter) as factors:
        for tensor in file.tensors:
            if f"{tensor.name}.a" in factors:
                left, right = (factors[f"{tensor.name}.{x}"].astype(np.float32) for x in "ba")
                merged = gguf.dequantize(tensor.data, tensor.tensor_type) + left @ right
                tensor.data[...] = gguf.quantize(merged, tensor.tensor_type)
    file.data.flush()


def _copy_with_mark(base: Path, target: Path, name: bytes) -> None:
    """The new key is padded to the file's alignment, so that every tensor keeps its offset."""
    key = struct.pack("<Q", len(_MARK)) + _MARK + struct.pack("<I", gguf.GGUFValueType.STRING)
    name += b" " * (-(len(key) + 8 + len(name)) % gguf.GGUF_DEFAULT_ALIGNMENT)
    with base.open("rb") as source, target.open("wb") as copy:
        *start, keys = _COUNTS.unpack(source.read(_COUNTS.size))
        copy.write(_COUNTS.pack(*start, keys + 1) + key + struct.pack("<Q", len(name)) + name)
        shutil.copyfileobj(source, copy)
