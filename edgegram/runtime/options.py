"""What a user may choose about decoding and about the machine."""

import math
from dataclasses import dataclass

from edgegram.errors import UsageError

# llama.cpp tells 256 sequences apart, and some of them must hold prefixes.
MOST_SLOTS = 192


@dataclass(frozen=True)
class Sampling:
    """How tokens are chosen. The default is greedy.

    The temperature applies first, then `top_k` (0 is off), `top_p` and `min_p`. With a `seed`,
    the random draws depend only on it and the prompt. `max_tokens` bounds the output, forced
    tokens included; without it, the context does.
    """

    temperature: float = 0.0
    top_k: int = 0
    top_p: float = 1.0
    min_p: float = 0.0
    seed: int | None = None
    max_tokens: int | None = None

    def __post_init__(self) -> None:
        _check_number("temperature", self.temperature, 0, math.inf)
        _check_number("top_p", self.top_p, 0, 1)
        _check_number("min_p", self.min_p, 0, 1)
        _check_count("top_k", self.top_k, 0)
        if self.seed is not None and not _is_integer(self.seed):
            raise UsageError(f"seed must be a whole number, not {self.seed!r}")
        if self.max_tokens is not None:
            _check_count("max_tokens", self.max_tokens, 1)


@dataclass(frozen=True)
class Settings:
    """How the machine is used. Whatever is None is chosen from the hardware and the job.

    `batch` is the most records that decode together, `ctx` the most tokens in the KV cache, and
    `gpu_layers` the layers to offload (0 for none, -1 for all).
    """

    threads: int | None = None
    batch: int | None = None
    ctx: int | None = None
    gpu_layers: int | None = None

    def __post_init__(self) -> None:
        for name, least, most in (
            ("threads", 1, 512),
            ("batch", 1, MOST_SLOTS),
            ("ctx", 1, 2**31 - 1),
            ("gpu_layers", -1, 2**31 - 1),
        ):
            if getattr(self, name) is not None:
                _check_count(name, getattr(self, name), least, most)


@dataclass(frozen=True)
class Techniques:
    """Switches for the tests and the benchmark, which show what each technique changes."""

    jump_forward: bool = True
    prefix_reuse: bool = True
    disk_cache: bool = True
    speculation: bool = True
    own_kernels: bool = True
    few_logits: bool = True


def _is_integer(value: object) -> bool:
    return isinstance(value, int) and not isinstance(value, bool)


def _check_count(name: str, value: int, least: int, most: float = math.inf) -> None:
    if not (_is_integer(value) and least <= value <= most):
        raise UsageError(f"{name} must be a whole number {_bounds(least, most)}, not {value!r}")


def _check_number(name: str, value: float, least: float, most: float) -> None:
    is_number = _is_integer(value) or isinstance(value, float)
    if not (is_number and least <= value <= most and value < 1e30):
        raise UsageError(f"{name} must be a number {_bounds(least, most)}, not {value!r}")


def _bounds(least: float, most: float) -> str:
    return f"of at least {least}" if most == math.inf else f"from {least} to {most}"
