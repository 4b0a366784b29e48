"""Tiny GGUF models with random weights: real llama.cpp code paths at a millisecond a pass."""

import string

import gguf
import numpy as np

CHATML = (
    "{% for m in messages %}{{ '<|im_start|>' + m.role + '\n' + m.content + '<|im_end|>\n' }}"
    "{% endfor %}{{ '<|im_start|>assistant\n' }}"
)
WIDTH, LAYERS, WINDOW = 64, 2, 16
_MERGED = ['":', '":"', '","', '",', '{"', '"}', "na", "me", "name", "ci", "ty", "city", "▁a"]


def write_tiny(
    path, architecture="llama", template=CHATML, causal=True, context=4096, split=0, controls=()
):
    """With `split`, each file has so many tensors."""
    writer = gguf.GGUFWriter(path, architecture, split_max_tensors=split)
    token_count = _add_vocabulary(writer, controls=controls)
    if template:
        writer.add_chat_template(template)
    if not causal:
        writer.add_causal_attention(False)
    writer.add_context_length(context)
    writer.add_embedding_length(WIDTH)
    writer.add_block_count(LAYERS)
    writer.add_layer_norm_rms_eps(1e-5)
    blocks = _BLOCKS[architecture](writer)
    shapes = {
        "token_embd.weight": (token_count, WIDTH),
        "output.weight": (token_count, WIDTH),
        "token_embd_norm.weight" if architecture == "lfm2" else "output_norm.weight": (WIDTH,),
        **{f"blk.{n}.{name}": x for n, block in enumerate(blocks) for name, x in block.items()},
    }
    random = np.random.default_rng(0)
    for name, shape in shapes.items():
        values = np.ones(shape) if "norm" in name else random.normal(0, 0.2, shape)
        writer.add_tensor(name, (-abs(values) if name.endswith("ssm_a") else values).astype("f4"))
    return _finish(writer, path)


