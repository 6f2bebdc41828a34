"""Empirical capacity (supplement 1.1): project on random directions, and see when dichotomies separate."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from manicap.data.arrays import Seed, as_generator
from manicap.data.manifolds import Manifolds
from manicap.data.stack import Stack
from manicap.errors import check_count
from manicap.measures import costs, exact, references
from manicap.measures.declaration import Measure, Option, Table, Value
from manicap.measures.dichotomies import random_dichotomies, too_few_features
from manicap.measures.registry import register
from manicap.measures.result import Result
from manicap.parallel import serial_blas, split, thread_map
from manicap.solvers.separability import fewest_separating_directions, is_tiny
from manicap.tensors import Array

_MOST_SHARING = 13  # trials of one projection
_FEWEST_PROJECTIONS = 7  # where trials share them: enough to estimate the standard error from


@dataclass(frozen=True, repr=False, eq=False)
class EmpiricalCapacity(Result):
    """`separable_fractions` of the trials succeed with `dimensions` directions; half do at the critical one.

    Unless `separable`, the numbers are NaN, the curve is empty and `reason` says why.
    """

    capacity: float
    standard_error: float
    critical_dimension: float
    separable: bool
    dimensions: np.ndarray = field(repr=False)
    separable_fractions: np.ndarray = field(repr=False)
    reason: str | None = None


def empirical_capacity(
    manifolds: Manifolds,
    *,
    n_dichotomies: int = 101,
    rng: Seed = 0,
    device: Any = "auto",
    n_jobs: int | None = None,
) -> EmpiricalCapacity:
    """Capacity as measured by separating `n_dichotomies` random splits of the manifolds.

    Each trial adds Gaussian directions a few at a time, and bisects for the first count that separates it.
    """
    stack = Stack.of(manifolds, device, costs.empirical)
    return measure(stack, n_dichotomies=n_dichotomies, rng=rng, n_jobs=n_jobs)[0]


@serial_blas
def measure(stack: Stack, *, n_dichotomies: int, rng: Seed, n_jobs: int | None) -> list[EmpiricalCapacity]:
    """`empirical_capacity` for each cell."""
    check_count("n_dichotomies", n_dichotomies)
    generator = as_generator(rng)
    signs = random_dichotomies(stack, n_dichotomies, generator)
    seeds = generator.integers(2**63, size=n_dichotomies)
    # Only says where to search, and how finely.
    expected = exact.measure(stack, n_draws=16, rng=generator, n_jobs=n_jobs)
    return [
        _not_separable(guess.reason)
        if guess.reason
        else _run_trials(
            stack, stack.cloud.factor().of_cell(cell), guess.critical_dimension, signs, seeds, n_jobs
        )
        for cell, guess in enumerate(expected)
    ]


def _run_trials(
    stack: Stack, points: Array, expected: float, signs: np.ndarray, seeds: np.ndarray, n_jobs: int | None
) -> EmpiricalCapacity:
    rank = points.shape[1]
    # The curve rises over a few √N_c dimensions, so it is nearly straight between counts this far apart.
    # What bend there is biases the crossing by the spacing cubed, which must fall as the standard error does.
    spacing = max(1, int(1.85 * math.sqrt(expected) * max(len(signs), 101) ** (-1 / 6)))
    counts = np.append(np.arange(spacing, rank, spacing), rank)
    batches = split(len(signs), _trials_per_projection(signs, expected))

    def run(batch: slice) -> np.ndarray:
        generator = np.random.default_rng(seeds[batch.start])
        return fewest_separating_directions(points, signs[batch], counts, expected, generator)

    needed = np.concatenate(thread_map(run, batches, n_jobs))
    if 2 * np.isfinite(needed).sum() < len(needed):
        return _not_separable(too_few_features(stack, rank))
    return _from_curve(stack.n_manifolds, counts, needed, batches)


def _trials_per_projection(signs: np.ndarray, expected: float) -> int:
    """Projecting costs several times as much as a trial does, so trials share their directions.

    Trials of different splits stay nearly independent all the same, and those of one split do not.
    """
    if is_tiny(signs.shape[1], expected):
        return 1
    n_splits = len({(row == row[0]).tobytes() for row in signs})
    return max(1, min(_MOST_SHARING, n_splits // _FEWEST_PROJECTIONS))


def _from_curve(
    n_manifolds: int, counts: np.ndarray, needed: np.ndarray, batches: list[slice]
) -> EmpiricalCapacity:
    """`needed` holds the first of `counts` that separated each trial. Each batch had one projection."""
    n_dichotomies, reached = len(needed), np.sort(needed[np.isfinite(needed)])
    first, last = np.searchsorted(counts, reached[[0, -1]])
    dimensions = np.append(0, counts)[first : last + 2]
    fractions = np.searchsorted(reached, dimensions, side="right") / n_dichotomies
    critical = _crossing(dimensions, fractions, 0.5)
    # The interpolated fraction is a mean over trials. Its error is carried through the curve's slope there.
    after = int(np.searchsorted(dimensions, critical))
    below, above = dimensions[after - 1 : after + 1]
    shares = np.where(needed <= below, 1, (needed <= above) * (critical - below) / (above - below))
    reach = 1.5 / math.sqrt(n_dichotomies)
    low, high = max(0.5 - reach, 1e-9), min(0.5 + reach, fractions[-1])
    width = _crossing(dimensions, fractions, high) - _crossing(dimensions, fractions, low)
    value = n_manifolds / critical
    error = float(value * _error_of_mean(shares, batches) * width / (high - low) / critical)
    return EmpiricalCapacity(value, error, critical, True, dimensions, fractions)


def _error_of_mean(shares: np.ndarray, batches: list[slice]) -> float:
    """Sharing directions can only add variance, so an estimate below that of independent trials is chance."""
    if len(batches) < 2:
        return math.nan
    sums = np.add.reduceat(shares - shares.mean(), [batch.start for batch in batches])
    return math.sqrt(max(len(sums) * sums.var(ddof=1), len(shares) * shares.var())) / len(shares)


def _crossing(dimensions: np.ndarray, fractions: np.ndarray, level: float) -> float:
    """Where the rising curve first reaches `level`, between two of its dimensions."""
    after = int(np.searchsorted(fractions, level))
    return float(np.interp(level, fractions[after - 1 : after + 1], dimensions[after - 1 : after + 1]))


def _not_separable(reason: str) -> EmpiricalCapacity:
    return EmpiricalCapacity(math.nan, math.nan, math.nan, False, np.empty(0, int), np.empty(0), reason)


def _curve(result: EmpiricalCapacity) -> Iterable[tuple[int, float]]:
    return zip(result.dimensions.tolist(), result.separable_fractions.tolist(), strict=True)


register(
    Measure(
        name="empirical_capacity",
        version=2,
        rank=50,
        function=measure,
        cost=costs.empirical,
        options=(Option("n_dichotomies", 101, int, "Trials for empirical capacity.", least=1),),
        values=(
            Value(
                "empirical_capacity",
                "Empirical capacity",
                meaning="Capacity as found by separating random splits of the manifolds.",
                attribute="capacity",
                heading="empirical capacity",
                role="score",
                unit="Manifolds per feature",
                floor="lower_bound",
                error="standard_error",
            ),
        ),
        tables=(Table("curves", ("dimension",), ("separable_fraction",), _curve, each_repeat=True),),
        method="Empirical capacity was the number of manifolds over the number of random directions along "
        "which half of {n_dichotomies} random splits could be separated (Stephenson et al., 2019).",
        references=(references.STEPHENSON_2019,),
    )
)
