"""What a schema says about the value at a path.

This only steers prompts and grounding, so it may err: the matcher alone decides what is valid.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any
from urllib.parse import unquote

Schema = dict[str, Any]

_ALL_TYPES = frozenset({"string", "number", "boolean", "object", "array", "null"})
_BRANCHES = ("allOf", "anyOf", "oneOf")
_IMPLIED_TYPES = {"properties": "object", "items": "array", "prefixItems": "array"}
# Keywords by which one value's validity depends on another's, or on what it is not.
_ENTANGLING = frozenset(
    """not if oneOf allOf contains uniqueItems dependencies dependentSchemas dependentRequired
    patternProperties propertyNames minProperties maxProperties unevaluatedProperties
    unevaluatedItems $dynamicRef $recursiveRef""".split()  # noqa: SIM905
)


@dataclass(frozen=True)
class Outline:
    root: Any
    given: tuple[Any, ...]
    """The schemas that name this place."""
    inherits_entanglement: bool = False

    @classmethod
    def of(cls, schema: Any) -> "Outline":
        return cls(schema, (schema,))

    @cached_property
    def parts(self) -> list[Schema]:
        """Every schema that may apply here, through references and branches."""
        found: dict[int, Schema] = {}
        pending = list(self.given)
        while pending:
            schema = pending.pop(0)
            if isinstance(schema, dict) and id(schema) not in found:
                found[id(schema)] = schema
                pending += [self._target(schema), schema.get("then"), schema.get("else")]
                pending += [part for key in _BRANCHES for part in _listed(schema.get(key))]
        return list(found.values())

    def child(self, step: str | int) -> "Outline":
        given = tuple(found for part in self.parts for found in _children(part, step))
        return Outline(self.root, given, self.is_entangled or self.has("enum", "const"))

    def has(self, *keywords: str) -> bool:
        return any(keyword in part for part in self.parts for keyword in keywords)

    def first(self, keyword: str) -> Any:
        return next((part[keyword] for part in self.parts if keyword in part), None)

    @cached_property
    def is_entangled(self) -> bool:
        """Whether validity here may depend on more than this value's own type and bounds."""
        has_branches = sum("properties" in part or "items" in part for part in self.parts) > 1
        is_lost = any("$ref" in part and self._target(part) is None for part in self.parts)
        return self.inherits_entanglement or has_branches or is_lost or self.has(*_ENTANGLING)

    @cached_property
    def types(self) -> frozenset[str]:
        """The types other than null that a value may have."""
        named = {name for part in self.parts for name in _types(part)}
        return frozenset(named or _ALL_TYPES) - {"null"}

    @property
    def is_nullable(self) -> bool:
        return any("null" in _types(part) or part.get("nullable") is True for part in self.parts)

    @cached_property
    def options(self) -> list[Any] | None:
        """The values other than null, if they are listed and each is a plain scalar."""
        options: list[Any] = []
        for part in self.parts:
            if "enum" in part or "const" in part:
                options += _constants(part)
            elif _types(part) - {"null"} == {"boolean"}:
                options += [True, False]
            elif _types(part) - {"null"} and not self._lists_its_values(part):
                return None
        if any(isinstance(option, dict | list | Decimal) for option in options):
            return None
        return [option for option in options if option is not None] or None

    @cached_property
    def keys(self) -> list[str]:
        """The declared properties, in the order in which they are generated."""
        tables = [part.get("properties") for part in self.parts]
        declared = [key for table in tables if isinstance(table, dict) for key in table]
        return list(dict.fromkeys([*declared, *self.required]))

    @cached_property
    def required(self) -> list[str]:
        return [key for part in self.parts for key in _listed(part.get("required"))]

    @property
    def description(self) -> str:
        text = self.first("description")
        return " ".join(text.split()) if isinstance(text, str) else ""

    def _lists_its_values(self, part: Schema) -> bool:
        """Whether `part` only gives a type to options that are listed in its branches."""
        return "$ref" in part or any(key in part for key in _BRANCHES)

    def _target(self, schema: Schema) -> Any:
        reference = schema.get("$ref")
        if not isinstance(reference, str) or not (reference + "/").startswith("#/"):
            return None
        target = self.root
        for step in unquote(reference).split("/")[1:]:
            key = step.replace("~1", "/").replace("~0", "~")
            if isinstance(target, list):
                target = {str(index): item for index, item in enumerate(target)}
            target = target.get(key) if isinstance(target, dict) else None
        return target


def _children(part: Schema, step: str | int) -> Iterator[Any]:
    if isinstance(step, str):
        properties = part.get("properties")
        if isinstance(properties, dict) and step in properties:
            yield properties[step]
        else:
            yield part.get("additionalProperties")
    elif isinstance(leading := part.get("prefixItems", part.get("items")), list):
        rest = part.get("items" if "prefixItems" in part else "additionalItems")
        yield leading[step] if step < len(leading) else rest
    else:
        yield part.get("items")


def _types(part: Schema) -> set[str]:
    if "type" in part:
        names = part["type"] if isinstance(part["type"], list) else [part["type"]]
        return {"number" if name == "integer" else name for name in names} & _ALL_TYPES
    implied = {name for keyword, name in _IMPLIED_TYPES.items() if keyword in part}
    return implied | set(map(_type_of, _constants(part)))


def _type_of(value: Any) -> str:
    names = {str: "string", bool: "boolean", dict: "object", list: "array", type(None): "null"}
    return names.get(type(value), "number")


def _constants(part: Schema) -> list[Any]:
    return [part["const"]] if "const" in part else _listed(part.get("enum"))


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
