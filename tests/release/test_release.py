"""What was written against release d0ac103, or stored by it, still works.

It wrote the files here. Its resume journal in `job/` is tested with the default models.
"""

import gzip
import subprocess
import sys
from pathlib import Path

import pytest

from edgegram.mask.compiled_file import load_grammar
from tests.cli.test_docs import REFERENCE
from tests.mask.support import vocabulary_of

HERE = Path(__file__).parent


def test_a_program_that_uses_its_names_runs(tuned_engine):
    command = [sys.executable, HERE / "program.py", tuned_engine.path]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert (done.returncode, done.stdout) == (0, "TokenError True None\n"), done.stderr


def test_its_flags_remain():
    commands = dict(REFERENCE["commands"]())
    for line in (HERE / "flags.txt").read_text().splitlines()[1:]:
        words, flags = line.split(":")
        known = {flag for x in commands[words].params for flag in (*x.opts, *x.secondary_opts)}
        assert set(flags.split()) - known == set(), words


@pytest.mark.parametrize(
    ("name", "valid", "invalid"),
    [("schema", b'{"age":150}', b'{"age":151}'), ("gbnf", b"aab", b"b")],
)
def test_its_compiled_grammars_open(name, valid, invalid, tmp_path):
    file = tmp_path / "old.egc"
    file.write_bytes(gzip.decompress((HERE / f"{name}.egc.gz").read_bytes()))
    # The vocabulary that it was compiled for: only the engine's version keeps its tables out.
    matcher = load_grammar(file).compile(vocabulary_of(['{"', "name"]), cache=False).matcher()
    assert matcher.allowed_length(invalid) < len(invalid)
    matcher.accept_bytes(valid)
    assert matcher.is_complete
