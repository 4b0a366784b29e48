import random
from itertools import product

import pytest

from edgegram.grammar import dfa
from edgegram.grammar.ir import ANY_TEXT, REJECT, Text
from edgegram.grammar.lengths import (
    NEVER,
    bounded_text,
    count_texts,
    finish_lengths,
    intersect_texts,
    list_texts,
    text_dfa,
)
from edgegram.grammar.regex import pattern_dfa
from tests.grammar.test_regex import TEXTS, random_pattern


def random_dfa(rng):
    return pattern_dfa(f"^(?=[ab-]*$)(?:{random_pattern(rng, 3)})$")


def members(automaton):
    return {text for text in TEXTS if dfa.accepts(automaton, text)}


def form(automaton):
    return automaton.edges, automaton.labels


@pytest.mark.parametrize("seed", range(60))
def test_algebra_agrees_with_sets(seed):
    rng = random.Random(seed)
    first, second = random_dfa(rng), random_dfa(rng)
    assert members(dfa.intersect(first, second)) == members(first) & members(second)
    assert members(dfa.union(first, second)) == members(first) | members(second)
    assert members(dfa.difference(first, second)) == members(first) - members(second)
    assert members(dfa.complement(first)) == set(TEXTS) - members(first)
    assert members(dfa.from_literals(members(first))) == members(first)


@pytest.mark.parametrize("seed", range(60))
def test_equal_languages_get_equal_automata(seed):
    rng = random.Random(seed)
    first, second = random_dfa(rng), random_dfa(rng)
    rebuilt = dfa.union(dfa.intersect(first, second), dfa.difference(first, second))
    assert form(rebuilt) == form(first)
    assert form(dfa.union(first, dfa.complement(first))) == form(ANY_TEXT)
    assert dfa.is_empty(dfa.difference(first, first))


@pytest.mark.parametrize("seed", range(20))
def test_classify_names_the_inputs_that_accept(seed):
    rng = random.Random(seed)
    inputs = [random_dfa(rng) for _ in range(seed % 6)]
    sorter, classes = dfa.classify(inputs)
    assert set(sorter.labels) == set(range(len(classes)))
    for text in [*TEXTS, "é"]:
        expected = {index for index, each in enumerate(inputs) if dfa.accepts(each, text)}
        assert classes[dfa.label_of(sorter, text)] == expected
    if inputs:
        only_first = dfa.relabel(sorter, [0 if 0 in each else REJECT for each in classes])
        assert form(only_first) == form(inputs[0])


@pytest.mark.parametrize("seed", range(60))
def test_length_bounds_agree_with_enumeration(seed):
    rng = random.Random(seed)
    automaton = random_dfa(rng)
    least, most = sorted((rng.randint(0, 5), rng.randint(0, 5)))
    fitting = [text for text in members(automaton) if least <= len(text) <= most]
    text = bounded_text(automaton, least, most)
    assert (text is None) == (not fitting)
    if text:
        assert list_texts(text, 1000) == sorted(fitting, key=lambda each: (len(each), each))
        assert members(text_dfa(text)) == set(fitting)
        for cap in (1, len(fitting), len(fitting) + 1):
            assert count_texts(text, cap) == min(cap, len(fitting))


def test_finish_lengths_cycle():
    triples = pattern_dfa("^(aaa)*$|^b$")
    rows, loop_start = finish_lengths(triples, 10**9)
    assert len(rows) - loop_start == 3
    assert [row[0] for row in rows[:5]] == [0, 0, 1, 0, 2]
    assert NEVER in rows[1]
    assert bounded_text(triples, 10**9, 10**9 + 1) is None
    assert bounded_text(triples, 10**9, 10**9 + 2) == Text(triples, 10**9, 10**9 + 2)


def test_bounds_intersect():
    pairs = Text(pattern_dfa("^([ab]{2})*$"), 1)
    both = intersect_texts(pairs, Text(ANY_TEXT, 0, 3))
    assert list_texts(both, 9) == ["".join(pair) for pair in product("ab", repeat=2)]
    assert intersect_texts(pairs, Text(ANY_TEXT, 3, 3)) is None


def test_a_lone_surrogate_is_no_text():
    assert dfa.is_empty(dfa.from_literals(["\ud800"]))
    assert not dfa.accepts(ANY_TEXT, "\ud800")
