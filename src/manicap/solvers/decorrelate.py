"""The subspace whose removal leaves a set of vectors least correlated.

Over orthonormal rows Q, minimise ½ Σ cos² over ordered pairs + BARRIER Σ ‖c‖² / ‖c after removal‖², by
L-BFGS on the Grassmann manifold. Without the barrier the problem is ill-posed: its minima shrink some
vectors to almost nothing, and which ones depends on rounding.
"""

import numpy as np
from array_api_compat import array_namespace

from manicap.errors import ConvergenceError
from manicap.parallel import thread_map
from manicap.solvers.compiled import has_gpu_form, kernel, part
from manicap.solvers.spectrum import leading_axes
from manicap.tensors import Array

BARRIER = 0.01
MEMORY = 8
MAX_STEPS = 20_000
LONGEST_STEP = 0.3  # longer ones jump between basins


def grow_subspace(vectors: Array, basis: Array, rank: int, tolerance: float, n_jobs: int | None) -> Array:
    """The best subspaces (cells, rank, D) near `basis` (cells, K, D) and the strongest directions it leaves.

    `vectors` (cells, P, D) must be given in their principal axes, which makes the curvature nearly diagonal.
    `tolerance` is on the squared gradient in the preconditioner's metric, relative to the cost.
    """
    xp = array_namespace(vectors)
    residual = vectors - (vectors @ basis.mT) @ basis
    basis = xp.concat([basis, leading_axes(residual.mT @ residual, rank - basis.shape[1])], axis=1)
    variances = xp.vecdot(vectors.mT, vectors.mT)[:, None]
    # Turn the rows into principal axes too. Mixing axis d into row k then costs about λ_k λ_d.
    removed, turn = xp.linalg.eigh((basis * variances) @ basis.mT)
    basis = turn.mT @ basis
    left = xp.sum((vectors - (vectors @ basis.mT) @ basis) ** 2, axis=(1, 2), keepdims=True)
    typical = left / (basis.shape[2] - basis.shape[1])
    scale = typical**2 / ((removed[..., None] + typical) * (variances + typical))
    if not minimise(vectors, basis, scale, tolerance, n_jobs):
        raise ConvergenceError(
            f"The search for {basis.shape[1]} directions shared by the centres did not converge. "
            "Give center_rank a smaller number; 0 skips the search."
        )
    return basis


@has_gpu_form
def minimise(vectors: Array, basis: Array, scale: Array, tolerance: float, n_jobs: int | None) -> bool:
    """Move each `basis` to a stationary point, preconditioned by `scale`. Says whether all got there."""

    def search(cell: int) -> bool:
        own = vectors[cell]
        return _minimise(np.ascontiguousarray(own.T), own @ own.T, basis[cell], scale[cell], tolerance)

    return all(thread_map(search, range(len(basis)), n_jobs))


@kernel
def _minimise(
    axes: np.ndarray, gram: np.ndarray, basis: np.ndarray, scale: np.ndarray, tolerance: float
) -> bool:
    """`axes` (D, P) holds the vectors as columns."""
    size = basis.size
    moves, changes = np.zeros((MEMORY, size)), np.zeros((MEMORY, size))
    curvatures, shares = np.zeros(MEMORY), np.zeros(MEMORY)
    trial, direction = np.empty(basis.shape), np.empty(basis.shape)
    flat_basis, flat_trial, flat_direction = basis.reshape(size), trial.reshape(size), direction.reshape(size)
    flat_scale = scale.reshape(size)
    cost, gradient = _cost_and_gradient(axes, gram, basis)
    stored, gain = 0, 1.0
    for _ in range(MAX_STEPS):
        slope = gradient.reshape(size)
        stationarity = 0.0
        for i in range(size):
            stationarity += flat_scale[i] * slope[i] ** 2
            flat_direction[i] = -slope[i]
        if stationarity <= tolerance * cost:
            return True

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
        step = min(1.0, LONGEST_STEP / np.sqrt(_dot(flat_direction, flat_direction)))
        while True:
            for i in range(size):
                flat_trial[i] = flat_basis[i] + step * flat_direction[i]
            _orthonormalise(trial)
            new_cost, new_gradient = _cost_and_gradient(axes, gram, trial)
            if new_cost <= cost + 1e-4 * step * descent:
                break
            step *= 0.3
            if not step * descent < -1e-15 * cost:
                return stationarity <= 1e4 * tolerance * cost  # rounding allows no further descent

        new_slope = new_gradient.reshape(size)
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
            flat_basis[i] = flat_trial[i]
        cost, gradient = new_cost, new_gradient
    return False


@part
def _cost_and_gradient(axes: np.ndarray, gram: np.ndarray, basis: np.ndarray) -> tuple[float, np.ndarray]:
    n_vectors = len(gram)
    removed = np.dot(basis, axes)
    pull = np.dot(removed.T, removed)  # becomes −2 × the derivative by the residual Gram matrix
    inverse = np.empty(n_vectors)
    for i in range(n_vectors):
        inverse[i] = 1 / max(gram[i, i] - pull[i, i], 1e-14 * gram[i, i])
    cost = 0.0
    for i in range(n_vectors):
        squares, own = 0.0, inverse[i]
        pull[i, i] = gram[i, i]
        for j in range(n_vectors):
            product = gram[i, j] - pull[i, j]
            scaled = product * own * inverse[j]
            squares += product * scaled
            pull[i, j] = -2 * scaled
        barrier = BARRIER * gram[i, i] * own
        cost += 0.5 * squares + barrier
        pull[i, i] = 2 * (squares + barrier) * own
    gradient = np.dot(np.dot(removed, pull), axes.T)
    _make_tangent(gradient, basis)
    return cost, gradient


@part
def _make_tangent(rows: np.ndarray, basis: np.ndarray) -> None:
    inside = np.dot(np.dot(rows, basis.T), basis)
    for k in range(len(rows)):
        _add_scaled(rows[k], -1.0, inside[k])


@part
def _orthonormalise(rows: np.ndarray) -> None:
    for k in range(len(rows)):
        for j in range(k):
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
