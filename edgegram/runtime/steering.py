"""What a client may add to sampling: biases, penalties, and each token's probability."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from edgegram.errors import RecordError
from edgegram.runtime.logits import log_softmax


class Chance(NamedTuple):
    data: bytes
    logprob: float
    rivals: list[tuple[int, float]]
    """The likeliest tokens in its place."""


@dataclass(frozen=True)
class Steering:
    """The first two penalties are OpenAI's, over the output. `repeat` is llama.cpp's."""

    bias: Mapping[int, float] = field(default_factory=dict)
    presence: float = 0.0
    frequency: float = 0.0
    repeat: float = 1.0
    repeat_window: int = 64
    """The last tokens that `repeat` sees, those of the prompt too."""
    rivals: int | None = None
    """If it is set, every token of the output is noted in `chances`, with so many rivals."""
    chances: list[Chance] = field(default_factory=list)

    def adjusted(self, logits: np.ndarray, tokens: Sequence[int], prompt: int) -> np.ndarray:
        """`tokens` are the prompt's, of which there are `prompt`, and then the output's."""
        logits = logits.copy()
        if self.repeat != 1 and self.repeat_window:
            recent = np.unique(tokens[-self.repeat_window :])
            logits[recent] *= np.where(logits[recent] > 0, 1 / self.repeat, self.repeat)
        if uses := Counter(tokens[prompt:] if self.presence or self.frequency else ()):
            logits[list(uses)] -= self.presence + self.frequency * np.array(list(uses.values()))
        if not all(0 <= token < len(logits) for token in self.bias):
            raise RecordError("logit_bias names a token that the model does not have")
        logits[list(self.bias)] += np.array(list(self.bias.values()), np.float32)
        return logits

    def chance(self, logits: np.ndarray, token: int) -> Chance:
        """By the model alone, before any mask, bias or temperature."""
        scores, count = log_softmax(logits), min(self.rivals or 0, len(logits) - 1)
        best = np.argpartition(-scores, count)[:count]
        rivals = [(int(each), float(scores[each])) for each in best[np.argsort(-scores[best])]]
        return Chance(b"", float(scores[token]), rivals)
