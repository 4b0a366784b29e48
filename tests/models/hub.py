"""A stand-in for the Hugging Face hub on loopback, and small model files to put on it."""

import hashlib
import json
import struct
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import gguf
import numpy as np

COMMIT = "c" * 40
CONFIG = {
    "model_type": "llama",
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 128,
    "rms_norm_eps": 1e-5,
    "rope_theta": 10000,
    "vocab_size": 260,
}


class Hub(ThreadingHTTPServer):
    """Serves `files` by "owner/repo/name". Downloads stop halfway until `gate` is set."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = {}
        self.requests = []
        self.damage = lambda data: data
        self.halfway = threading.Event()
        self.gate = threading.Event()
        self.gate.set()

    def downloads(self):
        return [path for method, path in self.requests if method == "GET"]

    def handle_error(self, request, client_address):
        """Clients are killed on purpose."""


class _Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        repository, _, rest = self.path.lstrip("/").partition("/resolve/")
        name = f"{repository}/{rest.partition('/')[2]}"
        if name not in self.server.files:
            self.send_error(404)
            return None
        self.server.requests.append((self.command, name))
        data = self.server.files[name]
        sent = self.server.damage(data)
        self.send_response(200)
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", f'"{sha256(data)}"')
        self.send_header("Content-Length", str(len(sent)))
        self.end_headers()
        return sent

    def do_GET(self):
        if data := self.do_HEAD():
            self.wfile.write(data[: len(data) // 2])
            self.server.halfway.set()
            self.server.gate.wait(60)
            self.wfile.write(data[len(data) // 2 :])

    def log_message(self, *args):
        pass


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def write_gguf(path, rows=64, **settings):
    """A well-formed GGUF of two layers that holds no real model."""
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(2)
    writer.add_embedding_length(64)
    writer.add_head_count(4)
    writer.add_head_count_kv(2)
    writer.add_token_list(["a", "b"])
    for key, value in settings.items():
        writer.add_uint32(f"llama.{key}", value)
    for name in ("token_embd.weight", "blk.0.attn_q.weight", "blk.1.attn_q.weight"):
        writer.add_tensor(name, np.ones((rows, 64), np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path.read_bytes()


def random_weights():
    """A Llama checkpoint's tensors, with values that bfloat16 holds exactly."""
    shapes = {"model.embed_tokens.weight": (260, 64), "model.norm.weight": (64,)}
    for layer in range(2):
        for name, shape in {
            "input_layernorm": (64,),
            "post_attention_layernorm": (64,),
            "self_attn.q_proj": (64, 64),
            "self_attn.k_proj": (32, 64),
            "self_attn.v_proj": (32, 64),
            "self_attn.o_proj": (64, 64),
            "mlp.gate_proj": (96, 64),
            "mlp.up_proj": (96, 64),
            "mlp.down_proj": (64, 96),
        }.items():
            shapes[f"model.layers.{layer}.{name}.weight"] = shape
    rng = np.random.default_rng(0)
    return {
        name: (rng.integers(-16, 17, shape) / 64 + (len(shape) == 1)).astype(np.float32)
        for name, shape in shapes.items()
    }


def checkpoint_files(weights, **config):
    index, body = {}, b""
    for name, values in weights.items():
        data = (values.view(np.uint32) >> 16).astype(np.uint16).tobytes()
        offsets = [len(body), len(body) + len(data)]
        index[name] = {"dtype": "BF16", "shape": values.shape, "data_offsets": offsets}
        body += data
    head = json.dumps(index).encode()
    pieces = [*gguf.vocab.bytes_to_unicode().values(), "ab"]
    documents = {
        "config.json": CONFIG | config,
        "tokenizer.json": {
            "added_tokens": [{"id": 257, "content": "<|im_end|>", "special": True}],
            "model": {
                "type": "BPE",
                "vocab": {piece: token for token, piece in enumerate(pieces)},
                "merges": [["a", "b"]],
            },
        },
        "tokenizer_config.json": {"eos_token": "<|im_end|>", "chat_template": "{{ messages }}"},
    }
    files = {name: json.dumps(document).encode() for name, document in documents.items()}
    return files | {"model.safetensors": struct.pack("<Q", len(head)) + head + body}
