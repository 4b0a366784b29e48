"""The check after generation reads patterns as the grammar does, by other means."""

import pytest

from edgegram.grammar.lengths import text_accepts
from edgegram.grammar.regex import pattern_text
from edgegram.grammar.schema import validate
from edgegram.grammar.schema.backtracking import search

PATTERNS = [
    *(r"^\d+$", r"^\w$", r"^\s$", r"^.$", r"^[^]$", r"\ba\b", r"a\B", r"^[^\W_]$", r"^[\w-.]$"),
    *(r"^[a-c-]$", r"^[[&&|]$", r"^\p{L}$", r"^\cJ$", r"^\u{1F600}$", r"^\ud83d\ude00$"),
    *(r"^(?<n>a)$", r"^[\u0061-\u0063]$", r"^\-\/?$", r"^[^\S\n]$", r"a$"),
]
TEXTS = [*"1٣aébd_-.[&| \n\r\xa0\x1c\ufeff😀", "1\n", "a\n", "éa", "ab"]


@pytest.mark.parametrize("pattern", PATTERNS)
def test_both_engines_agree(pattern):
    automaton = pattern_text(pattern)
    expected = [text for text in TEXTS if text_accepts(automaton, text)]
    assert expected
    assert [text for text in TEXTS if search(pattern, text)] == expected


def test_named_backreferences():
    assert search(r"^(?<c>.)\k<c>$", "aa")
    assert not search(r"^(?<c>.)\k<c>$", "ab")


def test_a_message_says_where_and_what():
    schema = {"properties": {"a": {"items": {"maximum": 0.1}}}}
    assert validate(schema, {"a": [0.1, 0.25]}) == "/a/1: 0.25 is greater than the maximum of 0.1"
