import json
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from edgegram import Grammar, GrammarError, TokenError, UsageError
from tests.mask.support import (
    END,
    SPECIAL,
    allowed,
    spelt,
    start,
    token_of,
    vocabulary_of,
    with_tiny_cache,
)

VOCABULARY = vocabulary_of(["ab", "abc", "<think>", "</think>", '{"', '":', "true"])
A, B, AB = (token_of(VOCABULARY, text) for text in ("a", "b", "ab"))


def gbnf(source, text=""):
    return start(Grammar.from_gbnf(source), VOCABULARY, text)


@pytest.mark.parametrize("token", [B, END, SPECIAL, -1, len(VOCABULARY), 1 << 40])
def test_a_refused_token_changes_nothing(token):
    matcher = gbnf('root ::= "ab"')
    with pytest.raises(TokenError):
        matcher.accept(token)
    assert allowed(matcher) == [A, AB]


def test_refused_bytes_change_nothing():
    matcher = gbnf('root ::= "ab"')
    with pytest.raises(TokenError, match="x"):
        matcher.accept_bytes(b"ax")
    assert allowed(matcher) == [A, AB]


def test_nothing_follows_an_end_token():
    matcher = gbnf('root ::= "a"+', "a")
    assert (allowed(matcher), matcher.is_finished) == ([END, A], False)
    matcher.accept(np.int32(END))
    assert (allowed(matcher), matcher.is_finished) == ([END], True)


def test_a_control_token_is_not_its_spelling():
    assert SPECIAL not in allowed(gbnf("root ::= .*"))
    assert allowed(gbnf("root ::= <ctl>")) == [SPECIAL]


@pytest.mark.parametrize(
    "mask",
    [
        np.zeros(3, np.uint32),
        np.zeros(100, np.uint8),
        np.zeros(200, np.uint32)[::2],
        np.frombuffer(bytes(400), np.uint32),
        [0] * 100,
        None,
    ],
)
def test_an_unusable_mask_is_refused(mask):
    with pytest.raises(UsageError, match="mask"):
        gbnf('root ::= "a"').fill_mask(mask)


def test_a_padded_mask_is_cleared_to_its_end():
    mask = np.full(50, -1, np.int32)
    gbnf('root ::= "b"').fill_mask(mask)
    assert np.flatnonzero(np.unpackbits(mask.view(np.uint8), bitorder="little")).tolist() == [B]


def test_clones_and_rollback_survive_eviction():
    compiled = with_tiny_cache(Grammar.from_schema(True), VOCABULARY)
    text = json.dumps({f"k{n}": [{"é": n}] for n in range(12)}).encode()
    matcher, masks, clones = compiled.matcher(), [], []
    for byte in text:
        masks.append(allowed(matcher))
        clones.append(matcher.clone())
        matcher.accept(token_of(VOCABULARY, bytes([byte])))
    assert len({id(clone._arena) for clone in clones}) > 2
    assert [allowed(clone) for clone in clones] == masks
    for mask in reversed(masks):
        matcher.rollback(1)
        assert allowed(matcher) == mask
    with pytest.raises(UsageError):
        matcher.rollback(1)


def test_the_cache_stays_bounded():
    compiled = with_tiny_cache(Grammar.from_schema(True), VOCABULARY, heap_words=100_000)
    first = compiled._arena
    for number in range(2000):
        matcher = compiled.matcher()
        matcher.accept_bytes(b'{"%d":' % number)
        assert allowed(matcher)
    assert compiled._arena is not first
    assert compiled._arena.heap_words == first.heap_words


def test_threads_share_a_grammar_that_evicts():
    grammar = Grammar.from_schema({"type": "object"})

    def masks(compiled, number):
        matcher, seen = compiled.matcher(), []
        for byte in json.dumps({f"k{number}": {"a": [number]}, "k": "x"}).encode():
            seen.append(allowed(matcher))
            matcher.accept_bytes(bytes([byte]))
        return seen

    alone, shared = grammar.compile(VOCABULARY, cache=False), with_tiny_cache(grammar, VOCABULARY)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            together = list(pool.map(lambda number: masks(shared, number), range(40)))
    finally:
        sys.setswitchinterval(interval)
    assert together == [masks(alone, number) for number in range(40)]


