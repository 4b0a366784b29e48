import pytest

from edgegram import models


@pytest.fixture(scope="session")
def model_path():
    """The GGUF of the test model, pulled on first use."""
    return models.resolve("smollm2-135m")
