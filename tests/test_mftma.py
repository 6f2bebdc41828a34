import numpy as np
import pytest
import torch
from scipy.optimize import nnls
from torch import nn

import manicap as mc
from manicap import mftma


def arrays(sizes=(6, 9, 6, 7, 8, 6), n_features=60):
    generator = np.random.default_rng(0)
    return [
        generator.standard_normal((n_features, 1)) + generator.standard_normal((n_features, m)) for m in sizes
    ]


def test_single_manifolds_give_the_authors_values(shared):
    with np.load(shared / "reference" / "anchors.npz") as saved:
        cases = {name.split("/")[0] for name in saved}
        assert len(cases) == 10
        for case in cases:
            points, draws, margin = (saved[f"{case}/{name}"] for name in ("points", "draws", "margin"))
            found = mftma.each_manifold_analysis_D1(points, margin, 100, t_vec=draws)
            assert found[0] == pytest.approx(saved[f"{case}/expected"][0], abs=1e-6), case
            # Relative, since the authors' solver leaves the radius of "wide" 4e-4 from the exact 6.1457.
            np.testing.assert_allclose(found, saved[f"{case}/expected"], rtol=1e-4, err_msg=case)
            anchors = []
            for draw in draws.T + margin * np.eye(len(draws))[-1]:
                weights, _ = nnls(points, draw)
                anchors.append(
                    points @ weights / weights.sum() if weights.any() else points[:, np.argmax(draw @ points)]
                )
            assert found[1] == pytest.approx(np.sqrt(np.var(anchors, axis=0).sum()), abs=1e-6), case


@pytest.mark.parametrize(
    ("analysis", "rank"), [(mftma.manifold_analysis_corr, "auto"), (mftma.manifold_analysis, 0)]
)
def test_capacities_are_manicaps_in_the_order_of_the_arrays(analysis, rank):
    equal = arrays(sizes=[7] * 6)  # or the two would have different origins
    capacity, radius, dimension, *rest = analysis(equal, 0.2, 20_000)
    ours = mc.meanfield(mc.Manifolds.from_arrays(equal), n_draws=20_000, margin=0.2, center_rank=rank)
    np.testing.assert_allclose(capacity, ours.per_manifold.capacity, rtol=0.04)
    assert radius.shape == dimension.shape == (6,)
    assert rest == ([ours.center_correlation, ours.center_rank] if rank else [])


def test_given_draws_are_used():
    draws = [np.random.default_rng(1).standard_normal((x.shape[1] + 1, 50)) for x in arrays()]
    once, doubled = (mftma.manifold_analysis(arrays(), 0, 50, [s * t for t in draws])[0] for s in (1, 2))
    np.testing.assert_allclose(once, 4 * doubled, rtol=1e-6)
    with pytest.raises(mc.InputError, match=r"shape \(10, 50\)"):
        mftma.manifold_analysis(arrays(), 0, 50, [draws[0]] * 6)


def test_total_dimension_and_simulated_capacity():
    manifolds = mc.Manifolds.from_arrays(arrays())
    ours = mc.total_dimension(manifolds, explained=0.8)
    expected = (ours.participation_ratio, ours.explained_variance_dimension, 60)
    assert mftma.alldata_dimension_analysis(arrays(), perc=0.8) == expected
    assert mftma.alldata_dimension_analysis([np.hstack(arrays())], 0.8) == expected
    capacity, n_manifolds, critical, dimensions, fractions = mftma.manifold_simcap_analysis(
        arrays(), 21, seed=3
    )
    assert (
        capacity
        == n_manifolds / critical
        == mc.empirical_capacity(manifolds, n_dichotomies=21, rng=3).capacity
    )
    assert np.interp(critical, dimensions, fractions) == pytest.approx(0.5)


@pytest.fixture
def dataset():
    labels = torch.arange(120) % 10
    noise = torch.randn(120, 2, 6, 6, generator=torch.Generator().manual_seed(0))
    return torch.utils.data.TensorDataset(labels[:, None, None, None] + 0.1 * noise, labels)


class Twice(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Conv2d(2, 3, 3), nn.ReLU(inplace=True), nn.Dropout())
        self.squash, self.unused = nn.Tanh(), nn.Linear(2, 2)

    def forward(self, images):
        return self.squash(self.squash(self.body(images)))


