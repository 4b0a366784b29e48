import json

import pytest

from tests.cli.shell import next_line
from tests.learning.jobs import LOG_SCHEMA, log_rows

ROWS = log_rows(40, seed=1)


@pytest.fixture
def taught(no_model):
    no_model.write("rows.jsonl", "".join(json.dumps(row) + "\n" for row in log_rows(80)))
    no_model.write("in.log", "".join(row["input"] + "\n" for row in ROWS))
    outcome = no_model.run(f"edgegram learn -s '{LOG_SCHEMA}' --examples rows.jsonl -o job.egl")
    assert "cross-validated F1" in outcome.out and "port     100.0%" in outcome.out
    return no_model


def test_a_learned_job_is_extracted_scored_and_streamed(taught):
    outcome = taught.run("edgegram extract --learned job.egl --lines in.log --stats")
    assert outcome.values == [row["output"] for row in ROWS]
    assert "records: learned 40, sent to the model 0" in outcome.err
    assert "no model was loaded" in outcome.err
    report = taught.run("edgegram eval --learned job.egl rows.jsonl --json").values[0]
    assert report["overall"]["f1"] == 1
    process = taught.start("edgegram extract --learned job.egl --lines")
    for row in ROWS[:2]:
        process.stdin.write(row["input"].encode() + b"\n")
        assert json.loads(next_line(process.stdout)) == row["output"]


def test_it_resumes_only_with_the_same_job(taught):
    command = "edgegram extract --learned job.egl --lines in.log -o out.csv --keep"
    taught.run(command)
    whole = taught.read("out.csv")
    taught.write("out.csv", whole[: len(whole) // 2])
    assert "resuming after" in taught.run(command + " --resume").err
    assert taught.read("out.csv") == whole
    assert "options changed" in taught.run(command + " --resume --ask-below 0").err


def test_nothing_that_is_read_is_overwritten(taught):
    before = taught.read("rows.jsonl"), (taught.folder / "job.egl").read_bytes()
    learn = f"edgegram learn -s '{LOG_SCHEMA}' --examples rows.jsonl"
    for command in (
        f"{learn} -o rows.jsonl",
        f"{learn} -o job.egl --labels-out rows.jsonl",
        "edgegram extract --learned job.egl --lines in.log -o job.egl",
    ):
        assert "is also an input" in taught.run(command).err
    assert (taught.read("rows.jsonl"), (taught.folder / "job.egl").read_bytes()) == before
    assert "another schema" in taught.run("edgegram extract --learned job.egl -s name in.log").err


def test_labels_are_written_to_be_given_back(shell):
    shell.write("in.log", "".join(f"listening on port {8000 + 37 * n}\n" for n in range(30)))
    command = (
        "edgegram learn -s 'port int!' --lines in.log --sample 8 --labels-out l.jsonl -o a.egl"
    )
    assert "only measure agreement with the model" in shell.run(command).out
    again = shell.run("edgegram learn -s 'port int!' --examples l.jsonl -o b.egl")
    assert (again.status, len(shell.read("l.jsonl").splitlines())) == (0, 8)
