"""Whatever the text, a front end either works or raises `GrammarError`."""

from contextlib import suppress

import jsonschema
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from edgegram import Grammar, GrammarError
from edgegram.grammar.regex import pattern_text
from edgegram.grammar.shorthand import parse_shorthand

GBNF = r"""root x ::= | ( ) " "a" "" [ ] [^a] [a-z] [] ^ - . * + ? { } {2} {0,3000} ,
    7 # < > <[ ]> <[1-3]> <x> ! \ \x \x41 \u \uD800 \U00110000 \n"""
REGEX = r"""a b . | ( ) (?: (?= (?! (?<= (?<! (?<n> (?i) (?m: [ ] [^ - ^ $ * + ? { } {2} {0,12}
    {,} 7 \ \b \B \d \W \1 \0 \k \c \x \u \uD83D \uDE00 \u{ \p \p{ \p{Lu} \P{Han} \Z"""
SHORTHAND = r"""a b , : ! = ~ | [ ] [] { } ( ) " "a" int str date"""

fuzz = settings(
    max_examples=400, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck)
)


def soup(words):
    """Mostly the notation's own pieces, which get further than random characters."""
    pieces = st.sampled_from([*words.split(), " ", "\n", "\ud800"])
    return st.lists(st.one_of(pieces, pieces, pieces, st.characters()), max_size=14).map("".join)


@fuzz
@given(st.sampled_from(["", "root ::= ", 'x ::= x? "b"\nroot ::= ']), soup(GBNF))
def test_gbnf(head, rest):
    with suppress(GrammarError):
        grammar = Grammar.from_gbnf(head + rest)
        assert Grammar.from_gbnf(grammar.to_gbnf()).matches("a") == grammar.matches("a")


@fuzz
@given(soup(REGEX))
def test_regex(pattern):
    with suppress(GrammarError):
        if Grammar.from_regex(pattern).matches("ab"):
            assert pattern_text(pattern) is not None
    with suppress(GrammarError):
        pattern_text(pattern)


@fuzz
@given(st.sampled_from(["", "a "]), soup(SHORTHAND))
def test_shorthand(head, rest):
    with suppress(GrammarError):
        jsonschema.Draft202012Validator.check_schema(parse_shorthand(head + rest))
