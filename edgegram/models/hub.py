"""Download one file from the Hugging Face hub, and check it."""

import errno
import hashlib
import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import huggingface_hub
from huggingface_hub import errors as hub_errors
from tqdm import tqdm

from edgegram.errors import ModelError
from edgegram.models.catalog import Entry

log = logging.getLogger("edgegram")

_SMALLEST_WITH_BAR = 5_000_000
_REFUSED = (401, 403, 404)


class _ProgressBar(tqdm):
    """On stderr if that is a terminal, unless notices are off or the file is small."""

    def __init__(self, *args: Any, **options: Any) -> None:
        options.pop("name", None)
        is_large = (options.get("total") or 0) >= _SMALLEST_WITH_BAR
        options["disable"] = None if is_large and log.isEnabledFor(logging.WARNING) else True
        super().__init__(*args, **options | {"leave": False})


def download(entry: Entry, file: str, folder: Path, sha256: str | None) -> Path:
    """Fetch `file` into `folder`. Without a pinned `sha256`, the hub's own is the check."""
    with _explained(entry, file):
        sha256 = sha256 or _published_sha256(entry, file)
        fetched = huggingface_hub.hf_hub_download(
            entry.repository,
            file,
            revision=entry.revision,
            local_dir=folder,
            library_name="edgegram",
            tqdm_class=_ProgressBar,
        )
    path = Path(fetched)
    if sha256 and (found := _sha256(path)) != sha256.lower():
        raise ModelError(
            f"{entry.repository}/{file} has sha256 {found}, where {sha256} was expected",
            "the download was damaged, or the file has changed; nothing was kept",
        )
    return path


def _published_sha256(entry: Entry, file: str) -> str | None:
    """A large file's ETag is its sha256. A small file's is a git hash."""
    url = huggingface_hub.hf_hub_url(entry.repository, file, revision=entry.revision)
    etag = huggingface_hub.get_hf_file_metadata(url).etag or ""
    return etag if re.fullmatch(r"[0-9a-f]{64}", etag) else None


def _sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


@contextmanager
def _explained(entry: Entry, file: str) -> Iterator[None]:
    """Keep the hub client's own messages for --verbose, and turn its failures into ours."""
    hub_log = logging.getLogger("huggingface_hub")
    level = hub_log.level
    if not log.isEnabledFor(logging.DEBUG):
        hub_log.setLevel(logging.CRITICAL)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    # The client's exception types depend on its version, its HTTP library and Xet.
    except Exception as error:
        log.debug("download failed", exc_info=True)
        reason, hint = _diagnose(error)
        raise ModelError(f"cannot download {entry.repository}/{file}: {reason}", hint) from error
    finally:
        hub_log.setLevel(level)


def _diagnose(error: BaseException) -> tuple[str, str]:
    if isinstance(error, hub_errors.LocalEntryNotFoundError) and error.__cause__:
        error = error.__cause__
    status = getattr(getattr(error, "response", None), "status_code", None)
    if status in _REFUSED:
        return f"the hub answered {status}", "check the name; a gated model needs HF_TOKEN"
    if isinstance(error, OSError) and error.errno == errno.ENOSPC:
        return str(error), "EDGEGRAM_HOME moves models to another disk"
    reason = str(error).partition("\n")[0] or type(error).__name__
    return reason, "try again; without a network, copy a GGUF here and pass its path to -m"
