"""Exact capacity: P over the statistical dimension of the cone that a random dichotomy spans."""

import math
from dataclasses import dataclass

import numpy as np

from manicap.data.arrays import Seed, as_generator
from manicap.data.manifolds import Manifolds, check_manifolds
from manicap.errors import check_count
from manicap.measures.dichotomies import random_dichotomies, why_not_separable
from manicap.measures.result import Result
from manicap.parallel import serial_blas, split, thread_map
from manicap.solvers.cone import ConeProjector

TARGET_ERROR = 0.01
MAX_DRAWS = 5_000
_FIRST_DRAWS = 64


@dataclass(frozen=True, repr=False)
class Capacity(Result):
    """`capacity` is the number of manifolds over `critical_dimension`; both are NaN unless `separable`.

    `lower_bound` is what shuffled labels give, 2 / (points per manifold). `reason` says why the manifolds
    are not separable, and what helps.
    """

    capacity: float
    standard_error: float
    critical_dimension: float
    lower_bound: float
    separable: bool
    n_draws: int
    reason: str | None = None


@serial_blas
def capacity(
    manifolds: Manifolds, *, n_draws: int | None = None, rng: Seed = 0, n_jobs: int | None = None
) -> Capacity:
    """How many manifolds a linear readout can separate per feature, whatever their correlations.

    The formula is exact, and its value a Monte Carlo mean. By default it draws until the standard error
    is under 1%, or 5,000 times; `n_draws` fixes the count instead.
    """
    check_manifolds(manifolds)
    wanted = _FIRST_DRAWS if n_draws is None else check_count("n_draws", n_draws, least=2)
    generator = as_generator(rng)
    factor = manifolds.cloud.factor(n_jobs)
    lower_bound = 2 * manifolds.n_manifolds / manifolds.n_points
    if reason := why_not_separable(manifolds, factor, generator):
        return Capacity(math.nan, math.nan, math.nan, lower_bound, False, 0, reason)

    def problems(count: int, source: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        # A projection scales with its target, so fixing ‖t‖² at its mean removes noise and adds no bias.
        targets = source.standard_normal((count, factor.rank))
        targets *= np.sqrt(factor.rank / np.vecdot(targets, targets))[:, None]
        return random_dichotomies(manifolds, count, source), targets

    def solve(batch: tuple[slice, int]) -> np.ndarray:
        rows, seed = batch
        return projector.squared_lengths(*problems(rows.stop - rows.start, np.random.default_rng(seed)))

    projector = ConeProjector(factor, *problems(8, generator))
    lengths = np.empty(0)
    while len(lengths) < wanted:
        batches = split(wanted - len(lengths), max(100, 2**15 // manifolds.n_points))
        seeds = generator.integers(2**63, size=len(batches))
        lengths = np.concatenate([lengths, *thread_map(solve, zip(batches, seeds, strict=True), n_jobs)])
        critical = float(lengths.mean())
        error = float(lengths.std(ddof=1)) / math.sqrt(len(lengths)) / critical if critical else math.inf
        if n_draws is None and error >= TARGET_ERROR:
            wanted = int(min(MAX_DRAWS, len(lengths) * (error / TARGET_ERROR) ** 2 + 16))
    value = manifolds.n_manifolds / critical if critical else math.inf
    return Capacity(value, value * error, critical, lower_bound, True, len(lengths))
