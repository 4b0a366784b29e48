"""What a request's words say about which tool it needs.

A small model's choice among names is weak, most of all without examples. Words that the request
shares with one tool, and with few others, add to that tool's score.
"""

from collections import defaultdict

from edgegram.grammar.schema.outline import Outline
from edgegram.grounding.values import name_words
from edgegram.tasks.prompts import field_lines
from edgegram.tasks.tools import Tool
from edgegram.text.mentions import stems, topic

# In nats: for a word of a tool's name or description, and for one of its arguments or examples.
_IN_HEADING, _ELSEWHERE = 2.5, 2.0


class ToolWords:
    def __init__(self, tools: list[Tool], requests: dict[str, list[str]]) -> None:
        """`requests` are those of each tool's examples."""
        self._weights: defaultdict[str, dict[str, float]] = defaultdict(dict)
        for tool in tools:
            rest = [*field_lines(Outline.of(tool.parameters)), *requests[tool.name]]
            for stem in topic(" ".join(rest)):
                self._weights[stem][tool.name] = _ELSEWHERE
            for stem in topic(" ".join([*name_words((tool.name,)), tool.description])):
                self._weights[stem][tool.name] = _IN_HEADING

    def support(self, request: str) -> defaultdict[str, float]:
        """The evidence for each tool. Tools that have the same word share its weight."""
        found: defaultdict[str, float] = defaultdict(float)
        for stem in dict.fromkeys(stems(request)):
            weights = self._weights.get(stem, {})
            for name, weight in weights.items():
                found[name] += weight * max(weights.values()) / sum(weights.values())
        return found
