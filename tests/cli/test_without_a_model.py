"""Everything that must work, or be refused, before a model is loaded."""

import json
import re
import signal
from importlib.metadata import version

import pytest

PERSON = "-s 'name, age int'"


@pytest.mark.parametrize("arguments", ["--help", "extract --help", "models list"])
def test_light_commands_import_neither_numba_nor_llama(no_model, arguments):
    outcome = no_model.run(f"PYTHONPROFILEIMPORTTIME=1 edgegram {arguments}")
    imported = set(re.findall(r"\| +(\w+)$", outcome.err, re.MULTILINE))
    assert outcome.status == 0
    assert "typer" in imported
    assert not imported & {"numba", "llama_cpp", "numpy", "pydantic"}


def test_version_and_completion(no_model):
    assert no_model.run("python -m edgegram --version").out == f"edgegram {version('edgegram')}\n"
    completed = no_model.run(
        """complete() { COMP_WORDS=$2 COMP_CWORD=$1 _EDGEGRAM_COMPLETE=complete_bash edgegram; }
        complete 1 'edgegram ex'; complete 2 'edgegram extract --par'
        complete 3 'edgegram extract -s rec'; complete 3 'edgegram call -m smollm2-1.'"""
    )
    assert completed.out.split() == ["extract", "--paragraphs", "receipt", "smollm2-1.7b"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("extrct", "Did you mean 'extract'"),
        ("extract", "--schema"),
        (f"extract {PERSON} --lines --csv", "only one of"),
        (f"extract {PERSON} --output out.csv", "pass -o out.csv"),
        (f"extract {PERSON} a.csv -m smollm2-135", "did you mean 'smollm2-135m'"),
        (f"extract {PERSON} a.csv missing.csv", "missing.csv: no such file"),
        (f"extract {PERSON} --csv --field bio a.csv b.csv", "b.csv has no column 'bio'"),
        (f"extract {PERSON} --csv --field bio --keep a.csv", "both have 'name'"),
        (f"extract {PERSON} --jsonl --field bio --keep a.jsonl", r"a.jsonl:2: .*both have 'age'"),
        (f"extract {PERSON} a.pdf", "is binary data.*\n.*pdftotext"),
        (f"extract {PERSON} --lines a.csv -o ./a.csv", "also an input"),
        (f"extract {PERSON} --lines -o link < a.csv", "also an input"),
        (f"extract {PERSON} --lines a.csv >> a.csv", "also an input"),
        (f"extract {PERSON} --lines -o out --resume", "input from files"),
        (f"extract {PERSON} --examples bad.jsonl a.csv", "example 1"),
        (f"extract {PERSON} a.csv -o a.jsonl", "not a GGUF"),
        ("""extract -s '{"type":"strin"}' a.csv""", "#/type"),
        ("compile -s a -o .", "needs a regular file"),
        ("generate --choice a,b", "no prompt"),
    ],
)
def test_refusals_are_clear_and_change_nothing(no_model, arguments, words):
    files = {
        "a.csv": "name,bio\nAda,is 36\n",
        "b.csv": "name,text\nAda,is 36\n",
        "a.jsonl": '{"bio":"Ada"}\n{"bio":"Bob","age":4}\n',
        "a.pdf": "%PDF-1.7\n",
        "bad.jsonl": '{"input":"Ada","output":{"name":"Ada","age":"old"}}\n',
    }
    for name, text in files.items():
        no_model.write(name, text)
    (no_model.folder / "link").symlink_to("a.csv")
    outcome = no_model.run(f"edgegram {arguments}")
    assert (outcome.status, outcome.out) == (2, "")
    assert re.fullmatch(r"error: .*\n(hint: .*\n)?", outcome.err)
    assert re.search(words, outcome.err)
    assert {name: no_model.read(name) for name in files} == files


def test_empty_input_writes_nothing_and_blank_lines_write_null(no_model):
    outcome = no_model.run(
        f"""edgegram extract {PERSON} --output csv -m missing.gguf < /dev/null
        printf '\\n \\r\\n' | edgegram extract {PERSON} --lines"""
    )
    assert (outcome.status, outcome.out, outcome.err) == (0, "null\nnull\n", "")


