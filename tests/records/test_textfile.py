import pytest

from edgegram.errors import UsageError
from edgegram.files.textfile import read_data, read_text
from edgegram.records.labelled import read_labelled


@pytest.fixture
def saved(tmp_path):
    def saved(name, data):
        (tmp_path / name).write_bytes(data if isinstance(data, bytes) else data.encode())
        return tmp_path / name

    return saved


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_text_is_the_same_however_it_was_saved(saved, encoding, ending):
    text = 'root ::= "café"\n# two\n'
    assert read_text(saved("a.gbnf", text.replace("\n", ending).encode(encoding))) == text


def test_a_missing_file_suggests_its_neighbour(saved):
    with pytest.raises(UsageError, match=r"no such file\nhint: did you mean 'order\.json'"):
        read_text(saved("order.json", "{}").with_name("ordr.json"))


def test_yaml_scalars_are_json_scalars(saved):
    text = "enum: [yes, NO, 12:30, 2024-01-01, '1', !!str 2, 1e3, 010, ~, true]\n200:\xa0x\n"
    assert read_data(saved("a.YML", text)) == {
        "enum": ["yes", "NO", "12:30", "2024-01-01", "1", "2", 1000.0, 10, None, True],
        "200": "x",
    }


def test_yaml_merges_and_aliases(saved):
    text = "a: &base {x: 1, y: 2}\nb: {<<: *base, y: 3}\n"
    assert read_data(saved("a.yaml", text))["b"] == {"x": 1, "y": 3}


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("a.json", '{\n "a": 1,\n}', r"a\.json:\d:\d+: not valid JSON.*\n.*no comma"),
        ("a.json", '{"a": 1, "a": 2}', "'a' appears twice"),
        ("a.json", '{"a": NaN}', "NaN is not a number"),
        ("a.json", "{“a”: 1}", "straight double quotes"),
        ("a.json", "[" * 100_000, "nested too deeply"),
        ("a.json", " \n", "is empty"),
        ("a.yaml", "a:\n\tb: 1", r"a\.yaml:2:1.*\n.*not tabs"),
        ("a.yaml", "a: 1\na: 2", '2:1: .*duplicate key "a"'),
        ("a.yaml", "a: &a [*a]", "holds itself"),
        ("a.yaml", "a: 1\n---\nb: 2", "single document"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_data_names_its_cause(saved, name, text, words):
    with pytest.raises(UsageError, match=words):
        read_data(saved(name, text))


def test_yaml_aliases_cannot_fill_the_memory(saved):
    lines = ["a0: &a0 [x, x]", *(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]" for n in range(60))]
    with pytest.raises(UsageError, match="expands to over"):
        read_data(saved("a.yaml", "\n".join(lines)))


def test_labelled_lines_or_an_array(saved):
    pair = '{"input": "a\u2028b", "Output": {"x": 1}, "note": 2}'
    expected = [{"input": "a\u2028b", "output": {"x": 1}}] * 2
    assert read_labelled(str(saved("a.jsonl", f"{pair}\r\n\r\n{pair}"))) == expected
    assert read_labelled(str(saved("a.json", f"[{pair},\n{pair}]"))) == expected


@pytest.mark.parametrize(
    ("line", "words"),
    [("{", ":3:2: not valid JSON"), ('{"input": "a"}', ':3: no "output"'), ("1", ":3: not a JSON")],
)
def test_a_bad_labelled_line_is_named(saved, line, words):
    with pytest.raises(UsageError, match=words):
        read_labelled(str(saved("a.jsonl", '{"input": "a", "output": 1}\n\n' + line)))
