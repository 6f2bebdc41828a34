"""Where the mean-field measure puts its origin, and where a study withholds it."""

import numpy as np
from support.populations import Simulated

import manicap as mc


def test_repeating_a_manifolds_points_moves_no_other_manifold():
    manifolds = Simulated(n_manifolds=4, strength=2).sample(0)
    larger = manifolds.take(np.concatenate([np.arange(40), np.tile(np.arange(10), 9)]))
    before, after = (mc.meanfield(each, n_draws=1000).per_manifold for each in (manifolds, larger))
    np.testing.assert_allclose(after.radius, before.radius, rtol=0.05)


def test_a_study_gives_no_values_where_pairs_cannot_be_separated(device):
    rich = Simulated(n_manifolds=6, n_points=20, n_features=60, strength=0.3).sample(0)
    flat = rich.points[:, :3] @ np.random.default_rng(0).standard_normal((3, 60))
    silent = rich.points * (rich.codes == 0)[:, None]
    layers = {"rich": rich.points, "few": rich.points[:, :4], "flat": flat, "silent": silent}
    layers = {name: rich.with_points(points) for name, points in layers.items()}
    results = mc.analyze(layers, measures="meanfield", control=False, center_rank=0, device=device)
    table = results.to_pandas().set_index("layer")
    values = table[["meanfield_capacity", "radius", "dimension", "center_correlation"]]
    assert values.loc["rich"].notna().all() and values.drop("rich").isna().all(axis=None)
    assert "--match" in table.reason["few"]
    assert set(results.per_manifold.layer) == {"rich"}
    assert mc.meanfield(layers["few"]).capacity > 0


def test_the_floor_counts_copies_once():
    manifolds = Simulated(n_points=10).sample(0)
    twice = manifolds.take(np.tile(np.arange(80), 2))
    assert mc.analyze(twice, measures="meanfield", control=False).to_pandas().lower_bound.tolist() == [0.2]
