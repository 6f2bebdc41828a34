"""Whether a hyperplane with a bias separates signed points. Every answer rests on a certificate.

Either a readout gives each point its sign, or (Gordan's theorem) some non-negative mixture of the signed
points is zero. A solver that finds neither raises, since it has shown nothing.
"""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import lapack

from manicap.errors import ConvergenceError
from manicap.solvers.compiled import kernel, part
from manicap.solvers.factor import Factor

_RIDGE = 1e-11
_NO_MARGIN = 1e-7  # in whitened coordinates; a mixture this close to zero counts as zero


def verdicts(factor: Factor, signs: np.ndarray) -> Iterator[bool]:
    """For each row of `signs` (rows, n), in no set order, whether the centred points separate it."""
    if factor.spans_all:
        yield from [True] * len(signs)
        return
    # Douglas-Rachford between {z : y·z ≥ 1} and the readouts' values, and at once with their complement.
    targets = np.stack([signs, signs])
    state = targets.copy()
    for _ in range(40):
        inside = targets * np.maximum(targets * state, 1)
        reflected = 2 * inside - state
        found = factor.reachable(reflected.reshape(-1, signs.shape[1])).reshape(state.shape)
        found += reflected.mean(axis=2, keepdims=True)
        found[1] = reflected[1] - found[1]
        proven = (targets * found).min(axis=2) > 1e-6
        left = ~proven.any(axis=0)
        yield from proven[0, ~left].tolist()
        if not left.any():
            return
        state, targets = (state + 1.5 * (found - inside))[:, left], targets[:, left]
    whitened = _whiten(factor.coordinates)
    for row in targets[0]:
        yield _is_separable(whitened * row, np.zeros(len(whitened)))


def fewest_separating_columns(
    points: np.ndarray, signs: np.ndarray, counts: np.ndarray, guess: float
) -> int | None:
    """The least of the rising `counts` for which so many columns of `points` (n, K) separate `signs`, if any.

    It brackets the answer by growing steps from just below `guess`, and then bisects. Failing is the cheaper
    outcome, and leaves a good start for the next count.
    """
    signed = _whiten(points[:, : counts[-1]]) * signs
    below, above = -1, len(counts)
    weights = np.zeros(len(signed))
    place, stride = int(np.searchsorted(counts, guess)) - 1, 1.0
    while above - below > 1:
        place = min(max(place, below + 1), above - 1)
        trial = weights[: counts[place] + 1].copy()
        if _is_separable(signed[: len(trial)], trial):
            above, place = place, place - int(stride)
        else:
            weights[: len(trial)], below, place = trial, place, place + int(stride)
        stride *= 1.4
        if below >= 0 and above < len(counts):
            place = (below + above) // 2
    return int(counts[above]) if above < len(counts) else None


def _whiten(points: np.ndarray) -> np.ndarray:
    """Nearly orthonormal rows (K + 1, n) whose first k + 1 span a constant and the first k columns."""
    rows = np.vstack([np.ones(len(points)), points.T])
    rows /= np.sqrt(np.vecdot(rows, rows))[:, None]
    triangle = np.linalg.cholesky(rows @ rows.T + 1e-14 * len(rows) * np.eye(len(rows)))
    return lapack.dtrtri(triangle.T, overwrite_c=True)[0].T @ rows


def _is_separable(signed: np.ndarray, weights: np.ndarray) -> bool:
    """Whether some w has wᵀ signed > 0. The search starts from `weights`, and improves them."""
    shortfall = _newton(np.ascontiguousarray(signed.T), weights)
    if np.isnan(shortfall):
        raise ConvergenceError(
            "A test of separability did not converge, because the points are nearly dependent. "
            "Standardising the features, or using fewer points, may help."
        )
    return shortfall == 0


@kernel
def _newton(signed: np.ndarray, weights: np.ndarray) -> float:
    """Newton's method on the squared hinge loss of the rows of `signed` (n, k), with exact line searches.

    Returns 0 as soon as they are separated, or else about the least loss.
    """
    n, k = signed.shape
    hessian = np.zeros((k, k))
    for j in range(k):
        hessian[j, j] = _RIDGE
    active = np.zeros(n, np.bool_)
    misses = np.dot(signed, weights)
    for i in range(n):
        misses[i] = 1 - misses[i]
    for _ in range(200 + n):
        separated = True
        step = np.zeros(k)
        for i in range(n):
            if misses[i] > 0:
                separated &= misses[i] < 0.999
                for j in range(k):
                    step[j] += misses[i] * signed[i, j]
        if separated:
            return 0.0
        _update_hessian(hessian, signed, active, misses)
        _solve_in_place(np.linalg.cholesky(hessian), step)
        gains = np.dot(signed, step)

        # What the full step leaves of the misses is a mixture that sums to ridge × step.
        squares = lowest = leak = 0.0
        for i in range(n):
            if active[i]:
                squares += (misses[i] - gains[i]) ** 2
                lowest = min(lowest, misses[i] - gains[i])
        for j in range(k):
            leak += (_RIDGE * step[j]) ** 2
        length = _line_search(misses, gains)
        for j in range(k):
            weights[j] += length * step[j]
        if squares > 0.5 and lowest**2 + leak <= _NO_MARGIN**2 * squares:
            return squares
        for i in range(n):
            misses[i] -= length * gains[i]
    return np.nan


@part
def _update_hessian(hessian: np.ndarray, signed: np.ndarray, active: np.ndarray, misses: np.ndarray) -> None:
    """Add the rows that have come to miss their margin, and take away those that no longer do."""
    n, k = signed.shape
    count = 0
    for i in range(n):
        count += active[i] != (misses[i] > 0)
    rows, turned = np.empty((count, k)), np.empty((count, k))
    count = 0
    for i in range(n):
        if active[i] != (misses[i] > 0):
            active[i] = misses[i] > 0
            sign = 1.0 if active[i] else -1.0
            for j in range(k):
                rows[count, j], turned[count, j] = signed[i, j], sign * signed[i, j]
            count += 1
    if count:
        change = np.dot(rows.T, turned)
        for i in range(k):
            for j in range(k):
                hessian[i, j] += change[i, j]


@part
def _solve_in_place(triangle: np.ndarray, vector: np.ndarray) -> None:
    for i in range(len(vector)):
        total = vector[i]
        for j in range(i):
            total -= triangle[i, j] * vector[j]
        vector[i] = total / triangle[i, i]
    for i in range(len(vector) - 1, -1, -1):
        solved = vector[i] / triangle[i, i]
        vector[i] = solved
        for j in range(i):
            vector[j] -= triangle[i, j] * solved


@part
def _line_search(misses: np.ndarray, gains: np.ndarray) -> float:
    """The s that minimises Σ max(0, miss − s × gain)², by Newton's method inside a bracket."""
    low, high, length = 0.0, 1e3, 1.0
    for _ in range(60):
        pull = curvature = 0.0
        for i in range(len(misses)):
            left = misses[i] - length * gains[i]
            pull += left * gains[i] if left > 0 else 0.0
            curvature += gains[i] ** 2 if left > 0 else 0.0
        if abs(pull) <= 1e-9 * curvature * length:
            break
        low, high = (length, high) if pull > 0 else (low, length)
        length += pull / curvature
        if not low < length < high:
            length = 0.5 * (low + high)
    return length
