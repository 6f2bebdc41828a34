"""How each point and feature sways the mean-field values, without solving for the anchors again for each.

A manifold's values depend on its points almost wholly through two numbers. Its **size** is its variance over
the squared length of its centre, and its **spread** is its participation ratio. The influence of a point or
a feature on those has a closed form, with the centres' subspace held fixed. How the values respond to each
of the two is measured, by nudging the shape and solving a few of the draws again.
"""

import numpy as np
from array_api_compat import array_namespace

from manicap.data.stack import Stack
from manicap.measures.influence import log_left, point_deviations
from manicap.stats.folds import Folds
from manicap.stats.replicates import Replicates
from manicap.tensors import Array, beside, to_host, zeros

_NAMES = ("capacity", "radius", "dimension", "center_correlation")
_NUDGE = 0.1
# Another sample would also move the subspace, and may change its rank. Two allowances for that come from
# independent samples. The first scales all deviations. The second is a share of their variance that is
# added as the cell's own noise, since ranks jump apart even between two layers on the same points.
_MOVING_SUBSPACE, _JUMPING_RANK = 1.2, 0.2
# Fewer centres often all point away from each other. Their correlation then rests on its floor, 1/(P − 1),
# where no point or feature shows how far it could rise.
_FEWEST_FOR_CORRELATION = 8


