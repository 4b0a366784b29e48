"""The tuned model: how it is made, and who gets it."""

import os

import gguf
import numpy as np
import pytest

from edgegram import models
from edgegram.models import DEFAULT_MODEL, FORMER_DEFAULT, TUNED_MODEL
from edgegram.models.adapter import merge
from edgegram.models.catalog import ADAPTER
from edgegram.runtime.engine import Engine
from tests.models.test_default_model import install
from tests.runtime.tiny import write_tiny


def tensors(path):
    return {x.name: gguf.dequantize(x.data, x.tensor_type) for x in gguf.GGUFReader(path).tensors}


def test_a_merge_adds_the_product_to_its_matrix_and_marks_the_copy(tmp_path):
    base, name = write_tiny(tmp_path / "base.gguf"), "blk.0.ffn_down.weight"
    before, rng = tensors(base), np.random.default_rng(0)
    rows, columns = before[name].shape
    left, right = rng.normal(size=(rows, 2)), rng.normal(size=(2, columns))
    np.savez(tmp_path / "mine.npz", **{f"{name}.b": left, f"{name}.a": right})
    merge(base, tmp_path / "mine.npz", tmp_path / "merged.gguf")

    after = tensors(tmp_path / "merged.gguf")
    assert after.pop(name) == pytest.approx(before[name] + left @ right, abs=0.02)
    assert all(np.array_equal(after[each], before[each]) for each in before.keys() - {name})
    for path, is_tuned in ((base, False), (tmp_path / "merged.gguf", True)):
        engine = Engine(path)
        assert engine.model.is_tuned is is_tuned
        engine.close()


def test_every_matrix_of_the_adapter_is_one_of_granites(default_engine):
    shapes = {x.name: tuple(x.shape[::-1]) for x in gguf.GGUFReader(default_engine.path).tensors}
    with np.load(ADAPTER) as factors:
        names = {name[:-2] for name in factors}
        assert names
        for name in names:
            assert (len(factors[f"{name}.b"]), factors[f"{name}.a"].shape[1]) == shapes[name]


def test_extraction_gets_the_tuned_model_unless_another_is_named_or_is_all_there_is(
    home, monkeypatch
):
    assert (models.for_extraction(), models.chosen()) == (TUNED_MODEL, DEFAULT_MODEL)
    assert models.for_extraction(DEFAULT_MODEL) == DEFAULT_MODEL
    install(FORMER_DEFAULT)
    assert models.for_extraction() == FORMER_DEFAULT
    install(DEFAULT_MODEL)
    assert models.for_extraction() == TUNED_MODEL
    with monkeypatch.context() as read_only:
        read_only.setattr(os, "access", lambda *_: False)
        assert models.for_extraction() == DEFAULT_MODEL
    monkeypatch.setenv("EDGEGRAM_MODEL", "smollm2-135m")
    assert models.find(models.for_extraction()).name == "smollm2-135m"


def test_the_adapter_is_not_put_on_a_users_own_entry_for_granite(user_file):
    user_file.write_text(
        f'version = 1\n[models."{DEFAULT_MODEL}"]\nrepository = "me/mine"\nfile = "mine.gguf"\n'
    )
    assert models.for_extraction() == DEFAULT_MODEL
