"""How the sums of a, b and c behind pair geometry change when a block of points, or a feature, is left out.

For a block, the draws are solved again. For a feature, the change is the derivative as it fades out,
corrected for its leverage.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas

from manicap.data.cloud import Cloud
from manicap.measures.pairs import Draws, PairBatch
from manicap.parallel import split
from manicap.solvers.pair_anchors import solve_without_blocks, sums_without_blocks
from manicap.stats.folds import Folds

_MOST_LEVERAGE = 0.8  # the correction for leverage is of first order, and would otherwise have no bound
_LEAST_KEPT = 0.2  # of the points' variance, however much of it the noise of the draws seems to explain


@dataclass(frozen=True)
class Changes:
    """Sums over some draws of some pairs. They add up.

    Attributes
    ----------
    sums : ndarray of shape (3,)
        Of a, b and c.
    faces, n_draws : float
        The sum of the dimensions of the projections' faces, and how many there were.
    blocks : ndarray of shape (2, 3, n_blocks)
        The change in `sums` as each block is left out, for two independent halves of the draws.
    features : ndarray of shape (4, n_features)
        Their derivatives as each feature fades out, and its leverage; in units of the points' variance.
    """

    sums: np.ndarray
    faces: float
    n_draws: int
    blocks: np.ndarray
    features: np.ndarray

    def __add__(self, other: "Changes") -> "Changes":
        return Changes(
            *(ours + theirs for ours, theirs in zip(vars(self).values(), vars(other).values(), strict=True))
        )


def changes_of(
    batch: PairBatch, draws: Draws, centers: np.ndarray, described: np.ndarray, folds: Folds, cloud: Cloud
) -> Changes:
    """`described` (pairs, draws, 8) is what `describe` gave for these `draws` about `centers` (pairs, n)."""
    n_pairs, n_draws, size = draws.anchors.shape
    # For b and for c, each draw's mixture: (pairs, 2, draws, 2).
    mixtures = np.moveaxis(described[..., 4:].reshape(n_pairs, n_draws, 2, 2), 2, 1)
    fading = _Fading(batch, draws, centers, mixtures) if "features" in folds.sampled else None
    by_weights = fading.by_weights if fading else np.empty((n_pairs, 0, n_draws, size))
    inverses = np.zeros((n_pairs, size, size))

    blocks = folds.blocks[batch.rows]
    firsts = np.argmax(blocks[:, :, None] == blocks[:, None], axis=2)
    changes = np.empty((n_pairs, size, 2, 3))
    others = np.empty((n_draws + np.count_nonzero(draws.anchors, axis=(1, 2)).max(), size))
    for pair in range(n_pairs):
        problem = batch.grams[pair], batch.n_first, draws.targets[pair]
        rows, products = solve_without_blocks(
            *problem, draws.anchors[pair], firsts[pair], by_weights[pair], inverses[pair], others
        )
        sums = sums_without_blocks(*problem, others, np.vstack([np.arange(n_draws), rows]), products)
        changes[pair] = sums[1:] - sums[0]

    # Leaving out a point also moves the origin away from it, and with it the centres that c holds.
    pulls = (mixtures[:, 1].sum(axis=2)[:, None] @ mixtures[:, 1])[:, 0].take(batch.sides, axis=1)
    changes[..., 2] -= 2 * batch.grams @ (pulls * centers)[..., None] * batch.midpoints[..., None]
    of_blocks = np.zeros((len(folds.fold_of_block), 2, 3))
    np.add.at(of_blocks, blocks, changes)

    of_features = _quadratic_forms(fading.forms(inverses), batch.rows, cloud) if fading else np.zeros((4, 0))
    sums = np.array([draws.lengths.sum(), described[..., 0].sum(), described[..., 1].sum()])
    return Changes(sums, draws.faces.sum(), draws.faces.size, np.moveaxis(of_blocks, 0, 2), of_features)


def deviations(changes: Changes, gradients: np.ndarray, folds: Folds) -> dict[str, np.ndarray]:
    """By source, the deviations (values, N_FOLDS) of logarithms with these `gradients` (values, 3)."""
    first, second = gradients @ changes.blocks
    points = folds.sum_blocks(first + second)
    # The draws' own noise swells the deviations. The halves differ by that noise alone, which shows its
    # share.
    manifolds = folds.manifold_of_block
    both = np.stack([first + second, first - second])
    means = np.zeros((2, len(gradients), manifolds.max() + 1))
    np.add.at(means.T, manifolds, both.T)
    both -= (means / np.bincount(manifolds))[..., manifolds]
    total, noise = np.vecdot(both, both)
    total = np.maximum(total, np.vecdot(points, points))
    found = {"points": points * np.sqrt(np.fmax(1 - noise / total, _LEAST_KEPT))[:, None]}

    if "features" in folds.sampled:
        # In each draw the features' leverages add up to the dimension of the face, which fixes the unit.
        features = changes.features * changes.faces / changes.features[3].sum()
        leverages = np.minimum(features[3] / changes.n_draws, _MOST_LEVERAGE)
        # A feature that the anchors lean on heavily is missed more than its derivative says.
        found["features"] = folds.sum_features(gradients @ features[:3] / (1 - leverages))
    return found


class _Fading:
    """The derivatives of a, b and c as a feature f fades out, so that the Gram matrix G falls by f fᵀ.

    Each is a maximum of 2 e·t − ‖e‖² − ‖e₀‖², where e is the projection (for a) or a mixture of the two axes
    (for b and c), and e₀ is the same mixture of the two centres for c, and zero otherwise. So its derivative
    is that of this expression at a fixed mixture. Vectors are held as weights on the pair's points.

    Attributes
    ----------
    by_weights : ndarray of shape (pairs, 2, draws, n)
        The gradients of b and c in the projection's weights μ. `forms` needs them multiplied by the inverse
        Gram matrix of each draw's support.
    """

    def __init__(self, batch: PairBatch, draws: Draws, centers: np.ndarray, mixtures: np.ndarray) -> None:
        self._batch, self._draws = batch, draws
        on_points, solved = mixtures.take(batch.sides, axis=3), draws.faces > 0
        self._of_axes = on_points * (draws.anchors - centers[:, None])[:, None]
        self._of_centers = on_points[:, 1] * centers[:, None]
        by_anchors = 2 * on_points * (draws.targets[:, None] - self._of_axes @ batch.grams[:, None])
        by_centers = -by_anchors.sum(axis=2)
        by_centers[:, 1] -= 2 * np.einsum("pdi,pdi->pi", on_points[:, 1], self._of_centers @ batch.grams)
        by_anchors += (by_centers / solved.sum(axis=1)[:, None, None])[:, :, None]
        # An anchor's weights add up to 1, so one of them rises only as the others fall.
        for side in (np.s_[..., : batch.n_first], np.s_[..., batch.n_first :]):
            by_anchors[side] -= np.vecdot(by_anchors[side], draws.anchors[:, None][side])[..., None]
        per_weight = batch.signs * (draws.anchors > 0) / np.where(solved, draws.totals, 1)[..., None]
        self.by_weights = by_anchors * per_weight[:, None]

    def forms(self, inverses: np.ndarray) -> np.ndarray:
        """Matrices W (pairs, 4, n, n) for which fᵀWf is each derivative, and last the feature's leverage."""
        batch, draws = self._batch, self._draws
        weights = batch.signs * draws.anchors * draws.totals[..., None]
        # The points' products with the target keep their distribution if they fall by ½ f fᵀ times these.
        whitened, of_centers = self._about_origin(self._whitened()), self._about_origin(self._of_centers)
        forms = np.empty((len(inverses), 4, *inverses.shape[1:]))
        forms[:, 0] = weights.mT @ (weights - whitened)
        forms[:, 1:3] = self._of_axes.mT @ (self._of_axes - whitened[:, None])
        forms[:, 1:3] += self.by_weights.mT @ (weights - whitened / 2)[:, None]
        forms[:, 2] += of_centers.mT @ of_centers
        forms[:, 3] = inverses
        return forms / batch.scales[:, None, None, None]

    def _about_origin(self, weights: np.ndarray) -> np.ndarray:
        """Weights that add up to zero, so that they give the same vectors wherever the points' origin is."""
        return weights - weights.sum(axis=2, keepdims=True) * self._batch.midpoints[:, None]

    def _whitened(self) -> np.ndarray:
        """Weights (pairs, draws, n) that mix the points into the target."""
        batch, whitened = self._batch, np.zeros_like(self._draws.targets)
        for pair, rank in enumerate(batch.ranks):
            pivots = batch.pivots[pair, :rank]
            triangle, normals = batch.axes[pair, :rank][:, pivots], self._draws.normals[pair, :, :rank]
            whitened[pair][:, pivots] = blas.dtrsm(1.0, triangle, normals.T).T
        return whitened


def _quadratic_forms(forms: np.ndarray, rows: np.ndarray, cloud: Cloud) -> np.ndarray:
    """The sum over pairs of fᵀWf, for each feature f and each W of `forms` (pairs, any, n, n)."""
    n_pairs, n_forms, size, _ = forms.shape
    found = np.zeros((n_forms, cloud.shape[2]))
    for features in split(cloud.shape[2], 512):
        for pairs in split(n_pairs, 2**15 // (size * (features.stop - features.start))):
            points = cloud.read(rows[pairs].ravel(), features).reshape(*rows[pairs].shape, -1)
            points -= points[:, :1].copy()
            found[:, features] += np.einsum("pwij,pij->wj", forms[pairs] @ points[:, None], points)
    return found
