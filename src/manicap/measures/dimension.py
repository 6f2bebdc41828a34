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
from manicap.measures.registry import register
from manicap.measures.result import Result
from manicap.parallel import serial_blas
from manicap.solvers.factor import diagonals
from manicap.solvers.spectrum import eigenvalues
from manicap.tensors import to_host


@dataclass(frozen=True, repr=False)
class TotalDimension(Result):
    """(Σλ)² / Σλ² over the principal variances λ, and the fewest components that reach the wanted share."""

    participation_ratio: float
    explained_variance_dimension: int


def total_dimension(
    manifolds: Manifolds, *, explained: float = 0.9, device: Any = "auto", n_jobs: int | None = None
) -> TotalDimension:
    """The participation ratio, and the number of components that hold `explained` of the variance."""
    return measure(Stack.of(manifolds, device, costs.total_dimension), explained=explained, n_jobs=n_jobs)[0]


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
    xp, totals = array_namespace(products), diagonals(products).sum(axis=1)
    ratios = totals**2 / to_host(xp.sum(xp.vecdot(products, products), axis=1))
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
    return [TotalDimension(*pair) for pair in zip(ratios.tolist(), counts.tolist(), strict=True)]


register(
    Measure(
        name="total_dimension",
        version=1,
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
                "explained_variance_dimension",
                "Explained-variance dimension",
                meaning="The fewest principal components that hold 90% of the variance.",
                heading="90% dim.",
                whole=True,
            ),
        ),
        method="The total dimension was the participation ratio of the principal variances of all points.",
    )
)
