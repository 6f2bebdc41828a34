"""Coordinates from inner products, and the subspace of values that linear readouts can give the points."""

import copy
from functools import cached_property
from typing import Self

import numpy as np
from array_api_compat import array_namespace

from manicap.solvers.triangles import cholesky, invert_triangle, pivoted_cholesky, solve_transposed
from manicap.tensors import Array, beside, pick, to_host, zeros

# Relative to the mean diagonal. Single-precision arithmetic upstream leaves about 1e-13 behind.
RANK_TOLERANCE = 1e-12
_CLEARANCE = 1e5  # pivots this far above the tolerance show full rank even when taken in the given order


class PerCell:
    """Every attribute has a leading axis over cells."""

    def take(self, cells: np.ndarray) -> Self:
        """The same for the cells that a mask picks."""
        if cells.all():
            return self
        other = copy.copy(self)
        for name, value in vars(self).items():
            vars(other)[name] = value.take(cells) if isinstance(value, PerCell) else value[cells]
        return other


class Factor(PerCell):
    """Cholesky factorisations of Gram matrices (cells, n, n), cut where only rounding or `floors` is left.

    `may_span_all` says that the points are centred and have n − 1 features or more. Pivoting, which is slow,
    is then needed only if they turn out to be dependent.

    Attributes:
        coordinates: F (cells, n, largest rank), with F Fᵀ = gram. Columns past a cell's rank are zero.
        pivots: (cells, n), the rows that make a lower triangle of F, and then the others.
        ranks: (cells,).
    """

    def __init__(self, gram: Array, floors: np.ndarray | float = 0.0, *, may_span_all: bool = False) -> None:
        xp, (n_cells, n) = array_namespace(gram), gram.shape[:2]
        self.gram = gram
        tolerances = np.maximum(floors, RANK_TOLERANCE * diagonals(gram).mean(axis=1))
        hard = np.ones(n_cells, dtype=bool)
        if may_span_all:
            triangle = cholesky(gram[:, :-1, :-1])
            hard = diagonals(triangle).min(axis=1) ** 2 <= _CLEARANCE * tolerances
        if hard.all():
            self.coordinates, self.pivots, self.ranks = pivoted_cholesky(gram, tolerances)
            return
        self.coordinates = xp.concat([triangle, -xp.sum(triangle, axis=1, keepdims=True)], axis=1)
        self.pivots, self.ranks = np.tile(np.arange(n), (n_cells, 1)), np.full(n_cells, n - 1)
        if hard.any():
            found, self.pivots[hard], ranks = pivoted_cholesky(gram[hard], tolerances[hard])
            self.coordinates[hard], self.ranks[hard] = 0, np.minimum(ranks, n - 1)
            self.coordinates[hard, :, : found.shape[2]] = found[..., : n - 1]

    def replace_cell(self, cell: int, coordinates: np.ndarray, pivots: np.ndarray) -> None:
        """Take a better factorisation of one cell, before anything has been derived from the first."""
        (n_cells, n, old_rank), rank = self.coordinates.shape, coordinates.shape[1]
        self.pivots[cell], self.ranks[cell] = pivots, rank
        widened = zeros((n_cells, n, max(rank, old_rank)), self.coordinates)
        widened[..., :old_rank], widened[cell] = self.coordinates, 0
        widened[cell, :, :rank] = beside(coordinates, widened)
        self.coordinates = widened[..., : self.ranks.max()]

    def of_cell(self, cell: int) -> Array:
        """One cell's coordinates (n, rank)."""
        return self.coordinates[cell, :, : self.ranks[cell]]

    @property
    def spans_all(self) -> np.ndarray:
        """Whether centred points are affinely independent, so that a readout can give them any values."""
        return self.ranks >= self.gram.shape[1] - 1

    @property
    def used(self) -> np.ndarray:
        """(cells, largest rank): which columns of F are no padding."""
        return np.arange(self.coordinates.shape[2]) < self.ranks[:, None]

    @cached_property
    def variances(self) -> np.ndarray:
        """(cells, largest rank): the squared pivots, which are close to the eigenvalues. Padding is 1."""
        columns, cells = np.arange(self.coordinates.shape[2]), np.arange(len(self.ranks))[:, None]
        return np.where(self.used, to_host(self.coordinates[cells, self.pivots[:, columns], columns]) ** 2, 1)

    @cached_property
    def squared_lengths(self) -> np.ndarray:
        """(cells, n), of the points."""
        return diagonals(self.gram).copy()

    @cached_property
    def is_steep(self) -> np.ndarray:
        """(cells,): whether some directions are so weak that sums over `gram` lose them."""
        return self.variances.min(axis=1) < 1e-7

    @cached_property
    def largest_variances(self) -> np.ndarray:
        """(cells,): a bound on the largest eigenvalue of `gram`, which is close if that one stands out."""
        return np.sqrt(_sums_of_squares(self.gram))

    @cached_property
    def lost_variances(self) -> np.ndarray:
        """(cells,): how much of the trace of `gram` the coordinates leave out."""
        return self.squared_lengths.sum(axis=1) - _sums_of_squares(self.coordinates)

    def reachable(self, values: Array) -> Array:
        """The nearest F w to each row of `values` (cells, rows, n). The points must be centred."""
        if self.spans_all.all():
            return values - array_namespace(values).mean(values, axis=2, keepdims=True)
        basis = self._smaller_basis
        along = (values @ basis) @ basis.mT
        return along if basis.shape[2] == self.coordinates.shape[2] else values - along

    def readout(self, values: Array) -> Array:
        """The w (cells, rows, largest rank) behind rows of `values` that are reachable."""
        order = self.pivots[:, : self.coordinates.shape[2]]
        in_order = (order == np.arange(order.shape[1])).all()
        return (
            values[..., : order.shape[1]] if in_order else pick(values.mT, order).mT
        ) @ self._inverse_triangle.mT

    @cached_property
    def _inverse_triangle(self) -> Array:
        return invert_triangle(self._triangle())

    def _triangle(self) -> Array:
        return self._padded(pick(self.coordinates, self.pivots[:, : self.coordinates.shape[2]]))

    @cached_property
    def _smaller_basis(self) -> Array:
        """Orthonormal columns for the range of F, or for its complement if that is smaller."""
        xp, (n_cells, n, rank) = array_namespace(self.gram), self.coordinates.shape
        if 2 * rank <= n or not self.used.all():
            vectors = self.coordinates @ self._inverse_triangle
            products = self._padded(vectors.mT @ vectors)
        else:
            mixtures = solve_transposed(self._triangle(), pick(self.coordinates, self.pivots[:, rank:]).mT)
            own = add_to_diagonal(zeros((n_cells, n - rank, n - rank), mixtures), -1.0)
            vectors = pick(xp.concat([mixtures, own], axis=1), np.argsort(self.pivots, axis=1))
            products = vectors.mT @ vectors
        # These vectors hold an identity, and pivoting keeps the rest small, so squaring them is safe.
        return vectors @ invert_triangle(cholesky(products)).mT

    def mixtures(self, vectors: Array) -> Array:
        """Weights a (cells, rows, n), for which aᵀF is each of `vectors` (cells, rows, rank)."""
        n_cells, n, rank = self.coordinates.shape
        on_pivots = solve_transposed(self._triangle(), vectors.mT)
        padded = array_namespace(vectors).concat(
            [on_pivots, zeros((n_cells, n - rank, vectors.shape[1]), vectors)], axis=1
        )
        return pick(padded, np.argsort(self.pivots, axis=1)).mT

    def _padded(self, matrices: Array) -> Array:
        return add_to_diagonal(matrices, beside(1.0 - self.used, matrices))


def _sums_of_squares(matrices: Array) -> np.ndarray:
    return to_host(array_namespace(matrices).vecdot(matrices, matrices)).sum(axis=1)


def diagonals(matrices: Array) -> np.ndarray:
    """(cells, n), on the host."""
    return to_host(matrices.diagonal(0, 1, 2))


def add_to_diagonal(matrices: Array, values: Array | float) -> Array:
    """In place, for matrices (cells, n, n)."""
    along = array_namespace(matrices).arange(matrices.shape[1], device=matrices.device)
    matrices[:, along, along] += values
    return matrices
