"""Steps 3 and 4 of Algorithm 1: how correlated the manifolds' centres are, and the subspace they share."""

from typing import Literal, TypeAlias

import numpy as np
from array_api_compat import array_namespace

from manicap.errors import InputError
from manicap.parallel import thread_map
from manicap.solvers.decorrelate import grow_subspace
from manicap.solvers.factor import RANK_TOLERANCE
from manicap.tensors import Array, beside, to_host, zeros

CenterRank: TypeAlias = int | Literal["auto"]
_PATIENCE = 3  # ranks tried past the best one
_MANY = 150  # more centres share so many directions that the search must stride, and settle for less
_PRECISE = 1e-8  # the search's tolerance among few centres
_SETTLED = 3e-5  # and among many, at the rank that is kept
_SCOUTING = 0.02  # to choose that rank, in proportion to the new directions' share of the centres


def center_correlation(centers: Array) -> np.ndarray:
    """For each cell, the mean |cosine| between different centres (cells, P, N), about their own mean."""
    centers = centers - array_namespace(centers).mean(centers, axis=1, keepdims=True)
    return _mean_cosine(centers @ centers.mT)


def find_center_subspace(
    centers: Array, center_rank: CenterRank, n_jobs: int | None
) -> tuple[Array, np.ndarray]:
    """Orthonormal rows (cells, K, N) whose removal best decorrelates the centres, and each cell's K.

    With "auto", K is the rank that leaves the lowest mean |cosine|, which may be 0. Spare rows are zero.
    """
    centers = centers - array_namespace(centers).mean(centers, axis=1, keepdims=True)
    axes = thread_map(_principal_axes, to_host(centers @ centers.mT), n_jobs)
    mixtures: dict[int, np.ndarray] = {}
    for shape in {vectors.shape for vectors, _ in axes}:
        cells = [cell for cell, (vectors, _) in enumerate(axes) if vectors.shape == shape]
        bases = _search(beside(np.stack([axes[cell][0] for cell in cells]), centers), center_rank, n_jobs)
        mixtures |= {cell: basis @ axes[cell][1] for cell, basis in zip(cells, bases, strict=True)}
    ranks = np.array([len(mixtures[cell]) for cell in range(len(axes))])
    padded = np.zeros((len(axes), ranks.max(), centers.shape[1]))
    for cell, rows in mixtures.items():
        padded[cell, : len(rows)] = rows
    return beside(padded, centers) @ centers, ranks


def _principal_axes(products: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centres in their principal axes (P, D), and those axes as mixtures of the centres (D, P)."""
    variances, mixtures = np.linalg.eigh(products)
    kept = variances > RANK_TOLERANCE * variances[-1]
    lengths, mixtures = np.sqrt(variances[kept]), mixtures[:, kept]
    vectors = mixtures * lengths / lengths[-1]
    # A centre at the mean has no direction.
    return vectors[np.vecdot(vectors, vectors) > RANK_TOLERANCE], (mixtures / lengths).T


def _search(vectors: Array, center_rank: CenterRank, n_jobs: int | None) -> list[np.ndarray]:
    """Each cell's subspace (K, D), grown from rank to rank."""
    n_cells, _, n_axes = vectors.shape
    most = max(0, n_axes - 2)  # with one dimension left, every |cosine| is 1
    if center_rank != "auto" and center_rank > most:
        raise InputError(
            f"center_rank is {center_rank}, but these centres span {n_axes} dimensions, of which two "
            f'must remain. Use at most {most}, or "auto".'
        )
    last, many = most if center_rank == "auto" else center_rank, vectors.shape[1] > _MANY
    cells, basis = np.arange(n_cells), zeros((n_cells, 0, n_axes), vectors)
    searched, products = vectors, vectors @ vectors.mT
    best, lowest, rank = list(to_host(basis)), _mean_cosine(products), 0
    while rank < last and len(cells):
        n_new = min(last - rank, max(1, many * rank // 5))
        rank += n_new
        rough = max(_SETTLED, _SCOUTING * n_new / vectors.shape[1])
        basis = grow_subspace(searched, basis, rank, rough if many else _PRECISE, n_jobs)
        removed = searched @ basis.mT
        left = _mean_cosine(products - removed @ removed.mT)
        for cell, cosine, rows in zip(cells, left, to_host(basis), strict=True):
            if cosine < lowest[cell] or center_rank != "auto":
                best[cell], lowest[cell] = rows, cosine
        going = np.array([rank < len(best[cell]) + _PATIENCE for cell in cells])
        if not going.all():
            cells, searched, products, basis = cells[going], searched[going], products[going], basis[going]
    for cell, rows in enumerate(best):
        if many and len(rows):
            start = beside(rows[None], vectors)
            best[cell] = to_host(grow_subspace(vectors[cell, None], start, len(rows), _SETTLED, n_jobs))[0]
    return best


def _mean_cosine(products: Array) -> np.ndarray:
    """For each cell, the mean |cosine| between different vectors with these inner products."""
    xp, count = array_namespace(products), products.shape[1]
    squares = xp.linalg.diagonal(products)
    inverse = (
        xp.where(squares > RANK_TOLERANCE * xp.max(squares, axis=1, keepdims=True), squares, xp.inf) ** -0.5
    )
    cosines = xp.abs(products) * inverse[:, None] * inverse[..., None]
    return to_host(xp.sum(cosines, axis=(1, 2)) - xp.linalg.trace(cosines)) / (count * (count - 1))
