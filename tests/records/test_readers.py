import csv
import gzip
import io
import json
import logging
import os
import random
import tracemalloc

import pytest

from edgegram.errors import UsageError
from edgegram.files.textfile import plain_newlines
from edgegram.files.textstream import TextStream
from edgegram.records.jsontext import compact
from edgegram.records.source import Layout, Reading, Source
from edgegram.records.splitter import Splitter

TEXTS = ["Zoë, 31, café “Zur Sonne”", 'Bob said "hi"; twice', "Ann"]
CLEAN = {
    Layout.LINES: "\n".join(TEXTS) + "\n",
    Layout.PARAGRAPHS: "\n\n".join(TEXTS) + "\n",
    Layout.NUL: "\0".join(TEXTS) + "\0",
    Layout.JSONL: "".join(json.dumps({"note": t}, ensure_ascii=False) + "\n" for t in TEXTS),
    Layout.CSV: 'id,note\n1,"Zoë, 31, café “Zur Sonne”"\n2,"Bob said ""hi""; twice"\n3,Ann\n',
}
SAVED = {
    "utf-8": lambda text: text.encode(),
    "utf-8 with a mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 big-endian": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "windows-1252": lambda text: text.encode("cp1252"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "no final newline": lambda text: text[:-1].encode(),
    "ctrl-z": lambda text: text.encode() + b"\x1a",
}


@pytest.fixture
def read(tmp_path):
    def read(data, layout, field="note", **reading):
        path = tmp_path / "input"
        path.write_bytes(data if isinstance(data, bytes) else data.encode())
        return list(Source([str(path)], Reading(layout, field, **reading)))

    return read


def texts(records):
    return [record.error.message if record.error else record.text for record in records]


@pytest.mark.parametrize("layout", CLEAN)
@pytest.mark.parametrize("saved", SAVED)
def test_files_as_people_save_them_give_the_same_records(read, layout, saved):
    assert texts(read(SAVED[saved](CLEAN[layout]), layout)) == TEXTS


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_needs_no_mark(read, encoding):
    assert texts(read(CLEAN[Layout.CSV].encode(encoding), Layout.CSV)) == TEXTS


def test_windows_1252_gets_one_notice(read, caplog):
    with caplog.at_level(logging.WARNING, "edgegram"):
        records = read("plain\ncafé\n„Spaß“ für 5 €\n".encode("cp1252"), Layout.LINES)
    assert texts(records) == ["plain", "café", "„Spaß“ für 5 €"]
    assert caplog.text.count("Windows-1252") == 1


def test_a_byte_order_mark_outranks_a_named_encoding(read):
    assert texts(read("é".encode("utf-8-sig"), Layout.LINES, encoding="cp1252")) == ["é"]


def test_damage_to_utf8_costs_one_line(read):
    first, second, third = read("Zoë Müller\n".encode() + b"caf\xc3\nK\xc3\xb6ln\n", Layout.LINES)
    assert (first.text, third.text) == ("Zoë Müller", "Köln")
    assert "not valid utf-8" in second.error.message


@pytest.mark.parametrize(
    ("text", "encoding"), [("Привет, мир", "cp1251"), ("北京是中国的首都", "gbk")]
)
def test_other_code_pages_are_not_guessed_but_can_be_named(read, text, encoding):
    assert "--encoding" in read(text.encode(encoding), Layout.LINES)[0].error.hint
    assert texts(read(text.encode(encoding), Layout.LINES, encoding=encoding)) == [text]


@pytest.mark.parametrize("encoding", ["utf-9", "hex", "rot13"])
def test_unknown_encoding(read, encoding):
    with pytest.raises(UsageError, match="unknown encoding"):
        read("a", Layout.LINES, encoding=encoding)


@pytest.mark.parametrize("layout", Layout)
@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"%PDF-1.7\n1 0 obj\n", "Portable Document Format.*\n.*pdftotext"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "Portable Network Graphics.*\n.*tesseract"),
        (b"PK\x03\x04\x14\0", "Office"),
        (gzip.compress(b"one line\n", mtime=0), "zcat"),
        (random.Random(1).randbytes(2000), "binary data"),
    ],
    ids=["pdf", "png", "xlsx", "gzip", "random"],
)
def test_binary_input_is_refused(read, layout, data, words):
    with pytest.raises(UsageError, match=words):
        read(data, layout)


def test_a_log_with_colours_and_a_stray_nul_is_text(read):
    line = "\x1b[31mERROR\x1b[0m disk full\x07\0"
    assert texts(read(line, Layout.LINES)) == [line]


class Trickle(io.RawIOBase):
    def __init__(self, data, sizes):
        self.data, self.sizes = io.BytesIO(data), sizes

    def read(self, size):
        return self.data.read(self.sizes.randint(1, 4))


