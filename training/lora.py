"""Trains the adapter: `python -m training.lora MODEL.gguf PACKS.jsonl OUT.npz`.

It goes on from the checkpoint beside the packs, if there is one.
"""

import json
import math
import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from training.granite import Adapter, Granite

_RATE, _WARM_UP_STEPS = 5e-4, 30
_STEPS_BETWEEN_SAVES = 25
# Only this share of the change is kept: on sources that were left out, it beat the whole.
_KEPT = 0.7
# The loss sees the commonest tokens, those of its pack, and a sample that stands for the rest.
_COMMON_TOKENS, _SCORED_TOKENS = 6000, 12288


def loss_of(model: Granite, adapter: Adapter, pack: dict[str, Any]) -> torch.Tensor:
    rows, wanted = torch.tensor(pack["targets"]).T.contiguous()
    is_seen = torch.arange(len(model.embeddings)) < _COMMON_TOKENS
    is_seen[[token for _, token in pack["nodes"] + pack["targets"]]] = True
    seen, rest = is_seen.nonzero()[:, 0], (~is_seen).nonzero()[:, 0]
    sample = rest[torch.randperm(len(rest))[: _SCORED_TOKENS - len(seen)]]
    logits = model.logits(adapter, pack["nodes"], rows, torch.cat([seen, sample]))
    logits[:, len(seen) :] += math.log(len(rest) / len(sample))
    return functional.cross_entropy(logits, torch.searchsorted(seen, wanted).to(logits.device))


class Training:
    """Each thread takes a pack and steps by itself, so that a busy core holds up no other."""

    def __init__(self, model: Granite, packs: Path, target: Path) -> None:
        self._model, self._target, self._checkpoint = model, target, packs.with_suffix(".pt")
        self._packs = [json.loads(line) for line in packs.read_text().splitlines()]
        saved = torch.load(self._checkpoint) if self._checkpoint.exists() else {}
        self._adapter: Adapter = saved.get("adapter") or model.new_adapter()
        self._done: set[int] = saved.get("done", set())
        self._optimiser = torch.optim.Adam(self._adapter.values(), betas=(0.9, 0.99), fused=True)
        if saved:
            self._optimiser.load_state_dict(saved["optimiser"])
        self._lock, self._started = threading.Lock(), time.monotonic()
        self._losses: list[float] = []

    def run(self, threads: int) -> None:
        left = [index for index in range(len(self._packs)) if index not in self._done]
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(self._step, left))
        self._save()

    def _step(self, index: int) -> None:
        torch.set_flush_denormal(True)
        with self._lock:
            own = {name: each.clone().requires_grad_() for name, each in self._adapter.items()}
        loss = loss_of(self._model, own, self._packs[index])
        loss.backward()
        torch.nn.utils.clip_grad_norm_(own.values(), 1.0)
        with self._lock:
            for name, each in self._adapter.items():
                each.grad = own[name].grad
            self._optimiser.param_groups[0]["lr"] = self._rate(index)
            self._optimiser.step()
            self._done.add(index)
            self._losses.append(loss.item())
            if len(self._losses) == _STEPS_BETWEEN_SAVES:
                self._save()

    def _rate(self, index: int) -> float:
        """In each round it rises, holds, and falls to zero. The second has half of the first's."""
        number = self._packs[index]["round"]
        own = [at for at, pack in enumerate(self._packs) if pack["round"] == number]
        step = index - own[0]
        share: float = min((step + 1) / _WARM_UP_STEPS, 1, 2 - 2 * step / len(own)) / (1 + number)
        return _RATE * share

    def _save(self) -> None:
        state = {"adapter": self._adapter, "optimiser": self._optimiser.state_dict()}
        torch.save({**state, "done": self._done}, draft := self._checkpoint.with_suffix(".draft"))
        draft.replace(self._checkpoint)
        arrays: dict[str, Any] = {}
        for name, gain in self._model.gains.items():
            arrays[f"{name}.a"] = self._adapter[f"{name}.a"].half().cpu().numpy()
            arrays[f"{name}.b"] = (_KEPT * gain * self._adapter[f"{name}.b"]).half().cpu().numpy()
        np.savez(self._target, **arrays)
        tokens = sum(len(self._packs[index]["nodes"]) for index in self._done)
        minutes, loss = (time.monotonic() - self._started) / 60, np.mean(self._losses or [math.nan])
        print(f"{minutes:.1f} min: {tokens:,} tokens, loss {loss:.3f}", flush=True)
        self._losses.clear()


def main() -> None:
    model, packs, target = map(Path, sys.argv[1:])
    has_gpu = torch.cuda.is_available()
    torch.manual_seed(0)
    torch.set_num_threads(1)
    training = Training(Granite(model, "cuda" if has_gpu else "cpu"), packs, target)
    training.run(1 if has_gpu else min(4, os.cpu_count() or 1))


if __name__ == "__main__":
    main()
