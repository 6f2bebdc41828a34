import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist

import manicap as mc

sizes = st.lists(st.integers(1, 9), min_size=2, max_size=8)


def numbered(sizes, n_features=5):
    """Each point's first feature is its row."""
    points = np.random.default_rng(0).standard_normal((sum(sizes), n_features))
    points[:, 0] = np.arange(len(points))
    return mc.Manifolds(points, [f"m{index}" for index, size in enumerate(sizes) for _ in range(size)])


@given(sizes, st.integers(1, 1500))
def test_the_gram_matrix_is_that_of_the_centred_points(sizes, n_features):
    manifolds = numbered(sizes, n_features)
    centered = manifolds.points - manifolds.points.mean(axis=0)
    expected = centered @ centered.T
    np.testing.assert_allclose(
        manifolds.cloud().gram()[0], expected / np.diagonal(expected).mean(), atol=1e-12
    )


@given(sizes, st.integers(0, 99))
def test_shuffling_keeps_the_points_and_the_sizes(sizes, seed):
    manifolds = numbered(sizes)
    shuffled = manifolds.shuffled(rng=seed)
    assert shuffled.points is manifolds.points
    assert sorted(shuffled.labels) == sorted(manifolds.labels)


@given(sizes, st.integers(1, 9), st.integers(0, 99))
def test_a_subsample_has_distinct_points_under_their_own_labels(sizes, n_points, seed):
    manifolds = numbered(sizes)
    if sorted(sizes)[-2] < n_points:
        with pytest.raises(mc.InputError, match="Ask for fewer"):
            manifolds.subsample(n_manifolds=2, n_points=n_points)
        return
    sample = manifolds.subsample(n_manifolds=2, n_points=n_points, rng=seed)
    rows = sample.points[:, 0].astype(int)
    assert sample.sizes.tolist() == [n_points] * 2 and len(set(rows)) == len(rows)
    assert (sample.labels == manifolds.labels[rows]).all()


def test_a_projection_keeps_distances_roughly():
    manifolds = numbered([5, 5], 3000)
    projected = manifolds.project(1000)
    assert projected.n_features == 1000 and manifolds.project(5000) is manifolds
    np.testing.assert_allclose(pdist(projected.points), pdist(manifolds.points), rtol=0.1)


def test_arrays_and_inner_products_give_the_same_manifolds():
    manifolds = numbered([3, 4, 2], 20)
    arrays = {
        name: manifolds.points[rows] for name, rows in zip(manifolds.names, manifolds.members, strict=True)
    }
    for other in (
        mc.Manifolds.from_arrays(arrays, feature_axis=1),
        mc.Manifolds.from_arrays(array.T for array in arrays.values()),
        mc.Manifolds.from_gram(manifolds.points @ manifolds.points.T, manifolds.labels),
    ):
        assert (other.codes == manifolds.codes).all()
        np.testing.assert_allclose(pdist(other.points), pdist(manifolds.points))
    with pytest.raises(mc.InputError, match="feature_axis"):
        mc.Manifolds.from_arrays(arrays)
