"""What the measures share to turn the influence of each point and feature on a value into its replicates."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from array_api_compat import array_namespace

from manicap.data.cloud import Cloud, center
from manicap.parallel import split
from manicap.stats.folds import Folds
from manicap.stats.replicates import N_FOLDS
from manicap.tensors import Array


def point_deviations(folds: Folds, changes: np.ndarray) -> np.ndarray:
    """Deviations (..., N_FOLDS), from the change in a value's logarithm as each point's weight is taken away.

    `changes` (..., n_points) are of first order. Leaving a block out also raises the weight of the other
    blocks of its manifold, which is allowed for here.
    """
    n_blocks = np.bincount(folds.manifold_of_block)[folds.manifold_of_block]
    return folds.sum_blocks(block_sums(folds, changes) * n_blocks / np.maximum(n_blocks - 1, 1))


def log_left(shares: Array) -> Array:
    """The change in the logarithm of a sum that loses these shares of itself. It is finite if all is lost."""
    xp = array_namespace(shares)
    return xp.log1p(-xp.where(shares < 0.9, shares, 0.9))


def block_sums(folds: Folds, values: np.ndarray) -> np.ndarray:
    """`values` (..., n_points), summed over each block (..., n_blocks)."""
    order = np.argsort(folds.blocks, kind="stable")
    sizes = np.bincount(folds.blocks)
    return np.add.reduceat(values[..., order], np.cumsum(sizes) - sizes, axis=-1)


def fold_deviations(changes: np.ndarray, fold_of_each: np.ndarray) -> np.ndarray:
    """Deviations (N_FOLDS,), from the change in a value's logarithm as each fold that is used is left out.

    This is the jackknife. But folds differ in size, and what that alone changes must not count as noise.
    """
    used, sizes = np.unique(fold_of_each, return_counts=True)
    deviations = np.zeros(N_FOLDS)
    deviations[used] = (changes - changes.sum() * sizes / sizes.sum()) * np.sqrt(1 - 1 / len(used))
    return deviations


def features_by_fold(cloud: Cloud, folds: Folds) -> Iterator[Array]:
    """The features (cells, n_points, some) of each fold that has any, centred and scaled as in `gram`."""
    for fold in range(min(N_FOLDS, len(folds.fold_of_feature))):
        yield _as_in_gram(cloud, np.flatnonzero(folds.fold_of_feature == fold))


def features_in_order(cloud: Cloud) -> Iterator[Array]:
    """All features (cells, n_points, some), a run of them at a time, centred and scaled as in `gram`."""
    for columns in _runs(cloud):
        yield _as_in_gram(cloud, columns)


def _runs(cloud: Cloud) -> list[slice]:
    return split(cloud.shape[2], cloud.block_length(cloud.shape[1]))


def _as_in_gram(cloud: Cloud, columns: Any) -> Array:
    def mean_square() -> Array:
        runs = (center(cloud.read(slice(None), some))[0] for some in _runs(cloud))
        return sum(array_namespace(run).sum(run**2, axis=(1, 2)) for run in runs) / cloud.shape[1]

    features = center(cloud.read(slice(None), columns))[0]
    features /= cloud.derive("mean square", mean_square)[:, None, None] ** 0.5
    return features
