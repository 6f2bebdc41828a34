import numpy as np
import pytest
from support.study import clusters

import manicap as mc

QUICK = {"measures": "capacity", "n_draws": 8, "match": True}


def sizes(results):
    return [results.settings[name] for name in ("n_manifolds", "n_points", "n_features", "repeats")]


def test_every_cell_gets_the_same_sizes_and_even_its_control_is_separable(caplog):
    areas = {
        "few": clusters(0, n_manifolds=12, n_points=20),
        "many": clusters(1, n_manifolds=8, n_points=15, n_features=90),
    }
    with caplog.at_level("INFO", "manicap"):
        results = mc.analyze(areas, **QUICK)
    table = results.to_pandas()
    assert sizes(results) == [6, 10, 40, 4]
    assert "6 manifolds × 10 points × 40 features" in caplog.text
    assert table.separable.all() and (table.n_points == 60).all() and (table.n_features == 40).all()


def test_sizes_that_the_user_gives_are_kept():
    results = mc.analyze(
        clusters(n_manifolds=12, n_points=20), n_points=16, n_features=30, repeats=2, **QUICK
    )
    assert sizes(results) == [3, 16, 30, 2]


def test_silent_neurons_do_not_count():
    manifolds = clusters(n_manifolds=2, n_points=60, n_features=50)
    table = mc.analyze(manifolds.with_points(manifolds.points * (np.arange(50) < 20)), **QUICK).to_pandas()
    assert table.capacity.notna().all() and table.n_points[0] <= 1.8 * 20


@pytest.mark.parametrize(("counts", "kept"), [((9, 9, 9, 7), [4, 7]), ((9, 9, 9, 2), [3, 9])])
def test_a_small_manifold_sets_the_size_unless_it_is_far_smaller(counts, kept):
    labels = np.repeat(np.arange(4), counts)
    manifolds = mc.Manifolds(np.random.default_rng(0).normal(size=(len(labels), 60)), labels)
    assert sizes(mc.analyze(manifolds, **QUICK))[:2] == kept
