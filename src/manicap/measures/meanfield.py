"""Mean-field capacity, radius and dimension: Algorithm 1 of the paper's supplement.

Manifolds of one size are handled in groups, so most arrays here have leading axes over cells and a group.
"""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from array_api_compat import array_namespace

from manicap.data.arrays import Seed, as_generator
from manicap.data.manifolds import Manifolds
from manicap.data.stack import Stack
from manicap.errors import InputError, check_count
from manicap.measures import costs, references
from manicap.measures.centers import CenterRank
from manicap.measures.declaration import N_DRAWS, Measure, Option, Table, Value
from manicap.measures.pair_check import pairs_separable
from manicap.measures.registry import register
from manicap.measures.result import Result
from manicap.measures.shape_influence import ShapeInfluence
from manicap.measures.shapes import Shapes, normalized_shapes
from manicap.parallel import serial_blas, split, thread_map
from manicap.solvers.anchors import solve_anchors
from manicap.tensors import Array, beside, on_host, to_host

if TYPE_CHECKING:
    import pandas as pd

PER_MANIFOLD = ("label", "n_points", "capacity", "radius", "dimension")
_NUMBERS = ("capacity", "standard_error", "radius", "dimension", "center_correlation", "center_rank")
_SEEDED_VALUES = 2**16  # manifolds that need about so many Gaussian values share a seed
_FEWER_DRAWS = 8  # times fewer draws show how a manifold's values respond to a change in its shape


