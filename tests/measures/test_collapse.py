"""NC1 against its definition in the space of the features."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import manicap as mc
from manicap.measures.scatter import Scatter


def clusters(sizes, n_features):
    generator = np.random.default_rng(n_features)
    labels = generator.permutation(np.repeat(np.arange(len(sizes)), sizes))
    centers = generator.standard_normal((len(sizes), n_features))
    return 7 + centers[labels] + generator.standard_normal((len(labels), n_features)), labels


def by_definition(points, labels):
    parts = [points[labels == label] for label in np.unique(labels)]
    within = np.mean([np.cov(part.T, bias=True) for part in parts], axis=0)
    between = np.cov(np.array([part.mean(axis=0) for part in parts]).T, bias=True)
    return np.trace(within @ np.linalg.pinv(between, rcond=1e-10)) / len(parts)


@given(st.lists(st.integers(2, 9), min_size=2, max_size=8), st.integers(2, 40))
def test_nc1_is_the_trace_of_its_definition(sizes, n_features):
    points, labels = clusters(sizes, n_features)
    assert mc.collapse(mc.Manifolds(points, labels)).nc1 == pytest.approx(by_definition(points, labels))


def test_every_device_gives_one_interval(device):
    manifolds = mc.Manifolds(*clusters([5, 9, 7], 40))
    assert mc.collapse(manifolds, device=device).interval == pytest.approx(mc.collapse(manifolds).interval)


def test_leaving_points_out_is_as_if_they_had_never_been_there():
    points, labels = clusters([9, 6, 7], 30)
    gone = np.arange(22) % 4 == 0
    fewer = Scatter(points[~gone] @ points[~gone].T, labels[~gone])
    centers, cross = Scatter(points @ points.T, labels).without(gone)
    assert centers == pytest.approx(fewer.centers) and cross == pytest.approx(fewer.cross)


def test_collapsed_manifolds_give_zero_and_equal_centres_are_refused():
    points, labels = clusters([4, 4, 4], 10)
    assert mc.collapse(mc.Manifolds(points[labels], labels)).nc1 == 0
    centers = np.array([points[labels == label].mean(axis=0) for label in range(3)])
    with pytest.raises(mc.InputError, match="same centre"):
        mc.collapse(mc.Manifolds(points - centers[labels], labels))
