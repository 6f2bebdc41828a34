"""What must not change a result, what must work, and what must be refused."""

import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import torch

import manicap as mc

CAPACITIES = [mc.capacity, mc.meanfield, mc.empirical_capacity]
MEASURES = [*CAPACITIES, mc.total_dimension, mc.probe, mc.pairwise_capacity, mc.few_shot, mc.collapse]


def clustered(sizes, n_features, spread=1.0):
    generator = np.random.default_rng(0)
    labels = np.repeat(np.arange(len(sizes)), sizes)
    centers = generator.standard_normal((len(sizes), n_features))
    return (centers[labels] + spread * generator.standard_normal((len(labels), n_features))), labels


POINTS, LABELS = clustered([10] * 20, 150)
SINGLE = POINTS.astype(np.float32)
ORDER = np.random.default_rng(1).permutation(len(LABELS))
SAME = {
    "reordered": (SINGLE[ORDER], LABELS[ORDER]),
    "renamed": (SINGLE, [f"word {19 - label}" for label in LABELS]),
    "offset": (SINGLE + 1000, LABELS),
    "dead features": (np.pad(SINGLE, ((0, 0), (40, 300)), constant_values=3), LABELS),
    "tiny unit": (SINGLE * np.float32(1e-24), LABELS),
    "huge unit": (SINGLE * np.float32(1e22), LABELS),
    "tiny doubles": (POINTS * 1e-200, LABELS),
    "huge doubles": (POINTS * 1e200, LABELS),
    "repeated points": (np.tile(SINGLE, (2, 1)), np.tile(LABELS, 2)),
    "half precision": (POINTS.astype(np.float16), LABELS),
    "integers": (np.rint(20 * POINTS).astype(np.int16), LABELS),
    "bfloat16 tensor": (torch.tensor(POINTS, requires_grad=True).bfloat16(), torch.tensor(LABELS)),
    "data frame": (pd.DataFrame(POINTS), pd.Series(LABELS, dtype="category")),
    "sparse": (scipy.sparse.csr_array(POINTS), LABELS),
    "more axes": (POINTS.reshape(-1, 10, 15), LABELS[:, None]),
}


@pytest.fixture(scope="module")
def plain():
    return [measure(mc.Manifolds(SINGLE, LABELS)) for measure in CAPACITIES]


@pytest.mark.parametrize("change", SAME)
def test_the_form_of_the_data_moves_no_capacity(change, plain, device):
    for measure, expected in zip(CAPACITIES, plain, strict=True):
        if measure is mc.empirical_capacity and device != "cpu":
            continue  # slow through torch, and it reads the points as exact capacity does
        found = measure(mc.Manifolds(*SAME[change]), device=device)
        combined = np.hypot(found.standard_error, expected.standard_error)
        assert found.capacity == pytest.approx(expected.capacity, rel=0.03, abs=3 * combined)


def contents(result):
    if isinstance(result, pd.DataFrame):
        return result.to_numpy()
    return vars(result) | {"replicates": {name: each.pack() for name, each in result.replicates.items()}}


@pytest.mark.parametrize("measure", MEASURES)
def test_threads_change_no_bit_and_nothing_global_is_touched(measure):
    points, labels = clustered([100] * 6, 700, spread=3)
    before, state = points.copy(), np.random.get_state()[1].copy()  # noqa: NPY002
    options = {mc.empirical_capacity: {"n_dichotomies": 5}, mc.pairwise_capacity: {"n_draws": 9}}
    one, two = (measure(mc.Manifolds(points, labels), n_jobs=n, **options.get(measure, {})) for n in (1, 2))
    np.testing.assert_equal(contents(one), contents(two))
    assert (points == before).all() and (np.random.get_state()[1] == state).all()  # noqa: NPY002


@pytest.mark.parametrize(
    ("sizes", "n_features"),
    [([12, 12], 60), ([12] * 3, 60), ([1, 2, 30, 7, 15, 9], 80), ([40] * 8, 30), ([1] * 30, 50)],
    ids=["two", "three", "unequal", "more points than features", "one point each"],
)
def test_exact_and_empirical_capacity_agree_on_unusual_shapes(sizes, n_features):
    manifolds = mc.Manifolds(*clustered(sizes, n_features, spread=0.5))
    exact, empirical = mc.capacity(manifolds), mc.empirical_capacity(manifolds, n_dichotomies=401)
    # One is a mean and the other a median of whole numbers, so they may differ by part of a dimension.
    assert exact.critical_dimension == pytest.approx(empirical.critical_dimension, rel=0.05, abs=0.7)
    found = mc.meanfield(manifolds)
    assert found.per_manifold.n_points.tolist() == sizes
    assert found.capacity == pytest.approx(1 / np.mean(1 / found.per_manifold.capacity))
    assert len(sizes) > 3 or found.center_rank == 0


