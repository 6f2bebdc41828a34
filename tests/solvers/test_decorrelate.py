import numpy as np
import pytest
from scipy.optimize import minimize
from support.problems import placed

import manicap as mc
from manicap.measures.centers import find_center_subspace
from manicap.solvers.decorrelate import BARRIER
from manicap.tensors import to_host


def cost(rows, centers):
    basis = np.linalg.qr(rows.reshape(-1, centers.shape[1]).T).Q
    rest = centers - centers @ basis @ basis.T
    lengths = np.linalg.norm(rest, axis=1)
    cosines = rest @ rest.T / np.outer(lengths, lengths) - np.eye(len(rest))
    return 0.5 * np.sum(cosines**2) + BARRIER * np.sum(np.vecdot(centers, centers) / lengths**2)


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_a_general_optimiser_cannot_improve_the_subspace(rank, device):
    centers = np.random.default_rng(rank).standard_normal((14, 9)) * np.linspace(3, 1, 9)
    centers -= centers.mean(axis=0)
    # So many cells that a GPU does not leave them to the host.
    stack = np.tile(centers, ({"cuda": 600, "torch-cpu": 2, "cpu": 1}[device], 1, 1))
    basis = to_host(find_center_subspace(placed(stack, device), rank, None)[0][-1])
    np.testing.assert_allclose(basis @ basis.T, np.eye(rank), atol=1e-9)
    assert minimize(cost, basis.ravel(), (centers,)).fun == pytest.approx(cost(basis, centers), rel=1e-6)


def test_planted_directions_are_removed():
    sizes = {"radius": 0.5, "dimension": 2}
    manifolds = mc.synthetic.correlated_centers(60, 40, 2000, **sizes, center_rank=3, strength=2)
    corrected, plain = mc.meanfield(manifolds), mc.meanfield(manifolds, center_rank=0)
    assert corrected.center_rank == 3
    assert corrected.capacity == pytest.approx(manifolds.known_capacity, rel=0.06)
    assert plain.capacity > 1.2 * manifolds.known_capacity


def test_striding_over_ranks_ends_near_the_full_search(monkeypatch, device):
    manifolds = mc.synthetic.gaussian(160, 3, 300)
    strided = mc.meanfield(manifolds, device=device)
    monkeypatch.setattr("manicap.measures.centers._MANY", 1000)
    full = mc.meanfield(manifolds)
    assert full.center_rank > 12
    assert strided.center_rank == pytest.approx(full.center_rank, rel=0.2)
    assert strided.capacity == pytest.approx(full.capacity, rel=0.01)
