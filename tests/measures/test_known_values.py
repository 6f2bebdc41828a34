"""Closed forms, published values and independent implementations."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression
from support.study import clusters

import manicap as mc
from manicap.solvers.softmax import fit_softmax


def test_gaussian_manifolds_have_the_published_geometry():
    manifolds = mc.synthetic.gaussian(100, 50, 5000)
    found = mc.meanfield(manifolds)
    assert found.capacity == pytest.approx(0.040, abs=0.001)
    assert found.radius == pytest.approx(1.47, abs=0.02)
    assert found.dimension == pytest.approx(36, abs=0.5)
    assert mc.ball_capacity(found.radius, found.dimension) == pytest.approx(found.capacity, rel=0.02)
    assert mc.total_dimension(manifolds).participation_ratio == pytest.approx(2499, abs=2)


def test_single_points_have_a_meanfield_capacity_of_two():
    found = mc.meanfield(mc.synthetic.points(100, 300), n_draws=2000)
    assert found.capacity == pytest.approx(2, abs=3 * found.standard_error)
    assert (found.radius, found.dimension) == (0, 0)


@pytest.mark.parametrize(("n_manifolds", "expected"), [(2, 4.0), (10, 2.26), (200, 2.02)])
def test_single_points_have_the_exact_capacity_of_their_number(n_manifolds, expected, device):
    found = mc.capacity(mc.synthetic.points(n_manifolds, 2000), device=device)
    assert found.capacity == pytest.approx(expected, abs=3 * found.standard_error + 0.005)


def test_shuffled_labels_give_the_lower_bound(device):
    manifolds = clusters(n_manifolds=40, n_points=10, n_features=600)
    found = mc.capacity(manifolds.shuffled(), device=device)
    assert found.lower_bound == 2 / 10
    assert found.capacity == pytest.approx(2 / 10, rel=0.03)
    assert mc.capacity(manifolds).capacity > 0.6


@pytest.mark.parametrize(("radius", "dimension"), [(0.3, 1), (1, 2), (3, 2)])
def test_every_estimate_finds_the_capacity_of_balls(radius, dimension):
    manifolds = mc.synthetic.balls(60, 24, 400, radius=radius, dimension=dimension).cached()
    for found in mc.capacity(manifolds), mc.meanfield(manifolds, center_rank=0):
        assert found.capacity == pytest.approx(manifolds.known_capacity, rel=0.06)
    found = mc.empirical_capacity(manifolds)
    assert found.capacity == pytest.approx(manifolds.known_capacity, rel=0.06)
    assert np.interp(found.critical_dimension, found.dimensions, found.separable_fractions) == pytest.approx(
        0.5
    )


@given(st.floats(0, 5), st.floats(0, 100))
def test_the_ball_formula_is_the_integral_of_equation_2(radius, dimension):
    width = radius * np.sqrt(dimension)
    integral = quad(lambda t: norm.pdf(t) * (width - t) ** 2, -12, min(width, 12))[0]
    assert mc.ball_capacity(radius, dimension) == pytest.approx((1 + radius**2) / integral)


@pytest.mark.parametrize("margin", [0.5, 2])
def test_points_with_a_margin_have_gardners_capacity(margin, device):
    expected = 1 / quad(lambda t: norm.pdf(t) * (t + margin) ** 2, -margin, 12)[0]
    found = mc.meanfield(mc.synthetic.points(100, 300), margin=margin, device=device)
    assert found.capacity == pytest.approx(expected, abs=3 * found.standard_error)


@pytest.mark.parametrize("measure", [mc.capacity, mc.meanfield, mc.empirical_capacity, mc.probe])
def test_standard_errors_match_the_spread_over_seeds(measure):
    generator = np.random.default_rng(0)
    labels = np.repeat(np.arange(12), 10)
    points = generator.standard_normal((120, 150)) + 0.3 * generator.standard_normal((12, 150))[labels]
    n_seeds = 60 if measure is mc.probe else 30
    results = [measure(mc.Manifolds(points, labels), rng=seed) for seed in range(n_seeds)]
    spread = np.std([r.accuracy if measure is mc.probe else r.capacity for r in results], ddof=1)
    # A standard deviation of 30 values is itself uncertain by 13%, and one of 60 by 9%.
    assert spread / np.mean([r.standard_error for r in results]) == pytest.approx(
        1, abs=3 / np.sqrt(2 * n_seeds)
    )


@given(st.integers(3, 40), st.integers(2, 60), st.sampled_from([0.5, 0.9, 0.999]))
def test_total_dimension_follows_from_the_singular_values(n_points, n_features, explained):
    points = np.random.default_rng(n_points).standard_normal((n_points, n_features)) + 5
    variances = np.linalg.svd(points - points.mean(axis=0), compute_uv=False) ** 2
    found = mc.total_dimension(mc.Manifolds(points, np.arange(n_points) % 2), explained=explained)
    assert found.participation_ratio == pytest.approx(variances.sum() ** 2 / np.sum(variances**2))
    assert found.explained_variance_dimension == 1 + np.sum(variances.cumsum() < explained * variances.sum())


def test_the_softmax_classifier_is_scikit_learns():
    generator = np.random.default_rng(0)
    classes = np.arange(90) % 5
    points = 0.3 * (generator.standard_normal((90, 12)) + generator.standard_normal((5, 12))[classes])
    weights, _ = fit_softmax(points, classes, 0.01)
    theirs = LogisticRegression(C=1 / (0.01 * 90), tol=1e-10).fit(points, classes)
    np.testing.assert_allclose(weights, theirs.coef_.T, atol=0.03)


def test_the_probe_is_right_on_clusters_and_at_chance_without_them():
    manifolds = mc.synthetic.balls(5, 60, 50, radius=0.3, dimension=5)
    assert mc.probe(manifolds).accuracy == 1
    assert mc.probe(manifolds.shuffled()).accuracy == pytest.approx(1 / 5, abs=0.08)


def test_pairwise_capacity_finds_the_confused_pair():
    generator = np.random.default_rng(0)
    centers = generator.standard_normal((4, 100))
    centers[3] = centers[1]
    points = np.repeat(centers, 8, axis=0) + 0.3 * generator.standard_normal((32, 100))
    manifolds = mc.Manifolds(points, np.repeat(list("abcd"), 8))
    table = mc.pairwise_capacity(manifolds)
    assert table.equals(table.T) and np.isnan(np.diagonal(table)).all()
    assert table.stack().idxmin() == ("b", "d")
    alone = mc.capacity(manifolds.take(np.arange(16)))
    assert table.loc["a", "b"] == pytest.approx(alone.capacity, rel=0.15)


def test_results_print_as_a_table():
    found = mc.capacity(clusters())
    low, high = found.interval
    expected = f"capacity {found.capacity:.4g} (95%: {low:.3g} to {high:.3g})"
    assert repr(found).splitlines()[1].split() == expected.split()