def test_lines_match_universal_newlines_however_the_bytes_arrive():
    rng = random.Random(0)
    for _ in range(300):
        text = "x" + "".join(rng.choices("ab é😀\u2028\x0c\r\n\n", k=rng.randrange(30)))
        stream = TextStream(Trickle(text.encode(rng.choice(["utf-8", "utf-16"])), rng), "pipe")
        expected = [line.removesuffix("\n") for line in io.StringIO(text, newline=None)]
        assert texts(Splitter(stream, 100).lines()) == expected


@pytest.mark.parametrize(
    ("layout", "data"),
    [
        (Layout.LINES, b"a\r"),
        (Layout.NUL, b"a\0"),
        (Layout.PARAGRAPHS, b"a\n\n"),
        (Layout.JSONL, b'{"note":"a"}\n'),
        (Layout.CSV, b'id,note\n1,"a"\n'),
        (Layout.CSV, b"note\na\n"),
    ],
)
def test_a_record_is_read_while_its_pipe_stays_open(layout, data):
    reader, writer = os.pipe()
    os.write(writer, data)
    records = iter(Source([f"/dev/fd/{reader}"], Reading(layout, "note")))
    assert next(records).text == "a"
    records.close()
    os.close(reader)
    os.close(writer)


def test_blank_lines_are_records_only_under_lines(read):
    assert [r.is_blank for r in read("a\n\n \nb\n", Layout.LINES)] == [False, True, True, False]
    assert [r.line for r in read("\n\na\nb\n \n\nc", Layout.PARAGRAPHS)] == [3, 7]
    assert [r.line for r in read('\n{"note":"a"}\n \n{"note":"b"}', Layout.JSONL)] == [2, 4]
    assert [r.line for r in read('id,note\n\n1,"a\nb"\n,\n2,c\n', Layout.CSV)] == [3, 6]


@pytest.mark.parametrize("layout", Layout)
def test_empty_input_has_no_records(read, layout):
    assert read(b"", layout) == read(b"\xef\xbb\xbf", layout) == []


def test_records_keep_their_line_ends_so_that_offsets_hold(read):
    assert texts(read("a\r\nb\r\n", Layout.WHOLE)) == ["a\r\nb\r\n"]
    assert texts(read("a\r\nb\r\n\r\nc", Layout.PARAGRAPHS)) == ["a\r\nb", "c"]


