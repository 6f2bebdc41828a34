"""Steps 1 to 6 of Algorithm 1: each manifold about its own centre, in units of that centre's length."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from array_api_compat import array_namespace

from manicap.data.cloud import MAX_GRAM_POINTS, Cloud, center
from manicap.data.stack import Stack
from manicap.errors import InputError, check_count
from manicap.measures.centers import CenterRank, center_correlation, find_center_subspace
from manicap.measures.shape_influence import ShapeInfluence
from manicap.parallel import split, thread_map
from manicap.solvers.factor import add_to_diagonal
from manicap.tensors import Array, beside, on_host, to_host, zeros

MAX_MANIFOLD_POINTS = 10_000
MAX_CENTERS = 2_000  # for the search of their subspace
_GROUP_VALUES = 2**20


@dataclass(frozen=True)
class Shapes:
    """`by_size` pairs the indices of all manifolds of M points with them (cells, manifolds, M, min(M, N))."""

    by_size: list[tuple[np.ndarray, Array]]
    center_correlations: np.ndarray
    center_ranks: np.ndarray


class _Group(NamedTuple):
    """Manifolds of one size, few enough to read at once."""

    members: np.ndarray
    rows: np.ndarray  # (group, M)
    shapes: Array  # where theirs go


def normalized_shapes(
    stack: Stack,
    center_rank: CenterRank,
    n_jobs: int | None,
    *,
    weigh_by_size: bool = False,
    influence: ShapeInfluence | None = None,
) -> Shapes:
    """The manifolds as step 7 takes them.

    The origin is the mean of the centres. `weigh_by_size` makes it the mean of all points, as in the paper,
    which can fall inside the largest manifold. `influence` is shown the points while they are in memory.
    """
    _check_sizes(stack, center_rank)
    cloud, corner = stack.cloud, stack.cloud.read(slice(1), slice(1))
    xp, (n_cells, _, width) = array_namespace(corner), cloud.shape
    centers = zeros((n_cells, stack.n_manifolds, width), corner)
    spreads = zeros((n_cells, stack.n_manifolds), corner)
    by_size, groups = _group_by_size(stack, corner)

    def about_centers(group: _Group) -> Array:
        points, centers[:, group.members] = _center(cloud, group.rows)
        return points

    def shape(group: _Group) -> None:
        with np.errstate(invalid="ignore", over="ignore"):
            offsets = about_centers(group)
            residual = find_residual_data(offsets.reshape(n_cells, -1, width), subspace).reshape(
                offsets.shape
            )
            group.shapes[...] = _few_coordinates(residual)
            spreads[:, group.members] = xp.sum(group.shapes**2, axis=(2, 3)) / group.rows.shape[1]
        if influence:
            influence.read_points(group.members, group.rows, offsets, residual, group.shapes)

    weights = stack.sizes if weigh_by_size else np.ones(stack.n_manifolds)
    subspace, ranks = centers[:, :0], np.zeros(n_cells, int)
    n_threads = n_jobs if on_host(corner) else 1
    if center_rank != 0 or influence:
        thread_map(lambda group: about_centers(group).shape, groups, n_threads)
        moved = subtract_mean(centers, weights)
        largest = _squared_lengths(moved).max(axis=1)
        if not ((largest > 0) & (largest < np.inf)).all():
            influence = None  # such centres are refused below
        elif center_rank != 0:
            subspace, ranks = find_center_subspace(centers, center_rank, n_jobs)
        if influence:
            influence.read_centers(moved, find_residual_data(moved, subspace), subspace)
    thread_map(shape, groups, n_threads)

    centers = subtract_mean(centers, weights)
    lengths = _squared_lengths(find_residual_data(centers, subspace))
    _check_centers(stack, lengths, to_host(spreads))
    for members, shapes in by_size:
        manifold_normalize(shapes, lengths[:, members])
    return Shapes(by_size, center_correlation(centers), ranks)


def subtract_mean(centers: Array, weights: np.ndarray) -> Array:
    """Step 1. Only the centres (cells, P, N) move: a manifold's shape does not depend on the origin."""
    with np.errstate(invalid="ignore", over="ignore"):
        centers = centers - centers[:, :1]  # leaves constant features exactly zero
        centers -= beside(weights[None] / weights.sum(), centers) @ centers
    return centers


