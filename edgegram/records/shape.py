"""The columns that a schema's values fill, known before the first row is written."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from edgegram.errors import GrammarError
from edgegram.files import exact_json
from edgegram.grammar.schema.references import Place, Resolver, is_dynamic

Path = tuple[str, ...]

# Past this many fields, what is left stays JSON in one cell: references can multiply without end.
_MOST_FIELDS = 2000


@dataclass
class Shape:
    """A place in a value. It has a column of its own for whatever its members do not hold."""

    members: dict[str, "Shape"] = field(default_factory=dict)
    holds_more: bool = False

    @classmethod
    def of_schemas(cls, *schemas: Any) -> "Shape":
        """The shape of a value that matches any of these self-contained schemas."""
        shape = cls()
        for schema in schemas:
            walk = _SchemaWalk(schema)
            walk.add(shape, walk.resolver.root, frozenset())
        return shape

    def include(self, value: Any) -> None:
        """Make room for this value."""
        if isinstance(value, dict) and value:
            for key, member in value.items():
                self.members.setdefault(key, Shape()).include(member)
        elif value is not None:
            self.holds_more = True

    def columns(self, path: Path = ()) -> Iterator[Path]:
        for key, member in self.members.items():
            yield from member.columns((*path, key))
        if self.holds_more or not self.members:
            yield path

    def cells(self, value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
        if not (self.members and isinstance(value, dict)):
            if value is not None:
                yield path, value
            return
        rest = {}
        for key, member in value.items():
            if key in self.members:
                yield from self.members[key].cells(member, (*path, key))
            else:
                rest[key] = member
        if rest:
            yield path, rest


class _SchemaWalk:
    def __init__(self, root: Any) -> None:
        self.resolver = Resolver(root, None, is_dynamic(exact_json.dumps(root)))
        self._room = _MOST_FIELDS

    def add(
        self, shape: Shape, place: Place, followed: frozenset[int], is_part: bool = False
    ) -> None:
        """`is_part`: a sibling says what the value is, and this schema only adds to that."""
        if not isinstance(schema := place.schema, dict):
            shape.holds_more |= schema is True and not is_part
            return
        self._room -= 1
        if self._room < 0:
            shape.holds_more = True
            return

        def inside(inner: Any) -> Place:
            return self.resolver.enter(inner, place.pointer, place.context)

        members = _members(schema)
        for key, member in members.items():
            if member is not False:
                own = shape.members.setdefault(key, Shape())
                self.add(own, inside(member), followed, member is None)
        parts = [schema[key] for key in ("then", "else") if key in schema]
        parts += [*schema.get("dependentSchemas", {}).values(), *schema.get("allOf", [])]
        choices = [*schema.get("anyOf", []), *schema.get("oneOf", [])]
        for part in parts:
            self.add(shape, inside(part), followed, True)
        for choice in choices:
            self.add(shape, inside(choice), followed, is_part or bool(members))
        if reference := schema.get("$ref"):
            target = self._target(place)
            if target is None or id(target.schema) in followed:
                shape.holds_more = True
            else:
                self.add(shape, target, followed | {id(target.schema)}, is_part or bool(members))
        is_described = members or parts or choices or reference or is_part
        shape.holds_more |= _allows_more(schema) or not (is_described or _is_null(schema))

    def _target(self, place: Place) -> Place | None:
        with suppress(GrammarError):
            return self.resolver.follow(place, "$ref")
        return None


def _members(schema: dict[str, Any]) -> dict[str, Any]:
    members = dict(schema.get("properties", {}))
    if isinstance(schema.get("required"), list):
        members.update({key: None for key in schema["required"] if key not in members})
    return members


def _is_null(schema: dict[str, Any]) -> bool:
    return schema.get("type") in ("null", ["null"])


def _allows_more(schema: dict[str, Any]) -> bool:
    kinds = schema.get("type", [])
    return bool(
        ({kinds} if isinstance(kinds, str) else set(kinds)) - {"object", "null"}
        or schema.keys() & {"enum", "const", "patternProperties", "minProperties", "$dynamicRef"}
        or schema.get("additionalProperties", False) is not False
        or schema.get("unevaluatedProperties", False) is not False
    )
