"""Projection on the cone {Σ μᵢ xᵢ : yᵢ μᵢ ≥ 0, Σ μᵢ = 0}, for many sign patterns y and targets t at once.

With G = F Fᵀ the Gram matrix and b = F t, this minimises ½ μᵀGμ − bᵀμ. Tight manifolds leave few points in
the support, which suits the active-set method. Otherwise ADMM goes first, and hands on its stragglers.
"""

import numpy as np

from manicap.errors import ConvergenceError
from manicap.solvers.active_set import RIDGE, finish
from manicap.solvers.admm import GAP, Admm
from manicap.solvers.compiled import kernel
from manicap.solvers.factor import Factor

_BIAS_PENALTY = 3e4  # the active-set methods add this × ½ (Σ μ)² in place of Σ μ = 0


class ConeProjector:
    """Squared lengths of projections, for the centred points of `factor`.

    `signs` (rows, n) and `targets` (rows, rank) are a few typical problems, which choose the method.
    """

    def __init__(self, factor: Factor, signs: np.ndarray, targets: np.ndarray) -> None:
        self._factor = factor
        linear = targets @ factor.coordinates.T
        # About where n × support² for the one method meets iterations × n² for the other.
        small = int(3.5 * np.sqrt(signs.shape[1]))
        tried = _by_active_set(factor.gram, signs[:2], linear[:2], np.zeros_like(linear[:2]), small)
        # Below that rank no support can be large, and a failure marks ill-conditioning, which ADMM hides.
        large = factor.rank >= small and np.isnan(tried).any()
        self._admm = Admm(factor, signs, linear) if large else None

    def squared_lengths(self, signs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """‖projection‖² for each row of `signs` (rows, n) and `targets` (rows, rank)."""
        coordinates = self._factor.coordinates
        linear = targets @ coordinates.T
        if self._admm:
            lengths, starts = self._admm.solve(signs, targets, linear)
        else:
            lengths, starts = np.full(len(signs), np.nan), np.zeros_like(linear)
        left = np.isnan(lengths)
        lengths[left] = _by_active_set(self._factor.gram, signs[left], linear[left], starts, signs.shape[1])
        for row in np.flatnonzero(np.isnan(lengths)):
            lengths[row] = _by_least_squares(coordinates, signs[row], targets[row])
        return lengths


@kernel
def _by_active_set(
    gram: np.ndarray, signs: np.ndarray, linear: np.ndarray, starts: np.ndarray, most: int
) -> np.ndarray:
    """NaN where the support passes `most`, or the weights grow so large that the ridge would matter."""
    lengths = np.empty(len(signs))
    triangle, support, work = np.empty((most, most)), np.empty(most, np.intp), np.empty((2, len(gram)))
    for row in range(len(signs)):
        solution = starts[row]
        length = finish(gram, _BIAS_PENALTY, signs[row], linear[row], solution, triangle, support, work)
        ridge = 0.0
        for i in range(len(gram)):
            ridge += RIDGE * _BIAS_PENALTY * solution[i] ** 2
        lengths[row] = length if ridge <= 0.01 * GAP * max(length, 0.1) else np.nan
    return lengths


def _by_least_squares(coordinates: np.ndarray, signs: np.ndarray, target: np.ndarray) -> float:
    """The last resort. It avoids the Gram matrix, whose condition number is the square of the points'."""
    from scipy.optimize import nnls  # slow to import and seldom needed

    columns = signs * np.vstack([coordinates.T, np.full(len(signs), np.sqrt(_BIAS_PENALTY))])
    goal = np.append(target, 0)
    try:
        weights, _ = nnls(columns, goal, maxiter=50 * len(signs) + 100)
    except RuntimeError:
        weights = np.full(len(signs), np.nan)
    projection = columns @ weights
    rest = goal - projection
    if not (
        (rest @ columns).max() <= 1e-4 and abs(rest @ projection) <= GAP * max(projection @ projection, 0.1)
    ):
        raise ConvergenceError(
            "A cone projection did not converge, because the points are nearly dependent. "
            "Standardising the features, or using fewer points, may help."
        )
    return float(projection @ projection)
