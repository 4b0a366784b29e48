"""Masks over JSON: each bit against accepting that token, and each text against jsonschema."""

import json
import random
import re

import jsonschema
import pytest

from edgegram import Grammar, Vocabulary
from tests.mask.support import (
    REAL_VOCABULARIES,
    allowed,
    spelt,
    start,
    vocabulary_of,
    with_tiny_cache,
)

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}
KEYS = ["a", "b", "ab", "a1", ":", ":,", "é", "🙂b", "a\n"]
SCHEMAS = [
    True,
    {"type": "object"},
    {"type": "object", "minProperties": 3, "additionalProperties": NUMBER},
    {"type": "object", "properties": {"a": TEXT, "ab": NUMBER, "": TEXT, "b": False}},
    {"type": "object", "properties": {"a": TEXT, "é": TEXT}, "required": ["é"], "maxProperties": 2},
    {"type": "object", "propertyNames": {"maxLength": 2}, "additionalProperties": NUMBER},
    {"type": "object", "propertyNames": {"pattern": "^[ab]{1,2}$"}, "minProperties": 5},
    {
        "type": "object",
        "properties": {"a": TEXT},
        "patternProperties": {"^[ab]b?$": {"minLength": 1}},
        "additionalProperties": False,
    },
    {"type": "object", "not": {"additionalProperties": NUMBER}},
    {"type": "array", "items": TEXT, "uniqueItems": True, "minItems": 3},
    {"type": "array", "items": {"enum": ["a", "ab", "b"]}, "uniqueItems": True, "minItems": 2},
    {"type": "array", "items": {**TEXT, "maxLength": 1}, "uniqueItems": True},
    {"type": "array", "items": {**TEXT, "minLength": 2, "maxLength": 5}, "maxItems": 3},
    {"type": "array", "items": {**TEXT, "maxLength": 40}, "minItems": 2},
    {"type": "array", "items": {**TEXT, "pattern": "ab", "maxLength": 30}},
    {"type": "array", "items": {**TEXT, "pattern": "^(aa)+$", "minLength": 3, "maxLength": 7}},
    {"type": "array", "items": {**TEXT, "pattern": "^[a-z é]*$", "maxLength": 25}},
    {"type": "array", "items": {"enum": ['"', "\n\x01", "é🙂", "a/b", "ab"]}, "minItems": 1},
    {"anyOf": [{"type": "object", "required": [f"a{n}"]} for n in range(30)]},
    {"type": "object", "properties": dict.fromkeys(KEYS, NUMBER), "additionalProperties": False},
    {"type": "object", "properties": dict.fromkeys(KEYS, TEXT), "required": KEYS[:2]},
    {"type": "array", "items": {"properties": {"a": {"$ref": "#"}, "b": TEXT}, "required": ["a"]}},
    {"oneOf": [{"type": "object", "properties": {key: NUMBER}, "required": [key]} for key in KEYS]},
]
PIECES = ['"', '"', '"', "a", "a", "b", "é", "🙂", ":", ",", "1", " ", "{", "}", "[", "]", "\\"]
LONGER = [
    '":1,"',
    '":1,"a',
    '":1,"a"',
    'a":1,"a":',
    '","a"',
    '","b',
    '"a","a"',
    '{"a":1,"a"',
    "a" * 9,
]
ESCAPES = [
    "\\u00",
    "e9",
    "\\u0061",
    "\\ud83d",
    "\\ude42",
    "\\n",
    b"\xf0\x9f",
    b"\x99\x82",
    b"a\xc3",
]


@pytest.fixture(scope="module", params=["letters before quotes", "as tokenizers have it"])
def awkward(request):
    rng = random.Random(0)
    mixed = ["".join(rng.choices(PIECES, k=rng.randint(2, 6))) for _ in range(500)]
    if request.param == "letters before quotes":
        return vocabulary_of([*mixed, *LONGER, *ESCAPES, '\\u0061":'])
    return vocabulary_of([*(text for text in mixed if not re.search('[ab].*"', text)), *ESCAPES])


