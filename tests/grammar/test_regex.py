import json
import lzma
import random
import re
import shutil
import subprocess
from itertools import product

import pytest

from edgegram.errors import GrammarError
from edgegram.grammar.dfa import accepts
from edgegram.grammar.lengths import finish_lengths, text_accepts
from edgegram.grammar.regex import pattern_dfa, pattern_text, regex_rules
from tests.grammar.automaton import Automaton

TEXTS = ["".join(chars) for length in range(6) for chars in product("ab-", repeat=length)]
ATOMS = ["a", "b", "-", ".", "[ab]", "[^a]", r"\w"]
ASSERTIONS = ["^", "$", r"\b", "(?<=a)", "(?<!b-)", "(?<=^.)"]
REPEATS = ["*", "+", "?", "*?", "{2}", "{0,3}", "{1,4}", "{3,}", "{4}"]

NODE_ORACLE = """
const cases = JSON.parse(require("fs").readFileSync(0, "utf8"));
console.log(JSON.stringify(cases.map(([source, texts]) => {
  let pattern;
  try { pattern = new RegExp(source, "u"); } catch { pattern = new RegExp(source); }
  return texts.map(text => pattern.unicode || !/[\\ud800-\\udfff]/.test(text)
    ? pattern.test(text) : null);
})));
"""


def random_pattern(rng, depth, loops=2):
    """With more nested loops, `re` backtracks for minutes."""
    roll = rng.random()
    if depth == 0 or roll < 0.15:
        return rng.choice(ATOMS if rng.random() < 0.8 else ASSERTIONS)
    if roll > 0.74 and loops:
        return f"(?:{random_pattern(rng, depth - 1, loops - 1)}){rng.choice(REPEATS)}"
    first, second = (random_pattern(rng, depth - 1, loops) for _ in range(2))
    if roll < 0.5:
        return first + second
    if roll < 0.62:
        return f"({first}|{second})"
    return f"(?{rng.choice('=!')}{first}){second}"


@pytest.mark.parametrize("seed", range(8))
def test_random_patterns_agree_with_re(seed):
    rng = random.Random(seed)
    for _ in range(40):
        pattern = random_pattern(rng, 4)
        oracle, dfa = re.compile(pattern), pattern_dfa(pattern)
        wrong = [text for text in TEXTS if accepts(dfa, text) != bool(oracle.search(text))]
        assert not wrong, pattern
        whole = Automaton.of_rules(regex_rules(pattern))
        for text in rng.sample(TEXTS, 30) + TEXTS[:13]:
            assert whole.matches(text) == bool(oracle.fullmatch(text)), (pattern, text)


@pytest.mark.parametrize(
    ("pattern", "accepted", "rejected"),
    [
        (r"^\d\w$", ["1_"], ["١a", "1é", "1a\n"]),
        (r"^\s$", ["\ufeff", "\xa0", "\v"], ["\x85", "\x1c"]),
        (r"^.$", ["😀", "\x00"], ["\n", "\r", "\u2028"]),
        (r"^[^]$|[]", ["\n"], ["", "ab"]),
        (r"^\uD83D\uDE00\u{1F601}\x41\cJ\0$", ["😀😁A\n\0"], ["😀😁A\n"]),
        (r"^[\b]\B$", ["\b"], ["b"]),
        (r"^\p{Script=Greek}\P{L}\p{Nd}$", ["α-٣"], ["a-3", "αa3"]),
        (r"^[\w-.]\_\@{x}]$", ["-_@{x}]", "._@{x}]"], ["/_@{x}]"]),
        (r"\A(?P<first>a)(?<second>b)\Z", ["ab"], ["AabZ"]),
        (r"(?i)^[^a]é(?-i:b)$", ["bÉb"], ["AÉb", "bÉB"]),
        (r"(?i)^\W[\W]$", ["--"], ["k-", "-s"]),
        (r"(?ms)^a.b$", ["x\na\nb\ny"], ["xa\nb"]),
        (r"(?<![\d.])\d+(?<!0)px", ["a 12px"], ["1.5px", "10px"]),
    ],
)
def test_dialect(pattern, accepted, rejected):
    dfa = pattern_dfa(pattern)
    assert [text for text in accepted + rejected if accepts(dfa, text)] == accepted


@pytest.mark.parametrize(
    ("pattern", "states", "least", "most"),
    [
        ("^.{0,400000}$", 1, 0, 400_000),
        ("^[a-z]{1,255}$", 2, 0, 255),
        ("^id-([0-9a-f]{2}){16}$", 6, 35, 35),
        ("^[a-z][a-z0-9]{20,}$", 3, 21, None),
        (r"^(?=.{3,253}$)a+b+$", 3, 3, 253),
    ],
)
def test_a_large_count_becomes_a_length_bound(pattern, states, least, most):
    text = pattern_text(pattern)
    assert (len(text.dfa.edges), text.min_length, text.max_length) == (states, least, most)


