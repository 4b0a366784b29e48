"""From a model's name to a GGUF file on disk. Only a pull touches the network."""

import os
from contextlib import suppress
from pathlib import Path

from edgegram.errors import ModelError
from edgegram.models.catalog import (
    DEFAULT_MODEL,
    HUB_FOLDER,
    HUB_PREFIX,
    TUNED_MODEL,
    Entry,
    hub_entry,
    load_catalog,
)
from edgegram.models.header import read_header
from edgegram.models.parts import part_names, part_paths
from edgegram.system import paths
from edgegram.system.suggest import did_you_mean

FORMER_DEFAULT = "smollm2-360m"

ModelName = str | os.PathLike[str] | None


def named(model: ModelName = None) -> str | None:
    """The model that the user asks for: the argument, else EDGEGRAM_MODEL."""
    return os.fspath(model or os.environ.get("EDGEGRAM_MODEL") or "") or None


def chosen(model: ModelName = None) -> str:
    """The model that is meant. A machine that has only the former default downloads nothing."""
    if name := named(model):
        return name
    catalog = load_catalog()
    keeps_former = catalog[FORMER_DEFAULT].is_pulled and not catalog[DEFAULT_MODEL].is_pulled
    return FORMER_DEFAULT if keeps_former else DEFAULT_MODEL


def for_extraction(model: ModelName = None) -> ModelName:
    """Like `chosen`, but the default is the tuned model, wherever it is here or can be made."""
    if named(model):
        return model
    catalog = load_catalog()
    tuned, plain = catalog[TUNED_MODEL], catalog[chosen()]
    is_read_only = plain.is_pulled and not os.access(paths.models_folder(), os.W_OK)
    return (
        tuned.name if tuned.base == plain and (tuned.is_pulled or not is_read_only) else plain.name
    )


def find(model: ModelName = None) -> Entry | Path:
    """The entry that a name stands for, or the file at a path. A name wins over a file."""
    name = chosen(model)
    if name.startswith(HUB_PREFIX):
        return hub_entry(name)
    path = Path(os.path.expanduser(name))
    is_path = isinstance(model, os.PathLike) or path.name != name
    catalog = {} if is_path else load_catalog()
    if name.lower() in catalog:
        return catalog[name.lower()]
    if os.path.isfile(path):
        return part_paths(path)[0]
    if os.path.isdir(path):
        raise ModelError(f"{name} is a folder, not a GGUF file")
    if is_path or name.lower().endswith(".gguf"):
        hint = "a file on the hub is written hf:owner/repo/file.gguf"
        raise ModelError(f"no model file at {name}", hint if name[0].isalnum() else None)
    hint = did_you_mean(name.lower(), catalog) or "`edgegram models list` shows the names"
    raise ModelError(f"no model is named {name!r}", hint)


def resolve(model: ModelName = None) -> Path:
    """The GGUF for a name, a path or `hf:owner/repo/file.gguf`, pulled if this is its first use."""
    found = find(model)
    if isinstance(found, Path):
        return found
    if found.is_pulled:
        return found.path
    from edgegram.models.pull import pull

    return pull(found)


def locate(model: ModelName = None) -> Path:
    """The GGUF of a model that is already here."""
    found = find(model)
    if isinstance(found, Path):
        return found
    if not found.is_pulled:
        raise ModelError(
            f"{found.name} has not been pulled", f"run `edgegram models pull {found.name}`"
        )
    return found.path


def repair(model: ModelName = None, quantization: str | None = None) -> Path:
    """Like `resolve`, but a copy that was cut short, or has another quantization, is made again."""
    if quantization:
        from edgegram.models.pull import pull

        if isinstance(entry := find(model), Path):
            raise ModelError(f"{model} is a path; only named models are quantized")
        if entry.is_pulled and not _is_whole(entry.path):
            remove(entry.name)
        return pull(entry, quantization.upper())
    path = resolve(model)
    if isinstance(find(model), Path):
        read_header(path)
    elif not _is_whole(path):
        remove(chosen(model))
    return resolve(model)


def _is_whole(path: Path) -> bool:
    with suppress(ModelError):
        return bool(read_header(path))
    return False


def known_models() -> list[Entry]:
    """The named models, then those that were pulled by an `hf:` name."""
    folder = paths.models_folder() / HUB_FOLDER
    files = sorted(file.relative_to(folder).as_posix() for file in folder.glob("*/*/**/*.gguf"))
    firsts = dict.fromkeys(part_names(file)[0] for file in files)
    return [*load_catalog().values(), *(hub_entry(HUB_PREFIX + file) for file in firsts)]


def remove(model: str) -> int:
    """Delete a pulled model, with copies made under earlier versions of its entry.

    Returns the bytes freed. A file given by its path is the user's own, and is never deleted.
    """
    from edgegram.models.pull import sweep_staging

    entry = find(model)
    if isinstance(entry, Path):
        raise ModelError(f"{model} is a path; only models that edgegram pulled are removed")
    sweep_staging()
    files = [part for part in part_paths(entry.path) if part.exists()]
    if not entry.from_hub_name:
        files = list(entry.path.parent.glob(f"{entry.name}-{'[0-9a-f]' * 8}*.gguf"))
    if not files:
        raise ModelError(f"{entry.name} has not been pulled")
    try:
        freed = sum(file.stat().st_size for file in files)
        for file in files:
            file.unlink()
    except OSError as error:
        raise ModelError(f"cannot remove {error.filename}: {error.strerror}") from error
    with suppress(OSError):
        entry.path.parent.rmdir()
    return freed
