"""Seeded schemas of a tree, each of which refers to itself and to its parts in another way."""

import random

import jsonschema

DRAFT_4 = "http://json-schema.org/draft-04/schema#"
DRAFT_7 = "http://json-schema.org/draft-07/schema#"
DRAFT_2019 = "https://json-schema.org/draft/2019-09/schema"
URL = "https://example.org/node"
# What the root has, and how the root is referred to.
WAYS = [
    ({}, {"$ref": "#"}),
    ({}, {"$ref": ""}),
    ({"$id": URL}, {"$ref": URL}),
    ({"$id": URL}, {"$ref": "node"}),
    ({"$id": "urn:example:node"}, {"$ref": "urn:example:node"}),
    ({"$anchor": "top"}, {"$ref": "#top"}),
    ({"$dynamicAnchor": "top"}, {"$dynamicRef": "#top"}),
    ({"$id": URL}, {"$dynamicRef": "#"}),
    ({"$schema": DRAFT_2019, "$recursiveAnchor": True}, {"$recursiveRef": "#"}),
    ({"$schema": DRAFT_7, "$id": "#top"}, {"$ref": "#top"}),
    ({"$schema": DRAFT_4, "id": URL}, {"$ref": URL}),
    ({"$schema": DRAFT_7, "$ref": "#/definitions/node"}, {"$ref": "#/definitions/node"}),
]


def referring_schema(seed):
    chooser = random.Random(seed)
    root, reference = WAYS[seed % len(WAYS)]
    leaf = chooser.choice([{"enum": ["a", "b"]}, {"type": "boolean"}, {"enum": [1, 2]}])
    inner = chooser.choice(
        [
            {"anyOf": [reference, {"type": "null"}]},
            {"type": "array", "items": reference, "maxItems": 2},
        ]
    )
    node = {
        "type": "object",
        "properties": {"v": {"$ref": "#/definitions/leaf"}, "next": inner},
        "required": ["v", "next"],
        "additionalProperties": False,
    }
    if "$ref" in root:
        return {**root, "definitions": {"leaf": leaf, "node": node}}
    return {**root, **node, "definitions": {"leaf": leaf}}


def two_levels(schema):
    """A valid value that uses the reference to the root."""
    node = schema["definitions"].get("node", schema)
    leaf = schema["definitions"]["leaf"].get("enum", [True])[0]
    if "items" in node["properties"]["next"]:
        return {"v": leaf, "next": [{"v": leaf, "next": []}]}
    return {"v": leaf, "next": {"v": leaf, "next": None}}


def validate(value, schema):
    jsonschema.validators.validator_for(schema)(schema).validate(value)
