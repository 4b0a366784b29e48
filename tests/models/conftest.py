import os
import subprocess
import sys
import threading

import pytest

from edgegram.system import paths
from tests.models.hub import Hub


@pytest.fixture
def home(tmp_path, monkeypatch):
    """Empty folders for models, caches and settings."""
    monkeypatch.setenv("EDGEGRAM_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.delenv("EDGEGRAM_MODEL", raising=False)
    monkeypatch.delenv("EDGEGRAM_CACHE_SIZE", raising=False)
    paths.config_folder().mkdir(parents=True)
    return tmp_path / "home"


@pytest.fixture
def user_file(home):
    return paths.config_folder() / "models.toml"


@pytest.fixture
def hub(home, tmp_path, monkeypatch):
    """A mock hub, which commands started from the test use in place of the real one."""
    server = Hub()
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    for name in [name for name in os.environ if name.startswith("HF_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HF_ENDPOINT", server.url)
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    yield server
    server.gate.set()
    server.shutdown()
    server.server_close()


@pytest.fixture
def start():
    """Start `edgegram ARGUMENTS`. Whatever still runs after the test is killed."""
    processes = []

    def start(*arguments, stderr=subprocess.PIPE):
        command = [sys.executable, "-m", "edgegram", *arguments]
        processes.append(
            subprocess.Popen(command, stdout=subprocess.PIPE, stderr=stderr, text=True)
        )
        return processes[-1]

    yield start
    for process in processes:
        if process.poll() is None:
            process.kill()
            process.communicate()


@pytest.fixture
def run(start):
    def run(*arguments):
        process = start(*arguments)
        stdout, stderr = process.communicate(timeout=120)
        assert "Traceback" not in stderr
        return subprocess.CompletedProcess(arguments, process.returncode, stdout, stderr)

    return run
