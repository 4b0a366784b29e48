"""Granite's forward pass over a tree of tokens, from its GGUF file, with a low-rank adapter."""

from pathlib import Path

import gguf
import torch
from torch import Tensor
from torch.nn import functional

Adapter = dict[str, Tensor]
"""For each adapted matrix, NAME.a and NAME.b. The matrix gains b @ a, times its gain."""

# The backward pass stops at this layer, and the adapter comes to about 10 MB.
FIRST_ADAPTED = 8
RANK = 16
_MATRICES = ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down")
# The usual gain of 2 suits weights of about this size. Granite's matrices differ widely.
_USUAL_SIZE = 0.025
_BLOCK = 96  # nodes
# Torch compiles a kernel for each shape, so counts of nodes are rounded up to a multiple of this.
_ROUND = 32


class Granite:
    def __init__(self, path: Path, device: str) -> None:
        file = gguf.GGUFReader(path)
        self._settings = {
            name.removeprefix("granite."): field.contents()
            for name, field in file.fields.items()
            if name.startswith("granite.")
        }
        # Where the hardware has bfloat16, products in it are several times as fast.
        is_fast = device == "cuda" or torch.cpu.get_capabilities().get("avx512_bf16")
        self._type = torch.bfloat16 if is_fast else torch.float32
        self.weights = {
            x.name: torch.tensor(gguf.dequantize(x.data, x.tensor_type)).to(device, self._type)
            for x in file.tensors
        }
        self.embeddings = self.weights["token_embd.weight"]
        layers = range(FIRST_ADAPTED, self._settings["block_count"])
        names = (f"blk.{layer}.{matrix}.weight" for layer in layers for matrix in _MATRICES)
        self.gains = {name: 2 * self.weights[name].std().item() / _USUAL_SIZE for name in names}

    def new_adapter(self) -> Adapter:
        adapter = {}
        for name in self.gains:
            outputs, inputs = (weight := self.weights[name].float()).shape
            adapter[f"{name}.a"] = weight.new_empty(RANK, inputs).uniform_(-1, 1) / inputs**0.5
            adapter[f"{name}.b"] = weight.new_zeros(outputs, RANK)
        return adapter

    def logits(
        self, adapter: Adapter, nodes: list[list[int]], rows: Tensor, vocabulary: Tensor
    ) -> Tensor:
        """The logits of `vocabulary` after the nodes `rows`. A node is its parent and its token."""
        nodes = nodes + [[-1, 0]] * (-len(nodes) % _ROUND)
        sees = torch.eye(len(nodes), dtype=torch.bool)
        for index, (parent, _) in enumerate(nodes):
            if parent >= 0:
                sees[index] |= sees[parent]
        sees = sees.to(self.embeddings.device)
        settings, turns = self._settings, self._turns(sees.sum(1) - 1)
        last, blocks = settings["block_count"] - 1, self._blocks(sees)
        adapter = {name: each.to(self._type) for name, each in adapter.items()}
        states = self.embeddings[[token for _, token in nodes]].float()
        states *= settings["embedding_scale"]
        for layer in range(last):
            states = self._layer(adapter, f"blk.{layer}", states, turns, blocks, slice(None))
        # After the last attention, no other node matters.
        kept = functional.pad(rows, (0, -len(rows) % _ROUND))
        states = self._layer(adapter, f"blk.{last}", states, turns, self._blocks(sees[kept]), kept)
        logits = self._norm(states, "output_norm") @ self.embeddings[vocabulary].T
        return logits[: len(rows)].float() / settings["logit_scale"]

    def _layer(
        self,
        adapter: Adapter,
        block: str,
        states: Tensor,
        turns: Tensor,
        blocks: list[tuple[Tensor, Tensor]],
        kept: Tensor | slice,
    ) -> Tensor:
        def times(matrix: str, inputs: Tensor) -> Tensor:
            name = f"{block}.{matrix}.weight"
            outputs = inputs @ self.weights[name].T
            if name not in self.gains:
                return outputs
            narrow = inputs @ adapter[f"{name}.a"].T
            return outputs.addmm_(narrow, adapter[f"{name}.b"].T, alpha=self.gains[name])

        def heads(inputs: Tensor, turned_by: Tensor | None = None) -> Tensor:
            pairs = inputs.view(len(inputs), -1, turns.shape[-1], 2)
            if turned_by is not None:
                pairs = torch.view_as_real(torch.view_as_complex(pairs.float()) * turned_by)
            return pairs.flatten(2).to(self._type)

        scale, residual = self._settings["attention.scale"], self._settings["residual_scale"]
        normed = self._norm(states, f"{block}.attn_norm")
        queries = heads(times("attn_q", normed[kept]), turns[kept] * scale).split(_BLOCK)
        keys, values = heads(times("attn_k", normed), turns), heads(times("attn_v", normed))
        attended = [
            _attend(asking, keys.index_select(0, seen), values.index_select(0, seen), bias)
            for asking, (seen, bias) in zip(queries, blocks, strict=True)
        ]
        mixed = times("attn_output", torch.cat(attended))
        states = states[kept].add(mixed, alpha=residual)
        normed = self._norm(states, f"{block}.ffn_norm")
        inner = functional.silu(times("ffn_gate", normed)) * times("ffn_up", normed)
        return states.add(times("ffn_down", inner), alpha=residual)

    def _norm(self, states: Tensor, name: str) -> Tensor:
        epsilon = self._settings["attention.layer_norm_rms_epsilon"]
        scales = (states.square().mean(1, keepdim=True) + epsilon).rsqrt()
        return (states * scales).to(self._type) * self.weights[f"{name}.weight"]

    def _turns(self, positions: Tensor) -> Tensor:
        """Rotary positions. A GGUF file has the two numbers of each pair side by side."""
        size = self._settings["embedding_length"] // self._settings["attention.head_count"]
        steps = torch.arange(0, size, 2, device=positions.device) / size
        angles = positions[:, None, None] / self._settings["rope.freq_base"] ** steps
        return torch.polar(torch.ones_like(angles), angles)

    def _blocks(self, sees: Tensor) -> list[tuple[Tensor, Tensor]]:
        """For each block of nodes, the few that any of them sees, and a mask."""
        found = []
        for block in sees.split(_BLOCK):
            is_seen = block.any(0)
            count = -(-int(is_seen.sum()) // _ROUND) * _ROUND
            nodes = is_seen.argsort(descending=True, stable=True)[:count]
            found.append((nodes, block[:, nodes].to(self._type).log()))
        return found


def _attend(queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor) -> Tensor:
    """Each is by node, head and number. Torch's own has a slow backward pass on a CPU."""
    count, (_, groups, size) = len(queries), keys.shape
    grouped = queries.transpose(0, 1).reshape(groups, -1, size)
    scores = (grouped @ keys.permute(1, 2, 0)).view(-1, *bias.shape).add_(bias)
    mixed = scores.softmax(-1).view(groups, -1, len(keys)) @ values.transpose(0, 1)
    return mixed.view(-1, count, size).transpose(0, 1).flatten(1)
