"""Which keywords each draft has."""

import re

from edgegram.errors import GrammarError

DRAFT_4, DRAFT_6, DRAFT_7, DRAFT_2019, DRAFT_2020 = 4, 6, 7, 2019, 2020
UNDECLARED = 9999
"""Without a `$schema` that we know: 2020-12, and the older keywords that it dropped."""

NUMBER_KEYWORDS = frozenset(
    {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}
)
STRING_KEYWORDS = frozenset({"minLength", "maxLength", "pattern", "format"})
ARRAY_KEYWORDS = frozenset(
    {"items", "prefixItems", "additionalItems", "minItems", "maxItems", "uniqueItems"}
    | {"contains", "minContains", "maxContains"}
)
OBJECT_KEYWORDS = frozenset(
    {"properties", "required", "additionalProperties", "patternProperties", "propertyNames"}
    | {"minProperties", "maxProperties"}
)
REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
DEPENDENCIES = ("dependencies", "dependentRequired", "dependentSchemas")
LOGIC_KEYWORDS = frozenset(
    {"enum", "const", "allOf", "anyOf", "oneOf", "not", "if", "then", "else"}
    | {"unevaluatedProperties", "unevaluatedItems", *REFERENCES, *DEPENDENCIES}
)
VALIDATING = (
    NUMBER_KEYWORDS | STRING_KEYWORDS | ARRAY_KEYWORDS | OBJECT_KEYWORDS | LOGIC_KEYWORDS
) | {"type", "nullable"}

HOLD_NAMED_SCHEMAS = frozenset(
    {"properties", "patternProperties", "$defs", "definitions", "dependencies", "dependentSchemas"}
)
STANDARD_ANNOTATIONS = frozenset(
    {"$schema", "$id", "id", "$anchor", "$dynamicAnchor", "$recursiveAnchor", "$vocabulary"}
    | {"$defs", "definitions", "$comment", "title", "description", "default", "examples"}
    | {"readOnly", "writeOnly", "deprecated", "contentEncoding", "contentMediaType"}
    | {"contentSchema", "x-grounded"}
)

_SINCE_2020 = {"prefixItems", "$dynamicRef"}
_SINCE_2019 = {"dependentRequired", "dependentSchemas", "minContains", "maxContains"} | {
    "unevaluatedProperties",
    "unevaluatedItems",
    "$recursiveRef",
}
_SINCE_7 = {"if", "then", "else"}
_SINCE_6 = {"const", "contains", "propertyNames"}
KEYWORDS = {
    UNDECLARED: VALIDATING,
    DRAFT_2020: VALIDATING - {"dependencies", "$recursiveRef"},
    DRAFT_2019: VALIDATING - _SINCE_2020 - {"dependencies"},
    DRAFT_7: VALIDATING - _SINCE_2020 - _SINCE_2019,
    DRAFT_6: VALIDATING - _SINCE_2020 - _SINCE_2019 - _SINCE_7,
    DRAFT_4: VALIDATING - _SINCE_2020 - _SINCE_2019 - _SINCE_7 - _SINCE_6,
}

_DRAFT_URI = re.compile(r"https?://json-schema\.org/draft[-/](\d{1,4})")


def draft_named(uri: object, pointer: str, inherited: int) -> int:
    match = _DRAFT_URI.match(uri) if isinstance(uri, str) else None
    if match is None:
        return inherited
    draft = int(match[1])
    if draft < DRAFT_4:
        raise GrammarError(
            f"{pointer}/$schema names draft {draft}", "drafts 4 to 2020-12 are supported"
        )
    if draft == 5:  # it changed only the wording of draft 4
        return DRAFT_4
    return draft if draft in KEYWORDS else inherited
