"""Empirical capacity where trials share their projections, and with listed splits."""

import numpy as np
import pytest

import manicap as mc
from manicap.solvers import hinge


def test_points_in_general_position_follow_covers_count():
    # With a bias, k features separate half of the splits of 2 (k + 1) points.
    manifolds = mc.synthetic.gaussian(240, 1, 300)
    found = mc.empirical_capacity(manifolds, n_jobs=1)
    assert found.critical_dimension == pytest.approx(119, abs=3 * 119 * found.standard_error / found.capacity)
    assert found.standard_error < 0.015 * found.capacity
    assert mc.empirical_capacity(manifolds, n_jobs=2).capacity == found.capacity


@pytest.mark.parametrize("splits", ["one-vs-rest", {"one": [0], "half": range(6)}])
def test_listed_splits_agree_with_exact_capacity(splits):
    manifolds = mc.synthetic.balls(12, 12, 200, radius=1, dimension=6)
    found, exact = (each(manifolds, splits=splits) for each in (mc.empirical_capacity, mc.capacity))
    error = np.hypot(found.standard_error, exact.standard_error)
    assert found.capacity == pytest.approx(exact.capacity, abs=3 * error) and error < 0.04 * exact.capacity
    assert found.lower_bound == exact.lower_bound
    assert found.interval[0] < found.capacity < found.interval[1]


def test_the_error_of_listed_splits_matches_the_spread_over_seeds():
    manifolds = mc.Manifolds(np.random.default_rng(0).normal(size=(40, 50)), np.arange(40) % 8, sampled=())
    results = [
        mc.empirical_capacity(manifolds, splits="one-vs-rest", n_dichotomies=16, rng=seed)
        for seed in range(40)
    ]
    spread = np.std([each.critical_dimension for each in results], ddof=1)
    errors = [each.critical_dimension * each.standard_error / each.capacity for each in results]
    assert spread / np.sqrt(np.mean(np.square(errors))) == pytest.approx(1, abs=3 * 0.115)


@pytest.mark.parametrize(("n_features", "separable"), [(100, False), (200, True)])
def test_newtons_method_gives_its_verdict_in_short_turns_too(monkeypatch, n_features, separable):
    signed = np.linalg.qr(np.random.default_rng(0).standard_normal((300, n_features))).Q
    whole = hinge.minimise_hinge(signed, np.zeros(n_features))
    monkeypatch.setattr(hinge, "_WORK", 1)
    assert hinge.minimise_hinge(signed, np.zeros(n_features)) == pytest.approx(whole)
    assert (whole == 0) == separable
