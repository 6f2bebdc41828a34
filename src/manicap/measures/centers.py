"""Steps 3 and 4 of Algorithm 1: how correlated the manifolds' centres are, and the subspace they share."""

from typing import Literal, TypeAlias

import numpy as np
from array_api_compat import array_namespace

from manicap.data.arrays import Array
from manicap.errors import InputError
from manicap.solvers.decorrelate import grow_subspace
from manicap.solvers.factor import RANK_TOLERANCE

CenterRank: TypeAlias = int | Literal["auto"]
_PATIENCE = 3  # ranks tried past the best one


def center_correlation(centers: Array) -> float:
    """The mean |cosine| between different centres (P, N), about their own mean."""
    xp = array_namespace(centers)
    return _mean_cosine(centers - xp.mean(centers, axis=0))


def find_center_subspace(centers: Array, center_rank: CenterRank) -> Array:
    """Orthonormal rows (K, N) whose removal best decorrelates the centres (P, N).

    With "auto", K is the rank that leaves the lowest mean |cosine|, which may be 0.
    """
    xp = array_namespace(centers)
    centers = centers - xp.mean(centers, axis=0)
    variances, mixtures = np.linalg.eigh(np.asarray(centers @ centers.T))
    kept = variances > RANK_TOLERANCE * variances[-1]
    lengths, mixtures = np.sqrt(variances[kept]), mixtures[:, kept]
    vectors = mixtures * lengths / lengths[-1]
    vectors = vectors[np.vecdot(vectors, vectors) > RANK_TOLERANCE]  # a centre at the mean has no direction
    most = max(0, len(lengths) - 2)  # with one dimension left, every |cosine| is 1
    if center_rank != "auto" and center_rank > most:
        raise InputError(
            f"center_rank is {center_rank}, but these centres span {len(lengths)} dimensions, of which two "
            f'must remain. Use at most {most}, or "auto".'
        )

    best = basis = np.empty((0, len(lengths)))
    lowest = _mean_cosine(vectors)
    while len(basis) < (min(most, len(best) + _PATIENCE) if center_rank == "auto" else center_rank):
        basis = grow_subspace(vectors, basis)
        left = _mean_cosine(vectors - (vectors @ basis.T) @ basis)
        if left < lowest or center_rank != "auto":
            best, lowest = basis, left
    return xp.asarray((best / lengths) @ mixtures.T, device=centers.device) @ centers


def _mean_cosine(vectors: Array) -> float:
    xp, count = array_namespace(vectors), vectors.shape[0]
    products = vectors @ vectors.T
    squares = xp.linalg.diagonal(products)
    inverse = xp.where(squares > RANK_TOLERANCE * xp.max(squares), squares, xp.inf) ** -0.5
    cosines = xp.abs(products) * inverse * inverse[:, None]
    return float(xp.sum(cosines) - xp.linalg.trace(cosines)) / (count * (count - 1))
