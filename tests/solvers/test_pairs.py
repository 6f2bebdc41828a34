"""The solver for pairs against SciPy's NNLS, with and without blocks of points, on awkward problems."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import nnls

from manicap.solvers.pair_anchors import solve_without_blocks
from manicap.solvers.pairs import factorise, project

N_DRAWS = 6


@st.composite
def problems(draw):
    """Points of two sets, how many are in the first, and targets."""
    generator = np.random.default_rng(draw(st.integers(0, 999)))
    n_first, n_second, n_features = (draw(st.integers(1, most)) for most in (12, 12, 30))
    points = generator.standard_normal((n_first + n_second, n_features))
    kind = draw(st.sampled_from(["plain", "copies", "near copies", "whole numbers", "one large feature"]))
    if "copies" in kind:
        points = points[generator.integers(len(points), size=len(points))] + 1e-4 * ("near" in kind) * points
    elif kind == "whole numbers":
        points = np.rint(points)
    points[:n_first, 0] += np.ptp(points[:, 0]) + 1  # which separates the sets
    points[:, -1] *= 1e3 if kind == "one large feature" else 1
    points -= points.mean(axis=0)
    points /= np.sqrt(np.mean(np.vecdot(points, points)))
    return points, n_first, generator.standard_normal((N_DRAWS, n_features))


def squared_length(first, second, target):
    """The cone is spanned by the differences between the sets, which needs no bias."""
    differences = (first[:, None] - second).reshape(-1, len(target)).T
    return target @ target - nnls(differences, target, maxiter=10_000)[1] ** 2 if differences.size else 0


@given(problems(), st.integers(1, 3))
def test_projections_with_and_without_each_block(problem, block_size):
    points, n_first, targets = problem
    size, gram, products = len(points), points @ points.T, targets @ points.T
    anchors, found = project(gram[None], n_first, products[None])
    expected = [squared_length(points[:n_first], points[n_first:], target) for target in targets]
    assert found[0, :, 0] == pytest.approx(expected, abs=1e-3)

    rows = np.arange(size)
    blocks = rows - (rows - n_first * (rows >= n_first)) % block_size
    scratch = np.empty((0, N_DRAWS, size)), np.empty((size, size)), np.empty((N_DRAWS * (size + 1), size))
    places, solved = solve_without_blocks(gram, n_first, products, anchors[0], blocks, *scratch)
    for block in np.unique(blocks)[::3]:
        first, second = (points[(blocks != block) & side] for side in (rows < n_first, rows >= n_first))
        expected = [squared_length(first, second, target) for target in targets]
        assert solved[places[block], 0] == pytest.approx(expected, abs=1e-3)


@given(problems())
def test_factors_give_back_the_gram_matrix(problem):
    gram = problem[0] @ problem[0].T
    (axes,), _, (rank,) = factorise(gram[None], np.array([1e-12]))
    assert axes.T @ axes == pytest.approx(gram, abs=1e-10)
    assert rank <= min(len(gram) - 1, problem[0].shape[1])
