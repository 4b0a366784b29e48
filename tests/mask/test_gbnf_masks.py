"""Whole masks against the plain recognizer."""

import random
from itertools import product

import pytest

from edgegram import Grammar, GrammarError, Vocabulary
from tests.mask.recognizer import Recognizer
from tests.mask.support import (
    REAL_VOCABULARIES,
    allowed,
    spelt,
    vocabulary_of,
    with_tiny_cache,
)

ATOMS = [
    '"a"',
    '"b"',
    '"ab"',
    '""',
    '" "',
    '"é"',
    "[a-c]",
    "[é-語]",
    '"🙂"',
    "[^\\x00-\\U0010FFFF]",
]
SUFFIXES = ["", "", "", "", "*", "+", "?", "{2}", "{0,3}", "{2,}", "{1,5}", "{3,4}"]

PROSE = r"""
root ::= "{" ws (pair ("," ws pair)*)? "}"
pair ::= text ":" ws (text | [0-9]{1,4} | root) ws
text ::= "\"" ([^"\\\n] | "\\" [nt"])* "\""
ws ::= [ \n]*
"""


def random_grammar(rng, atoms=ATOMS):
    def expression(depth):
        roll = rng.random()
        if depth == 0 or roll < 0.3:
            return rng.choice(atoms) if rng.random() < 0.6 else rng.choice(["root", "x", "y"])
        parts = [expression(depth - 1) + rng.choice(SUFFIXES) for _ in range(rng.randint(1, 3))]
        return f"({(' | ' if roll < 0.65 else ' ').join(parts)})"

    while True:
        try:
            return Grammar.from_gbnf(
                "".join(f"{n} ::= {expression(2)}\n" for n in ("root", "x", "y"))
            )
        except GrammarError:
            continue


def expected_mask(recognizer, state, vocabulary, spellings):
    tokens = [
        token for token, text in enumerate(spellings) if text and recognizer.after(state, text)
    ]
    return sorted([*tokens, *(vocabulary.end_tokens if recognizer.is_complete(state) else ())])


def walk_together(grammar, compiled, rng, steps, text=b""):
    vocabulary, recognizer = compiled.vocabulary, Recognizer(grammar.rules)
    spellings = [vocabulary.token_bytes(token) for token in range(len(vocabulary))]
    matcher, state = compiled.matcher(), recognizer.after(recognizer.start, text)
    matcher.accept_bytes(text)
    for _ in range(steps):
        expected = expected_mask(recognizer, state, vocabulary, spellings)
        assert allowed(matcher) == expected, (grammar.source, text)
        choices = [token for token in expected if spellings[token]]
        assert matcher.is_finished == (not choices)
        if not choices:
            break
        token = rng.choice(choices)
        matcher.accept(token)
        text += spellings[token]
        state = recognizer.after(state, spellings[token])
    ending = spelt(vocabulary, matcher.ending())
    assert recognizer.is_complete(recognizer.after(state, ending)), (grammar.source, text, ending)
    return matcher


@pytest.fixture(scope="module")
def small():
    pieces = [b"a", b"b", b" ", b"\xc3", b"\xa9"]
    words = [b"".join(word) for size in (2, 3) for word in product(pieces, repeat=size)]
    return vocabulary_of([*words, "a", "aaaa", "abab", "語", "🙂", b"\x99\x82a", b"a\xf0\x9f"])


@pytest.mark.parametrize("seed", range(8))
def test_random_grammars(small, seed):
    rng = random.Random(seed)
    for _ in range(25):
        grammar = random_grammar(rng)
        walk_together(grammar, grammar.compile(small, cache=False), rng, steps=6)


def test_random_grammars_with_a_cache_that_evicts(small):
    rng, evictions = random.Random(100), 0
    for _ in range(40):
        grammar = random_grammar(rng)
        compiled = with_tiny_cache(grammar, small)
        first_arena = compiled._arena
        walk_together(grammar, compiled, rng, steps=6)
        evictions += compiled._arena is not first_arena
    assert evictions >= 10


@pytest.mark.parametrize("name", REAL_VOCABULARIES)
@pytest.mark.slow
def test_real_vocabularies(data, name):
    vocabulary, rng = Vocabulary.from_gguf(data / f"vocab/{name}.gguf"), random.Random(name)
    for _ in range(2):
        grammar = random_grammar(rng)
        walk_together(grammar, grammar.compile(vocabulary, cache=False), rng, steps=2)
    grammar = Grammar.from_gbnf(PROSE)
    compiled = with_tiny_cache(grammar, vocabulary, heap_words=4000)
    first_arena = compiled._arena
    for text in (b'{"k', b'{"k": {"a": 1', b'{"k": "\xe8'):
        walk_together(grammar, compiled, rng, steps=1, text=text)
    assert compiled._arena is not first_arena


@pytest.mark.parametrize(
    "source",
    [
        'root ::= word (" " word)*\nword ::= [a-z]+',
        "root ::= word word\nword ::= [a-z]+",
        'root ::= [a-z ]{3,40} "."',
    ],
)
def test_tokens_that_run_past_a_rule_or_a_count(data, source):
    vocabulary, grammar = (
        Vocabulary.from_gguf(data / "vocab/llama2-spm.gguf"),
        Grammar.from_gbnf(source),
    )
    walk_together(grammar, grammar.compile(vocabulary, cache=False), random.Random(1), steps=10)


@pytest.mark.parametrize("bounds", ["{30}", "{0,30}", "{20,}", "{12,40}"])
def test_counts_beyond_the_longest_token(small, bounds):
    grammar = Grammar.from_gbnf(f'root ::= ("a" | "ab"){bounds} " "')
    compiled = grammar.compile(small, cache=False)
    for count in range(31):
        walk_together(grammar, compiled, random.Random(0), steps=1, text=b"a" * count)
