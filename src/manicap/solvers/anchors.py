"""Thousands of small cone projections: minimise ½ λᵀAλ − bᵀλ over λ ≥ 0, for many b that share each A.

Coordinate descent, in single precision and vectorised across the b, finds the support or nearly so.
Each problem is then checked, and if need be finished, in double precision.
"""

import numpy as np

from manicap.errors import ConvergenceError
from manicap.solvers.active_set import evaluate, finish
from manicap.solvers.compiled import has_gpu_form, kernel, part
from manicap.tensors import Array

TOLERANCE = 1e-5  # on the optimality conditions
_SWEEPS = 6
_MANY = 100


@has_gpu_form
def solve_anchors(grams: Array, targets: Array) -> tuple[Array, Array]:
    """Solve for matrices A (sets, M, M) with a positive diagonal and right-hand sides b (sets, draws, M).

    Returns λ / Σλ (sets, draws, M), or the indicator of the largest b where λ = 0, and λᵀAλ (sets, draws).
    """
    grams, targets = np.ascontiguousarray(grams), np.ascontiguousarray(targets)
    weights, values = np.empty(targets.shape), np.empty(targets.shape[:2])
    if not _solve_all(grams, targets, weights, values):
        raise ConvergenceError(
            "The search for a manifold's anchor points did not converge. Its points may be nearly dependent, "
            "or its centre almost at the mean of all points."
        )
    return weights, values


@kernel
def _solve_all(grams: np.ndarray, targets: np.ndarray, weights: np.ndarray, values: np.ndarray) -> bool:
    n_sets, n_draws, size = targets.shape
    triangle, support, work = np.empty((size, size)), np.empty(size, np.intp), np.empty((2, size))
    signs = np.ones(size)
    for which in range(n_sets):
        gram = grams[which]
        sweeps = _SWEEPS
        if size > _MANY:  # a sweep costs M², which a support of under √M points does not repay
            few, start = support[: int(np.sqrt(size))], np.zeros(size)
            sweeps *= np.isnan(finish(gram, 0.0, signs, targets[which, 0], start, triangle, few, work))
        guesses = _descend(gram, targets[which], sweeps)
        for draw in range(n_draws):
            b, solution = targets[which, draw], weights[which, draw]
            for i in range(size):
                solution[i] = guesses[i, draw]
            value = evaluate(gram, 0.0, b, solution, work[0])
            if not _is_optimal(b, solution, work[0]):
                value = finish(gram, 0.0, signs, b, solution, triangle, support, work)
            if np.isnan(value):
                return False
            values[which, draw] = value
            _normalise(solution, b)
    return True


@part
def _is_optimal(b: np.ndarray, solution: np.ndarray, slack: np.ndarray) -> bool:
    spread = error = 0.0
    for i in range(len(b)):
        spread = max(spread, abs(b[i] - b[0]))  # a tiny manifold's anchor hangs on tiny differences
        error = max(error, abs(slack[i]) if solution[i] > 0 else slack[i])
    return error <= TOLERANCE * min(1.0, spread)


@part
def _normalise(solution: np.ndarray, b: np.ndarray) -> None:
    total, best = 0.0, 0
    for i in range(len(b)):
        total += solution[i]
    if total > 0:
        for i in range(len(b)):
            solution[i] /= total
    else:
        for i in range(len(b)):
            best = i if b[i] > b[best] else best
        solution[best] = 1.0


@part
def _descend(gram: np.ndarray, targets: np.ndarray, sweeps: int) -> np.ndarray:
    """Approximate solutions (M, draws), by sweeps of coordinate descent."""
    n_draws, size = targets.shape
    padded = (size + 3) // 4 * 4
    guesses, coupling = np.zeros((padded, n_draws), np.float32), np.zeros((size, padded), np.float32)
    alone, best = np.empty((size, n_draws), np.float32), np.empty(n_draws, np.float32)
    for i in range(size if sweeps else 0):
        for j in range(size):
            coupling[i, j] = gram[i, j] / gram[i, i] if j != i else 0.0
        for draw in range(n_draws):
            alone[i, draw] = targets[draw, i] / gram[i, i]
    for sweep in range(sweeps):
        for i in range(size):
            for draw in range(n_draws):
                best[draw] = alone[i, draw]
            for j in range(0, padded if sweep else i, 4):
                c0, c1, c2, c3 = coupling[i, j], coupling[i, j + 1], coupling[i, j + 2], coupling[i, j + 3]
                g0, g1, g2, g3 = guesses[j], guesses[j + 1], guesses[j + 2], guesses[j + 3]
                for draw in range(n_draws):
                    best[draw] -= c0 * g0[draw] + c1 * g1[draw] + c2 * g2[draw] + c3 * g3[draw]
            for draw in range(n_draws):
                guesses[i, draw] = best[draw] if best[draw] > 0 else np.float32(0)
    return guesses
