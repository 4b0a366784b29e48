import pytest

from edgegram import models
from edgegram.runtime.engine import Engine


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"model_path", "default_engine", "tuned_engine"} & set(item.fixturenames):
            item.add_marker(pytest.mark.model)


@pytest.fixture(scope="session")
def model_path():
    """The GGUF of the test model, pulled on first use."""
    return models.resolve("smollm2-135m")


@pytest.fixture(scope="session")
def default_engine():
    """The default model, pulled on first use. It is slow, so few tests ask for it."""
    engine = Engine(models.resolve(models.DEFAULT_MODEL))
    yield engine
    engine.close()


@pytest.fixture(scope="session")
def tuned_engine():
    """The default model of `extract` and `call`, made on first use."""
    engine = Engine(models.resolve(models.TUNED_MODEL))
    yield engine
    engine.close()


@pytest.fixture(scope="session")
def real_engine(model_path):
    engine = Engine(model_path)
    yield engine
    engine.close()
