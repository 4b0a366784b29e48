"""Granite as converted here, and what its becoming the default must not break."""

import json
import shutil
from pathlib import Path

import pytest

from edgegram import models
from edgegram.runtime.requests import Look
from tests.runtime.tiny import write_tiny
from tests.server.process import Server

pytestmark = pytest.mark.slow

# The five highest logits of the pinned checkpoint, from transformers in 32-bit floats.
REFERENCE = json.loads(Path(__file__).with_name("granite_logits.json").read_text())


@pytest.mark.parametrize("case", REFERENCE, ids=lambda case: case["user"][:12])
def test_its_tokens_and_logits_are_those_of_transformers(default_engine, case):
    tokens = default_engine.chat.render([{"role": "user", "content": case["user"]}])
    assert tokens == case["tokens"]

    def look():
        return (yield Look(tokens))[0]

    logits = default_engine.submit(look()).result()
    ours = {token: float(logits[int(token)]) for token in case["top"]}
    # As F16 they agree to 0.01. Q8_0 moves them by up to 0.8, differently for each shape of pass.
    assert ours == pytest.approx(case["top"], abs=1.5)
    assert str(logits.argmax()) in case["top"]


def install(name, **options):
    """Random weights in the place of a pulled model."""
    path = models.find(name).path
    path.parent.mkdir(parents=True)
    return write_tiny(path, **options)


def test_a_job_resumes_with_the_model_that_began_it(home, run, tmp_path):
    source, output = tmp_path / "in.txt", tmp_path / "out.jsonl"
    source.write_text("a\nb\nc\n")
    command = "extract", "-s", "x!=", "--lines", str(source), "-o", str(output)
    install(models.FORMER_DEFAULT)
    assert run(*command).returncode == 0
    whole = output.read_text()
    output.write_text(whole.splitlines(keepends=True)[0])

    install(models.DEFAULT_MODEL, context=2048)
    resumed = run(*command, "--resume")
    assert (resumed.returncode, output.read_text()) == (0, whole)
    assert "resuming after 1" in resumed.stderr
    assert "the model changed" in run(*command, "--resume", "-m", models.DEFAULT_MODEL).stderr


def test_a_journal_of_the_release_is_resumed(home, run, tmp_path, monkeypatch):
    for file in (Path(__file__).parents[1] / "release" / "job").iterdir():
        shutil.copy(file, tmp_path)
    monkeypatch.chdir(tmp_path)
    install(models.FORMER_DEFAULT)
    install(models.DEFAULT_MODEL, context=2048)
    resumed = run("extract", "-s", "x!=", "--lines", "in.txt", "-o", "out.jsonl", "--resume")
    assert "resuming after 1" in resumed.stderr
    assert (tmp_path / "out.jsonl").read_text() == '{"x":"a"}\n{"x":"b"}\n'


def test_a_server_that_names_no_model_answers_to_both_defaults(home):
    path = install(models.DEFAULT_MODEL)
    with Server(None, home) as server:
        for name in (models.FORMER_DEFAULT, models.DEFAULT_MODEL):
            assert server.chat(model=name, max_tokens=1).json["model"] == models.DEFAULT_MODEL
            assert server.ask(f"/v1/models/{name}").status == 200
        assert server.chat(model="smollm2-135m", max_tokens=1).status == 400
    with Server(path, home) as server:
        assert server.chat(model=models.FORMER_DEFAULT, max_tokens=1).status == 400