def write_quantized(path, architecture="llama", heads=(4, 2, 64), tied=False, **settings):
    """One that our own kernels run. `heads` are their number, the cache's, and their size."""
    writer, (count, cached, size) = gguf.GGUFWriter(path, architecture), heads
    token_count, width, hidden = _add_vocabulary(writer, multiple=64), count * size, 192
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_chat_template(CHATML)
    writer.add_context_length(4096)
    writer.add_embedding_length(width)
    writer.add_feed_forward_length(hidden)
    writer.add_block_count(LAYERS)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_head_count(count)
    writer.add_head_count_kv(cached)
    for name, value in settings.items():
        getattr(writer, f"add_{name}")(value)
    block = {"attn_q": (width, width), "attn_output": (width, width)}
    block |= {"attn_k": (cached * size, width), "attn_v": (cached * size, width)}
    block |= {"ffn_gate": (hidden, width), "ffn_up": (hidden, width), "ffn_down": (width, hidden)}
    block |= {"attn_norm": (width,), "ffn_norm": (width,)}
    shapes = {"token_embd": (token_count, width), "output_norm": (width,)}
    shapes |= {} if tied else {"output": (token_count, width), "rope_freqs": (size // 2,)}
    shapes |= {f"blk.{n}.{name}": shape for n in range(LAYERS) for name, shape in block.items()}
    random, kind = np.random.default_rng(0), gguf.GGMLQuantizationType.Q8_0
    for name, shape in shapes.items():
        if shape[1:]:
            values = random.normal(0, shape[1] ** -0.5, shape).astype("f4")
            writer.add_tensor(f"{name}.weight", gguf.quantize(values, kind), raw_dtype=kind)
        else:
            writer.add_tensor(f"{name}.weight", random.uniform(0.5, 1.5, shape).astype("f4"))
    return _finish(writer, path)


def _finish(writer, path):
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def _add_vocabulary(writer, multiple=1, controls=()):
    kind = gguf.TokenType
    characters = "▁" + string.ascii_letters + string.digits + string.punctuation
    tokens = [
        ("<unk>", kind.UNKNOWN),
        *((text, kind.CONTROL) for text in ("<s>", "</s>", "<|im_start|>", "<|im_end|>")),
        *((text, kind.USER_DEFINED) for text in ("<think>", "</think>")),
        *((f"<0x{byte:02X}>", kind.BYTE) for byte in range(256)),
        *((text, kind.NORMAL) for text in [*characters, *_MERGED]),
        *((text, kind.CONTROL) for text in controls),
    ]
    tokens += [(f"<unused{n}>", kind.UNUSED) for n in range(-len(tokens) % multiple)]
    writer.add_tokenizer_model("llama")
    writer.add_token_list([text for text, _ in tokens])
    writer.add_token_types([kind for _, kind in tokens])
    writer.add_token_scores([float(len(text)) for text, _ in tokens])
    return len(tokens)


def _llama_block(writer):
    writer.add_head_count(2)
    writer.add_feed_forward_length(WIDTH)
    matrices = ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down")
    return {
        "attn_norm.weight": (WIDTH,),
        "ffn_norm.weight": (WIDTH,),
        **{f"{name}.weight": (WIDTH, WIDTH) for name in matrices},
    }


def _mamba_block(writer):
    inner, state, rank, kernel = 2 * WIDTH, 16, 4, 4
    writer.add_head_count(0)
    writer.add_feed_forward_length(0)
    _add_state_sizes(writer, inner, state, rank, kernel, groups=0)
    return {
        "attn_norm.weight": (WIDTH,),
        "ssm_in.weight": (2 * inner, WIDTH),
        "ssm_conv1d.weight": (inner, kernel),
        "ssm_conv1d.bias": (inner,),
        "ssm_x.weight": (rank + 2 * state, inner),
        "ssm_dt.weight": (inner, rank),
        "ssm_dt.bias": (inner,),
        "ssm_a": (inner, state),
        "ssm_d": (inner,),
        "ssm_out.weight": (WIDTH, inner),
    }


def _norms(**sizes):
    return {f"{name}_norm.weight": (size,) for name, size in sizes.items()}


def _gemma_blocks(writer):
    """Its first layer sees only the last WINDOW tokens."""
    writer.add_sliding_window(WINDOW)
    writer.add_sliding_window_pattern(2)
    norms = _norms(attn_q=WIDTH // 2, attn_k=WIDTH // 2, post_attention=WIDTH, post_ffw=WIDTH)
    return [_llama_block(writer) | norms] * LAYERS


def _lfm_blocks(writer):
    """A convolution, and then attention."""
    writer.add_head_count_kv([0, 2])
    writer.add_shortconv_l_cache(3)
    block = _llama_block(writer)
    convolution = {name: x for name, x in block.items() if "norm" in name or "ffn" in name}
    convolution["shortconv.conv.weight"] = (WIDTH, 3)
    convolution["shortconv.in_proj.weight"] = (3 * WIDTH, WIDTH)
    convolution["shortconv.out_proj.weight"] = (WIDTH, WIDTH)
    return [convolution, block | _norms(attn_q=WIDTH // 2, attn_k=WIDTH // 2)]


def _granite_hybrid_blocks(writer):
    """Mamba-2, and then attention."""
    inner, state, heads, kernel = 2 * WIDTH, 16, 4, 4
    writer.add_head_count_kv([0, 2])
    _add_state_sizes(writer, inner, state, heads, kernel, groups=1)
    block, mixed = _llama_block(writer), inner + 2 * state
    recurrent = {name: x for name, x in block.items() if "norm" in name or "ffn" in name}
    recurrent |= {"ssm_in.weight": (inner + mixed + heads, WIDTH), "ssm_dt.bias": (heads,)}
    recurrent |= {"ssm_conv1d.weight": (mixed, kernel), "ssm_conv1d.bias": (mixed,)}
    recurrent |= {"ssm_a": (heads, 1), "ssm_d": (heads, 1), "ssm_norm.weight": (1, inner)}
    return [recurrent | {"ssm_out.weight": (WIDTH, inner)}, block]


def _qwen_hybrid_blocks(writer):
    """A gated delta network, and then gated attention."""
    state, heads, kernel = 32, 2, 4
    inner = state * heads
    _add_state_sizes(writer, inner, state, heads, kernel, groups=heads)
    writer.add_uint32("qwen35.full_attention_interval", 2)
    writer.add_rope_dimension_sections([8, 4, 4, 0])
    block = _llama_block(writer) | _norms(post_attention=WIDTH)
    del block["ffn_norm.weight"]
    recurrent = {name: x for name, x in block.items() if "norm" in name or "ffn" in name}
    recurrent |= {"attn_qkv.weight": (3 * inner, WIDTH), "attn_gate.weight": (inner, WIDTH)}
    recurrent |= {"ssm_conv1d.weight": (3 * inner, kernel), "ssm_dt.bias": (heads,)}
    recurrent |= {"ssm_beta.weight": (heads, WIDTH), "ssm_alpha.weight": (heads, WIDTH)}
    recurrent |= {"ssm_a": (heads,), "ssm_norm.weight": (state,), "ssm_out.weight": (WIDTH, inner)}
    block |= _norms(attn_q=WIDTH // 2, attn_k=WIDTH // 2) | {"attn_q.weight": (2 * WIDTH, WIDTH)}
    return [recurrent, block]


def _add_state_sizes(writer, inner, state, rank, kernel, groups):
    writer.add_ssm_inner_size(inner)
    writer.add_ssm_state_size(state)
    writer.add_ssm_time_step_rank(rank)
    writer.add_ssm_conv_kernel(kernel)
    writer.add_ssm_group_count(groups)


_BLOCKS = {
    "llama": lambda writer: [_llama_block(writer)] * LAYERS,
    "mamba": lambda writer: [_mamba_block(writer)] * LAYERS,
    "gemma3": _gemma_blocks,
    "lfm2": _lfm_blocks,
    "granitehybrid": _granite_hybrid_blocks,
    "qwen35": _qwen_hybrid_blocks,
}
FAMILIES = list(_BLOCKS)
