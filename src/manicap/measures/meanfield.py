"""Mean-field capacity, radius and dimension: Algorithm 1 of the paper's supplement.

Manifolds of one size are handled in groups, so most arrays here have leading axes over cells and a group.
"""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from array_api_compat import array_namespace

from manicap.data.arrays import Seed, as_generator
from manicap.data.manifolds import Manifolds
from manicap.data.stack import Stack
from manicap.errors import InputError, check_count
from manicap.measures import costs, references
from manicap.measures.centers import CenterRank
from manicap.measures.declaration import N_DRAWS, Measure, Option, Table, Value
from manicap.measures.registry import register
from manicap.measures.result import Result
from manicap.measures.shapes import normalized_shapes
from manicap.parallel import serial_blas, split, thread_map
from manicap.solvers.anchors import solve_anchors
from manicap.tensors import Array, beside, on_host, to_host

if TYPE_CHECKING:
    import pandas as pd

PER_MANIFOLD = ("label", "n_points", "capacity", "radius", "dimension")
_SEEDED_VALUES = 2**16  # manifolds that need about so many Gaussian values share a seed


@dataclass(frozen=True, repr=False)
class MeanField(Result):
    """Over the manifolds, `capacity` is a harmonic mean, and `radius` and `dimension` are plain means."""

    capacity: float
    standard_error: float
    radius: float
    dimension: float
    center_correlation: float
    center_rank: int
    rows: tuple[tuple[Hashable, int, float, float, float], ...] = field(repr=False)

    @property
    def per_manifold(self) -> "pd.DataFrame":
        """Each manifold's `n_points`, `capacity`, `radius` and `dimension`, by label."""
        import pandas as pd  # slower to import than this measure is to run

        return pd.DataFrame(self.rows, columns=PER_MANIFOLD).set_index("label")


def meanfield(
    manifolds: Manifolds,
    *,
    n_draws: int = 200,
    margin: float = 0.0,
    center_rank: CenterRank = "auto",
    rng: Seed = 0,
    device: Any = "auto",
    n_jobs: int | None = None,
) -> MeanField:
    """The paper's estimate of capacity, with the radius and dimension that explain it.

    `n_draws` Gaussian vectors probe each manifold. `margin` is the paper's κ. `center_rank` is the number
    of directions shared by the centres that are removed first; 0 skips that correction.
    """
    stack = Stack.of(manifolds, device, costs.meanfield)
    return measure(stack, n_draws=n_draws, margin=margin, center_rank=center_rank, rng=rng, n_jobs=n_jobs)[0]


