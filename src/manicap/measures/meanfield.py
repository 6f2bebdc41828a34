"""Mean-field capacity, radius and dimension: Algorithm 1 of the paper's supplement.

Manifolds of one size are handled in groups, so most arrays here have a leading axis over a group.
"""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field
from numbers import Real
from typing import TYPE_CHECKING

import numpy as np
from array_api_compat import array_namespace

from manicap.data.arrays import Array, Seed, as_generator
from manicap.data.manifolds import Manifolds, check_manifolds
from manicap.errors import InputError, check_count
from manicap.measures.centers import CenterRank
from manicap.measures.result import Result
from manicap.measures.shapes import normalized_shapes
from manicap.parallel import serial_blas, thread_map
from manicap.solvers.anchors import solve_anchors

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False)
class MeanField(Result):
    """Over the manifolds, `capacity` is a harmonic mean, and `radius` and `dimension` are plain means."""

    capacity: float
    standard_error: float
    radius: float
    dimension: float
    center_correlation: float
    center_rank: int
    _rows: tuple[tuple[Hashable, int, float, float, float], ...] = field(repr=False)

    @property
    def per_manifold(self) -> "pd.DataFrame":
        """Each manifold's `n_points`, `capacity`, `radius` and `dimension`, by label."""
        import pandas as pd  # slower to import than this measure is to run

        columns = ["label", "n_points", "capacity", "radius", "dimension"]
        return pd.DataFrame(self._rows, columns=columns).set_index("label")


@serial_blas
def meanfield(
    manifolds: Manifolds,
    *,
    n_draws: int = 200,
    margin: float = 0.0,
    center_rank: CenterRank = "auto",
    rng: Seed = 0,
    n_jobs: int | None = None,
) -> MeanField:
    """The paper's estimate of capacity, with the radius and dimension that explain it.

    `n_draws` Gaussian vectors probe each manifold. `margin` is the paper's κ. `center_rank` is the number
    of directions shared by the centres that are removed first; 0 skips that correction.
    """
    check_manifolds(manifolds)
    check_count("n_draws", n_draws, least=2)
    check_margin(margin)
    generator = as_generator(rng)
    shapes = normalized_shapes(manifolds, center_rank, n_draws, n_jobs)
    table = np.empty((4, manifolds.n_manifolds))

    def measure(task: tuple[tuple[np.ndarray, Array], int]) -> None:
        (members, points), seed = task
        xp = array_namespace(points)
        draws = np.random.default_rng(seed).standard_normal((len(members), n_draws, points.shape[2] + 1))
        geometry = manifold_geometry(points, xp.asarray(draws, device=points.device), margin)
        table[:, members] = np.asarray(geometry)

    seeds = generator.integers(2**63, size=len(shapes.groups))
    thread_map(measure, zip(shapes.groups, seeds, strict=True), n_jobs)
    inverse, variance, radius, dimension = table
    with np.errstate(divide="ignore", invalid="ignore"):  # a few draws may all miss a manifold
        capacity, capacities = 1 / inverse.mean(), 1 / inverse
        error = capacity**2 * np.sqrt(variance.sum() / n_draws) / manifolds.n_manifolds
    columns = (column.tolist() for column in (manifolds.sizes, capacities, radius, dimension))
    return MeanField(
        float(capacity),
        float(error),
        float(radius.mean()),
        float(dimension.mean()),
        shapes.center_correlation,
        shapes.center_rank,
        tuple(zip(manifolds.names, *columns, strict=True)),
    )


def check_margin(margin: float, name: str = "margin") -> None:
    if not (isinstance(np.asarray(margin, dtype=object)[()], Real) and 0 <= margin < math.inf):
        raise InputError(f"{name} must be a number of 0 or more, but it is {margin!r}.")


def manifold_geometry(points: Array, draws: Array, margin: float) -> Array:
    """Step 7: per manifold, 1/α, its variance over the draws, the radius and the dimension (4, group)."""
    xp = array_namespace(points)
    anchors, distances = anchor_points(points, draws, margin)
    squares = xp.vecdot(anchors, anchors)
    alignments = xp.vecdot(anchors, draws[..., :-1]) ** 2 / xp.where(squares > 0, squares, 1.0)
    return xp.stack(
        [
            xp.mean(distances, axis=1),
            xp.var(distances, axis=1, correction=1),
            xp.sqrt(xp.mean(squares, axis=1)),
            xp.mean(alignments, axis=1),
        ]
    )


def anchor_points(points: Array, draws: Array, margin: float) -> tuple[Array, Array]:
    """For each T = (t, t₀), minimise ‖v − T‖² subject to (sᵢ, 1)·v ≤ −κ.

    Takes shapes s (group, M, D) and draws (group, n_draws, D + 1). Returns the anchors s̃
    (group, n_draws, D) and the minima (group, n_draws).
    """
    xp = array_namespace(points)
    lifted = xp.concat([points, xp.ones_like(points[..., :1])], axis=2)
    targets = draws @ lifted.mT
    if margin:
        targets += margin
    solution = solve_anchors(np.asarray(lifted @ lifted.mT), np.asarray(targets))
    weights, distances = (xp.asarray(array, device=points.device) for array in solution)
    return weights @ points, distances
