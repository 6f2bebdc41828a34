import numpy as np
import pytest
from scipy.stats import sem
from support.study import clusters, layers

import manicap as mc
from manicap.study.repeats import combine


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


def test_repeats_that_agree_by_chance_keep_the_error_of_their_draws():
    rows = [{"capacity": 0.2, "capacity_se": 0.02, "error": None}] * 4
    assert combine(rows) == {"capacity": 0.2, "capacity_se": pytest.approx(0.01), "error": None}


def test_one_inseparable_repeat_leaves_no_capacity():
    good = {"capacity": 0.2, "capacity_se": 0.02, "separable": True, "error": None}
    bad = {"capacity": None, "capacity_se": None, "separable": False, "error": None}
    assert combine([good, bad, good]) == {"separable": False, "error": None}
