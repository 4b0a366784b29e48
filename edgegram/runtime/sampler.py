"""Chooses a token from logits under a mask, reading both in place.

Invariant: a token whose bit is clear is never returned, whatever the logits hold. Random choice
uses the Gumbel-max trick with noise hashed from (key, token). Rounding differs a little between
batch shapes; unlike a draw from the cumulative distribution, this changes the choice only when
two tokens all but tie.
"""

import math
import secrets
import zlib
from array import array
from collections.abc import Sequence
from typing import Any

import numba
import numpy as np

from edgegram.mask.jit import device, kernel
from edgegram.runtime.options import Sampling

NO_TOKEN = -1
WORD_BITS = 32
BLOCK = 256  # Tokens that are ruled out together.
# Tokens this many nats below the best hold under a ten-thousandth of the probability together.
NEGLIGIBLE = 22.0
_BIT = (1 << np.arange(WORD_BITS)).astype(np.uint32)

# A sum may be taken in any order here, which lets its loop vectorise.
_ANY_ORDER: dict[str, Any] = {"fastmath": {"reassoc", "contract"}, "_nrt": False}
_vectorised = numba.njit(no_cpython_wrapper=True, **_ANY_ORDER)


class Sampler:
    """One request's way of choosing. `scratch` has a float32 for each token."""

    def __init__(self, sampling: Sampling, prompt: Sequence[int], scratch: np.ndarray) -> None:
        self._sampling = sampling
        self._scratch = scratch
        seed = secrets.randbits(32) if sampling.seed is None else sampling.seed
        self._key = 0
        if sampling.temperature:
            # With the prompt in the key, records that share a seed still draw independently.
            self._key = zlib.crc32(array("i", prompt), zlib.crc32(hex(seed).encode())) << 31

    def choose(self, logits: np.ndarray, mask: np.ndarray, position: int) -> int:
        """The token at `position`, or NO_TOKEN if the mask is empty."""
        best, sampling = best_token(logits, mask), self._sampling
        if not sampling.temperature or best == NO_TOKEN:
            return best
        return _draw(
            logits,
            mask,
            best,
            float(sampling.temperature),
            min(sampling.top_k, len(logits)),
            float(sampling.top_p),
            float(sampling.min_p),
            self._key + position,
            self._scratch,
        )


def load_kernels() -> None:
    """Load or compile every kernel, so that none does while records wait."""
    logits, mask = np.zeros(WORD_BITS, np.float32), np.ones(1, np.uint32)
    Sampler(Sampling(temperature=1), [], logits.copy()).choose(logits, mask, 0)
    log_mass(logits, mask)
    any_allowed(mask, np.zeros(1, np.int32))


@device
def _is_allowed(mask: np.ndarray, token: int) -> bool:
    return (mask[token >> 5] >> (token & 31)) & 1 != 0


