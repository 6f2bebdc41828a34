"""Steps 1 to 6 of Algorithm 1: each manifold about its own centre, in units of that centre's length."""

from dataclasses import dataclass

import numpy as np
from array_api_compat import array_namespace

from manicap.data.arrays import Array
from manicap.data.cloud import Cloud
from manicap.data.manifolds import Manifolds
from manicap.errors import InputError, check_count
from manicap.measures.centers import CenterRank, center_correlation, find_center_subspace
from manicap.parallel import split, thread_map

MAX_MANIFOLD_POINTS = 10_000
_GROUP_VALUES = 2**20


@dataclass(frozen=True)
class Shapes:
    """`groups` pairs some manifolds' indices with their points (group, M, min(M, N))."""

    groups: list[tuple[np.ndarray, Array]]
    center_correlation: float
    center_rank: int


def normalized_shapes(
    manifolds: Manifolds, center_rank: CenterRank, n_draws: int, n_jobs: int | None
) -> Shapes:
    """The manifolds as step 7 takes them, in groups sized for `n_draws` draws each."""
    if center_rank != "auto":
        check_count('center_rank, unless "auto",', center_rank, least=0)
    cloud, xp = manifolds.cloud, manifolds.cloud.xp
    groups = _group_by_size(manifolds, n_draws)
    centers = xp.empty((manifolds.n_manifolds, cloud.points.shape[1]), dtype=xp.float64)
    spreads = np.empty(manifolds.n_manifolds)

    def about_centers(group: tuple[np.ndarray, np.ndarray]) -> Array:
        members, rows = group
        points, centers[members] = _center(cloud, rows)
        return points

    def shape(group: tuple[np.ndarray, np.ndarray]) -> Array:
        with np.errstate(invalid="ignore", over="ignore"):
            points = find_residual_data(about_centers(group), subspace)
            coordinates = _few_coordinates(points)
        spreads[group[0]] = np.asarray(xp.mean(xp.vecdot(coordinates, coordinates), axis=1))
        return coordinates

    subspace = centers[:0]
    if center_rank != 0:
        thread_map(lambda group: about_centers(group).shape, groups, n_jobs)
        if _squared_lengths(subtract_global_mean(centers, manifolds)).max() > 0:  # else refused below
            subspace = find_center_subspace(centers, center_rank)
    shapes = thread_map(shape, groups, n_jobs)

    centers = subtract_global_mean(centers, manifolds)
    lengths = _squared_lengths(find_residual_data(centers, subspace))
    cloud.check_spread(float(lengths.sum() + spreads.sum()))
    _check_centers(manifolds, lengths, spreads)
    normalized = [
        (members, manifold_normalize(points, lengths[members]))
        for (members, _), points in zip(groups, shapes, strict=True)
    ]
    return Shapes(normalized, center_correlation(centers), subspace.shape[0])


def subtract_global_mean(centers: Array, manifolds: Manifolds) -> Array:
    """Step 1. Only the centres (P, N) move: a manifold's shape does not depend on the origin."""
    xp = array_namespace(centers)
    with np.errstate(invalid="ignore"):
        centers = centers - centers[0]  # leaves constant features exactly zero
        centers -= xp.asarray(manifolds.sizes / manifolds.n_points, device=centers.device) @ centers
    return centers


def find_residual_data(points: Array, subspace: Array) -> Array:
    """Step 5: `points` (..., N) without their part in the rows of `subspace` (K, N)."""
    return points - (points @ subspace.T) @ subspace if subspace.shape[0] else points


def manifold_normalize(points: Array, squared_center_lengths: np.ndarray) -> Array:
    """Step 6: shapes (group, M, D) in units of their centres' lengths."""
    xp = array_namespace(points)
    return points / xp.asarray(np.sqrt(squared_center_lengths), device=points.device)[:, None, None]


def _group_by_size(manifolds: Manifolds, n_draws: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Manifolds of one size, few enough to stay in cache: their indices, and their rows (group, M)."""
    sizes = manifolds.sizes
    if sizes.max() > MAX_MANIFOLD_POINTS:
        raise InputError(
            f"A manifold of {sizes.max():,} points is more than the {MAX_MANIFOLD_POINTS:,} that the "
            "mean-field measure takes. Use fewer: --n-points 100, or manifolds.subsample(n_points=100)."
        )
    order, starts = np.argsort(manifolds.codes, kind="stable"), np.cumsum(sizes) - sizes
    width = max(manifolds.points.shape[1], 16 * n_draws)
    groups = []
    for size in sorted(set(sizes.tolist()), reverse=True):
        members = np.flatnonzero(sizes == size)
        for some in split(len(members), _GROUP_VALUES // (size * width)):
            groups.append((members[some], order[starts[members[some], None] + np.arange(size)]))
    return groups


def _center(cloud: Cloud, rows: np.ndarray) -> tuple[Array, Array]:
    """Step 2: the points in `rows` (group, M) about their centres, and those centres."""
    xp, flat = cloud.xp, rows.ravel()
    in_one_run = (np.diff(flat) == 1).all()
    points = cloud.read(slice(flat[0], flat[-1] + 1) if in_one_run else flat, slice(None))
    points = xp.reshape(points, (*rows.shape, -1))
    with np.errstate(invalid="ignore", over="ignore"):
        first = xp.asarray(points[:, :1], copy=True)
        points -= first
        offsets = xp.full((1, rows.shape[1]), 1 / rows.shape[1], dtype=xp.float64) @ points
        points -= offsets
        return points, (first + offsets)[:, 0]


def _few_coordinates(points: Array) -> Array:
    """The same shapes (group, M, N) in at most M axes."""
    xp, size = array_namespace(points), points.shape[1]
    if points.shape[2] <= size:
        return points
    products = points @ points.mT
    scale = xp.linalg.trace(products)[:, None, None]
    if not xp.all(xp.isfinite(scale)):
        return products
    # Centred points are dependent; a trace of noise lets them through Cholesky.
    ridge = 1e-13 * xp.eye(size, dtype=xp.float64)
    return xp.linalg.cholesky(products / xp.where(scale > 0, scale, 1.0) + ridge) * xp.sqrt(scale)


def _squared_lengths(centers: Array) -> np.ndarray:
    with np.errstate(invalid="ignore", over="ignore"):
        return np.asarray(array_namespace(centers).vecdot(centers, centers))


def _check_centers(manifolds: Manifolds, lengths: np.ndarray, spreads: np.ndarray) -> None:
    lost = lengths <= 1e-10 * spreads + 1e-24 * lengths.max()
    if lost.any():
        raise InputError(
            f"The centre of manifold {manifolds.names[np.argmax(lost)]!r} is at the mean of all points, so "
            "its radius, measured in lengths of that centre, is undefined. Was each category centred?"
        )
