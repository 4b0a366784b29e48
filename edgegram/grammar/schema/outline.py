"""What a schema says about the value at a path.

This only steers prompts and grounding, so it may err: the matcher alone decides what is valid.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property, reduce
from typing import Any

from edgegram.errors import GrammarError
from edgegram.files import exact_json
from edgegram.grammar.schema.drafts import REFERENCES
from edgegram.grammar.schema.references import Place, Resolver, is_dynamic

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
    resolver: Resolver
    given: tuple[Place, ...]
    """The schemas that name this place."""
    inherits_entanglement: bool = False

    @classmethod
    def of(cls, schema: Any) -> "Outline":
        resolver = Resolver(schema, None, is_dynamic(exact_json.dumps(schema)))
        return cls(resolver, (resolver.root,))

    @property
    def schema(self) -> Any:
        """The whole schema that this place is part of."""
        return self.resolver.root.schema

    @cached_property
    def parts(self) -> list[Schema]:
        """Every schema that may apply here, through references and branches."""
        return [place.schema for place in self._places]

    def child(self, step: str | int) -> "Outline":
        given = (
            inner
            for place in self._places
            for inner in self._inside(place, [_child(place.schema, step)])
        )
        return Outline(self.resolver, tuple(given), self.is_entangled or self.has("enum", "const"))

    @cached_property
    def other_values(self) -> "Outline | None":
        """What an object holds under keys of the writer's choice, if it declares none."""
        if self.types != {"object"} or self.keys or self.has("enum", "const", "patternProperties"):
            return None
        if self.has("propertyNames") or self.first("additionalProperties") is False:
            return None
        values = self.child("")
        # Where a line of prose cannot say what the values are, the schema itself has to be shown.
        return None if values.has("anyOf", "oneOf") and len(values.types) > 1 else values

    @cached_property
    def branches(self) -> list["Outline"]:
        """The kinds of object that may stand here, if there are several and they share no part."""
        for place in self._places:
            if "properties" in place.schema:
                break
            listed = _listed(place.schema.get("anyOf") or place.schema.get("oneOf"))
            found = [Outline(self.resolver, (each,), True) for each in self._inside(place, listed)]
            if len(objects := [each for each in found if each.has("properties")]) > 1:
                return objects
        return []

    def at(self, path: Iterable[str | int]) -> "Outline":
        return reduce(Outline.child, path, self)

    def has(self, *keywords: str) -> bool:
        return any(keyword in part for part in self.parts for keyword in keywords)

    def first(self, keyword: str) -> Any:
        return next((part[keyword] for part in self.parts if keyword in part), None)

    @cached_property
    def is_entangled(self) -> bool:
        """Whether validity here may depend on more than this value's own type and bounds."""
        has_branches = sum("properties" in part or "items" in part for part in self.parts) > 1
        return self.inherits_entanglement or has_branches or self.has(*_ENTANGLING)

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

    @cached_property
    def description(self) -> str:
        """Its own, and not that of one of its options or branches."""
        is_choice = len(self.options or ()) > 1
        inner = {id(part) for branch in self.branches for part in branch.parts}
        parts = (part for part in self.parts if id(part) not in inner)
        own = (part for part in parts if not (is_choice and len(_constants(part)) == 1))
        return next(filter(None, (_prose(part.get("description")) for part in own)), "")

    def meaning(self, option: Any) -> str:
        """What the branch that lists only this option says of it."""
        return self._meanings.get(option, "")

    @cached_property
    def _meanings(self) -> dict[Any, str]:
        branches = [part for part in reversed(self.parts) if len(_constants(part)) == 1]
        texts = ((part, _prose(part.get("description") or part.get("title"))) for part in branches)
        is_choice = len(self.options or ()) > 1
        return {_constants(part)[0]: text for part, text in texts if text and is_choice}

    @cached_property
    def _places(self) -> list[Place]:
        found: dict[int, Place] = {}
        pending = deque(self.given)
        while pending:
            place = pending.popleft()
            if isinstance(schema := place.schema, dict) and id(schema) not in found:
                found[id(schema)] = place
                branches = [part for key in _BRANCHES for part in _listed(schema.get(key))]
                pending += self._targets(place)
                pending += self._inside(place, [schema.get("then"), schema.get("else"), *branches])
        return list(found.values())

    def _lists_its_values(self, part: Schema) -> bool:
        """Whether `part` only gives a type to options that are listed in its branches."""
        return any(key in part for key in (*REFERENCES, *_BRANCHES))

    def _targets(self, place: Place) -> Iterator[Place]:
        for keyword in filter(place.schema.__contains__, REFERENCES):
            # The compiler has followed every reference that counts. A broken one is void.
            with suppress(GrammarError):
                yield self.resolver.follow(place, keyword)

    def _inside(self, place: Place, schemas: list[Any]) -> Iterator[Place]:
        for schema in filter(None, schemas):
            with suppress(GrammarError):
                yield self.resolver.enter(schema, place.pointer, place.context)


def _child(part: Schema, step: str | int) -> Any:
    if isinstance(step, str):
        properties = part.get("properties")
        is_declared = isinstance(properties, dict) and step in properties
        return part["properties"][step] if is_declared else part.get("additionalProperties")
    if isinstance(leading := part.get("prefixItems", part.get("items")), list):
        rest = part.get("items" if "prefixItems" in part else "additionalItems")
        return leading[step] if step < len(leading) else rest
    return part.get("items")


def _prose(text: Any) -> str:
    return " ".join(text.split()) if isinstance(text, str) else ""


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
