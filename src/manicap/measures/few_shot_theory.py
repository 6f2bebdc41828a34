"""Few-shot accuracy as Sorscher, Ganguli and Sompolinsky predict it from the geometry of each two manifolds.

Arrays (P, P) run over ordered pairs: a point of the row's manifold, a, is told from the column's, b.
"""

import numpy as np
from array_api_compat import array_namespace
from scipy.special import ndtr

from manicap.measures.scatter import Scatter
from manicap.tensors import Array, beside, to_host

_TINY = 1e-24  # stands for a variance of zero, among points of mean square 1


class Theory:
    """The signal-to-noise ratio of each pair, with covariances C, their traces T and centres Δ apart.

    `units` (n_points,) has one number for points that are not independent of each other.

    Attributes
    ----------
    accuracy, signal, bias, overlap : float
        Means over the pairs, as `FewShot` defines them.
    dimensions : ndarray of shape (n_manifolds,)
        Each manifold's own participation ratio.
    """

    def __init__(self, scatter: Scatter, units: np.ndarray, shots: int) -> None:
        self._scatter, self._shots, self._within = scatter, shots, scatter.within()
        codes, sizes = scatter.codes, scatter.sizes
        self._unbiased = unbiased = sizes / (sizes - 1)
        self._pairs = ~np.eye(len(sizes), dtype=bool)

        totals = np.maximum(np.bincount(codes, to_host(self._within.diagonal())) / (sizes - 1), _TINY)
        errors = self._center_errors(units)
        self._mean_shares = np.diagonal(errors) / totals  # 1/M, for independent points
        centers = scatter.centers - errors
        distances = np.diagonal(centers)[:, None] + np.diagonal(centers) - 2 * centers
        # Each offset's product with Δ, and from those ΔᵀC_aΔ.
        self._along = scatter.cross[np.arange(len(codes)), codes, None] - scatter.cross
        spread = unbiased[:, None] * to_host(scatter.averaging @ beside(self._along**2, self._within))
        overlaps = spread + spread.T / shots
        squares = sum(scatter.averaging[:, rows] @ self._within[rows] ** 2 for rows in scatter.strips())
        shared = np.outer(unbiased, unbiased) * to_host(squares @ scatter.averaging.T)  # tr(C_a C_b)
        own = np.maximum(np.diagonal(shared), _TINY**2)

        self._noise = overlaps + (own[:, None] + shared) / shots + (own[:, None] + own) / (2 * shots**2)
        self._ratios = 0.5 * (distances + (totals - totals[:, None]) / shots) / np.sqrt(self._noise)
        self.dimensions = totals**2 / own
        self.accuracy = self._mean(ndtr(self._ratios))
        self.signal = self._mean(distances / totals[:, None])
        self.bias = self._mean(totals / totals[:, None] - 1)
        self.overlap = self._mean(overlaps / totals[:, None] ** 2)

    def feature_changes(self, features: Array) -> np.ndarray:
        """The change in `accuracy` as each of these features (n_points, some) is left out."""
        scatter, shots, xp = self._scatter, self._shots, array_namespace(features)
        codes, sizes = scatter.codes, scatter.sizes
        # What the accuracy gains with each pair's numerator, and loses with its noise.
        slopes = self._pairs * np.exp(-(self._ratios**2) / 2) / np.sqrt(2 * np.pi) / self._pairs.sum()
        gain, loss = slopes / (2 * np.sqrt(self._noise)), slopes * self._ratios / (2 * self._noise)
        # The loss for each ΔᵀC_aΔ, and for each tr(C_a C_b).
        by_spread, by_shared = loss + loss.T / shots, (loss + loss.T) / (2 * shots)
        by_shared += np.diag(loss.sum(axis=1) / shots + (loss + loss.T).sum(axis=1) / (2 * shots**2))

        offsets, centers = scatter.apart(features)
        variances = self._unbiased[:, None] * to_host(scatter.averaging @ offsets**2)
        each = 1 / (sizes[codes] - 1)
        weighted = offsets * beside(each[:, None], offsets)
        shared = -np.sum(variances * (by_shared @ variances), axis=0)
        for rows in scatter.strips():
            products = self._within[rows] * beside(by_shared[codes[rows]], offsets)[:, codes]
            shared += 2 * to_host(xp.sum(weighted[rows] * (products @ weighted), axis=0))

        centers, weighted = to_host(centers), to_host(weighted)
        along = self._along * by_spread[codes]
        pulls = along.sum(axis=1)[:, None] * centers[codes] - along @ centers
        spread = 2 * np.sum(weighted * pulls, axis=0)
        spread -= np.sum(variances * _squared_gaps(by_spread, centers), axis=0)
        by_variance = (gain.T - gain).sum(axis=1) / shots - (gain + gain.T).sum(axis=1) * self._mean_shares
        return shared + spread - _squared_gaps(gain, centers).sum(axis=0) - by_variance @ variances

    def _center_errors(self, units: np.ndarray) -> np.ndarray:
        """What the noise of sampling adds to the centres' inner products (P, P)."""
        scatter, averaging = self._scatter, self._scatter.averaging
        numbers, together = beside(units, averaging), 0
        for rows in scatter.strips():
            together += averaging[:, rows] @ (self._within[rows] * (numbers[rows, None] == numbers))
        blocks, counts = np.unique(units * len(scatter.sizes) + scatter.codes, return_counts=True)
        kept = 1 - np.bincount(blocks % len(scatter.sizes), counts**2) / scatter.sizes**2
        return to_host(together @ averaging.T) / np.sqrt(np.outer(kept, kept))

    def _mean(self, by_pair: np.ndarray) -> float:
        return float(by_pair[self._pairs].mean())


def _squared_gaps(weights: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """For each manifold a and feature, the sum over b of weights[a, b] (centre a − centre b)²."""
    return (
        weights.sum(axis=1)[:, None] * centers**2 - 2 * centers * (weights @ centers) + weights @ centers**2
    )