@serial_blas
def measure(
    stack: Stack, *, n_draws: int = 200, margin: float, center_rank: CenterRank, rng: Seed, n_jobs: int | None
) -> list[MeanField]:
    """`meanfield` for each cell. All get the same draws, on any device."""
    check_count("n_draws", n_draws, least=2)
    check_margin(margin)
    generator = as_generator(rng)
    shapes = normalized_shapes(stack, center_rank, n_jobs)
    table = np.empty((4, stack.n_cells, stack.n_manifolds))

    def solve(task: tuple[np.ndarray, Array, list[tuple[slice, int]]]) -> None:
        members, points, seeded = task
        first, last = seeded[0][0].start, seeded[-1][0].stop
        draws = np.empty((last - first, n_draws, points.shape[3] + 1))
        parts = [(draws[some.start - first : some.stop - first], seed) for some, seed in seeded]
        thread_map(lambda part: np.random.default_rng(part[1]).standard_normal(out=part[0]), parts, n_jobs)
        geometry = manifold_geometry(points[:, first:last], beside(draws, points), margin)
        table[..., members[first:last]] = to_host(geometry)

    tasks = []
    for members, points in shapes.by_size:
        n_values = max(n_draws, points.shape[2]) * points.shape[2]  # of a manifold's largest array
        groups = split(len(members), _SEEDED_VALUES // n_values)
        seeded = list(zip(groups, generator.integers(2**63, size=len(groups)), strict=True))
        at_once = stack.cloud.block_length(2 * max(_SEEDED_VALUES, n_values), 0)
        tasks += [(members, points, seeded[some]) for some in split(len(seeded), at_once)]
    thread_map(solve, tasks, n_jobs if on_host(points) else 1)
    found = zip(table.swapaxes(0, 1), shapes.center_correlations, shapes.center_ranks, strict=True)
    return [_average(stack, n_draws, *cell) for cell in found]


def _average(stack: Stack, n_draws: int, table: np.ndarray, correlation: float, rank: int) -> MeanField:
    inverse, variance, radius, dimension = table
    with np.errstate(divide="ignore", invalid="ignore"):  # a few draws may all miss a manifold
        capacity, capacities = 1 / inverse.mean(), 1 / inverse
        error = capacity**2 * np.sqrt(variance.sum() / n_draws) / stack.n_manifolds
    columns = (column.tolist() for column in (stack.sizes, capacities, radius, dimension))
    return MeanField(
        float(capacity),
        float(error),
        float(radius.mean()),
        float(dimension.mean()),
        float(correlation),
        int(rank),
        tuple(zip(stack.names, *columns, strict=True)),
    )


def check_margin(margin: float, name: str = "margin") -> None:
    if not (isinstance(np.asarray(margin, dtype=object)[()], Real) and 0 <= margin < math.inf):
        raise InputError(f"{name} must be a number of 0 or more, but it is {margin!r}.")


def manifold_geometry(points: Array, draws: Array, margin: float) -> Array:
    """Step 7: per manifold, 1/α, its variance over the draws, the radius and the dimension (4, ...)."""
    xp = array_namespace(points)
    anchors, distances = anchor_points(points, draws, margin)
    squares = xp.vecdot(anchors, anchors)
    alignments = xp.vecdot(anchors, draws[..., :-1]) ** 2 / xp.where(squares > 0, squares, 1.0)
    return xp.stack(
        [
            xp.mean(distances, axis=-1),
            xp.var(distances, axis=-1, correction=1),
            xp.sqrt(xp.mean(squares, axis=-1)),
            xp.mean(alignments, axis=-1),
        ]
    )


def anchor_points(points: Array, draws: Array, margin: float) -> tuple[Array, Array]:
    """For each T = (t, t₀), minimise ‖v − T‖² subject to (sᵢ, 1)·v ≤ −κ.

    Takes shapes s (..., M, D) and draws (..., n_draws, D + 1). Returns the anchors s̃ (..., n_draws, D) and
    the minima (..., n_draws).
    """
    xp, size = array_namespace(points), points.shape[-2]
    lifted = xp.concat([points, xp.ones_like(points[..., :1])], axis=-1)
    targets = draws @ lifted.mT
    if margin:
        targets += margin
    grams = (lifted @ lifted.mT).reshape(-1, size, size)
    weights, distances = solve_anchors(grams, targets.reshape(len(grams), -1, size))
    return weights.reshape(targets.shape) @ points, distances.reshape(targets.shape[:-1])


def _center_rank(value: Any) -> CenterRank:
    if isinstance(value, str) and not value.isdecimal():
        if value != "auto":
            raise InputError(f'center_rank must be "auto" or a whole number, but it is {value!r}.')
        return "auto"
    return check_count("center_rank", int(value) if isinstance(value, str) else value, least=0)


def _margin(value: Any) -> float:
    check_margin(value)
    return float(value)


register(
    Measure(
        name="meanfield",
        version=1,
        rank=30,
        default=True,
        function=measure,
        cost=costs.meanfield,
        reads_points=True,
        options=(
            N_DRAWS,
            Option("margin", 0.0, float, "The margin of the mean-field measures.", check=_margin),
            Option(
                "center_rank",
                "auto",
                str,
                "Shared directions that mean-field removes from the centers; 0 for none.",
                check=_center_rank,
            ),
        ),
        values=(
            Value(
                "meanfield_capacity",
                "Mean-field capacity",
                meaning="The paper's approximation of capacity, which assumes many manifolds and features.",
                attribute="capacity",
                heading="mean-field capacity",
                role="estimate",
                unit="Manifolds per feature",
                floor="lower_bound",
                error="standard_error",
            ),
            Value(
                "radius",
                "Radius",
                meaning="A manifold's size in mean-field theory, relative to the length of its centre.",
                explains="meanfield_capacity",
            ),
            Value(
                "dimension",
                "Dimension",
                meaning="The number of directions in which a manifold spreads, in mean-field theory.",
                heading="dim.",
                explains="meanfield_capacity",
            ),
            Value(
                "center_correlation",
                "Centre correlation",
                meaning="The mean absolute cosine between the manifolds' centres.",
                heading="center corr.",
                explains="meanfield_capacity",
                ceiling=1,
            ),
            Value(
                "center_rank",
                "Centre rank",
                meaning="The number of directions shared by the centres that were removed.",
                role="detail",
                whole=True,
            ),
        ),
        tables=(Table("per_manifold", PER_MANIFOLD[:1], PER_MANIFOLD[1:], lambda result: result.rows),),
        method="Mean-field capacity, radius and dimension followed Stephenson et al. (2019), with a margin "
        "of {margin:g}.",
        references=(references.STEPHENSON_2019,),
    )
)
