import csv
import io
import json
import sqlite3

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgegram import Grammar
from edgegram.grammar.bundled import bundled_grammar, bundled_schema, grammar_names, schema_names

QUERIES = [
    "SELECT * FROM people",
    "SELECT city, COUNT(*) AS n FROM people WHERE age >= 18 GROUP BY city ORDER BY n DESC LIMIT 3;",
    "SELECT p.name FROM people p LEFT JOIN people AS q ON p.age = q.age + 1 WHERE q.name IS NULL",
    "SELECT DISTINCT \"name\" FROM people WHERE NOT (city IN ('O''Fallon') OR name LIKE 'A%')",
    "SELECT ROUND(AVG(age), 1) FROM people WHERE age BETWEEN 1 AND (SELECT MAX(age) FROM people)",
]
EXAMPLES = {
    "json": (
        [' {"a" : [1, -2.5e+3, null, "\\u00e9\\n"]}\r\n', "0", "[ ]"],
        ["", "{a:1}", "[1,]", "01", '"\n"', "[" + " " * 200 + "]", "1" * 40, "[\n\n\n\n]"],
    ),
    "csv-row": (
        ['Ada,"London, UK","said ""hello""",36\r\n', "a", ",", '"two\nlines",'],
        ["", 'a"b', '"open', "a\nb", "," * 100],
    ),
    "arithmetic": (
        ["-(2 + 3.5) * 4^2", "7", "1--1"],
        ["", "1 +", "(1", "1  + 2", "007", "1" * 20],
    ),
    "sql-select": (
        QUERIES,
        [
            "SELECT FROM people",
            "DROP TABLE people",
            "SELECT a FROM b; SELECT a FROM b",
            "SELECT a--b FROM c",
        ],
    ),
}
VALUES = {
    "contact": {
        "name": "Ada Lovelace",
        "organization": None,
        "job_title": "analyst",
        "email": "ada@example.org",
        "phone": None,
        "address": None,
    },
    "log-event": {
        "timestamp": "Jan 5 10:00",
        "level": "error",
        "source": None,
        "message": "no disk",
    },
    "receipt": {
        "merchant": "Corner Shop",
        "date": None,
        "items": [{"name": "tea", "quantity": 2, "price": 3.5}],
        "tax": None,
        "total": 7.0,
    },
    "sentiment": {"sentiment": "positive"},
}
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**64), 2**64) | st.floats(-1e300, 1e300) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=8,
)


def load(name):
    return Grammar.from_gbnf(bundled_grammar(name).read_text(encoding="utf-8"))


def test_every_file_has_examples():
    assert grammar_names() == sorted(EXAMPLES)
    assert schema_names() == sorted(VALUES)
    assert bundled_schema("log_event") == bundled_schema("log-event")
    assert bundled_grammar("contact") is None
    assert bundled_grammar("../grammars/json") is None


@pytest.mark.parametrize("name", EXAMPLES)
def test_grammar(name):
    accepted, rejected = EXAMPLES[name]
    assert list(filter(load(name).matches, accepted + rejected)) == accepted


@pytest.mark.parametrize("name", VALUES)
def test_schema(name):
    schema = json.loads(bundled_schema(name).read_bytes())
    jsonschema.validate(VALUES[name], schema)
    grammar = Grammar.from_schema(schema, narrow=True)
    assert grammar.matches(json.dumps(VALUES[name], separators=(",", ":")))
    assert not grammar.matches("{}")


def test_json_takes_ordinary_files():
    grammar = load("json")

    @settings(max_examples=30, deadline=None, derandomize=True)
    @given(JSON_VALUES, st.sampled_from([None, 2, 4, "\t"]), st.booleans())
    def check(value, indent, escaped):
        assert grammar.matches(json.dumps(value, indent=indent, ensure_ascii=escaped) + "\n")

    check()


def test_csv_row_takes_what_the_csv_module_writes():
    line = io.StringIO()
    csv.writer(line).writerow(["plain", "", 'a "b"', "c,d", "e\r\nf", 1.5])
    assert load("csv-row").matches(line.getvalue())


def test_the_example_queries_are_sql():
    database = sqlite3.connect(":memory:")
    database.execute("CREATE TABLE people (name, city, age)")
    for query in QUERIES:
        assert database.execute(query).description
    database.close()
