"""What a task gives for one record."""

from dataclasses import dataclass, field, replace
from typing import Any

from edgegram.errors import RecordError
from edgegram.runtime.requests import Finish
from edgegram.text.source import Span


@dataclass(frozen=True)
class Evidence:
    """Where one value came from, and how sure the model was of it."""

    span: Span | None
    """Character offsets into the record as it was given, or None if the value is not in it."""
    confidence: float
    grounded: bool = False
    """Whether the value was copied or read from the record, and not written by the model."""
    doubtful: bool = False
    """Whether it is under `min_confidence`, and was kept only because it may not be null."""

    def to_json(self) -> dict[str, Any]:
        return {
            "span": self.span and list(self.span),
            "confidence": round(self.confidence, 4),
            "grounded": self.grounded,
            **({"doubtful": True} if self.doubtful else {}),
        }


@dataclass(frozen=True)
class Result:
    value: Any = None
    fields: dict[str, Evidence] = field(default_factory=dict)
    """The evidence for each string, number, boolean and null, by JSON pointer."""
    finish: Finish = "stop"
    """"budget" if `max_tokens` or the context cut the value short. It still matches the schema."""
    error: RecordError | None = None
    text: str | None = None
    """In a conversation with tools, the reply of a model that called none."""
    usage: tuple[int, int] = field(default=(0, 0), compare=False)
    """The tokens of the prompt and of the output."""
    _notices: frozenset[str] = field(default=frozenset(), compare=False, repr=False)

    def details(self) -> dict[str, Any]:
        """The value with its evidence, as JSON."""
        fields = {pointer: evidence.to_json() for pointer, evidence in self.fields.items()}
        return {"value": self.value, "fields": fields, "finish": self.finish}

    def split(self) -> list["Result"]:
        """A result for each item of a list. Any other result is its own only item."""
        if not isinstance(self.value, list):
            return [self]
        shares: list[dict[str, Evidence]] = [{} for _ in self.value]
        for pointer, evidence in self.fields.items():
            index, slash, rest = pointer[1:].partition("/")
            shares[int(index)][slash + rest] = evidence
        return [
            replace(self, value=item, fields=share)
            for item, share in zip(self.value, shares, strict=True)
        ]