def find_residual_data(points: Array, subspace: Array) -> Array:
    """Step 5: `points` (cells, rows, N) without their part in the rows of `subspace` (cells, K, N)."""
    return points - (points @ subspace.mT) @ subspace if subspace.shape[1] else points


def manifold_normalize(shapes: Array, squared_center_lengths: np.ndarray) -> None:
    """Step 6, in place: shapes (cells, manifolds, M, D) in units of their centres' lengths."""
    shapes /= beside(np.sqrt(squared_center_lengths), shapes)[..., None, None]


def _group_by_size(stack: Stack, like: Array) -> tuple[list[tuple[np.ndarray, Array]], list[_Group]]:
    """Room for the shapes of each size, and the groups that will fill it."""
    sizes, (n_cells, _, width) = stack.sizes, stack.cloud.shape
    order, starts = np.argsort(stack.codes, kind="stable"), np.cumsum(sizes) - sizes
    by_size, groups = [], []
    for size in sorted(set(sizes.tolist()), reverse=True):
        members = np.flatnonzero(sizes == size)
        shapes = zeros((n_cells, len(members), size, min(size, width)), like)
        by_size.append((members, shapes))
        for some in split(len(members), stack.cloud.block_length(size * width, _GROUP_VALUES)):
            rows = order[starts[members[some], None] + np.arange(size)]
            groups.append(_Group(members[some], rows, shapes[:, some]))
    return by_size, groups


def _center(cloud: Cloud, rows: np.ndarray) -> tuple[Array, Array]:
    """Step 2: the points in `rows` (group, M) about their centres, and those centres."""
    flat = rows.ravel()
    in_one_run = (np.diff(flat) == 1).all()
    points = cloud.read(slice(flat[0], flat[-1] + 1) if in_one_run else flat, slice(None))
    return center(points.reshape(len(points), *rows.shape, -1))


def _few_coordinates(points: Array) -> Array:
    """Shapes (cells, group, M, N) in at most M axes."""
    xp, (n_cells, _, size, width) = array_namespace(points), points.shape
    if width <= size:
        return points
    products = (points @ points.mT).reshape(-1, size, size)
    scale = xp.linalg.trace(products)[:, None, None]
    # Values that are not finite are refused later, and must get there.
    products = xp.where((scale > 0) & (scale < xp.inf), products / scale, 0.0)
    # Centred points are dependent; a trace of noise lets them through Cholesky.
    triangles = xp.linalg.cholesky(add_to_diagonal(products, 1e-13))
    return (triangles * xp.sqrt(scale)).reshape(n_cells, -1, size, size)


def _squared_lengths(centers: Array) -> np.ndarray:
    with np.errstate(invalid="ignore", over="ignore"):
        return to_host(array_namespace(centers).vecdot(centers, centers))


def _check_sizes(stack: Stack, center_rank: CenterRank) -> None:
    if center_rank != "auto":
        check_count('center_rank, unless "auto",', center_rank, least=0)
    if (largest := stack.sizes.max()) > MAX_MANIFOLD_POINTS:
        raise InputError(
            f"A manifold of {largest:,} points is more than the {MAX_MANIFOLD_POINTS:,} that the "
            "mean-field measure takes. Use fewer: --n-points 100, or manifolds.subsample(n_points=100)."
        )
    if stack.n_manifolds > (most := MAX_GRAM_POINTS if center_rank == 0 else MAX_CENTERS):
        skip = " Or skip the correction of their centres, with center_rank 0." * (center_rank != 0)
        raise InputError(
            f"{stack.n_manifolds:,} manifolds are more than the {most:,} that the mean-field measure takes. "
            f"Use fewer: --n-manifolds 100, or manifolds.subsample(n_manifolds=100).{skip}"
        )


def _check_centers(stack: Stack, lengths: np.ndarray, spreads: np.ndarray) -> None:
    stack.cloud.check_spread(lengths.sum(axis=1) + spreads.sum(axis=1))
    lost = (lengths <= 1e-10 * spreads + 1e-24 * lengths.max(axis=1, keepdims=True)).any(axis=0)
    if lost.any():
        raise InputError(
            f"The centre of manifold {stack.names[np.argmax(lost)]!r} is at the mean of all centres, so "
            "its radius, measured in lengths of that centre, is undefined. Was each category centred?"
        )
