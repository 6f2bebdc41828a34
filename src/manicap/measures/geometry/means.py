"""The means over draws from which all of geometry's values follow."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from manicap.stats.replicates import Replicates

# Along the last axis of an array of means: the critical dimension; a, b and c; and the two alignments.
# The first two estimate the same number. The first is the more precise, and the second shares b's and c's
# noise.
N_MEANS = 6
NAMES = ("capacity", "radius", "dimension", "utility", "axis_alignment", "center_axis_alignment")


@dataclass(frozen=True, eq=False)
class Means:
    """One cell's means: `pooled` (N_MEANS,), and `of_pairs` (pairs, N_MEANS), NaN for an inseparable pair."""

    pooled: np.ndarray
    n_together: int
    n_draws: int
    relative_error: float = math.nan
    reason: str | None = None
    center_alignment: float = math.nan
    pairs: np.ndarray = field(default_factory=lambda: np.empty((0, 2), int))
    of_pairs: np.ndarray = field(default_factory=lambda: np.empty((0, N_MEANS)))
    replicates: Mapping[str, Replicates] = field(default_factory=dict)

    @property
    def separable(self) -> np.ndarray:
        return ~np.isnan(self.of_pairs[:, 0])

    def of_manifolds(self, n_manifolds: int) -> np.ndarray:
        """(manifolds, N_MEANS), over the separable pairs that each is in."""
        pairs, sums = self.pairs[self.separable], np.zeros((n_manifolds, N_MEANS))
        np.add.at(sums, pairs, self.of_pairs[self.separable, None])
        with np.errstate(invalid="ignore"):
            return sums / np.bincount(pairs.ravel(), minlength=n_manifolds)[:, None]


def values_of(means: np.ndarray, n_together: int) -> np.ndarray:
    """The values of `NAMES` along the last axis, from `means` (..., N_MEANS)."""
    critical, a, b, c, between_axes, with_centers = np.moveaxis(means, -1, 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        # Single points have no axes, so that b and c are both zero.
        radius = np.where(b == 0, 0, np.sqrt(c / (b - c)))
        dimension = b / a * critical / n_together
        return np.stack(
            [n_together / critical, radius, dimension, c / a, between_axes, with_centers], axis=-1
        )


def log_gradients(critical: float, a: float, b: float, c: float) -> np.ndarray:
    """How the logarithms of capacity, radius, dimension and utility (rows) change with these four means."""
    of_critical, of_a, of_b, of_c, of_gap = 1 / np.array([critical, a, b, c, b - c])
    return np.array(
        [
            [-of_critical, 0, 0, 0],
            [0, 0, -of_gap / 2, (of_c + of_gap) / 2],
            [of_critical, -of_a, of_b, 0],
            [0, -of_a, 0, of_c],
        ]
    )


def without_center_bias(about_all: np.ndarray, about_own: np.ndarray, n_sets: int) -> np.ndarray:
    """A mean as it would be about the true centres.

    Centres that are estimated from K draws bias a mean by a multiple of 1/K. So its values about the centres
    of all the draws, and about those of each of `n_sets` equal sets of them, can be extrapolated to 1/K = 0.
    """
    return np.maximum(about_all + (about_all - about_own) / (n_sets - 1), 0)
