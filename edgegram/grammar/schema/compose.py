"""Puts a schema inside another, so that each of its references still means what it meant.

The inner schema becomes a resource of its own. No reference is rewritten: pointers, anchors, the
empty reference and dynamic references all resolve against that resource, as the drafts prescribe.
"""

from typing import Any

from edgegram.files import exact_json
from edgegram.grammar.schema import drafts


def list_of(schema: Any) -> dict[str, Any]:
    """The schema of an array of such values."""
    has_dialect = isinstance(schema, dict) and "$schema" in schema
    dialect = {"$schema": schema["$schema"]} if has_dialect else {}
    return {**dialect, "type": "array", "items": embedded(schema, "item")}


def embedded(schema: Any, name: str) -> Any:
    """`schema`, to stand anywhere in a schema of its draft. `name` is unique in that one."""
    text = exact_json.dumps(schema)
    if not any(f'"{keyword}"' in text for keyword in drafts.REFERENCES):
        return schema
    draft = drafts.draft_named(schema.get("$schema"), "#", drafts.UNDECLARED)
    keyword = "id" if draft == drafts.DRAFT_4 else "$id"
    if draft <= drafts.DRAFT_7 and "$ref" in schema:
        schema = _with_reference_apart(schema, keyword)
    given = schema.get(keyword)
    address, mark, anchor = (given if isinstance(given, str) else "").partition("#")
    return schema if address else {**schema, keyword: f"embedded-{name}{mark}{anchor}"}


def _with_reference_apart(schema: dict[str, Any], identifier: str) -> dict[str, Any]:
    """Up to draft 7, `$ref` voids the keywords beside it, an identifier among them.

    They are left out, so a reference into one of them is refused as pointing nowhere.
    """
    kept = {key: schema[key] for key in schema if key not in (*drafts.VALIDATING, identifier)}
    return {**kept, "allOf": [{"$ref": schema["$ref"]}]}
