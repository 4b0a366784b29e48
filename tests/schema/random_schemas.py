"""Random schemas and values over a world so small that they often meet."""

KEYS = ["a", "b", "ab", "c"]
SCALARS = [None, True, False, -1, 0, 1, 2, 6, 1.5, "", "a", "b", "ab", "abc", "c"]
TYPES = ["null", "boolean", "integer", "number", "string", "array", "object"]
PATTERNS = ["a", "^a", "b$", "^[ab]$", "^.{2}$", "^(a|ab|c)$"]
DRAFT_4 = "http://json-schema.org/draft-04/schema#"
DRAFT_7 = "http://json-schema.org/draft-07/schema#"
DRAFT_2020 = "https://json-schema.org/draft/2020-12/schema"

SCALAR_KEYWORDS = ["minimum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength", "pattern"]
ARRAY_KEYWORDS = [
    *("items", "prefixItems", "minItems", "maxItems", "uniqueItems"),
    *("contains", "contains", "minContains", "maxContains", "unevaluatedItems"),
]
OBJECT_KEYWORDS = [
    *("properties", "properties", "required", "additionalProperties", "patternProperties"),
    *("propertyNames", "minProperties", "maxProperties", "dependentRequired", "dependentSchemas"),
    "unevaluatedProperties",
]
LOGIC_KEYWORDS = ["allOf", "anyOf", "oneOf", "oneOf", "not", "not", "if"]
THEMES = {"string": SCALAR_KEYWORDS, "array": ARRAY_KEYWORDS, "object": OBJECT_KEYWORDS}


def random_value(random, depth=2, kind=None):
    kind = kind or random.choice(["string", "string", "array", "object"])
    if depth and kind == "array":
        return [random_value(random, depth - 1) for _ in range(random.randrange(4))]
    if depth and kind == "object":
        keys = random.sample([*KEYS, "zz"], random.randrange(4))
        return {key: random_value(random, depth - 1) for key in keys}
    return random.choice(SCALARS)


def random_schema(random):
    """A schema, and the type that most of its keywords are about."""
    theme = random.choice(["string", "array", "array", "object", "object", "object"])
    schema = {"$schema": DRAFT_2020, **_keywords(random, theme, 3)}
    if random.random() < 0.7:
        schema["type"] = ["string", "number"] if theme == "string" else theme
    return schema, theme


def _subschema(random, theme, depth):
    if random.random() < 0.1:
        return random.random() < 0.6
    return _keywords(random, theme, depth)


def _inner(random, depth):
    """The schema of a property or an item: only there may it refer to the root."""
    roll = random.random()
    if roll < 0.12:
        return {"$ref": "#"}
    if roll < 0.3 or depth <= 0:
        return random.choice([False, {"type": random.choice(TYPES)}, {"enum": [1, "a", None]}])
    return _subschema(random, random.choice(["string", "string", *THEMES]), depth - 1)


def _keywords(random, theme, depth):
    choices = [*THEMES[theme], "type", "enum", *(LOGIC_KEYWORDS if depth > 0 else ())]
    schema = {}
    for keyword in random.sample(choices, random.randint(1, 3)):
        schema[keyword] = _argument(random, keyword, theme, depth)
        if keyword == "if":
            for branch in random.sample(["then", "else"], random.randint(1, 2)):
                schema[branch] = _subschema(random, theme, depth - 1)
    return schema


def _argument(random, keyword, theme, depth):
    def some(pool, most=2):
        return random.sample(pool, random.randint(1, most))

    match keyword:
        case "type":
            return some(TYPES, 4)
        case "enum":
            return [random_value(random, 1, random.choice([theme, None])) for _ in range(4)]
        case "minimum" | "exclusiveMaximum":
            return random.choice([-1, 0, 1, 1.5, 3])
        case "multipleOf":
            return random.choice([0.5, 1, 2, 3])
        case "pattern":
            return random.choice(PATTERNS)
        case "uniqueItems":
            return True
        case "required":
            return some(KEYS)
        case "dependentRequired":
            return {key: some(KEYS) for key in some(KEYS)}
        case "dependentSchemas":
            return {key: _subschema(random, theme, min(depth - 1, 1)) for key in some(KEYS, 1)}
        case "properties":
            return {key: _inner(random, depth - 1) for key in some(KEYS, 3)}
        case "patternProperties":
            return {pattern: _inner(random, depth - 1) for pattern in some(PATTERNS)}
        case "propertyNames":
            return _subschema(random, "string", 1)
        case "prefixItems":
            return [_inner(random, depth - 1) for _ in range(random.randint(1, 2))]
        case "allOf" | "anyOf" | "oneOf":
            return [_subschema(random, theme, depth - 1) for _ in range(random.randint(2, 3))]
        case "not" | "if":
            return _subschema(random, theme, depth - 1)
    if keyword.startswith(("min", "max")):
        return random.randrange(4)
    return _inner(random, depth - 1)
