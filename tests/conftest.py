import os
from pathlib import Path

import pytest

pytest_plugins = ["tests.fixtures_models"]

DATA = Path(os.environ.get("EDGEGRAM_DATA", Path(__file__).parents[2] / "shared"))


@pytest.fixture(scope="session")
def data():
    """The folder of shared test data."""
    if not DATA.is_dir():
        pytest.skip("no test data: set EDGEGRAM_DATA to its folder")
    return DATA
