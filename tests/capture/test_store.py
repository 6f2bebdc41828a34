"""Past the memory budget."""

import gc
import shutil
import tempfile
import tracemalloc
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import torch
from scipy.spatial.distance import pdist
from support.capture import LABELS, Net, assert_points, mlp, noise, sequences
from torch import nn

import manicap as mc
from manicap.capture import store, tables


@pytest.fixture
def files(monkeypatch):
    """Every temporary file made during the test."""
    made, make = [], tempfile.TemporaryFile
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **options: made.append(make(**options)) or made[-1])
    return made


def wide():
    return nn.Sequential(nn.Linear(3, 2500), nn.Tanh(), nn.Linear(2500, 2))


@pytest.mark.parametrize("memory", [0, 1e5])
def test_wide_layers_keep_every_distance(monkeypatch, memory):
    monkeypatch.setattr(store, "_BLOCK_VALUES", 1)
    model, xs = wide(), sequences()
    layers = mc.extract(model, xs, LABELS, reduce="mean", memory=memory)
    direct = torch.stack([model[:2](x).mean(0) for x in xs]).detach()
    assert layers["1"].n_features == 2500
    assert layers["1"].points.shape[1] <= 8
    np.testing.assert_allclose(pdist(layers["1"].points), pdist(direct), rtol=1e-6)
    assert_points(layers["2"], [model(x).mean(0) for x in xs])


def test_blocks_of_very_different_scale_keep_their_weights(monkeypatch):
    monkeypatch.setattr(store, "_BLOCK_VALUES", 1)
    x = noise(8, 2048).double()
    x[:, 1024:] *= 1e-40
    points = mc.extract(nn.Identity(), x, LABELS, memory=0)["input"].points
    np.testing.assert_allclose(pdist(points), pdist(x), rtol=1e-10)


def test_spilling_changes_no_measure():
    model, x, labels = wide(), noise(60, 3), np.arange(60) % 6
    held, spilled = (mc.extract(model, x, labels, memory=memory)["1"] for memory in (1e9, 0))
    expected = mc.total_dimension(held).participation_ratio
    assert mc.total_dimension(spilled).participation_ratio == pytest.approx(expected, rel=1e-9)


def test_memory_stays_within_the_budget(monkeypatch):
    monkeypatch.setattr(store, "_BLOCK_VALUES", 2**16)
    model, x = nn.Sequential(nn.Linear(2, 50_000)), noise(64, 2)  # 12.8 MB
    tracemalloc.start()
    try:
        layers = mc.extract(model, x, np.arange(64) % 2, memory=1e6, batch_size=4)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert layers["0"].n_features == 50_000
    assert peak < 4e6


def test_files_last_only_while_they_are_needed(files, tmp_path):
    layers = mc.extract(wide(), noise(8, 3), LABELS, memory=0, spill_dir=tmp_path)
    assert sorted(file.closed for file in files) == [False, True]
    del layers
    gc.collect()
    assert all(file.closed for file in files)
    assert not list(tmp_path.iterdir())


def test_files_are_removed_after_an_error(files, tmp_path):
    with pytest.raises(mc.InputError, match="unequal length") as caught:
        mc.extract(wide(), sequences(), LABELS, memory=0, spill_dir=tmp_path)
    assert caught.traceback
    assert [file.closed for file in files] == [True]
    assert not list(tmp_path.iterdir())


def test_disk_space_is_checked_before_the_run(monkeypatch, tmp_path):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    sizes = []
    model = Net(lambda m, x: sizes.append(len(x)) or m.body(x), body=mlp())
    with pytest.raises(mc.InputError, match="spill_dir"):
        mc.extract(model, noise(8, 4), LABELS, memory=0, spill_dir=tmp_path)
    assert max(sizes) == 3


def test_the_default_folder_is_not_in_ram(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    mounts = [SimpleNamespace(mountpoint="/", fstype="ext4")]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: mounts)
    assert tables.spill_folder(None) == tmp_path
    mounts.append(SimpleNamespace(mountpoint=str(tmp_path.parent), fstype="tmpfs"))
    assert not tables.spill_folder(None).is_relative_to(tmp_path.parent)


@pytest.mark.parametrize("memory", [0, 1e9])
def test_broken_layers_do_not_lose_the_others(memory):
    model = Net(
        lambda m, x: (m.nan(x), m.constant(x), m.good(x)),
        nan=Net(lambda _, x: x.log()),
        constant=Net(lambda _, x: x * 0 + 1),
        good=nn.Tanh(),
    )
    layers = mc.extract(model, noise(8, 40), LABELS, memory=memory)
    results = mc.analyze(layers, measures="total_dimension", control=False)
    errors = results.to_pandas().set_index("layer")["error"]
    assert "nan" in errors["nan"].lower()
    assert "constant" in errors["constant"]
    assert errors[["input", "good"]].isna().all()
