"""Imports point one way, as docs/architecture.md lays the folders out."""

import re
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "edgegram"
UNKNOWN_TO = {
    "text": "grammar mask models runtime grounding tasks records cli server",
    "runtime": "text grounding tasks records cli server",
    "grounding": "tasks records cli server",
    "tasks": "records cli server",
}


@pytest.mark.parametrize("folder", UNKNOWN_TO)
def test_a_folder_knows_nothing_of_those_that_use_it(folder):
    imported = {
        name
        for file in (PACKAGE / folder).rglob("*.py")
        for name in re.findall(r"^ *(?:from|import) edgegram\.(\w+)", file.read_text("utf-8"), re.M)
    }
    assert folder in imported
    assert imported.isdisjoint(UNKNOWN_TO[folder].split())
