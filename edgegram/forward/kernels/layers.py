"""One pass through the layers, as stages of items that threads may take in any order."""

from typing import NamedTuple

import numpy as np

from edgegram.forward.kernels import attention, states
from edgegram.forward.kernels.attention import KEY_RANGE, PAGE, QUERIES, VALUE_RANGE
from edgegram.forward.kernels.matrices import BLOCK, BLOCK_BYTES, copy_blocks, multiply
from edgegram.forward.kernels.team import CLAIMED, DONE, count_up, wait_for
from edgegram.forward.kernels.vectors import LANES, VECTOR
from edgegram.mask.jit import device, threaded_kernel

TENSORS = ["attn_norm", "attn_q", "attn_k", "attn_v", "attn_output"]
TENSORS += ["ffn_norm", "ffn_gate", "ffn_up", "ffn_down"]
_NORM, _Q, _K, _V, _OUT, _FFN_NORM, _GATE, _UP, _DOWN = range(len(TENSORS))
# A stage goes by the first tensor that it reads. These are the others.
_ATTEND, _LOGITS = _K, _V
ITEM_ROWS = 64


class Network(NamedTuple):
    file: np.ndarray
    offsets: np.ndarray
    """[layer, tensor]. One more layer has the last norm, and then the output matrix."""
    heads: int
    kv_heads: int
    head_size: int
    epsilon: float
    attention_scale: float
    residual_scale: float
    logit_scale: float


class Pass(NamedTuple):
    """The tokens that want logits come first, so that the last layer can leave the others out."""

    counters: np.ndarray
    stop: np.ndarray
    positions: np.ndarray
    first_pages: np.ndarray
    """For each token, where its sequence starts in `pages`."""
    pages: np.ndarray
    turns: np.ndarray
    states: np.ndarray
    normalised: np.ndarray
    queries: np.ndarray
    attended: np.ndarray
    gated: np.ndarray
    logits: np.ndarray
    among: np.ndarray
    """The tokens whose logits are computed, in order, and then zeros up to a whole item."""


class Scratch(NamedTuple):
    """One thread's own."""

    gathered: np.ndarray
    sums: np.ndarray
    floats: np.ndarray
    staged: np.ndarray
    rounded: np.ndarray
    asked: np.ndarray
    scores: np.ndarray
    mixed: np.ndarray


@threaded_kernel
def run(network: Network, work: Pass, own: Scratch) -> bool:
    """Take part until the pass is done. False if it was stopped."""
    layers, tokens, wanted = len(network.offsets) - 1, len(work.positions), len(work.logits)
    ticket, before = count_up(work.counters[CLAIMED:]), 0
    for layer in range(layers + 1):
        for stage in (_NORM, _Q, _ATTEND, _OUT, _FFN_NORM, _GATE, _DOWN):
            if layer == layers - 1 and stage == _ATTEND:
                tokens = wanted
            if layer == layers and stage != _NORM:
                stage = _LOGITS
            items = _items(network, work, stage, tokens)
            while ticket < before + items:
                if not wait_for(work.counters, before, work.stop):
                    return False
                _do(network, work, own, layer, stage, ticket - before, tokens)
                count_up(work.counters[DONE:])
                ticket = count_up(work.counters[CLAIMED:])
            before += items
            if stage == _LOGITS:
                break
    return wait_for(work.counters, before, work.stop)


@device
def _items(network: Network, work: Pass, stage: int, tokens: int) -> int:
    groups = (tokens + LANES - 1) // LANES
    if stage in (_NORM, _FFN_NORM) or not tokens:
        return groups
    if stage == _Q:
        return network.heads + 2 * network.kv_heads
    if stage == _ATTEND:
        return groups * network.kv_heads
    if stage == _LOGITS:
        return len(work.among) // ITEM_ROWS
    return (work.gated.shape[1] * BLOCK if stage == _GATE else work.states.shape[1]) // ITEM_ROWS


