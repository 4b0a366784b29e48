"""Conversion against a plain forward pass, and the header reader against the gguf package."""

import gguf
import llama_cpp
import numpy as np
import pytest

from edgegram.errors import ModelError
from edgegram.models.convert import convert
from edgegram.models.header import read_format, read_header
from tests.models.hub import checkpoint_files, random_weights, write_gguf


def converted(folder, files):
    for name, data in files.items():
        (folder / name).write_bytes(data)
    convert(folder / "model.safetensors", folder / "out.gguf", name="toy", pre_tokenizer="smollm")
    return folder / "out.gguf"


def plain_logits(weights, tokens):
    """Llama as Transformers computes it: 4 heads of 16, in 2 key-value groups."""
    count = len(tokens)
    angles = np.tile(np.arange(count)[:, None] * 10000.0 ** (-np.arange(8) / 8), 2)

    def weight(name):
        return weights[f"model.{name}.weight"].T

    def norm(x, name):
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * weight(name)

    def heads(x):
        return x.reshape(count, -1, 16).swapaxes(0, 1)

    def rotate(x):
        return x * np.cos(angles) + np.concatenate([-x[..., 8:], x[..., :8]], -1) * np.sin(angles)

    x = weight("embed_tokens").T[tokens]
    for layer in ("layers.0", "layers.1"):
        h = norm(x, f"{layer}.input_layernorm")
        q, k, v = (heads(h @ weight(f"{layer}.self_attn.{part}_proj")) for part in "qkv")
        scores = np.tril(np.exp(rotate(q) @ rotate(k).repeat(2, 0).swapaxes(1, 2) / 4))
        mixed = scores / scores.sum(-1, keepdims=True) @ v.repeat(2, 0)
        x = x + mixed.swapaxes(0, 1).reshape(count, 64) @ weight(f"{layer}.self_attn.o_proj")
        h = norm(x, f"{layer}.post_attention_layernorm")
        gate, up = (h @ weight(f"{layer}.mlp.{part}_proj") for part in ("gate", "up"))
        x = x + (gate / (1 + np.exp(-gate)) * up) @ weight(f"{layer}.mlp.down_proj")
    return norm(x, "norm") @ weight("embed_tokens")


def test_a_converted_model_computes_what_the_checkpoint_does(tmp_path):
    weights = random_weights()
    path = converted(tmp_path, checkpoint_files(weights))
    model = llama_cpp.Llama(str(path), n_ctx=64, n_threads=1, logits_all=True, verbose=False)
    tokens = model.tokenize(b"a cab<|im_end|> ride", special=True)
    assert {256, 257} <= set(tokens) and model.token_eos() == 257
    model.eval(tokens)
    np.testing.assert_allclose(model.scores[: len(tokens)], plain_logits(weights, tokens), atol=0.1)


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        (checkpoint_files({}, model_type="qwen2"), "architecture is 'qwen2'"),
        (checkpoint_files({}, rope_scaling={"factor": 8}), "rope_scaling"),
        (checkpoint_files({}, model_type="granitemoehybrid", layer_types=["mamba"]), "Mamba"),
        (checkpoint_files({}, head_dim=32), "head_dim"),
        (checkpoint_files({"mystery": np.ones(4, np.float32)}), "unknown tensor, mystery"),
        (checkpoint_files({}) | {"config.json": b"<html>"}, "not as expected"),
        (checkpoint_files({}) | {"model.safetensors": b"version https://git-lfs"}, "not as exp"),
    ],
)
def test_what_cannot_be_converted_faithfully_is_refused(files, reason, tmp_path):
    with pytest.raises(ModelError, match=reason):
        converted(tmp_path, files)


def test_the_header_agrees_with_the_gguf_package(tmp_path):
    path = converted(tmp_path, checkpoint_files(random_weights()))
    header = read_header(path)
    assert header.tensor_bytes == {t.name: t.n_bytes for t in gguf.GGUFReader(path).tensors}
    assert header.metadata["tokenizer.chat_template"] == "{{ messages }}"
    assert header.is_text_generator


def test_the_test_model_has_its_published_shape(model_path):
    header = read_header(model_path)
    assert len(header.layer_bytes) == header.layers == 30
    assert header.kv_bytes_per_token == 30 * 3 * (64 + 64) * 2


def test_an_embedding_model_is_not_a_text_generator(tmp_path):
    write_gguf(tmp_path / "embedder.gguf", pooling_type=1)
    assert not read_header(tmp_path / "embedder.gguf").is_text_generator


def test_every_truncation_is_noticed(tmp_path):
    path = tmp_path / "cut.gguf"
    data = write_gguf(path, rows=1)
    for length in range(len(data)):
        path.write_bytes(data[:length])
        with pytest.raises(ModelError, match="truncated" if length >= 4 else "not a GGUF"):
            read_header(path)


def test_a_damaged_header_raises_nothing_but_model_error(tmp_path):
    path = tmp_path / "damaged.gguf"
    data = write_gguf(path, rows=1)
    refused = 0
    for at in range(500):
        path.write_bytes(data[:at] + b"\xff" + data[at + 1 :])
        try:
            read_header(path)
        except ModelError:
            refused += 1
    assert refused > 100


@pytest.mark.parametrize("kind", [x for x in gguf.LlamaFileType if x <= 37], ids=lambda x: x.name)
def test_formats_have_the_gguf_packages_names(kind, tmp_path):
    writer = gguf.GGUFWriter(tmp_path / "x.gguf", "llama")
    writer.add_file_type(kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    assert read_format(tmp_path / "x.gguf") == kind.name.split("_", 1)[1]
