import numpy as np
import pytest
from scipy.stats import sem
from support.study import Toy, clusters, layers

import manicap as mc


def test_repeats_average_the_same_samples_of_every_layer(before_measure):
    data, samples = layers(2, n_manifolds=8, n_points=6), []
    before_measure("total_dimension", samples.append)
    results = mc.analyze(data, n_manifolds=5, n_points=3, repeats=4, n_draws=20, n_jobs=1)

    def rows(sample, whole):
        return tuple(np.flatnonzero(np.isin(whole.points[:, 0], sample.cloud.points[0, :, 0])))

    chosen = [rows(sample, data["layer0"]) for sample in samples[:4]]
    assert chosen == [rows(sample, data["layer1"]) for sample in samples[4:]]
    assert len(set(chosen)) == 4
    row = results.to_pandas().iloc[0]
    ratios = [
        mc.total_dimension(mc.Manifolds(s.cloud.points[0], s.codes)).participation_ratio for s in samples[:4]
    ]
    assert (row.n_manifolds, row.n_points, row.n_repeats) == (5, 15, 4)
    assert (row.participation_ratio, row.participation_ratio_se) == pytest.approx(
        (np.mean(ratios), sem(ratios))
    )
    labels = results.per_manifold.query("layer == 'layer0' and control == 'none'").label
    assert sorted(labels) == sorted({name for sample in samples for name in sample.names})


def test_data_with_nothing_to_spare_is_measured_once(caplog):
    manifolds = clusters().take(np.arange(23))
    row = mc.analyze(manifolds, n_points=4, repeats=5, n_draws=20).to_pandas().iloc[0]
    assert row.n_repeats == 1
    assert row.capacity == mc.capacity(manifolds.take(np.arange(20)), n_draws=20).capacity
    assert "nothing to resample" in caplog.text
    assert "Left out 1 of the 6 manifolds" in caplog.text


def test_repeats_that_agree_by_chance_keep_the_error_of_their_draws(own_measure):
    own_measure(lambda stack, rng: Toy(0.2, 0.02))
    row = mc.analyze(clusters(), measures="toy", n_points=3, repeats=4).to_pandas().iloc[0]
    assert (row.toy, row.toy_se) == pytest.approx((0.2, 0.01))


def test_a_repeat_that_fails_costs_only_that_repeat(own_measure):
    def fails_first(stack, rng):
        if rng == 0:
            raise mc.ConvergenceError("Stuck.")
        return Toy(0.2, 0.02)

    own_measure(fails_first)
    results = mc.analyze(clusters(), measures="toy", n_points=3, repeats=4)
    row = results.to_pandas().iloc[0]
    assert (row.toy, row.incomplete, row.error) == (0.2, "toy: 3 of 4 repeats", "Stuck.")
    assert "0.200†" in results.summary()


@pytest.mark.parametrize(("n_spoilt", "has_mean"), [(1, True), (9, False)])
def test_a_mean_of_the_separable_repeats_is_marked_and_one_of_a_minority_is_withheld(n_spoilt, has_mean):
    whole = clusters(n_manifolds=3, n_points=12)
    points = whole.points.copy()
    points[:n_spoilt] = points[12 : 12 + n_spoilt]  # a sample that takes both is not separable
    results = mc.analyze(
        whole.with_points(points), measures="capacity", n_points=6, repeats=20, n_draws=10, control=False
    )
    row = results.to_pandas().iloc[0]
    assert not row.separable and 0 <= row.n_separable < 20
    assert np.isfinite(row.capacity) == has_mean == (row.n_separable >= 10)
    assert row.incomplete == (f"capacity: {row.n_separable} of 20 repeats" if has_mean else None)
    assert ("†" in results.summary()) == has_mean
