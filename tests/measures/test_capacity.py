"""Exact capacity: its estimator, splits, permutations, intervals, and points that are hard to solve."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.coverage import coverage
from support.populations import BOTH, POINTS, Simulated
from support.problems import cone_length, nnls_dimension

import manicap as mc
from manicap.data.devices import named_device
from manicap.data.stack import Stack
from manicap.measures import exact
from manicap.measures.splits import Splits, check_splits


def plain_dimension(manifolds, sides, count=150):
    """The mean and the standard error of plain draws, each solved by SciPy, for random rows of `sides`."""
    generator, points = np.random.default_rng(1), np.asarray(manifolds.points, dtype=float)
    signs = np.asarray(sides)[generator.integers(len(sides), size=count)][:, manifolds.codes]
    lengths = [cone_length(points, row, generator.standard_normal(points.shape[1])) for row in signs]
    return np.mean(lengths), np.std(lengths) / count**0.5


def assert_agree(first, second):
    error = np.hypot(first.standard_error, second.standard_error)
    assert first.capacity == pytest.approx(second.capacity, abs=3.5 * error)


def test_three_points_have_the_dimension_of_a_wedge(device):
    # One corner of a regular triangle against the others spans 60°, and a wedge has ½ + angle / π.
    found = mc.capacity(mc.Manifolds(np.eye(3), [0, 1, 2]), n_draws=2000, device=device)
    assert found.capacity == pytest.approx(3 / (1 / 2 + 1 / 3), abs=3 * found.standard_error)
    assert found.n_draws == 2000


def test_short_runs_are_unbiased_and_know_their_error():
    manifolds = Simulated("heavy-tailed", 9, 4, 50, sampled=POINTS).sample(0).cached()
    runs = [mc.capacity(manifolds, n_draws=32, rng=seed) for seed in range(120)]
    dimensions = np.array([run.critical_dimension for run in runs])
    expected, error = nnls_dimension(manifolds, 4000)
    assert dimensions.mean() == pytest.approx(expected, abs=3 * np.hypot(error, dimensions.std() / 120**0.5))
    claimed = np.sqrt(np.mean([(run.standard_error / run.capacity) ** 2 for run in runs]))
    assert np.log(dimensions).std() == pytest.approx(claimed, rel=0.2)


def test_each_split_has_the_dimension_of_plain_draws(device):
    manifolds = Simulated("gaussian", 4, 3, 20).sample(0)
    found = mc.capacity(manifolds, splits={"first": [0], "even": [0, 2]}, device=device)
    for name, sides in {"first": [1, -1, -1, -1], "even": [1, -1, 1, -1]}.items():
        expected, error = plain_dimension(manifolds, [sides])
        assert 4 / found.per_split.capacity[name] == pytest.approx(expected, abs=3.2 * error)
    assert found.critical_dimension == pytest.approx((4 / found.per_split.capacity).mean())


@pytest.mark.parametrize("splits", ["balanced", "one-vs-rest", {"few": [0, 1]}])
def test_points_without_structure_sit_on_the_floor(splits):
    found = mc.capacity(mc.synthetic.gaussian(8, 30, 400), splits=splits)
    assert found.capacity == pytest.approx(found.lower_bound, rel=0.04)


def test_copies_count_once():
    manifolds = Simulated("gaussian", 4, 6, 60, sampled=POINTS).sample(0)
    once, twice = mc.capacity(manifolds), mc.capacity(manifolds.take(np.repeat(np.arange(24), 2)))
    assert twice.lower_bound == once.lower_bound == 2 / 6
    assert_agree(once, twice)
    assert np.ptp(twice.interval) == pytest.approx(np.ptp(once.interval), rel=0.35)


@given(st.dictionaries(st.text("abc", min_size=1), st.lists(st.integers(0, 99), min_size=1), min_size=1))
def test_the_commands_text_gives_the_same_splits(splits):
    text = "; ".join(f"{name} = {', '.join(map(str, side))}" for name, side in splits.items())
    assert check_splits(text) == check_splits(splits) == check_splits(check_splits(splits))


@pytest.mark.parametrize("splits", ["", "halves", "a=", "=cat", "a=1;a=2", {}, {"a": []}, [["cat"]], 3])
def test_bad_splits_are_refused(splits):
    with pytest.raises(mc.InputError, match="splits"):
        check_splits(splits)


def test_splits_find_numbers_and_name_the_labels_that_are_absent():
    manifolds = mc.Manifolds(np.eye(3), [1.0, 2.0, 3.0])
    found = Splits.of(manifolds, "low=1,2,8;none=9;all=1,2,3")
    assert found.names == ("low",) and found.sides.tolist() == [[1, 1, -1]]
    assert "'8', '9'" in found.note and "'none', 'all'" in found.note
    with pytest.raises(mc.InputError, match=r"'cat'.*labels are '1\.0'"):
        mc.capacity(manifolds, splits={"pet": "cat"})


def test_a_split_that_is_not_separable_is_named_and_the_others_are_kept():
    corners = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    manifolds = mc.Manifolds(corners, list("abcd"))
    found = mc.capacity(manifolds, splits={"left": ["a", "b"], "xor": ["a", "d"]}, n_draws=40)
    assert not found.separable and np.isnan(found.capacity)
    assert found.per_split.capacity.isna().tolist() == [False, True]
    assert "'xor'" in found.reason and "--match" in found.reason


def test_a_study_saves_each_split_with_its_control(tmp_path):
    manifolds = Simulated("gaussian", 3, 6, 40, strength=1).sample(0)
    results = mc.analyze(manifolds, measures=["capacity"], splits="one-vs-rest")
    results.save(tmp_path / "results")
    table = mc.Results.load(tmp_path / "results").per_split
    true, shuffled = (table[table.control == control] for control in ("none", "shuffled"))
    assert sorted(true.split) == sorted(shuffled.split) == [0, 1, 2]
    assert true.capacity.min() > shuffled.capacity.max()


def test_the_null_is_the_capacity_of_each_labelling(device):
    manifolds = Simulated("poisson", 7, 6, 60).sample(0)
    codes = np.vstack([manifolds.codes, manifolds.permuted_codes([np.random.default_rng(0)] * 3)])
    stack = Stack.on(named_device(device), [manifolds])
    (found,) = exact.null(stack, np.vstack([codes, codes[1]]), rng=0, n_jobs=1)
    expected = [mc.capacity(manifolds.relabeled(row)).capacity for row in codes]
    assert found[:4] == pytest.approx(expected, rel=0.06)
    assert found[4] == pytest.approx(found[1], rel=1e-3)


@pytest.mark.parametrize(
    "population",
    [
        Simulated("gaussian", 2, 12, 40, sampled=POINTS),
        Simulated("poisson", 7, 8, 70, sampled=BOTH),
        Simulated("low-dimensional", 3, 20, 40, sampled=POINTS),
        Simulated("heavy-tailed", 3, 16, 70, sampled=BOTH, groups="nested"),
    ],
    ids=str,
)
def test_intervals_match_the_spread_over_independent_samples(population):
    results = [mc.capacity(population.sample(index), rng=index, n_jobs=1) for index in range(70)]
    found = coverage([results], "capacity")
    assert found.covered >= 0.9 and 0.85 < found.width < 1.6


def test_layers_on_the_same_points_share_their_noise():
    population = Simulated("low-dimensional", 4, 10, 200, sampled=POINTS)
    first, second = (
        mc.capacity(each.sample(0), n_draws=1000).replicates["capacity"]
        for each in (population, replace(population, strength=0.55))
    )
    assert (first - second).spread()[0] < 0.6 * np.hypot(first.spread()[0], second.spread()[0])


@pytest.mark.parametrize("n_features", [40, 70, 600])
@pytest.mark.parametrize("scale", [1e7, 1e8, 1e11])
def test_one_huge_feature_costs_a_readout_no_more_than_a_large_one(scale, n_features, device):
    manifolds = Simulated("gaussian", 5, 10, n_features, strength=1).sample(0)
    large, huge = (
        manifolds.with_points(manifolds.points * np.where(np.arange(n_features) == 3, each, 1))
        for each in (1e3, scale)
    )
    found = mc.capacity(huge, device=device)
    assert_agree(found, mc.capacity(large))
    assert found.interval[1] / found.interval[0] < 1.6


def test_a_wide_layer_keeps_its_weak_features_when_only_inner_products_are_kept():
    manifolds = Simulated("gaussian", 3, 6, 400, sampled=POINTS).sample(0)
    huge = manifolds.with_points(manifolds.points * np.where(np.arange(400) == 3, 1e8, 1))
    stack = Stack.on("cpu", [huge])
    (found,) = exact.measure(replace(stack, cloud=stack.cloud.without_points(1)), rng=0, n_jobs=1)
    assert found.capacity == mc.capacity(huge).capacity


def test_a_feature_that_drowns_the_others_is_named():
    manifolds = Simulated().sample(0)
    with pytest.raises(mc.InputError, match=r"Feature 3 .*normalize"):
        mc.capacity(manifolds.with_points(manifolds.points * np.where(np.arange(100) == 3, 1e15, 1)))


def test_a_steep_spectrum_has_the_dimension_of_plain_draws():
    manifolds = Simulated("gaussian", 2, 7, 13, strength=0).sample(0)
    steep = manifolds.with_points(manifolds.points * np.logspace(0, -8, 13))
    expected, error = plain_dimension(steep, [[1, -1]])
    assert mc.capacity(steep).critical_dimension == pytest.approx(expected, abs=3.2 * error)


@pytest.mark.parametrize("splits", ["balanced", "one-vs-rest"])
def test_working_sets_agree_with_the_gram_matrix(splits, monkeypatch):
    manifolds = Simulated("gaussian", 4, 60, 20, strength=2.5).sample(0)
    expected = mc.capacity(manifolds, splits=splits)
    monkeypatch.setattr(exact, "is_narrow", lambda *shape: True)
    found = mc.capacity(manifolds, splits=splits, n_draws=240)
    assert_agree(found, expected)
    assert np.ptp(found.interval) == pytest.approx(np.ptp(expected.interval), rel=0.35)
    assert not mc.capacity(manifolds.shuffled(), splits=splits).separable


def test_working_sets_are_not_misled_by_copies_or_by_splits_that_fill_the_space(monkeypatch):
    manifolds = Simulated("gaussian", 3, 40, 10, strength=3, sampled=POINTS).sample(0)
    expected = mc.capacity(manifolds)
    monkeypatch.setattr(exact, "is_narrow", lambda *shape: True)
    assert_agree(mc.capacity(manifolds.take(np.repeat(np.arange(120), 3)), n_draws=200), expected)
    shuffled = manifolds.shuffled().codes[None]
    assert exact.null(Stack.on("cpu", [manifolds]), shuffled, rng=0, n_jobs=1) == pytest.approx(3 / 10, 1e-3)


def test_many_points_of_few_features_need_no_gram_matrix(device):
    manifolds = Simulated("gaussian", 3, 7000, 8, strength=12, sampled=POINTS).sample(0)
    found = mc.capacity(manifolds, n_draws=8, device=device)
    assert found.separable and 0 < found.critical_dimension < 8
