"""Exact capacity: P over the statistical dimension of the cone that a split of the manifolds spans."""

import math
from collections.abc import Hashable
from copy import deepcopy
from dataclasses import dataclass, field, replace
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from manicap.data.arrays import Seed, as_generator
from manicap.data.manifolds import Manifolds
from manicap.data.stack import Stack
from manicap.errors import check_count
from manicap.measures import costs, references
from manicap.measures.declaration import N_DRAWS, Measure, Table, Value
from manicap.measures.dichotomies import why_not_each
from manicap.measures.exact.cones import Cones, GramCones, NarrowCones, is_narrow
from manicap.measures.exact.draws import Design, Draws
from manicap.measures.exact.influence import N_PORTIONS, Influence
from manicap.measures.registry import register
from manicap.measures.result import Result
from manicap.measures.splits import SPLITS, Splits
from manicap.parallel import serial_blas

if TYPE_CHECKING:
    import pandas as pd

TARGET_ERROR = 0.01
MAX_DRAWS = 5_000
_FIRST_DRAWS = 32
_LEAST_DIMENSION = 1e-6  # a mean of two or three draws can be zero


class SplitCapacity(NamedTuple):
    """A row of `per_split`."""

    split: Hashable
    capacity: float
    standard_error: float
    lower_bound: float


@dataclass(frozen=True, repr=False)
class Capacity(Result):
    """What `capacity` returns.

    Attributes
    ----------
    capacity : float
        The number of manifolds over `critical_dimension`. Both are NaN unless `separable`.
    interval : (float, float)
        Its 95% interval, which covers another sample of the points and features as well as the random draws.
    standard_error : float
        Of the random draws alone.
    critical_dimension : float
        How many random features make half of the splits separable.
    lower_bound : float
        What points without structure give. For balanced splits it is 2 / (distinct points per manifold).
    separable : bool
        Whether all the features together separate most splits.
    n_draws : int
    reason : str or None
        Why some or all splits have no capacity, and what helps.
    per_split : DataFrame
        By split, its `capacity`, `standard_error` and `lower_bound`. Empty for balanced splits.
    """

    capacity: float
    standard_error: float
    critical_dimension: float
    lower_bound: float
    separable: bool
    n_draws: int
    reason: str | None = None
    splits: tuple[SplitCapacity, ...] = field(default=(), repr=False)

    @property
    def per_split(self) -> "pd.DataFrame":
        import pandas as pd  # slow to import, and no other part of a result needs it

        return pd.DataFrame(self.splits, columns=SplitCapacity._fields).set_index("split")


def capacity(
    manifolds: Manifolds,
    *,
    splits: Any = "balanced",
    n_draws: int | None = None,
    rng: Seed = 0,
    device: Any = "auto",
    n_jobs: int | None = None,
) -> Capacity:
    """How many manifolds a linear readout can separate per feature, whatever their correlations.

    The formula is exact, and its value a Monte Carlo mean.

    Parameters
    ----------
    manifolds : Manifolds
    splits : "balanced", "one-vs-rest" or mapping
        What the readout must tell apart: random halves of the manifolds, each manifold from all the others,
        or named splits, each given by the labels on one of its sides.
    n_draws : int, optional
        By default it draws until the standard error is under 1%, or 5,000 times. Listed splits get equally
        many draws, and at least two each.
    rng : int or Generator
    device : "auto", "cpu" or "cuda"
    n_jobs : int, optional
        The number of threads; by default all.

    Returns
    -------
    Capacity

    References
    ----------
    Amelunxen, Lotz, McCoy and Tropp (2014), Information and Inference 3, 224–294.

    Wakhloo, Sussman and Chung (2023), Physical Review Letters 131, 027301.

    Examples
    --------
    >>> manifolds = mc.synthetic.balls(6, 10, 100, radius=0.5, dimension=5)
    >>> found = mc.capacity(manifolds)
    >>> found.lower_bound < found.interval[0] < found.capacity < found.interval[1]
    True
    >>> mc.capacity(manifolds, splits={"odd": [1, 3, 5], "low": [0, 1]}).per_split.index.tolist()
    ['odd', 'low']
    """
    options = {"splits": splits, "n_draws": n_draws, "rng": rng, "n_jobs": n_jobs}
    return Stack.measure(measure, manifolds, device, costs.exact, **options)


