"""The models that have a name: the bundled models.toml, and the user's own on top of it."""

import hashlib
import os
import re
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from edgegram.errors import ModelError
from edgegram.files.textfile import read_text
from edgegram.models.header import read_format
from edgegram.models.parts import numbering, part_names, part_paths
from edgegram.system import paths
from edgegram.system.suggest import did_you_mean

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

FORMAT_VERSION = 1
DEFAULT_MODEL, TUNED_MODEL = "granite-4.0-350m", "granite-4.0-350m-extract"
# A new adapter needs a new name, so that copies with the old one are made again.
ADAPTER = Path(__file__).with_name("extract-1.npz")
HUB_PREFIX = "hf:"
# No name starts with an underscore, so this folder cannot be a named model's.
HUB_FOLDER = "_hf"
COMPANIONS = ("config.json", "tokenizer.json", "tokenizer_config.json")
# Only some checkpoints have this companion, so it is fetched only if the entry names it.
TEMPLATE_FILE = "chat_template.jinja"

_PART = r"[A-Za-z0-9][A-Za-z0-9_.-]*"
_FILE = rf"(?:{_PART}/)*{_PART}"
_SHA256 = r"[0-9a-fA-F]{64}"
# key: (its type, the pattern that a string must match, what the error calls for)
_KEYS: dict[str, tuple[type, str | None, str]] = {
    "repository": (str, rf"{_PART}/{_PART}", '"owner/repo"'),
    "file": (str, rf"{_FILE}\.(?:gguf|safetensors)", "a .gguf or .safetensors file's name"),
    "revision": (str, _FILE, "a commit, tag or branch"),
    "sha256": (str, _SHA256, "64 hexadecimal digits"),
    "size": (int, None, "a number of bytes"),
    "gguf_size": (int, None, "a number of bytes"),
    "licence": (str, None, "text"),
    "quantization": (str, r"\w+", 'a type such as "Q8_0"'),
    "description": (str, None, "text"),
    "tested": (bool, None, "true or false"),
    "pre_tokenizer": (str, _PART, "the name of a llama.cpp pre-tokenizer"),
    "companions": (dict, None, "a table of file names and their sha256"),
}


@dataclass(frozen=True)
class Entry:
    """Where a model comes from. `sha256` and `size` describe `file`, as it is downloaded."""

    name: str
    repository: str
    file: str
    revision: str | None = None
    sha256: str | None = None
    size: int | None = None
    gguf_size: int | None = None
    licence: str = ""
    quantization: str = ""
    description: str = ""
    tested: bool = True
    pre_tokenizer: str = ""
    companions: dict[str, str] = field(default_factory=dict)
    base: "Entry | None" = None
    """If it has one, it is that model with the adapter merged in."""
    is_bundled: bool = False

    @property
    def needs_conversion(self) -> bool:
        return self.file.endswith(".safetensors")

    @property
    def from_hub_name(self) -> bool:
        return self.name.startswith(HUB_PREFIX)

    @property
    def path(self) -> Path:
        """Where the GGUF lies once pulled. An edited entry gets another path, and a fresh pull."""
        if self.from_hub_name:
            return paths.models_folder() / HUB_FOLDER / self.repository / self.file
        source = self.sha256 or f"{self.repository}@{self.revision}/{self.file}"
        recipe = f"{self.quantization} {self.pre_tokenizer}" if self.needs_conversion else ""
        recipe += f" {ADAPTER.name}" if self.base else ""
        digest = hashlib.sha256(f"{source} {recipe}".lower().encode()).hexdigest()[:8]
        return (
            paths.models_folder() / self.name / f"{self.name}-{digest}{numbering(self.file)}.gguf"
        )

    @property
    def is_pulled(self) -> bool:
        return all(map(os.path.isfile, part_paths(self.path)))

    @property
    def stored_size(self) -> int | None:
        """The size of the GGUF, if it is here or the entry says."""
        if self.is_pulled:
            return sum(part.stat().st_size for part in part_paths(self.path))
        return self.gguf_size if self.needs_conversion else self.size

    @property
    def stored_format(self) -> str | None:
        """The quantization of the file that is here. A pull may not have used the entry's."""
        try:
            return read_format(self.path)
        except ModelError:
            return None