def test_manifold_data_holds_one_class_a_batch_and_follows_its_seed(dataset):
    def classes(**options):
        batches = mftma.make_manifold_data(dataset, 4, 5, **options)
        assert all(batch.shape == (5, 2, 6, 6) and batch.std() < 0.2 for batch in batches)
        return [round(batch.mean().item()) for batch in batches]

    assert classes() == [0, 1, 2, 3]
    assert classes(max_class=10, seed=1) == classes(max_class=10, seed=1) != classes(max_class=10, seed=2)
    with pytest.raises(mc.InputError, match="has 12 examples"):
        mftma.make_manifold_data(dataset, 4, 13)


def test_the_extractor_keeps_what_later_layers_overwrite(dataset):
    model, batches = Twice(), mftma.make_manifold_data(dataset, 3, 5)
    found = mftma.extractor(model, batches)
    kinds = ["0_Input", "1_Conv2d", "2_ReLU", "3_Dropout", "4_Tanh", "4_Tanh#2"]
    assert list(found) == [f"layer_{kind}" for kind in kinds] and model.training
    np.testing.assert_array_equal(found["layer_1_Conv2d"][2], model.body[0](batches[2]).detach())
    np.testing.assert_array_equal(found["layer_3_Dropout"], found["layer_2_ReLU"])
    assert list(mftma.extractor(model, batches, layer_types=["ReLU"])) == ["layer_0_Input", "layer_2_ReLU"]


def test_analyze_is_the_other_functions_in_turn(dataset):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        model = Twice()
    results = mftma.analyze(model, dataset, 6, 5, n_t=50, verbose=False)
    layers = mftma.extractor(model, mftma.make_manifold_data(dataset, 6, 5))
    assert list(results) == list(layers)
    expected = mftma.manifold_analysis_corr([x.reshape(5, -1).T for x in layers["layer_1_Conv2d"]], 0, 50)
    for found, value in zip(results["layer_1_Conv2d"].values(), (*expected, 48), strict=True):
        np.testing.assert_allclose(found, value, rtol=1e-3)
    assert list(mftma.analyze(model, dataset, 6, 5, layer_nums=[2], verbose=False)) == ["layer_2_ReLU"]


def test_a_dead_layer_is_named_and_costs_no_other(dataset, caplog):
    model = nn.Sequential(nn.Flatten(), nn.Linear(72, 1), nn.Softmax(1))
    results = mftma.analyze(model, dataset, 4, 5, verbose=False)
    assert np.isnan(results["layer_3_Softmax"]["capacity"]).all() and "layer_3_Softmax" in caplog.text
    assert (results["layer_1_Flatten"]["capacity"] > 0).all()
    with pytest.raises(mc.InputError, match="Flatten, Linear, Softmax"):
        mftma.extractor(model, [], layer_types=["linear"])


def test_the_number_of_draws_is_checked_even_if_they_are_given():
    with pytest.raises(mc.InputError, match="n_t"):
        mftma.each_manifold_analysis_D1(np.ones((3, 4)), 0, -1, t_vec=np.ones((3, 5)))


def test_unequal_manifolds_are_centred_on_the_mean_of_all_points():
    generator = np.random.default_rng(0)
    arrays = [generator.normal(size=(30, 1)) + 0.3 * generator.normal(size=(30, size)) for size in (60, 5, 5)]
    # The mean lies close to the largest manifold, whose radius is measured in that short distance.
    origin = np.hstack(arrays).mean(axis=1)
    distances = [np.linalg.norm(array.mean(axis=1) - origin) for array in arrays]
    shapes = [
        (array - array.mean(axis=1, keepdims=True)) / far
        for array, far in zip(arrays, distances, strict=True)
    ]
    draws = generator.normal(size=(31, 50))
    expected = mftma.each_manifold_analysis_D1(np.vstack([shapes[0], np.ones(60)]), 0, 50, t_vec=draws)
    found = mftma.manifold_analysis(arrays, 0, 50, t_vecs=[draws, draws[:6], draws[:6]])
    assert [values[0] for values in found] == pytest.approx(expected)
