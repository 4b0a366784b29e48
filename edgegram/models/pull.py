"""Bring a model to its place on disk.

Work happens in a staging folder, under a lock that the system frees when its holder dies. The
finished file is checked, flushed and then renamed, so a model's path never holds part of one.
"""

import hashlib
import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from edgegram.errors import ModelError
from edgegram.models.catalog import ADAPTER, COMPANIONS, Entry
from edgegram.models.header import read_header
from edgegram.models.parts import part_names, part_paths
from edgegram.system import paths
from edgegram.system.sizes import format_size

log = logging.getLogger("edgegram")

_STAGING = "_staging"
# Coarser weights would round the adapter away, so it is merged into the checkpoint instead.
_FINE_ENOUGH_TO_MERGE = "Q8_0"


def pull(entry: Entry, quantization: str | None = None) -> Path:
    """With a `quantization`, a copy in another one is replaced once the new one is whole."""
    if quantization and not entry.needs_conversion:
        raise ModelError(
            f"{entry.name} is published as a GGUF, so its quantization is fixed",
            "name another of its files, as hf:owner/repo/file.gguf",
        )
    if entry.base and not (entry.base.is_pulled or quantization):
        pull(entry.base)
    try:
        with _staging_folder(entry) as staging:
            # Another process may have finished while this one waited for the lock.
            if not entry.is_pulled or (quantization and quantization != entry.stored_format):
                _install(_build(entry, quantization, staging), entry)
    except OSError as error:
        raise ModelError(
            f"cannot store {entry.name} in {paths.models_folder()}: {error.strerror or error}",
            "EDGEGRAM_HOME moves models to another folder",
        ) from error
    return entry.path


def sweep_staging() -> None:
    """Delete what killed pulls left behind. A running pull holds its lock, and is spared."""
    for folder in (paths.models_folder() / _STAGING).glob("*.partial"):
        with suppress(OSError), _lock(folder).acquire(timeout=0):
            shutil.rmtree(folder)


def _lock(staging: Path) -> filelock.BaseFileLock:
    return filelock.FileLock(staging.with_suffix(".lock"))


@contextmanager
def _staging_folder(entry: Entry) -> Iterator[Path]:
    name = hashlib.sha256(entry.name.encode()).hexdigest()[:16]
    staging = paths.models_folder() / _STAGING / f"{name}.partial"
    staging.parent.mkdir(parents=True, exist_ok=True)
    sweep_staging()
    lock = _lock(staging)
    try:
        lock.acquire(timeout=0)
    except filelock.Timeout:
        log.warning("waiting for another process that is pulling %s", entry.name)
        lock.acquire()
    try:
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir()
        yield staging
    finally:
        shutil.rmtree(staging, ignore_errors=True)
        lock.release()


def _build(entry: Entry, quantization: str | None, staging: Path) -> Path:
    from edgegram.models.hub import download

    if entry.needs_conversion:
        from edgegram.models.formats import pick
        from edgegram.system import llama

        quantization = quantization or pick(entry).name.upper()
        llama.file_type(quantization)
    if entry.base and quantization == _FINE_ENOUGH_TO_MERGE == entry.base.stored_format:
        _check_room(entry, entry.base.path.stat().st_size, staging)
        return _merge(entry, entry.base.path, staging / "merged.gguf")
    # A conversion holds the checkpoint and its unquantized GGUF at the same time.
    _check_room(entry, (entry.size or 0) * (2 if entry.needs_conversion else 1), staging)
    size = f", {format_size(entry.size)}" if entry.size else ""
    log.warning("downloading %s from %s (once%s)", entry.name, entry.repository, size)
    if not entry.tested:
        log.warning("%s is untested with edgegram", entry.name)
    if not quantization:
        names = part_names(entry.file)
        hashes = (entry.sha256 if name == entry.file else None for name in names)
        parts = [download(entry, x, staging, y) for x, y in zip(names, hashes, strict=True)]
        return parts[0]
    for companion in dict.fromkeys([*COMPANIONS, *entry.companions]):
        file = entry.file.removesuffix(Path(entry.file).name) + companion
        download(entry, file, staging, entry.companions.get(companion))
    return _convert(entry, download(entry, entry.file, staging, entry.sha256), quantization)


def _check_room(entry: Entry, needed: int, staging: Path) -> None:
    free = shutil.disk_usage(staging).free
    if free < needed:
        raise ModelError(
            f"pulling {entry.name} needs {format_size(needed)} in {paths.models_folder()}, "
            f"which has {format_size(free)} free",
            "free some space, or set EDGEGRAM_HOME to a folder on another disk",
        )


def _convert(entry: Entry, weights: Path, quantization: str) -> Path:
    from edgegram.models.convert import convert
    from edgegram.system.llama import quantize

    log.warning("converting %s to %s (about 20 s for each GB)", entry.name, quantization)
    plain, quantized = weights.with_name("plain.gguf"), weights.with_name("quantized.gguf")
    convert(weights, plain, name=entry.name, pre_tokenizer=entry.pre_tokenizer)
    weights.unlink()
    if entry.base:
        _merge(entry, plain, weights.with_name("merged.gguf")).replace(plain)
    quantize(plain, quantized, quantization, min(os.cpu_count() or 1, 4))
    return quantized


def _merge(entry: Entry, base: Path, merged: Path) -> Path:
    from edgegram.models.adapter import merge

    read_header(base)
    log.warning("making %s (once, about 20 s)", entry.name)
    merge(base, ADAPTER, merged)
    return merged


def _install(built: Path, entry: Entry) -> None:
    try:
        read_header(built)
    except ModelError as error:
        source = f"{entry.repository}/{entry.file}"
        raise ModelError(error.message.replace(str(built), source)) from error
    entry.path.parent.mkdir(parents=True, exist_ok=True)
    for part, place in zip(part_paths(built), part_paths(entry.path), strict=True):
        with part.open("rb+") as file:
            os.fsync(file.fileno())
        os.replace(part, place)
