"""Whole jobs with the real model. A process costs seconds, so each test checks several things."""

import csv
import json
import re
import signal
import time

import pytest

from tests.cli.shell import next_line, wait_until
from tests.runtime.tiny import write_tiny

CITY = "-s 'city!='"
CITIES = ["Oslo", "Paris", "Lima", "Rome", "Cairo", "Tokyo", "Berlin", "Madrid"]
WEATHER = {
    "name": "weather",
    "description": "Get the weather",
    "inputSchema": {
        "type": "object",
        "properties": {"city": {"type": "string"}},
        "required": ["city"],
    },
}


def test_one_bad_record_does_not_stop_the_job(shell):
    outcome = shell.run(
        f"EDGEGRAM_MAX_RECORD=20 edgegram extract {CITY} --lines", f"Oslo\n\n{'x' * 21}\nLima"
    )
    assert outcome.values == [{"city": "Oslo"}, None, None, {"city": "Lima"}]
    assert outcome.status == 1
    assert re.fullmatch(r"error: <stdin>:3: .*20 characters.*\nhint: .*\n", outcome.err)


def test_fail_fast_stops_at_the_first_failure(shell):
    shell.write("a.jsonl", '{"t":"Oslo"}\n{"t":\n{"t":"Lima"}\n')
    outcome = shell.run(f"edgegram extract {CITY} --jsonl --field t --keep --fail-fast a.jsonl")
    assert (outcome.status, outcome.values) == (1, [{"t": "Oslo", "city": "Oslo"}])
    assert outcome.err.startswith("error: a.jsonl:2: not valid JSON")


def test_a_spreadsheet_export_comes_back_as_a_spreadsheet(shell):
    table = "Trips\r\n\r\nNote;Where To\r\n=1+1;Zürich\r\n;\r\nnone;\r\nbad;a;b\r\nlast;Lima"
    shell.write("trips.csv", table.encode("cp1252"))
    outcome = shell.run(
        f"LANG=C edgegram extract {CITY} --csv --field where_to --keep trips.csv -o out.csv"
    )
    assert list(csv.reader(shell.read("out.csv").splitlines())) == [
        ["Note", "Where To", "city"],
        ["'=1+1", "Zürich", "Zürich"],
        ["none", "", ""],
        ["bad", "a", ""],
        ["last", "Lima", "Lima"],
    ]
    assert outcome.status == 1
    assert (outcome.err.count("Windows-1252"), outcome.err.count("trips.csv:7:")) == (1, 1)


def test_a_wrapped_yaml_schema_and_examples_as_windows_saves_them(shell):
    schema = """type: json_schema
json_schema:
  name: trip
  schema:
    required: [to]
    properties:
      to: {required: [city], properties: {city: {type: string, x-grounded: true}}}
"""
    shell.write("trip.yaml", schema.replace("\n", "\r\n").encode("utf-16"))
    shell.write("examples", '{"input":"Köln","output":{"to":{"city":"Köln"}}}'.encode("utf-8-sig"))
    outcome = shell.run(
        "edgegram -q extract -s trip.yaml --examples examples -i 'Copy it.' -0 --output table",
        "Oslo\0Lima\0",
    )
    assert (outcome.status, outcome.err) == (0, "")
    assert outcome.out.replace("-", "").split() == ["to.city", "Oslo", "Lima"]


def test_details_give_offsets_into_the_record_as_it_was_given(shell):
    text = "\r\n\r\nOslo\r\n"
    outcome = shell.run(f"edgegram extract {CITY} --details --show --stats", text)
    [details] = outcome.values
    assert (details["value"], details["finish"]) == ({"city": "Oslo"}, "stop")
    assert details["fields"]["/city"]["span"] == [4, 8]
    assert "[Oslo](city)" in outcome.err
    assert "peak memory" in outcome.err


def test_many_writes_one_line_for_each_thing(shell):
    shell.write("a.txt", "Oslo")
    outcome = shell.run(f"edgegram extract {CITY} --many --keep a.txt")
    assert outcome.values == [{"file": "a.txt", "line": 1, "city": "Oslo"}]


@pytest.mark.parametrize("colour", [True, False])
def test_a_terminal_gets_indented_output_and_no_raw_controls(shell, colour):
    shell.write("a.jsonl", json.dumps({"t": "", "evil": "\x1b]0;x\x07\x9b"}))
    command = f"edgegram extract {CITY} --jsonl --field t --keep a.jsonl"
    status, screen = shell.on_terminal(
        f"env NO_COLOR={'' if colour else 1} {command}", streams=["stdout"]
    )
    plain = re.sub(r"\x1b\[[\d;]*m", "", screen)
    assert (status, plain != screen) == (0, colour)
    assert plain == '{\n  "t": "",\n  "evil": "\\u001b]0;x\\u0007\\u009b",\n  "city": null\n}\n'


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_slow_producer_gets_each_answer_and_a_signal_ends_a_long_prompt(shell, number):
    process = shell.start(f"edgegram extract {CITY} --lines -q")
    process.stdin.write(b"Oslo\n")
    assert json.loads(next_line(process.stdout)) == {"city": "Oslo"}
    process.stdin.write(b"The road goes on and on. " * 2000 + b"\n")
    time.sleep(0.5)
    process.send_signal(number)
    assert process.wait(1) == -number
    assert (process.stdout.read(), process.stderr.read()) == (b"", b"")


def test_a_closed_pipe_ends_a_busy_job_quietly(shell):
    outcome = shell.run(f"yes Oslo | edgegram extract {CITY} --lines | head -1")
    assert (outcome.status, outcome.values, outcome.err) == (141, [{"city": "Oslo"}], "")


