"""The torch path gives the CPU's numbers, alone and in stacks, and leaves points where they are."""

import os
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support.study import clusters

import manicap as mc
from manicap.data import devices
from manicap.measures import registry
from manicap.study import executors


@pytest.fixture
def other(device):
    if device == "cpu":
        pytest.skip("the CPU is the reference")
    return device


@pytest.fixture(autouse=True)
def no_falling_back(caplog):
    yield
    assert not [record for record in caplog.get_records("call") if "with the CPU" in record.getMessage()]


def layer(seed, *, width=50, sizes=(7, 7, 7, 5, 5, 9, 7, 7), spread=1.0):
    generator = np.random.default_rng(seed)
    codes = np.repeat(np.arange(len(sizes)), sizes)
    centers = generator.standard_normal((len(sizes), width)) + 3 * generator.standard_normal((len(sizes), 1))
    return centers[codes] + spread * generator.standard_normal((len(codes), width)), codes


def assert_same(found, expected, *, in_a_plane=None):
    """In a layer of two dimensions, rounding alone moves the geometry of the anchors, even on the CPU."""
    for table in ("to_pandas", "per_manifold"):
        ours, theirs = (getattr(results, table) for results in (found, expected))
        ours, theirs = ((each() if callable(each) else each).copy() for each in (ours, theirs))
        if in_a_plane:
            of_anchors = ours.filter(regex="pair_(radius|dimension|utility)|axis_alignment").columns
            for each in (ours, theirs):
                each.loc[each.layer == in_a_plane, of_anchors] = np.nan
        errors = [name for name in ours if name.endswith("_se")]
        pd.testing.assert_frame_equal(ours.drop(columns=errors), theirs.drop(columns=errors), rtol=2e-3)


@pytest.mark.parametrize("width", [6, 40, 200])
def test_every_measure_agrees(other, width):
    manifolds = mc.Manifolds(*layer(0, width=width))
    options = {"measures": "all", "n_draws": 60, "n_dichotomies": 5, "margin": 0.1, "control": False}
    assert_same(
        mc.analyze(manifolds, device=other, **options), mc.analyze(manifolds, device="cpu", **options)
    )


@pytest.mark.parametrize("launch", [0, 20_000, 1e9])
def test_steps_left_to_the_host_change_nothing(other, launch, monkeypatch):
    monkeypatch.setattr("manicap.tensors.LAUNCH", {"cpu": launch, "cuda": launch})
    layers = {str(seed): mc.Manifolds(*layer(seed, width=40)) for seed in range(3)}
    layers["alone"] = mc.Manifolds(*layer(0, width=41))
    options = {
        "measures": "all" if launch else "meanfield",
        "n_draws": 20,
        "n_dichotomies": 3,
        "control": False,
    }
    assert_same(mc.analyze(layers, device=other, **options), mc.analyze(layers, device="cpu", **options))


@pytest.mark.parametrize("size", [1, 16, 20, 50, 128])
def test_tritons_kernel_solves_as_torch_does(card, size):
    import torch

    from manicap.solvers.gpu import anchors

    if card.type != "cuda" and not os.environ.get("TRITON_INTERPRET"):
        pytest.skip("Triton needs a GPU, or TRITON_INTERPRET=1")
    triton = pytest.importorskip("manicap.solvers.gpu.anchors_triton")
    generator = np.random.default_rng(size)
    points = np.append(generator.standard_normal((2, size, 40)) / 5, np.ones((2, size, 1)), axis=2)
    grams, targets = (
        torch.tensor(rows @ points.mT, device=card)
        for rows in (points, generator.standard_normal((2, 3, 41)))
    )
    floors = torch.full((2, 1), 1e-10, dtype=torch.float64, device=card)
    found, expected = (
        solve(grams, targets, floors) @ grams for solve in (triton.active_set, anchors.active_set)
    )
    torch.testing.assert_close(found, expected, rtol=0, atol=1e-8)


def test_a_constant_cell_leaves_the_others_in_one_stack(other, monkeypatch):
    sizes, measure = [], registry.registered()["total_dimension"]
    counted = replace(
        measure,
        function=lambda stack, **options: sizes.append(stack.n_cells) or measure.function(stack, **options),
    )
    monkeypatch.setitem(registry._registered, "total_dimension", counted)
    layers = {str(seed): mc.Manifolds((seed != 3) * layer(seed)[0], layer(seed)[1]) for seed in range(8)}
    table = mc.analyze(layers, measures="total_dimension", control=False, device=other).to_pandas()
    assert sizes == [7, 1] and table.layer[table.error.notna()].tolist() == ["3"]


def test_products_stay_precise_when_a_program_allows_tf32(other):
    import torch

    from manicap.solvers.admm_steps import invert_on_plane

    manifolds = mc.Manifolds(*layer(0))
    torch.set_float32_matmul_precision("high")
    try:
        gram = manifolds.cloud(devices.named_device(other)).gram()
        assert invert_on_plane(gram, torch.ones_like(gram[:, 0]))[1].dtype == torch.float64
        found = mc.capacity(manifolds, n_draws=20, device=other)
    finally:
        torch.set_float32_matmul_precision("highest")
    assert found.capacity == pytest.approx(mc.capacity(manifolds, n_draws=20).capacity, rel=2e-3)


def test_pairs_agree(other):
    manifolds = mc.Manifolds(*layer(0, sizes=(4, 4, 3, 4)))
    found, expected = (mc.pairwise_capacity(manifolds, n_draws=50, device=each) for each in (other, "cpu"))
    pd.testing.assert_frame_equal(found, expected, rtol=2e-3)