def test_token_terminals():
    think, unthink = token_of(VOCABULARY, "<think>"), token_of(VOCABULARY, "</think>")
    matcher = gbnf(f"root ::= <think> !</think>* </think> <[{A},{AB}-{AB + 1}]>")
    assert allowed(matcher) == [think]
    matcher.accept(think)
    assert {A, AB, think, unthink} <= set(allowed(matcher))
    assert not {END, SPECIAL} & set(allowed(matcher))
    assert matcher.ending() == [unthink, A]
    matcher.accept(unthink)
    assert allowed(matcher) == [A, AB, AB + 1]


def test_a_token_may_match_as_text_and_as_a_token():
    matcher = gbnf(f'root ::= "ab" "a" | <[{AB}]> "b"')
    matcher.accept(AB)
    assert allowed(matcher) == [A, B]


def test_a_run_of_tokens_stays_valid_utf8():
    matcher = gbnf("root ::= !</think>* </think>")
    assert not matcher.allows(token_of(VOCABULARY, b"\xa9"))
    matcher.accept(token_of(VOCABULARY, b"\xc3"))
    assert spelt(VOCABULARY, allowed(matcher)) == bytes(range(0x80, 0xC0))
    assert (b"\xc3" + spelt(VOCABULARY, matcher.ending())).decode().endswith("</think>")


@pytest.mark.parametrize(("source", "word"), [("<missing>", "<missing>"), ("<[9999]>", "9999")])
def test_an_unknown_token_is_refused(source, word):
    with pytest.raises(GrammarError, match=word):
        gbnf(f"root ::= {source}")


def test_tokens_cannot_be_checked_without_a_vocabulary():
    with pytest.raises(GrammarError, match="vocabulary"):
        Grammar.from_gbnf('root ::= "a" | <think>').matches("a")


@pytest.mark.parametrize(
    ("source", "forced"),
    [
        ('"ab" ("cd" | "ce")', b"abc"),
        ('"a" "b"?', b"a"),
        ("[èé]", b"\xc3"),
        ('"a" ("b" | <ctl>)', b"a"),
        ("[ab]", b""),
    ],
)
def test_forced_bytes(source, forced):
    assert gbnf(f"root ::= {source}").forced_bytes() == forced


@pytest.mark.parametrize(
    ("source", "text", "ending"),
    [
        ('root ::= "(" root ")" | "abc" | "long way"', "((", ["abc", ")", ")"]),
        ('root ::= root "+" term | term\nterm ::= "true" | "(" root ")"', "(true+", ["true", ")"]),
        ('root ::= "ab"{4,9} "c"', "aba", ["b", "ab", "abc"]),
    ],
)
def test_the_ending_is_shortest(source, text, ending):
    assert gbnf(source, text).ending() == [token_of(VOCABULARY, piece) for piece in ending]


def test_the_ending_supplies_required_keys():
    schema = {"required": ["a", "b"], "additionalProperties": {"const": True}, "type": "object"}
    matcher = start(Grammar.from_schema(schema), VOCABULARY, '{"b": true, "z')
    assert spelt(VOCABULARY, matcher.ending()) == b'":true,"a":true}'


def test_deep_nesting_and_long_texts():
    grammar = Grammar.from_schema(True)
    assert grammar.matches("[" * 50_000 + "]" * 50_000)
    assert len(start(grammar, VOCABULARY, "[" * 3000).ending()) == 3000
    keys = {f"key {number}": number for number in range(30_000)}
    assert grammar.matches(json.dumps(keys))
    assert not grammar.matches(json.dumps(keys)[:-1] + ', "key 7": 0}')
    assert Grammar.from_gbnf('root ::= "a" root | "b"').matches("a" * 1_000_000 + "b")


def test_first_mismatch_counts_characters():
    grammar = Grammar.from_gbnf('root ::= "é語" [è-é]')
    texts = ["é語é", "é語ê", "é語", "x", "é語éé", "é\ud800"]
    assert [grammar.first_mismatch(text) for text in texts] == [None, 2, 2, 0, 3, 1]


def test_choices_are_literal():
    options = ['a"b', "c\\", "x\ny", "[d]", ""]
    grammar = Grammar.from_choices(options)
    assert all(map(grammar.matches, options))
    assert not grammar.matches("d")


def test_grammars_and_vocabularies_pickle():
    grammar = Grammar.from_schema({"enum": ["ab"]})
    assert grammar.matches('"ab"')
    grammar, vocabulary = pickle.loads(pickle.dumps((grammar, VOCABULARY)))
    assert start(grammar, vocabulary, '"').allows(AB)


def test_tokens_starting_with():
    longer = VOCABULARY.tokens_starting_with
    assert [longer(text).tolist() for text in (b"a", b"abc", b"zz")] == [[AB, AB + 1], [], []]
