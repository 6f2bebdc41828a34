"""Empirical capacity (supplement 1.1): project on random directions, and see when dichotomies separate."""

import math
from dataclasses import dataclass, field

import numpy as np

from manicap.data.arrays import Seed, as_generator
from manicap.data.manifolds import Manifolds, check_manifolds
from manicap.errors import check_count
from manicap.measures.dichotomies import random_dichotomies, too_few_features
from manicap.measures.exact import capacity
from manicap.measures.result import Result
from manicap.parallel import serial_blas, thread_map
from manicap.solvers.separability import fewest_separating_columns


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


@serial_blas
def empirical_capacity(
    manifolds: Manifolds, *, n_dichotomies: int = 101, rng: Seed = 0, n_jobs: int | None = None
) -> EmpiricalCapacity:
    """Capacity as measured by separating `n_dichotomies` random splits of the manifolds.

    Each trial adds Gaussian directions a few at a time, and bisects for the first count that separates it.
    """
    check_manifolds(manifolds)
    check_count("n_dichotomies", n_dichotomies)
    generator = as_generator(rng)
    manifolds = manifolds.cached()
    factor = manifolds.cloud.factor(n_jobs)
    # Only says where to search, and how finely.
    expected = capacity(manifolds, n_draws=16, rng=generator, n_jobs=n_jobs)
    if expected.reason:
        return _not_separable(expected.reason)

    # The curve rises over a few √N_c dimensions, so it is nearly straight between counts this far apart.
    spacing = max(1, int(0.6 * math.sqrt(expected.critical_dimension)))
    counts = np.append(np.arange(spacing, factor.rank, spacing), factor.rank)

    def trial(seed: int) -> float:
        source = np.random.default_rng(seed)
        signs = random_dichotomies(manifolds, 1, source)[0]
        guess = expected.critical_dimension
        projected = np.empty((0, manifolds.n_points))
        while len(projected) < factor.rank:
            untried = counts[counts > len(projected)]
            some = untried[: np.searchsorted(untried, guess + 2 * math.sqrt(guess)) + 1]
            directions = source.standard_normal((some[-1] - len(projected), factor.rank))
            projected = np.vstack([projected, directions @ factor.coordinates.T])
            if fewest := fewest_separating_columns(projected.T, signs, some, guess):
                return fewest
            guess = 1.1 * len(projected)
        return math.inf

    needed = np.sort(thread_map(trial, generator.integers(2**63, size=n_dichotomies), n_jobs))
    reached = needed[np.isfinite(needed)]
    if 2 * len(reached) < n_dichotomies:
        return _not_separable(too_few_features(manifolds, factor))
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
    value = manifolds.n_manifolds / critical
    error = float(value * noise * width / (high - low) / critical) if n_dichotomies > 1 else math.nan
    return EmpiricalCapacity(value, error, critical, True, dimensions, fractions)


def _crossing(dimensions: np.ndarray, fractions: np.ndarray, level: float) -> float:
    """Where the rising curve first reaches `level`, between two of its dimensions."""
    after = int(np.searchsorted(fractions, level))
    return float(np.interp(level, fractions[after - 1 : after + 1], dimensions[after - 1 : after + 1]))


def _not_separable(reason: str) -> EmpiricalCapacity:
    return EmpiricalCapacity(math.nan, math.nan, math.nan, False, np.empty(0, int), np.empty(0), reason)
