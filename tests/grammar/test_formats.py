import datetime
import ipaddress
import json
import random
import uuid

import pytest

from edgegram.grammar.dfa import dfa_graph, difference, is_empty
from edgegram.grammar.formats import FORMAT_NAMES, format_text, generated_format
from edgegram.grammar.lengths import count_texts, text_accepts
from tests.grammar.automaton import Automaton

IN_SUITE = [
    "date-time",
    "date",
    "time",
    "duration",
    "email",
    "hostname",
    "ipv4",
    "ipv6",
    "uri",
    "uuid",
]


@pytest.mark.parametrize("name", IN_SUITE)
def test_suite(data, name):
    groups = json.loads((data / f"schemas/test-suite/format/{name}.json").read_bytes())
    cases = [test for group in groups for test in group["tests"] if isinstance(test["data"], str)]
    # Telling a bad punycode label from a good one needs the IDNA tables.
    cases = [test for test in cases if test["valid"] or "xn--" not in test["data"].lower()]
    assert len(cases) > 10
    text = format_text(name)
    assert [test for test in cases if text_accepts(text, test["data"]) != test["valid"]] == []


@pytest.mark.parametrize("name", FORMAT_NAMES)
def test_generation_uses_a_subset(name):
    assert is_empty(difference(generated_format(name).dfa, format_text(name).dfa))


def test_there_are_as_many_dates_as_days():
    assert count_texts(format_text("date"), 10**9) == datetime.date.max.toordinal()


@pytest.mark.parametrize(
    ("name", "parse"),
    [
        ("date", lambda text: datetime.date(*map(int, text.split("-")))),
        ("ipv4", ipaddress.IPv4Address),
        ("ipv6", ipaddress.IPv6Address),
        ("uuid", uuid.UUID),
    ],
)
def test_the_standard_library_reads_samples(name, parse):
    automaton, rng = Automaton(dfa_graph(format_text(name).dfa)), random.Random(0)
    for _ in range(1000):
        assert parse(automaton.sample(rng)) is not None


def test_ipv6_agrees_with_the_standard_library():
    rng = random.Random(0)
    for _ in range(5000):
        groups = rng.choices(
            ["", "0", "aB", "ffff", "1.2.3.4"], [3, 5, 5, 5, 1], k=rng.randint(2, 10)
        )
        text = ":".join(groups)
        try:
            valid = ipaddress.IPv6Address(text) is not None
        except ValueError:
            valid = False
        assert text_accepts(format_text("ipv6"), text) == valid, text


@pytest.mark.parametrize(
    ("name", "accepted", "rejected"),
    [
        (
            "uri-reference",
            ["", "#top", "?q", "a/b:c", "../x", "//host:80/p", "/abs", "mailto:a@b", "a:"],
            ["1a:b", ":x", "a b", "\\share", "#a#b", "%zz", "//[x]/", "/é"],
        ),
        ("iri", ["http://bücher.example/語?\ue000#ü"], ["/é", "http://a/\ue000", "http://a b"]),
        ("iri-reference", ["é/ü", "#語"], ["é:x", "\\é"]),
        ("idn-email", ["léa@bücher.example"], ["léa", "é..a@b"]),
        (
            "uri-template",
            ["/a/{id}{?q,tags*}", "{+a.b:3}", ""],
            ["{id", "a}", "{}", "{a b}", "{a:0}"],
        ),
        ("json-pointer", ["", "/", "/a~0/~1/0"], ["a", "/~", "/~2", "#/a"]),
        ("relative-json-pointer", ["0", "12/a", "0#"], ["", "01", "/a", "-1", "0##"]),
        (
            "regex",
            ["", r"^(?:a|[(\]])+?\(x{2,3}$", "(?i)(?<n>a)(?!b)]"],
            ["[", "(a", "a)", "a\\", "*a", "a**", "(?a)", "a|+"],
        ),
    ],
)
def test_formats_that_the_suite_lacks(name, accepted, rejected):
    text = format_text(name)
    assert [each for each in accepted + rejected if text_accepts(text, each)] == accepted


def test_generated_times_have_no_leap_second_and_few_digits():
    texts = ["23:59:59.123456789Z", "23:59:60Z", "23:59:59.1234567890Z"]
    assert [text_accepts(generated_format("time"), text) for text in texts] == [True, False, False]


def test_an_unknown_format_has_no_text():
    assert format_text("colour") is None
    assert generated_format("colour") is None
