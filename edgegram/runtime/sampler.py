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

import numpy as np

from edgegram.mask.jit import device, kernel
from edgegram.runtime.options import Sampling

NO_TOKEN = -1
WORD_BITS = 32
# Tokens this many nats below the best hold under a ten-thousandth of the probability together.
NEGLIGIBLE = 22.0
# The same for a sum that only informs: in real logits, they hold about that much.
MINOR = 15.0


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
    """Load what greedy decoding needs."""
    logits, mask = np.zeros(WORD_BITS, np.float32), np.ones(1, np.uint32)
    best_token(logits, mask)
    log_mass(logits, mask)
    any_allowed(mask, np.zeros(1, np.int32))


@device
def _is_allowed(mask: np.ndarray, token: int) -> bool:
    return (mask[token >> 5] >> (token & 31)) & 1 != 0


@device
def _worth_reading(logits: np.ndarray, mask: np.ndarray, word: int, floor: np.float32) -> bool:
    """Whether a mask word may hold a token at or above `floor`. The comparisons vectorise."""
    if mask[word] == 0:
        return False
    start = word * WORD_BITS
    if start + WORD_BITS > len(logits):
        return True
    found = False
    for offset in range(WORD_BITS):
        found |= logits[np.uint64(start + offset)] >= floor
    return found


@device
def _tokens_of(word: int, logits: np.ndarray) -> range:
    return range(word * WORD_BITS, min((word + 1) * WORD_BITS, len(logits)))


@device
def _best_token(logits: np.ndarray, mask: np.ndarray) -> int:
    best, best_logit = NO_TOKEN, np.float32(-np.inf)
    for word in range(len(mask)):
        if best == NO_TOKEN or _worth_reading(logits, mask, word, best_logit):
            for token in _tokens_of(word, logits) if mask[word] else range(0, 0):
                if _is_allowed(mask, token):
                    if logits[token] > best_logit:
                        best, best_logit = token, logits[token]
                    elif best == NO_TOKEN:
                        best = token
    return best


@kernel
def best_token(logits: np.ndarray, mask: np.ndarray) -> int:
    """The allowed token with the highest logit; the first of equals."""
    return _best_token(logits, mask)


@kernel
def log_mass(logits: np.ndarray, mask: np.ndarray) -> float:
    """The logarithm of the sum of exp(logits) over the allowed tokens."""
    best = _best_token(logits, mask)
    if best == NO_TOKEN or not logits[best] > -np.inf:
        return -np.inf
    top = logits[best]
    floor, total = np.float32(top - MINOR), 0.0
    for word in range(len(mask)):
        if _worth_reading(logits, mask, word, floor):
            for token in _tokens_of(word, logits):
                if logits[token] >= floor and _is_allowed(mask, token):
                    total += math.exp(logits[token] - top)
    return top + math.log(total)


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
    for word in range(len(mask)):
        if _worth_reading(logits, mask, word, floor):
            for token in _tokens_of(word, logits):
                if logits[token] >= floor and _is_allowed(mask, token):
                    score = (logits[token] - top) / temperature
                    uniform, gap = _uniform(salt, token), winning_score - score
                    # Noise above `gap` needs uniform < exp(-gap). This bound spares the logs.
                    if gap > 0.0 and uniform * (1.0 + gap * gap * gap * gap / 24.0) > 1.0:
                        continue
                    score += _gumbel(uniform)
                    if score > winning_score:
                        winner, winning_score = token, score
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
    for word in range(len(mask)):
        if _worth_reading(logits, mask, word, floor):
            for token in _tokens_of(word, logits):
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