class ShapeInfluence:
    """Collects, as the measure goes, the changes in the logarithms of each manifold's size and spread.

    Threads may call its methods for different manifolds at once.
    """

    def __init__(self, stack: Stack) -> None:
        self._stack = stack
        # As each point is left out: its manifold's size and spread, and the centre correlation.
        self._by_point = np.zeros((3, stack.n_cells, stack.n_points))
        # The slope of 1/α, the radius and the dimension, against the logarithm of size and of spread.
        self._slopes = np.zeros((3, 2, stack.n_cells, stack.n_manifolds))
        self._nudges = np.zeros((2, stack.n_cells, stack.n_manifolds))

    def read_centers(self, centers: Array, residual: Array, subspace: Array) -> None:
        """Take the centres (cells, P, N), with and without their `subspace` (cells, K, N)."""
        xp = array_namespace(centers)
        self._reciprocals = _over(1.0, xp.vecdot(residual, residual))
        self._residual, self._gradient = residual, _correlation_gradient(centers)
        if "features" in self._stack.sampled:
            # As each feature is left out: the size and spread of each manifold, and the centre correlation.
            self._by_feature = zeros((2, *centers.shape), centers)
            # As in regression, a feature that the subspace leans on takes more with it than its residual.
            self._leverage = _over(1.0, 1 + 1e-6 - xp.sum(subspace**2, axis=1, keepdims=True))
            self._correlation_by_feature = -0.5 * to_host(xp.sum(centers * self._gradient, axis=1))

    def read_points(
        self, members: np.ndarray, rows: np.ndarray, offsets: Array, residual: Array, shapes: Array
    ) -> None:
        """Take some manifolds' points (cells, members, M, N) about their centres.

        `residual` is `offsets` without the centres' subspace, and `shapes` is that in few coordinates.
        """
        xp, n_points = array_namespace(shapes), rows.shape[1]
        centers, reciprocals = self._residual[:, members], self._reciprocals[:, members, None]
        lengths, products = xp.vecdot(shapes, shapes), shapes.mT @ shapes
        total, square = xp.sum(lengths, axis=2)[..., None], xp.sum(products**2, axis=(2, 3))[..., None]
        per_total, per_square = _over(1.0, total), _over(1.0, square)

        # Without a point, the centre moves by minus its offset over M.
        along = offsets @ xp.stack([centers, self._gradient[:, members]], axis=3) / n_points
        longer = (lengths / n_points**2 - 2 * along[..., 0]) * reciprocals
        squares = 2 * xp.vecdot(shapes @ products, shapes) - lengths**2
        smaller = log_left(lengths * per_total)
        changes = [smaller - longer, 2 * smaller - log_left(squares * per_square), -along[..., 1]]
        self._by_point[:, :, rows] = to_host(xp.stack(changes))

        if "features" in self._stack.sampled:
            variances = xp.sum(residual**2, axis=2) * self._leverage
            squares = 2 * xp.sum((shapes.mT @ residual) ** 2, axis=2) * self._leverage - variances**2
            smaller = log_left(variances * per_total)
            self._by_feature[0][:, members] = smaller - log_left(centers**2 * self._leverage * reciprocals)
            self._by_feature[1][:, members] = 2 * smaller - log_left(squares * per_square)

    def nudge(self, members: np.ndarray, shapes: Array) -> Array:
        """Shapes (cells, members, M, D) made a little larger, and a little less spread: (2, cells, ...)."""
        xp = array_namespace(shapes)
        products = shapes.mT @ shapes
        total, square = xp.sum(shapes**2, axis=(2, 3)), xp.sum(products**2, axis=(2, 3))
        # Each principal axis grows with its variance, and then all shrink back to the old size.
        narrower = shapes + shapes @ products * _over(3 * _NUDGE, xp.sqrt(square))[..., None, None]
        narrower *= xp.sqrt(_over(total, xp.sum(narrower**2, axis=(2, 3))))[..., None, None]
        growth = _over(xp.sum((narrower.mT @ narrower) ** 2, axis=(2, 3)), square)
        self._nudges[0][:, members] = 2 * np.log1p(_NUDGE)
        self._nudges[1][:, members] = -np.log(np.maximum(to_host(growth), 1 + 1e-6))
        return xp.stack([(1 + _NUDGE) * shapes, narrower])

    def read_responses(self, members: np.ndarray, changes: np.ndarray) -> None:
        """Take what the two nudges did to 1/α, the radius and the dimension (3, 2, cells, members)."""
        self._slopes[..., members] = changes / self._nudges[..., members]

    def replicates(
        self, folds: Folds, terms: np.ndarray, variances: np.ndarray, correlations: np.ndarray
    ) -> list[dict[str, Replicates]]:
        """For each cell, by the value's name.

        `terms` (3, cells, P) are each manifold's 1/α, radius and dimension. `variances` are the draws'.
        """
        totals = np.concatenate([terms.sum(axis=2), correlations[None]])
        scales = _over(1.0, totals)[..., None]
        draws = np.concatenate([variances.sum(axis=2), 0 * correlations[None]]) * scales[..., 0] ** 2
        scales[:3] *= _MOVING_SUBSPACE
        scales[0] *= -1  # capacity falls as 1/α rises
        names = _NAMES if self._stack.n_manifolds >= _FEWEST_FOR_CORRELATION else _NAMES[:3]
        deviations = {}
        if "points" in folds.sampled:
            changes = np.sum(self._slopes[..., self._stack.codes] * self._by_point[:2], axis=1)
            deviations["points"] = point_deviations(
                folds, scales * np.concatenate([changes, self._by_point[2:]])
            )
        if "features" in folds.sampled:
            slopes = beside(self._slopes.transpose(1, 2, 0, 3).copy(), self._by_feature)
            changes = to_host(slopes @ self._by_feature).sum(axis=0).swapaxes(0, 1)
            changes = np.concatenate([changes, self._correlation_by_feature[None]])
            deviations["features"] = folds.sum_features(scales * changes)
        for found in deviations.values():
            draws[:3] += _JUMPING_RANK * np.sum(found[:3] ** 2, axis=2)
        return [
            {
                name: folds.replicates(
                    **{source: found[row, cell] for source, found in deviations.items()},
                    draws=draws[row, cell],
                )
                for row, name in enumerate(names)
                if totals[row, cell] > 0
            }
            for cell in range(len(correlations))
        ]


def _correlation_gradient(centers: Array) -> Array:
    """The gradient of the centre correlation with respect to each centre (cells, P, N)."""
    xp, count = array_namespace(centers), centers.shape[1]
    reciprocals = xp.sqrt(_over(1.0, xp.vecdot(centers, centers)))[..., None]
    directions = centers * reciprocals
    cosines = directions @ directions.mT
    gradient = xp.sign(cosines) @ directions - xp.sum(xp.abs(cosines), axis=2)[..., None] * directions
    gradient *= 2 * reciprocals / (count * (count - 1))
    return gradient - xp.mean(gradient, axis=1, keepdims=True)  # the origin moves with the centres


def _over(numerator: Array | float, denominator: Array) -> Array:
    """A ratio that is 0 where the denominator is, as it is for a manifold of one point."""
    return numerator / array_namespace(denominator).where(denominator > 0, denominator, np.inf)
