"""Exported GBNF against llama.cpp's own grammar sampler."""

import ctypes
import json
import random

import jsonschema
import llama_cpp
import pytest

from edgegram import Grammar, GrammarError
from edgegram.grammar.bundled import bundled_grammar, grammar_names
from edgegram.grammar.gbnf import parse_gbnf
from edgegram.grammar.ir import ROOT, Chars, Choice, Literal, Ref, Repeat, Sequence
from edgegram.system.llama import Weights
from tests.grammar.test_bundled import EXAMPLES
from tests.grammar.test_cases import CASES, grammar_of

FIRST_BYTE_TOKEN = 3


@pytest.fixture(scope="module")
def llama_matches(data):
    weights = Weights(data / "vocab/llama2-spm.gguf", vocab_only=True)

    def allows(sampler, token):
        candidate = llama_cpp.llama_token_data(token, 0.0, 0.0)
        array = llama_cpp.llama_token_data_array(ctypes.pointer(candidate), 1, -1, False)
        llama_cpp.llama_sampler_apply(sampler, ctypes.byref(array))
        return candidate.logit == 0.0

    def matches(gbnf, text):
        sampler = llama_cpp.llama_sampler_init_grammar(weights.vocab, gbnf.encode(), b"root")
        assert sampler, f"llama.cpp cannot load:\n{gbnf[:2000]}"
        try:
            for byte in text.encode():
                if not allows(sampler, FIRST_BYTE_TOKEN + byte):
                    return False
                llama_cpp.llama_sampler_accept(sampler, FIRST_BYTE_TOKEN + byte)
            return allows(sampler, weights.eos)
        finally:
            llama_cpp.llama_sampler_free(sampler)

    return matches


def sample(rng, rules, expr, depth=0):
    match expr:
        case Literal(text):
            return text
        case Chars(ranges):
            # llama.cpp reads text as a C string, so it never sees a NUL.
            return chr(rng.randint(*rng.choice(ranges)) or 1)
        case Ref(name):
            return sample(rng, rules, rules[name], depth + 1)
        case Sequence(parts):
            return "".join(sample(rng, rules, part, depth) for part in parts)
        case Choice(options):
            return sample(rng, rules, rng.choice(options), depth)
        case Repeat(body, least, most):
            count = least + (rng.randint(0, 2) if depth < 12 else 0)
            return "".join(
                sample(rng, rules, body, depth) for _ in range(min(count, most or count))
            )


def compact(text):
    try:
        return json.dumps(json.loads(text), separators=(",", ":"), ensure_ascii=False)
    except ValueError:
        return text


@pytest.mark.parametrize(
    "case", [case for case in CASES if "refuse" not in case], ids=lambda case: case["name"]
)
def test_llama_cpp_agrees_on_the_cases(llama_matches, case):
    grammar = grammar_of(case).narrowed()
    gbnf = grammar.to_gbnf()
    texts = case["accept"] + case["reject"]
    if "ambiguous" in case["name"]:
        texts = [text for text in texts if len(text) < 10]  # llama.cpp's stacks are exponential
    for text in map(compact, texts) if "schema" in case else texts:
        assert llama_matches(gbnf, text) == grammar.matches(text), text


@pytest.mark.parametrize("name", grammar_names())
def test_llama_cpp_agrees_on_the_bundled_grammars(llama_matches, name):
    gbnf = Grammar.from_gbnf(bundled_grammar(name).read_text(encoding="utf-8")).to_gbnf()
    accepted, rejected = EXAMPLES[name]
    assert [text for text in accepted + rejected if llama_matches(gbnf, text)] == accepted


def closed(count, **keywords):
    properties = {f"k{index}": {"type": "null"} for index in range(count)}
    return {"type": "object", "properties": properties, **keywords}


@pytest.mark.parametrize(
    "schema",
    [
        closed(400, required=["k17"]),
        closed(5, minProperties=2, maxProperties=3),
        closed(2, required=["k1"], additionalProperties={"type": "boolean"}, maxProperties=2),
        {"type": "object", "patternProperties": {"^x": {"type": "integer"}}, "minProperties": 1},
        {"type": "array", "items": {"enum": ["a", 'b"', "c"]}, "uniqueItems": True, "minItems": 2},
        {"type": "array", "items": {"enum": [1, 2]}, "contains": {"const": 2}, "maxContains": 2},
        {"type": "string", "pattern": '^[a"\\\\\\n^\\]-]+$', "minLength": 2, "maxLength": 4},
        {"type": "string", "format": "email", "maxLength": 9},
        {"type": "string", "format": "date-time"},
        {"type": "number", "exclusiveMinimum": -1.5, "maximum": 20, "multipleOf": 0.25},
        True,
    ],
    ids=lambda schema: json.dumps(schema)[-40:],
)
def test_exported_texts_are_valid(llama_matches, schema):
    grammar = Grammar.from_schema(schema, narrow=True)
    gbnf, wide, rng = grammar.to_gbnf(), Grammar.from_schema(schema), random.Random(0)
    rules = parse_gbnf(gbnf)
    for _ in range(25 if len(gbnf) < 50_000 else 2):
        text = sample(rng, rules, Ref(ROOT))
        jsonschema.validate(json.loads(text), schema)
        assert llama_matches(gbnf, text), text
        # Only a repeated undeclared key may set the two apart.
        assert grammar.matches(text) or wide.matches(compact(text)), text
        cut = rng.randrange(len(text))
        shorter = text[:cut] + text[cut + 1 :]
        assert llama_matches(gbnf, shorter) or not grammar.matches(shorter), shorter


@pytest.mark.parametrize(("least", "most"), [(0, 2001), (2500, 4700), (3000, None), (1, 10**9)])
def test_counts_past_the_limit_of_llama_cpp_stay_exact(llama_matches, least, most):
    gbnf = Grammar.from_gbnf(f'root ::= ("a" | "bc"){{{least},{most or ""}}}').to_gbnf()
    for count in {0, 999, 1000, 2000, 2001, 2002, 2499, 2500, 2999, 3000, 3500, 4700, 4701}:
        assert llama_matches(gbnf, "a" * count) == (least <= count <= (most or count)), count


def test_tokens_survive():
    source = "root ::= <think> !<[1,5-9]>* </think>\n"
    assert Grammar.from_gbnf(source).to_gbnf() == source


def test_an_open_object_comes_with_a_notice(caplog):
    Grammar.from_schema({"type": "object", "additionalProperties": {"type": "null"}}).to_gbnf()
    assert "cannot stop an undeclared key from repeating" in caplog.text


@pytest.mark.parametrize(
    ("schema", "keyword"),
    [
        ({"type": "array", "items": {"type": "string"}, "uniqueItems": True}, "uniqueItems"),
        (
            {"type": "array", "items": {"enum": list("abcdefghijklmnopqrst")}, "uniqueItems": True},
            "uniqueItems",
        ),
        ({"type": "object", "minProperties": 2}, "minProperties"),
        ({"type": "object", "not": {"additionalProperties": {"type": "null"}}}, "not"),
        ({"type": "string", "format": "uri", "maxLength": 100_000}, "maxLength"),
    ],
)
def test_what_gbnf_cannot_express_is_named(schema, keyword):
    grammar = Grammar.from_schema({"properties": {"x": schema}})
    with pytest.raises(GrammarError, match=f"#/properties/x.*GBNF cannot express.* {keyword}"):
        grammar.to_gbnf()


def test_indirect_left_recursion_is_named():
    with pytest.raises(GrammarError, match="left recursion in rule"):
        Grammar.from_gbnf('root ::= other "a" | "b"\nother ::= root "c"').to_gbnf()
