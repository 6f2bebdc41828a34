"""The subspace whose removal leaves a set of vectors least correlated.

Over orthonormal rows Q, minimise ½ Σ cos² over ordered pairs + BARRIER Σ ‖c‖² / ‖c after removal‖², by
L-BFGS on the Grassmann manifold. Without the barrier the problem is ill-posed: its minima shrink some
vectors to almost nothing, and which ones depends on rounding.
"""

from typing import NamedTuple

import numpy as np
from array_api_compat import array_namespace

from manicap.errors import ConvergenceError
from manicap.parallel import thread_map
from manicap.solvers.compiled import has_gpu_form, kernel, part
from manicap.solvers.factor import add_to_diagonal
from manicap.solvers.spectrum import leading_axes
from manicap.tensors import Array

BARRIER = 0.01
MEMORY = 8
MAX_STEPS = 20_000
_LONGEST_STEP = 0.3  # for each new direction; longer ones jump between basins
_ROUGH = 1e-5  # single precision, which is twice as fast, can reach tolerances from here up
_WORK = 2**30  # rank × vectors², summed over the steps of one turn: about a fifth of a second
_SPARE_AXES = 150
_BLOCK = 32  # rows that are made orthogonal to all earlier ones by one matrix product
_UNFINISHED, _CONVERGED, _STUCK = range(3)


class Limits(NamedTuple):
    """When a search ends, and how far it may move at once."""

    tolerance: float
    longest_step: float


def grow_subspace(vectors: Array, basis: Array, rank: int, tolerance: float, n_jobs: int | None) -> Array:
    """The best subspaces (cells, rank, D) near `basis` (cells, K, D) and the strongest directions it leaves.

    `vectors` (cells, P, D) must be given in their principal axes, weakest first, which makes the curvature
    nearly diagonal. `tolerance` is on the squared gradient in the preconditioner's metric, relative to the
    cost.
    """
    xp = array_namespace(vectors)
    variances = xp.vecdot(vectors.mT, vectors.mT)[:, None]
    n_new = rank - basis.shape[1]
    if n_new:
        basis = xp.concat([basis, _strongest_directions(variances, basis, n_new)], axis=1)
    # Turn the rows into principal axes too. Mixing axis d into row k then costs about λ_k λ_d.
    removed, turn = xp.linalg.eigh((basis * variances) @ basis.mT)
    basis = turn.mT @ basis
    left = xp.sum(variances * (1 - xp.sum(basis**2, axis=1, keepdims=True)), axis=2, keepdims=True)
    typical = left / (basis.shape[2] - basis.shape[1])
    scale = typical**2 / ((removed[..., None] + typical) * (variances + typical))
    limits = Limits(tolerance, _LONGEST_STEP * max(1, n_new) ** 0.5)
    if not minimise(vectors, basis, scale, limits, n_jobs):
        raise ConvergenceError(
            f"The search for {basis.shape[1]} directions shared by the centres did not converge. "
            "Give center_rank a smaller number; 0 skips the search."
        )
    return basis