@dataclass(frozen=True, repr=False)
class MeanField(Result):
    """What `meanfield` finds.

    Attributes
    ----------
    capacity, standard_error : float
        The harmonic mean over the manifolds, and the error of its random draws.
    radius, dimension : float
        Those of the anchor points, as plain means over the manifolds.
    center_correlation : float
        The mean absolute cosine between the centres.
    center_rank : int
        The number of directions shared by the centres that were removed.
    reason : str or None
        Why a study gives no values.
    """

    capacity: float
    standard_error: float
    radius: float
    dimension: float
    center_correlation: float
    center_rank: int
    rows: tuple[tuple[Hashable, int, float, float, float], ...] = field(repr=False)
    reason: str | None = None
    ceilings: ClassVar = {"center_correlation": 1.0}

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

    The theory assumes many manifolds and many features. This function evaluates it whatever their numbers,
    but `analyze` gives no values where the features cannot separate even two manifolds.

    Parameters
    ----------
    manifolds : Manifolds
    n_draws : int
        The Gaussian vectors that probe each manifold.
    margin : float
        The paper's κ.
    center_rank : int or "auto"
        The number of directions shared by the centres that are removed first. 0 skips that correction.
    rng : int or Generator
    device : str
        "auto", "cpu" or "cuda".
    n_jobs : int, optional
        Threads. By default every core.

    Returns
    -------
    MeanField
        `capacity`, `radius`, `dimension` and `center_correlation`, and a table `per_manifold`.

    References
    ----------
    Stephenson et al. (2019). Untangling in invariant speech recognition, supplement 1.2.

    Examples
    --------
    >>> points = np.random.default_rng(0).normal(size=(200, 500))
    >>> round(mc.meanfield(mc.Manifolds(points, np.arange(200) % 20)).capacity, 1)
    0.2
    """
    options = {"n_draws": n_draws, "margin": margin, "center_rank": center_rank, "rng": rng, "n_jobs": n_jobs}
    return Stack.measure(_evaluate, manifolds, device, costs.meanfield, **options)


def measure(
    stack: Stack, *, n_draws: int = 200, margin: float, center_rank: CenterRank, rng: Seed, n_jobs: int | None
) -> list[MeanField]:
    """`meanfield` for each cell whose features can separate two manifolds.

    With fewer the theory still gives numbers, and the fewer the features, the higher their capacity.
    """
    results = _evaluate(stack, n_draws, margin, center_rank, rng, n_jobs)
    for cell in np.flatnonzero(~pairs_separable(stack, as_generator(rng), n_jobs)):
        results[cell] = MeanField(
            **dict.fromkeys(_NUMBERS, math.nan),  # type: ignore[arg-type]
            rows=(),
            reason=f"Too few features for mean-field theory: with all {stack.n_features:,}, even two of "
            "these manifolds can seldom be separated. Measure smaller samples, with --match (match=True).",
        )
    return results


@serial_blas
def _evaluate(
    stack: Stack, n_draws: int, margin: float, center_rank: CenterRank, rng: Seed, n_jobs: int | None
) -> list[MeanField]:
    """The theory for each cell. All get the same draws, on any device."""
    check_count("n_draws", n_draws, least=2)
    check_margin(margin)
    generator, folds = as_generator(rng), stack.folds(rng)
    influence = ShapeInfluence(stack)
    shapes = normalized_shapes(stack, center_rank, n_jobs, influence=influence if stack.sampled else None)
    # The first axis runs over 1/α, the radius and the dimension.
    terms, variances = np.empty((2, 3, stack.n_cells, stack.n_manifolds))

    def solve(task: tuple[np.ndarray, Array, list[tuple[slice, int]]]) -> None:
        members, points, seeded = task
        first, last = seeded[0][0].start, seeded[-1][0].stop
        draws = np.empty((last - first, n_draws, points.shape[3] + 1))
        parts = [(draws[some.start - first : some.stop - first], seed) for some, seed in seeded]
        thread_map(lambda part: np.random.default_rng(part[1]).standard_normal(out=part[0]), parts, n_jobs)
        members, points, draws = members[first:last], points[:, first:last], beside(draws, points)
        by_draw = to_host(manifold_geometry(points, draws, margin))
        terms[..., members], variances[..., members] = _over_draws(by_draw)
        if stack.sampled:
            few = max(2, n_draws // _FEWER_DRAWS)
            nudged = to_host(manifold_geometry(influence.nudge(members, points), draws[:, :few], margin))
            changes = _over_draws(nudged)[0] - _over_draws(by_draw[:, None, ..., :few])[0]
            influence.read_responses(members, changes)

    tasks = []
    for members, points in shapes.by_size:
        n_values = max(n_draws, points.shape[2]) * points.shape[2]  # of a manifold's largest array
        groups = split(len(members), _SEEDED_VALUES // n_values)
        seeded = list(zip(groups, generator.integers(2**63, size=len(groups)), strict=True))
        at_once = stack.cloud.block_length(2 * max(_SEEDED_VALUES, n_values), 0)
        tasks += [(members, points, seeded[some]) for some in split(len(seeded), at_once)]
    thread_map(solve, tasks, n_jobs if on_host(points) else 1)
    replicates = influence.replicates(folds, terms, variances, shapes.center_correlations)
    return [
        replace(
            _average(stack, shapes, cell, terms[:, cell], variances[0, cell]), replicates=replicates[cell]
        )
        for cell in range(stack.n_cells)
    ]


def _over_draws(by_draw: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """1/α, the radius and the dimension (3, ...), and the variances that the draws leave in them."""
    means, variances = by_draw.mean(axis=-1), by_draw.var(axis=-1, ddof=1) / by_draw.shape[-1]
    variances[1] /= 4 * np.maximum(means[1], 1e-300)
    means[1] **= 0.5
    return means, variances


def _average(stack: Stack, shapes: Shapes, cell: int, terms: np.ndarray, variances: np.ndarray) -> MeanField:
    inverse, radius, dimension = terms
    with np.errstate(divide="ignore", invalid="ignore"):  # a few draws may all miss a manifold
        capacity, capacities = 1 / inverse.mean(), 1 / inverse
        error = capacity**2 * np.sqrt(variances.sum()) / stack.n_manifolds
    columns = (column.tolist() for column in (stack.sizes, capacities, radius, dimension))
    return MeanField(
        capacity=float(capacity),
        standard_error=float(error),
        radius=float(radius.mean()),
        dimension=float(dimension.mean()),
        center_correlation=float(shapes.center_correlations[cell]),
        center_rank=int(shapes.center_ranks[cell]),
        rows=tuple(zip(stack.names, *columns, strict=True)),
    )


def check_margin(margin: float, name: str = "margin") -> None:
    if not (isinstance(np.asarray(margin, dtype=object)[()], Real) and 0 <= margin < math.inf):
        raise InputError(f"{name} must be a number of 0 or more, but it is {margin!r}.")


def manifold_geometry(points: Array, draws: Array, margin: float) -> Array:
    """Step 7: what each draw gives for 1/α, the squared radius and the dimension (3, ..., n_draws)."""
    xp = array_namespace(points)
    anchors, distances = anchor_points(points, draws, margin)
    squares = xp.vecdot(anchors, anchors)
    alignments = xp.vecdot(anchors, draws[..., :-1]) ** 2 / xp.where(squares > 0, squares, 1.0)
    return xp.stack([distances, squares, alignments])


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
        version=2,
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
        "of {margin:g} and the mean of the centres as the origin.",
        references=(references.STEPHENSON_2019,),
    )
)
