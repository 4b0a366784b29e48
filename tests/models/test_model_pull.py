import fcntl
import os
import pty
import struct
import termios
from contextlib import suppress

import pytest

from edgegram import models
from edgegram.errors import ModelError
from edgegram.models.header import read_header
from edgegram.system import llama
from tests.models.hub import COMMIT, checkpoint_files, random_weights, sha256, write_gguf
from tests.runtime.tiny import write_tiny

pytestmark = pytest.mark.slow

HUB_NAME = "hf:acme/toy/toy.gguf"


@pytest.fixture
def toy(hub, user_file, tmp_path):
    """The bytes of a published GGUF, which the user's models.toml calls `toy`."""
    data = hub.files["acme/toy/toy.gguf"] = write_gguf(tmp_path / "toy.gguf", rows=8000)
    user_file.write_text(
        f'[models.toy]\nrepository = "acme/toy"\nfile = "toy.gguf"\n'
        f'revision = "{COMMIT}"\nsha256 = "{sha256(data)}"\nsize = {len(data)}\n'
    )
    return data


def stored_bytes(home):
    return sum(path.stat().st_size for path in home.rglob("*") if path.is_file())


@pytest.mark.parametrize("name", ["toy", HUB_NAME])
def test_pull_list_path_and_rm(name, toy, hub, home, run):
    pulled = run("models", "pull", name)
    assert (pulled.returncode, pulled.stdout) == (0, "")
    assert stored_bytes(home) == len(toy)

    hub.requests.clear()
    assert models.resolve(name).read_bytes() == toy
    assert run("models", "pull", "-q", name).stderr == ""
    assert run("models", "path", name).stdout == f"{models.resolve(name)}\n"
    rows = [line.split()[:3] for line in run("models", "list").stdout.splitlines()]
    assert [name, "yes", "6"] in rows
    assert hub.requests == []

    assert run("models", "rm", name).returncode == 0
    assert stored_bytes(home) == 0
    missing = run("models", "path", name)
    assert (missing.returncode, missing.stdout) == (2, "")
    assert "has not been pulled" in missing.stderr


@pytest.mark.parametrize("name", ["toy", "hf:acme/toy/toy-00002-of-00002.gguf"])
def test_every_part_of_a_split_model_is_pulled(name, hub, user_file, home, run, tmp_path):
    write_tiny(tmp_path / "toy.gguf", split=12)
    parts = sorted(tmp_path.glob("toy-*.gguf"))
    hub.files |= {f"acme/toy/{part.name}": part.read_bytes() for part in parts}
    user_file.write_text(f'[models.toy]\nrepository = "acme/toy"\nfile = "{parts[0].name}"\n')
    assert run("models", "pull", name).returncode == 0
    assert stored_bytes(home) == sum(part.stat().st_size for part in parts)
    assert llama.Weights(models.locate(name)).generates_text
    assert run("models", "list").stdout.count(" yes ") == 1
    assert (run("models", "rm", name).returncode, stored_bytes(home)) == (0, 0)


def test_a_terminal_gets_a_progress_bar(toy, start):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 100, 0, 0))
    process = start("models", "pull", "toy", stderr=theirs)
    os.close(theirs)
    shown = b""
    with suppress(OSError), open(ours, "rb", buffering=0) as terminal:
        while block := terminal.read(4096):
            shown += block
    assert process.communicate()[0] == ""
    assert b"toy.gguf:" in shown and b"%|" in shown


def test_a_killed_pull_leaves_no_model_and_the_next_one_cleans_up(toy, hub, home, start, run):
    hub.gate.clear()
    process = start("models", "pull", "toy")
    assert hub.halfway.wait(60)
    process.kill()
    process.communicate()
    assert not list(home.rglob("*.gguf"))
    with pytest.raises(ModelError, match="has not been pulled"):
        models.locate("toy")

    hub.gate.set()
    assert run("models", "pull", "toy").returncode == 0
    assert models.locate("toy").read_bytes() == toy
    assert not list(home.rglob("*.incomplete"))


