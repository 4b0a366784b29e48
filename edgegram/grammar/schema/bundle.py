"""Copies the files that a schema refers to into it, so that it stands alone."""

import copy
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from edgegram.errors import GrammarError
from edgegram.grammar.schema.references import Resolver, escape


def bundle(resolver: Resolver, targets: Mapping[tuple[str, str], str]) -> Any:
    """`targets` gives the pointer that each (pointer, reference keyword) was resolved to.

    Every reference becomes a pointer from the root, and so no `$id` may move the base.
    """
    bundled = copy.deepcopy(resolver.root.schema)
    definitions = bundled.setdefault("$defs", {})
    if not isinstance(definitions, dict):
        raise GrammarError("#/$defs must be an object")
    homes = {"": ""}
    for file, document in resolver.files.items():
        name = file
        while name in definitions:
            name += "_"
        definitions[name] = copy.deepcopy(document)
        homes[file] = f"/$defs/{escape(name)}"

    def from_root(pointer: str) -> str:
        file, _, path = pointer.partition("#")
        return homes[file] + path

    for (pointer, keyword), target in targets.items():
        if keyword != "$ref":
            raise GrammarError(
                f"{pointer}/{keyword} cannot be combined with references to files",
                "copy those files under $defs",
            )
        _at(bundled, from_root(pointer))[keyword] = "#" + quote(from_root(target), safe="/$~")
    for pointer, keyword in resolver.identifiers.items():
        _at(bundled, from_root(pointer)).pop(keyword, None)
    return bundled


def _at(value: Any, pointer: str) -> Any:
    for token in pointer.split("/")[1:]:
        name = token.replace("~1", "/").replace("~0", "~")
        value = value[int(name)] if isinstance(value, list) else value[name]
    return value
