"""Which passes llama.cpp's CPU back end runs fastest.

Attention has two forms there. A pass of at least `TILE` tokens compares every token with every cell
that any token of the pass can see, with fast matrix code. A smaller pass compares each token only
with its own cells, several times more slowly for each.
"""

from itertools import pairwise
from typing import NamedTuple

from edgegram.runtime.sequence import Sequence
from edgegram.runtime.tokenizer import common_length
from edgegram.system.llama import Entry

TILE = 64
# Weights are multiplied with this many tokens at a time, and with each that is left over by itself.
_MATRIX_ROWS = 4
# Costs are counted in comparisons of one token with one cell in a tile, and were measured on
# SmolLM2 with AVX2: such a comparison outside a tile, a token's weights for each unit of the
# model's width, and a pass itself in tokens' weights.
_UNTILED_COST, _WEIGHTS_COST, _PASS_COST = 4, 2.2, 3.5
_FILLER = 0


class Feed(NamedTuple):
    """The tokens that one job feeds in a pass."""

    sequence: Sequence
    tokens: list[int]

    def entries(self) -> list[Entry]:
        slot, task, draft = self.sequence.slot, self.sequence.task, self.sequence.draft
        wanted = {*range(task.row, len(task.tokens)), *draft.rows}
        return [
            Entry(token, position, slot.number, position in wanted)
            for position, token in enumerate(self.tokens, len(slot.tokens))
        ]


def size(feeds: list[Feed]) -> int:
    return sum(len(feed.tokens) for feed in feeds)


def in_whole_rows(feeds: list[Feed], most: int) -> list[Feed]:
    """At most `most` tokens. A crowded pass leaves its odd ones for the next, to cost less."""
    total = size(feeds)
    kept = min(total, most)
    if len(feeds) >= 2 * _MATRIX_ROWS:
        kept -= kept % _MATRIX_ROWS
    for _ in range(total - kept):
        feeds[-1].tokens.pop()
        if not feeds[-1].tokens:
            feeds.pop()
    return feeds


def is_cheaper_apart(writing: list[Feed], reading: list[Feed], width: int) -> bool:
    """Whether jobs that feed a few tokens each hold so many cells that they would slow a tile."""
    # With prompts to read, the small pass is one more; without, it only replaces this one.
    one_more = _PASS_COST * _WEIGHTS_COST * width / TILE
    apart = _untiled_cost(writing) + size(reading) * (one_more + _cells_seen(reading))
    return apart < TILE * _cells_seen(writing + reading)


def fill_tile(feeds: list[Feed], width: int, context_size: int) -> None:
    """Pad a nearly full pass with tokens that are thrown away, if a tile is faster even so."""
    missing = TILE - size(feeds)
    if not 0 < missing < TILE * 3 // 4:
        return
    sequence, tokens = feeds[-1]
    has_room = len(sequence.slot.tokens) + len(tokens) + missing <= context_size
    padded = missing * _WEIGHTS_COST * width + TILE * _cells_seen(feeds)
    if has_room and padded < _untiled_cost(feeds):
        tokens += [_FILLER] * missing


def pass_cost(cells: int, width: int) -> float:
    """What a pass costs beyond its tokens, in tokens of a small pass that see this many cells."""
    weights = _WEIGHTS_COST * width
    return _PASS_COST * weights / (weights + _UNTILED_COST * cells)


def crowding_cost(own: int, cells: int, width: int) -> float:
    """What a job adds to a tile, in tokens, by `own` of its cells, which the others do not need."""
    return TILE * max(0, own) / (_WEIGHTS_COST * width + cells)


def _untiled_cost(feeds: list[Feed]) -> int:
    return _UNTILED_COST * sum(len(tokens) * len(job.slot.tokens) for job, tokens in feeds)


def _cells_seen(feeds: list[Feed]) -> int:
    held = sorted(feed.sequence.slot.tokens for feed in feeds)
    return sum(map(len, held)) - sum(common_length(*pair) for pair in pairwise(held))
