"""Projection on the cone {Σ μᵢ xᵢ : yᵢ μᵢ ≥ 0, Σ μᵢ = 0}, for many sign patterns y and targets t at once.

With G = F Fᵀ the Gram matrix and b = F t, this minimises ½ μᵀGμ − bᵀμ. Tight manifolds leave few points in
the support, which suits the active-set method. Otherwise ADMM goes first, and hands on its stragglers.
"""

import numpy as np
from array_api_compat import array_namespace

from manicap.errors import ConvergenceError
from manicap.parallel import thread_map
from manicap.solvers.active_set import RIDGE, finish
from manicap.solvers.admm import GAP, Admm
from manicap.solvers.compiled import kernel
from manicap.solvers.factor import Factor
from manicap.tensors import Array, beside, on_host, to_host

# The active-set methods add this × ½ (Σ μ)² in place of Σ μ = 0, and take what that gains off the result.
_BIAS_PENALTY = 3e4


class ConeProjector:
    """Squared lengths of projections, for the centred points of `factor`.

    `signs` (rows, n) and `targets` (cells, rows, rank) are a few typical problems, which choose the method.
    """

    def __init__(self, factor: Factor, signs: np.ndarray, targets: Array) -> None:
        self._factor, self._weakest = factor, factor.variances.min(axis=1)
        linear = targets @ factor.coordinates.mT
        # About where n × support² for the one method meets iterations × n² for the other.
        small = int(3.5 * np.sqrt(signs.shape[1]))
        # Below that rank no support can be large, and a failure marks ill-conditioning, which ADMM hides.
        self._large = (factor.ranks >= small) | factor.spans_all
        if on_host(linear):
            problems = signs[:2], linear[0, :2], np.zeros_like(linear[0, :2])
            tried = _by_active_set(factor.gram[0], *problems, small, 1.0)
            self._large &= np.isnan(tried).any()
        if self._large.any():
            linear = linear[self._large]
            self._admm = Admm(factor.take(self._large), _for_each_cell(signs, linear), linear)

    def squared_lengths(
        self, cells: np.ndarray, signs: np.ndarray, targets: Array, n_jobs: int | None
    ) -> np.ndarray:
        """‖projection‖² (cells, rows) for `signs` (rows, n) and `targets`, in the `cells` of a mask."""
        factor, large = self._factor, self._large[cells]
        linear = targets @ factor.coordinates[... if cells.all() else cells].mT
        # A list, so that the mostly zero starts of a large stack are never copied.
        lengths, starts = np.full(linear.shape[:2], np.nan), list(np.zeros(linear.shape))
        if large.any():
            some = ... if large.all() else large
            admm = self._admm.take(cells[self._large])
            lengths[some], last = admm.solve(_for_each_cell(signs, linear[some]), targets[some], linear[some])
            for index, start in zip(np.flatnonzero(large), last, strict=True):
                starts[index] = start

        def finish_on_host(index: int) -> None:
            cell, found = np.flatnonzero(cells)[index], lengths[index]
            left, gram = np.isnan(found), to_host(factor.gram[cell])
            problems = signs[left], to_host(linear[index])[left], starts[index][left]
            found[left] = _by_active_set(gram, *problems, len(gram), self._weakest[cell])
            for row in np.flatnonzero(np.isnan(found)):
                coordinates, target = to_host(factor.coordinates[cell]), to_host(targets[index, row])
                found[row] = _by_least_squares(coordinates, signs[row], target)

        thread_map(finish_on_host, np.flatnonzero(np.isnan(lengths).any(axis=1)).tolist(), n_jobs)
        return lengths


def _for_each_cell(signs: np.ndarray, linear: Array) -> Array:
    return array_namespace(linear).tile(beside(signs.astype(np.float32), linear), (len(linear), 1, 1))


@kernel
def _by_active_set(
    gram: np.ndarray, signs: np.ndarray, linear: np.ndarray, starts: np.ndarray, most: int, weakest: float
) -> np.ndarray:
    """NaN where the support passes `most`, or the weights grow so large that the ridge would matter.

    It matters the more, the further the `weakest` direction's variance is below it.
    """
    ridge = RIDGE * _BIAS_PENALTY
    lengths = np.empty(len(signs))
    triangle, support, work = np.empty((most, most)), np.empty(most, np.intp), np.empty((2, len(gram)))
    for row in range(len(signs)):
        solution = starts[row]
        length = finish(gram, _BIAS_PENALTY, signs[row], linear[row], solution, triangle, support, work)
        total = squares = 0.0
        for weight in solution:
            total, squares = total + weight, squares + weight**2
        trusted = ridge * squares * (1 + 10 * ridge / weakest) <= 0.1 * GAP * max(length, 0.1)
        lengths[row] = max(length - _BIAS_PENALTY * total**2, 0.0) if trusted else np.nan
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
    return float(projection[:-1] @ projection[:-1])
