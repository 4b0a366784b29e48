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
    _class: Any = field(default=None, compare=False, repr=False)
    _is_many: bool = field(default=False, compare=False, repr=False)

    @property
    def parsed(self) -> Any:
        """The value as an instance of the class that was the schema, or else as it is."""
        from edgegram.tasks.instances import instance_of

        if self._class is None or self.value is None:
            return self.value
        if self._is_many:
            return [instance_of(self._class, item) for item in self.value]
        return instance_of(self._class, self.value)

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
        kind = self._class if self._is_many else None
        return [
            replace(self, value=item, fields=share, _class=kind, _is_many=False)
            for item, share in zip(self.value, shares, strict=True)
        ]
