import json
import struct
import zlib
from decimal import Decimal

import pytest

from edgegram import Grammar, GrammarError, ModelError, Vocabulary
from edgegram.mask.compiled_file import is_compiled_file, load_grammar, precompile
from edgegram.mask.images import MAGIC
from tests.mask.support import allowed, vocabulary_of

VOCABULARY = vocabulary_of(['{"', "name", '":"', '"}', "Ada"])
SCHEMA = {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("EDGEGRAM_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def grammar():
    return Grammar.from_schema(SCHEMA, narrow=True)


def masks(compiled):
    matcher, seen = compiled.matcher(), []
    for byte in b'{"name":"Ada"}':
        seen.append(allowed(matcher))
        matcher.accept_bytes(bytes([byte]))
    return seen


def stored(home, kind="grammars"):
    return list((home / "cache" / kind).glob("*"))


@pytest.mark.parametrize("narrow", [True, False], ids=["shared", "copied"])
def test_a_loaded_table_needs_no_clean_memory(narrow, tmp_path):
    grammar = Grammar.from_schema(SCHEMA, narrow=narrow)
    assert precompile(grammar, VOCABULARY, tmp_path / "a.egc").complete == narrow
    loaded = load_grammar(tmp_path / "a.egc").compile(VOCABULARY, cache=False)
    assert loaded._image and loaded._arena.memory.flags.owndata != narrow
    loaded._arena.memory[len(loaded._arena.used) :] = 0x55555555
    assert masks(loaded) == masks(grammar.compile(VOCABULARY, cache=False))


def test_the_store_fills_itself_and_is_then_mapped(grammar, home):
    expected = masks(grammar.compile(VOCABULARY, cache=False))
    assert not stored(home)
    assert masks(grammar.compile(VOCABULARY)) == expected
    (path,) = stored(home)
    saved, again = path.read_bytes(), grammar.compile(VOCABULARY)
    assert again._image is not None
    assert masks(again) == expected
    assert path.read_bytes() == saved


DAMAGE = {
    "empty": lambda data: b"",
    "truncated": lambda data: data[:-4],
    "description": lambda data: data.replace(b"narrow", b"marrow"),
    "table": lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:],
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_store_rebuilds_itself(grammar, home, damage):
    expected = masks(grammar.compile(VOCABULARY))
    (path,) = stored(home)
    path.write_bytes(DAMAGE[damage](path.read_bytes()))
    rebuilt = grammar.compile(VOCABULARY)
    assert rebuilt._image is None
    assert masks(rebuilt) == expected
    assert grammar.compile(VOCABULARY)._image is not None


def test_an_unwritable_store_costs_only_speed(grammar, home):
    home.write_text("a file where the folder should be")
    assert masks(grammar.compile(VOCABULARY)) == masks(grammar.compile(VOCABULARY, cache=False))


def test_a_precompiled_file_needs_no_more_work(grammar, tmp_path):
    path = tmp_path / "name.egc"
    report = precompile(grammar, VOCABULARY, path)
    assert report.complete and report.states > 14 and report.size == path.stat().st_size
    assert {rule for rule, _ in report.costliest} <= set(grammar.rules)
    assert is_compiled_file(path)
    loaded = load_grammar(path)
    compiled = loaded.compile(VOCABULARY, cache=False)
    size = len(compiled._arena.used)
    assert masks(compiled) == masks(grammar.compile(VOCABULARY, cache=False))
    assert (len(compiled._arena.used), loaded.schema) == (size, SCHEMA)


def test_keys_in_any_order_compile_small(tmp_path):
    wide, path = Grammar.from_schema(SCHEMA), tmp_path / "wide.egc"
    report = precompile(wide, VOCABULARY, path)
    assert not report.complete and report.size < 2_000_000
    loaded = load_grammar(path).compile(VOCABULARY, cache=False)
    assert masks(loaded) == masks(wide.compile(VOCABULARY, cache=False))


def test_another_vocabulary_rebuilds_from_the_source(grammar, tmp_path):
    precompile(grammar, VOCABULARY, tmp_path / "name.egc")
    other = vocabulary_of(["Ad", "nam"])
    rebuilt = load_grammar(tmp_path / "name.egc").compile(other)
    assert masks(rebuilt) == masks(grammar.compile(other, cache=False))


def file_with(path, description):
    text = json.dumps(description).encode()
    path.write_bytes(
        b"\x89edgegram\r\n\x1a" + struct.pack("<II", len(text), zlib.crc32(text)) + text
    )
    return path


@pytest.mark.parametrize(
    ("kind", "source", "options"),
    [
        ("gbnf", "root ::= [0-9]", {}),
        ("regex", r"\d", {}),
        ("schema", '{"enum": [7]}', {"narrow": True, "spaced": False, "lenient": False}),
    ],
)
def test_format_1_opens_in_every_release(tmp_path, kind, source, options):
    recipe = {"kind": kind, "source": source, "options": options}
    path = file_with(tmp_path / "old.egc", {"format": 1, "engine": "older", "grammar": recipe})
    matcher = load_grammar(path).compile(VOCABULARY).matcher()
    assert (matcher.allowed_length(b"7"), matcher.allowed_length(b"x")) == (1, 0)


def test_an_unreadable_file_is_refused_clearly(tmp_path):
    with pytest.raises(GrammarError, match="newer"):
        load_grammar(file_with(tmp_path / "new.egc", {"format": 2}))
    with pytest.raises(GrammarError, match="damaged"):
        load_grammar(file_with(tmp_path / "bare.egc", {"format": 1}))
    (tmp_path / "cut.egc").write_bytes(MAGIC + b"\xff" * 9)
    with pytest.raises(GrammarError, match="damaged"):
        load_grammar(tmp_path / "cut.egc")


def test_a_file_keeps_every_digit_of_a_bound(tmp_path):
    bound = Decimal("0.10000000000000000000001")
    precompile(Grammar.from_schema({"maximum": bound}), VOCABULARY, tmp_path / "bound.egc")
    assert load_grammar(tmp_path / "bound.egc").matches(str(bound))


def test_a_vocabulary_is_stored_once_and_mends_itself(data, home):
    source = data / "vocab/llama2-spm.gguf"
    digest = Vocabulary.from_gguf(source).digest
    (path,) = stored(home, "vocabularies")
    saved, identity = path.read_bytes(), path.stat().st_ino
    assert (Vocabulary.from_gguf(source).digest, path.stat().st_ino) == (digest, identity)
    path.write_bytes(DAMAGE["table"](saved))
    assert (Vocabulary.from_gguf(source).digest, path.read_bytes()) == (digest, saved)


def test_a_missing_vocabulary_is_a_model_error(tmp_path):
    with pytest.raises(ModelError, match="nowhere"):
        Vocabulary.from_gguf(tmp_path / "nowhere.gguf")
