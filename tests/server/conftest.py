import pytest

from tests.runtime.tiny import write_tiny
from tests.server.process import Server


@pytest.fixture(scope="package")
def tiny_path(tmp_path_factory):
    """Random weights: fast, and valid output can only be the matcher's doing."""
    return write_tiny(tmp_path_factory.mktemp("tiny") / "tiny.gguf", context=32768)


@pytest.fixture(scope="package")
def tiny(tiny_path, tmp_path_factory):
    with Server(tiny_path, tmp_path_factory.mktemp("home")) as server:
        yield server


@pytest.fixture(scope="package")
def smol(model_path, tmp_path_factory):
    with Server(model_path, tmp_path_factory.mktemp("home")) as server:
        yield server
