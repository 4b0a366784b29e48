"""What the server asks of an assistant's turn, beside its tools."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from edgegram.runtime.options import Sampling
from edgegram.runtime.requests import Generate, Job, Output
from edgegram.runtime.steering import Steering

if TYPE_CHECKING:
    from edgegram.runtime.engine import Engine


@dataclass(frozen=True)
class Turn:
    sampling: Sampling = field(default_factory=Sampling)
    think: int = 0
    variables: Mapping[str, Any] | None = None
    """For the chat template."""
    stop: tuple[str, ...] = ()
    steering: Steering | None = None
    on_thought: Callable[[str], object] | None = None
    on_text: Callable[[str], object] | None = None
    constrained: Callable[[list[int], Turn], Job[Output]] | None = None
    """Writes the reply after a prompt. Without it, the reply is free."""

    def thought(self, engine: Engine, prompt: list[int]) -> Job[list[int]]:
        """The prompt with the model's thought, if it may have one."""
        from edgegram.runtime.thinking import think

        thought = yield from think(engine, prompt, self.think, self.sampling)
        if self.on_thought:
            self.on_thought(thought.text)
        return thought.prompt

    def reply(
        self, engine: Engine, prompt: list[int], marker: str = "", may_call: bool = False
    ) -> Job[Output]:
        """A free reply never holds `marker`, which opens a call. It may end there if `may_call`."""
        if self.constrained:
            return (yield from self.constrained(prompt, self))
        token, steering = engine.tokenizer.special.get(marker), self.steering
        if token is not None and not may_call:
            steering = steering or Steering()
            steering = replace(steering, bias={**steering.bias, token: -math.inf})
        request = Generate(
            prompt,
            sampling=self.sampling,
            stop=[*self.stop, marker],
            on_text=self.on_text,
            stop_tokens=[token] if token is not None and may_call else [],
            steering=steering,
        )
        output: Output = yield request
        return output