@pytest.mark.parametrize(
    ("layout", "form"),
    [
        (Layout.LINES, "a\n{}\nb\n"),
        (Layout.NUL, "a\0{}\0b"),
        (Layout.PARAGRAPHS, "a\n\nx\n{}\ny\n\nb"),
        (Layout.JSONL, '{{"note":"a"}}\n{{"note":"{}"}}\n{{"note":"b"}}'),
        (Layout.CSV, 'id,note\n1,a\n2,"{}"\n3,b'),
    ],
)
def test_a_huge_record_fails_alone_and_is_never_held(tmp_path, layout, form):
    path = tmp_path / "huge"
    path.write_text(form.format("x" * 10_000_000))
    tracemalloc.start()
    found = texts(Source([str(path)], Reading(layout, "note", limit=1000)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found == ["a", "the record is over 1,000 characters long", "b"]
    assert peak < 1_000_000


def test_the_limit_is_exact(read):
    assert texts(read("abc\nabcd\n", Layout.LINES, limit=3))[0] == "abc"
    assert read("abc\nabcd\n", Layout.LINES, limit=3)[1].error
    assert read("abcd", Layout.WHOLE, limit=3)[0].error


def test_a_binary_file_among_many_fails_alone(tmp_path):
    for name, data in {"a": b"one", "b": b"%PDF-1.4", "c": b""}.items():
        (tmp_path / name).write_bytes(data)
    records = Source([str(tmp_path / name) for name in "abc"], Reading())
    assert texts(records) == [
        "one",
        "the file is binary data (Adobe Portable Document Format file), not text",
        "",
    ]


@pytest.mark.parametrize(
    "table",
    [
        "id;note\n1;a, b\n2;c\n",
        "id\tnote\n1\ta, b\n2\tc\n",
        "id|note\n1|a, b\n2|c\n",
        "sep=:\nid:note\n1:a, b\n2:c\n",
        'id, note\n1, "a, b"\n2, c\n',
        'Customer notes, 2024\n\nid,note\n1,"a, b"\n2,c\n',
        'Note,\n,\nid,note\n1,"a, b"\n2,c\n',
        'Exported,today\nid,note\n1,"a, b"\n2,c\n',
        'Notes, Q1, 2024\nid,note,x\n1,"a, b"\n2,c\n',
        'ID, NOTE \n1,"a, b"\n2,c\n',
        'id,note,,\n1,"a, b",,\n2,c,\n',
        '"customer\nid",note\n1,"a, b"\n2,c\n',
        "note\na, b\nc\n",
        'note\n"a, b"\nc\n',
        'note,id\n"a, b" ,1\nc\n',
    ],
)
def test_csv_dialects(read, table):
    assert texts(read(table, Layout.CSV)) == ["a, b", "c"]


def test_csv_agrees_with_the_standard_writer(read):
    rng = random.Random(0)
    for _ in range(200):
        cells = [
            ["x" + "".join(rng.choices('a ,;\t"\n\ré', k=rng.randrange(6))) for _ in range(3)]
            for _ in range(4)
        ]
        buffer = io.StringIO()
        csv.writer(buffer, delimiter=rng.choice(",;\t")).writerows([["a", "note", "b"], *cells])
        rows = [list(record.row.values()) for record in read(buffer.getvalue(), Layout.CSV)]
        assert plain_newlines(repr(rows)) == plain_newlines(repr(cells))


def test_a_bad_csv_row_fails_alone(read):
    records = read('id,note\n1,"open\n2,b\n3,c,d\n4\n5,"e"\n6,"Yes" she said\n', Layout.CSV)
    assert [(record.line, text) for record, text in zip(records, texts(records), strict=True)] == [
        (2, "a quote opens a cell and is never properly closed"),
        (3, "b"),
        (4, "the row has 3 cell(s) and the header has 2"),
        (5, "the row has 1 cell(s) and the header has 2"),
        (6, "e"),
        (7, '"Yes" she said'),
    ]


def test_past_the_limit_a_long_cell_and_an_open_quote_are_told_apart(read):
    long_cell = 'id,note\n1,"' + 'some ""prose""\n' * 50 + 'end"\n2,b\n'
    assert texts(read(long_cell, Layout.CSV, limit=100)) == [
        "the record is over 100 characters long",
        "b",
    ]
    open_quote = 'id,note\n1,"a\n' + "2,b\n" * 50
    assert texts(read(open_quote, Layout.CSV, limit=100)) == [
        "a quote opens a cell and is never properly closed",
        *["b"] * 50,
    ]


def test_every_csv_cell_has_a_name(read):
    [record] = read(",x,x,note\n0,1,2,a\n", Layout.CSV)
    assert record.row == {"column_1": "0", "x": "1", "x_3": "2", "note": "a"}


@pytest.mark.parametrize(
    ("table", "field", "words"),
    [
        ("Title\nid;review\n1;a\n", "reveiw", "no column 'reveiw'\nhint: did you mean 'review'"),
        ("id,review\n1,a\n", "zzz", "choose from 'id', 'review'"),
        ("id,review\n1,a\n", None, "needs --field.*\n.*'id', 'review'"),
        ("id,kind,body\n1,review,a\n", "review", "no column 'review'"),
        ("id,kind\n1,review\n", "review", "no column 'review'"),
        ("Note,NOTE\n1,a\n", "note", "2 columns"),
    ],
)
def test_an_unusable_column_is_explained(read, table, field, words):
    with pytest.raises(UsageError, match=words):
        read(table, Layout.CSV, field)


@pytest.mark.parametrize("field", ["a.b.0", ".a.b[0]", "/a/b/0", "A.B[-1]", "c.d", '."c.d"'])
def test_jsonl_paths(read, field):
    assert texts(read('{"a":{"b":["x"]},"c.d":"x"}', Layout.JSONL, field)) == ["x"]


def test_a_bad_jsonl_line_fails_alone(read):
    lines = ['{"note":', '{"nte":"a"}', '{"note":[]}', '{"note":"\\ud83d"}', "[" * 100_000]
    lines.append('{"note":"a","x":' + "[" * 600 + "]" * 600 + "}")
    records = read("\n".join([*lines, '{"note":1.50}', '{"note":null}']), Layout.JSONL)
    assert [bool(record.error) for record in records] == [True] * 6 + [False] * 2
    assert records[1].error.hint == "did you mean 'nte'?"
    assert texts(records[6:]) == ["1.50", ""]


def test_kept_json_numbers_are_not_rounded(read):
    line = '{"note":"a","n":[0.10,1e400,12345678901234567890.123]}'
    assert compact(read(line, Layout.JSONL)[0].row) == line


def test_a_json_document_is_not_mistaken_for_lines(read):
    with pytest.raises(UsageError, match=r"jq -c '\.\[\]'"):
        read('[\n{"note":"a"}\n]', Layout.JSONL)


@pytest.mark.parametrize(
    ("layout", "data"),
    [
        (Layout.CSV, "body;id;subject\nIt broke;1;Help\nThanks;2;\n"),
        (
            Layout.JSONL,
            '{"body": "It broke", "subject": "Help"}\n{"body": "Thanks", "subject": null}',
        ),
    ],
)
def test_several_fields_come_with_their_names(tmp_path, layout, data):
    (path := tmp_path / "rows").write_text(data)
    records = Source([str(path)], Reading(layout, ("subject", "body")))
    assert [each.text for each in records] == ["subject: Help\nbody: It broke", "body: Thanks"]