def no_repeats(pairs):
    assert len(dict(pairs)) == len(pairs), pairs
    return dict(pairs)


def check_ending(matcher, vocabulary, schema, text):
    ending = matcher.ending()
    assert len(ending) == matcher.ending_bound()
    whole = (text + spelt(vocabulary, ending)).decode()
    jsonschema.validate(json.loads(whole, object_pairs_hook=no_repeats), schema)


@pytest.mark.parametrize("narrow", [False, True])
@pytest.mark.parametrize("number", range(len(SCHEMAS)))
@pytest.mark.slow
def test_random_walks(awkward, number, narrow):
    schema, rng = SCHEMAS[number], random.Random(number)
    grammar = Grammar.from_schema(schema, narrow=narrow)
    for compiled in (grammar.compile(awkward, cache=False), with_tiny_cache(grammar, awkward)):
        for _ in range(3):
            matcher, text = compiled.matcher(), b""
            while not matcher.is_complete and len(text) < 45:
                tokens = allowed(matcher)
                assert tokens == [t for t in range(len(awkward)) if matcher.allows(t)], text
                longer = [token for token in tokens if token >= 258]
                token = rng.choice(longer if longer and rng.random() < 0.8 else tokens)
                matcher.accept(token)
                text += awkward.token_bytes(token)
            check_ending(matcher, awkward, schema, text)


@pytest.mark.parametrize("name", REAL_VOCABULARIES)
@pytest.mark.slow
def test_real_vocabularies(data, name):
    vocabulary = Vocabulary.from_gguf(data / f"vocab/{name}.gguf")
    for number, text in [(3, '{"x":"","'), (13, '["' + "a" * 37), (16, '["' + "a" * 5), (1, '{"')]:
        matcher = start(Grammar.from_schema(SCHEMAS[number]), vocabulary, text)
        assert allowed(matcher) == [t for t in range(len(vocabulary)) if matcher.allows(t)]
        check_ending(matcher, vocabulary, SCHEMAS[number], text.encode())


@pytest.mark.parametrize(
    "bounds", [{}, {"maxLength": 12}, {"minLength": 1, "maxLength": 30}, {"minLength": 9}]
)
@pytest.mark.parametrize(
    "pattern",
    [
        r"^(\S+\s+){0,3}\S+$",
        r"^[\w.-]+@\w+\.[a-z]{2,4}$",
        r"^([a-z/ ]|%[0-9]{2})*$",
        r"^.*\.txt$",
        r"^[a-zà-ÿ]{2,6}( \w{1,30})?$",
    ],
)
def test_wide_patterns(data, pattern, bounds):
    vocabulary = Vocabulary.from_gguf(data / "vocab/llama2-spm.gguf")
    grammar = Grammar.from_schema({**TEXT, "pattern": pattern, **bounds})
    for text in (b'"', b'"abc', b'"ab c d ef'):
        matcher = start(grammar, vocabulary)
        matcher.accept_bytes(text[: matcher.allowed_length(text)])
        assert allowed(matcher) == [t for t in range(len(vocabulary)) if matcher.allows(t)]


def test_every_length_of_character_against_a_class():
    edges = [0x7F, 0x7FF, 0xFFF, 0x1000, 0xCFFF, 0xD7FF, 0xE000, 0xFFFF, 0x10000, 0x3FFFF, 0x10FFFF]
    codes = sorted({*edges, *range(0x80, 0x900, 0x20), *range(0x900, 0xD800, 0x800), 0x40000})
    for low, high in [(0x80, 0x10FFFF), (0x100, 0x3FE), (0x123, 0x2FFF), (0x1000, 0x7FFFF)]:
        grammar = Grammar.from_schema({**TEXT, "pattern": f"^[{chr(low)}-{chr(high)}]$"})
        for code in codes:
            for escaped in (False, True):
                text = json.dumps(chr(code), ensure_ascii=escaped)
                assert grammar.matches(text) == (low <= code <= high), text


