"""Cholesky factors and their inverses, for matrices (cells, n, n)."""

import numpy as np
from scipy.linalg import lapack

from manicap.solvers.compiled import has_gpu_form
from manicap.tensors import Array


@has_gpu_form
def cholesky(matrices: Array) -> Array:
    """Lower triangles, which are zero for a matrix that is not positive definite."""
    (matrix,) = matrices
    triangle, failed = lapack.dpotrf(matrix.T)
    return np.zeros_like(matrices) if failed else triangle.T[None]


@has_gpu_form
def invert_triangle(triangles: Array) -> Array:
    (triangle,) = triangles
    return lapack.dtrtri(triangle.T)[0].T[None]


@has_gpu_form
def solve_transposed(triangles: Array, columns: Array) -> Array:
    """X (cells, n, k) with Lᵀ X = `columns`, for lower triangles L."""
    return lapack.dtrtrs(triangles[0].T, columns[0])[0][None]


@has_gpu_form
def pivoted_cholesky(matrices: Array, tolerances: np.ndarray) -> tuple[Array, np.ndarray, np.ndarray]:
    """Take the largest diagonal entry left, until none is above the tolerance.

    Returns F (cells, n, largest rank), padded with zeros; the rows that make a lower triangle of it, and then
    the others (cells, n); and the ranks.
    """
    (matrix,) = matrices
    packed, pivots, rank, _ = lapack.dpstrf(matrix.T, tol=tolerances[0], lower=False)
    coordinates = np.empty((len(matrix), rank))
    coordinates[pivots - 1] = np.tril(packed[:rank].T)
    return coordinates[None], pivots[None].astype(np.intp) - 1, np.array([rank])
