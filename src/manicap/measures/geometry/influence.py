"""The replicates of pair geometry: how its values change when a block of points, or a feature, is left out.

For a block, the draws are solved again. For a feature, the change is the derivative as it fades out,
corrected for its leverage.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from manicap.data.cloud import Cloud
from manicap.measures.geometry.fading import Fading
from manicap.measures.geometry.means import NAMES, log_gradients
from manicap.measures.pairs import Draws, PairBatch
from manicap.solvers.pair_anchors import solve_without_blocks, sums_without_blocks
from manicap.stats.folds import Folds
from manicap.stats.replicates import SOURCES, Replicates

_LEAST_FREEDOM = 4
_SHARED = 0.4  # of the smaller variance, the points' or the features'. benchmarks/geometry.py checks it


class Influence(NamedTuple):
    """What leaving things out does to the sums of a, b and c over some draws of some pairs.

    Attributes
    ----------
    sums : ndarray of shape (3,)
    blocks : ndarray of shape (pairs, n)
    of_blocks : ndarray of shape (pairs, n, 2, 3)
        The changes as each of those blocks is left out, for two independent halves of the draws.
    of_features : ndarray of shape (3, n_features), optional
        The changes as each feature is left out.
    """

    sums: np.ndarray
    blocks: np.ndarray
    of_blocks: np.ndarray
    of_features: np.ndarray | None


def influence_on(
    batch: PairBatch,
    draws: Draws,
    centers: np.ndarray,
    described: np.ndarray,
    folds: Folds,
    cloud: Cloud | None,
) -> Influence:
    """`described` is what `describe` gave about `centers` (pairs, n). Features need the `cloud` of points."""
    n_pairs, n_draws, size = draws.anchors.shape
    # For b and for c, the mixture of the two axes that attains it: (pairs, 2, draws, 2).
    mixtures = np.moveaxis(described[..., 4:].reshape(n_pairs, n_draws, 2, 2), 2, 1)
    fading = Fading(batch, draws, centers, mixtures) if cloud else None
    by_weights = fading.by_weights if fading else np.empty((n_pairs, 0, n_draws, size))
    inverses = np.zeros((n_pairs, size, size))

    blocks = folds.blocks[batch.rows]
    firsts = np.argmax(blocks[:, :, None] == blocks[:, None], axis=2)
    changes, unchanged = np.zeros((n_pairs, size, 2, 3)), np.arange(n_draws)
    others = np.empty((n_draws + np.count_nonzero(draws.anchors, axis=(1, 2)).max(), size))
    for pair in range(n_pairs):
        problem = batch.grams[pair], batch.n_first, draws.targets[pair]
        rows, products = solve_without_blocks(
            *problem, draws.anchors[pair], firsts[pair], by_weights[pair], inverses[pair], others
        )
        used = rows.max(axis=1) >= n_draws
        sums = sums_without_blocks(*problem, others, np.concatenate([unchanged[None], rows[used]]), products)
        changes[pair, used] = sums[1:] - sums[0]

    # Leaving out a point also moves the origin away from it, and with it the centres that c holds.
    pulls = (mixtures[:, 1].sum(axis=2)[:, None] @ mixtures[:, 1])[:, 0].take(batch.sides, axis=1)
    changes[..., 2] -= 2 * (batch.grams @ (pulls * centers)[..., None]) * batch.midpoints[..., None]

    sums = np.array([draws.lengths.sum(), described[..., 0].sum(), described[..., 1].sum()])
    of_features = fading.changes(inverses, cloud) if fading and cloud else None
    return Influence(sums, blocks, changes, of_features)


def replicates_from(
    influences: Sequence[Influence], folds: Folds, draws: np.ndarray
) -> dict[str, Replicates]:
    """For capacity, radius, dimension and utility, whose random `draws` (4,) add these relative variances."""
    deviations, freedom = {}, np.full((len(draws), len(SOURCES)), np.inf)
    if influences:
        deviations["points"] = _point_deviations(influences, folds)
    if with_features := [each for each in influences if each.of_features is not None]:
        of_features = [each.of_features for each in influences if each.of_features is not None]
        changes = _gradients(with_features) @ reduce(np.add, of_features)
        deviations["features"] = folds.sum_features(changes)
        freedom[:, SOURCES.index("features")] = _freedom_of(changes)
        # The noise of single entries is in both variances, and should count once. It is at most the smaller.
        by_points, by_features = (np.vecdot(each, each) for each in deviations.values())
        deviations["points"] *= np.sqrt(1 - _SHARED * np.fmin(by_features / by_points, 1))[:, None]
    found = {}
    for row, variance in enumerate(draws):
        replicates = folds.replicates(
            **{name: each[row] for name, each in deviations.items()}, draws=variance
        )
        found[NAMES[row]] = replace(replicates, freedom=np.fmin(replicates.freedom, freedom[row]))
    return found


def _gradients(influences: Sequence[Influence]) -> np.ndarray:
    """Of the four values' logarithms, in a, b and c. The critical dimension changes as a does."""
    a, b, c = np.sum([each.sums for each in influences], axis=0)
    of_critical, of_a, of_b, of_c = log_gradients(a, a, b, c).T
    return np.stack([of_critical + of_a, of_b, of_c], axis=1)


def _point_deviations(influences: Sequence[Influence], folds: Folds) -> np.ndarray:
    manifolds = folds.manifold_of_block
    changes = np.zeros((len(manifolds), 2, 3))
    for each in influences:
        np.add.at(changes, each.blocks, each.of_blocks)
    first, second = np.moveaxis(changes @ _gradients(influences).T, 0, 2)
    deviations = folds.sum_blocks(first + second)

    # The noise of the draws swells the deviations. The two halves differ by that alone, which shows how much.
    both = np.stack([first + second, first - second])
    means = np.zeros((2, len(first), manifolds.max() + 1))
    np.add.at(means.T, manifolds, both.T)
    both -= (means / np.bincount(manifolds))[..., manifolds]
    total, noise = np.vecdot(both, both)
    share = noise / np.maximum(total, np.vecdot(deviations, deviations))
    # That share is itself an estimate, from about as many numbers as there are blocks, so some of it is kept.
    sure = max(0, 1 - 2 / np.sqrt(len(manifolds)))
    return deviations * np.sqrt(1 - sure * np.fmin(share, 1))[:, None]


def _freedom_of(changes: np.ndarray) -> np.ndarray:
    """The degrees of freedom of the variance of `changes` (values, n), which are few if a few dominate it."""
    squares = (changes - changes.mean(axis=1, keepdims=True)) ** 2
    return np.maximum(2 * squares.sum(axis=1) ** 2 / (squares.shape[1] * squares.var(axis=1)), _LEAST_FREEDOM)
