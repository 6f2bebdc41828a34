"""The probe and few-shot accuracy never test on what they learned from."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from support.populations import Simulated

import manicap as mc
from manicap.measures.holdout import hold_out


@given(st.integers(0, 10_000), st.integers(2, 6), st.sampled_from([None, 3, 10, 40]), st.integers(1, 3))
def test_no_group_and_no_copy_is_on_both_sides(seed, n_manifolds, n_groups, n_examples):
    generator = np.random.default_rng(seed)
    points, labels = generator.integers(400, size=(80, 1)), generator.integers(n_manifolds, size=80)
    groups = n_groups and generator.integers(n_groups, size=80)
    assume(np.bincount(labels).min() >= 8)
    manifolds = mc.Manifolds(points, labels, groups=groups)
    splits = hold_out(manifolds, 20, 0.3, n_examples, generator)
    for trained, tested in zip(splits.trained, splits.tested, strict=True):
        assert not set(points[trained, 0]) & set(points[tested, 0])
        assert groups is None or not set(groups[trained]) & set(groups[tested])
        assert np.bincount(labels[trained], minlength=n_manifolds).min() >= n_examples
    assert np.bincount(labels, splits.weights.sum(axis=0)) == pytest.approx(1 / n_manifolds)


@pytest.mark.parametrize("groups", [None, "crossed", "nested"])
def test_each_manifold_gives_its_share_to_every_split(groups):
    manifolds = Simulated(n_manifolds=4, n_points=20, groups=groups).sample(0)
    splits = hold_out(manifolds, 10, 0.2, 1, np.random.default_rng(0))
    assert (splits.by_manifold(splits.tested) == 4).all()


@pytest.mark.parametrize("link", ["crossed", "nested", "copies"])
def test_meaningless_labels_of_alike_points_are_at_chance(link, device):
    generator = np.random.default_rng(0)
    blocks = np.repeat(np.arange(80), 3)
    points = generator.standard_normal((80, 60))[blocks]
    points += 0.1 * (link != "copies") * generator.standard_normal(points.shape)
    groups = {"crossed": blocks // 4, "nested": blocks, "copies": None}[link]
    manifolds = mc.Manifolds(points, blocks % 4, groups=groups, sampled="points")
    assert mc.probe(manifolds, device=device).accuracy == pytest.approx(0.25, abs=0.13)
    found = mc.few_shot(manifolds, device=device)
    assert (found.accuracy, found.predicted_accuracy) == pytest.approx((0.5, 0.5), abs=0.05)


def test_meaningless_blocks_of_a_scan_are_at_chance(shared):
    with np.load(shared / "data" / "recordings" / "haxby.npz") as saved:
        scan = mc.Manifolds(saved["slice"], saved["category"], groups=saved["run"], sampled="points").cached()
    low, high = mc.probe(scan.shuffled()).interval
    assert low < 1 / 8 < high < 0.25
    assert mc.probe(scan).interval[0] > 0.4


@pytest.mark.parametrize(
    ("rows", "groups", "cause"),
    [
        ([0, 1, 2, 3, 4, 5], [0, 0, 0, 1, 2, 3], "'a' has 3 in 1 group"),
        ([0, 1, 2, 3, 3, 3], None, "'b' has 3, of which only 1 differ"),
    ],
)
def test_a_manifold_that_cannot_be_split_is_named(rows, groups, cause):
    with pytest.raises(mc.InputError, match=cause):
        mc.probe(mc.Manifolds(np.eye(6)[rows], list("aaabbb"), groups=groups))
