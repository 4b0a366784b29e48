"""A sample of MaskBench. `python -m bench.soundness` walks all of it."""

import json

import pytest

from bench.soundness import faults, read_maskbench
from edgegram.errors import GrammarError
from edgegram.grammar.grammar import Grammar


@pytest.fixture(scope="module")
def compiled(data):
    cases, found = list(read_maskbench(data, every=47)), []
    for case in cases:
        try:
            found.append((case, Grammar.from_schema(case["schema"])))
        except GrammarError:
            continue
    assert len(found) >= 0.95 * len(cases)
    return found


def test_instances_get_their_labels(compiled):
    for case, grammar in compiled:
        for test in case["tests"]:
            text = json.dumps(test["data"], ensure_ascii=False)
            assert grammar.matches(text) == test["valid"], (case["name"], text)


def test_walks_end_in_valid_text(compiled):
    for case, grammar in compiled[::3]:
        for form in (grammar, grammar.narrowed()):
            assert list(faults(form, seed=1)) == [], case["name"]
