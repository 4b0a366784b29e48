import pytest

from edgegram import GrammarError
from edgegram.grammar.gbnf import parse_gbnf
from edgegram.grammar.ir import ROOT, Tokens
from tests.grammar.automaton import Automaton


@pytest.mark.parametrize(
    ("body", "accepted", "rejected"),
    [
        ('"ab"{2}', ["abab"], ["abb", "ab"]),
        ('"a"{ 1 , 2 } "b"{2,}', ["abb", "aabbb"], ["bb", "aaabb", "ab"]),
        ('"a"{2}*', ["", "aaaa"], ["aaa"]),
        ('"a"{0} ""', [""], ["a"]),
        ('| "a"', ["", "a"], ["aa"]),
        ('"a" |', ["", "a"], ["aa"]),
        ('"a"\n  | "b"\n  "c"', ["a", "bc"], ["", "b"]),
        (r"[-a] [a-] [\]\[\\] [a^]", ["--]^", "aa\\a"], ["b-]^"]),
        (r"[^\n-\r]", ["\t", "😀"], ["\v"]),
        ("[z-a0]", ["0"], ["a", "z"]),
        (r'"\uD83D\uDE00" | "\uD83D" | [\U0010FFFF-\UFFFFFFFF]', ["😀", "\U0010ffff"], ["\ud83d"]),
        ('"two\nlines # kept"', ["two\nlines # kept"], ["two"]),
        ('x\nx ::= "old" gone\nx ::= "new"', ["new"], ["old"]),
    ],
)
def test_syntax(body, accepted, rejected):
    automaton = Automaton.of_rules(parse_gbnf(f"root ::= {body}"))
    assert [text for text in accepted + rejected if automaton.matches(text)] == accepted


@pytest.mark.parametrize(
    ("written", "token"),
    [
        ("<think>", Tokens(text="<think>")),
        ("!<|im_end|>", Tokens(text="<|im_end|>", negated=True)),
        ("<[1000]>", Tokens(ids=((1000, 1000),))),
        ("!<[7,1,5-9]>", Tokens(ids=((1, 1), (5, 9)), negated=True)),
    ],
)
def test_tokens(written, token):
    assert parse_gbnf(f"root ::= {written}")[ROOT] == token


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("", "1:1: the grammar has no 'root' rule"),
        ('root = "a"', "1:6: expected '::=', found '='"),
        ("root ::= 'a'", "1:10: expected a literal"),
        ('root ::= x\r\nx ::= ("a"\r\ny ::= "b"', r"2:7: this '\(' is never closed"),
        ('root ::= "a")', r"1:13: this '\)' closes nothing"),
        ('root ::= "a\nnext ::= "b"', '1:10: this " is not closed on its line'),
        ("root ::= [a-", "1:10: this class is never closed"),
        (r"root ::= [\d]", "1:11: unknown escape"),
        (r'root ::= "\u12"', r"1:11: \\u needs 4 hex digits"),
        ("root ::= *", "1:10: '\\*' has nothing before it"),
        ('root ::= "a"{3,2}', "1:13: .* has its bounds reversed"),
        ('root ::= "a"{,2}', "1:14: expected a number"),
        ('root ::= "a"{' + "9" * 5000 + "}", "1:14: a repeat's bound may be at most"),
        ("root ::= <[9-5]>", "1:12: the token range 9-5 is reversed"),
        ("root ::= <[4294967296]>", "1:12: this token id is too large"),
        ("root ::= <think", "1:10: this token is never closed"),
        ('root ::= !"a"', "1:11: expected a token after '!'"),
        ("root ::= " + "(" * 10_000, "nest more than 100 deep"),
        ('root ::= "a"' + "?" * 10_000, "nest more than 100 deep"),
    ],
    ids=lambda value: value[:24],
)
def test_errors_say_where(source, message):
    with pytest.raises(GrammarError, match=message):
        parse_gbnf(source)


def test_the_caret_stands_under_the_fault():
    with pytest.raises(GrammarError) as caught:
        parse_gbnf('# colours\nroot ::=\t"色" colur\ncolour ::= "red"', "paint.gbnf")
    assert str(caught.value).splitlines() == [
        "paint.gbnf:2:14: rule 'colur' is not defined",
        '  root ::= "色" colur',
        "                ^",
        "hint: did you mean 'colour'?",
    ]


def test_a_first_bar_on_its_own_line_gets_a_notice(caplog):
    parse_gbnf('root ::= | "a"\n  | "b"')
    assert not caplog.text
    assert Automaton.of_rules(parse_gbnf('root ::=\n  | "a"\n  | "b"')).matches("")
    assert "lets rule 'root' match the empty text" in caplog.text
