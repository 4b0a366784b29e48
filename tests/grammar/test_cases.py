import json
import sys
from pathlib import Path

import pytest

from edgegram import Grammar, GrammarError

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

CASES = tomllib.loads(Path(__file__).with_name("cases.toml").read_text(encoding="utf-8"))["case"]


def grammar_of(case):
    if "schema" in case:
        return Grammar.from_schema(json.loads(case["schema"]))
    return Grammar.from_gbnf(case["gbnf"]) if "gbnf" in case else Grammar.from_regex(case["regex"])


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_case(case):
    if "refuse" in case:
        with pytest.raises(GrammarError) as caught:
            grammar_of(case)
        assert case["refuse"] in str(caught.value)
    else:
        grammar = grammar_of(case)
        assert list(filter(grammar.matches, case["accept"] + case["reject"])) == case["accept"]
