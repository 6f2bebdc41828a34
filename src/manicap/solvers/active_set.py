"""Lawson and Hanson's active-set method, on a Gram matrix.

It minimises ½ μᵀ(G + offset · 11ᵀ)μ − bᵀμ subject to yᵢ μᵢ ≥ 0, one point at a time, and ends on the
optimality conditions. That is fast when the support is small or nearly known.
"""

import numpy as np

from manicap.solvers.compiled import part

RIDGE = 1e-12  # relative, on the diagonal, so that repeated and dependent points leave every support solvable


@part
def finish(
    gram: np.ndarray,
    offset: float,
    signs: np.ndarray,
    b: np.ndarray,
    solution: np.ndarray,
    triangle: np.ndarray,
    support: np.ndarray,
    work: np.ndarray,
) -> float:
    """Make the feasible `solution` optimal, and return −2 × the minimum.

    `triangle` (most, most), `support` (most,) and `work` (2, n) are scratch space. Returns NaN if the
    support outgrows them, or the method stalls.
    """
    size, slack, trial = len(b), work[0], work[1]
    count, scale = 0, 0.0
    for i in range(size):
        scale = max(scale, gram[i, i] + offset)
        if solution[i] != 0:
            if count == len(support):
                return np.nan
            _add(gram, offset, triangle, support, count, i)
            count += 1
    for _ in range(20 * size + 20):
        _solve_on_support(triangle, support, count, b, trial)
        # Move towards that solution until a weight would change its sign.
        step, blocking = 1.0, -1
        for k in range(count):
            if signs[support[k]] * trial[k] <= 0:
                now = solution[support[k]]
                reach = now / (now - trial[k]) if signs[support[k]] * now > 0 else 0.0
                if reach <= step:
                    step, blocking = reach, k
        for k in range(count):
            solution[support[k]] += step * (trial[k] - solution[support[k]])
        if blocking >= 0:
            solution[support[blocking]] = 0.0
            _remove(triangle, support, count, blocking)
            count -= 1
            continue
        value = evaluate(gram, offset, b, solution, slack)
        worst, entering = 1e-10 + 1e-13 * scale, -1
        for i in range(size):
            if signs[i] * slack[i] > worst and solution[i] == 0:
                worst, entering = signs[i] * slack[i], i
        if entering < 0:
            return value
        if count == len(support):
            break
        _add(gram, offset, triangle, support, count, entering)
        count += 1
    return np.nan


@part
def evaluate(
    gram: np.ndarray, offset: float, b: np.ndarray, solution: np.ndarray, slack: np.ndarray
) -> float:
    """−2 × the objective, which errs only to second order. Leaves minus its gradient in `slack`."""
    total = value = 0.0
    for i in range(len(b)):
        total += solution[i]
    for i in range(len(b)):
        slack[i] = b[i] - offset * total
    for j in range(len(b)):
        weight = solution[j]
        if weight != 0:
            for i in range(len(b)):
                slack[i] -= weight * gram[j, i]
    for i in range(len(b)):
        value += solution[i] * (b[i] + slack[i])
    return value


@part
def _add(
    gram: np.ndarray, offset: float, triangle: np.ndarray, support: np.ndarray, count: int, point: int
) -> None:
    """Append a row to the support's Cholesky factor, whose diagonal is kept inverted."""
    own = gram[point, point] + offset
    rest = own * (1 + RIDGE)
    for k in range(count):
        total = gram[point, support[k]] + offset
        for j in range(k):
            total -= triangle[count, j] * triangle[k, j]
        total *= triangle[k, k]
        triangle[count, k] = total
        rest -= total * total
    triangle[count, count] = 1 / np.sqrt(max(rest, 0.5 * RIDGE * own))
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
