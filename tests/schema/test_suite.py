"""The JSON Schema Test Suite: each test is right, or its group is named in the exceptions."""

import json
import sys
from pathlib import Path

import pytest

from edgegram.errors import GrammarError
from edgegram.grammar.grammar import Grammar
from edgegram.grammar.schema import validate

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

EXCEPTIONS = tomllib.loads(Path(__file__).with_name("suite_exceptions.toml").read_text("utf-8"))


@pytest.fixture(scope="module")
def groups(data):
    folder = data / "schemas" / "test-suite"
    # format.json expects formats to be annotations; format/ expects them to be asserted.
    files = [file for file in sorted(folder.rglob("*.json")) if file != folder / "format.json"]
    return [
        (file.relative_to(folder).as_posix(), group)
        for file in files
        for group in json.loads(file.read_text("utf-8"))
    ]


def refusal_of(file, group):
    return EXCEPTIONS["refused"].get(file, {}).get(group["description"])


def in_scope(file, group):
    return group["description"] not in EXCEPTIONS["out_of_scope"].get(file, ())


def verdicts(group, **options):
    """Whether the grammar accepts each instance, written without escapes and with them."""
    try:
        grammar = Grammar.from_schema(group["schema"], **options)
    except GrammarError as error:
        if "nothing satisfies" not in error.message:
            raise
        return [(False, False)] * len(group["tests"])
    return [
        tuple(grammar.matches(json.dumps(test["data"], ensure_ascii=a)) for a in (False, True))
        for test in group["tests"]
    ]


def test_every_other_test_is_right(groups):
    wrong, right = [], 0
    for file, group in groups:
        if refusal_of(file, group):
            continue
        for test, verdict in zip(group["tests"], verdicts(group), strict=True):
            if verdict == (test["valid"], test["valid"]):
                right += 1
            elif in_scope(file, group):
                wrong.append((file, group["description"], test["description"]))
    assert wrong == []
    assert right >= 0.95 * sum(len(group["tests"]) for _, group in groups)


def test_the_named_groups_are_refused(groups):
    refused = [(group, text) for file, group in groups if (text := refusal_of(file, group))]
    assert len(refused) == sum(map(len, EXCEPTIONS["refused"].values()))
    for group, text in refused:
        with pytest.raises(GrammarError, match=text):
            Grammar.from_schema(group["schema"])


def test_lenient_grammars_keep_every_valid_instance(groups):
    for file, group in groups:
        if refusal_of(file, group) not in (None, "outside the schema"):
            for test, verdict in zip(group["tests"], verdicts(group, lenient=True), strict=True):
                assert all(verdict) or not test["valid"], (file, test["description"])


def test_validate_is_right(groups):
    wrong = [
        (file, group["description"], test["description"])
        for file, group in groups
        if in_scope(file, group) and refusal_of(file, group) != "outside the schema"
        for test in group["tests"]
        if (validate(group["schema"], test["data"]) is None) != test["valid"]
    ]
    assert wrong == []
