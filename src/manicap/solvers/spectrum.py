"""The eigenvalues of symmetric matrices."""

import numpy as np
from scipy.linalg import eigh, eigvals_banded, eigvalsh, get_lapack_funcs

from manicap.parallel import split, thread_map
from manicap.solvers.compiled import has_gpu_form
from manicap.tensors import Array

_LARGE = 3000  # rows, from which the banded route is the faster even on one thread
_BAND = 48
_STRIP = 256


@has_gpu_form
def eigenvalues(matrices: Array, n_jobs: int | None) -> np.ndarray:
    """(cells, n), in rising order. `matrices` (cells, n, n) may be overwritten."""
    (matrix,) = matrices
    return _eigenvalues(matrix, n_jobs)[None]


@has_gpu_form
def leading_axes(matrices: Array, count: int) -> Array:
    """The eigenvectors (cells, count, n) of the largest eigenvalues of positive semidefinite matrices."""
    (matrix,) = matrices
    return eigh(matrix, subset_by_index=[len(matrix) - count, len(matrix) - 1], check_finite=False)[1].T[None]


def _eigenvalues(matrix: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """LAPACK reads the whole matrix once for each column, which is slow when it outgrows the cache.

    So a large one is first brought to a narrow band, many columns at a time.
    """
    if len(matrix) < _LARGE:
        return eigvalsh(matrix.T, overwrite_a=True, check_finite=False, driver="ev")
    for start in range(_BAND, len(matrix) - 1, _BAND):
        _reflect(matrix[start:, start - _BAND : start], matrix[start:, start:], n_jobs)
    band = [np.pad(np.diagonal(matrix, -offset), (0, offset)) for offset in range(_BAND + 1)]
    return eigvals_banded(np.stack(band), lower=True, check_finite=False)


def _reflect(panel: np.ndarray, rest: np.ndarray, n_jobs: int | None) -> None:
    """With panel = QR and Q = I − V T Vᵀ, put R on top of `panel`, and turn `rest` into Qᵀ rest Q.

    Only the lower triangle of `rest`, and one strip's width above it, is read or kept up to date.
    """
    count = min(panel.shape)
    packed, t, _ = get_lapack_funcs("geqrt", (panel,))(count, panel)
    panel[:count] = np.triu(packed[:count])
    v = np.ascontiguousarray(np.tril(packed[:, :count], -1))
    np.fill_diagonal(v, 1)
    vt, strips = v @ np.triu(t), split(len(rest), _STRIP)[::-1]

    def multiply(some: list[slice]) -> np.ndarray:
        part = np.zeros_like(v)
        for rows in some:
            part[rows] += rest[rows, : rows.stop] @ vt[: rows.stop]
            part[: rows.start] += rest[rows, : rows.start].T @ vt[rows]
        return part

    product = np.sum(thread_map(multiply, [strips[first::4] for first in range(4)], n_jobs), axis=0)
    w = product - 0.5 * v @ (vt.T @ product)
    left, right = np.hstack([v, w]), np.hstack([w, v])

    def update(rows: slice) -> None:
        rest[rows, : rows.stop + _STRIP] -= left[rows] @ right[: rows.stop + _STRIP].T

    thread_map(update, strips, n_jobs)