def test_a_killed_job_resumes_and_a_changed_one_does_not(shell, model_path):
    shell.write("in.txt", "\n".join(CITIES * 3))
    command = f"edgegram extract {CITY} --lines --keep in.txt -o out.jsonl"
    process = shell.start(f"{command} --batch 1")
    output = shell.folder / "out.jsonl"
    wait_until(lambda: output.exists() and output.read_bytes().count(b"\n") >= 2)
    process.kill()
    assert process.wait() == -signal.SIGKILL
    partial = output.read_bytes() + b'{"file":"in.t'
    output.write_bytes(partial)

    with open(model_path, "rb") as model:
        shell.write("other.gguf", model.read(1 << 20))
    shell.write("in2.txt", "\n".join(CITIES[::-1] * 3))
    for changed, part in [
        (command.replace("city", "town"), "schema"),
        (command.replace("in.txt", "in2.txt"), "input"),
        (f"{command} -m other.gguf", "model"),
    ]:
        refused = shell.run(f"{changed} --resume")
        assert (refused.status, f"the {part} " in refused.err) == (2, True)
    assert output.read_bytes() == partial

    outcome = shell.run(f"{command} --resume && {command} --resume -q && cat out.jsonl")
    assert (outcome.status, outcome.err.count("resuming after")) == (0, 1)
    assert [(row["line"], row["city"]) for row in outcome.values] == [*enumerate(CITIES * 3, 1)]


def test_output_cut_short_still_matches_but_fails_unless_allowed(shell):
    command = "edgegram generate 'Tell a long story.' --regex '[A-Za-z ,]{1,900}\\.' --max-tokens 3"
    cut, allowed = shell.run(command), shell.run(f"{command} --allow-cut")
    assert re.fullmatch(r"[A-Za-z ,]+\.\n", cut.out)
    assert (cut.status, "cut short" in cut.err) == (1, True)
    assert (allowed.status, allowed.out, allowed.err) == (0, cut.out, "")


def test_generate_appends_stdin_to_the_prompt(shell):
    outcome = shell.run("edgegram generate 'Repeat this word:' --choice apple,zebra,moon", "zebra")
    assert (outcome.status, outcome.out, outcome.err) == (0, "zebra\n", "")


def test_a_budget_too_small_for_any_output_is_said_once(shell):
    outcome = shell.run("edgegram extract -s 'a!, b!, c!' --lines --max-tokens 2", "x\ny\n")
    assert (outcome.status, outcome.out, outcome.err.count("error:")) == (2, "", 1)


def test_a_truncated_model_gets_one_line(shell, model_path):
    with open(model_path, "rb") as model:
        shell.write("cut.gguf", model.read(5 << 20))
    outcome = shell.run(f"edgegram extract {CITY} -m cut.gguf", "Oslo")
    assert (outcome.status, outcome.out) == (2, "")
    assert re.fullmatch(r"error: .*truncated.*\n(hint: .*\n)?", outcome.err)


def test_a_model_that_writes_no_text_is_refused_and_one_with_no_template_is_used(shell):
    write_tiny(shell.folder / "encoder.gguf", causal=False)
    write_tiny(shell.folder / "base.gguf", template=None)
    refused, plain = (
        shell.run(f"edgegram extract {CITY} -m {name}.gguf", "Oslo") for name in ("encoder", "base")
    )
    assert (refused.status, refused.out) == (2, "")
    assert re.fullmatch(r"error: .*not a text generator.*\n(hint: .*\n)?", refused.err)
    assert (plain.status, plain.values) == (0, [{"city": "Oslo"}])
    assert re.fullmatch(r"notice: .*chat template.*\n", plain.err)


def test_a_compiled_file_serves_extract_and_check(shell):
    outcome = shell.run(
        f"""edgegram compile {CITY} -o city.egc >&2
        echo Oslo | edgegram extract -s city.egc | tee /dev/stderr | jq . |
            edgegram check --grammar city.egc"""
    )
    assert (outcome.status, outcome.out) == (0, "<stdin>: ok\n")
    assert re.search(r'states +\d.*{"city":"Oslo"}', outcome.err, re.DOTALL)


def test_call_takes_a_request_or_records(shell):
    shell.write("tools.json", json.dumps({"tools": [WEATHER]}).encode("utf-16"))
    outcome = shell.run(
        """edgegram call --tools tools.json --ground Oslo
        printf 'Lima\\n\\n' | edgegram call --tools tools.json --ground --lines --output tsv"""
    )
    assert outcome.out.splitlines() == [
        '{"name":"weather","arguments":{"city":"Oslo"}}',
        "name\targuments.city",
        "weather\tLima",
        "\t",
    ]


def test_eval_scores_each_field(shell):
    pairs = [("Oslo", "Oslo"), ("Lima", "Rome")]
    lines = [json.dumps({"input": text, "output": {"city": city}}) for text, city in pairs]
    shell.write("labelled.jsonl", "\n".join(lines))
    table = shell.run(f"edgegram eval {CITY} labelled.jsonl").out
    assert re.search(r"city +50.0% +50.0% +50.0% +2\n", table)
    assert re.search(r'"Rome" +"Lima"', table)
    [report] = shell.run(f"edgegram eval {CITY} labelled.jsonl --json").values
    assert report["overall"]["f1"] == 0.5


def test_a_loop_keeps_its_input_with_no_stdin(shell):
    loop = 'while read -r line; do edgegram generate -n "$line" --choice yes; done'
    assert shell.run(loop, "one\ntwo\n").out == "yes\nyes\n"
    assert "name the files" in shell.run("edgegram extract -n -s name", "Ada").err
