import numpy as np
import pytest

from manicap.stats.folds import Folds


@pytest.mark.parametrize(
    ("n_manifolds", "n_points", "groups"),
    [(2, 8, None), (3, 100, None), (4, 24, "crossed"), (4, 24, "nested")],
)
def test_the_variance_of_a_mean_is_that_between_independent_samples(n_manifolds, n_points, groups):
    generator, codes = np.random.default_rng(0), np.repeat(np.arange(n_manifolds), n_points)
    rows = np.arange(len(codes))
    blocks = rows // 3 if groups else rows
    grouping = {None: None, "crossed": rows % n_points // 3, "nested": blocks}[groups]
    means, variances = [], []
    for _ in range(1500):
        # The manifolds' own differences are no noise, but an offset that a group shares is.
        values = 5 * codes + generator.normal(size=len(rows))
        values += generator.normal(size=len(rows))[grouping] if groups else 0
        folds = Folds.deal(codes, blocks, grouping, 1, ["points"], generator)
        changes = -np.bincount(blocks, values) / (len(rows) - n_manifolds * np.bincount(blocks))
        means.append(values.mean())
        variances.append(folds.replicates(points=folds.sum_blocks(changes)).spread()[0] ** 2)
    assert np.mean(variances) == pytest.approx(np.var(means), rel=0.12)


def test_manifolds_of_one_block_each_give_no_interval():
    codes = np.repeat(np.arange(3), 4)
    folds = Folds.deal(codes, codes, codes, 1, ["points"], np.random.default_rng(0))
    assert np.isnan(folds.replicates(points=folds.sum_blocks(np.ones(3))).interval(1.0)).all()
