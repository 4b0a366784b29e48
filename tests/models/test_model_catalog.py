import subprocess
import sys

import pytest

from edgegram import models
from edgegram.errors import ModelError
from edgegram.models.catalog import COMPANIONS, load_catalog

MINE = '[models."my-1.5b"]\nrepository = "acme/toy"\nfile = "toy.gguf"\ndescription = "café"\n'


def test_bundled_models_are_pinned_or_marked_untested(home):
    catalog = load_catalog()
    assert {"smollm2-135m", models.DEFAULT_MODEL, "smollm2-1.7b"} < set(catalog)
    for entry in catalog.values():
        assert entry.licence and entry.quantization
        pins = [entry.revision, entry.sha256, entry.size]
        assert all(pins) if entry.tested else not any(pins)
        if entry.needs_conversion:
            assert set(entry.companions) >= set(COMPANIONS)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_the_users_file_adds_models_however_it_was_saved(encoding, newline, user_file):
    user_file.write_bytes(f"version = 1\n{MINE}".replace("\n", newline).encode(encoding))
    catalog = load_catalog()
    assert catalog["my-1.5b"].description == "café"
    assert "smollm2-360m" in catalog


def test_a_users_entry_replaces_a_bundled_one_and_gets_its_own_file(user_file):
    bundled = models.find("smollm2-360m")
    user_file.write_text(MINE.replace("my-1.5b", "SmolLM2-360M"))
    assert models.find("smollm2-360m").repository == "acme/toy"
    assert models.find("smollm2-360m").path != bundled.path


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("version = 2", "reads version 1"),
        ("[models", "models.toml: "),
        ("[mine]", "unexpected 'mine' at the top level"),
        ("[[models]]", "unexpected 'models'"),
        ("models.mine = 3", "is not a table"),
        (MINE.replace('"my-1.5b"', "my-1.5b"), r'quote a name that holds a dot: \[models."my-1.5b'),
        (MINE.replace("my-1.5b", "../up"), "a name holds only"),
        (MINE.replace("toy.gguf", "../toy.gguf"), "file must be"),
        (MINE.replace("repository", "repositry"), "did you mean 'repository'"),
        (MINE.replace('file = "toy.gguf"', ""), "has no file"),
        (MINE.replace("toy.gguf", "model.safetensors"), "has no quantization"),
        (MINE + 'sha256 = "abc"', "64 hexadecimal digits"),
        (MINE + 'size = "2 GB"', "a number of bytes"),
        (MINE + 'companions = {"vocab.json" = "abc"}', "companion 'vocab.json'"),
    ],
)
def test_mistakes_in_the_users_file_are_named(text, message, user_file):
    user_file.write_text(text)
    with pytest.raises(ModelError, match=message):
        load_catalog()


def test_the_model_is_the_argument_then_the_variable_then_the_default(home, monkeypatch):
    assert models.find().name == "granite-4.0-350m"
    monkeypatch.setenv("EDGEGRAM_MODEL", "smollm2-135m")
    assert models.find().name == "smollm2-135m"
    assert models.find("smollm2-1.7b").path.is_relative_to(home / "models")


def test_a_machine_that_has_only_the_former_default_keeps_it(home):
    for name in ("smollm2-360m", "granite-4.0-350m"):
        path = models.find(name).path
        path.parent.mkdir(parents=True)
        path.touch()
        assert models.resolve() == path
    # Released versions stored it under this name.
    assert models.find("smollm2-360m").path.name == "smollm2-360m-1a56c2f0.gguf"


def test_a_path_is_used_in_place_and_never_removed(home, tmp_path, monkeypatch):
    path = tmp_path / "mine.bin"
    path.touch()
    monkeypatch.chdir(tmp_path)
    for name in (path, str(path), "mine.bin", "./mine.bin", "~/mine.bin"):
        assert models.resolve(name).samefile(path)
    with pytest.raises(ModelError, match="is a path"):
        models.remove(str(path))
    assert path.exists()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("smollm-360m", "did you mean 'smollm2-360m'"),
        ("missing.gguf", "no model file at"),
        ("acme/toy/toy.gguf", "hf:owner/repo/file.gguf"),
        ("/", "is a folder"),
        ("hf:acme/toy", "does not name a GGUF"),
        ("hf:acme/toy/../../../toy.gguf", "does not name a GGUF"),
    ],
)
def test_bad_names_are_explained(name, message, home):
    with pytest.raises(ModelError, match=message):
        models.resolve(name)


def test_listing_imports_nothing_heavy(home):
    command = [sys.executable, "-X", "importtime", "-m", "edgegram", "models", "list"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "edgegram.models.catalog" in imported
    assert not imported & {"numba", "numpy", "llama_cpp", "huggingface_hub"}
    assert "untested" in result.stdout
