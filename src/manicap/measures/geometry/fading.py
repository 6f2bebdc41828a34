"""How the sums behind pair geometry change as a feature fades out."""

import numpy as np
from scipy.linalg import blas

from manicap.data.cloud import Cloud
from manicap.measures.pairs import Draws, PairBatch
from manicap.parallel import check_stopping, split

_FEATURES = 512  # at a time
_MOST_LEVERAGE = 0.8  # the correction for leverage is of first order, and would otherwise have no bound


class Fading:
    """The derivatives of a, b and c as a feature f fades out, so that the Gram matrix G falls by f fᵀ.

    Each is a maximum of 2 e·t − ‖e‖² − ‖e₀‖², where e is the projection (for a) or a mixture of the two axes
    (for b and c), and e₀ is the same mixture of the two centres for c, and zero otherwise. So its derivative
    is that of this expression at a fixed mixture. Vectors are held as weights on the pair's points.

    Attributes
    ----------
    by_weights : ndarray of shape (pairs, 2, draws, n)
        The gradients of b and c in the projection's weights μ. `changes` needs them multiplied by the inverse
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

    def changes(self, inverses: np.ndarray, cloud: Cloud) -> np.ndarray:
        """The changes in the three sums (3, n_features) as each feature is left out.

        `inverses` (pairs, n, n) adds up the inverse Gram matrices of each pair's supports.
        """
        forms, rows, faces = self._forms(inverses), self._batch.rows, self._draws.faces
        changes = np.zeros((3, cloud.shape[2]))
        for pairs in split(len(rows), 2**15 // (rows.shape[1] * min(cloud.shape[2], _FEATURES))):
            found = _quadratic_forms(forms[pairs], rows[pairs], cloud)
            # In each draw the features' leverages add up to the dimension of the face, which fixes the unit.
            units = faces[pairs].sum(axis=1, keepdims=True) / found[:, 3].sum(axis=1, keepdims=True)
            leverages = np.minimum(found[:, 3] * units / faces.shape[1], _MOST_LEVERAGE)
            # A feature that the anchors lean on heavily is missed more than its derivative says.
            changes += np.einsum("pwj,pj->wj", found[:, :3], units / (1 - leverages))
        return changes

    def _forms(self, inverses: np.ndarray) -> np.ndarray:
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
        return forms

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
    """fᵀWf (pairs, any, n_features), for each W of `forms` (pairs, any, n, n) and each feature f."""
    found = np.empty((*forms.shape[:2], cloud.shape[2]))
    for features in split(cloud.shape[2], _FEATURES):
        check_stopping()
        points = cloud.read(rows.ravel(), features).reshape(*rows.shape, -1)
        points -= points[:, :1].copy()
        found[..., features] = np.einsum("pwij,pij->pwj", forms @ points[:, None], points)
    return found
