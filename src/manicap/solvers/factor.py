"""Coordinates from inner products, and the subspace of values that linear readouts can give the points."""

from functools import cached_property

import numpy as np
from scipy.linalg import lapack, qr

# Relative to the mean diagonal. Single-precision arithmetic upstream leaves about 1e-13 behind.
RANK_TOLERANCE = 1e-12


class Factor:
    """A pivoted Cholesky factorisation of a Gram matrix (n, n), cut where only rounding or `floor` is left.

    Attributes:
        coordinates: F (n, rank), with F Fᵀ = gram.
        pivots: the rows that make a lower triangle of F, and then the others.
    """

    def __init__(self, gram: np.ndarray, floor: float = 0.0) -> None:
        tolerance = max(floor, RANK_TOLERANCE * np.trace(gram) / len(gram))
        packed, pivots, self.rank, _ = lapack.dpstrf(gram.T, tol=tolerance, lower=False)
        self.gram = gram
        self.pivots = pivots - 1
        self.coordinates = np.empty((len(gram), self.rank))
        self.coordinates[self.pivots] = np.tril(packed[: self.rank].T)

    @property
    def spans_all(self) -> bool:
        """Whether centred points are affinely independent, so that a readout can give them any values."""
        return self.rank >= len(self.gram) - 1

    @property
    def typical_eigenvalue(self) -> float:
        """Close to the geometric mean of the eigenvalues that are not zero."""
        diagonal = self.coordinates[self.pivots[: self.rank], np.arange(self.rank)]
        return float(np.exp(2 * np.log(diagonal).mean()))

    def reachable(self, values: np.ndarray) -> np.ndarray:
        """The nearest F w to each row of `values` (rows, n). The points must be centred."""
        if self.spans_all:
            return values - values.mean(axis=1, keepdims=True)
        basis, of_range = self._smaller_basis
        along = (values @ basis) @ basis.T
        return along if of_range else values - along

    def readout(self, values: np.ndarray) -> np.ndarray:
        """The w (rows, rank) behind rows of `values` that are reachable."""
        return values[:, self.pivots[: self.rank]] @ self._inverse_triangle

    @cached_property
    def _inverse_triangle(self) -> np.ndarray:
        """The transposed inverse of F's lower triangle."""
        return lapack.dtrtri(self.coordinates[self.pivots[: self.rank]].T, overwrite_c=True)[0]

    @cached_property
    def _smaller_basis(self) -> tuple[np.ndarray, bool]:
        """Orthonormal columns for the range of F (True), or for its complement if that is smaller."""
        n_points, rank = self.coordinates.shape
        vectors, of_range = self.coordinates, 2 * rank <= n_points
        if not of_range:
            dependent = self.pivots[rank:]
            vectors = np.zeros((n_points, n_points - rank))
            vectors[self.pivots[:rank]] = self._inverse_triangle @ self.coordinates[dependent].T
            vectors[dependent, np.arange(n_points - rank)] = -1
        return qr(vectors, mode="economic", check_finite=False)[0], of_range
