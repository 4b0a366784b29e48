"""Where edgegram keeps things. `EDGEGRAM_HOME` moves models and caches."""

import os
from pathlib import Path

import platformdirs


def models_folder() -> Path:
    home = _home()
    return (home or platformdirs.user_data_path("edgegram")) / "models"


def cache_folder() -> Path:
    home = _home()
    return home / "cache" if home else platformdirs.user_cache_path("edgegram")


def config_folder() -> Path:
    return platformdirs.user_config_path("edgegram")


def bundled(name: str) -> Path:
    """A top-level file or folder of the project: inside the package once installed."""
    package = Path(__file__).parents[1]
    return package / name if (package / name).exists() else package.parent / name


def _home() -> Path | None:
    home = os.environ.get("EDGEGRAM_HOME")
    return Path(home).expanduser().absolute() if home else None