def test_concurrent_pulls_download_once(toy, hub, start):
    hub.gate.clear()
    first = start("models", "pull", "toy")
    assert hub.halfway.wait(60)
    second = start("models", "pull", "toy")
    assert "waiting for another process" in second.stderr.readline()
    hub.gate.set()
    assert (first.wait(60), second.wait(60)) == (0, 0)
    assert hub.downloads() == ["acme/toy/toy.gguf"]
    assert models.locate("toy").read_bytes() == toy


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("toy", lambda data: data[:-1000]),
        ("toy", lambda data: data[:-1] + b"\0"),
        (HUB_NAME, lambda data: data[:-1] + b"\0"),
    ],
)
def test_a_damaged_download_is_not_kept(name, damage, toy, hub, home, run):
    hub.damage = damage
    result = run("models", "pull", name)
    assert result.returncode == 2
    assert "sha256" in result.stderr
    assert stored_bytes(home) == 0


def test_a_file_that_was_published_cut_short_is_not_kept(toy, hub, home, run):
    hub.files["acme/toy/toy.gguf"] = toy[:-1000]
    result = run("models", "pull", HUB_NAME)
    assert (result.returncode, stored_bytes(home)) == (2, 0)
    assert "acme/toy/toy.gguf" in result.stderr and "truncated" in result.stderr


def test_pull_replaces_a_copy_that_was_cut_short(toy, run):
    path = models.find("toy").path
    path.parent.mkdir(parents=True)
    path.write_bytes(toy[:5000])
    assert run("models", "pull", "toy").returncode == 0
    assert path.read_bytes() == toy


def test_a_missing_file_and_a_missing_network_are_clear_errors(toy, run, monkeypatch):
    result = run("models", "pull", "hf:acme/toy/other.gguf")
    assert result.returncode == 2
    assert "cannot download acme/toy/other.gguf: the hub answered 404" in result.stderr

    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    result = run("models", "pull", "toy")
    assert result.returncode == 2
    assert "without a network" in result.stderr


def test_a_pull_that_cannot_fit_stops_before_downloading(toy, hub, user_file, run):
    user_file.write_text(user_file.read_text().replace(f"size = {len(toy)}", f"size = {10**18}"))
    result = run("models", "pull", "toy")
    assert (result.returncode, hub.requests) == (2, [])
    assert "EDGEGRAM_HOME" in result.stderr


def test_a_checkpoint_is_converted_and_quantized(hub, home, user_file, run):
    files = checkpoint_files(random_weights())
    hub.files = {f"acme/raw/{name}": data for name, data in files.items()}
    entry = (
        '[models.raw]\nrepository = "acme/raw"\nfile = "model.safetensors"\n'
        'quantization = "Q8_0"\npre_tokenizer = "smollm"\ncompanions = {"config.json" = "%s"}\n'
    )
    user_file.write_text(entry % ("0" * 64))
    assert "config.json has sha256" in run("models", "pull", "raw").stderr

    user_file.write_text(entry % sha256(files["config.json"]))
    result = run("models", "pull", "raw")
    assert result.returncode == 0
    assert "llama_" not in result.stderr
    path = models.locate("raw")
    assert read_header(path).tensor_bytes["blk.0.attn_q.weight"] == 64 * 64 // 32 * 34
    assert stored_bytes(home) == path.stat().st_size

    hub.requests.clear()
    assert run("models", "pull", "raw", "--quantization", "q8_0").returncode == 0
    unknown = run("models", "pull", "raw", "--quantization", "Q9")
    assert (unknown.returncode, hub.requests) == (2, []) and "'Q9'" in unknown.stderr
    assert run("models", "pull", "raw", "--quantization", "q4_0").returncode == 0
    assert run("models", "pull", "raw").returncode == 0
    assert read_header(models.resolve("raw")).tensor_bytes["blk.0.attn_q.weight"] == 64 * 2 * 18
    assert stored_bytes(home) == path.stat().st_size
    assert any(x.startswith("raw ") and "Q4_0" in x for x in run("doctor").stdout.splitlines())


def test_a_published_gguf_is_not_quantized_again(toy, hub, run):
    result = run("models", "pull", "toy", "--quantization", "Q4_0")
    assert (result.returncode, hub.requests) == (2, [])
    assert "its quantization is fixed" in result.stderr