def poisson_units():
    generator = np.random.default_rng(0)
    rates = np.where(np.arange(120) < 60, 5, 0.01) * generator.uniform(0.7, 1.3, (20, 120))
    return generator.poisson(np.repeat(rates, 20, axis=0)), np.repeat(np.arange(20), 20)


@pytest.mark.parametrize("measure", [mc.capacity, mc.empirical_capacity])
@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (clustered([20] * 20, 40, spread=5), "Too few features"),
        (poisson_units(), "Too few features"),
        (((clustered([20] * 20, 40, 5)[0] @ POINTS[:40]).astype("f"), LABELS.repeat(2)), "spanning 40"),
        ((POINTS[[150, *range(1, 200)]], LABELS), "same point stands in two manifolds"),
    ],
    ids=["dense", "sparse", "low rank", "shared point"],
)
def test_what_cannot_be_separated_has_no_capacity(measure, data, cause, device):
    found = measure(mc.Manifolds(*data), device=device)
    assert not found.separable and np.isnan(found.capacity)
    assert cause in found.reason


def spoiled(value):
    points = POINTS.copy()
    points[17, 4] = value
    return points


@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize(
    ("points", "labels", "cause"),
    [
        (POINTS, np.zeros(200), "one manifold"),
        (spoiled(np.nan), LABELS, "NaN, first at row 17, feature 4"),
        (spoiled(np.inf), LABELS, "infinite value, first at row 17"),
        (np.full((200, 30), 0.1), LABELS, "constant"),
        (POINTS, LABELS[1:], "199 labels for 200 points"),
        (POINTS.T, LABELS, "transpose"),
        (POINTS, [None, *LABELS[1:]], "row 0 is missing"),
        (POINTS.astype(complex), LABELS, "real numbers"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_data_is_refused_with_its_cause(measure, points, labels, cause, device):
    with pytest.raises(mc.InputError, match=cause):
        measure(mc.Manifolds(points, labels), device=device)


@pytest.mark.parametrize(
    ("measure", "option", "value"),
    [
        (mc.capacity, "n_draws", 1),
        (mc.capacity, "rng", -1),
        (mc.capacity, "n_jobs", 0),
        (mc.meanfield, "margin", -1),
        (mc.meanfield, "center_rank", 19),
        (mc.meanfield, "center_rank", "best"),
        (mc.empirical_capacity, "n_dichotomies", 2.5),
        (mc.total_dimension, "explained", 90),
    ],
)
def test_bad_options_are_named(measure, option, value):
    with pytest.raises(mc.InputError, match=option):
        measure(mc.Manifolds(POINTS, LABELS), **{option: value})


@pytest.mark.parametrize("measure", [mc.capacity, mc.meanfield])
def test_too_many_points_are_refused_before_anything_is_allocated(measure):
    with pytest.raises(mc.InputError, match="subsample"):
        measure(mc.Manifolds(np.zeros((500_000, 2)), np.arange(500_000) % 2))


@pytest.mark.parametrize(
    ("measure", "shape", "n_manifolds"),
    [
        (mc.meanfield, (2_001, 5), 2_001),
        (partial(mc.meanfield, center_rank=0), (20_001, 5), 20_001),
        (mc.total_dimension, (50_000, 20_001), 2),
        (mc.pairwise_capacity, (50_000, 5), 2),
    ],
)
def test_other_limits_say_how_to_subsample(measure, shape, n_manifolds):
    points = np.broadcast_to(np.arange(shape[0], dtype=np.float32)[:, None], shape)
    with pytest.raises(mc.InputError, match="subsample"):
        measure(mc.Manifolds(points, np.arange(shape[0]) % n_manifolds))


def test_the_meanfield_measure_holds_no_matrix_over_all_points():
    manifolds = mc.Manifolds(*clustered([200] * 120, 30))
    mc.meanfield(manifolds.subsample(n_manifolds=5, n_points=5))  # compiling takes memory too
    tracemalloc.start()
    try:
        mc.meanfield(manifolds, n_draws=10, n_jobs=2)
        assert tracemalloc.get_traced_memory()[1] < 8 * manifolds.n_points**2 / 100
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("measure", MEASURES)
def test_bare_arrays_are_refused(measure):
    with pytest.raises(mc.InputError, match="from_arrays"):
        measure([POINTS, POINTS])


@pytest.mark.parametrize("measure", [mc.capacity, mc.meanfield, mc.total_dimension])
def test_memory_order_changes_no_bit(measure):
    assert measure(mc.Manifolds(np.asfortranarray(POINTS), LABELS)) == measure(mc.Manifolds(POINTS, LABELS))


def test_inseparable_pairs_are_named(caplog):
    table = mc.pairwise_capacity(mc.Manifolds(POINTS[[10, *range(1, 30)]], LABELS[:30]), n_draws=9)
    assert np.isnan(table.loc[0, 1]) and "1 of the 3 pairs, such as (0, 1)" in caplog.text
