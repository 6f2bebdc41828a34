"""Folds: the parts of a sample that are left out in turn, to see how much a value depends on each."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import numpy as np

from manicap.stats.replicates import N_FOLDS, SOURCES, Replicates


@dataclass(frozen=True, eq=False)
class Folds:
    """The points and the features of a sample, each dealt into at most `N_FOLDS` folds.

    A **block** is a set of points of one manifold that are not independent: they share a group, or are
    copies. Without either, each point is a block. A block, and a group, lies in one fold.

    Attributes
    ----------
    blocks : ndarray of shape (n_points,)
        Each point's block.
    manifold_of_block, fold_of_block : ndarray of shape (n_blocks,)
    fold_of_feature : ndarray of shape (n_features,)
        Empty unless the features are sampled.
    sampled : tuple of str
        Which of "points" and "features" another experiment would draw anew.
    """

    blocks: np.ndarray
    manifold_of_block: np.ndarray
    fold_of_block: np.ndarray
    fold_of_feature: np.ndarray
    sampled: tuple[str, ...]

    @classmethod
    def deal(
        cls,
        codes: np.ndarray,
        blocks: np.ndarray,
        groups: np.ndarray | None,
        n_features: int,
        sampled: Collection[str],
        generator: np.random.Generator,
    ) -> Self:
        """Deal at random, but so that each manifold is spread evenly over the folds."""
        for_points, for_features = generator.spawn(2)
        units = np.arange(len(codes)) if groups is None else groups
        firsts = np.unique(units, return_index=True)[1]
        order = np.lexsort((for_points.random(len(firsts)), codes[firsts]))
        fold_of_unit = for_points.permutation(min(N_FOLDS, len(firsts)))[np.argsort(order) % N_FOLDS]
        # Dealing rows, not blocks, gives two layers the same folds even if only one has copies.
        starts = np.unique(blocks, return_index=True)[1]
        features = for_features.permutation(n_features if "features" in sampled else 0) % N_FOLDS
        return cls(blocks, codes[starts], fold_of_unit[units[starts]], features, tuple(sampled))

    @property
    def fold_of_point(self) -> np.ndarray:
        return self.fold_of_block[self.blocks]

    def sum_blocks(self, changes: np.ndarray) -> np.ndarray:
        """Deviations (..., N_FOLDS), from the change in a value's logarithm as each block is left out.

        This is the jackknife, stratified by manifold, since another experiment would have the same manifolds.
        `changes` is (..., n_blocks).
        """
        manifolds, sizes = self.manifold_of_block, np.bincount(self.blocks)
        n_blocks, n_points = np.bincount(manifolds), np.bincount(manifolds, sizes)
        in_fold = np.zeros((len(n_blocks), N_FOLDS))
        np.add.at(in_fold, (manifolds, self.fold_of_block), 1)
        # Centred changes cancel a little where a fold holds several from one manifold.
        kept = 1 - np.vecdot(in_fold, in_fold - 1) / np.maximum(n_blocks * (n_blocks - 1), 1)
        scale = np.sqrt((n_blocks - 1) / n_blocks / np.where(kept > 0, kept, np.inf))
        # A manifold of one block shows nothing of its own noise, so the others stand for it.
        scale *= np.sqrt(n_points.sum() / (n_points[scale > 0].sum() or np.nan))
        centered = changes - _sums(changes, manifolds, len(n_blocks))[..., manifolds] * (
            sizes / n_points[manifolds]
        )
        return _sums(centered * scale[manifolds], self.fold_of_block, N_FOLDS)

    def sum_features(self, changes: np.ndarray) -> np.ndarray:
        """Deviations (..., N_FOLDS), from the change in a value's logarithm as each feature is left out."""
        return _sums(changes - changes.mean(axis=-1, keepdims=True), self.fold_of_feature, N_FOLDS)

    def replicates(
        self, *, points: np.ndarray | None = None, features: np.ndarray | None = None, draws: float = 0.0
    ) -> Replicates:
        """One value's replicates, from its deviations (N_FOLDS,) and the relative variance of its draws.

        A source that is not sampled is ignored. If one that is sampled is not given, there is no interval.
        """
        deviations, freedom = np.zeros((len(SOURCES), N_FOLDS)), np.zeros(len(SOURCES))
        spare_blocks = len(self.fold_of_block) - len(np.unique(self.manifold_of_block))
        given = {
            "points": (points, min(len(np.unique(self.fold_of_block)) - 1, spare_blocks)),
            "features": (features, min(N_FOLDS, len(self.fold_of_feature)) - 1),
        }
        for source in self.sampled:
            row, (found, count) = SOURCES.index(source), given[source]
            deviations[row], freedom[row] = (np.nan if found is None or count < 1 else found), count
        return Replicates(deviations, freedom, np.asarray(draws, dtype=float))


def _sums(values: np.ndarray, bins: np.ndarray, n_bins: int) -> np.ndarray:
    """`np.bincount` along the last axis."""
    rows = values.reshape(-1, values.shape[-1])
    return np.reshape([np.bincount(bins, row, n_bins) for row in rows], (*values.shape[:-1], n_bins))
