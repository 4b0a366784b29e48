"""The columns that a schema's values fill, known before the first row is written."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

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
            _SchemaWalk(schema).add(shape, schema, frozenset())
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
        self._root = root
        self._room = _MOST_FIELDS

    def add(
        self, shape: Shape, schema: Any, followed: frozenset[str], is_part: bool = False
    ) -> None:
        """`is_part`: a sibling says what the value is, and this schema only adds to that."""
        if not isinstance(schema, dict):
            shape.holds_more |= schema is True and not is_part
            return
        self._room -= 1
        if self._room < 0:
            shape.holds_more = True
            return
        members = _members(schema)
        for key, member in members.items():
            if member is not False:
                self.add(shape.members.setdefault(key, Shape()), member, followed, member is None)
        parts = [schema[key] for key in ("then", "else") if key in schema]
        parts += [*schema.get("dependentSchemas", {}).values(), *schema.get("allOf", [])]
        choices = [*schema.get("anyOf", []), *schema.get("oneOf", [])]
        for part in parts:
            self.add(shape, part, followed, True)
        for choice in choices:
            self.add(shape, choice, followed, is_part or bool(members))
        if isinstance(reference := schema.get("$ref"), str):
            target = None if reference in followed else self._resolve(reference)
            shape.holds_more |= target is None
            self.add(shape, target, followed | {reference}, is_part or bool(members))
        is_described = members or parts or choices or reference or is_part
        shape.holds_more |= _allows_more(schema) or not (is_described or _is_null(schema))

    def _resolve(self, reference: str) -> Any:
        if reference != "#" and not reference.startswith("#/"):
            return None
        target = self._root
        for step in unquote(reference).split("/")[1:]:
            step = step.replace("~1", "/").replace("~0", "~")
            if not isinstance(target, dict) or step not in target:
                return None
            target = target[step]
        return target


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
