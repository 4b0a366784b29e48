import pytest

from edgegram import Extractor
from edgegram.grounding.fields import Fields
from edgegram.runtime.engine import Engine
from tests.runtime.tiny import write_tiny
from tests.tasks import scripted


@pytest.fixture(scope="session")
def random_engine(tmp_path_factory):
    engine = Engine(write_tiny(tmp_path_factory.mktemp("tasks") / "random.gguf"))
    yield engine
    engine.close()


@pytest.fixture
def extract(real_engine, monkeypatch):
    """Extracts with a stand-in for the weights, which wants to write the `wishes`."""
    monkeypatch.setattr(Fields, "undecided", lambda _: {})

    def extract(schema, text, *wishes, **options):
        extractor = Extractor(schema, model=real_engine, **options)
        extractor.load()
        extractor._reader.fields.use(scripted.SCORER, {})
        return scripted.run(real_engine, extractor.job(text), *wishes)

    return extract
