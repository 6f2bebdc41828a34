"""The replicates of exact capacity: how far the critical dimension falls without a block, or a feature.

Solving again without each would cost hundreds of times the capacity itself, and the draws that were solved
anyway tell nearly as much. They are dealt into a few portions. The differences between those show how much of
each estimate is only the noise of the draws, and that is taken out. docs/capacity.md gives the calibration.
"""

from dataclasses import replace

import numpy as np

from manicap.data.stack import Stack
from manicap.measures.exact.cones import Cones
from manicap.measures.exact.draws import Batch
from manicap.measures.exact.feature_influence import FeatureInfluence
from manicap.measures.exact.point_influence import PointInfluence
from manicap.stats.folds import Folds
from manicap.stats.replicates import SOURCES, Replicates

N_PORTIONS = 4
_FEWEST_FREEDOM = 8
# The overlap takes each entry's noise for its own. In recordings a part is shared with other features, and a
# readout cancels that part.
_OWN_NOISE = 0.65
# A feature's leverage is taken as the same in every split, which understates the few that matter most.
_FEATURES_UNDERSTATED = 1.07


class Influence:
    """Watches the draws of the `cells` of a mask, and then gives their replicates."""

    def __init__(self, stack: Stack, cells: np.ndarray, cones: Cones, folds: Folds, n_rounds: int) -> None:
        self._stack, self._folds, self._n_portions = stack, folds, min(N_PORTIONS, n_rounds)
        given = stack, cones, folds.blocks, self._n_portions
        self._points = PointInfluence(*given) if "points" in folds.sampled else None
        self._features = FeatureInfluence(*given, cells) if "features" in folds.sampled else None

    @property
    def wants_projections(self) -> bool:
        return self._features is not None and self._features.wants_more

    def add(self, cells: np.ndarray, batch: Batch) -> None:
        """Take in a batch that was solved in some `cells`, which is a mask over those that are watched."""
        for source in (self._points, self._features):
            if source is not None:
                source.add(cells, batch, batch.rounds % self._n_portions)

    def replicates(self, dimensions: np.ndarray, variances: np.ndarray) -> list[Replicates]:
        """For each cell, from its critical dimension and the relative variance of its draws."""
        folds, found = self._folds, []
        if self._features is not None:
            feature_falls, overlaps = self._features.falls()
        for cell, (dimension, variance) in enumerate(zip(dimensions, variances, strict=True)):
            deviations, freedom, shared = {}, np.full(len(SOURCES), np.inf), 0.0
            if self._features is not None:
                changes = _FEATURES_UNDERSTATED * feature_falls[cell] / dimension
                of_features, doubt = _variance(changes)
                deviations["features"] = _with_variance(folds.sum_features(changes.mean(axis=0)), of_features)
                freedom[SOURCES.index("features")] = doubt
                # The noise of single entries is in both jackknives, and must count once.
                shared = _OWN_NOISE * np.clip(overlaps[cell] / dimension**2, 0, 2 * of_features)
            if self._points is not None:
                changes = self._points.falls(cell) / dimension
                # The jackknife suits a mean, but the critical dimension grows with the number of blocks, as a
                # power that the changes add up to. Without a block, the others' noise shrinks by that power.
                n_blocks = np.bincount(folds.manifold_of_block)[folds.manifold_of_block]
                growths = (n_blocks / np.maximum(n_blocks - 1, 1)) ** min(changes.mean(axis=0).sum(), 1)
                changes *= growths
                of_points, doubt = _variance(self._by_independent_unit(changes), shared * np.mean(growths**2))
                deviations["points"] = _with_variance(folds.sum_blocks(changes.mean(axis=0)), of_points)
                freedom[SOURCES.index("points")] = doubt
            replicates = folds.replicates(**deviations, draws=variance)
            found.append(replace(replicates, freedom=np.minimum(replicates.freedom, freedom)))
        return found

    def _by_independent_unit(self, changes: np.ndarray) -> np.ndarray:
        """The terms (portions, units) of the jackknife that `Folds.sum_blocks` sums by fold."""
        blocks, manifolds = self._folds.blocks, self._folds.manifold_of_block
        n_blocks, sizes = np.bincount(manifolds), np.bincount(blocks)
        shares = sizes / self._stack.sizes[manifolds]
        scales = np.sqrt(1 - 1 / n_blocks)[manifolds]
        # A manifold of one block shows nothing of its own noise, so the others stand for it.
        scales *= np.sqrt(len(blocks) / max(sizes[scales > 0].sum(), 1))
        terms = [scales * (row - shares * np.bincount(manifolds, row)[manifolds]) for row in changes]
        if self._stack.groups is None:
            return np.array(terms)
        groups = self._stack.groups[np.unique(blocks, return_index=True)[1]]
        return np.array([np.bincount(groups, row) for row in terms])


def _variance(terms: np.ndarray, counted_elsewhere: float = 0.0) -> tuple[float, float]:
    """The sum of squares of `terms` (portions, units) less the draws' noise, and its degrees of freedom."""
    squares = terms.mean(axis=0) ** 2 - terms.var(axis=0, ddof=1) / len(terms)
    uncertainty = np.sqrt(len(squares) * squares.var())
    # An estimate that the noise has pushed to zero or below says only that the variance is small.
    variance = max(squares.sum() - counted_elsewhere, uncertainty / 2, 1e-300)
    return variance, max(2 * (variance / max(uncertainty, 1e-3 * variance)) ** 2, _FEWEST_FREEDOM)


def _with_variance(deviations: np.ndarray, variance: float) -> np.ndarray:
    """Only their size changes, so what two cells have in common still cancels."""
    return deviations * np.sqrt(variance) / max(np.linalg.norm(deviations), 1e-150)
