"""Cone projections for many pairs of point sets.

Each pair has a Gram matrix (n, n) whose mean diagonal is 1. Its first `n_first` points are one set, with the
sign +1, and the rest are the other. A draw is a target t, known by its products b with the points. The
weights μ of its projection, scaled to add up to 1 in each set, mix the points into that set's **anchor**.
"""

import numpy as np

from manicap.solvers.compiled import kernel
from manicap.solvers.tableau import FIRST, optimise, start


@kernel
def factorise(grams: np.ndarray, floors: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Pivoted Cholesky factors, cut at `floors`. It spares a call to LAPACK for each pair.

    Returns the points' coordinates (pairs, axes, n), zero past a pair's rank; the point that each axis was
    made from (pairs, axes); and the ranks.
    """
    n_pairs, size = grams.shape[:2]
    axes, left = np.zeros((n_pairs, size - 1, size)), np.empty(size)
    pivots, ranks = np.zeros((n_pairs, size - 1), np.intp), np.zeros(n_pairs, np.intp)
    for pair in range(n_pairs):
        for i in range(size):
            left[i] = grams[pair, i, i]
        for axis in range(size - 1):
            pivot = 0
            for i in range(size):
                if left[i] > left[pivot] * (1 + 1e-9):  # rounding must not decide between equal points
                    pivot = i
            if left[pivot] <= floors[pair]:
                break
            for i in range(size):
                axes[pair, axis, i] = grams[pair, pivot, i]
            for earlier in range(axis):
                share = axes[pair, earlier, pivot]
                for i in range(size):
                    axes[pair, axis, i] -= share * axes[pair, earlier, i]
            scale = 1 / np.sqrt(left[pivot])
            for i in range(size):
                axes[pair, axis, i] *= scale
                left[i] -= axes[pair, axis, i] ** 2
            pivots[pair, axis], ranks[pair] = pivot, axis + 1
    return axes, pivots, ranks


@kernel
def project(grams: np.ndarray, n_first: int, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Solve every draw of `targets` (pairs, draws, n).

    Returns the anchors' weights (pairs, draws, n), which are zero where the projection is; and (pairs, draws,
    3) its squared length, the dimension of the face that it lies on, and the sum of one set's μ. The length
    is NaN if the optimality conditions fail.
    """
    n_pairs, n_draws, size = targets.shape
    anchors, found = np.zeros(targets.shape), np.zeros((n_pairs, n_draws, 3))
    tableau, support = np.empty((FIRST + size, size)), np.empty(size, np.intp)
    signs, weights, slack = np.empty(size), np.empty(size), np.empty(size)
    for i in range(size):
        signs[i] = 1.0 if i < n_first else -1.0
    for pair in range(n_pairs):
        gram = grams[pair]
        for draw in range(n_draws):
            b, best = targets[pair, draw], 0
            for i in range(n_first):
                if b[i] > b[best]:
                    best = i
            start(gram, b, best, tableau, support)
            weights[best] = 0.0
            count = optimise(gram, signs, tableau, support, 1, weights)

            # Pivots gather rounding errors, so the conditions are checked on the Gram matrix itself.
            length = total = 0.0
            for i in range(size):
                slack[i] = b[i]
            for k in range(count):
                point, weight = support[k], weights[support[k]]
                length, total = length + weight * b[point], total + 0.5 * abs(weight)
                for i in range(size):
                    slack[i] -= weight * gram[point, i]
            bias, worst, gap = slack[support[0]], 0.0, 0.0
            for i in range(size):
                worst = max(worst, signs[i] * (slack[i] - bias))
            for k in range(count):
                gap += abs(weights[support[k]] * (slack[support[k]] - bias))
            if not (worst <= 1e-4 and gap <= 1e-3 * (1 + length)):
                found[pair, draw, 0] = np.nan
            elif count > 1 and total > 0:
                found[pair, draw, 0], found[pair, draw, 1], found[pair, draw, 2] = length, count - 1, total
                for k in range(count):
                    anchors[pair, draw, support[k]] = abs(weights[support[k]]) / total
    return anchors, found
