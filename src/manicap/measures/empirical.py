"""Empirical capacity (supplement 1.1): project on random directions, and see when dichotomies separate."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from array_api_compat import array_namespace

from manicap.data.arrays import Seed, as_generator
from manicap.data.manifolds import Manifolds
from manicap.data.stack import Stack
from manicap.errors import check_count
from manicap.measures import costs, exact, references
from manicap.measures.declaration import Measure, Option, Table, Value
from manicap.measures.dichotomies import random_dichotomies, too_few_features
from manicap.measures.registry import register
from manicap.measures.result import Result
from manicap.parallel import serial_blas, thread_map
from manicap.solvers.separability import fewest_separating_columns
from manicap.tensors import Array, beside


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
    seeds = generator.integers(2**63, size=n_dichotomies)
    # Only says where to search, and how finely.
    expected = exact.measure(stack, n_draws=16, rng=generator, n_jobs=n_jobs)
    return [
        _not_separable(guess.reason)
        if guess.reason
        else _run_trials(stack, stack.cloud.factor().of_cell(cell), guess.critical_dimension, seeds, n_jobs)
        for cell, guess in enumerate(expected)
    ]


def _run_trials(
    stack: Stack, points: Array, expected: float, seeds: np.ndarray, n_jobs: int | None
) -> EmpiricalCapacity:
    xp, rank = array_namespace(points), points.shape[1]
    # The curve rises over a few √N_c dimensions, so it is nearly straight between counts this far apart.
    spacing = max(1, int(0.6 * math.sqrt(expected)))
    counts = np.append(np.arange(spacing, rank, spacing), rank)

    def trial(seed: int) -> float:
        source = np.random.default_rng(seed)
        signs = random_dichotomies(stack, 1, source)[0]
        guess, projected = expected, points.T[:0]
        while len(projected) < rank:
            untried = counts[counts > len(projected)]
            some = untried[: np.searchsorted(untried, guess + 2 * math.sqrt(guess)) + 1]
            directions = source.standard_normal((some[-1] - len(projected), rank))
            projected = xp.concat([projected, beside(directions, points) @ points.T])
            if fewest := fewest_separating_columns(projected.T, signs, some, guess):
                return fewest
            guess = 1.1 * len(projected)
        return math.inf

    needed = np.sort(thread_map(trial, seeds, n_jobs))
    if 2 * np.isfinite(needed).sum() < len(needed):
        return _not_separable(too_few_features(stack, rank))
    return _from_curve(stack.n_manifolds, counts, needed)


def _from_curve(n_manifolds: int, counts: np.ndarray, needed: np.ndarray) -> EmpiricalCapacity:
    """`needed` holds, in rising order, the first of `counts` that separated each trial."""
    n_dichotomies, reached = len(needed), needed[np.isfinite(needed)]
    first, last = np.searchsorted(counts, reached[[0, -1]])
    dimensions = np.append(0, counts)[first : last + 2]
    fractions = np.searchsorted(needed, dimensions, side="right") / n_dichotomies
    critical = _crossing(dimensions, fractions, 0.5)
    # The interpolated fraction is a mean over trials. Its error is carried through the curve's slope there.
    after = int(np.searchsorted(dimensions, critical))
    below, above = dimensions[after - 1 : after + 1]
    shares = np.where(needed <= below, 1, (needed <= above) * (critical - below) / (above - below))
    noise, reach = float(shares.std()) / math.sqrt(n_dichotomies), 1 / math.sqrt(n_dichotomies)
    low, high = max(0.5 - reach, 1e-9), min(0.5 + reach, fractions[-1])
    width = _crossing(dimensions, fractions, high) - _crossing(dimensions, fractions, low)
    value = n_manifolds / critical
    error = float(value * noise * width / (high - low) / critical) if n_dichotomies > 1 else math.nan
    return EmpiricalCapacity(value, error, critical, True, dimensions, fractions)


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
        version=1,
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
