import pytest

from edgegram.runtime.engine import Engine
from tests.runtime.tiny import write_tiny


@pytest.fixture(scope="session")
def tiny_path(tmp_path_factory):
    return write_tiny(tmp_path_factory.mktemp("tiny") / "tiny.gguf")


@pytest.fixture
def tiny(tiny_path):
    engine = Engine(tiny_path)
    yield engine
    engine.close()


@pytest.fixture(autouse=True)
def prefix_folder(tmp_path, monkeypatch):
    """Where this test's prefixes are saved. Other caches stay warm."""
    from edgegram.system import store

    usual, folder = store.cache_path, tmp_path / "prefixes"

    def cache_path(kind, key):
        return folder / usual(kind, key).name if kind == "prefixes" else usual(kind, key)

    monkeypatch.setattr(store, "cache_path", cache_path)
    return folder
