"""Newton's method on the squared hinge loss, with exact line searches."""

import math

import numpy as np

from manicap.solvers.compiled import has_gpu_form, kernel, part
from manicap.tensors import Array

RIDGE = 1e-11
SEPARATED = 0.999  # a point that misses its margin of 1 by less than this is on its own side
_WORK = 2**32  # multiplications in one call of the kernel
_NO_MARGIN = 1e-7  # in whitened coordinates; a mixture this close to zero counts as zero


@has_gpu_form
def minimise_hinge(signed: Array, weights: np.ndarray) -> float:
    """Improve `weights` (k,) for the rows of `signed` (n, k).

    Returns 0 as soon as they are separated, or else about the least loss; NaN if it does not converge.
    """
    signed, (n, k) = np.ascontiguousarray(signed), signed.shape
    hessian, active, misses = RIDGE * np.eye(k), np.zeros(n, dtype=bool), 1 - signed @ weights
    # The kernel returns after a bounded amount of work, so that Ctrl-C is heard.
    most_rows = max(100, _WORK // k**2)
    n_steps = min(200 + n, max(1, most_rows // n))
    for _ in range((200 + n) // n_steps):
        loss = _newton(signed, weights, misses, hessian, active, n_steps, most_rows)
        if not math.isnan(loss):
            break
    return loss


@kernel
def _newton(
    signed: np.ndarray,
    weights: np.ndarray,
    misses: np.ndarray,
    hessian: np.ndarray,
    active: np.ndarray,
    n_steps: int,
    most_rows: int,
) -> float:
    """`hessian` is that of the `active` rows. A step updates at most `most_rows` of them."""
    n, k = signed.shape
    for _ in range(n_steps):
        separated = True
        step = np.zeros(k)
        for i in range(n):
            if misses[i] > 0:
                separated &= misses[i] < SEPARATED
                for j in range(k):
                    step[j] += misses[i] * signed[i, j]
        if separated:
            return 0.0
        if not _update_hessian(hessian, signed, active, misses, most_rows):
            continue
        _solve_in_place(np.linalg.cholesky(hessian), step)
        loss = _take_step(weights, step, misses, np.dot(signed, step))
        if loss > 0:
            return loss
    return np.nan


@kernel
def take_step(weights: np.ndarray, step: np.ndarray, misses: np.ndarray, gains: np.ndarray) -> float:
    """Move `weights` and `misses` along Newton's step. Returns the loss if that proves it least, or 0."""
    return _take_step(weights, step, misses, gains)


@part
def _take_step(weights: np.ndarray, step: np.ndarray, misses: np.ndarray, gains: np.ndarray) -> float:
    # What the full step leaves of the misses is a mixture that sums to ridge × step.
    squares = lowest = leak = 0.0
    for i in range(len(misses)):
        if misses[i] > 0:
            squares += (misses[i] - gains[i]) ** 2
            lowest = min(lowest, misses[i] - gains[i])
    length = _line_search(misses, gains)
    for j in range(len(step)):
        leak += (RIDGE * step[j]) ** 2
        weights[j] += length * step[j]
    for i in range(len(misses)):
        misses[i] -= length * gains[i]
    return squares if squares > 0.5 and lowest**2 + leak <= _NO_MARGIN**2 * squares else 0.0


@part
def _update_hessian(
    hessian: np.ndarray, signed: np.ndarray, active: np.ndarray, misses: np.ndarray, most: int
) -> bool:
    """Add the rows that have come to miss their margin, and take away those that no longer do.

    Says whether that is done, which it is not if there are more than `most` of them.
    """
    n, k = signed.shape
    changed = 0
    for i in range(n):
        changed += active[i] != (misses[i] > 0)
    rows, turned = np.empty((min(changed, most), k)), np.empty((min(changed, most), k))
    count = 0
    for i in range(n):
        if active[i] != (misses[i] > 0) and count < most:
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
    return count == changed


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
