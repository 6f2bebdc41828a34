"""How far the critical dimension falls when a feature is left out.

Along feature j let t be the target, p its projection and r = t − p. If the support stays, a draw's projection
falls by t² − r² / (1 − h), where h is the feature's leverage in the support. Over the draws, Stein's lemma
gives E h = E tp. So the mean fall is close to E pr / (1 − E tp), which needs no inverse.
"""

import numpy as np
from array_api_compat import array_namespace
from scipy.sparse import csc_array

from manicap.data.cloud import center
from manicap.data.stack import Stack
from manicap.measures.exact.cones import Cones
from manicap.measures.exact.draws import Batch
from manicap.tensors import Array, beside, on_host, to_host

_ENOUGH_DRAWS = 256
_MOST_FEATURES, _MOST_VALUES = 2048, 2**24  # that are read


class FeatureInfluence:
    """Keeps the first draws of the `watched` cells, so that the points are read only once, at the end."""

    def __init__(
        self, stack: Stack, cones: Cones, blocks: np.ndarray, n_portions: int, watched: np.ndarray
    ) -> None:
        self._stack, self._cones, self._blocks, self._watched = stack, cones, blocks, watched
        self._portions = np.empty((0, n_portions))  # a row for each draw, with a 1 under its portion
        self._kept: list[tuple[np.ndarray, ...]] = []

    @property
    def wants_more(self) -> bool:
        return len(self._portions) < _ENOUGH_DRAWS

    def add(self, cells: np.ndarray, batch: Batch, portions: np.ndarray) -> None:
        found = batch.projections
        if found.points is None:
            return
        totals = _sum_by(found.weights.mT, self._stack.codes).mT
        parts = np.ones(found.lengths.shape), to_host(batch.targets), found.points, totals
        kept = tuple(np.zeros((len(cells), *part.shape[1:])) for part in parts)
        for whole, part in zip(kept, parts, strict=True):
            whole[cells] = part
        self._kept.append(kept)
        self._portions = np.concatenate([self._portions, np.eye(self._portions.shape[1])[portions]])

    def falls(self) -> tuple[np.ndarray, np.ndarray]:
        """Each portion's estimate (cells, portions, n_features), about their mean; and the overlap (cells,).

        The overlap is the variance that single entries give to the critical dimension. Leaving out points and
        leaving out features both count it.
        """
        solved, targets, points, totals = (
            np.concatenate(parts, axis=1) for parts in zip(*self._kept, strict=True)
        )
        columns, n_alike = self._chosen_features()
        centered = center(self._stack.cloud.read(slice(None), columns))[0]
        centered = centered if self._watched.all() else centered[self._watched]
        xp = array_namespace(centered)
        variances = to_host(xp.vecdot(centered, centered, axis=1)) @ n_alike / self._stack.n_points
        centered /= beside(np.sqrt(variances)[:, None, None], centered)
        both = self._cones.in_features(np.concatenate([points, targets - points], axis=1), centered, columns)
        points, rests = both[:, : solved.shape[1]], both[:, solved.shape[1] :]

        shares = solved[:, None] * self._portions.T
        shares /= shares.sum(axis=2, keepdims=True)
        averaging = beside(shares, both)
        gains, of_points, of_rests = (
            to_host(averaging @ (a * b)) for a, b in ((points, rests), (points, points), (rests, rests))
        )
        means = np.mean([gains, of_points, of_rests], axis=2)
        falls = gains / self._complements(means, n_alike, solved.sum(axis=1, keepdims=True))[:, None]
        everywhere = np.zeros((*falls.shape[:2], self._stack.cloud.shape[2]))
        everywhere[..., columns] = (falls - np.average(falls, 2, n_alike, keepdims=True)) * np.sqrt(n_alike)
        return everywhere, self._overlap(shares, totals, rests, centered) @ n_alike

    def _complements(self, means: np.ndarray, n_alike: np.ndarray, n_draws: np.ndarray) -> np.ndarray:
        """1 − h (cells, features), from the `means` of pr, p² and r²."""
        gains, of_points, of_rests = means
        leverages = gains + of_points
        # Near a leverage of 1, E tr is the steadier estimate. It must be scaled up, since our targets lack
        # the part that lies outside the span of the points, all of which would be in r.
        dimensions, ranks = (leverages @ n_alike)[:, None], self._cones.ranks[:, None]
        outside = (self._stack.cloud.shape[2] - ranks) / np.maximum(ranks - dimensions, 1)
        found = np.where(leverages < 0.5, 1 - leverages, np.minimum((gains + of_rests) * (1 + outside), 0.6))
        # For a feature that dwarfs the others it is lost in the draws' noise, which must not be magnified.
        return np.maximum(found, 4 / np.maximum(n_draws, 8))

    def _overlap(self, shares: np.ndarray, totals: np.ndarray, rests: Array, centered: Array) -> np.ndarray:
        """(cells, features). Moving entry (i, j) by e changes the critical dimension by 2 e E μᵢ rⱼ.

        It overwrites `centered`.
        """
        codes, sizes, blocks = self._stack.codes, self._stack.sizes, self._blocks
        # Two halves of the draws have independent noise, so their product has none on average.
        halves = shares[:, ::2].mean(axis=1), shares[:, 1::2].mean(axis=1)
        first, second = (
            beside((2 * half[..., None] * totals / sizes).swapaxes(1, 2), rests) @ rests for half in halves
        )
        centered -= (_sum_by(centered, codes) / beside(sizes[:, None], centered))[:, codes]
        residuals = _sum_by(centered, blocks)
        residuals *= residuals
        manifolds = codes[np.unique(blocks, return_index=True)[1]]
        spreads = _sum_by(residuals, manifolds)
        return to_host((first * second * spreads).sum(1))

    def _chosen_features(self) -> tuple[np.ndarray | slice, np.ndarray]:
        """The features to read, and how many each stands for.

        Of a wide layer these are the ones that vary most, and an even sample of the rest.
        """
        cloud = self._stack.cloud
        _, n_points, n_features = cloud.shape
        most = min(_MOST_FEATURES, _MOST_VALUES // n_points)
        if n_features <= most:
            return slice(None), np.ones(n_features)
        some = to_host(cloud.read(slice(None, None, n_points // 16 + 1), slice(None)))
        spreads, half = some.var(axis=1), most // 2
        order = np.argsort(-(spreads / np.maximum(spreads.sum(axis=1, keepdims=True), 1e-300)).max(axis=0))
        rest = order[np.linspace(half, n_features - 1, half).round().astype(int)]
        return np.concatenate([order[:half], rest]), np.repeat([1, (n_features - half) / half], half)


def _sum_by(rows: Array, kinds: np.ndarray) -> Array:
    """The sums (cells, kinds, any) of the `rows` (cells, n, any) of each kind."""
    if (kinds == np.arange(len(kinds))).all():
        return rows
    if on_host(rows):
        adder = csc_array((np.ones(len(kinds)), kinds, np.arange(len(kinds) + 1)))
        return np.array([adder @ each for each in rows])
    return rows.new_zeros(len(rows), kinds.max() + 1, rows.shape[2]).index_add_(1, beside(kinds, rows), rows)