def user_file() -> Path:
    return paths.config_folder() / "models.toml"


def load_catalog() -> dict[str, Entry]:
    """Every named model. A user's entry replaces a bundled one of the same name."""
    bundled = paths.bundled("models.toml")
    entries = _parse(bundled.read_text(encoding="utf-8"), bundled)
    entries = {name: replace(entry, is_bundled=True) for name, entry in entries.items()}
    base, about = entries[DEFAULT_MODEL], "the same, trained for extract and call"
    tuned = replace(base, name=TUNED_MODEL, description=about, licence="CC-BY-SA-4.0", base=base)
    entries = {DEFAULT_MODEL: base, TUNED_MODEL: tuned} | entries
    if user_file().exists():
        entries |= _parse(read_text(user_file()), user_file())
    return entries


def hub_entry(name: str) -> Entry:
    """The entry that `hf:owner/repo/file.gguf` stands for."""
    match = re.fullmatch(rf"{HUB_PREFIX}({_PART}/{_PART})/({_FILE}\.gguf)", name)
    if not match:
        raise ModelError(f"{name!r} does not name a GGUF file", "write hf:owner/repo/file.gguf")
    first = part_names(match[2])[0]
    return Entry(f"{HUB_PREFIX}{match[1]}/{first}", repository=match[1], file=first)


def _parse(text: str, origin: Path) -> dict[str, Entry]:
    try:
        document = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ModelError(f"{origin}: {error}") from error
    version = document.pop("version", FORMAT_VERSION)
    if version != FORMAT_VERSION:
        raise ModelError(
            f"{origin}: version is {version!r}, but this edgegram reads version {FORMAT_VERSION}",
            "upgrade edgegram, or correct the file",
        )
    tables = document.pop("models", {})
    if document or not isinstance(tables, dict):
        raise ModelError(
            f"{origin}: unexpected {next(iter(document), 'models')!r} at the top level",
            'each model is a table of its own: [models."NAME"]',
        )
    return {
        name.lower(): _entry(name.lower(), table, f"{origin}: model {name!r}")
        for name, table in tables.items()
    }


def _entry(name: str, table: Any, where: str) -> Entry:
    if not isinstance(table, dict):
        raise ModelError(f"{where} is not a table", f'start it with [models."{name}"]')
    if not re.fullmatch(_PART, name):
        raise ModelError(f"{where}: a name holds only letters, digits, '.', '-' and '_'")
    for key, value in table.items():
        _check_value(key, value, name, where)
    is_checkpoint = table.get("file", "").endswith(".safetensors")
    for key in ["repository", "file"] + ["quantization", "pre_tokenizer"] * is_checkpoint:
        if key not in table:
            raise ModelError(f"{where} has no {key}", f"set it to {_KEYS[key][2]}")
    for file, digest in table.get("companions", {}).items():
        if file not in (*COMPANIONS, TEMPLATE_FILE) or not re.fullmatch(_SHA256, str(digest)):
            raise ModelError(
                f"{where}: companion {file!r} is unknown or has no sha256",
                f"give {_KEYS['sha256'][2]} for any of {', '.join(COMPANIONS)} and {TEMPLATE_FILE}",
            )
    return Entry(name, **table)


def _check_value(key: str, value: Any, name: str, where: str) -> None:
    if key not in _KEYS:
        if isinstance(value, dict):
            hint = f'quote a name that holds a dot: [models."{name}.{key}"]'
        else:
            hint = did_you_mean(key, _KEYS) or f"the keys are {', '.join(_KEYS)}"
        raise ModelError(f"{where}: unknown key {key!r}", hint)
    kind, pattern, expected = _KEYS[key]
    if type(value) is not kind or (pattern and not re.fullmatch(pattern, str(value))):
        raise ModelError(f"{where}: {key} must be {expected}, not {value!r}")
