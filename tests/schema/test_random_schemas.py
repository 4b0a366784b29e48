"""Random schemas against jsonschema, unmended: these patterns and numbers need no repair."""

import json
import os
from random import Random

import pytest
from jsonschema import Draft202012Validator

from bench.walks import Walker, parse
from edgegram.errors import GrammarError
from edgegram.grammar.grammar import Grammar
from edgegram.grammar.schema import validate
from tests.schema.random_schemas import random_schema, random_value

ROUNDS = int(os.environ.get("EDGEGRAM_SCHEMA_ROUNDS", "5"))
SCHEMAS_A_ROUND = 50


def compare(seed):
    """Hold one schema to the oracle, and say whether all of it was enforced."""
    random = Random(seed)
    schema, theme = random_schema(random)
    oracle = Draft202012Validator(schema)
    values = [random_value(random, kind=random.choice([theme, theme, None])) for _ in range(40)]
    note = f"seed {seed}: {json.dumps(schema)}"
    try:
        wide = Grammar.from_schema(schema, lenient=True)
    except GrammarError as error:
        assert "nothing satisfies" in error.message, note
        assert not any(map(oracle.is_valid, values)), note
        return True
    for value in values:
        text = json.dumps(value, indent=random.choice([None, 1]))
        if oracle.is_valid(value):
            assert wide.matches(text), f"{text} rejected; {note}"
        elif not wide.unenforced:
            assert not wide.matches(text), f"{text} accepted; {note}"
    narrow = Grammar.from_schema(schema, narrow=True, lenient=True)
    for grammar in (wide, narrow):
        walker = Walker(grammar, seed)
        for steps in (0, 6, 15, 40):
            text = walker.walk(steps)
            if not wide.unenforced and not narrow.unenforced:
                assert validate(schema, parse(text)) is None, f"{text} generated; {note}"
                assert wide.matches(text), f"{text} is narrow but not wide; {note}"
    return not wide.unenforced


@pytest.mark.parametrize("round_", range(ROUNDS))
@pytest.mark.slow
def test_grammars_agree_with_jsonschema(round_, monkeypatch):
    # Give up on the few exploding schemas sooner, which also tries `lenient` more often.
    monkeypatch.setattr("edgegram.grammar.schema.solver.MAX_WORK", 5000)
    first = round_ * SCHEMAS_A_ROUND
    enforced = sum(compare(seed) for seed in range(first, first + SCHEMAS_A_ROUND))
    assert enforced >= 0.6 * SCHEMAS_A_ROUND
