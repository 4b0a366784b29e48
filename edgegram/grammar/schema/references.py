"""Finds what a `$ref` points at: by pointer, `$id` or anchor, or in a file beside the schema."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote, urljoin

from edgegram.errors import EdgegramError, GrammarError
from edgegram.files import exact_json
from edgegram.grammar.schema.drafts import (
    DRAFT_4,
    DRAFT_7,
    HOLD_NAMED_SCHEMAS,
    UNDECLARED,
    draft_named,
)
from edgegram.grammar.schema.limits import MAX_DEPTH

_HOLD_DATA = frozenset({"const", "enum", "default", "examples", "example"})
_RECURSIVE_ANCHOR = "/recursive"  # no anchor can have this name


class Context(NamedTuple):
    base: str
    draft: int
    scope: tuple[str, ...] = ()  # the resources entered, kept only where references are dynamic


class Place(NamedTuple):
    """A subschema, its pointer, and the context inside it."""

    schema: Any
    pointer: str
    context: Context


def escape(name: str) -> str:
    return name.replace("~", "~0").replace("/", "~1")


def is_dynamic(schema_text: str) -> bool:
    return '"$dynamicRef"' in schema_text or '"$recursiveRef"' in schema_text


class Resolver:
    """`files` holds the files read so far, by their path from the schema's folder."""

    def __init__(self, schema: Any, path: Path | None, dynamic: bool) -> None:
        self.files: dict[str, Any] = {}
        self.identifiers: dict[str, str] = {}  # pointer -> the keyword that sets a base there
        self.stands_alone = True  # whether any validator would resolve the references alike
        self._dynamic = dynamic
        self._path = path.absolute() if path else None
        self._uri = self._path.as_uri() if self._path else "file:///folder/schema"
        self.root = self.enter(schema, "#", Context(self._uri, UNDECLARED))
        self._resources = {self._uri: self.root, self.root.context.base: self.root}
        self._anchors: dict[tuple[str, str], Place] = {}
        self._dynamic_anchors: dict[tuple[str, str], Place] = {}
        self._indexed = False

    def enter(self, schema: Any, pointer: str, context: Context) -> Place:
        if isinstance(schema, dict):
            if "$schema" in schema:
                draft = draft_named(schema["$schema"], pointer, context.draft)
                context = context._replace(draft=draft)
            if "$id" in schema or "id" in schema:
                address = _identifier(schema, context.draft).partition("#")[0]
                if address:
                    self.identifiers[pointer] = "id" if context.draft == DRAFT_4 else "$id"
                    context = context._replace(base=_join(context.base, address, pointer))
        if self._dynamic and context.base not in context.scope:
            context = context._replace(scope=(*context.scope, context.base))
        return Place(schema, pointer, context)

    def follow(self, place: Place, keyword: str) -> Place:
        reference, site = place.schema[keyword], f"{place.pointer}/{keyword}"
        if not isinstance(reference, str):
            raise GrammarError(f"{site} must be a string")
        address, _, fragment = reference.partition("#")
        fragment = unquote(fragment)
        resource = self._resource(place.context.base, address, site)
        if fragment and not fragment.startswith("/"):
            self._index_root()
            target = self._anchors.get((resource.context.base, fragment))
        else:
            target = self._descend(resource, fragment)
            if target is None and not address and place.pointer.startswith("#"):
                # Many schemas give ids to their parts, yet still point from the top of the file.
                target = self._descend(self.root, fragment)
                self.stands_alone = False
        if target is None:
            raise GrammarError(
                f"{site} points at {reference!r}, which does not exist",
                "define it, or correct the reference",
            )
        if not self._dynamic:
            return target
        scope = place.context.scope
        if keyword != "$ref":
            anchor = fragment if keyword == "$dynamicRef" else _RECURSIVE_ANCHOR
            target = self._outermost(target, anchor, scope)
        if target.context.base not in scope:
            scope = (*scope, target.context.base)
        return target._replace(context=target.context._replace(scope=scope))

    def _outermost(self, target: Place, anchor: str, scope: tuple[str, ...]) -> Place:
        self._index_root()
        if (target.context.base, anchor) in self._dynamic_anchors:
            for base in scope:
                if (base, anchor) in self._dynamic_anchors:
                    return self._dynamic_anchors[base, anchor]
        return target

    def _descend(self, place: Place, pointer: str) -> Place | None:
        for token in pointer.split("/")[1:]:
            name, holder = token.replace("~1", "/").replace("~0", "~"), place.schema
            if isinstance(holder, dict) and name in holder:
                child = holder[name]
            elif isinstance(holder, list) and name in map(str, range(len(holder))):
                child = holder[int(name)]
            else:
                return None
            place = self.enter(child, f"{place.pointer}/{escape(name)}", place.context)
        return place

    def _resource(self, base: str, address: str, site: str) -> Place:
        uri = _join(base, address, site) if address else base
        if uri not in self._resources:
            self._index_root()
        if uri not in self._resources:
            self._resources[uri] = self._load(uri, address, site)
        return self._resources[uri]

    def _load(self, uri: str, address: str, site: str) -> Place:
        # A schema whose $id is a URL still finds the files beside it by their relative names.
        folders = [base.rpartition("/")[0] + "/" for base in (self._uri, self.root.context.base)]
        name = next((unquote(uri[len(f) :]) for f in folders if f != "/" and uri.startswith(f)), "")
        if not name or self._path is None:
            raise GrammarError(
                f"{site} points at {address!r}, outside the schema",
                "copy it under $defs. No URL is fetched, and only a schema file may refer to "
                "files, in its own folder or below",
            )
        from edgegram.files.textfile import read_data

        try:
            folder = self._path.parent.resolve()
            file = (folder / name).resolve()
            if file == self._path.resolve():
                return self.root
            if not file.is_relative_to(folder) or not file.is_file():
                raise ValueError("there is no such file in the schema's folder")
            text = exact_json.dumps(read_data(file))
        except (EdgegramError, OSError, ValueError, TypeError) as error:
            reason = error.message if isinstance(error, EdgegramError) else error
            raise GrammarError(f"{site} points at {address!r}: {reason}") from None
        if is_dynamic(text):
            raise GrammarError(
                f"{site} points at {address!r}, which has dynamic references",
                "copy that file under $defs, with its $id",
            )
        self.files[name] = exact_json.loads(text)
        self.stands_alone = False
        place = self.enter(self.files[name], f"{name}#", Context(uri, self.root.context.draft))
        self._index(place, 0)
        return place

    def _index_root(self) -> None:
        """Most schemas use only pointers, and never pay for this walk."""
        if not self._indexed:
            self._indexed = True
            self._index(self.root, 0)

    def _index(self, place: Place, depth: int) -> None:
        schema, base = place.schema, place.context.base
        if not isinstance(schema, dict) or depth > MAX_DEPTH:
            return
        self._resources.setdefault(base, place)
        old_style = _identifier(schema, place.context.draft).partition("#")[2]
        for anchor in (schema.get("$anchor"), schema.get("$dynamicAnchor"), old_style):
            if anchor and isinstance(anchor, str):
                self._anchors.setdefault((base, anchor), place)
        if isinstance(schema.get("$dynamicAnchor"), str):
            self._dynamic_anchors.setdefault((base, schema["$dynamicAnchor"]), place)
        if schema.get("$recursiveAnchor") is True:
            self._dynamic_anchors.setdefault((base, _RECURSIVE_ANCHOR), place)
        for path, child in _children(schema):
            self._index(self.enter(child, f"{place.pointer}/{path}", place.context), depth + 1)


def _children(schema: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """All that may be a subschema, also under unknown keywords such as OpenAPI's `components`."""
    for keyword, value in schema.items():
        if keyword in _HOLD_DATA or not isinstance(value, dict | list):
            continue
        if isinstance(value, dict) and keyword not in HOLD_NAMED_SCHEMAS:
            yield escape(str(keyword)), value
            continue
        for name, child in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(child, dict):
                yield f"{escape(str(keyword))}/{escape(str(name))}", child


def _identifier(schema: dict[str, Any], draft: int) -> str:
    if draft <= DRAFT_7 and "$ref" in schema:
        return ""
    identifier = schema.get("id" if draft == DRAFT_4 else "$id")
    return identifier if isinstance(identifier, str) else ""


def _join(base: str, address: str, pointer: str) -> str:
    try:
        return urljoin(base, address)
    except ValueError:
        raise GrammarError(f"{pointer}: {address!r} is not a URI") from None
