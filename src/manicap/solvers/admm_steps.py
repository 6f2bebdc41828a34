"""The arithmetic of `admm`. The state, `start`, `signs` and `step` are in single precision."""

import numpy as np
from scipy.linalg import lapack

from manicap.errors import ConvergenceError
from manicap.solvers.compiled import has_gpu_form, kernel
from manicap.tensors import Array

RELAXATION = 1.75
ILL_CONDITIONED = "The Gram matrix is too ill-conditioned to project on its cones."


@has_gpu_form
def invert_on_plane(gram: Array, penalty: Array) -> tuple[Array, Array]:
    """The inverse of G + diag(ρ) on the plane Σ μ = 0, which makes the bias free; and diag(ρ) times it."""
    (matrix,) = gram.copy()
    matrix.flat[:: len(matrix) + 1] += penalty[0]
    triangle, failed = lapack.dpotrf(matrix.T, overwrite_a=True)
    if failed:
        raise ConvergenceError(ILL_CONDITIONED)
    inverse = lapack.dpotri(triangle, overwrite_c=True)[0].T
    step = np.empty(inverse.shape, dtype=np.float32)
    _restrict_to_plane(inverse, penalty[0], step)
    return inverse[None], step[None]


@has_gpu_form
def advance(
    state: Array, start: Array, signs: Array, linear: Array, step: Array, penalty: Array, n_steps: int
) -> np.ndarray:
    """Iterate `state` in place. Returns each row's estimate of the value, and its squared residual.

    The estimate is −2 × the Lagrangian at (μ, ν), which errs only to second order. The residual is ‖μ − z‖²,
    weighted by ρ.
    """
    (state,), start, signs = state, start[0], signs[0]
    reflected = np.copysign(state, signs)
    product = np.empty_like(state)
    for index in range(n_steps):
        np.matmul(reflected, step[0], out=product)
        if index == n_steps - 1:
            diagnosis = _diagnose(state, reflected, product, start, linear[0], penalty[0])
        _relax(state, reflected, product, start, signs)
    return diagnosis[:, None]


@has_gpu_form
def feasible_pair(state: Array, signs: Array, penalty: Array) -> tuple[Array, Array]:
    """z, with its two signs rescaled to sum to zero, and ν."""
    primal, dual = _feasible_pair(state[0], signs[0], penalty[0])
    return primal[None], dual[None]


@kernel
def _restrict_to_plane(inverse: np.ndarray, penalty: np.ndarray, step: np.ndarray) -> None:
    """From the lower triangle of K, make K − K11ᵀK / 1ᵀK1 in place, and diag(ρ) times that in `step`."""
    n = len(inverse)
    for corner in range(0, n, 16):  # in strips, so that the columns stay in cache
        for j in range(corner, n):
            for i in range(corner, min(corner + 16, j)):
                inverse[i, j] = inverse[j, i]
    sums = np.zeros(n)
    total = 0.0
    for i in range(n):
        for j in range(n):
            sums[j] += inverse[i, j]
    for j in range(n):
        total += sums[j]
    for i in range(n):
        share, scale = sums[i] / total, penalty[i]
        for j in range(n):
            inverse[i, j] -= share * sums[j]
            step[i, j] = scale * inverse[i, j]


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
def _diagnose(
    state: np.ndarray,
    reflected: np.ndarray,
    product: np.ndarray,
    start: np.ndarray,
    linear: np.ndarray,
    penalty: np.ndarray,
) -> np.ndarray:
    diagnosis = np.empty((2, state.shape[0]))
    for row in range(state.shape[0]):
        value = residual = 0.0
        for i in range(state.shape[1]):
            mu = start[row, i] + product[row, i]
            value += mu * (linear[row, i] + penalty[i] * (mu - state[row, i]))
            apart = mu - np.float32(0.5) * (state[row, i] + reflected[row, i])
            residual += penalty[i] * apart * apart
        diagnosis[0, row], diagnosis[1, row] = value, residual
    return diagnosis


@kernel
def _feasible_pair(
    state: np.ndarray, signs: np.ndarray, penalty: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    primal, dual = np.empty(state.shape), np.empty(state.shape)
    for row in range(state.shape[0]):
        positive = negative = 0.0
        for i in range(state.shape[1]):
            z = float(state[row, i]) if signs[row, i] * state[row, i] > 0 else 0.0
            primal[row, i] = z
            dual[row, i] = penalty[i] * (state[row, i] - z)
            positive += z if z > 0 else 0.0
            negative -= z if z < 0 else 0.0
        for i in range(state.shape[1]):
            primal[row, i] *= negative if primal[row, i] > 0 else positive
    return primal, dual
