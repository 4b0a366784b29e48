"""A learned job, and its file: a zip of NumPy arrays and one JSON description, with no pickle."""

import os
import zipfile
import zlib
from dataclasses import asdict, dataclass, field
from datetime import date
from pathlib import Path
from typing import Any, get_args

import numpy as np

from edgegram.errors import UsageError
from edgegram.files import exact_json
from edgegram.grammar.schema.compose import list_of
from edgegram.grammar.schema.outline import Outline
from edgegram.grounding.layouts import Layouts
from edgegram.learning.columns import Column, Reading
from edgegram.learning.form import Form
from edgegram.learning.learner import Learner, classes_of, tagged_by_track
from edgegram.learning.linear import Linear
from edgegram.system import store
from edgegram.text.moments import Kind

FORMAT = 1
_DESCRIPTION = "description.json"
_MOST_BYTES = 1 << 30
_AGAIN = "run `edgegram learn` again"
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, LookupError, TypeError, ValueError)


@dataclass(frozen=True)
class Reader:
    """The model whose states are read."""

    name: str
    digest: str
    layers: int


@dataclass(frozen=True, eq=False)
class Learned:
    """What `learn` gives, and `Extractor(learned=...)` takes."""

    schema: Any
    options: dict[str, Any] = field(repr=False)
    """The arguments of the Extractor that answers what the learner does not."""
    scores: dict[str, float]
    """Each field's cross-validated F1, from 0 to 1."""
    overall: float
    is_self_taught: bool
    """Whether the scores only measure agreement with the model's own labels."""
    unlearned: dict[str, str]
    """The fields that the model writes, each with the reason."""
    _learner: Learner = field(repr=False)
    _reader: Reader | None = field(repr=False)
    _strangest: float = field(repr=False)
    """A record whose wording is stranger than this is of a new kind."""
    labels: list[dict[str, Any]] = field(default_factory=list, repr=False)
    """The model's labels, least sure first, and then the given ones. A file does not keep them."""

    @property
    def needs_model(self) -> bool:
        """Whether a model must be loaded for every record."""
        return self._reader is not None or bool(self.unlearned)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Replace the file in one step."""
        try:
            store.write_atomically(Path(path).resolve(), self._write)
        except OSError as error:
            raise UsageError(f"cannot write {path}: {error.strerror}") from None

    def _write(self, file: Any) -> None:
        learner = self._learner
        description = {
            "format": FORMAT,
            **{name: getattr(self, name) for name in _KEPT_AS_THEY_ARE},
            "needs_model": self.needs_model,
            "reader": self._reader and asdict(self._reader),
            "strangest": self._strangest,
            "columns": [_described(column) for column in learner.columns],
            "left_out": learner.left_out,
            "scopes": list(learner.classifiers),
            "leaders": list(learner.leaders.items()),
            "distinct": sorted(learner.distinct, key=str),
        }
        arrays = {"wording": learner.wording}
        for number, model in enumerate([learner.tagger, *learner.classifiers.values()]):
            arrays |= {f"{name}-{number}": getattr(model, name) for name in _ARRAYS if model}
        with zipfile.ZipFile(file, "w") as archive:
            # With no date in it, the same job gives the same bytes.
            archive.writestr(zipfile.ZipInfo(_DESCRIPTION), exact_json.dumps(description))
            for name, array in arrays.items():
                with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w") as member:
                    np.save(member, array, allow_pickle=False)


_KEPT_AS_THEY_ARE = ("schema", "options", "scores", "overall", "is_self_taught", "unlearned")
_ARRAYS = ("keys", "state_scales", "weights")


def load(path: str | os.PathLike[str]) -> Learned:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(each.file_size for each in archive.infolist()) > _MOST_BYTES:
                raise ValueError
            description = exact_json.loads(archive.read(_DESCRIPTION))
            if description["format"] == FORMAT:
                return _learned(description, archive)
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except (*_DAMAGE, AttributeError, OSError, RuntimeError):
        raise UsageError(f"{path} is damaged, or not a learned file", _AGAIN) from None
    raise UsageError(f"{path} was learned by a newer edgegram", f"upgrade, or {_AGAIN}")


def _learned(description: dict[str, Any], archive: zipfile.ZipFile) -> Learned:
    """The kernels check no bounds, so every array's type and shape is checked here."""

    def array(name: str, kind: Any, rank: int) -> np.ndarray:
        with archive.open(f"{name}.npy") as member:
            found: np.ndarray = np.lib.format.read_array(member, allow_pickle=False)
            is_whole = not member.read()  # Reading to the end verifies the checksum.
        if not (is_whole and found.dtype == kind and found.ndim == rank):
            raise ValueError
        return np.ascontiguousarray(found)

    def linear(number: int, tracks: list[int]) -> Linear:
        keys, scales = array(f"keys-{number}", "i4", 1), array(f"state_scales-{number}", "f4", 2)
        weights, sizes = array(f"weights-{number}", "f4", 2), tuple(tracks)
        rows = Linear.rows_of(not number, sizes, len(keys), scales.shape[1])[-1]
        if weights.shape != (rows, sum(sizes)) or len(scales) != 2:
            raise ValueError
        return Linear(not number, sizes, keys, scales, weights)

    columns = [_column(each) for each in description["columns"]]
    tracks = [1 + 2 * len(each) for each in tagged_by_track(columns)]
    scopes = [None if each is None else tuple(each) for each in description["scopes"]]
    classifiers = {
        scope: linear(number, [len(columns[at].values) for at in classes_of(columns, scope)])
        for number, scope in enumerate(scopes, 1)
    }
    schema, is_many = description["schema"], description["options"]["many"]
    root = Outline.of(list_of(schema) if is_many and schema.get("type") != "array" else schema)
    learner = Learner(
        columns,
        description["left_out"],
        Form.of(root, [column.path for column in columns], description["left_out"]),
        linear(0, tracks) if tracks else None,
        classifiers,
        array("wording", "i4", 1),
        {tuple(path): tuple(leader) for path, leader in description["leaders"]},
        frozenset(map(tuple, description["distinct"])),
    )
    return Learned(
        **{name: description[name] for name in _KEPT_AS_THEY_ARE},
        _learner=learner,
        _reader=description["reader"] and Reader(**description["reader"]),
        _strangest=float(description["strangest"]),
    )


def _described(column: Column) -> dict[str, Any]:
    layouts = column.layouts and [column.layouts.kind.value, column.layouts.layouts]
    plain = {name: getattr(column, name) for name in ("path", "reading", "values", "track")}
    return plain | {"layouts": layouts, "today": column.today and column.today.isoformat()}


def _column(described: dict[str, Any]) -> Column:
    layouts, today = described["layouts"], described["today"]
    if described["reading"] not in get_args(Reading):
        raise ValueError
    return Column(
        tuple(described["path"]),
        described["reading"],
        tuple(described["values"]),
        layouts and Layouts(Kind(layouts[0]), tuple(layouts[1])),
        today and date.fromisoformat(today),
        int(described["track"]),
    )
