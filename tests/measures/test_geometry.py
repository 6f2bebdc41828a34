"""Geometry from the exact solver, against other programs' values, spheres, and a plain loop over NNLS."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.coverage import coverage
from support.geometry import pair_means, values
from support.populations import POINTS, Simulated

import manicap as mc
from manicap.data.stack import Stack
from manicap.measures.geometry import measure
from manicap.measures.pairs import even_pairs
from manicap.stats.replicates import p_value

WITH_INTERVALS = ("capacity", "radius", "dimension", "utility")
NAMES = (*WITH_INTERVALS, "axis_alignment", "center_axis_alignment")


def clusters(sizes, n_features, spread=1.0, seed=0):
    generator = np.random.default_rng(seed)
    labels = np.repeat(np.arange(len(sizes)), sizes)
    centers = generator.standard_normal((len(sizes), n_features))
    return centers[labels] + spread * generator.standard_normal((len(labels), n_features)), labels


def numbers(found):
    return np.array([getattr(found, name) for name in NAMES])


def intervals(found):
    return np.array([found.interval_of(name) for name in WITH_INTERVALS])


@pytest.fixture(scope="module")
def expected(shared):
    return json.loads((shared / "reference" / "geometry.expected.json").read_text())


def real_layer(shared, key):
    file, layer = key.split("/")
    if file != "majaj_hong":
        with np.load(shared / "reference" / f"{file}.npz") as saved:
            return mc.Manifolds(saved[layer], saved["labels"], sampled="points")
    with np.load(shared / "data" / "recordings" / "majaj_hong.npz") as saved:
        objects = saved["object"]
        rows = np.concatenate([np.flatnonzero(objects == name)[:20] for name in np.unique(objects)])
        return mc.Manifolds(saved[layer][rows], objects[rows], sampled="points")


def assert_close_to(found, reference):
    for name, value in reference.items():
        assert getattr(found, name) == pytest.approx(value, rel=0.1 if "alignment" in name else 0.05), name
    assert found.capacity == pytest.approx(
        found.utility * (1 + found.radius**-2) / found.dimension, rel=1e-12
    )


@pytest.mark.parametrize(
    "key", ["words/layer_00", "words/layer_07", "speakers/layer_00", "speakers/layer_07"]
)
def test_pairs_of_real_layers(shared, expected, key):
    assert_close_to(mc.geometry(real_layer(shared, key)), expected[key]["pairs"])


def test_it_has_smaller_and_less_aligned_manifolds_than_v4(shared, expected):
    v4, it = (mc.geometry(real_layer(shared, f"majaj_hong/{area}")) for area in ("V4", "IT"))
    assert_close_to(v4, expected["majaj_hong/V4"]["pairs"])
    assert_close_to(it, expected["majaj_hong/IT"]["pairs"])
    assert it.interval_of("dimension")[1] < v4.interval_of("dimension")[0]
    assert it.interval_of("radius")[1] < v4.interval_of("radius")[0]
    assert it.axis_alignment < 0.6 * v4.axis_alignment


@pytest.mark.parametrize("key", ["words/layer_07", "speakers/layer_07"])
def test_all_at_once_on_real_layers(shared, expected, key):
    assert_close_to(mc.geometry(real_layer(shared, key), n_together=None), expected[key]["all"])


@pytest.mark.parametrize(
    ("sizes", "n_features", "spread"),
    [([12, 12], 50, 1.5), ([40, 5], 60, 1.0), ([15, 20], 12, 0.6), ([3, 4], 30, 1.0)],
    ids=["equal", "unequal", "few features", "few points"],
)
def test_a_pair_agrees_with_a_loop_over_nnls(sizes, n_features, spread):
    points, labels = clusters(sizes, n_features, spread)
    slow = pair_means(points[labels == 0], points[labels == 1], 5000, np.random.default_rng(0))
    assert_close_to(mc.geometry(mc.Manifolds(points, labels), n_draws=4000), values(slow))


def test_few_draws_leave_no_bias():
    manifolds = mc.Manifolds(*clusters([12] * 30, 200), sampled="points")
    few, many = (mc.geometry(manifolds, n_draws=count) for count in (16, 128))
    assert numbers(few)[:4] == pytest.approx(numbers(many)[:4], rel=0.015)


@pytest.mark.parametrize("radius", [0.3, 0.6])
def test_the_radius_of_spheres_is_recovered_all_at_once(radius):
    # Many features leave the spheres nearly at right angles to each other, as the theory assumes.
    spheres = mc.synthetic.balls(20, 40, 1000, radius=radius, dimension=4)
    assert mc.geometry(spheres, n_together=None, n_draws=128).radius == pytest.approx(radius, rel=0.07)


@pytest.mark.parametrize("dimension", [2, 4])
def test_the_dimension_of_spheres_is_recovered_in_pairs(dimension):
    spheres = mc.synthetic.balls(6, 60, 200, radius=2, dimension=dimension)
    assert mc.geometry(spheres).dimension == pytest.approx(dimension, rel=0.07)


def test_each_knob_of_the_spheres_moves_its_own_value():
    def measured(radius=1.0, dimension=4):
        return mc.geometry(mc.synthetic.balls(8, 40, 200, radius=radius, dimension=dimension))

    plain, larger, higher = measured(), measured(radius=2.0), measured(dimension=8)
    # The other value moves a little too, since 40 points cover a sphere of more dimensions less well.
    for found, own, other in (larger, "radius", "dimension"), (higher, "dimension", "radius"):
        moved, stayed = (np.log(getattr(found, name) / getattr(plain, name)) for name in (own, other))
        assert moved > np.log(1.4) and abs(stayed) < moved / 2
    assert max(larger.capacity, higher.capacity) < 0.8 * plain.capacity


def test_each_knob_of_the_centres_moves_their_alignment():
    def alignment(center_rank, strength):
        manifolds = mc.synthetic.correlated_centers(
            16, 8, 200, radius=0.5, dimension=3, center_rank=center_rank, strength=strength
        )
        return mc.geometry(manifolds, n_together=None, n_draws=64).center_alignment

    assert 2 * alignment(1, 0) < alignment(1, 1) < alignment(1, 3) / 1.5
    assert alignment(10, 3) < alignment(1, 3) / 2


def test_shared_axes_and_axes_towards_the_other_centre_are_seen():
    along = np.linspace(-0.3, 0.3, 10)[:, None]

    def measured(first_axis, second_axis):
        unit = np.eye(4)
        points = np.vstack([unit[0] + along * unit[first_axis], -unit[0] + along * unit[second_axis]])
        found = mc.geometry(mc.Manifolds(points, np.repeat([0, 1], 10)))
        return found.axis_alignment, found.center_axis_alignment

    assert measured(1, 2) == pytest.approx((0, 0), abs=0.05)
    assert measured(1, 1) == pytest.approx((1, 0), abs=0.05)
    assert measured(0, 1) == pytest.approx((0, 0.5), abs=0.05)


def test_single_points_have_no_extent():
    found = mc.geometry(mc.synthetic.points(5, 10))
    assert (found.capacity, found.radius, found.dimension) == pytest.approx((4, 0, 0))


@given(st.integers(2, 40), st.integers(1, 900), st.integers(0, 99))
def test_sampled_pairs_are_distinct_and_hold_each_manifold_equally_often(n_manifolds, n_pairs, seed):
    pairs = even_pairs(n_manifolds, n_pairs, np.random.default_rng(seed))
    assert min(n_pairs, n_manifolds * (n_manifolds - 1) / 2) <= len(pairs) < n_pairs + n_manifolds
    assert (pairs[:, 0] < pairs[:, 1]).all() and len(np.unique(pairs, axis=0)) == len(pairs)
    assert len(set(np.bincount(pairs.ravel(), minlength=n_manifolds))) == 1


def test_layers_get_the_same_pairs_and_the_whole_table_is_on_request():
    first, second = (mc.Manifolds(*clusters([3] * 70, 20, 0.5, seed)) for seed in (0, 1))
    assert mc.geometry(first).per_pair.index.equals(mc.geometry(second).per_pair.index)
    assert 2016 <= mc.geometry(first).n_pairs < mc.geometry(first, n_pairs="all").n_pairs == 70 * 69 / 2


def test_the_standard_error_covers_the_choice_of_pairs():
    points, labels = clusters([4] * 24, 30, 0.5)
    # Pairs within a family are far harder than those between families.
    manifolds = mc.Manifolds(
        points + 3 * np.random.default_rng(1).standard_normal((3, 30))[labels % 3], labels
    )
    found = [mc.geometry(manifolds, n_pairs=48, rng=seed) for seed in range(60)]
    error = np.sqrt(np.mean([each.standard_error**2 for each in found]))
    assert error == pytest.approx(np.std([each.capacity for each in found]), rel=0.3)


def test_the_tables_are_by_label_and_find_the_confused_pair():
    points, labels = clusters([8] * 4, 100, 0.3)
    points[labels == 3] += points[labels == 1].mean(axis=0) - 0.9 * points[labels == 3].mean(axis=0)
    manifolds = mc.Manifolds(points, np.array(list("abcd"))[labels])
    found = mc.geometry(manifolds, n_draws=400)
    assert found.per_pair.pair_capacity.idxmin() == found.per_pair.pair_radius.idxmax() == ("b", "d")
    assert set(found.per_manifold.pair_capacity.nsmallest(2).index) == {"b", "d"}
    assert found.capacity == pytest.approx(1 / np.mean(1 / found.per_pair.pair_capacity))
    table = mc.pairwise_capacity(manifolds)
    for pair, capacity in found.per_pair.pair_capacity.items():
        assert capacity == pytest.approx(table.loc[pair], rel=0.12)


def test_large_pairs_of_the_table_agree_with_geometry():
    manifolds = mc.Manifolds(*clusters([70, 80, 6], 200, 2.0))
    table = mc.pairwise_capacity(manifolds)
    for pair, capacity in mc.geometry(manifolds).per_pair.pair_capacity.items():
        assert capacity == pytest.approx(table.loc[pair], rel=0.08)


def test_inseparable_pairs_are_counted_named_and_listed():
    points, labels = clusters([10] * 4, 40)
    points[10] = points[30]
    found = mc.geometry(mc.Manifolds(points, np.array(list("abcd"))[labels]))
    assert (found.n_inseparable, found.left_out, found.separable) == (1, pytest.approx(1 / 6), True)
    assert "1 of the 6 pairs, such as ('b', 'd')" in found.reason
    assert found.per_pair.index[found.per_pair.pair_capacity.isna()].tolist() == [("b", "d")]


@pytest.mark.parametrize("n_together", [2, None])
@pytest.mark.parametrize("dtype", [float, np.float16])
def test_too_few_features_give_no_values_even_through_rounding(n_together, dtype):
    points, labels = clusters([20] * 4, 5, spread=4)
    spread_out = (points @ np.random.default_rng(1).standard_normal((5, 100))).astype(dtype)
    found = mc.geometry(mc.Manifolds(spread_out, labels), n_together=n_together)
    assert not found.separable and np.isnan(numbers(found)).all() and "--match" in found.reason


def test_the_form_of_the_points_changes_nothing(monkeypatch):
    points, labels = clusters([6, 9, 12, 12, 10], 40)
    plain = mc.geometry(mc.Manifolds(points, labels))
    rows = np.concatenate([np.arange(len(labels)), [3, 3, 20]])
    copied = mc.geometry(mc.Manifolds(points[rows], labels[rows]))
    assert numbers(copied) == pytest.approx(numbers(plain), rel=1e-6)
    from_gram = mc.geometry(mc.Manifolds.from_gram(points @ points.T, labels))
    assert numbers(from_gram) == pytest.approx(numbers(plain), rel=1e-6)
    moved = mc.geometry(mc.Manifolds(1e-30 * (points + 100), labels), n_jobs=2)
    monkeypatch.setattr("manicap.measures.pairs.MAX_GRAM_POINTS", 10)  # so each pair reads its own points
    for other in (moved, mc.geometry(mc.Manifolds(points, labels))):
        assert intervals(other) == pytest.approx(intervals(plain), rel=1e-6)


@pytest.mark.parametrize("n_features", [2, 30])
def test_a_stack_on_a_device_gives_each_cell_its_own_values(card, n_features):
    cells = [mc.Manifolds(*clusters([6] * 5, n_features, 0.2, seed)) for seed in range(3)]
    for found, cell in zip(measure(Stack.on(card, cells), rng=0, n_jobs=2), cells, strict=True):
        alone = mc.geometry(cell, device="cpu", n_jobs=1)
        pd.testing.assert_frame_equal(found.per_pair, alone.per_pair, rtol=1e-6)
        np.testing.assert_allclose(intervals(found), intervals(alone), rtol=1e-4)


def test_inner_products_alone_serve_when_features_are_not_sampled():
    manifolds = mc.Manifolds(*clusters([5] * 4, 400), sampled="points")
    stack = Stack.on("cpu", [manifolds])
    (found,) = measure(replace(stack, cloud=stack.cloud.without_points(1)), rng=0, n_jobs=1)
    assert intervals(found) == pytest.approx(intervals(mc.geometry(manifolds)))


@pytest.mark.parametrize(
    "population",
    [
        Simulated("poisson", 4, 10, 60),
        Simulated("low-dimensional", 3, 12, 50, sampled=POINTS),
        Simulated("heavy-tailed", 3, 12, 80, sampled=POINTS, groups="nested"),
    ],
    ids=str,
)
def test_intervals_hold_for_independent_samples(population):
    found = [mc.geometry(population.sample(index), rng=index, n_jobs=1) for index in range(80)]
    for name in WITH_INTERVALS:
        calibration = coverage([found], name)
        assert calibration.covered >= 0.9 and calibration.false_at_5 <= 0.07, name
        assert calibration.width <= 1.6, name


def test_cells_on_the_same_points_are_compared_as_a_pair():
    weaker = Simulated("gaussian", 4, 10, 100, sampled=POINTS)
    first, second = (mc.geometry(each.sample(0)) for each in (weaker, replace(weaker, strength=0.55)))
    difference = second.replicates["capacity"] - first.replicates["capacity"]
    assert p_value(np.log(second.capacity / first.capacity), *difference.spread()) < 0.01
    assert second.interval[0] < first.interval[1]


@pytest.mark.parametrize(
    ("option", "value"), [("n_together", 3), ("n_pairs", 0), ("n_pairs", "most"), ("n_draws", 1)]
)
def test_bad_options_are_named(option, value):
    with pytest.raises(mc.InputError, match=option):
        mc.geometry(mc.synthetic.gaussian(3, 4, 10), **{option: value})


def test_too_large_a_pair_is_refused():
    with pytest.raises(mc.InputError, match=r"5,000 in a pair.*subsample"):
        mc.geometry(mc.Manifolds(np.zeros((500_000, 2)), np.arange(500_000) % 2))


@pytest.mark.parametrize(("value", "cause"), [(np.nan, "NaN, first at row 17, feature 4"), (0, "constant")])
def test_bad_points_are_named_without_the_whole_gram_matrix(value, cause):
    points = np.zeros((5000, 10))
    points[17, 4] = value
    with pytest.raises(mc.InputError, match=cause):
        mc.geometry(mc.Manifolds(points, np.arange(5000) // 5))
