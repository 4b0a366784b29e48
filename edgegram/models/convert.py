"""Rewrite a Llama or dense Granite safetensors checkpoint as an unquantized GGUF, without torch.

One tensor is in memory at a time, so a machine can convert a model larger than its memory.
"""

import json
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import gguf
import numpy as np

from edgegram.errors import ModelError
from edgegram.models.catalog import TEMPLATE_FILE

# By `model_type`. A Granite "hybrid" may have nothing but attention layers and no experts.
_ARCHITECTURES = {"llama": "llama", "granite": "granite", "granitemoehybrid": "granite"}
_CONTROL_SPELLING = re.compile(r"<\|.*\|>")
_STORAGE = {"BF16": np.uint16, "F16": np.float16, "F32": np.float32}
_UNUSED_TENSOR = "rotary_emb.inv_freq"


@dataclass(frozen=True)
class _Tensor:
    name: str
    dtype: str
    shape: tuple[int, ...]
    offset: int

    @property
    def is_matrix(self) -> bool:
        return len(self.shape) > 1


def convert(weights: Path, target: Path, *, name: str, pre_tokenizer: str) -> None:
    """Write `weights`, and the configuration and tokenizer files beside it, to `target`."""
    try:
        _convert(weights, target, name, pre_tokenizer)
    except (KeyError, IndexError, TypeError, ValueError, struct.error) as error:
        raise _unsupported(name, f"its files are not as expected ({error!r})") from error


def _convert(weights: Path, target: Path, name: str, pre_tokenizer: str) -> None:
    config, tokenizer, settings = (
        json.loads(weights.with_name(file).read_bytes())
        for file in ("config.json", "tokenizer.json", "tokenizer_config.json")
    )
    _check_supported(name, config, tokenizer)
    if (template := weights.with_name(TEMPLATE_FILE)).exists():
        settings["chat_template"] = template.read_text(encoding="utf-8")
    tensors = [part for tensor in _read_index(weights) for part in _as_in_llama(tensor)]
    gguf_names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])

    writer = gguf.GGUFWriter(target, _ARCHITECTURES[config["model_type"]])
    try:
        writer.add_name(name)
        _add_architecture(writer, config)
        _add_tokenizer(writer, config, tokenizer, settings, pre_tokenizer)
        for tensor in tensors:
            gguf_name = gguf_names.get_name(tensor.name, try_suffixes=(".weight", ".bias"))
            if gguf_name is None:
                raise _unsupported(name, f"it has an unknown tensor, {tensor.name}")
            # llama.cpp wants vectors as F32; matrices keep their type until they are quantized.
            dtype = tensor.dtype if tensor.is_matrix else "F32"
            storage = np.dtype(_STORAGE[dtype])
            size = int(np.prod(tensor.shape)) * storage.itemsize
            writer.add_tensor_info(
                gguf_name, tensor.shape, storage, size, gguf.GGMLQuantizationType[dtype]
            )
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for tensor in tensors:
            writer.write_tensor_data(_load(weights, tensor, config))
    finally:
        writer.close()


def _unsupported(name: str, reason: str) -> ModelError:
    return ModelError(
        f"cannot convert {name}: {reason}",
        "only Llama and dense Granite checkpoints with a byte-level BPE tokenizer are converted; "
        "use a published GGUF of this model",
    )


