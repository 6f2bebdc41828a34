"""Coordinates from inner products."""

import numpy as np
from scipy.linalg import lapack

# Relative to the mean diagonal. Single-precision arithmetic upstream leaves about 1e-13 behind.
RANK_TOLERANCE = 1e-12


def pivoted_cholesky(gram: np.ndarray, floor: float = 0.0) -> tuple[np.ndarray, np.ndarray]:
    """Factor a positive semidefinite matrix (n, n), stopping where only rounding or `floor` is left.

    Returns F (n, rank) with F Fᵀ = gram, and the order of the rows that makes F lower triangular.
    """
    tolerance = max(floor, RANK_TOLERANCE * np.trace(gram) / len(gram))
    packed, pivots, rank, _ = lapack.dpstrf(gram.T, tol=tolerance, lower=True)
    order = pivots - 1
    factor = np.empty((len(gram), rank))
    factor[order] = np.tril(packed[:, :rank])
    return factor, order