@pytest.mark.parametrize(
    "pattern",
    [
        "^a{2,9}b$",
        "^(ab){0,9}$",
        "^a{9,}",
        "^(?!a{9,10}$)",
        "^(?=.{9,10}$)a*b*$",
        "^a?b{9}$",
        "^a{9}$|b",
    ],
)
def test_length_bounds_keep_the_language(pattern):
    texts = {"a" * a + "b" * b for a in range(13) for b in range(13)} | {
        "ab" * n for n in range(13)
    }
    for text in texts:
        assert text_accepts(pattern_text(pattern), text) == bool(re.search(pattern, text)), text


@pytest.mark.parametrize(
    "pattern", ["^(a{1,4}){0,3}$", "^(a{1,4}|b{5,}){0,3}$", "^(a{0,3}b?){3,6}$", "(a{2,5}b?){3,}$"]
)
def test_nested_counts(pattern):
    for text in ("a" * a + "b" * b + "a" * c for a in range(15) for b in range(3) for c in (0, 4)):
        assert accepts(pattern_dfa(pattern), text) == bool(re.search(pattern, text)), text


def test_a_whole_match_needs_no_dfa():
    automaton = Automaton.of_rules(regex_rules("^[ab]*a[ab]{600}$"))
    assert automaton.matches("ba" + "b" * 600)
    assert not automaton.matches("ab" + "b" * 600)


@pytest.mark.parametrize("compile_pattern", [pattern_text, regex_rules])
@pytest.mark.parametrize(
    ("pattern", "reason"),
    [
        (r"(a)\1", "1:4: a backreference"),
        (r"(?<x>a)\k<x>", "backreference"),
        ("(a{1000}){1000}", "limit"),
        ("^(a{1000}){1000}$", "limit"),
        ("^((a{2}){1000}){1000}$", "limit"),
        (r"\b[ab]*a[ab]{30}$", "limit"),
        (r"^\p{L}{2000}\ba", "limit"),
        (r"[\P{L}]" * 100_000, "limit"),
        ("".join(f"(?<!a.{{{count}}})" for count in range(99)), "lookbehinds"),
        ("(" * 10_000, "nest"),
        ("a{99999999999}", "at most"),
        ("a{3,2}", "reversed"),
        ("[z-a]", "reversed"),
        ("*.txt", "nothing before it"),
        ("a++", "possessive"),
        ("(?>a)", "group"),
        (r"\h", "unknown escape"),
        (r"\p{Elvish}", "unknown Unicode property"),
        ("(?<=a$)", "lookbehind"),
        ("(a", "never closed"),
        ("a)", "closes nothing"),
        ("a\\", "backslash"),
    ],
    ids=lambda value: value[:24],
)
def test_refusals(compile_pattern, pattern, reason):
    with pytest.raises(GrammarError, match=reason):
        compile_pattern(pattern)


def patterns_in(schema):
    if isinstance(schema, dict):
        if isinstance(schema.get("pattern"), str):
            yield schema["pattern"]
        yield from schema.get("patternProperties") or ()
    if isinstance(schema, dict | list):
        for child in schema.values() if isinstance(schema, dict) else schema:
            yield from patterns_in(child)


def wander(rng, dfa, steps):
    """Some random steps, then the shortest way to an end."""
    distances = finish_lengths(dfa, 0)[0][0]
    state, text = 0, ""
    while dfa.edges[state] and (len(text) < steps or distances[state]):
        edges = dfa.edges[state]
        if len(text) >= steps:
            edges = [edge for edge in edges if distances[edge[2]] < distances[state]]
        first, last, state = rng.choice(edges)
        text += chr(rng.randint(first, last))
    return text


def near_misses(rng, text):
    for steps in (0, 3, 6, 12, 18):
        sample = wander(rng, text.dfa, steps)
        cut = rng.randint(0, len(sample))
        yield sample
        # A backtracking oracle can take for ever to reject a long text.
        if len(sample) <= 20:
            yield sample[:cut] + rng.choice("aZ0-. \n/é") + sample[cut + rng.randint(0, 1) :]


@pytest.mark.skipif(not shutil.which("node"), reason="needs node as the ECMA-262 oracle")
@pytest.mark.slow
def test_real_patterns_agree_with_node(data):
    with lzma.open(data / "schemas/maskbench.jsonl.xz", "rt", encoding="utf-8") as lines:
        schemas = (json.loads(line)["schema"] for line in lines if '"pattern' in line)
        patterns = sorted({pattern for schema in schemas for pattern in patterns_in(schema)})
    rng = random.Random(0)
    cases, refused = [], []
    for pattern in patterns:
        try:
            text = pattern_text(pattern)
        except GrammarError:
            refused.append(pattern)
            continue
        # Without the `u` flag, which these break, node reads \A and \p as letters.
        if text and not re.search(r"\\[AZzp]|\(\?[iP]", pattern):
            cases.append((pattern, list(near_misses(rng, text))))
    assert len(refused) <= 1
    request = json.dumps(cases).encode()
    output = subprocess.check_output(["node", "-e", NODE_ORACLE], input=request, timeout=30)
    for (pattern, texts), verdicts in zip(cases, json.loads(output), strict=True):
        for text, verdict in zip(texts, verdicts, strict=True):
            assert verdict in (None, text_accepts(pattern_text(pattern), text)), (pattern, text)
