"""The arithmetic of `admm` and `ridge`, in single precision."""

import numpy as np
from scipy.linalg import lapack

from manicap.errors import ConvergenceError
from manicap.solvers.compiled import has_gpu_form, kernel
from manicap.tensors import Array

RELAXATION = 1.75
ILL_CONDITIONED = "The Gram matrix is too ill-conditioned to project on its cones."


@has_gpu_form
def in_fast_precision(array: Array) -> Array:
    """`array` in the cheapest precision whose matrix products are good enough to iterate with."""
    return array.astype(np.float32)


@has_gpu_form
def invert_on_plane(gram: Array, penalties: Array) -> tuple[np.ndarray, Array]:
    """The traces (cells,) of the matrices S of `ridge`, and those matrices."""
    weights = penalties[0] ** -0.5
    triangle, failed = lapack.spotrf(_scaled(gram[0], weights).T, overwrite_a=True, clean=False)
    if failed:
        raise ConvergenceError(ILL_CONDITIONED)
    inverse = lapack.spotri(triangle, overwrite_c=True)[0].T
    _restrict_to_plane(inverse, weights)
    return np.array([inverse.trace(dtype=float)]), inverse[None]


@has_gpu_form
def advance(state: Array, start: Array, signs: Array, step: Array, n_steps: int) -> np.ndarray:
    """Iterate `state` in place. Returns two numbers for each row, as (2, cells, rows).

    The first, added to the value of `start`, is −2 × the Lagrangian at (μ, ν), which errs only to second
    order. The second is the squared residual ‖μ − z‖².
    """
    (state,), start, signs = state, start[0], signs[0]
    reflected = np.copysign(state, signs)
    product = np.empty_like(state)
    for index in range(n_steps):
        np.matmul(reflected, step[0], out=product)
        if index == n_steps - 1:
            diagnosis = _diagnose(state, reflected, product, start)
        _relax(state, reflected, product, start, signs)
    return diagnosis[:, None]


@kernel
def _scaled(gram: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The lower triangle of I + diag(weights) G diag(weights)."""
    scaled = np.empty(gram.shape, np.float32)
    for i in range(len(gram)):
        for j in range(i):
            scaled[i, j] = weights[i] * gram[i, j] * weights[j]
        scaled[i, i] = 1 + weights[i] * gram[i, i] * weights[i]
    return scaled


@kernel
def _restrict_to_plane(inverse: np.ndarray, normal: np.ndarray) -> None:
    """From the lower triangle of K, make K − K a aᵀK / aᵀK a in place, where a is the plane's `normal`."""
    n = len(inverse)
    for corner in range(0, n, 16):  # in strips, so that the columns stay in cache
        for j in range(corner, n):
            for i in range(corner, min(corner + 16, j)):
                inverse[i, j] = inverse[j, i]
    sums = np.zeros(n)
    total = 0.0
    for i in range(n):
        for j in range(n):
            sums[j] += normal[i] * inverse[i, j]
    for j in range(n):
        total += sums[j] * normal[j]
    for i in range(n):
        share = sums[i] / total
        for j in range(n):
            inverse[i, j] -= share * sums[j]


@kernel
def _relax(
    state: np.ndarray, reflected: np.ndarray, product: np.ndarray, start: np.ndarray, signs: np.ndarray
) -> None:
    """q += α (μ − z), where μ = start + product and z = (q + reflected) / 2; then reflect again."""
    for row in range(state.shape[0]):
        for i in range(state.shape[1]):
            primal = np.float32(0.5) * (state[row, i] + reflected[row, i])
            moved = state[row, i] + np.float32(RELAXATION) * (start[row, i] + product[row, i] - primal)
            state[row, i] = moved
            reflected[row, i] = signs[row, i] * abs(moved)


@kernel
def _diagnose(state: np.ndarray, reflected: np.ndarray, product: np.ndarray, start: np.ndarray) -> np.ndarray:
    diagnosis = np.empty((2, state.shape[0]))
    for row in range(state.shape[0]):
        value = residual = np.float32(0)
        for i in range(state.shape[1]):
            mu = start[row, i] + product[row, i]
            value += start[row, i] * reflected[row, i] + mu * (mu - state[row, i])
            apart = mu - np.float32(0.5) * (state[row, i] + reflected[row, i])
            residual += apart * apart
        diagnosis[0, row], diagnosis[1, row] = value, residual
    return diagnosis