@serial_blas
def measure(
    stack: Stack, *, splits: Any = None, n_draws: int | None = None, rng: Seed, n_jobs: int | None
) -> list[Capacity]:
    """`capacity` for each cell. All take their draws from the start of one sequence."""
    n_draws = None if n_draws is None else check_count("n_draws", n_draws, least=2)
    if stack.n_cells > 1 and is_narrow(*stack.cloud.shape[1:]):
        cells = (stack.take(np.array([cell])) for cell in range(stack.n_cells))
        return [
            measure(cell, splits=splits, n_draws=n_draws, rng=deepcopy(rng), n_jobs=n_jobs)[0]
            for cell in cells
        ]
    splits, generator = Splits.of(stack, splits), as_generator(rng)
    stack, cones = _cones(stack, n_jobs)
    if splits.is_balanced:
        reasons = cones.why_not_separable(generator)
        separable, each = np.array([reason is None for reason in reasons]), np.empty((stack.n_cells, 0), bool)
    else:
        each = cones.separable(splits.sides)
        separable, reasons = each.mean(axis=1) > 0.5, [why_not_each(stack, splits, row) for row in each]
    results = [
        Capacity(math.nan, math.nan, math.nan, splits.lower_bound, False, 0, reason) for reason in reasons
    ]
    # A listed split that is separable has its own capacity, even if most others are not.
    measured = separable | each.any(axis=1)
    if not measured.any():
        return results

    cones.keep(measured)
    design = Design.of(splits, n_draws)
    draws = Draws(stack, cones, design, stack.codes, generator)
    n_rounds = _first_rounds(stack, design, n_draws)
    influence = Influence(stack, measured, cones, stack.folds(rng), n_rounds)
    values = _draw(draws, design, influence, np.full(measured.sum(), n_rounds), n_draws is None, n_jobs)
    dimensions, errors = np.transpose([_mean_and_error(rounds) for rounds in values])
    # The error is itself estimated from the draws. This allows for that, as Student's t would.
    doubts = 1 + 4 / np.array([rounds.size - design.n_splits for rounds in values])
    all_replicates = influence.replicates(dimensions, errors**2 * doubts)
    for cell, rounds, replicates in zip(np.flatnonzero(measured), values, all_replicates, strict=True):
        dimension, error = _mean_and_error(rounds)
        if separable[cell]:
            value = stack.n_manifolds / dimension
            results[cell] = replace(
                results[cell],
                capacity=value,
                standard_error=value * error,
                critical_dimension=dimension,
                separable=True,
                replicates={"capacity": replicates},
            )
        by_split = _by_split(splits, rounds, each[cell])
        results[cell] = replace(results[cell], n_draws=len(rounds) * design.n_draws, splits=by_split)
    return results


@serial_blas
def null(
    stack: Stack,
    codes: np.ndarray,
    *,
    splits: Any = None,
    n_draws: int | None = None,
    rng: Seed,
    n_jobs: int | None,
) -> np.ndarray:
    """The capacity (cells, labellings) under each row of `codes`, from the same few draws.

    A permutation test stays exact however noisy its statistic is, as long as every labelling is treated
    alike. So `n_draws` plays no part, and neither does separability: without it a value stops at about
    P / rank.
    """
    if stack.n_cells > 1 and is_narrow(*stack.cloud.shape[1:]):
        cells = (stack.take(np.array([cell])) for cell in range(stack.n_cells))
        return np.concatenate(
            [null(cell, codes, splits=splits, rng=deepcopy(rng), n_jobs=n_jobs) for cell in cells]
        )
    design = Design.of(Splits.of(stack, splits), None)
    stack, cones = _cones(stack, n_jobs)
    draws = Draws(stack, cones, design, codes[-1], as_generator(rng))
    n_rounds = design.rounds_for(np.clip(2**13 / stack.n_points, 16, 64))
    return stack.n_manifolds / np.maximum(draws.under_each(codes, n_rounds, n_jobs), _LEAST_DIMENSION)


