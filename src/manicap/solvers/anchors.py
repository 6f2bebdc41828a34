"""Thousands of small cone projections: minimise ½ λᵀAλ − bᵀλ over λ ≥ 0, for many b that share each A.

Coordinate descent, in single precision and vectorised across the b, finds the support or nearly so.
Lawson and Hanson's active-set method then finishes each problem in double precision.
"""

import numpy as np

from manicap.errors import ConvergenceError
from manicap.solvers.compiled import kernel, part

_SWEEPS = 6
_RIDGE = 1e-12  # on the diagonal, so that repeated and dependent points leave every support solvable


def solve_anchors(grams: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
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
    triangle, work = np.empty((size, size)), np.empty((3, size))
    support = np.empty(size, np.intp)
    for which in range(n_sets):
        gram = grams[which]
        guesses = _descend(gram, targets[which])
        for draw in range(n_draws):
            b, solution = targets[which, draw], weights[which, draw]
            for i in range(size):
                solution[i] = guesses[i, draw]
            if not _finish(gram, b, solution, triangle, support, work[0], work[1]):
                return False
            total = value = 0.0
            for i in range(size):
                total += solution[i]
                value += solution[i] * (b[i] + work[0, i])  # 2bᵀλ − λᵀAλ errs only to second order
            values[which, draw] = value
            if total > 0:
                for i in range(size):
                    solution[i] /= total
            else:
                best = 0
                for i in range(size):
                    best = i if b[i] > b[best] else best
                solution[best] = 1.0
    return True


@part
def _descend(gram: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Approximate solutions (M, draws), by sweeps of coordinate descent."""
    n_draws, size = targets.shape
    padded = (size + 3) // 4 * 4
    guesses, coupling = np.zeros((padded, n_draws), np.float32), np.zeros((size, padded), np.float32)
    alone, best = np.empty((size, n_draws), np.float32), np.empty(n_draws, np.float32)
    for i in range(size):
        for j in range(size):
            coupling[i, j] = gram[i, j] / gram[i, i] if j != i else 0.0
        for draw in range(n_draws):
            alone[i, draw] = targets[draw, i] / gram[i, i]
    for sweep in range(_SWEEPS):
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


@part
def _finish(
    gram: np.ndarray,
    b: np.ndarray,
    solution: np.ndarray,
    triangle: np.ndarray,
    support: np.ndarray,
    slack: np.ndarray,
    trial: np.ndarray,
) -> bool:
    """Improve `solution` until it meets the optimality conditions, and leave b − Aλ in `slack`."""
    size = len(b)
    _slack(gram, b, solution, slack)
    spread = error = scale = 0.0
    for i in range(size):
        spread, scale = max(spread, abs(b[i] - b[0])), max(scale, gram[i, i])
        error = max(error, abs(slack[i]) if solution[i] > 0 else slack[i])
    if error <= 1e-5 * min(1.0, spread):
        return True

    count = 0
    for i in range(size):
        if solution[i] > 0:
            _add(gram, triangle, support, count, i)
            count += 1
    for _ in range(20 * size + 20):
        _solve_on_support(triangle, support, count, b, trial)
        # Move towards that solution until a weight would turn negative.
        step, blocking = 1.0, -1
        for k in range(count):
            if trial[k] <= 0:
                now = solution[support[k]]
                reach = now / (now - trial[k]) if now > 0 else 0.0
                if reach <= step:
                    step, blocking = reach, k
        for k in range(count):
            solution[support[k]] = max(0.0, solution[support[k]] + step * (trial[k] - solution[support[k]]))
        if blocking >= 0:
            solution[support[blocking]] = 0.0
            _remove(triangle, support, count, blocking)
            count -= 1
            continue
        _slack(gram, b, solution, slack)
        worst, entering = 1e-10 + 1e-13 * scale, -1
        for i in range(size):
            if solution[i] == 0 and slack[i] > worst:
                worst, entering = slack[i], i
        if entering < 0:
            return True
        if count == size:
            return False
        _add(gram, triangle, support, count, entering)
        count += 1
    return False


@part
def _slack(gram: np.ndarray, b: np.ndarray, solution: np.ndarray, slack: np.ndarray) -> None:
    for i in range(len(b)):
        total = b[i]
        for j in range(len(b)):
            total -= gram[i, j] * solution[j]
        slack[i] = total


@part
def _add(gram: np.ndarray, triangle: np.ndarray, support: np.ndarray, count: int, point: int) -> None:
    """Append a row to the support's Cholesky factor, whose diagonal is kept inverted."""
    rest = gram[point, point] * (1 + _RIDGE)
    for k in range(count):
        total = gram[point, support[k]]
        for j in range(k):
            total -= triangle[count, j] * triangle[k, j]
        total *= triangle[k, k]
        triangle[count, k] = total
        rest -= total * total
    triangle[count, count] = 1 / np.sqrt(max(rest, 0.5 * _RIDGE * gram[point, point]))
    support[count] = point


@part
def _remove(triangle: np.ndarray, support: np.ndarray, count: int, gone: int) -> None:
    """Delete a row of the factor, and restore its shape by Givens rotations."""
    for k in range(gone, count - 1):
        support[k] = support[k + 1]
        for j in range(k + 2):
            triangle[k, j] = triangle[k + 1, j]
    for k in range(gone, count - 1):
        left, right = triangle[k, k], 1 / triangle[k, k + 1]
        inverse = 1 / np.sqrt(left * left + right * right)
        cosine, sine = left * inverse, right * inverse
        triangle[k, k] = inverse
        for i in range(k + 1, count - 1):
            left, right = triangle[i, k], triangle[i, k + 1]
            triangle[i, k], triangle[i, k + 1] = cosine * left + sine * right, cosine * right - sine * left


@part
def _solve_on_support(
    triangle: np.ndarray, support: np.ndarray, count: int, b: np.ndarray, trial: np.ndarray
) -> None:
    for k in range(count):
        total = b[support[k]]
        for j in range(k):
            total -= triangle[k, j] * trial[j]
        trial[k] = total * triangle[k, k]
    for k in range(count - 1, -1, -1):
        solved = trial[k] * triangle[k, k]
        trial[k] = solved
        for j in range(k):
            trial[j] -= triangle[k, j] * solved
