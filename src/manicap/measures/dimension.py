"""The total dimension of all the points, whatever their labels."""

from dataclasses import dataclass

import numpy as np

from manicap.data.manifolds import Manifolds, check_manifolds
from manicap.errors import InputError
from manicap.measures.result import Result
from manicap.parallel import serial_blas
from manicap.solvers.spectrum import eigenvalues


@dataclass(frozen=True, repr=False)
class TotalDimension(Result):
    """(Σλ)² / Σλ² over the principal variances λ, and the fewest components that reach the wanted share."""

    participation_ratio: float
    explained_variance_dimension: int


@serial_blas
def total_dimension(
    manifolds: Manifolds, *, explained: float = 0.9, n_jobs: int | None = None
) -> TotalDimension:
    """The participation ratio, and the number of components that hold `explained` of the variance."""
    check_manifolds(manifolds)
    if not 0 < explained <= 1:
        raise InputError(
            f"explained is a share of the variance, above 0 and at most 1, but it is {explained!r}."
        )
    cloud = manifolds.cloud
    xp, products = cloud.xp, cloud.smaller_gram(n_jobs)
    total = float(xp.linalg.trace(products))
    ratio = total**2 / float(xp.sum(xp.vecdot(products, products)))
    # Single precision is twice as fast, and enough for a count unless the last scraps are asked for.
    precision = np.float32 if explained <= 0.99 else np.float64
    variances = eigenvalues(np.array(products, dtype=precision), n_jobs)
    shares = np.cumsum(variances[::-1], dtype=float) / total
    slack = 8 * np.finfo(precision).eps * (1 if precision is np.float32 else len(shares))
    return TotalDimension(ratio, int(np.argmax(shares >= explained - slack)) + 1)