def _cones(stack: Stack, n_jobs: int | None) -> tuple[Stack, Cones]:
    """The stack on the device that will solve it, and its cones."""
    if not is_narrow(*stack.cloud.shape[1:]):
        return stack, GramCones(stack, n_jobs)
    stack = stack if stack.cloud.device == "cpu" else replace(stack, cloud=stack.cloud.moved("cpu"))
    return stack, NarrowCones(stack, n_jobs)


def _first_rounds(stack: Stack, design: Design, n_draws: int | None) -> int:
    if n_draws is not None:
        return max(2, design.rounds_for(n_draws))
    # Small problems cost little, and their replicates gain from more draws than their value needs.
    n_rounds = design.rounds_for(np.clip(2**14 / stack.n_points, _FIRST_DRAWS, 128))
    return max(n_rounds, N_PORTIONS if design.mirrored else 2)


def _draw(
    draws: Draws, design: Design, influence: Influence, wanted: np.ndarray, adaptive: bool, n_jobs: int | None
) -> list[np.ndarray]:
    """For each cell, estimates (rounds, splits) of its critical dimension.

    Each starts with its `wanted` number of rounds. If `adaptive`, it goes on until its error is small.
    """
    values = np.empty((len(wanted), 0, design.n_splits))
    most, step = design.rounds_for(MAX_DRAWS), design.rounds_for(16)
    while (busy := wanted > values.shape[1]).any():
        rounds, found = range(values.shape[1], wanted[busy].min()), []
        for batch in draws.solve(busy, rounds, influence.wants_projections, n_jobs):
            influence.add(busy, batch)
            found.append(batch.projections.lengths - batch.projections.noise)
        new = np.zeros((len(busy), len(rounds), design.n_splits))
        new[busy] = np.concatenate(found, axis=1).reshape(busy.sum(), *new.shape[1:], -1).mean(axis=3)
        values = np.concatenate([values, new], axis=1)
        for cell in np.flatnonzero(adaptive & (wanted == rounds.stop)).tolist():
            _, error = _mean_and_error(draws.without_luck_of_splits(cell, values[cell]))
            if error >= TARGET_ERROR and rounds.stop < most:
                # Rounds come in multiples of a step, so that the cells of a stack make them together.
                wanted[cell] = min(most, step * (rounds.stop * (error / TARGET_ERROR) ** 2 // step + 1))
    return [draws.without_luck_of_splits(cell, values[cell, :count]) for cell, count in enumerate(wanted)]


def _mean_and_error(values: np.ndarray) -> tuple[float, float]:
    """The mean of `values` (rounds, splits), and its relative standard error."""
    mean = max(float(values.mean()), _LEAST_DIMENSION)
    return mean, math.sqrt(values.var(axis=0, ddof=1).mean() / values.size) / mean


def _by_split(splits: Splits, values: np.ndarray, separable: np.ndarray) -> tuple[SplitCapacity, ...]:
    rows = []
    for index, name in enumerate(splits.names):
        dimension, error = _mean_and_error(values[:, index, None])
        value = splits.sides.shape[1] / dimension if separable[index] else math.nan
        rows.append(SplitCapacity(name, value, value * error, float(splits.lower_bounds[index])))
    return tuple(rows)


register(
    Measure(
        name="capacity",
        version=2,
        rank=10,
        default=True,
        function=measure,
        cost=costs.exact,
        null=null,
        options=(N_DRAWS, SPLITS),
        tables=(
            Table("per_split", ("split",), ("capacity", "capacity_se", "lower_bound"), attrgetter("splits")),
        ),
        values=(
            Value(
                "capacity",
                "Capacity",
                meaning="How many manifolds a linear readout can separate per feature.",
                heading="exact capacity",
                role="score",
                unit="Manifolds per feature",
                floor="lower_bound",
                error="standard_error",
            ),
        ),
        method="Manifold capacity was computed as the number of manifolds over the statistical dimension of "
        "the cone that a split of them spans (Amelunxen et al., 2014; Wakhloo et al., 2023), averaged over "
        "the splits ({splits}).",
        references=(references.AMELUNXEN_2014, references.WAKHLOO_2023),
    )
)
