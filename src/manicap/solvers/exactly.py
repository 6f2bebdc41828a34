"""Cone projections to rounding, one at a time on the host: by the active-set method, or by least squares."""

from collections.abc import Callable

import numpy as np

from manicap.errors import ConvergenceError
from manicap.parallel import check_stopping, split
from manicap.solvers.active_set import RIDGE, finish
from manicap.solvers.admm import TOLERANCE
from manicap.solvers.compiled import kernel

# Both methods add this × ½ (Σ μ)² in place of Σ μ = 0, and take what that gains off the result.
_BIAS_PENALTY = 3e4
_RIDGE = RIDGE * _BIAS_PENALTY  # what the active-set method then adds to the diagonal

Solutions = tuple[np.ndarray, np.ndarray, np.ndarray]


def suits_active_set(penalty: float, weakest: float) -> bool:
    """Whether `by_active_set` can be trusted with weights of about 1 / √`penalty`."""
    return _RIDGE * (1 + 10 * _RIDGE / weakest) <= 0.1 * TOLERANCE * penalty


def by_active_set(
    gram: np.ndarray, signs: np.ndarray, linear: np.ndarray, starts: np.ndarray, weakest: float, most: int
) -> Solutions:
    """Squared lengths (rows,), weights μ (rows, n) and slacks (rows, n), from feasible weights to start at.

    A slack is how far a point lies on its own side of the readout t − Σ μᵢ xᵢ. A length is NaN if the support
    passes `most` points, or if G is too coarse for the `weakest` variance that any direction has.
    """
    lengths, weights, slacks = np.empty(len(signs)), np.array(starts, dtype=float), np.empty(signs.shape)
    for rows in split(len(signs), 2**30 // (most**2 * len(gram))):
        _finish_each(
            gram, signs[rows], linear[rows], weakest, most, lengths[rows], weights[rows], slacks[rows]
        )
    return lengths, weights, slacks


def exactly(
    gram: np.ndarray,
    coordinates: Callable[[], np.ndarray],
    signs: np.ndarray,
    targets: np.ndarray,
    linear: np.ndarray,
    starts: np.ndarray,
    weakest: float,
) -> Solutions:
    """`by_active_set`, and where that fails least squares on the `coordinates`, which are seldom needed."""
    lengths, weights, slacks = by_active_set(gram, signs, linear, starts, weakest, len(gram))
    for row in np.flatnonzero(np.isnan(lengths)):
        lengths[row], weights[row], slacks[row] = _by_least_squares(coordinates(), signs[row], targets[row])
    return lengths, weights, slacks


@kernel
def _finish_each(
    gram: np.ndarray,
    signs: np.ndarray,
    linear: np.ndarray,
    weakest: float,
    most: int,
    lengths: np.ndarray,
    weights: np.ndarray,
    slacks: np.ndarray,
) -> None:
    triangle, support, work = np.empty((most, most)), np.empty(most, np.intp), np.empty((2, len(gram)))
    for row in range(len(signs)):
        length = finish(gram, _BIAS_PENALTY, signs[row], linear[row], weights[row], triangle, support, work)
        total = squares = 0.0
        for i in range(len(gram)):
            total, squares = total + weights[row, i], squares + weights[row, i] ** 2
            slacks[row, i] = -signs[row, i] * work[0, i]
        # The ridge costs more as the weights grow, and the further the weakest direction is below it.
        trusted = _RIDGE * squares * (1 + 10 * _RIDGE / weakest) <= 0.1 * TOLERANCE * max(length, 0.1)
        lengths[row] = max(length - _BIAS_PENALTY * total**2, 0.0) if trusted else np.nan


def _by_least_squares(
    coordinates: np.ndarray, signs: np.ndarray, target: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """The last resort. It avoids the Gram matrix, whose condition number is the square of the points'."""
    from scipy.optimize import nnls  # slow to import and seldom needed

    check_stopping()
    columns = signs * np.vstack([coordinates.T, np.full(len(signs), np.sqrt(_BIAS_PENALTY))])
    goal = np.append(target, 0)
    try:
        weights, _ = nnls(columns, goal, maxiter=50 * len(signs) + 100)
    except RuntimeError:
        weights = np.full(len(signs), np.nan)
    projection = columns @ weights
    rest, length = goal - projection, projection[:-1] @ projection[:-1]
    slacks = -rest @ columns
    if weights.any():
        # Large weights leave the bias to rounding. It is what gives the support no slack.
        slacks -= signs * np.median((signs * slacks)[weights > 0])
    if not (slacks.min() >= -1e-4 and abs(rest @ projection) <= TOLERANCE * max(length, 0.1)):
        raise ConvergenceError(
            "A cone projection did not converge, because the points are nearly dependent. "
            'normalize="zscore", or fewer points, may help.'
        )
    return length, signs * weights, slacks