def test_real_layers_agree(other, shared):
    with np.load(shared / "reference" / "words.npz") as saved:
        manifolds = mc.Manifolds(saved["layer_04"], saved["labels"]).subsample(n_manifolds=20, n_points=10)
    assert_same(mc.analyze(manifolds, device=other), mc.analyze(manifolds, device="cpu"))


@pytest.mark.parametrize("width", [45, 80])
def test_unlike_cells_share_a_stack_and_keep_their_own_results(other, width, monkeypatch):
    points = {name: layer(seed, width=width)[0] for seed, name in enumerate("abcdefg")}
    points["b"][:, 35:] = 0  # a lower rank
    points["c"][:, 2:] = 0  # not separable
    points["d"][3] = points["d"][30]  # one point in two manifolds
    points["e"] = layer(9, width=width, spread=0.05)[0]
    points["dead"], points["nan"] = 0 * points["a"], np.where(points["a"] > 3, np.nan, points["a"])
    points["narrow"] = points["a"][:, :40]
    layers = {name: mc.Manifolds(values, layer(0)[1]) for name, values in points.items()}
    monkeypatch.setattr(executors, "MOST_IN_STACK", 7)
    found, expected = (mc.analyze(layers, n_draws=40, device=each) for each in (other, "cpu"))
    assert_same(found, expected, in_a_plane="c")


def test_cells_of_a_stack_stop_drawing_when_each_is_precise_enough(other):
    layers = {
        str(spread): mc.Manifolds(*layer(0, width=150, sizes=[6] * 20, spread=spread)) for spread in (2, 9)
    }
    options = {"measures": "capacity", "control": False}
    assert_same(mc.analyze(layers, device=other, **options), mc.analyze(layers, device="cpu", **options))


def test_samples_of_a_stack_are_resumed_on_the_cpu(other, tmp_path, caplog):
    layers = {str(seed): clusters(seed) for seed in range(3)}
    options = {"n_points": 4, "repeats": 2, "n_draws": 20, "out": tmp_path}
    first = mc.analyze(layers, device=other, **options)
    with caplog.at_level("INFO", "manicap"):
        assert mc.analyze(layers, device="cpu", **options).to_pandas().equals(first.to_pandas())
    assert "3 of 3 cells were already measured" in caplog.text


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int16", "uint16"])
def test_tensors_stay_on_their_card(card, dtype):
    import torch

    points, labels = layer(0)
    tensor = torch.tensor(10 * (points - points.min()), device=card).to(getattr(torch, dtype))
    manifolds = mc.Manifolds(tensor, labels)
    assert (manifolds.points.data_ptr() == tensor.data_ptr()) == (dtype != "uint16")  # which is converted
    parts = [part.T for part in tensor.split(np.bincount(labels).tolist())]
    for derived in (manifolds.subsample(n_points=5), manifolds.project(9), mc.Manifolds.from_arrays(parts)):
        assert derived.points.device == tensor.device
    expected = mc.meanfield(mc.Manifolds(tensor.double().cpu().numpy(), labels)).capacity
    assert mc.meanfield(manifolds).capacity == pytest.approx(expected, rel=1e-4)
    assert mc.meanfield(manifolds, device="cpu").capacity == pytest.approx(expected, rel=1e-9)


def test_activations_stay_on_the_models_card_while_they_fit(card, monkeypatch):
    import torch

    torch.set_default_device(None)  # batches are put together there, whatever the model's device
    model = torch.nn.Sequential(torch.nn.Linear(50, 60), torch.nn.Linear(60, 400)).to(card)
    inputs, labels = layer(0)
    inputs = torch.tensor(inputs, dtype=torch.float32)
    layers, on_host = (mc.extract(model, inputs, labels, device=each) for each in ("auto", "cpu"))
    assert {layers[name].points.device.type for name in layers} == {card.type}
    assert all(isinstance(on_host[name].points, np.ndarray) for name in layers)
    monkeypatch.setattr("manicap.capture.store.free_bytes", lambda _: 3 * 54 * 4 * 120)
    spilled = mc.extract(model, inputs, labels, memory=0)
    assert [isinstance(spilled[name].points, np.ndarray) for name in spilled] == [False, False, True]
    expected = mc.analyze(on_host, n_draws=20)
    for kept in (layers, spilled):
        assert_same(mc.analyze(kept, n_draws=20), expected)


@pytest.mark.parametrize(
    ("name", "message"), [("gpu", "auto, cpu, cuda"), ("mps", "double precision"), ("cuda:99", "torch")]
)
def test_a_device_that_is_not_there_is_named(name, message):
    with pytest.raises(mc.ManicapError, match=message):
        mc.capacity(clusters(), device=name)


def test_auto_wakes_a_card_only_for_work_that_repays_it_and_fits(monkeypatch):
    torch = pytest.importorskip("torch")
    monkeypatch.setattr(devices, "may_have_gpu", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(devices, "named_device", lambda name: name)
    monkeypatch.setattr(devices, "free_bytes", lambda _: 8e9)
    monkeypatch.setattr(devices, "_trusted", {"cuda": True})
    small, large, huge = (devices.Cost(*cost) for cost in [(0.5, 1e8), (100, 1e9), (100, 2e10)])
    assert [devices.choose_device("auto", None, cost) for cost in (small, large, huge)] == [
        "cpu",
        "cuda",
        "cpu",
    ]
    assert devices.choose_device("auto", None, small, 100_000) == "cuda"
