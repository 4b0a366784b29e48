"""Imports point one way, as docs/architecture.md lays the folders out."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "edgegram"
FILES = {
    ".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): file
    for file in PACKAGE.rglob("*.py")
}
MAY_USE = {
    "system": "",
    "files": "system",
    "grammar": "system files",
    "mask": "system grammar",
    "models": "system files",
    "forward": "system mask models",
    "runtime": "system files mask models forward",
    "text": "",
    "grounding": "system files grammar mask runtime text",
    "learning": "system files grammar mask text grounding",
    "tasks": "system files grammar mask models runtime text grounding learning",
    "records": "system files grammar models tasks",
    "server": "system files grammar mask models runtime text grounding tasks records",
    "cli": "system files grammar mask models runtime learning tasks records server",
}
# Grammar.compile is public, so it stays where it is.
EXCEPTIONS = {
    ("edgegram.grammar.grammar", f"edgegram.mask.{name}")
    for name in ("compiled", "compiled_file", "vocabulary")
}


def imports_of(module):
    """Those inside functions and those for annotations too."""
    found = set()
    for node in ast.walk(ast.parse(FILES[module].read_text("utf-8"))):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            inner = (f"{node.module}.{alias.name}" for alias in node.names)
            found |= {name if name in FILES else node.module for name in inner}
    return {name for name in found & FILES.keys() if (module, name) not in EXCEPTIONS}


@pytest.mark.parametrize("folder", MAY_USE)
def test_a_folder_knows_nothing_of_those_that_use_it(folder):
    modules = [name for name in FILES if name.startswith(f"edgegram.{folder}.")]
    used = {name.split(".")[1] for module in modules for name in imports_of(module) if "." in name}
    assert folder in used or len(modules) == 1
    assert used & MAY_USE.keys() <= {folder, *MAY_USE[folder].split()}


def test_no_modules_import_each_other():
    order = TopologicalSorter({module: imports_of(module) for module in FILES}).static_order()
    assert set(order) == FILES.keys()