@device
def _do(
    network: Network, work: Pass, own: Scratch, layer: int, stage: int, item: int, tokens: int
) -> None:
    width, groups = work.states.shape[1], (tokens + LANES - 1) // LANES
    if stage in (_NORM, _FFN_NORM):
        gains = network.file[network.offsets[layer, stage] :]
        states.normalise(work.states[item], width, gains, network.epsilon, own.floats)
        _round(own.floats, width, work.normalised[item, 0])
    elif stage == _Q:
        _head(network, work, own, layer, item, tokens)
    elif stage == _ATTEND:
        _attend(network, work, own, layer, item % groups, item // groups, tokens)
    elif stage == _GATE:
        for half in range(2):
            tensor, first = network.offsets[layer, _GATE + half], half * ITEM_ROWS
            _project(network, work, own, tensor, item, ITEM_ROWS, first, tokens)
        for group in range(groups):
            states.gate(own.sums[group], ITEM_ROWS)
            _round(own.sums[group], ITEM_ROWS, work.gated[group, item * ITEM_ROWS // BLOCK])
    elif stage == _LOGITS:
        _logits(network, work, own, item * ITEM_ROWS, tokens)
    else:
        inputs, first = work.attended if stage == _OUT else work.gated, item * ITEM_ROWS
        start = network.offsets[layer, stage] + first * inputs.shape[1] * BLOCK_BYTES
        weights, scale = network.file[start:], network.residual_scale
        multiply(weights, scale, inputs, tokens, work.states, first, ITEM_ROWS, own.staged)


@device
def _logits(network: Network, work: Pass, own: Scratch, first: int, tokens: int) -> None:
    row_bytes, start = work.normalised.shape[1] * BLOCK_BYTES, network.offsets[-1, 1]
    weights = network.file[start + work.among[first] * row_bytes :]
    if work.among[first + ITEM_ROWS - 1] - work.among[first] != ITEM_ROWS - 1:
        weights = own.gathered
        for row in range(ITEM_ROWS):
            source = network.file[start + work.among[first + row] * row_bytes :]
            copy_blocks(source, work.normalised.shape[1], weights[row * row_bytes :])
    groups = (tokens + LANES - 1) // LANES
    for group in range(groups):
        states.clear(own.sums[group], ITEM_ROWS)
    scale = network.logit_scale
    multiply(weights, scale, work.normalised, tokens, own.sums, 0, ITEM_ROWS, own.staged)
    for group in range(groups):
        rows, count = work.logits[group * LANES, first:], min(LANES, tokens - group * LANES)
        states.spread_out(own.sums[group], ITEM_ROWS, rows, work.logits.strides[0], count)


@device
def _round(values: np.ndarray, count: int, blocks: np.ndarray) -> None:
    states.round_blocks(values, count, blocks)


@device
def _project(
    network: Network,
    work: Pass,
    own: Scratch,
    tensor: int,
    part: int,
    rows: int,
    first: int,
    tokens: int,
) -> None:
    """The normalised states times one part of a matrix, into the thread's sums from `first` on."""
    for group in range((tokens + LANES - 1) // LANES):
        states.clear(own.sums[group, first], rows)
    weights = network.file[tensor + part * rows * work.normalised.shape[1] * BLOCK_BYTES :]
    multiply(weights, 1.0, work.normalised, tokens, own.sums, first, rows, own.staged)


@device
def _head(network: Network, work: Pass, own: Scratch, layer: int, head: int, tokens: int) -> None:
    """One head of the queries, the keys or the values."""
    size, tensor = network.head_size, _Q
    if head >= network.heads:
        tensor = _K + (head - network.heads) // network.kv_heads
        head = (head - network.heads) % network.kv_heads
    _project(network, work, own, network.offsets[layer, tensor], head, size, 0, tokens)
    for group in range((tokens + LANES - 1) // LANES):
        if tensor != _V:
            states.rotate(own.sums[group], size, work.turns[group])
        target = work.queries[group, head] if tensor == _Q else own.rounded
        largest = VALUE_RANGE if tensor == _V else KEY_RANGE
        attention.round_head(own.sums[group], size, largest, target)
        for lane in range(0 if tensor == _Q else min(LANES, tokens - group * LANES)):
            position = work.positions[group * LANES + lane]
            page = work.pages[work.first_pages[group * LANES + lane] + position // PAGE]
            place = page + _in_page(network, layer, head)
            if tensor == _K:
                attention.keep_key(own.rounded[0, lane:], size, place, position % PAGE)
            else:
                attention.keep_value(own.rounded[0, lane:], size, place, position % PAGE)


@device
def _in_page(network: Network, layer: int, head: int) -> int:
    return (layer * network.kv_heads + head) * (network.head_size + 2) * VECTOR


@device
def _attend(
    network: Network, work: Pass, own: Scratch, layer: int, group: int, head: int, tokens: int
) -> None:
    """One group of tokens, in all heads that share a head of the cache."""
    size, sharing = network.head_size, network.heads // network.kv_heads
    end, count, place = min(tokens, (group + 1) * LANES), 0, _in_page(network, layer, head)
    for token in range(group * LANES, end):
        lane, first_page = token % LANES, work.first_pages[token]
        is_last = token + 1 == end or work.first_pages[token + 1] != first_page
        for index in range(sharing):
            own.asked[count, 0] = work.queries[group, head * sharing + index, 0, lane:].ctypes.data
            own.asked[count, 1] = work.positions[token] + 1
            own.asked[count, 2] = own.floats[index * size, lane:].ctypes.data
            count += 1
            if count == QUERIES or (is_last and index + 1 == sharing):
                pages, scale = work.pages[first_page:], network.attention_scale
                attention.attend(own.asked, count, pages, place, size, scale, own.scores, own.mixed)
                count = 0
    _round(own.floats, sharing * size, work.attended[group, head * sharing * size // BLOCK])