@device
def _bits_of_block(mask: np.ndarray, start: int) -> tuple[bool, bool]:
    """Whether any token of the block at `start` is allowed, and whether all are."""
    some, every = np.uint32(0), ~np.uint32(0)
    for word in range(start // WORD_BITS, min((start + BLOCK) // WORD_BITS, len(mask))):
        some |= mask[np.uint64(word)]
        every &= mask[np.uint64(word)]
    return some != 0, every == 0xFFFFFFFF


@device
def _next_block(logits: np.ndarray, mask: np.ndarray, start: int, floor: np.float32) -> int:
    """Skips blocks that have no allowed token or no logit at `floor`. The test vectorises."""
    while start < len(logits):
        if _bits_of_block(mask, start)[0]:
            found = np.int32(0)
            for token in _block(logits, start):
                found = np.int32(found | np.int32(logits[np.uint64(token)] >= floor))
            if found:
                break
        start += BLOCK
    return start


@device
def _block(logits: np.ndarray, start: int) -> range:
    return range(start, min(start + BLOCK, len(logits)))


@device
def _best_token(logits: np.ndarray, mask: np.ndarray) -> int:
    best, best_logit = NO_TOKEN, np.float32(-np.inf)
    start = _next_block(logits, mask, 0, best_logit)
    while start < len(logits):
        for first in range(start, min(start + BLOCK, len(logits)), WORD_BITS):
            bits, token = np.uint64(mask[first >> 5]), first
            while bits and token < len(logits):
                if bits & np.uint64(1) and logits[token] > best_logit:
                    best, best_logit = token, logits[token]
                bits, token = bits >> np.uint64(1), token + 1
        start = _next_block(logits, mask, start + BLOCK, best_logit)
    if best == NO_TOKEN:  # Every allowed logit, if there is one, is NaN or minus infinity.
        for token in range(len(logits)):
            if _is_allowed(mask, token):
                return token
    return best


@kernel
def best_token(logits: np.ndarray, mask: np.ndarray) -> int:
    """The allowed token with the highest logit; the first of equals."""
    return _best_token(logits, mask)


@kernel
def log_mass(logits: np.ndarray, mask: np.ndarray) -> float:
    """The logarithm of the sum of exp(logits) over the allowed tokens."""
    best = _best_token(logits, mask)
    if best == NO_TOKEN or not math.isfinite(logits[best]):
        return -np.inf
    total = 0.0
    for start in range(0, len(logits), BLOCK):
        any_is_allowed, all_are = _bits_of_block(mask, start)
        if any_is_allowed:
            total += _block_mass(logits, mask, start, all_are, logits[best])
    return logits[best] + math.log(total)


@_vectorised
def _block_mass(
    logits: np.ndarray, mask: np.ndarray, start: int, is_full: bool, top: np.float32
) -> np.float32:
    total = np.float32(0)
    if is_full:
        for token in _block(logits, start):
            total += _exp(logits[np.uint64(token)] - top)
        return total
    for first in range(start, min(start + BLOCK, len(logits)), WORD_BITS):
        bits = mask[first >> 5]
        for offset in range(min(WORD_BITS, len(logits) - first) if bits else 0):
            share = _exp(logits[np.uint64(first + offset)] - top)
            total += share if bits & _BIT[offset] else np.float32(0)
    return total


@_vectorised
def _exp(gap: np.float32) -> np.float32:
    """exp(gap) for gap <= 0, with no call: a short series for exp(gap / 64), squared six times."""
    one, counts = np.float32(1), gap > np.float32(-NEGLIGIBLE)
    small = (gap if counts else np.float32(0)) * np.float32(1 / 64)
    power = one + small * np.float32(1 / 4)
    power = one + small * np.float32(1 / 3) * power
    power = one + small * np.float32(1 / 2) * power
    power = one + small * power
    for _ in range(6):
        power *= power
    return power if counts else np.float32(0)


@kernel
def any_allowed(mask: np.ndarray, tokens: np.ndarray) -> bool:
    index = 0
    while index < len(tokens) and not _is_allowed(mask, tokens[index]):
        index += 1
    return index < len(tokens)


@kernel
def _draw(
    logits: np.ndarray,
    mask: np.ndarray,
    best: int,
    temperature: float,
    top_k: int,
    top_p: float,
    min_p: float,
    key: int,
    scratch: np.ndarray,
) -> int:
    top = logits[best]
    floor = np.float32(top - NEGLIGIBLE * temperature)
    if top_k > 0 or top_p < 1.0:
        floor = _nucleus_floor(logits, mask, floor, temperature, top_k, top_p, scratch)
    if min_p > 0.0:
        floor = max(floor, np.float32(top + temperature * math.log(min_p)))
    salt = _mix(np.uint64(key))
    winner, winning_score = best, _gumbel(_uniform(salt, best))
    start = _next_block(logits, mask, 0, floor)
    while start < len(logits):
        for token in _block(logits, start):
            if logits[token] >= floor and _is_allowed(mask, token):
                score = (logits[token] - top) / temperature
                uniform, gap = _uniform(salt, token), winning_score - score
                # Noise above `gap` needs uniform < exp(-gap). This bound spares the logarithms.
                if gap > 0.0 and uniform * (1.0 + gap * gap * gap * gap / 24.0) > 1.0:
                    continue
                score += _gumbel(uniform)
                if score > winning_score:
                    winner, winning_score = token, score
        start = _next_block(logits, mask, start + BLOCK, floor)
    return winner


@device
def _nucleus_floor(
    logits: np.ndarray,
    mask: np.ndarray,
    floor: np.float32,
    temperature: float,
    top_k: int,
    top_p: float,
    heap: np.ndarray,
) -> np.float32:
    """The lowest logit that top-k and then top-p keep."""
    count = 0
    for token in range(len(logits)):
        if logits[token] >= floor and _is_allowed(mask, token):
            heap[count] = logits[token]
            count += 1
    if count == 0:
        return floor
    for parent in range(count // 2, -1, -1):
        _sift_down(heap, parent, count)
    # As in heapsort, popped logits gather at the end of the array, the highest last.
    top, size = heap[0], count
    kept = top_k if 0 < top_k < count else count
    while kept < count and size > count - kept:
        size = _pop(heap, size)
    wanted = 0.0
    for index in range(count - kept, count):
        wanted += top_p * math.exp((heap[index] - top) / temperature)
    for index in range(count - 1, count - kept - 1, -1):
        if index < size:
            size = _pop(heap, size)
        wanted -= math.exp((heap[index] - top) / temperature)
        if wanted <= 0.0:
            return heap[index]
    return heap[count - kept]


@device
def _pop(heap: np.ndarray, size: int) -> int:
    size -= 1
    heap[0], heap[size] = heap[size], heap[0]
    _sift_down(heap, 0, size)
    return size


@device
def _sift_down(heap: np.ndarray, parent: int, size: int) -> None:
    while 2 * parent + 1 < size:
        child = 2 * parent + 1
        if child + 1 < size and heap[child + 1] > heap[child]:
            child += 1
        if heap[parent] >= heap[child]:
            return
        heap[parent], heap[child] = heap[child], heap[parent]
        parent = child


@device
def _mix(bits: np.uint64) -> np.uint64:
    """SplitMix64's output function."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@device
def _uniform(salt: np.uint64, token: int) -> float:
    """A number strictly between 0 and 1."""
    bits = _mix(salt + np.uint64(token + 1) * np.uint64(0x9E3779B97F4A7C15))
    return (np.int64(bits >> np.uint64(12)) + 0.5) / 2.0**52


@device
def _gumbel(uniform: float) -> float:
    """Gumbel noise: the smaller `uniform`, the larger."""
    return -math.log(-math.log1p(-uniform))
