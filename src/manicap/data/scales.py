"""Features whose scales differ by so much that inner products lose the weaker ones.

A readout can magnify a weak feature, so it counts however small it is. But inner products square the scales:
a feature 10⁷ times the others leaves them two of the sixteen digits of double precision.
"""

from collections.abc import Iterable

import numpy as np
from scipy.linalg import qr

from manicap.errors import InputError
from manicap.solvers.factor import RANK_TOLERANCE, Factor

_LEAST_SHARE = 1e-24  # of the total variance; even the points themselves hold few digits of a weaker feature


def usable_features(means: np.ndarray, variances: np.ndarray, step: float) -> np.ndarray:
    """A mask of the features that vary by more than rounding does, whose relative size is `step`."""
    varying = variances > (step * means) ** 2
    usable = varying & (variances > _LEAST_SHARE * variances.sum())
    if 2 * usable.sum() < varying.sum():
        largest = int(np.argmax(variances))
        ratio = np.sqrt(variances[largest] / np.median(variances[varying]))
        raise InputError(
            f"Feature {largest} varies {ratio:.0e} times as much as a typical feature, so the others are "
            "lost in its rounding. Check its values, or put all features on one scale with "
            'normalize="zscore" (--normalize zscore).'
        )
    return usable


def has_faint_features(variances: np.ndarray, usable: np.ndarray) -> bool:
    return bool((variances[usable] < 100 * RANK_TOLERANCE * variances.sum()).any())


def fine_coordinates(blocks: Iterable[np.ndarray], step: float) -> tuple[np.ndarray, np.ndarray]:
    """The `coordinates` (n, rank) and `pivots` of a `Factor`, by QR on `blocks` (n, any) of centred features.

    The rank comes from the standardised features, since it does not depend on their scales.
    """
    triangles: list[np.ndarray] = []
    standard_gram = np.zeros(())
    for block in blocks:
        triangles = [np.asarray(np.linalg.qr(np.vstack([*triangles, block.T]), mode="r"))]
        standard = block / np.linalg.norm(block, axis=0)
        standard_gram = standard_gram + standard @ standard.T
    n_points = len(standard_gram)
    (rank,) = Factor(standard_gram[None], step**2 * standard_gram.trace() / n_points).ranks
    triangle, pivots = qr(triangles[0], mode="r", pivoting=True)
    coordinates = np.empty((n_points, rank))
    coordinates[pivots] = triangle[:rank].T * np.sqrt(n_points) / np.linalg.norm(triangle)
    return coordinates, pivots
