"""The total dimension of all the points, whatever their labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from array_api_compat import array_namespace

from manicap.data.arrays import Seed
from manicap.data.manifolds import Manifolds
from manicap.data.stack import Stack
from manicap.errors import InputError
from manicap.measures import costs
from manicap.measures.declaration import Measure, Value
from manicap.measures.participation import participation_ratios
from manicap.measures.registry import register
from manicap.measures.result import Result
from manicap.parallel import serial_blas
from manicap.solvers.factor import diagonals
from manicap.solvers.spectrum import eigenvalues
from manicap.tensors import Array


@dataclass(frozen=True, repr=False)
class TotalDimension(Result):
    """What `total_dimension` finds.

    Attributes
    ----------
    participation_ratio : float
        (Σλ)² / Σλ² over the principal variances λ. It grows with the numbers of points and features.
    corrected_participation_ratio : float
        What that would be with unlimited points and, if they are `sampled`, unlimited features. NaN for
        fewer than four points, or sampled features that share no more variance than chance would give.
    explained_variance_dimension : int
        The fewest components that hold the wanted share of the variance.
    """

    participation_ratio: float
    corrected_participation_ratio: float
    explained_variance_dimension: int


def total_dimension(
    manifolds: Manifolds,
    *,
    explained: float = 0.9,
    rng: Seed = 0,
    device: Any = "auto",
    n_jobs: int | None = None,
) -> TotalDimension:
    """The number of directions over which all the points spread.

    Parameters
    ----------
    manifolds : Manifolds
    explained : float
        The share of the variance for `explained_variance_dimension`.
    rng : int or Generator
        Deals the folds behind the intervals. The values do not depend on it.
    device : str
        "auto", "cpu" or "cuda".
    n_jobs : int, optional
        Threads. By default every core.

    Returns
    -------
    TotalDimension
        The participation ratio, plain and corrected for sample size, and the explained-variance dimension.

    References
    ----------
    Chun, Canatar, Chung and Lee (2026). Estimating dimensionality of neural representations from finite
    samples. ICLR.

    Examples
    --------
    >>> points = np.random.default_rng(0).normal(size=(50, 100))
    >>> found = mc.total_dimension(mc.Manifolds(points, np.arange(50) % 2, sampled="points"))
    >>> round(found.participation_ratio, -1), round(found.corrected_participation_ratio, -1)
    (30.0, 100.0)
    """
    options = {"explained": explained, "rng": rng, "n_jobs": n_jobs}
    return Stack.measure(measure, manifolds, device, costs.total_dimension, **options)


@serial_blas
def measure(
    stack: Stack, *, explained: float = 0.9, rng: Seed = 0, n_jobs: int | None
) -> list[TotalDimension]:
    """`total_dimension` for each cell."""
    if not 0 < explained <= 1:
        raise InputError(
            f"explained is a share of the variance, above 0 and at most 1, but it is {explained!r}."
        )
    products = stack.cloud.smaller_gram(n_jobs)
    ratios = participation_ratios(stack, products, stack.folds(rng), n_jobs)
    counts = _explained_variance_dimensions(products, explained, n_jobs).tolist()
    return [
        TotalDimension(**values, explained_variance_dimension=count, replicates=replicates)
        for (values, replicates), count in zip(ratios, counts, strict=True)
    ]


def _explained_variance_dimensions(products: Array, explained: float, n_jobs: int | None) -> np.ndarray:
    xp, totals = array_namespace(products), diagonals(products).sum(axis=1)
    counts, doubtful = np.zeros(len(totals), int), np.ones(len(totals), bool)
    # Single precision is twice as fast, and enough unless a sum falls within its rounding of `explained`.
    for precision, n_errors in [(xp.float32, 16), (xp.float64, 8 * products.shape[1])][explained > 0.99 :]:
        if doubtful.any():
            variances = eigenvalues(
                xp.astype(products if doubtful.all() else products[doubtful], precision), n_jobs
            )
            # Summed from the small end, where errors of rounding are smallest.
            beyond = np.cumsum(variances, axis=1, dtype=float) / totals[doubtful, None] - (1 - explained)
            slack = n_errors * xp.finfo(precision).eps
            counts[doubtful] = np.maximum(1, (beyond > slack).sum(axis=1))
            doubtful[doubtful] = (np.abs(beyond) <= slack).any(axis=1)
    return counts


register(
    Measure(
        name="total_dimension",
        version=2,
        rank=40,
        default=True,
        function=measure,
        cost=costs.total_dimension,
        uses_labels=False,
        values=(
            Value(
                "participation_ratio",
                "Participation ratio",
                meaning="The number of directions over which the variance of all the points is spread.",
                heading="part. ratio",
            ),
            Value(
                "corrected_participation_ratio",
                "Corrected participation ratio",
                meaning="The participation ratio that an unlimited sample would have.",
                heading="corrected ratio",
            ),
            Value(
                "explained_variance_dimension",
                "Explained-variance dimension",
                meaning="The fewest principal components that hold 90% of the variance.",
                heading="90% dim.",
                whole=True,
            ),
        ),
        method="The total dimension was the participation ratio of the principal variances of all points, "
        "plain and corrected for sample size (Chun et al., 2026).",
        references=(
            "Chun, C., Canatar, A., Chung, S. and Lee, D. (2026). Estimating dimensionality of neural "
            "representations from finite samples. International Conference on Learning Representations.",
        ),
    )
)