def _strongest_directions(variances: Array, basis: Array, count: int) -> Array:
    """Orthonormal rows (cells, count, D) along which most variance is left once `basis` is removed.

    They only start the search, so where there are hundreds of axes, the weakest are not looked at.
    """
    xp, (_, rank, n_axes) = array_namespace(basis), basis.shape
    strong = slice(max(0, n_axes - _SPARE_AXES - 3 * (rank + count) // 2), None)
    # Each strong axis, with its length, less its part in `basis`.
    rest = -basis[..., strong].mT @ basis
    add_to_diagonal(rest[..., strong], 1.0)
    rest *= xp.sqrt(variances[..., strong]).mT
    rows = leading_axes(rest @ rest.mT, count) @ rest
    rows -= (rows @ basis.mT) @ basis
    return rows / xp.sqrt(xp.vecdot(rows, rows))[..., None]


@has_gpu_form
def minimise(vectors: Array, basis: Array, scale: Array, limits: Limits, n_jobs: int | None) -> bool:
    """Move each `basis` to a stationary point, preconditioned by `scale`. Says whether all got there."""

    def search(cell: int) -> bool:
        if limits.tolerance >= _ROUGH:
            rows = basis[cell].astype(np.float32)
            if _search(vectors[cell], rows, scale[cell], limits):
                # Make the rows orthonormal again, to double precision.
                basis[cell] = np.linalg.solve(np.linalg.cholesky(rows @ rows.T.astype(float)), rows)
                return True
        return _search(vectors[cell], basis[cell], scale[cell], limits)

    return all(thread_map(search, range(len(basis)), n_jobs))


def _search(vectors: np.ndarray, basis: np.ndarray, scale: np.ndarray, limits: Limits) -> bool:
    """One cell's search, in the precision of `basis`, and in turns short enough for Ctrl-C to be heard."""
    axes, scale = np.ascontiguousarray(vectors.T, basis.dtype), scale.astype(basis.dtype)
    gram, gradient = axes.T @ axes, np.empty_like(basis)
    history, curvatures = np.empty((2, MEMORY, basis.size), basis.dtype), np.zeros(MEMORY)
    n_steps = min(MAX_STEPS, max(1, _WORK // (len(basis) * gram.size)))
    progress = (np.nan, 0, 1.0)
    for _ in range(MAX_STEPS // n_steps):
        outcome, progress = _take_steps(
            axes, gram, basis, scale, *limits, gradient, history, curvatures, progress, n_steps
        )
        if outcome != _UNFINISHED:
            break
    return outcome == _CONVERGED


@kernel
def _take_steps(
    axes: np.ndarray,
    gram: np.ndarray,
    basis: np.ndarray,
    scale: np.ndarray,
    tolerance: float,
    longest_step: float,
    gradient: np.ndarray,
    history: np.ndarray,
    curvatures: np.ndarray,
    progress: tuple[float, int, float],
    n_steps: int,
) -> tuple[int, tuple[float, int, float]]:
    """`axes` (D, P) holds the vectors as columns. `history` holds the last moves and changes of slope.

    `progress` is the cost (NaN at first), the number of moves stored, and the gain of the preconditioner.
    """
    size, (cost, stored, gain) = basis.size, progress
    moves, changes, shares = history[0], history[1], np.zeros(MEMORY)
    trial, direction = np.empty_like(basis), np.empty_like(basis)
    flat_basis, flat_trial, flat_direction = basis.reshape(size), trial.reshape(size), direction.reshape(size)
    flat_scale, slope, new_gradient = scale.reshape(size), gradient.reshape(size), np.empty_like(basis)
    new_slope = new_gradient.reshape(size)
    if np.isnan(cost):
        cost = _cost_and_gradient(axes, gram, basis, gradient)
    for _ in range(n_steps):
        stationarity = 0.0
        for i in range(size):
            stationarity += flat_scale[i] * slope[i] ** 2
            flat_direction[i] = -slope[i]
        if stationarity <= tolerance * cost:
            return _CONVERGED, progress

        oldest = max(0, stored - MEMORY)
        for age in range(stored - 1, oldest - 1, -1):
            k = age % MEMORY
            shares[k] = _dot(moves[k], flat_direction) / curvatures[k]
            _add_scaled(flat_direction, -shares[k], changes[k])
        for i in range(size):
            flat_direction[i] *= gain * flat_scale[i]
        for age in range(oldest, stored):
            k = age % MEMORY
            _add_scaled(
                flat_direction, shares[k] - _dot(changes[k], flat_direction) / curvatures[k], moves[k]
            )
        _make_tangent(direction, basis)

        descent = _dot(slope, flat_direction)
        step = min(1.0, longest_step / np.sqrt(_dot(flat_direction, flat_direction)))
        while True:
            for i in range(size):
                flat_trial[i] = flat_basis[i] + step * flat_direction[i]
            _orthonormalise(trial)
            new_cost = _cost_and_gradient(axes, gram, trial, new_gradient)
            if new_cost <= cost + 1e-4 * step * descent:
                break
            step *= 0.3
            if not step * descent < -np.finfo(basis.dtype).eps * cost:  # rounding allows no further descent
                return (_CONVERGED if stationarity <= 1e4 * tolerance * cost else _STUCK), progress

        curvature = stiffness = 0.0
        for i in range(size):
            curvature += (flat_trial[i] - flat_basis[i]) * (new_slope[i] - slope[i])
            stiffness += flat_scale[i] * (new_slope[i] - slope[i]) ** 2
        if curvature > 0:
            k = stored % MEMORY
            for i in range(size):
                moves[k, i], changes[k, i] = flat_trial[i] - flat_basis[i], new_slope[i] - slope[i]
            curvatures[k], gain = curvature, curvature / stiffness
            stored += 1
        else:
            stored, gain = 0, 2 * gain
        for i in range(size):
            flat_basis[i], slope[i] = flat_trial[i], new_slope[i]
        cost = new_cost
    return _UNFINISHED, (cost, stored, gain)


@part
def _cost_and_gradient(axes: np.ndarray, gram: np.ndarray, basis: np.ndarray, gradient: np.ndarray) -> float:
    """Returns the cost, and fills `gradient`."""
    n_vectors = len(gram)
    removed = np.dot(basis, axes)
    pull = np.dot(removed.T, removed)  # becomes −2 × the derivative by the residual Gram matrix
    inverse = np.empty(n_vectors, gram.dtype)
    for i in range(n_vectors):
        inverse[i] = 1 / max(gram[i, i] - pull[i, i], 1e-14 * gram[i, i])
    cost = 0.0
    for i in range(n_vectors):
        squares, own = gram.dtype.type(0), inverse[i]
        pull[i, i] = gram[i, i]
        for j in range(n_vectors):
            product = gram[i, j] - pull[i, j]
            scaled = product * own * inverse[j]
            squares += product * scaled
            pull[i, j] = -scaled - scaled  # a factor of 2 would widen single precision
        barrier = BARRIER * gram[i, i] * own
        cost += 0.5 * squares + barrier
        pull[i, i] = 2 * (squares + barrier) * own
    np.dot(np.dot(removed, pull), axes.T, gradient)
    _make_tangent(gradient, basis)
    return cost


@part
def _make_tangent(rows: np.ndarray, basis: np.ndarray) -> None:
    inside = np.dot(np.dot(rows, basis.T), basis)
    for k in range(len(rows)):
        _add_scaled(rows[k], -1.0, inside[k])


@part
def _orthonormalise(rows: np.ndarray) -> None:
    for k in range(len(rows)):
        first = k - k % _BLOCK
        if k == first and k > 0:
            _make_tangent(rows[k : k + _BLOCK], rows[:k])
        for j in range(first, k):
            _add_scaled(rows[k], -_dot(rows[k], rows[j]), rows[j])
        shrink = 1 / np.sqrt(_dot(rows[k], rows[k]))
        for i in range(rows.shape[1]):
            rows[k, i] *= shrink


@part
def _dot(left: np.ndarray, right: np.ndarray) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@part
def _add_scaled(target: np.ndarray, scale: float, values: np.ndarray) -> None:
    for i in range(len(target)):
        target[i] += scale * values[i]
