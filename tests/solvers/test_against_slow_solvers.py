"""Every solver, on every device and kind of degenerate problem, against a slow and obvious one.

A solver may raise ConvergenceError, but seldom. `--problems 10000` runs the full set.
"""

from types import SimpleNamespace

import numpy as np
import pytest
from support.problems import (
    KINDS,
    awkward_points,
    cone_length,
    dichotomies,
    is_separable,
    placed,
    project_on_cone,
)

import manicap as mc
from manicap.data.devices import named_device
from manicap.parallel import serial_blas
from manicap.solvers.anchors import solve_anchors
from manicap.solvers.cone import ConeProjector
from manicap.solvers.factor import Factor
from manicap.solvers.separability import each_separable, fewest_separating_directions, mostly_separable
from manicap.solvers.working_set import WorkingSetProjector
from manicap.tensors import to_host

# At the edge of separability, with a direction weaker than the ridge, or with a sum next to 90%.
HARD_SEEDS = {
    "plain": [270],
    "collinear": [451],
    "ill-conditioned": [446],
    "nearly singular": [450, 540],
    "two scales": [35, 284, 529],
    "heavy-tailed": [102],
    "counts": [587],
}


@pytest.fixture(params=KINDS)
def for_each_problem(request, device, record_property):
    """Runs a check on each problem of one kind, and returns what it returned."""

    @serial_blas
    def run(check):
        found, count = [], request.config.getoption("problems") // len(KINDS)
        seeds = [*range(count if device == "cpu" else count // 3)]  # torch is slow on tiny problems
        seeds += HARD_SEEDS.get(request.param, [])
        for seed in seeds:
            points, codes = awkward_points(request.param, seed, size=1 + 2 * (seed % 10 == 1))
            factor = mc.Manifolds(points, codes).cloud(named_device(device)).factor()
            generator = np.random.default_rng(seed)
            problem = SimpleNamespace(
                points=points,
                codes=codes,
                factor=factor,
                coordinates=to_host(factor.of_cell(0)),
                signs=dichotomies(codes, 3, generator),
                generator=generator,
            )
            try:
                found.append(check(problem))
            except mc.ConvergenceError:
                pass
            except AssertionError as error:
                raise AssertionError(f"seed {seed}") from error
        record_property("refused", len(seeds) - len(found))
        assert len(found) >= 0.95 * len(seeds)
        return found

    return run


def test_coordinates_have_the_inner_products(for_each_problem):
    def check(problem):
        centered = problem.points - problem.points.mean(axis=0)
        gram = centered @ centered.T / np.mean(np.vecdot(centered, centered))
        np.testing.assert_allclose(problem.coordinates @ problem.coordinates.T, gram, atol=1e-10)

    for_each_problem(check)


@pytest.mark.parametrize("rank", [1, 7, 19, 20])
def test_the_rank_is_found(rank, device):
    points = np.random.default_rng(0).standard_normal((1, 20, rank))
    assert Factor(placed(points @ points.mT, device)).ranks == [rank]


def test_cone_projections(for_each_problem, device):
    def check(problem):
        signs, targets = problem.signs, problem.generator.standard_normal((3, problem.factor.ranks[0]))
        if not mostly_separable(problem.factor, signs, 1):  # capacity is reported for no others
            return False
        there = placed(targets[None], device)
        projector = ConeProjector(problem.factor, signs, there)
        (lengths,) = projector.project(np.array([True]), signs, there, 1).lengths
        expected = [cone_length(problem.coordinates, *pair) for pair in zip(signs, targets, strict=True)]
        assert lengths == pytest.approx(expected, rel=2e-3, abs=2e-4)
        return True

    assert any(for_each_problem(check))


def test_working_sets(for_each_problem, device):
    if device != "cpu":
        pytest.skip("working sets are solved on the host")

    def check(problem):
        points, signs = problem.coordinates, problem.signs
        projector = WorkingSetProjector(
            lambda rows: points[rows].copy(), len(points), points.mean(axis=0), points.var(axis=0)
        )
        separable = [is_separable(points, row) for row in signs]
        assert projector.separable(signs).tolist() == separable
        if all(separable):
            targets = problem.generator.standard_normal((3, points.shape[1]))
            (lengths,) = projector.project(np.array([True]), signs, targets[None], 1).lengths
            expected = [cone_length(points, *pair) for pair in zip(signs, targets, strict=True)]
            assert lengths == pytest.approx(expected, rel=2e-3, abs=2e-4)

    for_each_problem(check)


def test_separability(for_each_problem):
    def check(problem):
        expected = [is_separable(problem.coordinates, row) for row in problem.signs]
        assert each_separable(problem.factor, problem.signs, 1)[0].tolist() == expected
        assert mostly_separable(problem.factor, problem.signs, 1)[0] == (sum(expected) >= 2)

    for_each_problem(check)


@pytest.mark.parametrize("tiny", [0, np.inf], ids=["splitting", "newton"])
def test_the_fewest_directions_that_separate(for_each_problem, device, tiny, monkeypatch):
    monkeypatch.setattr("manicap.solvers.separability._TINY", tiny)

    def check(problem):
        rank, signs, there = problem.factor.ranks[0], problem.signs[:2], placed(problem.coordinates, device)
        found = fewest_separating_directions(
            there, signs, np.arange(rank) + 1, rank / 2, np.random.default_rng(0)
        )
        directions = np.linalg.qr(np.random.default_rng(0).standard_normal((rank, rank)).T).Q
        points = problem.coordinates @ directions
        for row, fewest in zip(signs, found, strict=True):
            assert is_separable(points[:, : int(min(fewest, rank))], row) == (fewest <= rank)
            assert fewest > rank or not is_separable(points[:, : int(fewest) - 1], row)

    for_each_problem(check)


def test_anchors(for_each_problem, device):
    def check(problem):
        lifted = np.column_stack([problem.coordinates, np.ones(len(problem.codes))])
        draws = problem.generator.standard_normal((4, lifted.shape[1]))
        given = (placed(matrix[None] @ lifted.T, device) for matrix in (lifted, draws))
        (weights,), (values,) = map(to_host, solve_anchors(*given))
        for mixture, value, draw in zip(weights, values, draws, strict=True):
            projection, _ = project_on_cone(lifted.T, draw)
            assert value == pytest.approx(projection @ projection, rel=1e-4, abs=1e-6)
            assert mixture.min() >= 0 and mixture.sum() == pytest.approx(1)
            if value > 1e-3:
                np.testing.assert_allclose(mixture @ lifted * projection[-1], projection, atol=1e-2)

    for_each_problem(check)


@pytest.mark.parametrize("radius", [0.05, 3])
def test_anchors_of_many_points_with_small_and_large_supports(radius, device):
    generator = np.random.default_rng(0)
    lifted = np.column_stack([radius * generator.standard_normal((150, 60)) / 8, np.ones(150)])
    draws = generator.standard_normal((3, 61))
    values = to_host(solve_anchors(*(placed(rows[None] @ lifted.T, device) for rows in (lifted, draws)))[1])
    expected = [np.sum(project_on_cone(lifted.T, draw)[0] ** 2) for draw in draws]
    assert values[0] == pytest.approx(expected, rel=1e-6, abs=1e-9)


def test_total_dimension(for_each_problem, device):
    def check(problem):
        variances = np.linalg.svdvals(problem.points - problem.points.mean(axis=0)) ** 2
        found = mc.total_dimension(mc.Manifolds(problem.points, problem.codes), device=device)
        assert found.participation_ratio == pytest.approx(variances.sum() ** 2 / (variances**2).sum())
        assert found.explained_variance_dimension == 1 + (variances.cumsum() < 0.9 * variances.sum()).sum()

    for_each_problem(check)
