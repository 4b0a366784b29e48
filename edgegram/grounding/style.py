"""How a model spells a call's arguments, if not as JSON: `city="Oslo", days=3`, or in XML tags.

The matcher still reads JSON, so only what the model is shown differs. Lists and objects among the
arguments are JSON in every style.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from edgegram.files import exact_json
from edgegram.grounding.values import spell

_PYTHON_WORDS = {b"true": b"True", b"false": b"False", b"null": b"None"}


@dataclass(frozen=True)
class Style:
    """Arguments read: opening, key, assign, value, and then between and a key, or end."""

    opening: bytes
    assign: bytes
    between: bytes
    end: bytes
    empty: bytes
    """All that stands for no arguments."""
    quote: bytes
    """Empty if a string stands as it is."""
    is_python: bool

    def value(self, data: bytes) -> bytes:
        """From its JSON."""
        if data.startswith(b'"') and not self.quote:
            return str(exact_json.loads(data)).encode(errors="replace")
        return _PYTHON_WORDS.get(data, data) if self.is_python else data

    def key(self, key: str) -> bytes:
        return key.encode(errors="replace") + self.assign

    def arguments(self, given: Mapping[str, Any]) -> bytes:
        pairs = [
            self.key(x) + self.value(spell(y).encode(errors="replace")) for x, y in given.items()
        ]
        return self.opening + self.between.join(pairs) + self.end if pairs else self.empty