def test_a_full_disk_is_an_error_and_leaves_whole_lines(no_model):
    no_model.write("blank", "\n" * 500)
    outcome = no_model.run(f"edgegram extract {PERSON} --lines blank > /dev/full")
    assert (outcome.status, "No space left" in outcome.err) == (2, True)
    outcome = no_model.run(f"ulimit -f 1; edgegram extract {PERSON} --lines -o out < blank")
    assert (outcome.status, "cannot write out" in outcome.err) == (2, True)
    assert no_model.read("out") == "null\n" * (1024 // 5)


def test_a_closed_pipe_ends_quietly(no_model):
    outcome = no_model.run(f"yes '' | edgegram extract {PERSON} --lines | head -1")
    assert (outcome.status, outcome.out, outcome.err) == (141, "null\n", "")


@pytest.mark.parametrize("reader_stalls", [False, True])
def test_a_signal_in_the_middle_of_a_line_waits_for_it_but_not_for_long(no_model, reader_stalls):
    no_model.write("a.jsonl", (json.dumps({"t": "", "long": "x" * 500_000}) + "\n") * 3)
    process = no_model.start(f"edgegram extract {PERSON} --jsonl --field t --keep a.jsonl")
    start = process.stdout.read(10)
    process.send_signal(signal.SIGTERM)
    if not reader_stalls:
        [line] = (start + process.stdout.read()).splitlines()
        assert len(json.loads(line)["long"]) == 500_000
    assert process.wait(1) == -signal.SIGTERM


@pytest.mark.parametrize(
    ("options", "data", "lines"),
    [
        ("--paragraphs", "é\r\n\r\n\r\né".encode("utf-16"), ["1", "4"]),
        ("-0 --encoding mac-roman", "é\0é".encode("mac-roman"), ["1", "2"]),
        ("--csv --field B", "a\tb\r1\té\r\t\r2\té".encode("utf-8-sig"), ["2", "4"]),
    ],
    ids=["paragraphs", "nul", "tabs"],
)
def test_saved_files_come_through_a_pipe(no_model, options, data, lines):
    no_model.write("g.gbnf", 'root ::= "é"\r\n'.encode("cp1252"))
    outcome = no_model.run(f"edgegram check -g g.gbnf {options}", data)
    assert (outcome.status, re.findall(r":(\d): ok", outcome.out)) == (0, lines)


def test_a_terminal_on_stdin_is_told_what_is_awaited(no_model):
    status, screen = no_model.on_terminal(f"edgegram extract {PERSON}", typed=b"\x04")
    assert (status, "Ctrl-D" in screen) == (0, True)


def test_progress_needs_a_terminal_and_quiet_removes_it(no_model):
    no_model.write("blank", "\n" * 30_000)
    command = f"edgegram extract {PERSON} --lines blank > out"
    _, screen = no_model.on_terminal(command, streams=["stderr"])
    assert re.search(r"\d% [\d,]+ records  [\d.]+/s \S+:\S\S:\S\S left", screen)
    assert screen.endswith("\r\x1b[K")
    assert no_model.on_terminal(f"{command} -q", streams=["stderr"]) == (0, "")


def test_errors_do_not_pass_control_characters_on(no_model):
    no_model.write("a.csv", "x\x1b]0;title\x07,y\n1,2\n")
    no_model.write("b\x1b[2J", "%PDF-1.4")
    status, screen = no_model.on_terminal(
        f'env NO_COLOR=1 bash -c "edgegram extract {PERSON} --csv --field z a.csv; '
        f'edgegram extract {PERSON} b*"'
    )
    assert (status, screen.count("error:"), "\x1b" in screen) == (2, 2, False)


def test_check_says_where_text_first_fails(no_model):
    no_model.write("good.json", '\ufeff{ "age": 3,\r\n "name": "Zoë" }\r\n')
    no_model.write("bad.json", '{"name": "Zoë",\n "age": "old"}\n')
    no_model.write("short.json", '{"name": "Zoë"\n')
    outcome = no_model.run(f"edgegram check {PERSON} good.json bad.json short.json")
    assert outcome.status == 1
    assert outcome.out.splitlines() == [
        "good.json: ok",
        f"bad.json:2:9: no match: unexpected {json.dumps(chr(34) + 'old' + chr(34) + '}')}",
        "short.json:2:1: no match: the text ends too early",
    ]


@pytest.mark.parametrize(
    ("arguments", "text", "status"),
    [
        ("--grammar arithmetic", "(1+2)*3\n", 0),
        ("--grammar arithmetic", "", 1),
        ("--regex 'é+' --exact", "éé\n", 1),
        ("--regex 'é+' --lines", "é\néé\n", 0),
        ("--grammar 'root ::= missing'", "a", 2),
    ],
)
def test_check_statuses_in_an_ascii_locale(no_model, arguments, text, status):
    locale = "LC_ALL=C PYTHONUTF8=0 PYTHONCOERCECLOCALE=0"
    assert no_model.run(f"{locale} edgegram check {arguments}", text).status == status


def test_lenient_check_still_applies_the_whole_schema(no_model):
    no_model.write("s.json", '{"type":"string","pattern":"^(.)\\\\1$"}')
    assert no_model.run("edgegram check -s s.json", '"aa"').status == 2
    outcome = no_model.run("edgegram check -s s.json --lenient --lines", '"aa"\n"ab"\n')
    assert (outcome.status, re.findall(r":\d: (ok|no)", outcome.out)) == (1, ["ok", "no"])


def test_exported_gbnf_accepts_what_is_generated(no_model):
    outcome = no_model.run(
        """edgegram compile -s 'age! int' --gbnf -o age.gbnf
        printf '{"age":3}\\n{"age":"3"}\\n' | edgegram check --grammar age.gbnf --lines"""
    )
    assert re.findall(r": (ok|no match)", outcome.out) == ["ok", "no match"]
