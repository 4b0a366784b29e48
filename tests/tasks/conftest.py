import pytest

from edgegram.runtime.engine import Engine
from tests.runtime.tiny import write_tiny


@pytest.fixture(scope="session")
def real_engine(model_path):
    engine = Engine(model_path)
    yield engine
    engine.close()


@pytest.fixture(scope="session")
def random_engine(tmp_path_factory):
    engine = Engine(write_tiny(tmp_path_factory.mktemp("tasks") / "random.gguf"))
    yield engine
    engine.close()