@pytest.mark.parametrize("narrow", [False, True])
@pytest.mark.parametrize(
    "keys",
    [
        {"patternProperties": {"^[^\t]+$": {"type": "object", "required": ["abc"]}}},
        {
            "patternProperties": {"^[^é]+$": {"const": "a long value"}},
            "additionalProperties": NUMBER,
        },
        {
            "patternProperties": {"^[^\x01]+$": {"const": "a long value"}},
            "additionalProperties": NUMBER,
        },
        {
            "patternProperties": {"^[a-z]{0,5}$": NUMBER},
            "additionalProperties": {"const": "a long value"},
            "propertyNames": {"minLength": 30},
        },
    ],
)
def test_an_ending_is_found_when_the_cheapest_key_is_far(awkward, keys, narrow):
    schema = {"type": "object", **keys}
    matcher = start(Grammar.from_schema(schema, narrow=narrow), awkward, b'{"a')
    check_ending(matcher, awkward, schema, b'{"a')


@pytest.mark.parametrize("key", ["😀🌍 key", "\x01\x02\x03 key", '\n\t\\"', "é中🙂" * 5])
@pytest.mark.slow
def test_the_ending_spells_a_required_key_at_once(awkward, key):
    schema = {"type": "object", "required": [key]}
    text = json.dumps({key: 0})
    for cut in range(len(text)):
        matcher = start(Grammar.from_schema(schema), awkward, text[:cut])
        check_ending(matcher, awkward, schema, text[:cut].encode())
        assert len(matcher._arena.used) < 1_000_000


def is_string(data):
    try:
        return bool(json.loads(data.decode()).encode() + b".")
    except ValueError:  # Not UTF-8, not JSON, or a lone surrogate.
        return False


def test_every_spelling_of_a_string_agrees_with_python():
    rng, grammar = random.Random(0), Grammar.from_schema(TEXT)
    pieces = [
        b"\\",
        b"\\u",
        b"\\ud8",
        b"\\uDC",
        b"\\ud83d",
        b"\\ude00",
        b"00",
        b"d7",
        b"Ff",
        b"n",
        b"/",
    ]
    pieces += [
        bytes([b]) for b in b"\x1f\x7f\x80\x8f\x90\x9f\xa0\xbf\xc1\xc2\xe0\xe1\xed\xf0\xf4\xf5"
    ]
    texts = [
        b'"' + b"".join(rng.choices(pieces, k=rng.randint(1, 4))) + b'"' for _ in range(20_000)
    ]
    assert [text for text in texts if grammar.matches(text) != is_string(text)] == []
    assert sum(map(is_string, texts)) > 500


@pytest.mark.parametrize(
    ("text", "viable"),
    [
        (b'"\\', 2),
        (b'"\\u00E9', 7),
        (b'"\\u00f', 5),
        (b'"\\ud83d\\uDE42', 13),
        (b'"\\ud83e', 6),
        (b'"\\ud83d\\udf', 10),
        (b'"\xc3\xa8', 2),
        (b'"\xc4', 1),
        (b'"\xf0\x9f\x98', 3),
    ],
)
def test_part_of_a_character_needs_a_character_that_fits(awkward, text, viable):
    matcher = start(Grammar.from_schema({"enum": ["é", "🙂"]}), awkward)
    assert matcher.allowed_length(text) == viable


def test_the_last_keys_of_a_small_supply(awkward):
    grammar = Grammar.from_schema(SCHEMAS[6])
    matcher = start(grammar, awkward, '{"a":1,"aa":1,"\\u0061b":1,"bb":1,"b":1')
    assert matcher.allowed_length(b',"a') == 2
    assert matcher.allowed_length(b',"bb') == 3
    assert matcher.allowed_length(b',"ba":1,') == 7