def _check_supported(name: str, config: dict[str, Any], tokenizer: dict[str, Any]) -> None:
    if config.get("model_type") not in _ARCHITECTURES:
        raise _unsupported(name, f"its architecture is {config.get('model_type')!r}")
    if config["model_type"] == "granitemoehybrid" and (
        set(config["layer_types"]) != {"attention"}
        or config["num_local_experts"]
        or config["position_embedding_type"] != "rope"
    ):
        raise _unsupported(name, "it has Mamba layers, experts or no RoPE")
    if config.get("rope_scaling"):
        raise _unsupported(name, "it uses rope_scaling")
    if config.get("head_dim") not in (None, config["hidden_size"] // config["num_attention_heads"]):
        raise _unsupported(name, "it sets its own head_dim")
    if tokenizer["model"].get("type") != "BPE" or tokenizer["model"].get("byte_fallback"):
        raise _unsupported(name, "its tokenizer is of another kind")


def _read_index(weights: Path) -> list[_Tensor]:
    with weights.open("rb") as file:
        (length,) = struct.unpack("<Q", file.read(8))
        if length > weights.stat().st_size:
            raise ValueError("not a safetensors file")
        index = json.loads(file.read(length))
    index.pop("__metadata__", None)
    return [
        _Tensor(name, info["dtype"], tuple(info["shape"]), 8 + length + info["data_offsets"][0])
        for name, info in sorted(index.items())
        if not name.endswith(_UNUSED_TENSOR)
    ]


def _as_in_llama(tensor: _Tensor) -> Iterator[_Tensor]:
    """Granite stores the gate matrix and then the up matrix as one."""
    layer, found, rest = tensor.name.partition(".shared_mlp.")
    if not found:
        yield tensor
    elif rest == "input_linear.weight":
        rows, columns = tensor.shape[0] // 2, tensor.shape[1]
        size = rows * columns * np.dtype(_STORAGE[tensor.dtype]).itemsize
        for index, part in enumerate(("gate", "up")):
            name = f"{layer}.mlp.{part}_proj.weight"
            yield _Tensor(name, tensor.dtype, (rows, columns), tensor.offset + index * size)
    else:
        yield replace(tensor, name=f"{layer}.mlp.{rest.replace('output_linear', 'down_proj')}")


def _load(weights: Path, tensor: _Tensor, config: dict[str, Any]) -> np.ndarray:
    count = int(np.prod(tensor.shape))
    values = np.fromfile(weights, _STORAGE[tensor.dtype], count, offset=tensor.offset)
    values = values.reshape(tensor.shape)
    if not tensor.is_matrix:
        is_bfloat = tensor.dtype == "BF16"
        values = (
            (values.astype(np.uint32) << 16).view(np.float32)
            if is_bfloat
            else values.astype(np.float32)
        )
    if ".q_proj." in tensor.name:
        return _interleave_rotary_halves(values, config["num_attention_heads"])
    if ".k_proj." in tensor.name:
        return _interleave_rotary_halves(values, _key_value_heads(config))
    return values


def _interleave_rotary_halves(rows: np.ndarray, heads: int) -> np.ndarray:
    """Transformers rotates row i of a head with row i + half; llama.cpp rotates neighbours."""
    return rows.reshape(heads, 2, -1, *rows.shape[1:]).swapaxes(1, 2).reshape(rows.shape)


def _key_value_heads(config: dict[str, Any]) -> int:
    return int(config.get("num_key_value_heads", config["num_attention_heads"]))


def _add_architecture(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(
        config.get("shared_intermediate_size") or config["intermediate_size"]
    )
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(_key_value_heads(config))
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_rope_freq_base(float(config["rope_theta"]))
    writer.add_vocab_size(config["vocab_size"])
    if _ARCHITECTURES[config["model_type"]] == "granite":
        writer.add_attention_scale(float(config["attention_multiplier"]))
        writer.add_embedding_scale(float(config["embedding_multiplier"]))
        writer.add_residual_scale(float(config["residual_multiplier"]))
        writer.add_logit_scale(float(config["logits_scaling"]))


def _add_tokenizer(
    writer: gguf.GGUFWriter,
    config: dict[str, Any],
    tokenizer: dict[str, Any],
    settings: dict[str, Any],
    pre_tokenizer: str,
) -> None:
    pieces = [f"[PAD{token}]" for token in range(config["vocab_size"])]
    kinds = [gguf.TokenType.UNUSED] * len(pieces)
    for piece, token in tokenizer["model"]["vocab"].items():
        pieces[token], kinds[token] = piece, gguf.TokenType.NORMAL
    for added in tokenizer["added_tokens"]:
        pieces[added["id"]] = added["content"]
        is_control = added["special"] or _CONTROL_SPELLING.fullmatch(added["content"])
        kinds[added["id"]] = gguf.TokenType.CONTROL if is_control else gguf.TokenType.USER_DEFINED
    merges = tokenizer["model"]["merges"]

    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(pre_tokenizer)
    writer.add_token_list(pieces)
    writer.add_token_types(kinds)
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
    writer.add_add_bos_token(bool(settings.get("add_bos_token")))
    for role, add in (
        ("bos", writer.add_bos_token_id),
        ("eos", writer.add_eos_token_id),
        ("unk", writer.add_unk_token_id),
        ("pad", writer.add_pad_token_id),
    ):
        if named := settings.get(f"{role}_token"):
            add(pieces.index(named if isinstance(named, str) else named["content"]))
    if template := settings.get("chat_template"):
        writer.add_chat_template(template)
