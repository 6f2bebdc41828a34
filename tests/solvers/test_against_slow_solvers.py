"""Every solver on every kind of awkward problem, against a slow and obvious one."""

import numpy as np
import pytest
from support.problems import KINDS, awkward_points, cone_length, dichotomies, is_separable, project_on_cone

import manicap as mc
from manicap.solvers.anchors import solve_anchors
from manicap.solvers.cone import ConeProjector
from manicap.solvers.factor import Factor
from manicap.solvers.separability import fewest_separating_columns, verdicts


@pytest.fixture(params=KINDS)
def problems(request):
    """Each is a factor, some dichotomies and a generator."""
    found = []
    for seed in range(25):
        points, codes = awkward_points(request.param, seed)
        generator = np.random.default_rng(seed)
        found.append(
            (mc.Manifolds(points, codes).cloud.factor(), dichotomies(codes, 4, generator), generator)
        )
    return found


def test_coordinates_have_the_inner_products(problems):
    for factor, _, _ in problems:
        np.testing.assert_allclose(factor.coordinates @ factor.coordinates.T, factor.gram, atol=1e-10)


@pytest.mark.parametrize("rank", [1, 7, 19, 20])
def test_the_rank_is_found(rank):
    points = np.random.default_rng(0).standard_normal((20, rank))
    assert Factor(points @ points.T).rank == rank


def test_cone_projections(problems):
    n_checked = 0
    for factor, signs, generator in problems:
        targets = generator.standard_normal((len(signs), factor.rank))
        lengths = ConeProjector(factor, signs, targets).squared_lengths(signs, targets)
        for length, row, target in zip(lengths, signs, targets, strict=True):
            if is_separable(factor.coordinates, row):  # capacity is reported for no others
                expected = cone_length(factor.coordinates, row, target)
                assert length == pytest.approx(expected, rel=2e-3, abs=2e-4)
                n_checked += 1
    assert n_checked > 30


def test_separability(problems):
    for factor, signs, _ in problems:
        expected = [is_separable(factor.coordinates, row) for row in signs]
        assert sorted(verdicts(factor, signs)) == sorted(expected)


def test_the_fewest_columns_that_separate(problems):
    for factor, signs, generator in problems:
        points = factor.coordinates @ np.linalg.qr(generator.standard_normal((factor.rank,) * 2)).Q
        fewest = fewest_separating_columns(points, signs[0], np.arange(factor.rank) + 1, factor.rank / 2)
        assert is_separable(points[:, :fewest], signs[0]) == (fewest is not None)
        assert fewest is None or not is_separable(points[:, : fewest - 1], signs[0])


def test_anchors(problems):
    for factor, _, generator in problems:
        lifted = np.column_stack([factor.coordinates, np.ones(len(factor.gram))])
        draws = generator.standard_normal((4, lifted.shape[1]))
        weights, values = solve_anchors((lifted @ lifted.T)[None], (draws @ lifted.T)[None])
        for mixture, value, draw in zip(weights[0], values[0], draws, strict=True):
            projection, _ = project_on_cone(lifted.T, draw)
            assert value == pytest.approx(projection @ projection, rel=1e-4, abs=1e-6)
            assert mixture.min() >= 0 and mixture.sum() == pytest.approx(1)
            if value > 1e-3:
                np.testing.assert_allclose(mixture @ lifted * projection[-1], projection, atol=1e-2)
