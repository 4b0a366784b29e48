import pytest

from edgegram import Extractor
from edgegram.runtime.engine import Engine
from tests.runtime.tiny import write_tiny
from tests.tasks import scripted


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


@pytest.fixture
def extract(real_engine):
    """Extracts with a stand-in for the weights, which wants to write the `wishes`."""

    def extract(schema, text, *wishes, **options):
        extractor = Extractor(schema, model=real_engine, **options)
        return scripted.run(real_engine, extractor.job(text), *wishes)

    return extract
