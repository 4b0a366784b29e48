"""Finds the few among many tools that a request may need, so that only those are in its prompt.

Words that the two share miss "Will it rain?" for a weather tool, and the model's states miss rare
names. So each tool gets both scores, in standard deviations among the tools, and they are added.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from edgegram.grounding.values import name_words, spell
from edgegram.tasks.tool_words import ToolWords
from edgegram.tasks.tools import Tool
from edgegram.text.source import for_model

if TYPE_CHECKING:
    from edgegram.runtime.engine import Engine

MOST_SHOWN = 8
_DEPTH = 0.3  # of the model's layers. docs/benchmarks/accuracy.md says how it was chosen.
_LONGEST_DESCRIPTION, _LONGEST_REQUEST = 300, 1000  # characters
# JSON has about three characters to a token, so the tools take at most half of the context.
_CHARACTERS_PER_TOKEN_OF_CONTEXT = 1.5
_AT_ONCE = 64


class ToolFinder:
    def __init__(self, engine: Engine, tools: list[Tool], words: ToolWords) -> None:
        from edgegram.grounding.kept import Kept

        layers = engine.model.first_layers(_DEPTH)
        self._engine, self._layers, self._words = engine, layers, words
        self._sizes = {tool.name: len(spell(tool.for_template())) for tool in tools}
        self._room = engine.context_size * _CHARACTERS_PER_TOKEN_OF_CONTEXT
        texts, rows = list(map(_summary, tools)), len(tools) + 2
        kept = Kept(engine, "tools", (layers, texts), rows * engine.model.width)
        table = np.reshape(
            kept.read() or kept.write(self._table(texts).ravel().tolist()), (rows, -1)
        )
        self._mean, self._spread = table[:2]
        self._vectors = self._unit(table[2:]).astype(np.float32)

    def best(self, requests: list[str], called: Sequence[str]) -> list[str]:
        """The last request leads. Before it come tools that the chat has `called`."""
        names = list(self._sizes)
        scores = np.zeros(len(names))
        for weight, request in zip((1, 0.5), reversed(requests), strict=False):
            (states,), support = (
                self._states([request[-_LONGEST_REQUEST:]]),
                self._words.support(request),
            )
            likeness = self._vectors @ self._unit(states.mean(0))
            for each in (likeness, np.array([support[name] for name in names])):
                scores += weight * (each - each.mean()) / (each.std() + 1e-9)
        first, *others = (names[at] for at in np.argsort(-scores, kind="stable")[:MOST_SHOWN])
        picked, room = [first], self._room - self._sizes[first]
        for name in dict.fromkeys([*called, *others]):
            if name != first and self._sizes.get(name, np.inf) <= room and len(picked) < MOST_SHOWN:
                picked.append(name)
                room -= self._sizes[name]
        return picked

    def _table(self, texts: list[str]) -> np.ndarray:
        """The mean and the spread of all words' states, and then each text's mean."""
        means, squares, counts = [], [], []
        for start in range(0, len(texts), _AT_ONCE):
            for states in self._states(texts[start : start + _AT_ONCE]):
                means.append(states.mean(0))
                squares.append((states**2).mean(0))
                counts.append(len(states))
        mean, square = (np.average(each, 0, counts) for each in (means, squares))
        return np.array([mean, np.sqrt(np.maximum(square - mean**2, 0)) + 1e-4, *means])

    def _states(self, texts: list[str]) -> list[np.ndarray]:
        """Those of each text's words."""
        spelt = [
            [f" {x}".encode(errors="replace") for x in for_model(text).split() or "."]
            for text in texts
        ]
        return self._engine.state_reader(self._layers).read(
            [(b"".join(x), np.cumsum([*map(len, x)])) for x in spelt]
        )

    def _unit(self, states: np.ndarray) -> np.ndarray:
        scaled = (states - self._mean) / self._spread
        return np.asarray(scaled / (np.linalg.norm(scaled, axis=-1, keepdims=True) + 1e-9))


def _summary(tool: Tool) -> str:
    keys = tool.parameters.get("properties")
    name, *arguments = (" ".join(name_words((x,))) for x in (tool.name, *(keys or ())))
    return f"{name}: {tool.description[:_LONGEST_DESCRIPTION]} {', '.join(arguments[:16])}"
