import os
import sysconfig

import pytest

from tests.cli.shell import Shell


@pytest.fixture
def shell(tmp_path, model_path):
    """Runs the installed command, with the test model, in an empty folder."""
    scripts = sysconfig.get_path("scripts")
    assert os.path.exists(f"{scripts}/edgegram"), "install the package first: make dev"
    environment = {
        **os.environ,
        "PATH": scripts + os.pathsep + os.environ["PATH"],
        "EDGEGRAM_MODEL": str(model_path),
        "TERM": "xterm",
    }
    environment.pop("NO_COLOR", None)
    shell = Shell(tmp_path, environment)
    yield shell
    for process in shell.started:
        with process:
            process.kill()


@pytest.fixture
def no_model(shell):
    """A shell in which loading the model is an error."""
    (shell.folder / "not-a-model.gguf").write_text("text")
    shell.environment["EDGEGRAM_MODEL"] = str(shell.folder / "not-a-model.gguf")
    return shell
