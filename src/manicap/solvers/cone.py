"""Projection on the cone {Σ μᵢ xᵢ : yᵢ μᵢ ≥ 0, Σ μᵢ = 0}, for many sign patterns y and targets t at once.

With G = F Fᵀ the Gram matrix and b = F t, this minimises ½ μᵀGμ − bᵀμ. Tight manifolds leave few points in
the support, which suits the active-set method. Otherwise ADMM goes first, and hands on its stragglers.
"""

from typing import NamedTuple

import numpy as np
from array_api_compat import array_namespace

from manicap.parallel import thread_map
from manicap.solvers.admm import balanced_ridge, iterate
from manicap.solvers.exactly import by_active_set, exactly, suits_active_set
from manicap.solvers.factor import Factor
from manicap.tensors import Array, beside, on_host, to_host

_WEAK = 1e-5  # a direction's variance over the penalty, or the penalty over the mean squared length
_WEAKEST_FINISHED = 1e-15  # a variance. Below it, least squares has too few digits to prove its answer
_FEW_DIMENSIONS = 200


class Projections(NamedTuple):
    """Solved problems, on the host. Each array starts with the axes (cells, rows).

    Attributes
    ----------
    lengths
        ‖projection‖².
    noise
        Rises and falls with `lengths`, but has a mean of zero over targets whose covariance is the identity.
        Subtracting it keeps their mean and removes much of their variance.
    weights : (cells, rows, n)
        μ, which is zero off the support.
    slacks : (cells, rows, n)
        How far each point lies on its own side of the readout t − projection.
    points : (cells, rows, rank), optional
        The projections themselves.
    """

    lengths: np.ndarray
    noise: np.ndarray
    weights: np.ndarray
    slacks: np.ndarray
    points: np.ndarray | None


class ConeProjector:
    """Projections for the centred points of `factor`.

    `signs` (rows, n) and `targets` (cells, rows, rank) are a few typical problems, which tune the method.
    """

    def __init__(self, factor: Factor, signs: np.ndarray, targets: Array) -> None:
        self._factor, self._ridge = factor, balanced_ridge(factor, signs, targets)
        self._hurried = on_host(targets) and suits_active_set(
            np.median(self._ridge.scales) ** 2, factor.variances.min()
        )
        # Along very weak directions ADMM can stall, and seem to have settled. That costs a few dimensions,
        # which matters only if there are few in all, and such problems are cheap to finish exactly.
        penalties = np.median(to_host(self._ridge.scales), axis=1) ** 2
        weakest = factor.variances.min(axis=1)
        may_stall = (penalties < _WEAK) | (weakest < _WEAK * penalties)
        self._doubted = may_stall & (factor.ranks <= _FEW_DIMENSIONS) & (weakest > _WEAKEST_FINISHED)
        # About where n × support² for the one method meets iterations × n² for the other.
        self._one_by_one = self._hurried and self._ridge.dimensions[0] < 2 * np.sqrt(signs.shape[1])

    def project(
        self,
        cells: np.ndarray,
        signs: np.ndarray,
        targets: Array,
        n_jobs: int | None,
        *,
        with_points: bool = False,
    ) -> Projections:
        """Solve for `signs` (rows, n) and `targets` (cells, rows, rank), in the `cells` of a mask."""
        factor, ridge = self._factor.take(cells), self._ridge.take(cells)
        xp, weakest = array_namespace(targets), factor.variances.min(axis=1)
        start, start_values = ridge.start(targets)
        noise = start_values - ridge.dimensions[:, None]
        if self._one_by_one:
            linear, most = targets[0] @ factor.coordinates[0].T, int(4 * ridge.dimensions[0]) + 20
            found = by_active_set(factor.gram[0], signs, linear, np.zeros(signs.shape), weakest[0], most)
            if not np.isnan(found[0]).any():
                lengths, weights, slacks = (array[None] for array in found)
                return Projections(
                    lengths, noise, weights, slacks, weights @ factor.coordinates if with_points else None
                )

        lengths, state = iterate(ridge, signs, start, start_values, hurried=self._hurried)
        lengths[self._doubted[cells]] = np.nan
        reached = None
        if with_points:
            reflected = xp.copysign(state, beside(signs.astype(np.float32), state))
            reached = to_host(ridge.point(targets, start, reflected))
        signed, scales = to_host(state) * signs, to_host(ridge.scales)[:, None]
        weights, slacks = np.maximum(signed, 0) * signs / scales, np.maximum(-signed, 0) * scales

        def finish(cell: int) -> None:
            left = np.flatnonzero(np.isnan(lengths[cell]))
            coordinates, some = factor.coordinates[cell], targets[cell][left]
            lengths[cell, left], weights[cell, left], slacks[cell, left] = exactly(
                to_host(factor.gram[cell]),
                lambda: to_host(coordinates),
                signs[left],
                to_host(some),
                to_host(some @ coordinates.mT),
                weights[cell, left],
                weakest[cell],
            )
            if reached is not None:
                reached[cell, left] = to_host(beside(weights[cell, left], coordinates) @ coordinates)

        thread_map(finish, np.flatnonzero(np.isnan(lengths).any(axis=1)).tolist(), n_jobs)
        return Projections(lengths, noise, weights, slacks, reached)

    def misfits(self, patterns: np.ndarray) -> np.ndarray:
        """(cells, k, k): the quadratic form for how badly ridge regression fits a mixture of `patterns`.

        `patterns` is (k, n). The signs that it fits badly are those with long projections.
        """
        step = self._ridge.step
        there = array_namespace(step).astype(beside(patterns, step), step.dtype)
        return to_host(there @ step @ there.mT).astype(float)
